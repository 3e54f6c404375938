"""Stage 2: project splats into ellipses on the picture, sixteen at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Ints
from splatpilot.sim.splats.canvas import ROW_STEP, TILE_HEIGHT, TILE_WIDTH
from splatpilot.sim.splats.chunks import AXES, COLOUR, GROUPS, HARMONICS, MEAN, STRENGTH
from splatpilot.sim.splats.harmonics import directional
from splatpilot.sim.splats.jit import inline, kernel
from splatpilot.sim.splats.lanes import (
    LANES,
    Lanes,
    any_of,
    as_integers,
    at_least,
    at_most,
    floor,
    load,
    spread,
    sqrt,
    store_records,
    where,
)
from splatpilot.sim.splats.renderer import BLUR, MARGIN

# Along x or y: a picture's size, focal length, principal point and squeeze, and the slopes of the rays at its edges.
Axis = tuple[float, float, float, float, float, float]
Vector = tuple[Lanes, Lanes, Lanes]

# A splat on the picture, in one cache line. At (dx, dy) pixels from (u, v), its alpha is MIN_ALPHA * 2 ** level, with
#     level = strength - (narrow * dx - shear * dy) ** 2 - (flat * dy) ** 2.
# Unlike the inverse covariance, this form stays exact in float32 for long, thin splats.
# The level is positive only in a box of tiles that starts in strip `left`, on pixel row `top`.
# `group` is the one that the splat came from.
ELLIPSE = np.dtype(
    [(name, "f4") for name in ("u", "v", "narrow", "shear", "flat", "strength", "red", "green", "blue", "depth")]
    + [(name, "i4") for name in ("left", "top", "columns", "rows")]
    + [("group", "i4"), ("unused", "f4")],
    align=True,
)
HALVING = 2 * math.log(2)  # a Gaussian halves when the squared Mahalanobis distance grows by this


@inline
def slope_limits(lens: Axis) -> tuple[float, float]:
    low, high = lens[4:]
    return low - MARGIN * (high - low), high + MARGIN * (high - low)


@inline
def vector(group: Floats, field: int) -> Vector:
    return load(group, field * LANES), load(group, (field + 1) * LANES), load(group, (field + 2) * LANES)


@inline
def dot(a: Vector | Floats, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def in_camera(group: Floats, view: Floats) -> Vector:
    mean = vector(group, MEAN)
    return dot(view[0], mean) + view[0, 3], dot(view[1], mean) + view[1, 3], dot(view[2], mean) + view[2, 3]


@inline
def limited(slope: Lanes, lens: Axis) -> Lanes:
    low, high = slope_limits(lens)
    return at_most(at_least(slope, low), high)


@inline
def jacobian(view: Floats, axis: int, slope: Lanes, zoom: Lanes) -> Vector:
    """The pixels along one axis of the picture, for a metre along each of the body's."""
    return (
        zoom * (view[axis, 0] - slope * view[2, 0]),
        zoom * (view[axis, 1] - slope * view[2, 1]),
        zoom * (view[axis, 2] - slope * view[2, 2]),
    )


@inline
def spans(group: Floats, pixels: Vector) -> Vector:
    """How many of those pixels each of the ellipsoid's three axes spans."""
    return dot(pixels, vector(group, AXES)), dot(pixels, vector(group, AXES + 3)), dot(pixels, vector(group, AXES + 6))


@inline
def _tiles(middle: Lanes, reach: Lanes, size: float, tile: int) -> tuple[Lanes, Lanes]:
    """The range of tiles that hold pixel centres within reach. It lies in the picture or is empty, even given NaN."""
    first, last = at_least(0 - floor(reach - middle + 0.5), 0), at_most(floor(middle + reach - 0.5), size - 1)
    start = floor(first * (1 / tile))
    return start, where(first <= last, floor(last * (1 / tile)) + 1, start)


