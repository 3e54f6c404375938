"""Makes a dashcam's picture from rendered layers: light, haze, glare, lens, bonnet, exposure and noise."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.sim.weather import Weather

COARSE = 4  # the sky is smooth, so it is looked up for one pixel in this many each way
BEAM_REACH = 28.0  # m at which headlights have fallen to half


@dataclass(frozen=True)
class Look:
    """What the camera and its car add to every picture."""

    exposure: float = 0.45  # the mean brightness that it aims at
    vignette: float = 0.0
    noise: float = 0.0
    bonnet_slope: float = np.inf  # how far below the horizon the bonnet starts
    bonnet_colour: tuple[float, float, float] = (0.1, 0.1, 0.1)


class Dashcam:
    def __init__(self, camera: Camera, look: Look, weather: Weather) -> None:
        self.camera, self.look, self.weather = camera, look, weather
        self._coarse_rays = _rays(camera.resized(max(camera.width // COARSE, 1), max(camera.height // COARSE, 1)))
        rays = _rays(camera)
        ahead, left, up = np.moveaxis(rays @ camera.extrinsics[:3, :3].astype(np.float32), -1, 0)
        aside, below = left / np.maximum(ahead, 0.1), -up / np.maximum(ahead, 0.1)
        self._beam = np.float32(0.6 * weather.night) * np.exp(-((aside / 0.6) ** 2)) * np.clip(1 + 25 * below, 0.1, 1)
        self._vignette = 1 - np.float32(look.vignette) * (1 - rays[..., 2] ** 4)
        self._bonnet = np.clip((below - look.bonnet_slope - 0.12 * aside**2) * camera.fy / 2, 0, 1)
        grain = np.random.default_rng(0).standard_normal(2 * camera.width * camera.height, np.float32)
        self._grain = grain * np.float32(look.noise)

    def develop(self, colour: Floats, depth: Floats, alpha: Floats, view: Floats, time: float) -> Pixels:
        """One picture, from the layers rendered with the world-to-camera matrix `view`."""
        weather, size = self.weather, (self.camera.width, self.camera.height)
        backdrop = cv2.resize(weather.backdrop(self._coarse_rays @ view[:3, :3].astype(np.float32)), size)
        ambient = np.array(weather.ambient, np.float32)
        bonnet = ambient * np.array(self.look.bonnet_colour, np.float32)
        light = _light(colour, depth, alpha, backdrop, ambient, self._beam, np.float32(weather.visibility))
        metered = float(light[:: 2 * COARSE, :: 2 * COARSE].mean()) + 0.02
        gain = np.float32(min(self.look.exposure / metered, 3.0) ** 0.6)
        grain = self._grain[round(time * 1000) * 7919 % depth.size :]
        return np.asarray(_expose(light, gain, self._vignette, self._bonnet, bonnet, grain))


def _rays(camera: Camera) -> Floats:
    rows, columns = np.indices((camera.height, camera.width), np.float32) + 0.5
    rays = np.dstack([camera.slope_at(columns), (rows - camera.cy) / camera.fy, np.ones_like(rows)])
    return np.asarray(rays / np.sqrt(np.einsum("...i,...i", rays, rays))[..., None], np.float32)


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _light(
    colour: Floats, depth: Floats, alpha: Floats, backdrop: Floats, ambient: Floats, beam: Floats, visibility: float
) -> Floats:
    one = np.float32(1)
    light = np.empty_like(colour)
    for y in range(colour.shape[0]):
        for x in range(colour.shape[1]):
            # Things fade into the sky before the renderer drops them, so that nothing pops into view.
            clear = max(one - (depth[y, x] / visibility) ** 4, np.float32(0))
            headlights = beam[y, x] / (one + (depth[y, x] / np.float32(BEAM_REACH)) ** 2)
            sky = one - alpha[y, x] * clear
            for c in range(3):
                lit = colour[y, x, c] * clear * (ambient[c] + headlights)
                light[y, x, c] = lit + sky * backdrop[y, x, c] + backdrop[y, x, 3]
    return light


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _expose(light: Floats, gain: float, vignette: Floats, bonnet: Floats, paint: Floats, grain: Floats) -> Pixels:
    height, width = vignette.shape
    picture = np.empty((height, width, 3), np.uint8)
    for y in range(height):
        mirrored = min(max(2 * (height - y), 0) + height // 4, height - 1)
        for x in range(width):
            for c in range(3):
                value = light[y, x, c]
                if bonnet[y, x] > 0:
                    value += bonnet[y, x] * (paint[c] + np.float32(0.2) * light[mirrored, x, c] - value)
                value = (value * vignette[y, x] + grain[y * width + x]) * gain * np.float32(255)
                picture[y, x, c] = np.uint8(min(max(value, np.float32(0)), np.float32(255)))
    return picture
