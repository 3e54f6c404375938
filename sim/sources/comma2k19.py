"""Segments of the comma2k19 data set."""

import math
import tokenize
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from opendbc.can.dbc import DBC
from opendbc.car import Bus
from opendbc.car.values import PLATFORMS

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import rotation, transform
from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.cars import curvature_column
from splatpilot.sim.sources.files import listing
from splatpilot.sim.sources.openpilot.cameras import EON
from splatpilot.sim.sources.poses import aimed, optical, start_of
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.segments import Footage, SegmentedRoute
from splatpilot.sim.sources.tables import CAN_BYTES, Piece, can_table, interpolate, table

MAX_BYTES = 64 << 20  # of an array; the largest real ones have 2 MB
CARS = {"TOYOTA_RAV4": (0x25, 0xAA, 0x260), "HONDA_CIVIC": (0x158, 0x18F, 0x1D0)}  # both, by messages that they send
CAR_BUSES = (0, 2)  # bus 1 is the radar's
ECHO = 128  # added to the bus of a frame that was sent
TO_LEFT_UP = np.array([1.0, -1.0, -1.0])  # from forward, right, down
FLATTENING = 1 / 298.257223563  # of WGS 84
FRAME_TIMES, RAW_CAN = "global_pose/frame_times", "processed_log/CAN/raw_can"
SIGNALS = {  # each has the arrays `t` and `value`, with so many columns
    "speed": ("processed_log/CAN/speed", 1),
    "steering": ("processed_log/CAN/steering_angle", 1),
    "accelerometer": ("processed_log/IMU/accelerometer", 3),
    "gyro": ("processed_log/IMU/gyro", 3),
    "ublox": ("processed_log/GNSS/live_gnss_ublox", 6),
    "qcom": ("processed_log/GNSS/live_gnss_qcom", 6),
}


class Content(NamedTuple):
    signals: Piece
    can: Table
    frame_times: Floats
    poses: Table  # to the Earth's axes
    video: Path


class Comma2k19Route(SegmentedRoute[Path, Content]):
    kind = "comma2k19"

    def _find_begin(self, segment: Path) -> float | None:
        clocks = [FRAME_TIMES, f"{RAW_CAN}/t", *(f"{folder}/t" for folder, _ in SIGNALS.values())]
        firsts = [time for clock in clocks for time in self._arrays(segment, {clock: 1})[0][:1, 0]]
        return min(filter(math.isfinite, firsts), default=None)

    def _read(self, segment: Path) -> Content:
        signals = {}
        for name, (folder, columns) in SIGNALS.items():
            times, values = self._arrays(segment / folder, {"t": 1, "value": columns})
            signals[name] = table(times[:, 0], value=values)
        times, address, bus, data = self._arrays(segment / RAW_CAN, {"t": 1, "address": 1, "src": 1, "data": 0})
        lengths = np.strings.str_len(data)
        can = can_table(times[:, 0], bus[:, 0], address[:, 0], lengths, data[:, None].view(np.uint8))

        shapes = {"frame_times": 1, "frame_positions": 3, "frame_orientations": 4}
        times, positions, quaternions = self._arrays(segment / "global_pose", shapes)
        poses = table(times[:, 0], matrix=optical(_rotations(quaternions) * TO_LEFT_UP, positions))
        frame_times = np.maximum.accumulate(self._arrays(segment, {FRAME_TIMES: 1})[0][:, 0])
        return Content(signals, can, frame_times, poses, segment / "video.hevc")

    def _describe(self, first: Content, last: Content) -> None:
        heard = set(np.unique(first.can["address"][first.can["bus"] == 0]))
        self.car = next((car for car, addresses in CARS.items() if heard.issuperset(addresses)), None)
        poses = first.poses if len(first.poses) else last.poses
        level = _to_level(poses["matrix"][0, :3, 3]) if len(poses) else np.eye(4)
        self._to_start = start_of(level @ poses["matrix"][0], EON.height_m) @ level if len(poses) else level

        videos = filter(Path.is_file, (segment / "video.hevc" for segment in self._segments))
        if survey := next(filter(None, map(self._survey, videos)), None):
            lens = EON.resized(survey[0].width, survey[0].height)
            camera = aimed(lens, poses["time"], self._to_start @ poses["matrix"])
            self.lens_known, self.mount_known, self.camera = True, camera is not None, camera or lens

    def _tables(self, content: Content) -> Piece:
        signals = content.signals

        def at(rows: Table, name: str) -> Floats:
            return interpolate(rows["time"], signals[name]["time"], signals[name]["value"])

        speeds, felt, fixes = (
            signals["speed"],
            signals["accelerometer"],
            max(signals["ublox"], signals["qcom"], key=len),
        )
        speed, angle = speeds["value"][:, 0], np.radians(at(speeds, "steering")[:, 0])
        latitude, longitude, gps_speed, _, altitude, _ = fixes["value"].T
        return {
            "can": _with_full_lengths(content.can, self.car),
            "car_state": table(
                speeds["time"], speed=speed, steering_angle=angle, **curvature_column(self.car, angle, speed)
            ),
            "pose": table(content.poses["time"], matrix=self._to_start @ content.poses["matrix"]),
            "imu": table(
                felt["time"], acceleration=felt["value"] * TO_LEFT_UP, turn_rate=at(felt, "gyro") * TO_LEFT_UP
            ),
            "gps": table(
                fixes["time"], latitude_deg=latitude, longitude_deg=longitude, altitude=altitude, speed=gps_speed
            ),
        }

    def _footage(self, content: Content) -> Footage | None:
        if not content.video.is_file() or not (survey := self._survey(content.video)):
            return None
        stored, times = survey[1], content.frame_times
        if len(stored) < len(times):  # and the last of them is not whole
            self.truncated, times = True, times[: len(stored) - 1]
        return Footage(content.video, stored, times)

    def _arrays(self, folder: Path, columns: dict[str, int]) -> list[NDArray[Any]]:
        """Arrays that go together, as far as all of them reach. A width of 0 stands for byte strings."""
        arrays = []
        for name, width in columns.items():
            array, cut = _read_array(folder / name, width)
            self.truncated |= cut
            arrays.append(array)
        return [array[: min(map(len, arrays))] for array in arrays]


