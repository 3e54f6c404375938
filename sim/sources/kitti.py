"""Drives from the KITTI data set, in its raw and its odometry layout."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera, rotation, transform
from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import listing, read_lines
from splatpilot.sim.sources.images import StillsRoute, common_size, is_grey, pictures_in, read_times, rows_of, times_of
from splatpilot.sim.sources.poses import aimed, curvature_of, motion, start_of
from splatpilot.sim.sources.tables import Piece, checked_seconds, interpolate, table
from splatpilot.sim.sources.track import read_track

HEIGHT = 1.65  # m
FPS = 10.0
EARTH_RADIUS = 6_378_137.0  # m, as in KITTI's own tools
OXTS_COLUMNS = 30
LATITUDE, LONGITUDE, ALTITUDE, ROLL, PITCH, YAW, FORWARD_SPEED, YAW_RATE = 0, 1, 2, 3, 4, 5, 8, 22
ACCELERATION, TURN_RATE = slice(11, 14), slice(17, 20)


class Eye(NamedTuple):
    """One of the four cameras: 0 and 1 are the grey pair, 2 and 3 the colour one."""

    number: int
    folder: Path
    pictures: list[Path]


class Calibration:
    """A file of `name: numbers`. Lines without names are called P0, P1, ..."""

    def __init__(self, path: Path) -> None:
        self.path, self._lines = path, {}
        for number, line in enumerate(filter(str.strip, read_lines(path))):
            name, _, values = line.partition(":") if ":" in line else (f"P{number}", "", line)
            self._lines[name.strip()] = values

    def __contains__(self, name: str) -> bool:
        return name in self._lines

    def matrix(self, name: str, *shape: int) -> Floats:
        return _numbers([self._lines.get(name, "")], math.prod(shape), f"{self.path}: {name}").reshape(shape)

    def rigid(self, turn: str = "R", shift: str = "T") -> Floats:
        return _rigid(self.matrix(turn, 3, 3), self.matrix(shift, 3) if shift else np.zeros(3), self.path)

    def projection(self, name: str, columns: int = 4) -> Floats:
        matrix = self.matrix(name, 3, columns)
        if not (np.diag(matrix) > 0).all():
            raise InputError(f"{self.path}: {name} must have positive focal lengths")
        return matrix


class KittiRoute(StillsRoute):
    """Through the left camera of the best pair. `right` is the drive through the other."""

    lens_known = True

    def __init__(self, path: Path, speed: float | None, fov: float, eye: Eye | None = None) -> None:
        self.path, eyes = path, eyes_in(path)
        main = next(eyes[number] for number in (2, 0, 3, 1) if number in eyes)
        raw = main.pictures[0].parent != main.folder
        self.kind = "kitti-raw" if raw else "kitti-odometry"
        if eye is None and main.number % 2 == 0 and main.number + 1 in eyes:
            self.right = KittiRoute(path, speed, fov, eyes[main.number + 1])
        eye = eye or main

        times, tables = self._read_raw(eye, main, fov) if raw else self._read_odometry(eye, main)
        if "car_state" not in tables and (track := read_track(None, speed, float(times[-1]))):
            tables |= track.piece(0.0, math.inf)
        self._show(eye.pictures, times, tables)

    def _read_raw(self, eye: Eye, main: Eye, fov: float) -> tuple[Floats, Piece]:
        """The cameras of a pair are triggered together, and so share the left one's times."""
        clock = times_of(eye.pictures, main.folder / "timestamps.txt")
        origin = times_of(main.pictures, main.folder / "timestamps.txt")[0]
        times, size = np.round(clock - origin, 6), common_size(eye.pictures)
        oxts_times, oxts = _read_oxts(self.path)
        tables = _oxts_tables(np.round(oxts_times - origin, 6), oxts)

        if not (file := self._near("calib_cam_to_cam.txt")):
            self.lens_known, self.camera = False, replace(Camera.from_fov(*size, fov), height_m=HEIGHT)
            return times, tables
        calibration = Calibration(file)
        self.camera, from_first = _raw_lens(calibration, eye.number, size)
        links = [self._near(name) for name in ("calib_velo_to_cam.txt", "calib_imu_to_velo.txt")]
        if len(oxts) and links[0] and links[1]:
            from_imu = Calibration(links[0]).rigid() @ Calibration(links[1]).rigid()
            to_main = np.linalg.inv(_raw_lens(calibration, main.number, size)[1])
            poses = _imu_poses(clock, oxts_times, oxts) @ np.linalg.inv(from_imu) @ to_main
            tables["pose"] = table(times, matrix=self._place(times, poses) @ np.linalg.inv(from_first @ to_main))
        return times, tables

    def _read_odometry(self, eye: Eye, main: Eye) -> tuple[Floats, Piece]:
        calibration, size = Calibration(self.path / "calib.txt"), common_size(eye.pictures)
        (self.camera, from_first), (_, main_from_first) = (
            _rectified(calibration.projection(f"P{number if f'P{number}' in calibration else number % 2}"), size)
            for number in (eye.number, main.number)
        )
        numbers = [int(picture.stem) for picture in eye.pictures if picture.stem.isdecimal()]
        clock = np.array(numbers if len(set(numbers)) == len(eye.pictures) else range(len(eye.pictures))) / FPS
        if (self.path / "times.txt").exists():
            clock = times_of(eye.pictures, self.path / "times.txt")
        times = np.round(clock - clock[0], 6)
        checked_seconds(eye.folder, times[-1])

        name = f"{self.path.resolve().name}.txt"
        files = [self.path / "poses.txt", self.path / name, self.path / ".." / ".." / "poses" / name]
        if not (file := next(filter(Path.is_file, files), None)):
            return times, {}
        rows = _numbers(read_lines(file), 12, str(file)).reshape(-1, 3, 4)
        rows = rows[rows_of(eye.pictures, len(rows), file)]
        poses = _rigid(rows[:, :, :3], rows[:, :, 3], file)
        poses = np.linalg.solve(poses[0], poses)
        velocity, curvature = motion(times, poses)
        poses = poses @ np.linalg.inv(main_from_first)
        level = np.linalg.inv((aimed(self.camera, times, poses) or self.camera).extrinsics)
        return times, {
            "car_state": table(times, speed=np.linalg.norm(velocity, axis=1), curvature=curvature),
            "pose": table(
                times, matrix=self._place(times, level @ poses) @ main_from_first @ np.linalg.inv(from_first)
            ),
        }

    def _place(self, times: Floats, poses: Floats) -> Floats:
        """Aim the camera by the left one's poses, and count those from the start."""
        assert self.camera is not None
        camera = aimed(self.camera, times, poses)
        self.mount_known, self.camera = camera is not None, camera or self.camera
        return start_of(poses[0], HEIGHT) @ poses

    def _near(self, name: str) -> Path | None:
        """A day's drives share its calibration."""
        return next(filter(Path.is_file, [self.path / name, self.path / ".." / name]), None)


