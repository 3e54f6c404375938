"""Stage 1: find the chunks that a view may see."""

import math

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Ints
from splatpilot.sim.splats.jit import inline, kernel
from splatpilot.sim.splats.projection import Axis, slope_limits
from splatpilot.sim.splats.renderer import BLUR, MIN_ALPHA

REACH = math.sqrt(-2 * math.log(MIN_ALPHA))  # standard deviations, for a fully opaque splat
BLUR_REACH = REACH * math.sqrt(BLUR)  # pixels


@inline
def _highest(box: np.void, view: Floats, axis: int, across: float, ahead: float) -> float:
    """The most that `across * point[axis] + ahead * point[z]` comes to, for points of a box in the camera's axes."""
    total = across * view[axis, 3] + ahead * view[2, 3]
    for k in range(3):
        weight = across * view[axis, k] + ahead * view[2, k]
        total += max(weight * box["low"][k], weight * box["high"][k])
    return float(total)


@inline
def _between_edges(box: np.void, view: Floats, axis: int, lens: Axis) -> bool:
    _, focal, _, squeeze, low, high = lens
    stretch = 0.0  # the longest that a row of the Jacobian gets, squared
    for slope in slope_limits(lens):
        squares = 0.0
        for k in range(3):
            squares += (view[axis, k] - slope * view[2, k]) ** 2
        stretch = max(stretch, squares)
    reach = REACH * box["scale"] * math.sqrt(stretch)
    blur = BLUR_REACH / focal * (1 + (squeeze * max(-low, high)) ** 2)
    return bool(
        _highest(box, view, axis, 1.0, blur - low) >= -reach and _highest(box, view, axis, -1.0, blur + high) >= -reach
    )


@kernel
def cull(bounds: NDArray[np.void], views: Floats, across: Axis, down: Axis, depths: Floats, kept: Ints) -> int:
    """List in `kept` every chunk that might touch the picture, and return how many there are."""
    count = 0
    for chunk in range(len(bounds)):
        box = bounds[chunk]
        view, (near, far) = views[box["body"]], depths[box["body"]]
        if (
            _highest(box, view, 0, 0.0, 1.0) >= near
            and _highest(box, view, 0, 0.0, -1.0) >= -far
            and _between_edges(box, view, 0, across)
            and _between_edges(box, view, 1, down)
        ):
            kept[count] = chunk
            count += 1
    return count
