"""The nodes: messages and a time in, one message out. None reads a clock or opens a socket."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol

from splatpilot.hardware.car import Car, CarState
from splatpilot.hardware.handling import Handling
from splatpilot.runtime import problems
from splatpilot.runtime.attention import Attention
from splatpilot.runtime.blinker import Blinker
from splatpilot.runtime.cautions import BendWarning, CollisionWarning, DriftWarning
from splatpilot.runtime.checks import MountWatch, PlanWatch, car_problems, device_problems
from splatpilot.runtime.engagement import Engagement
from splatpilot.runtime.interlock import Interlock
from splatpilot.runtime.lateral import controller_for
from splatpilot.runtime.log.notice import RecordingNotice
from splatpilot.runtime.messages import Alert, Assist, Command, Level, Message, Planned, Read, SendCan, View
from splatpilot.runtime.picture import PictureCheck
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.problems import Problem

MAX_COMMAND_AGE = 0.08  # s
MAX_STATUS_AGE = 0.5  # s, of what the other processes say of themselves

Inputs = Mapping[str, Message]  # the newest message of each topic that has had one


class Node(Protocol):
    reads: ClassVar[tuple[str, ...]]  # a message on the first of these sets off a step
    writes: ClassVar[str]

    def step(self, inputs: Inputs, now: float) -> object: ...


def step(node: Node, newest: Inputs, now: float, seq: int) -> Message:
    """Step a node, and note in its output which messages it saw. Every runner goes through here."""
    inputs = {topic: newest[topic] for topic in node.reads if topic in newest}
    reads = tuple(Read(topic, message.seq) for topic, message in inputs.items())
    return Message(node.writes, node.step(inputs, now), now, seq, reads)


class WarpNode:
    """Apart from the model, so that a recording of the small view is enough to repeat everything after it."""

    reads: ClassVar[tuple[str, ...]] = ("frame",)
    writes: ClassVar[str] = "view"

    def __init__(self, pilot: Pilot) -> None:
        self._warp, self._check = pilot.warp, PictureCheck()

    def step(self, inputs: Inputs, now: float) -> View:
        frame = inputs["frame"]
        return View(self._warp(frame.body.rgb), frame.time, self._check.step(frame.body.rgb))


class ModelNode:
    reads: ClassVar[tuple[str, ...]] = ("view", "car_state", "command")
    writes: ClassVar[str] = "plan"

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot

    def catch_up(self, views: Sequence[View], all_of_them: bool) -> bool:
        """For a replay that starts here: the views of the steps before. False if they do not reach back far enough."""
        for view in views:
            self._pilot.album.past(view.pixels, view.frame_time)
        span = views[-1].frame_time - views[0].frame_time if views else 0.0
        return all_of_them or span >= self._pilot.policy.description.past_s

    def step(self, inputs: Inputs, now: float) -> Planned:
        view: View = inputs["view"].body
        car: CarState = inputs["car_state"].body if "car_state" in inputs else CarState(speed=0.0)
        command: Command = _fresh(inputs, "command", now, MAX_COMMAND_AGE) or Command(Assist.off)
        in_control = command.assist in (Assist.engaged, Assist.handing_back)
        plan = self._pilot.step_view(
            view.pixels,
            car.speed,
            view.frame_time,
            command.manoeuvre,
            in_control,
            sideslip=car.sideslip,
            acceleration=car.acceleration if car.can_valid and math.isfinite(car.acceleration) else None,
        )
        return Planned(plan, view.frame_time, self._pilot.provider, view.picture)


class ControlsNode:
    reads: ClassVar[tuple[str, ...]] = ("car_state", "plan", "sendcan", "health", "sound", "recording")
    writes: ClassVar[str] = "command"

    def __init__(
        self,
        handling: Handling,
        *,
        may_steer: bool = True,
        mount_calibrated: bool = True,
        lane_change: bool = False,
        collision_sound: bool = False,
    ) -> None:
        self._may_steer, self._mount_calibrated = may_steer, mount_calibrated
        self._plans, self._mount, self._engagement = PlanWatch(), MountWatch(), Engagement()
        self._attention, self._blinker = Attention(), Blinker(lane_change)
        self._drift, self._bend, self._collision = (
            DriftWarning(),
            BendWarning(handling),
            CollisionWarning(collision_sound),
        )
        self._lateral, self._recording = controller_for(handling), RecordingNotice()

    def step(self, inputs: Inputs, now: float) -> Command:
        car: CarState = inputs["car_state"].body
        sent: SendCan | None = _fresh(inputs, "sendcan", now, MAX_STATUS_AGE)
        plans, engagement, attention, blinker = self._plans, self._engagement, self._attention, self._blinker

        plans.step(inputs["plan"].body if "plan" in inputs else None, car.speed, now)
        self._mount.step(car, plans.last_good)
        attention.step(car, engagement.assist.active, sent.locked_until if sent else 0.0, now)
        blinker.step(car, plans.fresh, engagement.assist, now)
        if self._may_steer:
            engagement.step(car, self._worst_problem(inputs, car, sent, now), blinker.yielding, now)
        assist = engagement.assist

        alerts = [
            engagement.alert,
            sent.alarm if sent else Alert(),
            self._bend.step(car, plans.fresh, assist.active and not blinker.yielding, self._lateral.saturated, now),
            self._drift.step(car, plans.fresh, assist.active, now),
            blinker.alert if assist.active else Alert(),
            attention.alert,
            Alert() if self._may_steer or car.can_valid else problems.NO_CAN.tell(Level.notice),
            self._recording.step(inputs.get("recording"), now),
            Alert() if self._may_steer else problems.SHADOW.tell(Level.notice),
        ]
        command = Command(assist, max(alerts, key=lambda alert: alert.level.rank), locked_until=attention.locked_until)
        return self._steer(command._replace(collision=self._collision.step(car, plans.sighted, now).level), car)

    def _worst_problem(self, inputs: Inputs, car: CarState, sent: SendCan | None, now: float) -> Problem | None:
        health, sound = (_fresh(inputs, topic, now, MAX_STATUS_AGE) for topic in ("health", "sound"))
        plans = self._plans.problem
        found = [
            *car_problems(car),
            *device_problems(sent, health, sound),
            None if plans == problems.UNSURE and self._driver_changes_lane else plans,
            self._mount.problem,
            self._attention.problem,
            None if self._mount_calibrated else problems.UNCALIBRATED,
        ]
        return min(filter(None, found), key=lambda problem: problem.grace, default=None)

    @property
    def _driver_changes_lane(self) -> bool:
        """On a line the policy is unsure which lane is its own, and there is nothing to hand back."""
        return self._engagement.assist.active and self._blinker.authority == 0

    def _steer(self, command: Command, car: CarState) -> Command:
        planned, authority = self._plans.last_good, min(self._engagement.authority, self._blinker.authority)
        if command.assist.active:
            command = command._replace(yielding=self._blinker.yielding, manoeuvre=self._blinker.manoeuvre)
        if planned is None or authority == 0:
            self._lateral.rest(car)
            return command
        effort = self._lateral.step(planned.plan.curvature, car, authority)
        return command._replace(
            curvature=self._lateral.curvature, effort=effort, frame_time=planned.frame_time, authority=authority
        )


class CarReadNode:
    reads: ClassVar[tuple[str, ...]] = ("can",)
    writes: ClassVar[str] = "car_state"

    def __init__(self, car: Car) -> None:
        self._car = car

    def step(self, inputs: Inputs, now: float) -> CarState:
        return self._car.read(inputs["can"].body.frames, now)


class CarWriteNode:
    """The last word on what reaches the bus."""

    reads: ClassVar[tuple[str, ...]] = ("car_state", "can", "command")
    writes: ClassVar[str] = "sendcan"

    def __init__(self, car: Car, *, may_steer: bool = True) -> None:
        self._car, self._may_steer = car, may_steer
        self._interlock, self._locked_until = Interlock(), 0.0

    def step(self, inputs: Inputs, now: float) -> SendCan:
        if not self._may_steer:
            return SendCan((), False, 0.0)
        car: CarState = inputs["car_state"].body
        command: Command = _fresh(inputs, "command", now, MAX_COMMAND_AGE) or Command(Assist.off)
        self._locked_until = max(self._locked_until, command.locked_until)

        lock = self._interlock
        lock.step(car, inputs["can"].body.adapter, command, now)
        steering = lock.engaged and command.authority > 0
        frames = self._car.write(
            command.effort if steering else None,
            now,
            ready=lock.armed,
            cancel=car.cruise_on and not lock.armed and not car.braking,  # the brake does that by itself
            alarm=max(command.alert.level.rank, lock.alarm.level.rank) >= Level.warning.rank,
        )
        frame_time = command.frame_time if steering else 0.0
        return SendCan(frames, steering, frame_time, lock.engaged, lock.alarm, self._locked_until)


def _fresh(inputs: Inputs, topic: str, now: float, max_age: float) -> Any:
    message = inputs.get(topic)
    return message.body if message and now - message.time <= max_age else None
