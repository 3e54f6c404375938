"""A stand-in for the network that reads the simulator's truth, for testing control without rendering."""

import math
from collections.abc import Sequence

import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.runtime.policy import Description, Estimate, Policy
from splatpilot.sim.car.vehicle import Truth
from splatpilot.sim.path import HumanPath

VIEW = Camera(width=8, height=8, fx=8.0, fy=8.0, cx=4.0, cy=4.0)
SIDES = {"follow": 0, "change_left": 1, "change_right": -1}
LANE_WIDTH = 3.6  # m
NEAREST = 0.25 * LANE_WIDTH  # a change leads to the first path on its side that is further than this
HORIZON = 0.5  # s: steer is the arc through the human's position this far ahead
STEPS = np.arange(11) * 5.0  # m along the path
UNCERTAINTY = 0.05  # m
NOISE = np.array([0.03, 0.001, 4e-5])  # deviations of offset, heading and steer
MEMORY = 0.7  # the share of one picture's errors that the next has too


class TruePolicy(Policy):
    """Sees the path as the middle one of endless lanes. `noise` scales its errors, which are like a network's."""

    def __init__(self, path: HumanPath, noise: float = 0.0, seed: int = 0) -> None:
        self.description = Description(view=VIEW, path_step_m=STEPS[1], commands=tuple(SIDES), trained_by="nobody")
        self.provider, self.truth = "truth", Truth()
        self.poisoned = False  # gives NaN
        self._human, self._noise, self._rng = path, noise * NOISE, np.random.default_rng(seed)
        self._errors = np.zeros(3)

    def __call__(self, views: Pixels, speeds: Floats, pasts: object = None, commands: object = None) -> Estimate:
        """What a picture taken at `truth` would show."""
        truth, ahead = self.truth, HORIZON * max(float(speeds[0]), MIN_SPEED)
        self._errors = MEMORY * self._errors + np.sqrt(1 - MEMORY**2) * self._rng.normal(0, self._noise)
        arc = 2 * self._human.displacement(np.array(truth.s), np.array(ahead)) / ahead**2
        offset, heading, steer = self._errors + np.array([truth.offset, truth.heading_error, arc])
        headings = self._human.at(truth.s + STEPS).heading
        outputs: Sequence[object] = (
            np.nan if self.poisoned else steer,
            [_offset_after(side, offset) for side in SIDES.values()],
            heading,
            [UNCERTAINTY] * len(SIDES),
            headings[1:] - headings[0],
            0.0,
            0.0,
        )
        return Estimate(*(np.array([output]) for output in outputs))


def _offset_after(side: int, offset: float) -> float:
    if side == 0:
        return math.remainder(offset, LANE_WIDTH)
    return -side * ((-side * offset - NEAREST) % LANE_WIDTH + NEAREST)
