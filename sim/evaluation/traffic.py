"""The traffic suite: RAD's benchmark, on generated scenes that no policy trains on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.policy import Policy
from splatpilot.sim.cameras import straight_into
from splatpilot.sim.evaluation.bicycle import DEAD_TIME, LAG
from splatpilot.sim.evaluation.clip import Clip, Episode, Pedals, Trace, Watcher, drive_clip
from splatpilot.sim.path import HumanPath
from splatpilot.sim.scene import Scene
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

_policy = cache(Policy)  # one for each worker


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
    clips: int = 400
    first_seed: int = 0
    rate: int = 20
    alpha: float = 1.0
    model: Path | None = None
    provider: str = "auto"

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.clips)

    def drive(self, seed: int, watcher: Watcher | None = None) -> Trace:
        scene, policy = traffic_scene(seed), _policy(self.model, self.provider)
        if not policy.description.past_s:
            raise InputError(f"{policy.path} only steers, and the traffic suite needs a policy that works the pedals")
        camera, clip = traffic_clip(scene, policy.description.view, np.random.default_rng([seed, 3]), self.rate)
        return drive_clip(scene, camera, Pilot(camera, policy, alpha=self.alpha, delay=DEAD_TIME + LAG), clip, watcher)

    def drive_yardstick(self, seed: int, name: str) -> Trace:
        scene = traffic_scene(seed)
        episode = Episode(scene, *traffic_clip(scene, VIEW, np.random.default_rng([seed, 3]), self.rate))
        while not episode.over:
            episode.advance_on_rails(lambda now: YARDSTICKS[name](scene.path, episode.clip.start, now))
        return episode.trace()
