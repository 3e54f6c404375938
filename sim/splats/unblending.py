"""Backward, stage 1: from the gradients of a picture's pixels to those of its ellipses.

It blends again, front to back. A pixel's worth to the loss is known from the picture, so what lies behind each ellipse
is that less what has been blended so far, and nothing need be kept from the forward pass but the ellipses' order.
"""

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Ints
from splatpilot.sim.splats.blending import absorb, from_middle, shade
from splatpilot.sim.splats.canvas import BEHIND, BLUE, COVER, DEPTH, GREEN, RED, TILE_WIDTH, pixel_at, strip_length
from splatpilot.sim.splats.jit import inline, kernel
from splatpilot.sim.splats.lanes import LANES, Lanes, load, store, sums, where
from splatpilot.sim.splats.renderer import MAX_ALPHA
from splatpilot.sim.splats.tiling import BATCH, next_pairs, unpair


@kernel
def lay_out(canvas: Floats, picture: Floats, gradient: Floats) -> None:
    """Put a picture's gradient on a clear canvas. Both are [H, W, 5]: colour and depth times alpha, and alpha."""
    height, width, _ = picture.shape
    for place in range((width + TILE_WIDTH - 1) // TILE_WIDTH * TILE_WIDTH * strip_length(height)):
        canvas[COVER, place] = canvas[BEHIND, place] = 0
    for left in range(0, width, TILE_WIDTH):
        for row in range(height):
            for column in range(min(TILE_WIDTH, width - left)):
                y, x, pixel = np.uint64(row), np.uint64(left + column), pixel_at(left, row, column, height)
                worth = np.float32(0)
                for channel in range(COVER + 1):
                    canvas[channel, pixel] = gradient[y, x, channel]
                    worth += gradient[y, x, channel] * picture[y, x, channel]
                canvas[BEHIND, pixel] = worth


@inline
def _unpaint(ellipse: np.void, alpha: Lanes, canvas: Floats, pixel: int, corner: np.void) -> Lanes:
    red, green, blue = load(canvas[RED], pixel), load(canvas[GREEN], pixel), load(canvas[BLUE], pixel)
    depth, (weight, rest) = load(canvas[DEPTH], pixel), absorb(alpha, canvas, pixel)
    colour = red * ellipse["red"] + green * ellipse["green"] + blue * ellipse["blue"]
    own = weight * (colour + depth * ellipse["depth"] + load(canvas[COVER], pixel))
    behind = load(canvas[BEHIND], pixel) - own
    store(canvas[BEHIND], pixel, behind)

    # For log(alpha). One that is capped, or that takes all the light, would do the same if it were a little fainter.
    gain = where((alpha < MAX_ALPHA) & (rest > 0), own - behind * alpha / (1 - alpha), 0)
    across, down = from_middle(ellipse, corner)
    x, y = gain * across, gain * down
    return sums(
        (gain, x, y, x * across, x * down, y * down, weight * red, weight * green, weight * blue, weight * depth)
    )


@kernel
def unblend(
    ellipses: NDArray[np.void],
    keys: Ints,
    canvas: Floats,
    corners: NDArray[np.void],
    stride: int,
    pairs: Ints,
    alphas: Floats,
    moments: Floats,
) -> None:
    """As `blend`. Adds ten numbers to each ellipse's row of `moments`.

    Six are the moments of the gradient of log(alpha) in the axes of `from_middle`: 1, x, y, xx, xy and yy. The other
    four are the gradients of its colour and its depth.
    """
    while len(keys):
        taken, count = next_pairs(ellipses, keys, stride, pairs)
        keys = keys[taken:]
        for start in range(0, count, BATCH):
            batch = pairs[start : min(start + BATCH, count)]
            for i in range(shade(ellipses, batch, canvas, corners, alphas)):
                ellipse, tile = unpair(batch[i])
                alpha, row = load(alphas, i * LANES), LANES * int(ellipse)
                more = _unpaint(ellipses[ellipse], alpha, canvas, TILE_WIDTH * int(tile), corners[tile])
                store(moments, row, load(moments, row) + more)
