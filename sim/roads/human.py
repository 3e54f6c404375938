"""The simulated human: looks ahead, eases into bends, and wanders a little in the lane."""

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.sim.path import HumanPath, Waypoint
from splatpilot.sim.roads.alignment import STEP, Alignment, blur, integral
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.land import Land

PREVIEW = 0.6  # s over which steering is eased in and out
WANDER_M, WANDER_PERIOD = 0.025, 14.0


def drives(habits: int, land: Land) -> tuple[HumanPath, dict[int, HumanPath]]:
    """The human's drive, and the same human's drives one lane to the left (1) and right (-1), where they would go."""
    layout = land.layout
    beside = [t for t in (*layout.lanes, *layout.oncoming) if layout.lines and 0 < abs(t) < 1.5 * layout.lane_width]
    others = {int(np.sign(layout.hand * t)): _drive(Chance(habits), land, t) for t in beside}
    return _drive(Chance(habits), land, 0.0), others


def sway(chance: Chance, line: Alignment) -> Floats:
    """How far left of the middle of the lane the human is, all along it."""
    cruise = float(line.speed[0])

    # Easing the wheel alone would cut every bend. Easing what that leaves over brings the car back to mid-lane.
    eased = blur(line.curvature, PREVIEW * cruise)
    steered = eased + blur(line.curvature - eased, PREVIEW * cruise)
    left = integral(integral(steered - line.curvature))
    left -= blur(left, 6 * cruise)
    return left + WANDER_M * chance.waves(line.s / (WANDER_PERIOD * cruise))


def _drive(chance: Chance, land: Land, lane: float) -> HumanPath:
    line, left = land.alignment, sway(chance, land.alignment)
    position, angles, stretch = land.place(line.s, lane + left * land.layout.hand)
    turn = np.gradient(left, STEP)
    stretch = stretch if lane else np.ones_like(stretch)
    s, time = integral(stretch), integral(stretch / line.speed)
    waypoints = Waypoint(
        time=time - np.interp(0, line.s, time),
        x=position[:, 0],
        y=position[:, 1],
        z=position[:, 2],
        heading=line.heading + turn,
        curvature=blur(line.curvature + np.gradient(turn, STEP), 2 * STEP) / stretch,
        speed=line.speed,
        pitch=angles[:, 1],
        roll=angles[:, 2],
    )
    return HumanPath(s - np.interp(0, line.s, s), waypoints)
