"""The speed, and perhaps the position, of a car whose pictures come with no log."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import Piece, between, table

HZ = 20


class Track(NamedTuple):
    speeds: Table
    places: Table | None
    seconds: float

    @property
    def topics(self) -> tuple[str, ...]:
        return ("car_state",)

    def piece(self, start: float, stop: float) -> Piece:
        times = np.arange(math.floor(start * HZ), math.ceil(min(stop, self.seconds) * HZ) + 1) / HZ
        times = np.unique(np.minimum(times, self.seconds))
        return {
            "car_state": between(
                table(times, speed=np.interp(times, self.speeds["time"], self.speeds["speed"])), start, stop
            )
        }


def track_for(path: Path) -> Path | None:
    return None


def read_track(file: Path | None, speed: float | None, seconds: float, created: float | None = None) -> Track | None:
    return None if speed is None else Track(table([0.0], speed=[speed]), None, seconds)
