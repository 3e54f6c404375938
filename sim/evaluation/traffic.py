"""The traffic suite: RAD's benchmark, on generated scenes that no policy trains on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.policy import Policy
from splatpilot.sim.cameras import straight_into
from splatpilot.sim.evaluation.bicycle import DEAD_TIME, LAG
from splatpilot.sim.evaluation.clip import TRACE_HZ, Clip, Episode, Pedals, Trace, Watcher, drive_clip
from splatpilot.sim.evaluation.roads import policy_in_worker, require_rate
from splatpilot.sim.path import HumanPath
from splatpilot.sim.scene import Scene
from splatpilot.sim.scene_folder import load_scene
from splatpilot.sim.traffic import CLIP_S, FAMILIES, generate_traffic
from splatpilot.sim.view import VIEW

MAX_OFFSET = 2.0  # m, as in the paper
CAMERA_HEIGHTS = (1.1, 1.7)  # m

# Drivers who keep exactly to the human's path: how far along it each is, so long after `start`.
YARDSTICKS: dict[str, Callable[[HumanPath, float, float], float]] = {
    "human": lambda path, start, now: float(path.distance_at(start + now) - path.distance_at(start)),
    "constant speed": lambda path, start, now: float(path.speed_at(start)) * now,
    "standing still": lambda path, start, now: 0.0,
}


def family_of(seed: int) -> str:
    return list(FAMILIES)[seed % len(FAMILIES)]


def traffic_scene(seed: int) -> Scene:
    return generate_traffic(family_of(seed), seed)


def traffic_clip(scene: Scene, view: Camera, rng: np.random.Generator, rate: int) -> tuple[Camera, Clip]:
    """A clip whose pictures are drawn straight into the policy's view, from a camera at some height."""
    camera, start = straight_into(view, rng.uniform(*CAMERA_HEIGHTS)), scene.clip_start(rng, CLIP_S)
    return camera, Clip(CLIP_S, rate, start, pedals=Pedals.POLICY, max_offset=MAX_OFFSET)


@dataclass(frozen=True)
class TrafficSuite:
    """With `scenes`, the clips take those saved scenes in turn."""

    clips: int = 400
    first_seed: int = 0
    rate: int = 20
    alpha: float = 1.0
    model: Path | None = None
    provider: str = "auto"
    scenes: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        require_rate(self.rate)

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.clips)

    def scene(self, seed: int) -> Scene:
        return load_scene(self.scenes[seed % len(self.scenes)]) if self.scenes else traffic_scene(seed)

    def policy(self) -> Policy:
        policy = policy_in_worker(Policy, self.model, self.provider)
        if not policy.description.past_s:
            raise InputError(f"{policy.path} only steers, and the traffic suite needs a policy that works the pedals")
        return policy

    def drive(self, seed: int, watcher: Watcher | None = None) -> Trace:
        scene, policy = self.scene(seed), self.policy()
        camera, clip = self._clip(scene, policy.description.view, seed)
        return drive_clip(scene, camera, Pilot(camera, policy, alpha=self.alpha, delay=DEAD_TIME + LAG), clip, watcher)

    def drive_yardsticks(self, seed: int) -> dict[str, Trace]:
        scene, traces = self.scene(seed), {}
        camera, clip = self._clip(scene, VIEW, seed)
        for name, distance in YARDSTICKS.items():
            episode = Episode(scene, camera, replace(clip, rate=TRACE_HZ))
            while not episode.over:
                episode.advance_on_rails(partial(distance, scene.path, clip.start))
            traces[name] = episode.trace()
        return traces

    def _clip(self, scene: Scene, view: Camera, seed: int) -> tuple[Camera, Clip]:
        return traffic_clip(scene, view, np.random.default_rng([seed, 3]), self.rate)
