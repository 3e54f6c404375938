"""Places a road's coordinates in the world: `s` along it, `t` across it, and `h` above the ground."""

import copy
import math
from dataclasses import replace

import numba
import numpy as np

from splatpilot.calib.arrays import Floats, Mask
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
        self._table = np.column_stack(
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
        layout, (near, far) = self.layout, self.layout.sides
        crown = layout.lanes[-1] + layout.lane_width / 2 if layout.oncoming else far.edge
        section = float(layout.hand), float(near.reach), float(far.reach), float(crown), self.crossfall
        placed = _place(self._table, np.asarray(s, float).ravel(), np.broadcast_to(t, s.shape).astype(float), *section)
        return placed[:, :3], placed[:, 3:6], placed[:, 6]

    def has_room(self, s: Floats, t: Floats, position: Floats) -> Mask:
        """False for places so far inside a bend that they lie nearer to another part of the road."""
        return np.asarray(_has_room(self._table, s.astype(float), t.astype(float), position))


@numba.njit(cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _place(
    table: Floats, s: Floats, t: Floats, hand: float, near: float, far: float, crown: float, crossfall: float
) -> Floats:
    placed, row = np.empty((len(s), 7)), np.empty(table.shape[1])
    for n in range(len(s)):
        index = min(max((s[n] + BEHIND) / STEP, 0), len(table) - 1.001)
        before = int(index)
        for k in range(len(row)):
            row[k] = table[before, k] + (index - before) * (table[before + 1, k] - table[before, k])
        x, y, z, heading, curvature, grade, bank, widening, near_slope, far_slope = row
        left = hand * t[n] * widening

        # The road falls away both ways from its crown, and the land rises or drops beyond its outermost strips.
        built = min(max(t[n], near), far)
        rise = hand * bank * built + crossfall * (crown - abs(built - crown))
        tilt = hand * bank + crossfall * np.sign(crown - t[n]) if t[n] == built else 0.0
        beyond = abs(t[n] - built) - 1.5
        if beyond > 0:
            slope, levelling = near_slope if t[n] < 0 else far_slope, math.exp(-beyond / SLOPE_WIDTH)
            rise, tilt = rise + slope * SLOPE_WIDTH * (1 - levelling), np.sign(t[n]) * slope * levelling
        x, y = x - left * math.sin(heading), y + left * math.cos(heading)
        placed[n] = x, y, z + rise, heading, -grade, hand * tilt, 1 - curvature * left
    return placed


@numba.njit(cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _has_room(table: Floats, s: Floats, t: Floats, position: Floats) -> Mask:
    room = np.ones(len(s), np.bool_)
    for n in np.nonzero(np.abs(t) > 10)[0]:
        for along in (-2.0, -1.2, -0.6, 0.6, 1.2, 2.0, 3.0):
            index = int(min(max((s[n] + along * abs(t[n]) + BEHIND) / STEP, 0), len(table) - 1))
            squared = (table[index, 0] - position[n, 0]) ** 2 + (table[index, 1] - position[n, 1]) ** 2
            room[n] &= squared > (0.95 * t[n]) ** 2
    return room
