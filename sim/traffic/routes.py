"""The lines that the human drives through a place."""

from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.sim.path import HumanPath, Timing, Waypoint
from splatpilot.sim.roads.alignment import STEP, blur, integral
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.human import sway
from splatpilot.sim.traffic.place import JUNCTION, Place

TURN_RADIUS, EASING = 8.0, 1.2  # m
U_TURN_FROM = 7.0  # m before the junction's far side
PASSING_M = 20.0  # over which the human moves one lane across
NOTICE_M = 12.0  # between a command to pass and moving across
MAX_SIDEWAYS, SLOWING = 1.9, 1.3  # m/s^2: in a manoeuvre, and on the way into one


class Route(NamedTuple):
    """Points in the main road's frame, about STEP apart."""

    s: Floats
    t: Floats
    start: int  # the point at which the clip begins
    commands: tuple[tuple[int, str], ...] = ()  # from which point each holds

    @property
    def distance(self) -> Floats:
        along = np.concatenate([[0.0], np.hypot(np.diff(self.s), np.diff(self.t)).cumsum()])
        return np.asarray(along - along[self.start])

    @property
    def yaw(self) -> Floats:
        return np.unwrap(np.arctan2(np.gradient(self.t), np.gradient(self.s)))

    def speed_limits(self, cruise: float) -> Floats:
        """The fastest that the human takes each point."""
        distance = self.distance
        bend = np.abs(np.gradient(self.yaw, distance)) if self.commands else 0 * distance
        squared = np.minimum(cruise**2, MAX_SIDEWAYS / (bend + 1e-9)) + 2 * SLOWING * distance
        return np.asarray(np.sqrt(np.minimum.accumulate(squared[::-1])[::-1] - 2 * SLOWING * distance))

    def in_world(self, place: Place, timing: Timing) -> HumanPath:
        position, angles, _ = place.land.place(self.s, self.t)
        (x, y, z), s = position.T, self.distance
        heading = np.unwrap(np.arctan2(np.gradient(y), np.gradient(x)))
        time = np.interp(s, timing.s, timing.time)
        speed = np.interp(time, timing.time, timing.speed)
        curvature = blur(np.gradient(heading, s), 2 * STEP)
        waypoints = Waypoint(time, x, y, z, heading, curvature, speed, angles[:, 1], angles[:, 2])
        return HumanPath(s, waypoints, timing, [(float(s[point]), command) for point, command in self.commands])


def along_lane(chance: Chance, place: Place, start: float) -> Route:
    line = place.land.alignment
    return Route(line.s, place.layout.hand * sway(chance, line), int(np.searchsorted(line.s, start)))


def passing(place: Place, lane: Route, across: float, done_at: float) -> Route:
    """Into the lane `across` metres aside, arriving at `done_at`."""
    share = np.clip((lane.s - done_at) / PASSING_M + 1, 0, 1)
    told, over = np.searchsorted(lane.s, [done_at - PASSING_M - NOTICE_M, done_at]).tolist()
    commands = (told, _named("pass", place, across)), (over, "follow")
    return Route(lane.s, lane.t + across * share**3 * (10 - 15 * share + 6 * share**2), lane.start, commands)


def turn_across(place: Place, lead_in: float) -> Route:
    """Across the oncoming lanes into the side street, from `lead_in` metres before the turn."""
    s, t, begins, ends = _arc(np.pi / 2, TURN_RADIUS)
    commands = (0, _named("turn", place, 1)), (ends, "follow")
    return Route(s + JUNCTION - s[-1], t, begins - round(lead_in / STEP), commands)


def u_turn(place: Place, lead_in: float) -> Route:
    """Into the outermost oncoming lane."""
    goal = place.layout.oncoming[-1]
    s, t, begins, ends = _arc(np.pi, goal / 2)
    s, t = np.array([s - s[begins], t]) * goal / t[-1]
    commands = (0, _named("u_turn", place, 1)), (ends, "follow")
    return Route(s + place.junction[1] - U_TURN_FROM, t, begins - round(lead_in / STEP), commands)


def _arc(angle: float, radius: float) -> tuple[Floats, Floats, int, int]:
    """A straight, an eased arc and a straight, and the points at which the arc begins and its easing is over."""
    distance, length = np.arange(-60, 90, STEP), angle * radius
    yaw = blur(np.clip(distance, 0, length) / radius, EASING)
    begins, ends = np.searchsorted(distance, [0, length + 2 * EASING]).tolist()
    return integral(np.cos(yaw)), integral(np.sin(yaw)), begins, ends


def _named(manoeuvre: str, place: Place, across: float) -> str:
    return f"{manoeuvre}_{'left' if across * place.layout.hand > 0 else 'right'}"
