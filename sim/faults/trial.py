"""Injects one fault, and times the answer from outside: at the speaker, on the bus and in the process table."""

import math
import time
from contextlib import suppress

import psutil

from splatpilot.hardware.virtual import VirtualEar, set_virtual_temperature
from splatpilot.runtime.ipc import Subscriber
from splatpilot.runtime.messages import Alert, Assist, Level
from splatpilot.runtime.remote import send_order
from splatpilot.runtime.tones import Tone, duration
from splatpilot.sim.faults import SIGNALS, Fault
from splatpilot.sim.faults.camera import CAMERA_FAULTS, Optics
from splatpilot.sim.faults.model import poison

HOT_CELSIUS = 105.0


def process_named(name: str) -> psutil.Process | None:
    """Among this process's own descendants."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.name() == f"pilot-{name}"[:15] and process.status() != psutil.STATUS_ZOMBIE:
                return process
    return None


class Trial:
    def __init__(self, fault: Fault, optics: Optics, drive_began: float) -> None:
        self.fault, self.due = fault, drive_began + fault.at
        self.injected = math.inf  # when
        self._optics, self._ear = optics, VirtualEar()
        self._commands, self._sent = Subscriber("command"), Subscriber("sendcan")
        self._tone = Tone.disengage if fault.name == "brake" else Tone.alarm
        self._victim: psutil.Process | None = None
        self._alert, self._steering = Alert(), False
        self._moments: dict[str, float] = {}

    def update(self) -> str | None:
        """Returns the fault's name at the moment of injecting it."""
        if time.monotonic() >= self.due and self._inject():
            return self.fault.name
        for heard in self._ear.listen():
            if math.isclose(heard.seconds, duration(self._tone)):
                self._note("alert", heard.time)
        for message in self._sent.drain():
            self._steering = message.body.steering
            if self._steering:
                self._moments["release"] = message.published
        for message in self._commands.drain():
            if message.body.assist is Assist.ready:
                self._note("ready", message.published)
            if message.published > self.injected and self._alert.level is not Level.alarm:
                self._alert = message.body.alert
        if self._victim and "restart" not in self._moments:
            self._look_for_successor()
        return None

    def summary(self) -> dict[str, object]:
        """What never happened is None."""
        since = {name: max(moment - self.injected, 0.0) for name, moment in self._moments.items()}
        if self._steering or self._moments.get("release", -math.inf) < self.injected - 0.1:
            since.pop("release", None)  # it steered to the end, or was not steering to begin with
        return {
            "fault": self.fault.name,
            "alert": self._alert.what if self._alert.level is Level.alarm else None,
            **{f"{name}_ms": round(since[name] * 1e3) if name in since else None for name in ("alert", "release")},
            "restart_s": round(since["restart"], 2) if "restart" in since else None,
            "ready_again_s": round(since["ready"], 2) if "ready" in since else None,
        }

    def _inject(self) -> bool:
        name = self.fault.name
        process = "logger" if name == "full-disk" else SIGNALS[name][0] if name in SIGNALS else None
        target = process_named(process) if process else None
        if process and target is None:  # it has not started yet
            self.due = time.monotonic() + 0.1
            return False
        self.injected, self.due = time.monotonic(), math.inf
        send_order(name)  # the car suffers those that are its own, and after any the driver does not engage again
        if target and name == "full-disk":
            target.rlimit(psutil.RLIMIT_FSIZE, (0, 0))  # the kernel then refuses each of its writes
        elif target:
            self._victim = target
            target.send_signal(SIGNALS[name][1])
        elif name in CAMERA_FAULTS:
            self._optics.fault = name
        elif name == "nan-model":
            poison()
        elif name == "overheat":
            set_virtual_temperature(HOT_CELSIUS)
        return True

    def _look_for_successor(self) -> None:
        name = SIGNALS[self.fault.name][0]
        successor = process_named(name)
        with suppress(psutil.NoSuchProcess):
            if successor and successor != self._victim and (name != "supervisor" or successor.children()):
                self._note("restart", time.monotonic())

    def _note(self, name: str, moment: float) -> None:
        if moment >= self.injected:
            self._moments.setdefault(name, moment)
