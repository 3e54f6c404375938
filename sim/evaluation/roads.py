"""The roads suite: generated roads of every kind, each with its own camera, starting offset and side pull."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.policy import Policy
from splatpilot.sim.cameras import cropped, draw_camera
from splatpilot.sim.evaluation.bicycle import DEAD_TIME, LAG, TICK_HZ
from splatpilot.sim.evaluation.clip import Clip, Trace, drive_clip
from splatpilot.sim.evaluation.metrics import summarise
from splatpilot.sim.roads import KINDS, generate_road
from splatpilot.sim.scene import Scene
from splatpilot.sim.workers import in_parallel

MAX_START_OFFSET = 0.3  # m
MAX_PULL = 0.25  # m/s^2


@cache
def policy_in_worker(kind: Callable[[Path | None, str], Policy], model: Path | None, provider: str) -> Policy:
    return kind(model, provider)


def require_rate(rate: int) -> None:
    rates = [rate for rate in range(10, 31) if TICK_HZ % rate == 0]
    if rate not in rates:
        raise InputError(f"the picture rate must be one of {', '.join(map(str, rates))} Hz, not {rate}")


@dataclass(frozen=True)
class RoadsSuite:
    clips: int = 100
    first_seed: int = 0
    seconds: float = 60.0
    rate: int = 20
    alpha: float = 1.0
    model: Path | None = None
    provider: str = "auto"
    open_policy: Callable[[Path | None, str], Policy] = Policy

    def __post_init__(self) -> None:
        require_rate(self.rate)

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + self.clips)

    def drive(self, seed: int) -> Trace:
        return self.drive_part(seed, generate_road(kind_of(seed), seed, self.seconds))

    def drive_part(self, seed: int, scene: Scene, start: float = 0.0, change: str | None = None) -> Trace:
        """Drive any scene from `start` seconds into it, with the camera, offset and pull that go with `seed`."""
        rng, policy = np.random.default_rng([seed, 2]), policy_in_worker(self.open_policy, self.model, self.provider)
        camera = cropped(draw_camera(rng), policy.description.view)
        pilot = Pilot(camera, policy, alpha=self.alpha, delay=DEAD_TIME + LAG)
        offset, pull = (rng.uniform(-1, 1, 2) * (MAX_START_OFFSET, MAX_PULL)).tolist()
        return drive_clip(scene, camera, pilot, Clip(self.seconds, self.rate, start, offset, pull, change))

    def drive_all(self, advance: Callable[[float, float], None]) -> list[Trace]:
        return in_parallel(self.drive, self.seeds, advance)

    def evaluate(self, advance: Callable[[float, float], None]) -> dict[str, object]:
        provider = Policy(self.model, self.provider).provider  # a bad model fails before any worker starts
        traces = dict(zip(self.seeds, self.drive_all(advance), strict=True))
        by_kind = {kind: [trace for seed, trace in traces.items() if kind_of(seed) == kind] for kind in KINDS}
        return {
            "clips": self.clips,
            **summarise(list(traces.values())),
            "ADD_by_kind": {kind: summarise(some)["ADD"] for kind, some in by_kind.items() if some},
            "failed_seeds": [seed for seed, trace in traces.items() if trace.event],
            "collision_warnings": sum(len(trace.warnings) for trace in traces.values()),
            "provider": provider,
        }


def kind_of(seed: int) -> str:
    return list(KINDS)[seed % len(KINDS)]
