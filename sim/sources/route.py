"""What every recording looks like once it is open, whoever made it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError

Table = NDArray[np.void]  # a structured array, in order of its first column, `time`


class Shot(Protocol):
    """One picture. Its pixels are converted only when asked for."""

    @property
    def time(self) -> float: ...

    def rgb(self) -> Pixels: ...

    def grey(self, width: int, height: int) -> Pixels: ...


class Route(ABC):
    """Times are seconds since the recording began. A source has only the topics and columns that it recorded.

    A column means the same in every source, in SI units and positive to the left:

    frame           time
    can, sendcan    time, bus, address, length, data (64 bytes, padded with zeros)
    car_state       time, and the fields of `CarState`: speed, steering_angle, curvature, cruise_on, ...
    command         time, assist, alert_what, alert_level, ...: the fields of `Command`, nested names joined by "_"
    plan            time, frame_time, and the fields of `Plan`
    pose            time, matrix ([4, 4] from the camera's axes to a level frame at the start, z up)
    imu             time, acceleration [3], turn_rate [3]: x forward, y left, z up
    gps             time, latitude_deg, longitude_deg, altitude, speed
    """

    path: Path
    kind: str  # "splatpilot", "openpilot", "comma2k19", "kitti-raw", "kitti-odometry", "video", "images" or "can"
    topics: tuple[str, ...]
    seconds: float
    car: str | None = None  # opendbc's name
    camera: Camera | None = None  # None without pictures
    mount_known: bool = False  # or else the camera's pitch and yaw are still to be found
    lens_known: bool = False  # or else its field of view was given or assumed
    right: "Route | None" = None  # the same drive through the right camera of a stereo pair
    damaged_frames: int = 0  # skipped by the latest call of `frames`, where that can be told
    truncated: bool = False  # a file ends early; known for certain once all pieces have been read

    @abstractmethod
    def pieces(self, topics: Collection[str], start: float = 0.0, stop: float = math.inf) -> Iterator[dict[str, Table]]:
        """The rows with `start <= time < stop`, about a minute at a time, so that memory stays flat."""

    def frames(self, start: float = 0.0, stop: float = math.inf) -> Iterator[Shot]:
        """The pictures with `start <= time < stop`."""
        return iter(())

    def files(self) -> list[Path]:
        """Those that hold the recording: if none has changed, it has not."""
        return sorted(file for file in self.path.rglob("*") if file.is_file()) if self.path.is_dir() else [self.path]

    def read(self, topic: str, start: float = 0.0, stop: float = math.inf) -> Table:
        """One topic's rows in one array."""
        if topic not in self.topics:
            raise InputError(f"{self.path} has no topic {topic!r}, only {', '.join(self.topics)}")
        tables = [piece[topic] for piece in self.pieces([topic], start, stop)]
        return np.concatenate(tables) if tables else np.zeros(0, [("time", float)])