def recognises(path: Path) -> bool:
    return bool(eyes_in(path))


def eyes_in(path: Path) -> dict[int, Eye]:
    """A folder's last digit is its camera's number. Without one, left sorts before right."""
    odometry, found = (path / "calib.txt").is_file(), []
    for folder in filter(Path.is_dir, listing(path)):
        raw = (folder / "timestamps.txt").is_file()
        if pictures := pictures_in(folder / "data") if raw else odometry and pictures_in(folder):
            found.append((folder, pictures))
    eyes: dict[int, Eye] = {}
    for folder, pictures in found:
        if match := re.fullmatch(r"image_0?([0-3])", folder.name):
            number = int(match[1])
        else:
            number = 0 if is_grey(pictures[0]) else 2
            number += number in eyes or bool(re.search(r"right|(\b|_)r$", folder.name.lower()))
        eyes.setdefault(number, Eye(number, folder, pictures))
    return eyes


def _numbers(lines: list[str], count: int, place: str) -> Floats:
    rows = np.empty((len(lines), count))
    for index, line in enumerate(lines):
        try:
            rows[index] = [float(word) for word in line.split()] if len(line.split()) == count else np.nan
        except ValueError:
            rows[index] = np.nan
        if not (np.abs(rows[index]) < 1e9).all():
            raise InputError(f"{place}{f' line {index + 1}' * (len(lines) > 1)} must hold {count} numbers")
    return rows


