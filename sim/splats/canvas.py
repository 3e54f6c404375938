"""The picture while it is being drawn: strips four pixels wide, each stored from top to bottom.

A tile is sixteen pixels of a strip, and so one vector for each channel. It may start on any even row, so that fewer
splats need two of them, one above the other. A tile's place counts rows, through one strip after another.
"""

import math

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats
from splatpilot.sim.splats.jit import inline, kernel
from splatpilot.sim.splats.lanes import LANES
from splatpilot.sim.splats.renderer import MIN_ALPHA

TILE_WIDTH, TILE_HEIGHT = 4, 4
ROW_STEP = 2  # half a tile is one AVX2 register, and a load that straddles two recent stores would stall
PIXEL_Y, PIXEL_X = np.indices((TILE_HEIGHT, TILE_WIDTH), np.float32).reshape(2, LANES) + 0.5

# The canvas has a plane for each channel. Light is the share of what lies behind that still gets through.
# Going backward, the first five hold the picture's gradient, and the last what is still to be blended is worth.
RED, GREEN, BLUE, DEPTH, COVER, LIGHT, BEHIND = CHANNELS = range(7)
CORNER = np.dtype([("x", "f4"), ("y", "f4")])  # of the tile at each place


@register_jitable  # type: ignore[untyped-decorator]
def strip_length(height: int) -> int:
    """With room for a tile that starts on the last row."""
    return height + TILE_HEIGHT - height % ROW_STEP


def places(width: int, height: int) -> int:
    return math.ceil(width / TILE_WIDTH) * int(strip_length(height))


@kernel
def clear(canvas: Floats, corners: NDArray[np.void], width: int, height: int) -> None:
    place = 0
    for x in range(0, width, TILE_WIDTH):
        for y in range(strip_length(height)):
            for column in range(TILE_WIDTH):
                canvas[LIGHT, np.uint64(place * TILE_WIDTH + column)] = (x + column < width) & (y < height)
            corners[place]["x"], corners[place]["y"] = x, y
            place += 1
    for channel in (RED, GREEN, BLUE, DEPTH):
        for pixel in range(place * TILE_WIDTH):
            canvas[channel, pixel] = 0


@inline
def pixel_at(left: int, row: int, column: int, height: int) -> np.uint64:
    return np.uint64(left * strip_length(height) + row * TILE_WIDTH + column)


@kernel
def develop(canvas: Floats, colour: Floats, depth: Floats, alpha: Floats) -> None:
    """Copy the canvas into ordinary pictures. `depth` and `alpha` are either both as large as `colour` or empty."""
    height, width, _ = colour.shape
    for left in range(0, width, TILE_WIDTH):
        for row in range(height):
            for column in range(min(TILE_WIDTH, width - left)):
                y, x = np.uint64(row), np.uint64(left + column)
                pixel = pixel_at(left, row, column, height)
                for channel in range(3):
                    colour[y, x, channel] = canvas[channel, pixel]
                if len(depth):
                    alpha[y, x] = cover = np.float32(1) - canvas[LIGHT, pixel]
                    depth[y, x] = canvas[DEPTH, pixel] / max(cover, np.float32(MIN_ALPHA / 2))
