"""One closed-loop drive through a scene, up to the first event. Rollouts and both suites are made of these."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.hardware.car import CarState
from splatpilot.runtime.cautions import CollisionWarning
from splatpilot.runtime.lane_change import SIDES
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.plan import Plan
from splatpilot.sim.evaluation.bicycle import TICK_HZ, Bicycle
from splatpilot.sim.evaluation.collisions import Collisions
from splatpilot.sim.scene import Scene

TRACE_HZ = 10
CHANGE_AT = 3.0  # s
MARGIN_SPEED = 10.0  # m/s for each of which a margin grows by as much again
MAX_OFFSET, MAX_HEADING = 1.0, math.radians(40)


class Event(StrEnum):
    """What ends a clip early. If several happen at once, the first of these counts."""

    DYNAMIC_COLLISION = "dynamic"
    POSITION = "position"
    STATIC_COLLISION = "static"
    HEADING = "heading"


class Pedals(StrEnum):
    """Who chooses the speed."""

    HUMAN = "human"  # the one who drove the path, at the same place
    POLICY = "policy"
    HELD = "held"  # nobody: it stays as it was at the start


@dataclass(frozen=True)
class Clip:
    seconds: float
    rate: int = 20  # pictures a second
    start: float = 0.0  # s into the human's drive
    offset: float = 0.0  # m left of their path
    pull: float = 0.0  # m/s^2
    change: str | None = None  # a lane-change command, held from CHANGE_AT on
    pedals: Pedals = Pedals.HUMAN
    max_offset: float = MAX_OFFSET
    margin: float = 0.0  # m ahead of our nose at rest, within which a road user counts as hit


@dataclass(frozen=True)
class Trace:
    """A clip at TRACE_HZ, up to its event."""

    event: Event | None
    progress: float  # the share of the human's distance
    offset: Floats
    speed: Floats
    lateral_acceleration: Floats
    side: int = 0  # of the event: 1 if it is ahead or to the left, and -1 if behind or to the right
    survived: float = 1.0  # the share of the clip's time
    family: str = ""
    warnings: tuple[float, ...] = ()  # the times at which a car would have begun to warn of a collision


class Episode:
    """A clip as it is being driven. All of this is ground truth, but for `picture`, `speed` and `command`."""

    def __init__(self, scene: Scene, camera: Camera, clip: Clip) -> None:
        self.scene, self.camera, self.clip = scene, camera, clip
        self.s = self._first_s = float(scene.path.distance_at(clip.start))
        speed, curvature = float(scene.path.speed_at(clip.start)), float(scene.path.at(self.s).curvature)
        self.car = Bicycle(scene.path.pose(self.s, clip.offset), speed, curvature, clip.pull)
        self.event: Event | None = None
        self.side, self._ticks, self._collisions = 0, 0, Collisions(scene)
        self._samples: list[tuple[float, float, float]] = []
        self._look_around()

    @property
    def now(self) -> float:
        return self._ticks / TICK_HZ

    @property
    def over(self) -> bool:
        return self.event is not None or self._ticks >= max(round(self.clip.seconds * TICK_HZ), 1)

    @property
    def speed(self) -> float:
        return self.car.speed

    @property
    def command(self) -> str:
        return self.clip.change if self.clip.change and self.now >= CHANGE_AT else self.scene.path.command_at(self.s)

    def picture(self) -> Pixels:
        return self.scene.render(self.camera, self.pose[None], [self.time], threads=1)[0]  # type: ignore[no-any-return]

    def lead_in(self, seconds: float) -> tuple[Floats, Pixels]:
        """The times and pictures of the last moments before the clip, while the human still drove."""
        path, before = self.scene.path, np.arange(-round(seconds * self.clip.rate), 0) / self.clip.rate
        poses = path.pose(path.distance_at(self.clip.start + before), self.clip.offset)
        return before, self.scene.render(self.camera, poses, self.clip.start + before, threads=1)

    def advance(self, curvature: float, acceleration: float) -> None:
        """Drive on to the next picture, or to an event."""
        for left in reversed(range(TICK_HZ // self.clip.rate)):
            self.car.tick(curvature, acceleration * (self.clip.pedals is Pedals.POLICY))
            self._ticks += 1
            if not left or self._ticks % (TICK_HZ // TRACE_HZ) == 0:
                self._look_around()
            if self.event:
                return

    def advance_on_rails(self, distance: Callable[[float], float]) -> None:
        """To the next picture exactly along the path, `distance(now)` from the start. No policy can do this."""
        self._ticks += TICK_HZ // self.clip.rate
        self.s, instant = self._first_s + distance(self.now), 1 / TRACE_HZ
        speed = (distance(self.now + instant) - distance(self.now - instant)) / (2 * instant)
        self.car = Bicycle(self.scene.path.pose(self.s), speed, float(self.scene.path.at(self.s).curvature), 0.0)
        self._look_around()

    def trace(self) -> Trace:
        humans = float(self.scene.path.distance_at(self.clip.start + self.clip.seconds)) - self._first_s
        progress = min((self.s - self._first_s) / humans, 1.0) if humans > 0 else 1.0
        offset, speed, sideways = np.array(self._samples).T
        survived = min(self.now / self.clip.seconds, 1.0)
        return Trace(self.event, progress, offset, speed, sideways, self.side, survived, self.scene.family)

    def _look_around(self) -> None:
        path, car = self.scene.path, self.car
        self.s, self.offset = path.locate(car.x, car.y, self.s)
        human = path.at(self.s)
        self.heading, self.time = math.remainder(car.yaw - float(human.heading), math.tau), self.clip.start + self.now
        if self.clip.pedals is Pedals.HUMAN:
            car.speed, self.time = float(human.speed), float(human.time)
        self.pose = human.pose(self.offset, self.heading)
        if self._ticks % (TICK_HZ // TRACE_HZ) == 0:
            self._samples.append((self.offset, car.speed, car.curvature * car.speed**2 + car.pull))
            self.event, self.side = self._event()

    def _event(self) -> tuple[Event | None, int]:
        clip = self.clip
        contact = self._collisions.touching(self.pose, self.time, clip.margin * (1 + self.speed / MARGIN_SPEED))
        goal = float(self.scene.path.gap(self.scene.beside[SIDES[clip.change]], self.s)) if clip.change else 0.0
        if contact and contact.moving:
            return Event.DYNAMIC_COLLISION, contact.side
        if not min(goal, 0) - clip.max_offset <= self.offset <= max(goal, 0) + clip.max_offset:
            return Event.POSITION, 1 if self.offset > 0 else -1
        if contact:
            return Event.STATIC_COLLISION, contact.side
        if abs(self.heading) > MAX_HEADING:
            return Event.HEADING, 1 if self.heading > 0 else -1
        return None, 0


class Warnings:
    """The runtime's collision warning, for a driver who never brakes."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self._warning, self._shown = CollisionWarning(), False

    def step(self, speed: float, plan: Plan, now: float) -> None:
        shown = bool(self._warning.step(CarState(speed), plan, now).what)
        self.times += [now] * (shown and not self._shown)
        self._shown = shown


Watcher = Callable[[Episode, Plan], None]  # sees each plan before it is driven


def drive_clip(scene: Scene, camera: Camera, pilot: Pilot, clip: Clip, watcher: Watcher | None = None) -> Trace:
    episode, warnings = Episode(scene, camera, clip), Warnings()
    if clip.pedals is not Pedals.HUMAN:
        for time, picture in zip(*episode.lead_in(pilot.policy.description.past_s), strict=True):
            pilot.album.past(pilot.warp(picture), time)
    while not episode.over:
        plan = pilot.step(episode.picture(), episode.speed, episode.now, episode.command)
        warnings.step(episode.speed, plan, episode.now)
        if watcher:
            watcher(episode, plan)
        episode.advance(plan.curvature, plan.acceleration)
    return replace(episode.trace(), warnings=tuple(warnings.times))
