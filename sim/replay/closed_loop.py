"""Lets the replayed policy steer: a ghost car keeps abreast of the recorded one, and the camera goes with it."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.warp import MovedWarp
from splatpilot.hardware.car import CarState
from splatpilot.runtime.correction import MAX_GAP, MIN_SPEED
from splatpilot.runtime.lateral import MAX_ACCELERATION, MAX_JERK, TICK, clip
from splatpilot.runtime.messages import Assist, Command, Frame, Message, View
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.stepped import SteppedGraph
from splatpilot.sim.replay.motion import Motion
from splatpilot.sim.replay.pictures import Picture

MAX_OFFSET = 1.0  # m from the recorded path, at which a driver would take the wheel
LATELY_S = 1.0
LAG = 0.1  # s of the delay in which the wheels follow; the rest is dead time
OWN_STEER = "the policy's steer"  # stands in for a recording that does not say how the car turned


class Ghost(NamedTuple):
    """Where the policy has taken the car, from where the recorded one was."""

    left: float = 0.0  # m
    turn: float = 0.0  # rad
    steering: bool = False  # or else it rides with the recorded car
    intervention: float = 0.0  # the offset from which it has just been put back
    lane_change: bool | None = None  # by the recorded driver, if the route can tell
    turning_from: str = OWN_STEER
    lately_put_back: bool = False

    def describe(self) -> str:
        if self.lately_put_back:
            return f"intervention: the car was put back from {MAX_OFFSET:g} m off the path"
        side = "left" if self.left >= 0 else "right"
        return f"{abs(self.left):.2f} m {side} of the recorded path" if self.steering else "riding with the driver"


Redraw = Callable[[Picture, Ghost], Pixels]
Scenery = Callable[[Camera, Camera], Redraw]  # from the recording's camera and the one to draw for


def flat_ground(source: Camera, target: Camera) -> Redraw:
    """Scenery from the recorded picture alone. A rebuilt scene would look up the pose at `picture.time` instead."""
    warp = MovedWarp(source, target)
    return lambda picture, ghost: warp(picture.rgb, ghost.left, ghost.turn)


def drawn_camera(camera: Camera) -> Camera:
    """The camera of the closed loop's own frames."""
    return replace(camera, distortion=None)


class Steering:
    """Follows the curvatures that it is asked for, late and within the runtime's limits."""

    def __init__(self, curvature: float, delay: float) -> None:
        self._wanted = self._limited = self.curvature = curvature
        self._lag = min(LAG, delay)
        self._dead_time = delay - self._lag
        self._asked: deque[tuple[float, float]] = deque()

    def ask(self, curvature: float, now: float) -> None:
        if math.isfinite(curvature):
            self._asked.append((now + self._dead_time, curvature))

    def turned(self, since: float, now: float, speed: float) -> float:
        """Drive on, and return the radians turned."""
        ticks, angle = max(round((now - since) / TICK), 1), 0.0
        tick = (now - since) / ticks
        for time in since + (np.arange(ticks) + 0.5) * tick:
            while self._asked and self._asked[0][0] <= time:
                self._wanted = self._asked.popleft()[1]
            wanted = clip(self._wanted, MAX_ACCELERATION / speed**2)
            self._limited += clip(wanted - self._limited, MAX_JERK * tick / speed**2)
            self.curvature += (self._limited - self.curvature) * -math.expm1(-tick / self._lag)
            angle += self.curvature * speed * tick
        return angle


class GhostCar:
    """The driver keeps the wheel where assist would not steer, and where the recording has a gap."""

    def __init__(self, motion: Motion, delay: float) -> None:
        self._motion, self._delay, self._time = motion, delay, -math.inf
        self._intervened_at = -math.inf
        self._put_back(0.0)

    def ask(self, plan: Plan, now: float) -> None:
        self._steering.ask(plan.curvature, now)
        self._stand_in.ask(plan.steer, now)

    def drive_to(self, now: float) -> Ghost:
        motion, since, self._time = self._motion, self._time, now
        speed, intervention = motion.car(now).speed, 0.0
        steering = speed >= MIN_SPEED
        if steering and now - since <= MAX_GAP:
            recorded = motion.turned(since, now) if motion.turning_from else self._stand_in.turned(since, now, speed)
            gained = self._steering.turned(since, now, speed) - recorded
            self._left += speed * (now - since) * math.sin(self._turn + gained / 2)
            self._turn += gained
            steering = abs(self._left) <= MAX_OFFSET
            intervention = self._left if abs(self._left) > MAX_OFFSET else 0.0
        if not steering or now - since > MAX_GAP:
            self._put_back(float(np.nan_to_num(motion.curvature(now))))
        if intervention:
            self._intervened_at = now
        sensor, lately = motion.turning_from or OWN_STEER, now - self._intervened_at < LATELY_S
        return Ghost(self._left, self._turn, steering, intervention, motion.changing_lane(now), sensor, lately)

    def state(self, ghost: Ghost) -> CarState:
        """The pilot tracks the car by its `acceleration`, so that must never be the recorded driver's."""
        car = self._motion.car(self._time)
        return car._replace(acceleration=self._steering.curvature * car.speed**2 if ghost.steering else math.nan)

    def _put_back(self, curvature: float) -> None:
        self._left = self._turn = 0.0
        self._steering, self._stand_in = Steering(curvature, self._delay), Steering(curvature, self._delay)


def closed_loop(
    graph: SteppedGraph,
    pilot: Pilot,
    pictures: Iterable[Picture],
    motion: Motion,
    scenery: Scenery = flat_ground,
    redraw_frames: bool = False,
) -> Iterator[Message]:
    """A `ghost` follows each frame. Recorded CAN cannot react, so `graph` holds the pilot's model node alone."""
    camera = pilot.warp.source
    view, whole = (
        scenery(camera, pilot.policy.description.view),
        redraw_frames and scenery(camera, drawn_camera(camera)),
    )
    car = GhostCar(motion, pilot.delay)
    for picture in pictures:
        now = picture.time
        ghost = car.drive_to(now)
        bodies = {
            "frame": Frame(whole(picture, ghost) if whole else picture.rgb),
            "ghost": ghost,
            "car_state": car.state(ghost),
            "command": Command(Assist.engaged if ghost.steering else Assist.off),
        }
        if picture.due:
            bodies["view"] = View(view(picture, ghost), now)
        for topic, body in bodies.items():
            yield from graph.publish(topic, body, now).values()
        if picture.due:
            car.ask(graph.newest["plan"].body.plan, now)
