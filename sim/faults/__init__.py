"""Real faults for a running graph: signals to its processes, and damage to what it sees and hears."""

import math
import signal
from dataclasses import dataclass
from typing import Self

from splatpilot.calib.errors import InputError
from splatpilot.runtime.realtime import PROCESSES
from splatpilot.sim.faults.camera import CAMERA_FAULTS
from splatpilot.sim.faults.car import CAR_FAULTS

SIGNALS = {
    f"{verb}-{process}": (process, number)
    for verb, number in (("kill", signal.SIGKILL), ("hang", signal.SIGSTOP))
    for process in PROCESSES
} | {"kill-supervisor": ("supervisor", signal.SIGKILL)}
LOGGER_FAULTS = ("kill-logger", "hang-logger", "full-disk")
NAMES = (*SIGNALS, "nan-model", "full-disk", "overheat", *CAMERA_FAULTS, *CAR_FAULTS)


@dataclass(frozen=True)
class Fault:
    name: str
    at: float  # s into the drive

    @classmethod
    def parse(cls, text: str, seconds: float) -> Self:
        name, _, moment = text.partition("@")
        if name not in NAMES:
            raise InputError(f"--fault: there is no fault called {name!r}: choose from {', '.join(NAMES)}")
        try:
            at = float(moment)
        except ValueError:
            at = math.nan
        if not 0 <= at < seconds:
            raise InputError(f"--fault needs a time within the drive's {seconds:g} s, as in {name}@{seconds / 2:g}")
        return cls(name, at)
