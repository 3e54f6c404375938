"""The CPU renderer: cull, project, sort, tile and blend."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import TYPE_CHECKING

import cv2
import numba
import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.sim.splats.blending import blend
from splatpilot.sim.splats.canvas import clear, develop, places, strip_length
from splatpilot.sim.splats.chunks import Chunks, build_chunks
from splatpilot.sim.splats.culling import cull
from splatpilot.sim.splats.jit import kernel
from splatpilot.sim.splats.lens import Lens
from splatpilot.sim.splats.projection import Axis, project
from splatpilot.sim.splats.renderer import NEAR, Layers
from splatpilot.sim.splats.sorting import sort
from splatpilot.sim.splats.workspace import Workspace, borrow_workspace

if TYPE_CHECKING:
    from splatpilot.sim.splats.gaussians import Splats

UNWANTED = np.empty((0, 0), np.float32)  # in place of a layer


class Rasteriser:
    """A `Renderer` for rigid bodies of splats. Making one indexes them; any number of threads may then draw."""

    def __init__(self, bodies: Sequence["Splats"]) -> None:
        self._bodies = len(bodies)
        self._chunks = build_chunks(bodies)

    def draw(
        self,
        camera: Camera,
        views: Floats,
        far: ArrayLike = math.inf,
        threads: int | None = None,
        near: ArrayLike = 0.0,
    ) -> Layers:
        """Each picture is drawn by one thread. `threads=1` means the calling one, and None one for each usable core."""
        views, depths = checked_views(views, (self._bodies, 4, 4)), depth_ranges(self._bodies, near, far)
        size = (len(views), camera.height, camera.width)
        layers = Layers(np.empty((*size, 3), np.float32), np.empty(size, np.float32), np.empty(size, np.float32))

        def draw_one(n: int) -> None:
            self._draw(camera, views[n], depths, layers.colour[n], layers.depth[n], layers.alpha[n])

        for_each(draw_one, len(views), threads)
        return layers

    def photograph(self, lens: Lens, views: Floats) -> Pixels:
        """[N, H, W, 3] pictures on black, through a lens. Quicker than `draw`, as it leaves out depth and alpha."""
        views, camera, pinhole = checked_views(views, (self._bodies, 4, 4)), lens.camera, lens.pinhole
        pictures = np.empty((len(views), camera.height, camera.width, 3), np.uint8)
        depths = depth_ranges(self._bodies, 0.0, math.inf)

        def draw_one(n: int) -> None:
            colour = np.empty((pinhole.height, pinhole.width, 3), np.float32)
            self._draw(pinhole, views[n], depths, colour, UNWANTED, UNWANTED)
            cv2.convertScaleAbs(lens.distort(colour), pictures[n], 255)

        for_each(draw_one, len(views), None)
        return pictures

    def _draw(
        self, camera: Camera, views: Floats, depths: Floats, colour: Floats, depth: Floats, alpha: Floats
    ) -> None:
        with borrow_workspace(len(self._chunks.bounds), places(camera.width, camera.height)) as space:
            draw_picture(self._chunks, views, *axes_of(camera), depths, space, colour, depth, alpha)


@lru_cache(maxsize=64)
def axes_of(camera: Camera) -> tuple[Axis, Axis]:
    left, right = camera.slope_at(np.array([0.0, camera.width])).tolist()
    top, bottom = -camera.cy / camera.fy, (camera.height - camera.cy) / camera.fy
    return (
        (float(camera.width), camera.fx, camera.cx, camera.squeeze, left, right),
        (float(camera.height), camera.fy, camera.cy, 0.0, top, bottom),
    )


def depth_ranges(bodies: int, near: ArrayLike, far: ArrayLike) -> Floats:
    """[B, 2]: the least and the greatest depth at which each body's splats are drawn."""
    depths = np.empty((bodies, 2), np.float32)
    depths[:, 0], depths[:, 1] = np.maximum(near, NEAR), far
    if not (depths > 0).all():
        raise InputError(f"far must be positive, not {far!r}")
    return depths


@kernel
def draw_picture(
    chunks: Chunks,
    views: Floats,
    across: Axis,
    down: Axis,
    depths: Floats,
    space: Workspace,
    colour: Floats,
    depth: Floats,
    alpha: Floats,
) -> int:
    """All the stages in one call, so that threads seldom wait for the GIL. Returns how many splats were in view."""
    height, width, _ = colour.shape
    kept = space.kept[: cull(chunks.bounds, views, across, down, depths, space.kept)]
    count = project(chunks.groups, chunks.bounds, kept, views, across, down, depths, space.ellipses, space.keys)
    keys = space.keys[:count]
    sort(keys, space.spare_keys[:count], space.digit_starts)
    clear(space.canvas, space.corners, width, height)
    stride, with_depth = strip_length(height), len(depth) > 0
    blend(space.ellipses, keys, space.canvas, space.corners, stride, space.pairs, space.alphas, with_depth)
    develop(space.canvas, colour, depth, alpha)
    return count


def checked_views(views: ArrayLike, each: tuple[int, ...]) -> Floats:
    """A float32 copy of any number of views, each of the given shape."""
    wanted = f"views must be numbers of shape [N, {', '.join(map(str, each))}]"
    try:
        with np.errstate(over="ignore"):
            matrices = np.array(views, np.float32, order="C")
    except (TypeError, ValueError):
        raise InputError(wanted) from None
    if matrices.shape[1:] != each:
        raise InputError(f"{wanted}, not {list(matrices.shape)}")
    if not np.isfinite(matrices).all():
        raise InputError("views must be finite, but hold NaN or infinity")
    return matrices


def for_each(job: Callable[[int], None], count: int, threads: int | None) -> None:
    """Run jobs 0 to `count - 1`."""
    if threads is None:
        threads = numba.config.NUMBA_NUM_THREADS  # the cores that this process may use
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    waiting = iter(range(count))  # shared, so that a free thread takes the next job

    def work() -> None:
        for n in waiting:
            job(n)

    helpers = [_pool(os.getpid()).submit(work) for _ in range(min(threads, count) - 1)]
    try:
        work()
    finally:
        deque(waiting, maxlen=0)  # after an error or Ctrl-C, leave the helpers no more jobs
        for helper in helpers:
            if not helper.cancel():  # one that has not begun may be queued behind other callers' work
                helper.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads are kept, as starting one takes as long as a small picture. A forked process needs its own."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "splats")
