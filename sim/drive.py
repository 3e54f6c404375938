"""One real-time drive: the graph in its processes, against the virtual car on a generated road."""

import json
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from splatpilot.calib.errors import InputError
from splatpilot.runtime.ipc import poll_only
from splatpilot.runtime.meter import Meter, describe
from splatpilot.runtime.namespace import Child, Namespace
from splatpilot.runtime.settings import Log, Settings
from splatpilot.runtime.supervisor import supervise
from splatpilot.sim.car.chassis import TICK
from splatpilot.sim.car.vehicle import Truth, make_of
from splatpilot.sim.drive_video import film
from splatpilot.sim.drive_world import Roadshow, TruthFeed, install, run_sensor, run_vehicle
from splatpilot.sim.faults import LOGGER_FAULTS, Fault
from splatpilot.sim.faults.camera import Optics
from splatpilot.sim.faults.model import PoisonablePolicy
from splatpilot.sim.faults.trial import Trial
from splatpilot.sim.roads import Road

FORMAT_VERSION = 1
UPDATE_S = 0.2
SWITCH_S = 0.0002  # a picture takes the interpreter's lock many times, from the thread that builds the road


@dataclass(frozen=True)
class Drive:
    road: str = "highway"
    car: str = "TOYOTA_RAV4"
    seconds: float = 60.0
    seed: int = 0
    alpha: float = 1.0
    model: Path | None = None
    provider: str = "auto"
    out: Path | None = None  # a folder for the route, summary.json and video.mp4
    fault: Fault | None = None
    shadow: bool = False
    lane_change: bool = False
    screen_port: int | None = None

    def run(self, show: Callable[[str], None] = lambda _: None) -> dict[str, object]:
        """Drive, passing a status line to `show` now and then. Ctrl-C ends it early, and still gives a summary."""
        make_of(self.car)
        if self.fault and self.fault.name in LOGGER_FAULTS and not self.out:
            raise InputError(f"--fault {self.fault.name} needs --out, without which no logger runs")
        settings = self._settings()
        if self.out:
            self.out.mkdir(parents=True, exist_ok=True)

        show(f"building a {self.road} road")
        cv2.setNumThreads(1)  # its pool would compete with the runtime
        sys.setswitchinterval(SWITCH_S)
        road = Road(self.road, self.seed, self.seconds)
        show("loading the renderer (the first time, this compiles it)")
        roadshow = Roadshow(road, settings.camera)

        summary = {"format": FORMAT_VERSION, "road": self.road, "car": self.car, "seed": self.seed, "alpha": self.alpha}
        summary |= self._drive(roadshow, settings, show)
        if self.out:
            (self.out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
        return summary

    def _settings(self) -> Settings:
        settings = replace(
            install(self.car, self.seed),
            model=self.model,
            alpha=self.alpha,
            provider=self.provider,
            may_steer=not self.shadow,
            lane_change=self.lane_change,
            screen_port=self.screen_port,
            log=Log(self.out.absolute()) if self.out else None,
        )
        poisoned = self.fault and self.fault.name == "nan-model"
        return replace(settings, open_policy=PoisonablePolicy) if poisoned else settings

    def _drive(self, roadshow: Roadshow, settings: Settings, show: Callable[[str], None]) -> dict[str, object]:
        with Namespace() as namespace, ThreadPoolExecutor() as threads:
            feed, optics, stop, interrupted = TruthFeed(), Optics(), threading.Event(), False
            vehicle = namespace.spawn(
                "vehicle", run_vehicle, self.car, roadshow.road.path, settings.camera_ahead_m, self.seed, self.seconds
            )
            while vehicle.running() and not feed.update():
                time.sleep(0.02)

            started = time.monotonic()
            supervisor = namespace.spawn("supervisor", supervise, settings)
            meter = Meter(supervisor.process.pid, started)
            trial = self.fault and Trial(self.fault, optics, feed.when - feed.truth.time)
            try:
                jobs = [threads.submit(run_sensor, roadshow, optics, stop)]
                if self.out:
                    jobs.append(threads.submit(film, self.out / "video.mp4", settings.camera, stop))
                with poll_only():
                    while feed.truth.time < self.seconds - TICK / 2 and not any(job.done() for job in jobs):
                        _require(vehicle)
                        _require(supervisor)
                        time.sleep(min(UPDATE_S, max(trial.due - time.monotonic(), 0)) if trial else UPDATE_S)
                        if trial and trial.update() == "kill-supervisor":  # as a device's service manager would
                            supervisor = namespace.spawn("supervisor", supervise, settings)
                            meter.follow(supervisor.process.pid)
                        feed.update()
                        meter.update()
                        show(self._status(feed.truth, meter))
            except KeyboardInterrupt:
                interrupted = True
            finally:
                stop.set()
            for job in jobs:
                job.result()
        ending = {"assist": meter.command.assist, "cruise_on": feed.cruise_on, "interrupted": interrupted}
        return _score(feed.truth) | meter.summary() | (trial.summary() if trial else {}) | ending

    def _status(self, truth: Truth, meter: Meter) -> str:
        last_ms = meter.latency.last_ms
        latency = f"  frame to CAN {last_ms:2.0f} ms" if meter.command.authority and last_ms else ""
        return (
            f"{truth.time:3.0f}/{self.seconds:.0f} s  {truth.speed * 3.6:3.0f} km/h  offset {truth.offset:+.2f} m  "
            f"{describe(meter.command)}{latency}"
        )


def _require(child: Child) -> None:
    if not child.running():
        raise ChildProcessError(f"the {child.name} process was stopped")


def _score(truth: Truth) -> dict[str, object]:
    return {
        "seconds": round(truth.time, 2),
        "distance_m": round(truth.s),
        "engaged_s": round(truth.engaged_s, 2),
        "departures": truth.departures,
        "mean_offset_m": round(truth.offset_seconds / truth.engaged_s, 3) if truth.engaged_s else None,
        "max_offset_m": round(truth.max_offset, 3) if truth.engaged_s else None,
        "safety_blocked": truth.safety_blocked,
    }
