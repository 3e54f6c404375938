"""Levels of detail. Far away, dozens of splats fall in one pixel, and a few merged ones draw the same much sooner."""

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.sim.roads.land import Land
from splatpilot.sim.roads.sketch import COLOUR, FLAT, PLACE, SIZE, Sketch
from splatpilot.sim.scene import Part

MIDDLE, FAR = 22.0, 50.0  # m from the camera, where the coarser levels take over

# Cells to merge, in m along, across and up. The ground is seen at a slant, so its cells are long.
MIDDLE_GROUND, FAR_GROUND, FAR_SCENERY = (2.2, 0.1, 1.0), (7.0, 0.3, 1.0), (2.5, 0.6, 0.6)
SEAMLESS, SNUG = (5.5, 2.0, 0.0), (2.0, 1.5, 1.5)  # how much the spread of a cell's splats adds to the merged one
GOLDEN = 0.618


def lay(ground: Sketch, scenery: Sketch, land: Land) -> list[Part]:
    """A road's splats in the world, at every level. A coarser level starts early, so that no gap shows."""
    middle = merged(ground.rows, MIDDLE_GROUND, SEAMLESS)
    far = merged(middle.rows, FAR_GROUND, SEAMLESS)
    return [
        Part(ground.laid_on(land), 0, MIDDLE, solid=False),
        Part(middle.laid_on(land), MIDDLE - MIDDLE_GROUND[0] / 2, FAR, solid=False),
        Part(far.laid_on(land), FAR - FAR_GROUND[0] / 2, solid=False),
        Part(scenery.laid_on(land), 0, FAR),
        Part(merged(scenery.rows, FAR_SCENERY, SNUG).laid_on(land), FAR - FAR_SCENERY[0] / 2, solid=False),
    ]


def merged(rows: Floats, cell: tuple[float, float, float], spread: tuple[float, float, float]) -> Sketch:
    """One splat for each cell, with the mean place and colour of those in it."""
    along, across, up = (rows[:, PLACE] / np.array(cell)).T
    across, up = np.floor(across), np.floor(up)
    along = np.floor(along + across * GOLDEN % 1)  # staggered, as the ground's own tiles are
    _, group = np.unique((along * 4096 + across) * 1024 + up, return_inverse=True)
    size = rows[:, SIZE].astype(float)
    area = (size * np.roll(size, 1, axis=1)).sum(axis=1)
    share = area / np.bincount(group, area)[group]

    def mean(columns: Floats) -> Floats:
        return np.column_stack([np.bincount(group, share * column) for column in columns.T])

    place = mean(rows[:, PLACE])
    size = np.sqrt(mean(size**2 + np.array(spread) * (rows[:, PLACE] - place[group]) ** 2))
    size[size[:, 2] < 1.01 * FLAT, 2] = FLAT
    return Sketch(np.hstack([place, size, mean(rows[:, COLOUR])]))