@inline
def _colour(group: Floats, view: Floats, point: Vector) -> Vector:
    red, green, blue = vector(group, COLOUR)
    if len(group) > HARMONICS:
        ray = dot(view[:, 0], point), dot(view[:, 1], point), dot(view[:, 2], point)  # in the body's axes
        unit = 1 / sqrt(dot(ray, ray))
        harmonics = directional(ray[0] * unit, ray[1] * unit, ray[2] * unit)
        for term in range((len(group) - HARMONICS) // 3):
            weight, (r, g, b) = harmonics[term], vector(group, HARMONICS + 3 * term)
            red, green, blue = red + weight * r, green + weight * g, blue + weight * b
    return at_least(red, 0), at_least(green, 0), at_least(blue, 0)


@kernel
def project(
    groups: Floats,
    bounds: NDArray[np.void],
    kept: Ints,
    views: Floats,
    across: Axis,
    down: Axis,
    depths: Floats,
    ellipses: NDArray[np.void],
    keys: Ints,
) -> int:
    """Project the kept chunks into `ellipses`, and return how many splats are in view.

    Each of those gets a key with its depth in the high half, as positive floats sort like integers, and its place in
    `ellipses` in the low half.
    """
    place = count = 0
    for chunk in kept:
        view, (near, far) = views[bounds[chunk]["body"]], depths[bounds[chunk]["body"]]
        for index in range(chunk * GROUPS, (chunk + 1) * GROUPS):
            group = groups[index]
            (x, y, depth), strength = in_camera(group, view), load(group, STRENGTH * LANES)
            inverse_depth = 1 / depth
            slope_x, slope_y = x * inverse_depth, y * inverse_depth
            u, v = across[1] * slope_x + across[2], down[1] * slope_y + down[2]
            zoom = across[1] * inverse_depth
            if across[3]:  # as Camera.column_of, and its derivative
                root = sqrt(1 + across[3] ** 2 * slope_x * slope_x)
                crowding = 2 / (1 + root)
                u, zoom = across[1] * slope_x * crowding + across[2], zoom * crowding / root

            a = spans(group, jacobian(view, 0, limited(slope_x, across), zoom))
            b = spans(group, jacobian(view, 1, limited(slope_y, down), down[1] * inverse_depth))
            xx, xy, yy = dot(a, a) + BLUR, dot(a, b), dot(b, b) + BLUR
            area = cross(a, b)
            determinant = dot(area, area) + BLUR * (xx + yy - BLUR)  # xx * yy - xy², with nothing to cancel

            width, height = sqrt(HALVING * strength * xx), sqrt(HALVING * strength * yy)
            left, right = _tiles(u, width, across[0], TILE_WIDTH)
            top, bottom = _tiles(v, height, down[0], ROW_STEP)
            seen = (depth >= near) & (depth <= far) & (strength > 0) & (determinant < math.inf)
            seen = seen & (left < right) & (top < bottom)
            if not any_of(seen):
                continue

            narrow, flat = sqrt(yy / (HALVING * determinant)), 1 / sqrt(HALVING * yy)
            shear = narrow * xy * (HALVING * flat * flat)
            red, green, blue = _colour(group, view, (x, y, depth))
            look = u, v, narrow, shear, flat, strength, red, green, blue, where(seen, depth, 0)
            rows = floor((ROW_STEP * (bottom - top) + (TILE_HEIGHT - 1)) * (1 / TILE_HEIGHT))
            box = as_integers(left), as_integers(ROW_STEP * top), as_integers(right - left), as_integers(rows)
            store_records(ellipses, place, look + box + (as_integers(spread(index)), depth))
            for _ in range(LANES):  # unseen splats have no depth, and their keys are overwritten
                bits = np.float32(ellipses[np.uint64(place)]["depth"]).view(np.int32)
                keys[np.uint64(count)] = np.int64(bits) << 32 | place
                count += bits != 0
                place += 1
    return count
