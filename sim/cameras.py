"""Cameras for simulated cars."""

import math
from dataclasses import replace

import numpy as np

from splatpilot.calib.camera import Camera
from splatpilot.calib.warp import source_pixels

WIDTH, HEIGHT = 640, 360


def draw_camera(rng: np.random.Generator) -> Camera:
    """A dashcam, stuck to the windscreen with no great care."""
    lens = Camera.from_fov(WIDTH, HEIGHT, math.radians(rng.uniform(55, 100)))
    pitch, yaw, roll = np.radians(rng.uniform([-2, -3, -2], [4, 3, 2])).tolist()
    height, left = rng.uniform([1.1, -0.15], [1.7, 0.15]).tolist()
    return replace(lens, height_m=height, left_m=left, pitch=pitch, yaw=yaw, roll=roll)


def straight_into(view: Camera, height_m: float) -> Camera:
    """A camera at this height whose pictures are what a dashcam there would give after the warp to `view`."""
    return replace(view, height_m=height_m, fy=view.fy * view.height_m / height_m)


def cropped(camera: Camera, view: Camera) -> Camera:
    """The part of a camera's picture that the warp to `view` reads, which is all that is worth rendering."""
    positions = source_pixels(camera, view).reshape(-1, 2)
    size = (camera.width, camera.height)
    left, top = np.clip(np.nanmin(positions, axis=0) - 4, 0, size).astype(int).tolist()
    right, bottom = np.clip(np.nanmax(positions, axis=0) + 4, 0, size).astype(int).tolist()
    return replace(camera, width=right - left, height=bottom - top, cx=camera.cx - left, cy=camera.cy - top)
