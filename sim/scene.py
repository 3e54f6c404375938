"""A place to drive: splats, the path that a human took through them, and whatever moves."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.sim.actors import Actors
from splatpilot.sim.dashcam import Dashcam, Look
from splatpilot.sim.path import HumanPath
from splatpilot.sim.splats import Rasteriser, Renderer, Splats
from splatpilot.sim.splats.lens import Lens
from splatpilot.sim.weather import Weather

BATCH = 8  # pictures whose float layers are held at once
DETAIL_FOCAL = 160.0  # pixels
MAP_FEATURES = ("centreline", "divider", "boundary")

NewRenderer = Callable[[Sequence[Splats]], Renderer]


class Part(NamedTuple):
    """Standing splats that are drawn from `near` to `far` metres at DETAIL_FOCAL, and further for a longer lens."""

    splats: Splats
    near: float = 0.0
    far: float = math.inf
    solid: bool = True  # a car can hit them


@dataclass(frozen=True, eq=False)
class Scene:
    parts: Sequence[Part]
    path: HumanPath
    beside: Mapping[int, HumanPath]  # other drives, to the left (1) and right (-1), that a lane change could join
    exits: tuple[float, ...]  # m along the path where a lane peels off from the one that the human keeps to
    actors: Actors
    weather: Weather
    look: Look
    family: str = ""  # of a traffic scene
    map_points: Floats = field(default_factory=lambda: np.empty((0, 3)))  # x, y, and an index into MAP_FEATURES
    renderer: NewRenderer = Rasteriser
    _optics: dict[Camera, "_Optics"] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def splats(self) -> Splats:
        """All that stands still, in full detail."""
        return Splats.join([part.splats for part in self.parts if not part.near])

    def clip_start(self, rng: np.random.Generator, seconds: float) -> float:
        """When a clip begins: a traffic scene's at 0, and in any other wherever the drive leaves room for it."""
        timing = self.path.timing
        return 0.0 if self.family else rng.uniform(0, max(min(timing.time[-1], self.actors.times[-1]) - seconds - 2, 0))

    def render(self, camera: Camera, poses: ArrayLike, times: ArrayLike, threads: int | None = None) -> Pixels:
        """[N, H, W, 3] pictures from a camera on a car at the [N, 4, 4] vehicle-to-world `poses`, at [N] `times`."""
        poses, times = np.asarray(poses, float), np.asarray(times, float)
        if times.ndim != 1 or poses.shape != (len(times), 4, 4):
            raise InputError(f"poses must be [N, 4, 4] and times [N], not {poses.shape} and {times.shape}")
        if not (np.isfinite(poses).all() and np.isfinite(times).all()):
            raise InputError("poses and times must be finite")
        if (np.abs(np.linalg.det(poses) - 1) > 1e-3).any():
            raise InputError("poses must be rigid transforms")
        lens, dashcam, mount, near, far = self._optics_for(camera)
        views = (mount @ np.linalg.inv(poses))[:, None]
        views = np.concatenate([views.repeat(len(self.parts), axis=1), views @ self.actors.poses(times)], axis=1)

        pictures = np.empty((len(times), camera.height, camera.width, 3), np.uint8)
        for start in range(0, len(times), BATCH):
            layers = self._renderer.draw(lens.pinhole, views[start : start + BATCH], far, threads, near)
            for n, parts in enumerate(zip(layers.colour, layers.depth, layers.alpha, strict=True), start):
                pictures[n] = lens.distort(dashcam.develop(*parts, views[n, 0], times[n]))
        return pictures

    @cached_property
    def _renderer(self) -> Renderer:
        return self.renderer([*(part.splats for part in self.parts), *self.actors.bodies])

    def _optics_for(self, camera: Camera) -> "_Optics":
        optics = self._optics.get(camera)
        if optics is None:
            lens = Lens(camera)
            reaches = [(part.near, part.far) for part in self.parts] + [(0, math.inf)] * len(self.actors.bodies)
            near, far = np.array(reaches).T * math.sqrt(camera.fx / DETAIL_FOCAL)
            dashcam = Dashcam(lens.pinhole, self.look, self.weather)
            optics = _Optics(lens, dashcam, camera.extrinsics, near, np.minimum(far, self.weather.visibility))
            self._optics.clear()
            self._optics[camera] = optics
        return optics


class _Optics(NamedTuple):
    lens: Lens
    dashcam: Dashcam
    mount: Floats
    near: Floats  # for each body
    far: Floats
