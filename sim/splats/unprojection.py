"""Backward, stage 2: from the gradients of ellipses to those of their splats and views, sixteen at a time."""

import math

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Ints
from splatpilot.sim.splats.chunks import AXES, GROUPS, MEAN, Chunks
from splatpilot.sim.splats.harmonics import CONSTANT
from splatpilot.sim.splats.jit import inline, kernel
from splatpilot.sim.splats.lanes import LANES, Lanes, load, load_records, store, store_records, sums, where
from splatpilot.sim.splats.projection import (
    HALVING,
    Axis,
    Vector,
    cross,
    dot,
    in_camera,
    jacobian,
    limited,
    spans,
    vector,
)

# A splat's row of gradients. They are for the logarithms of its scales and its opacity, and for a small turn about each
# of its body's axes.
MEANS, LOG_SCALES, TURN, LOG_OPACITY, SH = 0, 3, 6, 9, 10
LN_2 = math.log(2)


@inline
def _scaled(a: Lanes, u: Vector) -> Vector:
    return a * u[0], a * u[1], a * u[2]


@inline
def _plus(u: Vector, v: Vector) -> Vector:
    return u[0] + v[0], u[1] + v[1], u[2] + v[2]


@inline
def _mix(a: Lanes, u: Vector, b: Lanes, v: Vector) -> Vector:
    return _plus(_scaled(a, u), _scaled(b, v))


@inline
def _only(seen: Lanes, u: Vector) -> Vector:
    """Splats that are out of view may hold anything, even NaN."""
    return where(seen > 0, u[0], 0), where(seen > 0, u[1], 0), where(seen > 0, u[2], 0)


@inline
def _of_axes(group: Floats, weights: Vector) -> Vector:
    first_two = _mix(weights[0], vector(group, AXES), weights[1], vector(group, AXES + 3))
    return _plus(first_two, _scaled(weights[2], vector(group, AXES + 6)))


@kernel
def unproject(
    chunks: Chunks,
    views: Floats,
    across: Axis,
    down: Axis,
    ellipses: NDArray[np.void],
    moments: Floats,
    firsts: Ints,
    of_splats: Floats,
    of_views: Floats,
) -> None:
    """Fill the rows of `of_splats` for the ellipses that have `moments`, and add to `of_views`, [B, 16].

    `firsts` has the row of each chunk's first splat. A name that begins with `d_` is the gradient of what follows.
    """
    for place in range(0, len(moments), LANES):
        index = ellipses[place]["group"]
        group, body = chunks.groups[index], chunks.bounds[index // GROUPS]["body"]
        view, shape = views[body], load_records(ellipses, place)
        seen, (narrow, shear, flat) = shape[9], _only(shape[9], (shape[2], shape[3], shape[4]))
        gain, x, y, xx, xy, yy, d_red, d_green, d_blue, d_depth = load_records(moments, LANES * place)[:10]

        # The ellipse's middle and covariance.
        d_u, d_v = 2 * LN_2 * narrow * x, 2 * LN_2 * (flat * y - shear * x)
        tall = flat * xy - shear * xx
        twice = 2 * HALVING * LN_2
        d_xx, d_xy = twice * narrow * narrow * xx, twice * narrow * tall
        d_yy = twice * (flat * (flat * yy - shear * xy) - shear * tall)

        # The ellipsoid's axes.
        point = in_camera(group, view)
        slope_x, slope_y, inverse = _only(seen, (point[0] / point[2], point[1] / point[2], 1 / point[2]))
        held_x, held_y = limited(slope_x, across), limited(slope_y, down)
        zoom_x, zoom_y = across[1] * inverse, down[1] * inverse
        to_x, to_y = jacobian(view, 0, held_x, zoom_x), jacobian(view, 1, held_y, zoom_y)
        a, b = spans(group, to_x), spans(group, to_y)
        d_a, d_b = _mix(d_xx, a, d_xy, b), _mix(d_xy, a, d_yy, b)
        d_to_x, d_to_y = _of_axes(group, d_a), _of_axes(group, d_b)
        d_scales = a[0] * d_a[0] + b[0] * d_b[0], a[1] * d_a[1] + b[1] * d_b[1], a[2] * d_a[2] + b[2] * d_b[2]
        d_turn = _plus(cross(d_to_x, to_x), cross(d_to_y, to_y))

        # Its centre, in the camera's axes and then the body's.
        free_x, free_y = (held_x >= slope_x) & (held_x <= slope_x), (held_y >= slope_y) & (held_y <= slope_y)
        d_x = zoom_x * (d_u - where(free_x, inverse * dot(view[2], d_to_x), 0))
        d_y = zoom_y * (d_v - where(free_y, inverse * dot(view[2], d_to_y), 0))
        d_z = d_depth - slope_x * d_x - slope_y * d_y - inverse * (d_scales[0] + d_scales[1] + d_scales[2])
        d_point = d_x, d_y, d_z
        d_mean = dot(view[:, 0], d_point), dot(view[:, 1], d_point), dot(view[:, 2], d_point)

        mean = vector(group, MEAN)
        d_forward = _plus(_scaled(d_z, mean), _mix(0 - zoom_x * held_x, d_to_x, 0 - zoom_y * held_y, d_to_y))
        d_right, d_down = _mix(d_x, mean, zoom_x, d_to_x), _mix(d_y, mean, zoom_y, d_to_y)
        d_view = sums((*d_right, d_x, *d_down, d_y, *d_forward, d_z))
        store(of_views, LANES * body, load(of_views, LANES * body) + d_view)

        d_sh = (  # a colour that is held at 0 has no gradient
            where(shape[6] > 0, CONSTANT * d_red, 0),
            where(shape[7] > 0, CONSTANT * d_green, 0),
            where(shape[8] > 0, CONSTANT * d_blue, 0),
        )
        row = firsts[index // GROUPS] + index % GROUPS * LANES
        store_records(of_splats, LANES * row, (*d_mean, *d_scales, *d_turn, gain, *d_sh, *d_sh))
