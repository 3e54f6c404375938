"""Upright boxes, seen from above."""

import math

import numba

Box = tuple[float, float, float, float, float]  # its middle's x and y, its yaw, and half its length and width

NOSE, TAIL, HALF_WIDTH = 2.0, 2.6, 0.9  # m from the origin of our car, which is abreast of its camera
HALF_LENGTH = (NOSE + TAIL) / 2


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def our_box(x: float, y: float, yaw: float) -> Box:
    back = HALF_LENGTH - NOSE
    return x - back * math.cos(yaw), y - back * math.sin(yaw), yaw, HALF_LENGTH, HALF_WIDTH


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def seen_from(box: Box, other: Box) -> tuple[float, float, float, float]:
    """Where `other` is along and across `box`, and the distances along and across within which they could touch."""
    dx, dy, cos, sin = other[0] - box[0], other[1] - box[1], math.cos(box[2]), math.sin(box[2])
    aligned, crossed = abs(math.cos(other[2] - box[2])), abs(math.sin(other[2] - box[2]))
    return (
        dx * cos + dy * sin,
        dy * cos - dx * sin,
        box[3] + other[3] * aligned + other[4] * crossed,
        box[4] + other[3] * crossed + other[4] * aligned,
    )


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def clearance(box: Box, other: Box) -> float:
    """The widest gap between two boxes along any of their axes. It is negative if they overlap."""
    gap = -math.inf
    for along, across, length, width in (seen_from(box, other), seen_from(other, box)):
        gap = max(gap, abs(along) - length, abs(across) - width)
    return gap
