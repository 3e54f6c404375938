"""The cameras that training pictures are taken with."""

from dataclasses import replace

import cv2
import numpy as np

from splatpilot.calib.arrays import Floats, Mask, Pixels
from splatpilot.calib.camera import Camera, rotation, transform
from splatpilot.calib.warp import Warp
from splatpilot.sim.cameras import straight_into
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.scene import Scene
from splatpilot.sim.view import VIEW
from splatpilot.training.blemishes import blemish
from splatpilot.training.labels import RAYS

NARROWEST, WIDEST = 0.38, 1.8  # the slope to either side that a real camera sees
SPARE = 1.05  # beyond the view's edges, for a camera that is not quite what its owner believes


class Sight:
    """A `real` one is sharper than the view, may see less of it, is slightly misjudged, and has blemishes."""

    def __init__(self, chance: Chance, real: bool = True, widest: float = WIDEST) -> None:
        self._chance, self._real = chance, real
        height_m = chance.uniform(1.1, 1.75) if chance.odds(0.9) else chance.uniform(1.0, 2.1)
        self._camera = straight_into(VIEW, height_m)
        self.rays: Mask = np.ones(RAYS, bool)  # that it covers
        if real:
            self._camera = _sharper_and_narrower(chance, self._camera, widest)
            self._warp = Warp(_misjudged(chance, self._camera), VIEW)
            self.rays = self._warp.seen[int(VIEW.cy), 2 :: VIEW.width // RAYS].copy()

    def pictures(self, scene: Scene, poses: Floats, times: Floats, in_a_row: bool = False) -> Pixels:
        """In the policy's view. Pictures `in_a_row` share their blemishes and most of their jolts, as a film's do."""
        chance, count = self._chance, len(times)
        jolts = chance.normal(0, (0.007, 0.01), (count, 2))
        if in_a_row:
            jolts = 0.7 * jolts[0] + chance.uniform(0, 0.5) * jolts
        pictures = scene.render(self._camera, poses @ transform(rotation(0, *jolts.T), 0.0), times, threads=1)
        if not self._real:
            return pictures
        seeds = [chance.seed()] * count if in_a_row else [chance.seed() for _ in pictures]
        blemished = (
            blemish(Chance(seed), picture, self._camera) for seed, picture in zip(seeds, pictures, strict=True)
        )
        return np.stack([self._warp(picture) for picture in blemished])


def ruined(chance: Chance, picture: Pixels) -> Pixels:
    """A picture that nobody could drive by: fogged, covered, drowned in noise, or of something else."""
    height, width = picture.shape[:2]
    match chance.integers(3):
        case 0:
            spoilt = cv2.resize(cv2.resize(picture, (int(chance.integers(1, 6)), 2)), (width, height)).astype(float)
        case 1:
            cells = (int(chance.log_uniform(1, height)), int(chance.log_uniform(1, width)), 3)
            spoilt = cv2.resize(chance.normal(chance.uniform(0, 255), chance.uniform(0, 80), cells), (width, height))
        case _:
            spoilt = cv2.resize(picture[: int(VIEW.cy * chance.uniform(0.3, 0.9))], (width, height)).astype(float)
    noisy = spoilt + chance.normal(0, chance.log_uniform(0.5, 8), picture.shape)
    return np.asarray(noisy.clip(0, 255) * picture.any(axis=2, keepdims=True), np.uint8)


def _sharper_and_narrower(chance: Chance, exact: Camera, widest: float) -> Camera:
    zoom = chance.uniform(1.15, 1.6)
    aside = min(float(exact.column_of(np.array(chance.log_uniform(NARROWEST, widest)))) - exact.cx, SPARE * exact.cx)
    below = min(chance.uniform(0.22, 0.55) * exact.fy, SPARE * (exact.height - exact.cy))
    above = SPARE * exact.cy + 1
    width, height = round(2 * aside * zoom), round((above + below) * zoom)
    return replace(
        exact, width=width, height=height, fx=exact.fx * zoom, fy=exact.fy * zoom, cx=width / 2, cy=above * zoom
    )


def _misjudged(chance: Chance, camera: Camera) -> Camera:
    scale = chance.log_uniform(0.96, 1.04)
    return replace(
        camera,
        fx=camera.fx * scale,
        fy=camera.fy * scale,
        height_m=camera.height_m * chance.log_uniform(0.96, 1.04),
        distortion=(chance.uniform(-0.05, 0.2), 0, 0, 0) if chance.odds(0.15) else None,
    )
