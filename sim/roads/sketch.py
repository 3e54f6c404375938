"""Splats under construction, lined up with a road's axes or a car's: along, across and up."""

import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats
from splatpilot.sim.roads.land import Land
from splatpilot.sim.splats import Splats

Triple = tuple[ArrayLike, ArrayLike, ArrayLike]
PLACE, SIZE, COLOUR = slice(0, 3), slice(3, 6), slice(6, 9)
OVERLAP = 0.6  # a splat's deviation over the spacing, for a surface with no holes
FLAT = 0.002  # m: splats this thin lie on the ground and follow its slope


class Sketch:
    def __init__(self, *rows: Floats) -> None:
        self._parts = [np.empty((0, 9), np.float32), *(part.astype(np.float32, copy=False) for part in rows)]

    @property
    def rows(self) -> Floats:
        """One row per splat: its place, its standard deviations and its colour."""
        self._parts = [np.concatenate(self._parts)]
        return self._parts[0]

    def add(self, place: Triple, size: Triple, colour: ArrayLike) -> None:
        """Add splats. All arguments broadcast together, and `colour` has one more axis."""
        columns = [np.asarray(column) for column in (*place, *size)]
        rows = np.empty((*np.broadcast(*columns, np.asarray(colour)[..., 0]).shape, 9), np.float32)
        for index, column in enumerate(columns):
            rows[..., index] = column
        rows[..., COLOUR] = colour
        self.extend(rows.reshape(-1, 9))

    def extend(self, rows: Floats) -> None:
        self._parts.append(rows.astype(np.float32, copy=False))

    def panel(self, corner: ArrayLike, opposite: ArrayLike, grain: ArrayLike, colour: ArrayLike) -> Floats:
        """Tile a rectangle, or a rod, with splats about `grain` apart. Returns their rows, to be coloured in place."""
        low, extent = np.minimum(corner, opposite), np.abs(np.subtract(opposite, corner))
        counts = np.maximum(np.round(extent / grain), 1).astype(int)
        cells = np.indices(counts.tolist()).reshape(3, -1).T + 0.5
        spread = np.where(counts > 1, OVERLAP, 0.4) * extent / counts
        self.add(tuple((low + cells * extent / counts).T), tuple(np.maximum(spread, 0.01)), colour)
        return self._parts[-1]

    def box(self, corner: Floats, opposite: Floats, grain: float, colour: Floats, top: Floats | None = None) -> None:
        """Four walls and a lid."""
        for axis, brightness in ((0, 0.8), (1, 1.0)):
            for wall in (corner[axis], opposite[axis]):
                start, end = corner.copy(), opposite.copy()
                start[axis] = end[axis] = wall
                self.panel(start, end, grain, brightness * colour)
        self.panel((*corner[:2], opposite[2]), opposite, grain, 1.15 * colour if top is None else top)

    def loose(self) -> Splats:
        """The splats as they stand, for a body that moves."""
        rows = self.rows
        return _splats(rows[:, PLACE], rows[:, SIZE], np.zeros((len(rows), 3)), rows[:, COLOUR])

    def laid_on(self, land: Land) -> Splats:
        """The splats bent along a road."""
        rows = self.rows
        placed = land.place(rows[:, 0], rows[:, 1])
        room = land.has_room(rows[:, 0], rows[:, 1], placed[0])
        rows, position, angles, stretch = (part.compress(room, axis=0) for part in (rows, *placed))
        position[:, 2] += rows[:, 2]
        angles[:, 2] *= rows[:, 5] <= FLAT
        rows[:, 3] *= np.maximum(stretch, 0.3)
        return _splats(position, rows[:, SIZE], angles, rows[:, COLOUR])


def _splats(means: Floats, scales: Floats, angles: Floats, colours: Floats) -> Splats:
    halves = (angles.T / 2).astype(np.float32)
    (cy, cp, cr), (sy, sp, sr) = np.cos(halves), np.sin(halves)
    quats = [
        cy * cp * cr + sy * sp * sr,
        cy * cp * sr - sy * sp * cr,
        cy * sp * cr + sy * cp * sr,
        sy * cp * cr - cy * sp * sr,
    ]
    return Splats.coloured(means, scales, np.stack(quats, axis=1), np.full(len(means), 0.98), np.maximum(colours, 0))
