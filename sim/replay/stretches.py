"""The hunt's work in one process: a minute of one recording at a time, through the caches."""

import hashlib
import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.calib.warp import Warp
from splatpilot.hardware.folders import cache_folder
from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.runtime.messages import View
from splatpilot.runtime.nodes import ModelNode
from splatpilot.runtime.policy import Policy
from splatpilot.runtime.settings import Settings
from splatpilot.runtime.stepped import SteppedGraph
from splatpilot.sim.replay.cache import Cache, code, digest, stamps
from splatpilot.sim.replay.camera import find_mount, needs_search
from splatpilot.sim.replay.motion import MOTION_TOPICS, Motion
from splatpilot.sim.replay.options import Options, given_mount, new_pilot, settings_for
from splatpilot.sim.replay.own import holds_views
from splatpilot.sim.replay.pictures import thinned
from splatpilot.sim.replay.replayer import open_source
from splatpilot.sim.replay.scoring import TRACE, Score, score
from splatpilot.sim.sources.own import OwnRoute
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import HeldRoute

STRETCH_S, SHORTEST_S = 60.0, 5.0
TRACE_BYTES = 10**9  # about 500 hours for one model
# The code and the libraries behind a cached view, and then behind a plan. A change of gain keeps the views.
DECODING = (
    ("calib", "hardware/video.py", "runtime/log", "sim/mount.py", "sim/replay", "sim/sources"),
    ("av", "numpy", "opencv-python-headless"),
)
PLANNING = (("hardware", "runtime"), ("opendbc",))


class Caches(NamedTuple):
    views: Cache
    traces: Cache

    @classmethod
    def open(cls, gigabytes: float) -> Self:
        sizes, began = {"views": gigabytes * 1e9, "traces": TRACE_BYTES}, time.time() - 1  # files' clocks are coarse
        caches = cls(*(Cache(cache_folder() / name, size, began) for name, size in sizes.items()))
        for each in caches:
            each.folder.mkdir(0o700, parents=True, exist_ok=True)
        caches.trim()
        return caches

    def trim(self) -> None:
        for each in self:
            each.trim()


class Stretch(NamedTuple):
    path: Path
    options: Options  # with the mount, if it had to be found
    files: str  # a digest of the recording's
    camera: Camera
    start: float
    stop: float
    last: bool  # it takes in whatever lies past the recording's stated end
    truncated: bool


class Scored(NamedTuple):
    score: Score
    resumed: bool  # neither model had to run
    decoded: bool
    truncated: bool


def survey(path: Path, options: Options, caches: Caches) -> list[Stretch]:
    route = open_source(path, options)
    if route.camera is None or "car_state" not in route.topics:
        raise InputError(f"{path} has no {'speed' if route.camera else 'pictures'}")
    files, facts = _state_of(route), options.facts
    if needs_search(route, options):

        def angles() -> Table:
            camera = find_mount(route, options).camera
            return np.array([(camera.pitch, camera.yaw)], "f8, f8")

        key = digest("mount", files, route.camera, given_mount(route, options), code(*DECODING))
        pitch, yaw = caches.traces.array(key, angles, trim=False)[0].tolist()
        options = replace(options, facts=replace(facts, pitch=pitch, yaw=yaw))

    # Whole minutes, so that another span finds them in the cache.
    stop, camera = min(options.stop, route.seconds), find_mount(route, options).camera
    minutes = np.arange(STRETCH_S, stop - SHORTEST_S, STRETCH_S)
    cuts = [options.start, *minutes[minutes > options.start].tolist(), stop]
    return [
        Stretch(path, options, files, camera, *span, span[1] == route.seconds, route.truncated)
        for span in itertools.pairwise(cuts)
    ]


def score_stretch(stretch: Stretch, against: Path, caches: Caches) -> Scored:
    options, span = stretch.options, (stretch.start, math.inf if stretch.last else stretch.stop)
    footage = digest(stretch.files, stretch.camera, span, code(*DECODING))
    done: set[str] = set()

    def route() -> Route:
        return _open(stretch.path, options, stretch.files)

    @cache
    def views(view: Camera) -> Table:
        def decode() -> Table:
            done.add("decoded")
            return _decode(route(), stretch.camera, view, *span)

        return caches.views.array(digest(footage, view), decode)

    def trace(model: Path) -> Table:
        policy, identity = _load(model, options.provider)

        def run() -> Table:
            done.add("ran")
            seen, settings = views(policy.description.view), settings_for(route(), stretch.camera, options)
            return np.fromiter(_trace(seen, settings, policy, Motion(route(), *span)), TRACE)

        key = digest(footage, identity, options.speed, options.tuning, code(*PLANNING))
        return caches.traces.array(key, run, trim=False)

    assert options.model is not None
    scores = score(trace(options.model), trace(against))
    return Scored(scores, "ran" not in done, "decoded" in done, "ran" in done and route().truncated)


def _state_of(route: Route) -> str:
    """A data set keeps poses and calibration apart from its pictures, but its tables are at hand to be hashed."""
    tables = hashlib.sha256()
    for piece in route.pieces(MOTION_TOPICS) if isinstance(route, HeldRoute) else ():
        for rows in piece.values():
            tables.update(rows.tobytes())
    return digest(stamps(route.files()), tables.digest())


@lru_cache(1)
def _open(path: Path, options: Options, files: str) -> Route:
    return open_source(path, options)


@cache
def _load(model: Path, provider: str) -> tuple[Policy, str]:
    policy = Policy(model, provider)
    runtimes = [
        (each.name, each.version) for name in ("onnxruntime", "onnxruntime-gpu") for each in distributions(name=name)
    ]
    return policy, digest(hashlib.sha256(policy.path.read_bytes()).digest(), policy.provider, runtimes)


def _decode(route: Route, camera: Camera, view: Camera, start: float, stop: float) -> Table:
    """Each row of pixels is stored as its difference from the one above, which packs far better."""
    if isinstance(route, OwnRoute) and camera == route.camera and holds_views(route, view):
        logged = (message.body for message in route.messages(start, stop, ["view"]))
        seen = ((each.frame_time - route.origin, each.pixels) for each in logged)
    else:
        warp, pictures = Warp(camera, view), thinned((shot.time, shot.rgb()) for shot in route.frames(start, stop))
        seen = ((now, warp(rgb)) for now, rgb, due in pictures if due)
    rows = ((now, np.diff(pixels, axis=0, prepend=np.uint8(0))) for now, pixels in seen)
    if not len(views := np.fromiter(rows, [("time", float), ("steps", np.uint8, (view.height, view.width, 3))])):
        raise InputError("no picture could be read")
    return views


def _trace(views: Table, settings: Settings, policy: Policy, motion: Motion) -> Iterator[tuple[object, ...]]:
    """Each plan beside what was steered at the time when it would have reached the wheels."""
    pilot = new_pilot(settings, policy)
    graph = SteppedGraph([ModelNode(pilot)])
    for now, steps in zip(views["time"].tolist(), views["steps"], strict=True):
        car, pixels = motion.car(now), steps.cumsum(axis=0, dtype=np.uint8)
        graph.publish("car_state", car, now)
        plan = graph.publish("view", View(pixels, now), now)["plan"].body.plan
        moving = car.speed >= MIN_SPEED
        driven = motion.curvature(now + pilot.delay) if moving and not motion.changing_lane(now) else math.nan
        yield (
            now,
            *(value * car.speed**2 for value in (plan.curvature, plan.steer, driven)),
            moving,
            motion.assisted(now),
        )
