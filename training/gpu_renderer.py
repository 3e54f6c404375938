"""The renderer for CUDA, on gsplat. It has never been run on a GPU."""

import inspect
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.sim.scene import NewRenderer
from splatpilot.sim.splats import Layers, Rasteriser, Splats
from splatpilot.sim.splats.harmonics import CONSTANT, GREY, directional
from splatpilot.sim.splats.rasteriser import checked_views, depth_ranges
from splatpilot.sim.splats.renderer import BLUR, MIN_ALPHA, NEAR


def renderer_on(device: str) -> NewRenderer:
    return Rasteriser if device == "cpu" else GpuRenderer


class InView(NamedTuple):
    """Splats in one camera's axes, with the colours that it sees."""

    means: Tensor
    covariances: Tensor
    opacities: Tensor
    colours: Tensor


class GpuRenderer:
    """A `Renderer`. gsplat knows nothing of bodies, so their splats are moved into the camera's axes first."""

    def __init__(self, bodies: Sequence[Splats], device: str = "cuda") -> None:
        splats, self._bodies = Splats.join(bodies), len(bodies)
        owners = np.repeat(np.arange(len(bodies)), [len(body) for body in bodies])
        fields = owners, splats.means, splats.scales, splats.quats, splats.opacities, splats.sh
        self._owners, self._means, scales, quats, self._opacities, self._sh = (
            torch.tensor(field, device=device) for field in fields
        )
        real, imaginary = functional.normalize(quats).tensor_split([1], dim=1)
        unit = torch.eye(3, device=device).expand(len(quats), 3, 3)
        twice = 2 * torch.linalg.cross(imaginary[:, None].expand_as(unit), unit)
        turned = unit + real[:, None] * twice + torch.linalg.cross(imaginary[:, None].expand_as(unit), twice)
        self._axes = (turned * scales[:, :, None]).mT

    def in_view(self, view: Floats, depths: Floats) -> InView:
        """For one [B, 4, 4] view, and [B, 2] ranges of depth."""
        moves, ranges = (self._means.new_tensor(array)[self._owners] for array in (view, depths))
        means = (moves[:, :3, :3] @ self._means[:, :, None])[:, :, 0] + moves[:, :3, 3]
        kept = (means[:, 2] >= ranges[:, 0]) & (means[:, 2] <= ranges[:, 1])
        means, turns, sh = means[kept], moves[kept, :3, :3], self._sh[kept]
        colours = GREY + CONSTANT * sh[:, 0]
        if sh.shape[1] > 1:
            rays = functional.normalize((means[:, None] @ turns)[:, 0])  # in the body's axes
            harmonics = torch.stack(inspect.unwrap(directional)(*rays.T)[: sh.shape[1] - 1], dim=1)
            colours = colours + (harmonics[:, :, None] * sh[:, 1:]).sum(dim=1)
        axes = turns @ self._axes[kept]
        return InView(means, axes @ axes.mT, self._opacities[kept], colours.clamp(min=0))

    def draw(
        self,
        camera: Camera,
        views: Floats,
        far: ArrayLike = math.inf,
        threads: int | None = None,
        near: ArrayLike = 0.0,
    ) -> Layers:
        from gsplat import rasterization

        views, depths = checked_views(views, (self._bodies, 4, 4)), depth_ranges(self._bodies, near, far)
        even, drawn = camera.unsqueezed(), self._means.new_zeros(len(views), camera.height, camera.width, 5)
        place, lens = (self._means.new_tensor(matrix)[None] for matrix in (np.eye(4), even.matrix))
        columns = self._means.new_tensor(camera.even_columns()).clamp(0, even.width - 1)
        left, right, share = columns.floor().long(), columns.ceil().long(), columns.frac()[:, None]
        for n, view in enumerate(views):
            means, covariances, opacities, colours = self.in_view(view, depths)
            if len(means):
                picture, alpha, _ = rasterization(
                    *(means, None, None, opacities, colours, place, lens, even.width, even.height),
                    covars=covariances,
                    near_plane=NEAR,
                    eps2d=BLUR,
                    render_mode="RGB+D",
                    packed=False,
                )
                layers = torch.cat([picture[0], alpha[0]], dim=2)
                drawn[n] = layers[:, left].lerp(layers[:, right], share)
        colour, depth, alpha = drawn[..., :3], drawn[..., 3], drawn[..., 4]
        return Layers(
            *(layer.contiguous().cpu().numpy() for layer in (colour, depth / alpha.clamp(min=MIN_ALPHA / 2), alpha))
        )
