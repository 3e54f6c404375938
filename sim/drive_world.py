"""The world outside the graph, in real time: a car on the CAN cable, and a road in front of the camera."""

import gc
import math
import os
import pickle
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import TYPE_CHECKING

import msgq
import numpy as np

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.hardware.devices import AdapterStatus, CanFrame
from splatpilot.hardware.virtual import (
    VirtualBus,
    VirtualCamera,
    VirtualSensor,
    VirtualSpeaker,
    read_virtual_temperature,
)
from splatpilot.runtime.ipc import Subscriber, poll_only
from splatpilot.runtime.remote import Orders, send_order
from splatpilot.runtime.scheduling import ask_for_slice
from splatpilot.runtime.settings import Settings
from splatpilot.sim import faults
from splatpilot.sim.cameras import draw_camera
from splatpilot.sim.car.chassis import TICK
from splatpilot.sim.car.vehicle import Truth, Vehicle
from splatpilot.sim.drive_seat import Seat
from splatpilot.sim.faults.camera import Optics
from splatpilot.sim.faults.car import CAR_FAULTS
from splatpilot.sim.path import HumanPath

if TYPE_CHECKING:
    from splatpilot.sim.roads import Road
    from splatpilot.sim.scene import Scene

GLANCE_TICKS = 20
FRAME_PERIOD = 0.0501  # s: the camera has a clock of its own, which slides through the control tick every 5 s
CAMERA_DELAY = 0.03  # s from exposure to delivery; the picture is rendered meanwhile
BACKGROUND_NICENESS = 5


def install(platform: str, seed: int) -> Settings:
    """Mount a camera somewhere plausible, and write down what an installer would."""
    rng = np.random.default_rng([seed, 1])
    return Settings(
        platform,
        camera=draw_camera(rng),
        camera_ahead_m=rng.uniform(1.6, 2.0),
        camera_delay=CAMERA_DELAY,
        open_camera=VirtualCamera,
        open_bus=VirtualBus,
        open_speaker=VirtualSpeaker,
        read_temperature=read_virtual_temperature,
        may_steer=True,
        mount_calibrated=True,
        press_key=send_order,
    )


class TruthFeed:
    """The vehicle's newest `Truth`, and when it held, for the simulator's other parts."""

    def __init__(self) -> None:
        self.truth, self.cruise_on, self.when = Truth(), False, math.nan
        self._socket = msgq.sub_sock("truth", conflate=True)

    def update(self) -> bool:
        """False until the vehicle has started."""
        if data := self._socket.receive(non_blocking=True):
            self.truth, self.cruise_on, self.when = pickle.loads(data)
        return not math.isnan(self.when)


def obey(order: str, vehicle: Vehicle, seat: Seat) -> None:
    """An order is a key, or the name of a fault. After any fault, the driver does not engage again unasked."""
    if order not in faults.NAMES:
        seat.press(order)
        return
    vehicle.driver.eager = False
    if order in CAR_FAULTS:
        CAR_FAULTS[order](vehicle)


def run_vehicle(platform: str, path: HumanPath, camera_ahead_m: float, seed: int, seconds: float) -> None:
    """Drive until stopped, and keep score for `seconds`. After a stall it catches up, with each frame in its tick."""
    vehicle = Vehicle(platform, path, camera_ahead_m, seed)
    seat, orders, screen = Seat(vehicle.driver), Orders(), Subscriber("command", conflate=True)
    bus, truths = VirtualBus(far_end=True), msgq.pub_sock("truth")
    waiting: deque[tuple[float, CanFrame]] = deque()
    gc.freeze()
    ask_for_slice(TICK / 10)
    start = time.monotonic()
    with poll_only():
        for tick in count(1):
            now = start + tick * TICK
            time.sleep(max(now - time.monotonic(), 0))
            for order in orders.take():
                obey(order, vehicle, seat)
            if tick % GLANCE_TICKS == 0 and (command := screen.receive()):
                seat.glance(command.body)
            waiting.extend(bus.receive_stamped())
            said = vehicle.step([waiting.popleft()[1] for _ in range(sum(sent <= now for sent, _ in waiting))])
            bus.report(AdapterStatus(controls_allowed=vehicle.controls_allowed))
            bus.send(said)
            if tick <= round(seconds / TICK):
                truths.send(pickle.dumps((vehicle.truth, vehicle.ecus.cruise_on, now)))


def photograph(scene: "Scene", camera: Camera, truth: Truth, later: float = 0.0) -> Pixels:
    s = np.array([truth.s + truth.speed * later])
    poses = scene.path.pose(s, truth.offset, truth.heading_error)
    return np.asarray(scene.render(camera, poses, scene.path.at(s).time, threads=1)[0])


class Roadshow:
    """Photographs a road from a car that goes along it. The next stretch is made ready in another thread."""

    def __init__(self, road: "Road", camera: Camera) -> None:
        self.road, self._camera, self._stretch = road, camera, 0
        self._builder = ThreadPoolExecutor(1, initializer=yield_priority)
        self._scene = self._build(0)
        self._next = self._build_next()

    def photograph(self, truth: Truth, later: float = 0.0) -> Pixels:
        if self._next and truth.s > self.road.borders[self._stretch + 1]:
            self._scene, self._stretch = self._next.result(), self._stretch + 1
            self._next = self._build_next()
        return photograph(self._scene, self._camera, truth, later)

    def _build_next(self) -> "Future[Scene] | None":
        last = self._stretch + 2 == len(self.road.borders)
        return None if last else self._builder.submit(self._build, self._stretch + 1)

    def _build(self, stretch: int) -> "Scene":
        scene = self.road.scene(stretch)
        photograph(scene, self._camera, Truth())  # the first picture indexes the splats
        return scene


def run_sensor(roadshow: Roadshow, optics: Optics, stop: threading.Event) -> None:
    """Show the camera the road. A frame whose moment has passed is skipped."""
    yield_priority()
    sensor, feed = VirtualSensor(), TruthFeed()
    start = time.monotonic()
    for exposure in (start + frame * FRAME_PERIOD for frame in count()):
        if stop.wait(exposure - time.monotonic()):
            return
        if feed.update() and time.monotonic() - exposure < FRAME_PERIOD:
            rgb = roadshow.photograph(feed.truth, exposure - feed.when)
            stop.wait(exposure + CAMERA_DELAY - time.monotonic())
            sensor.show(optics(rgb))


def yield_priority() -> None:
    """Let the runtime go first. On Linux this touches only the calling thread."""
    os.nice(BACKGROUND_NICENESS)
