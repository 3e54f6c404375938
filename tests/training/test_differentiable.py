"""The renderer's gradients, against those that torch finds for the same equations written plainly."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from splatpilot import Camera, InputError, Splats
from splatpilot.calib.camera import rotation, transform
from splatpilot.sim.splats import Rasteriser
from splatpilot.training.differentiable import Gaussians, draw

CAMERA = Camera(37, 23, fx=30.0, fy=33.0, cx=17.0, cy=12.5)


def plain(gaussians, camera, views, sizes):
    means, scales, quats, opacities, sh = gaussians
    view = views.repeat_interleave(torch.tensor(sizes), dim=0)
    point = (view[:, :3, :3] @ means[:, :, None])[:, :, 0] + view[:, :3, 3]
    w, x, y, z = (quats / quats.norm(dim=1, keepdim=True)).T
    skew = torch.stack([0 * w, -z, y, z, 0 * w, -x, -y, x, 0 * w], dim=1).view(-1, 3, 3)
    axes = view[:, :3, :3] @ (torch.eye(3) + 2 * w[:, None, None] * skew + 2 * skew @ skew) * scales[:, None]

    lens = camera.fx, camera.fy, camera.cx, camera.cy, camera.width, camera.height
    focal, middle, size = map(point.new_tensor, np.reshape(lens, (3, 2)))
    slope, depth = point[:, :2] / point[:, 2:], point[:, 2]
    held = slope.clamp(-(middle + 0.15 * size) / focal, (1.15 * size - middle) / focal)
    flat = (axes[:, :2] - held[:, :, None] * axes[:, 2:]) * focal[:, None] / depth[:, None, None]
    pixels = torch.cartesian_prod(torch.arange(camera.height), torch.arange(camera.width)).flip(1) + 0.5
    apart = pixels - (slope * focal + middle)[:, None]
    alphas = (
        opacities[:, None] * (-0.5 * (apart @ (flat @ flat.mT + 0.3 * torch.eye(2)).inverse() * apart).sum(2)).exp()
    )
    alphas = alphas.clamp(max=0.99) * (alphas >= 1 / 255) * (depth[:, None] >= 0.2)

    values = torch.cat([(0.5 + 0.28209479 * sh[:, 0]).clamp(min=0), depth[:, None], depth[:, None] ** 0], dim=1)
    light, total = torch.ones(len(pixels)), 0
    for n in depth.argsort():
        rest = light * (1 - alphas[n])
        rest = rest * (rest >= 1 / 255)
        total, light = total + (light - rest)[:, None] * values[n], rest
    total = total.view(camera.height, camera.width, 5)
    return total[..., :3], total[..., 3] / total[..., 4].clamp(min=0.5 / 255), total[..., 4]


def scene(seed, sizes, largest=0.6):
    """Some splats are opaque, black, behind the camera, or far beside the picture and reaching into it."""
    rng, count = np.random.default_rng(seed), sum(sizes)
    fields = (
        rng.uniform([-4, -2, -0.5], [4, 2, 7], (count, 3)),
        largest * np.exp(rng.uniform(-3, 0, (count, 3))),
        rng.normal(size=(count, 4)),
        np.minimum(rng.uniform(0, 1.2, count), 1),
        rng.normal(0, 1.5, (count, 1, 3)),
    )
    views = transform(rotation(*rng.normal(0, 0.2, (3, len(sizes)))), rng.normal(0, 0.3, (len(sizes), 3)))
    views, *fields = (torch.tensor(each, requires_grad=True) for each in (views, *fields))
    return Gaussians(*fields), views


def gradients(layers, seed, *inputs):
    weights = torch.Generator().manual_seed(seed)
    colour, depth, alpha = layers
    loss = sum(
        (each * torch.randn(each.shape, generator=weights)).sum() for each in (colour, 0.2 * depth * alpha, alpha)
    )
    return torch.autograd.grad(loss, inputs, retain_graph=True)


@pytest.mark.parametrize(
    ("seed", "sizes", "largest"), [(0, [40], 0.6), (1, [300], 0.6), (2, [137, 0, 5, 130], 0.4), (3, [200], 2.5)]
)
def test_gradients_agree_with_a_plain_renderer(seed, sizes, largest):
    gaussians, views = scene(seed, sizes, largest)
    ours, theirs = (renderer(gaussians, CAMERA, views, sizes) for renderer in (draw, plain))
    assert (ours.colour - theirs[0]).abs().mean() < 1e-3
    found, wanted = (gradients(layers, seed, views, *gaussians) for layers in (ours, theirs))
    for name, one, other in zip(("views", *Gaussians._fields), found, wanted, strict=True):
        assert (one - other).norm() < 0.01 * other.norm(), name


def test_the_picture_is_the_one_that_rollouts_see():
    gaussians, views = scene(4, [200])
    renderer = Rasteriser([Splats(*(field.detach().numpy() for field in gaussians))])
    wanted = renderer.draw(CAMERA, views.detach().numpy()[None], far=5.0)
    for ours, theirs in zip(draw(gaussians, CAMERA, views, far=5.0), wanted, strict=True):
        assert ours.detach().numpy() == pytest.approx(theirs[0], abs=1e-5)


def test_drawings_that_overlap_in_time_keep_their_own_gradients():
    (first, views), (second, _) = scene(5, [100]), scene(6, [150])
    picture = draw(first, CAMERA, views)
    alone = gradients(picture, 0, *first)
    gradients(draw(second, CAMERA, views), 0, *second)
    assert all(map(torch.equal, alone, gradients(picture, 0, *first)))


def test_splats_out_of_sight_have_no_gradient_and_spoil_no_other():
    gaussians, views = scene(7, [30])
    with torch.no_grad():
        views[0], gaussians.means[:3] = torch.eye(4), torch.tensor([[0.0, 0, 0], [1, 1, 0], [0, 0, -9]])
        gaussians.scales[3], gaussians.opacities[4] = 0, 0
    found = gradients(draw(gaussians, CAMERA, views), 0, views, *gaussians)
    assert all(each.isfinite().all() and each.any() for each in found)
    assert not any(each[:3].any() for each in found[1:])
    behind = gaussians._replace(means=gaussians.means - 99)
    assert not any(each.any() for each in gradients(draw(behind, CAMERA, views), 0, views, *gaussians))


def test_what_cannot_be_differentiated_is_refused():
    gaussians, views = scene(8, [10])
    with pytest.raises(InputError, match="pinhole"):
        draw(gaussians, replace(CAMERA, distortion=(0.1, 0, 0, 0)), views)
    with pytest.raises(InputError, match=r"bodies of \[11\] splats"):
        draw(gaussians, CAMERA, views, [11])
