"""Lens distortion, applied to a pinhole picture."""

import math
from dataclasses import replace
from typing import TypeVar, cast

import cv2
import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import MAX_SIDE, Camera
from splatpilot.calib.errors import InputError

Picture = TypeVar("Picture", Floats, Pixels)

STEP = 4  # pixels; distortion is smooth, so it is undone on a grid and interpolated
MAX_SLOPE = 4.0  # 76 degrees off the axis; a pinhole picture grows without bound beyond
BORDER = 1  # pixels, for interpolation


class Lens:
    """Draw with `pinhole`, which covers all that the camera sees, then `distort` the picture into the camera's own."""

    def __init__(self, camera: Camera) -> None:
        self.camera = self.pinhole = camera
        self._maps: tuple[Floats, Floats] | None = None
        if camera.distortion is None:
            return
        slopes = _slopes(camera)
        if np.isnan(slopes).all():
            raise InputError(f"camera distortion {camera.distortion} leaves no pixel that sees anything")
        low, high = np.nanmin(slopes, axis=(1, 2)), np.nanmax(slopes, axis=(1, 2))
        focal = np.minimum([camera.fx, camera.fy], (MAX_SIDE - 4 * BORDER) / (high - low + 1e-9))
        centre = BORDER - low * focal
        width, height = np.ceil((high - low) * focal).astype(int).tolist()
        (fx, fy), (cx, cy) = focal.tolist(), centre.tolist()
        size = {"width": width + 2 * BORDER, "height": height + 2 * BORDER}
        self.pinhole = replace(camera, **size, fx=fx, fy=fy, cx=cx, cy=cy, distortion=None, squeeze=0.0)
        x, y = slopes[0] * fx + cx - 0.5, slopes[1] * fy + cy - 0.5
        self._maps = np.nan_to_num(x, nan=-2), np.nan_to_num(y, nan=-2)

    def distort(self, picture: Picture) -> Picture:
        """An [H, W] or [H, W, C] picture from `pinhole`, as the camera sees it. Black where the lens sees nothing."""
        size = (self.pinhole.height, self.pinhole.width)
        if picture.shape[:2] != size:
            raise InputError(f"the picture must have the pinhole's size {size}, not {picture.shape[:2]}")
        if self._maps is None:
            return picture
        return cast(Picture, cv2.remap(picture, *self._maps, cv2.INTER_LINEAR))


def _slopes(camera: Camera) -> Floats:
    """[2, H, W]: x/z and y/z of the ray that each pixel sees, or NaN."""
    columns, rows = (np.arange(-1, math.ceil(side / STEP) + 1) for side in (camera.width, camera.height))
    grid = (np.stack(np.meshgrid(columns, rows), axis=-1) + 0.5) * STEP
    pixels = grid.reshape(-1, 2)
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-3)
    even = np.column_stack([camera.cx + camera.fx * camera.slope_at(pixels[:, 0]), pixels[:, 1]])
    slopes = cv2.undistortPoints(even[:, None], camera.matrix, np.array(camera.distortion), criteria=until)[:, 0]
    # The search returns something even for pixels that no ray reaches.
    miss = camera.project_rays(np.column_stack([slopes, np.ones(len(slopes))])) - pixels
    found = (np.hypot(*miss.T) < 0.1) & (np.abs(slopes).max(axis=1) < MAX_SLOPE)
    coarse = np.where(found[:, None], slopes, np.nan).reshape(grid.shape).astype(np.float32)
    fine = cv2.resize(coarse, None, fx=STEP, fy=STEP, interpolation=cv2.INTER_LINEAR)
    return np.moveaxis(fine[STEP : STEP + camera.height, STEP : STEP + camera.width], 2, 0).astype(np.float32, "C")
