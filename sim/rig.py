"""The real nodes driving a virtual car, in one process on simulated time."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from splatpilot.calib.camera import Camera
from splatpilot.hardware.car import Car
from splatpilot.hardware.devices import AdapterStatus, CanFrame
from splatpilot.runtime.lateral import response_time
from splatpilot.runtime.messages import Can, Command, Frame, Health, Sound, View
from splatpilot.runtime.nodes import CarReadNode, CarWriteNode, ControlsNode, ModelNode, WarpNode
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.policy import Policy
from splatpilot.runtime.stepped import SteppedGraph
from splatpilot.sim.car.chassis import TICK
from splatpilot.sim.car.vehicle import Truth, Vehicle
from splatpilot.sim.path import HumanPath, Waypoint
from splatpilot.sim.scene import Scene
from splatpilot.sim.true_policy import VIEW, TruePolicy

FRAME_TICKS = 5
CAMERA_AHEAD_M = 1.8
ROW = [("steering", bool), ("effort", float), ("cruise_on", bool), ("offset", float), ("acceleration", float)]


class Eyes(NamedTuple):
    """A policy that drives from rendered pictures."""

    scene: Scene
    camera: Camera
    policy: Policy


class Rig:
    """With no `eyes`, a `TruePolicy` with this much `noise` stands in for the network, and nothing is rendered.

    `steering_delay` replaces opendbc's figure, for the car and the runtime alike. `controls` go to `ControlsNode`.
    To break things, set `camera_works`, `cable`, `health` or `sound`, or change `graph.nodes`.
    """

    def __init__(
        self,
        path: HumanPath,
        platform: str = "TOYOTA_RAV4",
        seed: int = 0,
        *,
        eyes: Eyes | None = None,
        noise: float = 0.0,
        alpha: float = 1.0,
        camera_delay: float = 0.03,
        steering_delay: float | None = None,
        **controls: bool,
    ) -> None:
        self.vehicle = Vehicle(platform, path, CAMERA_AHEAD_M, seed, steering_delay)
        self.car = Car(platform, CAMERA_AHEAD_M)
        self.handling = self.car.handling._replace(delay=steering_delay or self.car.handling.delay)
        self._eyes, self.stand_in = eyes, TruePolicy(path, noise, seed)
        camera, policy = (eyes.camera, eyes.policy) if eyes else (VIEW, self.stand_in)
        pilot = Pilot(camera, policy, alpha=alpha, delay=camera_delay + response_time(self.handling))
        self.controls = ControlsNode(self.handling, **controls)
        self.graph = SteppedGraph(
            [WarpNode(pilot), ModelNode(pilot), CarReadNode(self.car), self.controls, CarWriteNode(self.car)]
        )

        self.camera_works = True
        self.cable: Callable[[list[CanFrame]], list[CanFrame]] = lambda frames: frames  # from the car to the runtime
        self.health: Health | None = Health()
        self.sound: Sound | None = Sound()
        self.sent: tuple[CanFrame, ...] = ()
        self._ticks = 0
        self._exposures: deque[Truth] = deque(maxlen=round(camera_delay / TICK) + 1)

    @property
    def now(self) -> float:
        return self._ticks * TICK

    @property
    def command(self) -> Command:
        command: Command = self.graph.newest["command"].body
        return command

    def step(self) -> None:
        """Advance one tick."""
        said = self.cable(self.vehicle.step(self.sent))
        self._ticks += 1
        self._exposures.append(self.vehicle.truth)
        if self._ticks % FRAME_TICKS == 0:
            for topic, status in (("health", self.health), ("sound", self.sound)):
                if status:
                    self.graph.publish(topic, status, self.now)
            if self.camera_works:
                self._show(self._exposures[0])
        can = Can(tuple(said), AdapterStatus(controls_allowed=self.vehicle.controls_allowed))
        self.sent = self.graph.publish("can", can, self.now)["sendcan"].body.frames

    def run(self, seconds: float) -> np.recarray:
        """Returns a row for each tick. `effort` is what the steering unit obeys, and 0 unless it is `steering`."""
        vehicle, rows = self.vehicle, []
        for _ in range(round(seconds / TICK)):
            self.step()
            effort, motion = vehicle.ecus.effort, (vehicle.truth.offset, vehicle.chassis.acceleration)
            rows.append(
                (effort is not None, effort or 0.0, vehicle.ecus.cruise_on, *motion, self.command.alert.level.rank)
            )
        return np.rec.fromrecords(rows, [*ROW, ("alert_rank", int)])

    def _show(self, truth: Truth) -> None:
        if self._eyes is None:
            self.stand_in.truth = truth
            self.graph.publish("view", View(np.zeros((VIEW.height, VIEW.width, 3), np.uint8), self.now), self.now)
            return
        scene, s = self._eyes.scene, np.array([truth.s])
        poses = scene.path.pose(s, truth.offset, truth.heading_error)
        rgb = scene.render(self._eyes.camera, poses, scene.path.at(s).time, threads=1)[0]
        self.graph.publish("frame", Frame(rgb), self.now)


def steady_path(speed: float, acceleration: float = 0.0, bend_at: float = 4.0, seconds: float = 80.0) -> HumanPath:
    """A level road that is straight until `bend_at` seconds, then eases over 2 s into a bend of this many m/s^2."""
    s = np.arange(-30, seconds * speed, 0.5)
    curvature = np.interp(s / speed, [bend_at, bend_at + 2], [0, acceleration]) / speed**2
    heading = (curvature.cumsum() - curvature / 2) * 0.5
    x, y = ((part.cumsum() - part / 2) * 0.5 for part in (np.cos(heading), np.sin(heading)))
    return HumanPath(s, Waypoint(s / speed, x, y, 0 * s, heading, curvature, speed + 0 * s, 0 * s, 0 * s))
