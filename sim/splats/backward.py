"""A picture that can be differentiated: the renderer's own forward pass, and the stages that go back through it."""

import math
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.sim.splats.canvas import clear, places, strip_length
from splatpilot.sim.splats.chunks import CHUNK, build_chunks
from splatpilot.sim.splats.jit import kernel
from splatpilot.sim.splats.lanes import LANES, aligned
from splatpilot.sim.splats.rasteriser import axes_of, checked_views, depth_ranges, draw_picture
from splatpilot.sim.splats.unblending import lay_out, unblend
from splatpilot.sim.splats.unprojection import LOG_OPACITY, LOG_SCALES, MEANS, SH, TURN, unproject
from splatpilot.sim.splats.workspace import borrow_workspace

ROW_SHAPES = (3,), (3,), (4,), (), (1, 3)


class Fields(NamedTuple):
    """The arrays of `Splats`, as C-contiguous float32, or their gradients."""

    means: Floats
    scales: Floats
    quats: Floats
    opacities: Floats
    sh: Floats


class Drawing:
    """One picture of splats that come in rigid bodies of these `sizes`, from [B, 4, 4] body-to-camera matrices.

    `picture` is [H, W, 5]: the colour and the depth, both times alpha, and alpha.
    """

    def __init__(
        self, splats: Fields, sizes: Sequence[int], camera: Camera, views: Floats, far: ArrayLike = math.inf
    ) -> None:
        count = sum(sizes)
        if min(sizes, default=-1) < 0 or [a.shape for a in splats] != [(count, *row) for row in ROW_SHAPES]:
            raise InputError(f"for bodies of {list(sizes)} splats, their fields must have rows of {ROW_SHAPES}")
        if camera.squeeze or camera.distortion:
            raise InputError("only a pinhole camera's pictures have gradients: undistort the photographs first")
        self._splats, self._axes, self._views = splats, axes_of(camera), checked_views([views], (len(sizes), 4, 4))[0]
        spans = list(pairwise(accumulate(sizes, initial=0)))
        self._firsts = np.concatenate([np.arange(*span, CHUNK) for span in spans])
        self._chunks = build_chunks([Fields(*(a[slice(*span)] for a in splats)) for span in spans], in_order=True)

        with ExitStack() as stack:
            self._space = stack.enter_context(borrow_workspace(len(self._firsts), places(camera.width, camera.height)))
            weakref.finalize(self, stack.pop_all().close)  # the backward pass needs the ellipses
        size, depths = (camera.height, camera.width), depth_ranges(len(sizes), 0.0, far)
        colour, depth, alpha = (np.empty(shape, np.float32) for shape in ((*size, 3), size, size))
        self._seen = draw_picture(self._chunks, self._views, *self._axes, depths, self._space, colour, depth, alpha)
        self.picture = np.dstack([colour, depth * alpha, alpha])

    def backward(self, gradient: Floats) -> tuple[Fields, Floats]:
        """The gradients of the splats and of the views, from that of the picture."""
        space, (height, width, _), splats = self._space, self.picture.shape, self._splats
        keys = space.keys[: self._seen]
        moments = aligned((math.ceil(((keys & 0xFFFFFFFF).max(initial=-1) + 1) / LANES) * LANES, LANES), np.float32)
        moments[:] = 0
        clear(space.canvas, space.corners, width, height)
        lay_out(space.canvas, self.picture, np.ascontiguousarray(gradient, np.float32))
        stride = strip_length(height)
        unblend(space.ellipses, keys, space.canvas, space.corners, stride, space.pairs, space.alphas, moments)

        rows, views = np.zeros((len(splats.means) + LANES, LANES), np.float32), np.zeros_like(self._views)
        unproject(self._chunks, self._views, *self._axes, space.ellipses, moments, self._firsts, rows, views)
        gradients = Fields(*map(np.empty_like, splats))
        _unpack(splats, rows, gradients)
        return gradients, views


@kernel
def _unpack(splats: Fields, rows: Floats, gradients: Fields) -> None:
    tiny = np.float32(1e-30)
    for i in range(len(splats.means)):
        for k in range(3):
            gradients.means[i, k], gradients.sh[i, 0, k] = rows[i, MEANS + k], rows[i, SH + k]
            gradients.scales[i, k] = rows[i, LOG_SCALES + k] / (splats.scales[i, k] + tiny)
        gradients.opacities[i] = rows[i, LOG_OPACITY] / (splats.opacities[i] + tiny)

        # A small turn multiplies a quaternion from the left.
        w, x, y, z = splats.quats[i, 0], splats.quats[i, 1], splats.quats[i, 2], splats.quats[i, 3]
        twice = np.float32(2) / (w * w + x * x + y * y + z * z + tiny)
        a, b, c = twice * rows[i, TURN], twice * rows[i, TURN + 1], twice * rows[i, TURN + 2]
        gradients.quats[i, 0], gradients.quats[i, 1] = -a * x - b * y - c * z, a * w + b * z - c * y
        gradients.quats[i, 2], gradients.quats[i, 3] = b * w + c * x - a * z, c * w + a * y - b * x
