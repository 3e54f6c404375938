"""A baseline: the correction taken from painted lane lines, as early lane keepers took it."""

import cv2
import numpy as np

from splatpilot.calib.arrays import Floats, Ints, Pixels
from splatpilot.runtime.policy import Estimate, Policy

STEP = 0.05  # m
AHEAD, ASIDE = np.arange(5.0, 26.0, 1.0), np.arange(-3.5, 3.5, STEP)
HEADINGS = np.linspace(-0.1, 0.1, 41)
NEAREST, FURTHEST, USUAL = 0.6, 2.9, 1.75  # m from the car to a line of its lane
PAINT, FAINTEST = 0.3, 0.03  # log brightness over the road beside it: that counts in full, and the least mean of a line
SURE, LOST = 0.05, 0.3  # m of uncertainty


class LaneLinePolicy(Policy):
    """The network's steer and bend, with the offset and heading of the best pair of lines along that bend."""

    def __call__(
        self, views: Pixels, speeds: Floats, pasts: Pixels | None = None, commands: Ints | None = None
    ) -> Estimate:
        estimate = super().__call__(views, speeds, pasts, commands)
        for n, view in enumerate(views):
            estimate.offset[n, 0], estimate.heading[n], estimate.uncertainty[n, 0] = self._find(view, estimate.bend[n])
        return estimate

    def _find(self, view: Pixels, bend: Floats) -> tuple[float, float, float]:
        steps = self.description.path_step_m * np.arange(len(bend) + 1)
        along = np.arange(0.5, AHEAD[-1])
        middle = np.interp(along, steps, [0, *bend]).cumsum()[AHEAD.astype(int) - 1]
        x, y = np.broadcast_arrays(AHEAD[:, None], middle[:, None] + ASIDE)
        places = self.description.view.project(np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])) - 0.5
        grey = np.log(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY).astype(np.float32) + 16)
        road = cv2.remap(grey, *places.T.reshape(2, *x.shape).astype(np.float32), cv2.INTER_LINEAR)  # type: ignore[call-overload]
        paint = np.clip(road - np.maximum(np.roll(road, 7, axis=1), np.roll(road, -7, axis=1)), 0, PAINT)

        # A car that heads left sees its lane run off to the right.
        columns = np.arange(len(ASIDE)) - np.round(HEADINGS[:, None, None] * AHEAD[:, None] / STEP).astype(int)
        lines = np.take_along_axis(paint[None], columns.clip(0, len(ASIDE) - 1), axis=2).mean(axis=1)
        sides = [lines * ((sign * ASIDE > NEAREST) & (sign * ASIDE < FURTHEST)) for sign in (1, -1)]
        best = int((sides[0].max(axis=1) + sides[1].max(axis=1)).argmax())
        found = [ASIDE[side[best].argmax()] for side in sides if side[best].max() > FAINTEST]
        if not found:
            return 0.0, 0.0, LOST
        return float(-np.mean([line - np.copysign(USUAL, line) for line in found])), float(HEADINGS[best]), SURE
