"""Stage 5: blend ellipses into tiles, front to back."""

import math

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Ints
from splatpilot.sim.splats.canvas import BLUE, DEPTH, GREEN, LIGHT, PIXEL_X, PIXEL_Y, RED, TILE_WIDTH
from splatpilot.sim.splats.jit import inline, kernel
from splatpilot.sim.splats.lanes import LANES, Lanes, any_of, at_most, load, store, where
from splatpilot.sim.splats.renderer import MAX_ALPHA, MIN_ALPHA, MIN_LIGHT
from splatpilot.sim.splats.tiling import BATCH, next_pairs, unpair

# Levels span so little that a quartic fits the fourth root of alpha, with no need for a general exponential.
_LEVELS = np.linspace(0, -math.log2(MIN_ALPHA), 64)
_ROOTS = (MIN_ALPHA * 2**_LEVELS) ** 0.25
QUARTIC = tuple(np.polyfit(_LEVELS, _ROOTS, 4, w=_ROOTS).tolist())


@inline
def from_middle(ellipse: np.void, corner: np.void) -> tuple[Lanes, Lanes]:
    """A tile's pixels, in axes that make the ellipse a circle."""
    dx, dy = load(PIXEL_X, 0) + corner["x"] - ellipse["u"], load(PIXEL_Y, 0) + corner["y"] - ellipse["v"]
    return ellipse["narrow"] * dx - ellipse["shear"] * dy, ellipse["flat"] * dy


@inline
def _level(ellipse: np.void, corner: np.void) -> Lanes:
    across, down = from_middle(ellipse, corner)
    level: Lanes = ellipse["strength"] - down * down - across * across
    return level


@inline
def _alpha(level: Lanes) -> Lanes:
    root = (((QUARTIC[0] * level + QUARTIC[1]) * level + QUARTIC[2]) * level + QUARTIC[3]) * level + QUARTIC[4]
    square = root * root
    return where(level >= 0, at_most(square * square, MAX_ALPHA), 0)


@inline
def _add(canvas: Floats, channel: int, pixel: int, amount: Lanes) -> None:
    start = channel * canvas.shape[1] + pixel
    store(canvas, start, load(canvas, start) + amount)


@inline
def absorb(alpha: Lanes, canvas: Floats, pixel: int) -> tuple[Lanes, Lanes]:
    """The light that an ellipse takes from a tile, and the light that it leaves."""
    light = load(canvas[LIGHT], pixel)
    passed = light - alpha * light
    rest = where(passed >= MIN_LIGHT, passed, 0)
    store(canvas[LIGHT], pixel, rest)
    return light - rest, rest


@inline
def _paint(ellipse: np.void, alpha: Lanes, canvas: Floats, pixel: int, with_depth: bool) -> None:
    weight, _ = absorb(alpha, canvas, pixel)
    _add(canvas, RED, pixel, weight * ellipse["red"])
    _add(canvas, GREEN, pixel, weight * ellipse["green"])
    _add(canvas, BLUE, pixel, weight * ellipse["blue"])
    if with_depth:
        _add(canvas, DEPTH, pixel, weight * ellipse["depth"])


@inline
def _keep_open(pairs: Ints, light: Floats) -> int:
    """Move the pairs whose tiles still let light through to the front, and count them."""
    kept = np.uint64(0)
    for i in range(len(pairs)):
        pair = pairs[kept] = pairs[i]
        kept += np.uint64(any_of(load(light, TILE_WIDTH * int(unpair(pair)[1])) > 0))
    return int(kept)


@inline
def shade(ellipses: NDArray[np.void], batch: Ints, canvas: Floats, corners: NDArray[np.void], alphas: Floats) -> int:
    """Move the pairs that still matter to the front of a batch, put their alphas in `alphas`, and count them."""
    batch = batch[: _keep_open(batch, canvas[LIGHT])]
    # Short loops, because the CPU overlaps more of their steps than of one long loop's.
    for i in range(len(batch)):
        ellipse, tile = unpair(batch[i])
        store(alphas, i * LANES, _level(ellipses[ellipse], corners[tile]))
    for i in range(len(batch)):
        store(alphas, i * LANES, _alpha(load(alphas, i * LANES)))
    return len(batch)


@kernel
def blend(
    ellipses: NDArray[np.void],
    keys: Ints,
    canvas: Floats,
    corners: NDArray[np.void],
    stride: int,
    pairs: Ints,
    alphas: Floats,
    with_depth: bool,
) -> None:
    """Blend ellipses in the order of their keys. `alphas` has room for the lanes of BATCH pairs."""
    while len(keys):
        taken, count = next_pairs(ellipses, keys, stride, pairs)
        keys = keys[taken:]
        for start in range(0, count, BATCH):
            batch = pairs[start : min(start + BATCH, count)]
            for i in range(shade(ellipses, batch, canvas, corners, alphas)):
                ellipse, tile = unpair(batch[i])
                _paint(ellipses[ellipse], load(alphas, i * LANES), canvas, TILE_WIDTH * int(tile), with_depth)
