"""Places a road's coordinates in the world: `s` along it, `t` across it, and `h` above the ground."""

import copy
from dataclasses import replace

import numpy as np

from splatpilot.calib.arrays import Floats, Mask, between_columns
from splatpilot.sim.roads.alignment import BEHIND, STEP, Alignment
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.layout import Layout

SLOPE_WIDTH = 14.0  # m over which cuttings and embankments level out


class Land:
    def __init__(self, chance: Chance, alignment: Alignment, layout: Layout) -> None:
        self.alignment, self.layout = alignment, layout
        self.start, self.end = float(alignment.s[0]), float(alignment.s[-1])
        self.crossfall = chance.uniform(0, 0.025)
        widening = 1 + chance.uniform(0, 0.03) * chance.waves(alignment.s / chance.uniform(200, 500))
        relief = 0.0 if layout.built_up or chance.odds(0.3) else chance.uniform(0.03, 0.2)
        slopes = [relief * (0.5 + chance.waves(alignment.s / 500)) for _ in layout.sides]
        line = alignment
        self._table = np.array(
            [line.x, line.y, line.z, line.heading, line.curvature, line.grade, line.bank, widening, *slopes]
        )

    def between(self, start: float, end: float) -> "Land":
        """The same land, to be furnished only from `start` to `end`."""
        part = copy.copy(self)
        near = (
            turning for turning in self.layout.turnings if start - turning.reach < turning.start < end + turning.reach
        )
        part.start, part.end, part.layout = start, end, replace(self.layout, turnings=tuple(near))
        return part

    def place(self, s: Floats, t: Floats) -> tuple[Floats, Floats, Floats]:
        """World positions [N, 3] on the ground, the ground's yaw, pitch and roll [N, 3], and its stretch along `s`."""
        x, y, z, heading, curvature, grade, bank, widening, near_slope, far_slope = self._at(s)
        hand, (near, far) = self.layout.hand, self.layout.sides
        left = hand * t * widening

        # The road falls away both ways from its crown, and the land rises or drops beyond its outermost strips.
        crown = self.layout.lanes[-1] + self.layout.lane_width / 2 if self.layout.oncoming else far.edge
        built = np.clip(t, near.reach, far.reach)
        beyond = np.maximum(np.abs(t - built) - 1.5, 0)
        slope = np.where(t < 0, near_slope, far_slope) * (beyond > 0)
        levelling = np.exp(-beyond / SLOPE_WIDTH)
        rise = hand * bank * built + self.crossfall * (crown - np.abs(built - crown))
        rise += slope * SLOPE_WIDTH * (1 - levelling)
        tilt = (hand * bank + self.crossfall * np.sign(crown - t)) * (t == built) + np.sign(t) * slope * levelling

        position = np.stack([x - left * np.sin(heading), y + left * np.cos(heading), z + rise], axis=-1)
        return position, np.stack([heading, -grade, hand * tilt], axis=-1), 1 - curvature * left

    def has_room(self, s: Floats, t: Floats) -> Mask:
        """False for places so far inside a bend that they lie nearer to another part of the road."""
        room = np.ones(len(s), bool)
        (outlying,) = np.nonzero(np.abs(t) > 10)
        s, t = s[outlying], t[outlying]
        x, y = self.place(s, t)[0][:, :2].T
        for along in (-2.0, -1.2, -0.6, 0.6, 1.2, 2.0, 3.0):
            index = np.clip((s + along * np.abs(t) + BEHIND) / STEP, 0, len(self.alignment.s) - 1).astype(int)
            room[outlying] &= np.hypot(self.alignment.x[index] - x, self.alignment.y[index] - y) > 0.95 * np.abs(t)
        return room

    def _at(self, s: Floats) -> Floats:
        return between_columns(self._table, np.clip((s + BEHIND) / STEP, 0, len(self.alignment.s) - 1.001))
