"""The nodes as real-time processes. Each loop yields once a turn, which is how the supervisor knows that it lives."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import count
from typing import NamedTuple

from splatpilot.calib.errors import InputError
from splatpilot.hardware.car import Car, handling_of
from splatpilot.runtime.announcer import Announcer
from splatpilot.runtime.blinker import MANOEUVRES
from splatpilot.runtime.ipc import FramePublisher, FrameSubscriber, poll_only
from splatpilot.runtime.lateral import TICK, response_time
from splatpilot.runtime.log.logger import run_logger
from splatpilot.runtime.log.memory import Rememberer
from splatpilot.runtime.messages import Can, Read, Sound
from splatpilot.runtime.nodes import CarReadNode, CarWriteNode, ControlsNode, ModelNode, Node, WarpNode
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.ports import Ports
from splatpilot.runtime.screen import run_screen
from splatpilot.runtime.settings import Settings
from splatpilot.runtime.tones import samples

IDLE_S = 0.1  # the longest that a loop waits for its input before it yields
ANSWER_S = 0.002  # how long the car waits for this tick's command before it uses the last one
LISTEN_S = 0.01  # between the sound process's looks at the command
LISTENS_PER_REPORT = 10


def run_camera(settings: Settings, ports: Ports) -> Iterator[None]:
    camera, frames = settings.open_camera(), FramePublisher(settings.camera)
    while True:
        yield
        if (rgb := camera.read()) is not None:
            frames.send(rgb, time.monotonic())


def run_model(settings: Settings, ports: Ports) -> Iterator[None]:
    pilot = pilot_for(settings)
    warp, model, frames = WarpNode(pilot), ModelNode(pilot), FrameSubscriber()
    rememberer = Rememberer([model], ports.origin)
    ports.subscribe(*model.reads[1:])
    while True:
        yield
        if frame := frames.receive(IDLE_S):
            ports.newest["frame"] = frame
            view = ports.step(warp)
            if frames.intact():
                ports.publish(view)
                ports.publish(ports.step(model))
        ports.remember(rememberer)


def run_controls(settings: Settings, ports: Ports) -> Iterator[None]:
    controls = controls_for(settings)
    rememberer = Rememberer([controls], ports.origin)
    ports.subscribe(*controls.reads)
    while True:
        yield
        if ports.receive("car_state", IDLE_S):
            ports.publish(ports.step(controls))
        ports.remember(rememberer)


def run_car(settings: Settings, ports: Ports) -> Iterator[None]:
    reader, writer = car_nodes_for(settings)
    rememberer = Rememberer([reader, writer], ports.origin)
    ports.subscribe("command")
    with closing(settings.open_bus()) as bus:
        for _ in _ticks(TICK):
            yield
            ports.publish(ports.stamp("can", Can(tuple(bus.receive()), bus.status())))
            ports.publish(ports.step(reader))
            _await_answer(ports)
            sendcan = ports.step(writer)
            if sendcan.body.frames:
                bus.send(sendcan.body.frames)
            bus.heartbeat(sendcan.body.engaged)
            ports.publish(sendcan)
            ports.remember(rememberer)


def run_sound(settings: Settings, ports: Ports) -> Iterator[None]:
    speaker, announcer = settings.open_speaker(), Announcer()
    ports.subscribe("command")
    with poll_only():
        for tick in _ticks(LISTEN_S):
            yield
            now = time.monotonic()  # first, or a stall here would pass for one in controls
            ports.receive("command")
            if cue := announcer.step(ports.newest.get("command"), now):
                speaker.play(samples(cue))
            if tick % LISTENS_PER_REPORT == 0:
                ports.publish(ports.stamp("sound", Sound(speaker.works())))


def pilot_for(settings: Settings) -> Pilot:
    policy = settings.open_policy(settings.model, settings.provider)
    if settings.lane_change and not set(MANOEUVRES.values()) <= set(policy.description.commands):
        raise InputError(f"{policy.path} cannot change lane: turn lane changes off, or use another model")
    delay = settings.camera_delay + response_time(handling_of(settings.platform, settings.equipment))
    return Pilot(settings.camera, policy, alpha=settings.alpha, delay=delay)


def controls_for(settings: Settings) -> ControlsNode:
    return ControlsNode(
        handling_of(settings.platform, settings.equipment),
        may_steer=settings.may_steer,
        mount_calibrated=settings.mount_calibrated,
        lane_change=settings.lane_change,
        collision_sound=settings.collision_sound,
    )


def car_nodes_for(settings: Settings) -> tuple[CarReadNode, CarWriteNode]:
    car = Car(settings.platform, settings.camera_ahead_m, settings.equipment)
    return CarReadNode(car), CarWriteNode(car, may_steer=settings.may_steer)


# By process, new nodes for all that follows from `view`, `can` and what the processes say of themselves.
NODES: dict[str, Callable[[Settings], Sequence[Node]]] = {
    "model": lambda settings: [ModelNode(pilot_for(settings))],
    "controls": lambda settings: [controls_for(settings)],
    "car": car_nodes_for,
}


def _await_answer(ports: Ports) -> None:
    question, deadline = Read("car_state", ports.newest["car_state"].seq), time.monotonic() + ANSWER_S
    while command := ports.receive("command", deadline - time.monotonic()):
        if question in command.reads:
            return


def _ticks(period: float) -> Iterator[int]:
    due = time.monotonic()
    for tick in count():
        yield tick
        # Missed ticks are dropped, because a burst of frames would break the safety code's limit on torque per second.
        now = time.monotonic()
        due = max(due + period, now)
        time.sleep(due - now)


class Process(NamedTuple):
    loop: Callable[[Settings, Ports], Iterator[None]]
    slice_s: float  # the shorter goes first; the kernel's usual is 1.4 ms, and a tick's work should fit in one
    farewell_s: float = 0.0  # how long it outlives the supervisor: to fade out, cancel the cruise control and alarm
    wanted: Callable[[Settings], bool] = lambda _: True
    vital: bool = True  # or else assist goes on without it
    hang_s: float = 1.5  # without a turn, after which it is killed


PROCESSES = {
    "car": Process(run_car, 0.001, farewell_s=1.3),
    "controls": Process(run_controls, 0.001, farewell_s=1.3),
    "model": Process(run_model, 0.0012),
    "camera": Process(run_camera, 0.0012),
    "sound": Process(run_sound, 0.0012, farewell_s=2.0),
    "screen": Process(run_screen, 0.003, wanted=lambda settings: settings.screen_port is not None),
    # It records the farewells of car and controls. The queues hold its messages while it waits for a slow disk.
    "logger": Process(run_logger, 0.01, 1.7, lambda settings: settings.log is not None, vital=False, hang_s=4.0),
}