def _rigid(turn: Floats, shift: Floats, file: Path) -> Floats:
    if not np.allclose(turn @ turn.swapaxes(-1, -2), np.eye(3), atol=0.01):
        raise InputError(f"{file} holds a matrix that is no rotation")
    return transform(turn, shift)


def _lens(matrix: Floats, size: tuple[int, int], left: float) -> Camera:
    """KITTI counts pixels from the first one's centre, and we from its corner."""
    return Camera(*size, matrix[0, 0], matrix[1, 1], matrix[0, 2] + 0.5, matrix[1, 2] + 0.5, HEIGHT, left_m=left)


def _rectified(projection: Floats, size: tuple[int, int]) -> tuple[Camera, Floats]:
    """A camera, and the matrix to its axes from those of camera 0, which is on the car's centre line."""
    shift = np.linalg.lstsq(projection[:, :3], projection[:, 3])[0]
    return _lens(projection, size, shift[0]), transform(np.eye(3), shift)


def _raw_lens(calibration: Calibration, number: int, size: tuple[int, int]) -> tuple[Camera, Floats]:
    if f"S_0{number}" in calibration and tuple(calibration.matrix(f"S_0{number}", 2)) == size:  # never rectified
        from_first = calibration.rigid(f"R_0{number}", f"T_0{number}")
        lens = _lens(calibration.projection(f"K_0{number}", 3), size, from_first[0, 3])
        return replace(lens, distortion=tuple(calibration.matrix(f"D_0{number}", 5))), from_first
    width, height = (round(side) for side in calibration.matrix(f"S_rect_0{number}", 2))
    lens, from_first = _rectified(calibration.projection(f"P_rect_0{number}"), (width, height))
    return lens.resized(*size), from_first @ calibration.rigid("R_rect_00", "")


def _read_oxts(drive: Path) -> tuple[Floats, Floats]:
    """The GPS and IMU unit's times and records."""
    for folder in listing(drive):
        files = [file for file in listing(folder / "data") if file.suffix == ".txt"]
        if files and (listed := folder / "timestamps.txt").is_file() and "velo" not in folder.name:
            times = read_times(listed)
            records = [_numbers([" ".join(read_lines(file))], OXTS_COLUMNS, str(file))[0] for file in files]
            return times[rows_of(files, len(times), listed)], np.array(records)
    return np.zeros(0), np.zeros((0, OXTS_COLUMNS))


def _oxts_tables(times: Floats, oxts: Floats) -> Piece:
    if not len(oxts):
        return {}
    times = np.where(np.arange(len(times)) == np.searchsorted(times, 0.0) - 1, 0.0, times)  # holds at the first frame
    speed = oxts[:, FORWARD_SPEED]
    place = {"latitude_deg": oxts[:, LATITUDE], "longitude_deg": oxts[:, LONGITUDE], "altitude": oxts[:, ALTITUDE]}
    return {
        "car_state": table(times, speed=speed, curvature=curvature_of(oxts[:, YAW_RATE], speed)),
        "imu": table(times, acceleration=oxts[:, ACCELERATION], turn_rate=oxts[:, TURN_RATE]),
        "gps": table(times, **place, speed=np.abs(speed)),
    }


def _imu_poses(times: Floats, oxts_times: Floats, oxts: Floats) -> Floats:
    """In a frame with x east, y north and z up. The first and the last frame may lie just outside the records."""
    north, east = np.radians(oxts[:, [LATITUDE, LONGITUDE]] - oxts[0, [LATITUDE, LONGITUDE]]).T * EARTH_RADIUS
    east *= math.cos(math.radians(oxts[0, LATITUDE]))
    path = np.column_stack([east, north, oxts[:, ALTITUDE], np.unwrap(oxts[:, YAW]), oxts[:, PITCH], oxts[:, ROLL]])
    if len(path) > 1:
        oxts_times, path = (
            np.pad(rows.T, [(0, 0)] * (rows.ndim - 1) + [(1, 1)], "reflect", reflect_type="odd").T
            for rows in (oxts_times, path)
        )
    moved = interpolate(times, oxts_times, path)
    return transform(rotation(*moved[:, 3:].T), moved[:, :3])
