"""The CPU renderer as a function that torch can differentiate."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.autograd.function import once_differentiable

from splatpilot.calib.camera import Camera
from splatpilot.sim.splats.backward import Drawing, Fields
from splatpilot.sim.splats.renderer import MIN_ALPHA


class Gaussians(NamedTuple):
    """As `Splats`, with one colour each: `sh` is [N, 1, 3]."""

    means: Tensor
    scales: Tensor
    quats: Tensor
    opacities: Tensor
    sh: Tensor


class Picture(NamedTuple):
    """As one of `Layers`."""

    colour: Tensor
    depth: Tensor
    alpha: Tensor


def draw(
    gaussians: Gaussians, camera: Camera, views: Tensor, sizes: Sequence[int] | None = None, far: ArrayLike = math.inf
) -> Picture:
    """From [B, 4, 4] body-to-camera matrices, which get gradients too. `sizes` counts the splats of each body."""
    sizes = [len(gaussians.means)] if sizes is None else sizes
    floats = (each.float() for each in (views, *gaussians))
    layers = _Draw.apply(camera, sizes, far, *floats)  # type: ignore[no-untyped-call]
    colour, depth, alpha = layers.split([3, 1, 1], dim=2)
    return Picture(colour, (depth / alpha.clamp(min=MIN_ALPHA / 2))[..., 0], alpha[..., 0])


class _Draw(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, camera: Camera, sizes: Sequence[int], far: ArrayLike, views: Tensor, *fields: Tensor) -> Any:
        arrays = Fields(*(field.detach().contiguous().numpy() for field in fields))
        ctx.drawing = Drawing(arrays, sizes, camera, views.detach().numpy(), far)
        picture = torch.from_numpy(ctx.drawing.picture)
        ctx.save_for_backward(picture, *fields)
        return picture

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> Any:
        _ = ctx.saved_tensors  # raises if any has been changed since, as the drawing shares their memory
        splats, views = ctx.drawing.backward(gradient.numpy())
        return None, None, None, *map(torch.from_numpy, (views, *splats))
