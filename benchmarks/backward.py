"""Time a picture and its gradients, through torch, for 100,000 splats of road at 256x128."""

import time

import numpy as np
import torch
from render import PER_METRE, road, views

from splatpilot import Camera
from splatpilot.training.differentiable import Gaussians, draw

SPLATS = 100_000


def main():
    splats, camera = road(SPLATS // PER_METRE, np.random.default_rng(0)), Camera.from_fov(256, 128, 1.1)
    gaussians = Gaussians(*(torch.tensor(getattr(splats, name), requires_grad=True) for name in Gaussians._fields))
    times = []
    for view in np.tile(views(camera, 0.0), (5, 1, 1, 1)):
        began = time.perf_counter()
        torch.autograd.grad(draw(gaussians, camera, torch.tensor(view)).colour.square().sum(), gaussians)
        times.append(time.perf_counter() - began)
    print(f"forward and backward: {1e3 * np.median(times):.1f} ms (target 12)")


if __name__ == "__main__":
    main()