def segments_of(path: Path) -> list[Path]:
    """The folder itself if it is a segment, or else the numbered segments of one drive in it."""
    if _is_segment(path):
        return [path]
    return [entry for entry in listing(path) if entry.name.isdecimal() and _is_segment(entry)]


def _is_segment(folder: Path) -> bool:
    return (folder / "processed_log").is_dir() or (folder / FRAME_TIMES).is_file()


def _read_array(path: Path, width: int) -> tuple[NDArray[Any], bool]:
    """The whole rows of a NumPy file, and whether it was cut. `np.load` would believe any size that a header claims."""
    nothing = np.zeros((0, width)) if width else np.zeros(0, "S8")
    if not path.is_file():
        return nothing, False
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB, the limit for a segment's array")
    with path.open("rb") as file:
        try:
            np.lib.format.read_magic(file)
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        except (ValueError, SyntaxError, tokenize.TokenError) as error:
            if file.read(1):
                raise InputError(f"{path} is not a NumPy array") from error
            return nothing, True
        data = file.read()
    fits = dtype.kind in "fiu" if width else dtype.kind == "S" and 0 < dtype.itemsize <= CAN_BYTES
    if not fits or not shape or not 0 <= shape[0] <= MAX_BYTES or (shape[0] and math.prod(shape[1:]) != (width or 1)):
        wanted = f"rows of {width} numbers" if width else "byte strings"
        raise InputError(f"{path} should hold a minute's {wanted}, but claims {dtype} of shape {shape}")
    rows = min(shape[0], len(data) // (dtype.itemsize * (width or 1)))
    if by_column and rows < shape[0]:
        return nothing, True
    array = np.frombuffer(data, dtype, rows * (width or 1))
    return array.reshape(rows, width, order="F" if by_column else "C") if width else array, rows < shape[0]


def _with_full_lengths(can: Table, car: str | None) -> Table:
    """NumPy's strings lose trailing zeros. A message is as long as its DBC says, or as the longest of its kind."""
    kinds, kind = np.unique(can["address"].astype(int) * ECHO + can["bus"] % ECHO, return_inverse=True)
    sizes = _message_sizes(car) if car else {}
    lengths = np.array([sizes.get(key // ECHO, 0) * (key % ECHO in CAR_BUSES) for key in kinds.tolist()], np.uint8)
    np.maximum.at(lengths, kind, can["length"])
    can = can.copy()
    can["length"] = lengths[kind]
    return can


@cache
def _message_sizes(car: str) -> dict[int, int]:
    messages = DBC(PLATFORMS[car].config.dbc_dict[Bus.pt]).addr_to_msg
    return {address: message.size for address, message in messages.items()}


def _rotations(quaternions: Floats) -> Floats:
    """From Hamilton quaternions with w first."""
    w, v = quaternions[:, 0, None, None], quaternions[:, 1:]
    cross = np.cross(np.eye(3), v[:, None])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)


def _to_level(position: Floats) -> Floats:
    """The [4, 4] matrix from the Earth's axes to east, north and up at a place near the ground."""
    x, y, z = position
    latitude, longitude = math.atan2(z, (1 - FLATTENING) ** 2 * math.hypot(x, y)), math.atan2(y, x)
    turn = rotation(longitude + math.pi / 2, roll=math.pi / 2 - latitude)
    return transform(turn.T, -turn.T @ position)
