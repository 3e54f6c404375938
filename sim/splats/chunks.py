"""The index: splats packed into chunks of neighbours, so that a view can skip most of a scene."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Ints
from splatpilot.sim.splats.harmonics import CONSTANT, GREY
from splatpilot.sim.splats.jit import inline, kernel
from splatpilot.sim.splats.lanes import LANES, aligned
from splatpilot.sim.splats.renderer import MIN_ALPHA

GROUPS = 8  # of LANES splats each, in a chunk
CHUNK = GROUPS * LANES

# A group has one row of lanes for each field. AXES are the three scaled axes of the ellipsoid. A splat's STRENGTH
# is log2(opacity / MIN_ALPHA): how often its alpha can halve before it stops counting.
MEAN, AXES, STRENGTH, COLOUR, HARMONICS = 0, 3, 12, 13, 16

BOUNDS = np.dtype([("low", "f4", 3), ("high", "f4", 3), ("scale", "f4"), ("body", "u4")], align=True)
GRID_BITS = 20


class Chunks(NamedTuple):
    groups: Floats  # [chunks * GROUPS, fields, LANES]
    bounds: NDArray[np.void]  # for each chunk: the box around its centres, its largest scale, and its body


class Body(Protocol):
    """The arrays of `Splats`."""

    @property
    def means(self) -> Floats: ...
    @property
    def scales(self) -> Floats: ...
    @property
    def quats(self) -> Floats: ...
    @property
    def opacities(self) -> Floats: ...
    @property
    def sh(self) -> Floats: ...


def build_chunks(bodies: Sequence[Body], in_order: bool = False) -> Chunks:
    """With `in_order` splats keep their places, and are culled well only if `neighbours_together` chose those."""
    counts = [math.ceil(len(body.means) / CHUNK) for body in bodies]
    fields = COLOUR + 3 * max((body.sh.shape[1] for body in bodies), default=1)
    groups, bounds = aligned((sum(counts) * GROUPS, fields, LANES), np.float32), np.empty(sum(counts), BOUNDS)
    groups[:] = 0  # no strength, for the lanes that stay empty
    bounds["body"] = np.repeat(np.arange(len(bodies)), counts)
    start = 0
    for body, count in zip(bodies, counts, strict=True):
        if count:
            order = np.arange(len(body.means)) if in_order else neighbours_together(body)
            _pack(body.means, body.scales, body.quats, body.opacities, body.sh, order, groups[start * GROUPS :])
            _measure(body.means, body.scales, order, bounds[start : start + count])
        start += count
    return Chunks(groups, bounds)


def neighbours_together(body: Body) -> Ints:
    """An order along a Z-curve. Large splats go apart from small ones, whose chunks they would keep in view."""
    keys = np.empty(len(body.means), np.int64)
    _curve_keys(body.means, body.scales, float(body.means.min()), float(body.means.max()), keys)
    index_bits = (1 << len(keys).bit_length()) - 1  # sorting plain numbers is several times faster than argsort
    return np.sort(keys & ~index_bits | np.arange(len(keys))) & index_bits


@inline
def _every_third_bit(number: int) -> int:
    number = (number | number << 32) & 0x001F00000000FFFF
    number = (number | number << 16) & 0x001F0000FF0000FF
    number = (number | number << 8) & 0x100F00F00F00F00F
    number = (number | number << 4) & 0x10C30C30C30C30C3
    return (number | number << 2) & 0x1249249249249249


@kernel
def _curve_keys(means: Floats, scales: Floats, low: float, high: float, keys: Ints) -> None:
    cells_per_metre = (2**GRID_BITS - 1) / (high - low + 1e-6)
    for i in range(len(keys)):
        scale = max(scales[i, 0], scales[i, 1], scales[i, 2])
        key = ((scale > 1) + (scale > 4) + (scale > 16)) << 3 * GRID_BITS
        for axis in range(3):
            key |= _every_third_bit(int((means[i, axis] - low) * cells_per_metre)) << axis
        keys[i] = key


@kernel
def _pack(
    means: Floats, scales: Floats, quats: Floats, opacities: Floats, sh: Floats, order: Ints, groups: Floats
) -> None:
    for place in range(len(order)):
        i, group, lane = order[place], place // LANES, place % LANES
        w, x, y, z = np.float64(quats[i, 0]), np.float64(quats[i, 1]), np.float64(quats[i, 2]), np.float64(quats[i, 3])
        s = 2 / (w * w + x * x + y * y + z * z + 1e-100)
        axes = (
            (1 - s * (y * y + z * z), s * (x * y + w * z), s * (x * z - w * y)),
            (s * (x * y - w * z), 1 - s * (x * x + z * z), s * (y * z + w * x)),
            (s * (x * z + w * y), s * (y * z - w * x), 1 - s * (x * x + y * y)),
        )
        groups[group, STRENGTH, lane] = math.log2(max(opacities[i] / MIN_ALPHA, 1.0))
        for k in range(3):
            groups[group, MEAN + k, lane] = means[i, k]
            groups[group, COLOUR + k, lane] = GREY + CONSTANT * sh[i, 0, k]
            for axis in range(3):
                groups[group, AXES + 3 * axis + k, lane] = axes[axis][k] * scales[i, axis]
            for term in range(1, sh.shape[1]):
                groups[group, COLOUR + 3 * term + k, lane] = sh[i, term, k]


@kernel
def _measure(means: Floats, scales: Floats, order: Ints, bounds: NDArray[np.void]) -> None:
    for chunk in range(len(bounds)):
        box, largest = bounds[chunk], np.float32(0)
        for k in range(3):
            low, high = np.float32(np.inf), np.float32(-np.inf)
            for i in order[chunk * CHUNK : (chunk + 1) * CHUNK]:
                low, high, largest = min(low, means[i, k]), max(high, means[i, k]), max(largest, scales[i, k])
            box["low"][k], box["high"][k] = low, high
        box["scale"] = largest
