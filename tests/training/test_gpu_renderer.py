from dataclasses import replace
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import torch

from splatpilot import Camera, Splats, generate_traffic
from splatpilot.calib.camera import rotation, transform
from splatpilot.sim.splats import Rasteriser
from splatpilot.sim.splats.rasteriser import depth_ranges
from splatpilot.sim.view import VIEW
from splatpilot.training.gpu_renderer import GpuRenderer

CAMERA = Camera.from_fov(128, 64, 1.2)


def test_what_gsplat_is_given_draws_the_same_picture_on_the_cpu():
    rng = np.random.default_rng(0)
    bodies = [
        Splats(
            *rng.uniform((((-2,),), ((0.02,),)), (((2,),), ((0.3,),)), (2, 200, 3)),
            rng.normal(size=(200, 4)),
            rng.random(200),
            rng.normal(0, 0.3, (200, terms, 3)),
        )
        for terms in (1, 16)
    ]
    view, near, far = transform(rotation(*rng.normal(size=(3, 2))), [(-1, 0, 6), (1, 0, 7)]), [0, 6], [6.5, 99]
    means, covariances, opacities, colours = GpuRenderer(bodies, "cpu").in_view(view, depth_ranges(2, near, far))
    variances, axes = np.linalg.eigh(covariances.double().numpy())
    turns = np.array([cv2.Rodrigues(each * np.linalg.det(each))[0][:, 0] for each in axes])
    angles = np.linalg.norm(turns, axis=1, keepdims=True)
    quats = np.hstack([np.cos(angles / 2), np.sin(angles / 2) * turns / angles])
    moved = Splats.coloured(means.numpy(), np.sqrt(variances), quats, opacities.numpy(), colours.numpy())
    ours = Rasteriser(bodies).draw(CAMERA, view[None], far, near=near).colour
    assert ours.mean() > 0.05
    assert Rasteriser([moved]).draw(CAMERA, np.eye(4)[None, None]).colour == pytest.approx(ours, abs=0.01)


@pytest.mark.skipif(not (torch.cuda.is_available() and find_spec("gsplat")), reason="needs an NVIDIA GPU and gsplat")
@pytest.mark.parametrize(("camera", "decibels"), [(CAMERA, 38), (VIEW, 28)])  # a squeezed picture is resampled
def test_gsplat_draws_what_the_cpu_draws(camera, decibels):
    scene, times = generate_traffic("pedestrians", 0), np.arange(8.0)
    poses = scene.path.pose(scene.path.distance_at(times))
    theirs = replace(scene, renderer=GpuRenderer).render(camera, poses, times)
    assert cv2.PSNR(np.vstack(theirs), np.vstack(scene.render(camera, poses, times))) > decibels
