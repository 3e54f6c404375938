"""Drives from the KITTI data set, in its raw and its odometry layout."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.sim.sources.files import listing, read_lines
from splatpilot.sim.sources.images import StillsRoute, common_size, is_grey, pictures_in, rows_of, times_of
from splatpilot.sim.sources.kitti.calibration import HEIGHT, Calibration, raw_lens, read_numbers, rectified_lens, rigid
from splatpilot.sim.sources.kitti.oxts import imu_poses, oxts_tables, read_oxts
from splatpilot.sim.sources.poses import aimed, motion, start_of
from splatpilot.sim.sources.tables import Piece, checked_seconds, table
from splatpilot.sim.sources.track import read_track

FPS = 10.0


class Eye(NamedTuple):
    """One of the four cameras: 0 and 1 are the grey pair, 2 and 3 the colour one."""

    number: int
    folder: Path
    pictures: list[Path]


class KittiRoute(StillsRoute):
    """Through the left camera of the best pair. `right` is the drive through the other."""

    lens_known = True

    def __init__(self, path: Path, speed: float | None, fov: float, eye: Eye | None = None) -> None:
        self.path, self._outside, eyes = path, set(), eyes_in(path)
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
        """Both cameras of a pair count time and place from the left one's first picture."""
        clock = times_of(eye.pictures, main.folder / "timestamps.txt")
        origin = times_of(main.pictures, main.folder / "timestamps.txt")[0]
        times, size = np.round(clock - origin, 6), common_size(eye.pictures)
        oxts_times, oxts = read_oxts(self.path)
        tables = oxts_tables(np.round(oxts_times - origin, 6), oxts)

        if not (file := self._near("calib_cam_to_cam.txt")):
            self.lens_known, self.camera = False, replace(Camera.from_fov(*size, fov), height_m=HEIGHT)
            return times, tables
        calibration = Calibration(file)
        self.camera, from_first = raw_lens(calibration, eye.number, size)
        links = [self._near(name) for name in ("calib_velo_to_cam.txt", "calib_imu_to_velo.txt")]
        if len(oxts) and links[0] and links[1]:
            from_imu = Calibration(links[0]).rigid() @ Calibration(links[1]).rigid()
            to_main = np.linalg.inv(raw_lens(calibration, main.number, size)[1])
            poses = imu_poses(clock, oxts_times, oxts) @ np.linalg.inv(from_imu) @ to_main
            tables["pose"] = table(times, matrix=self._place(times, poses) @ np.linalg.inv(from_first @ to_main))
        return times, tables

    def _read_odometry(self, eye: Eye, main: Eye) -> tuple[Floats, Piece]:
        calibration, size = Calibration(self.path / "calib.txt"), common_size(eye.pictures)
        (self.camera, from_first), (_, main_from_first) = (
            rectified_lens(calibration.projection(f"P{number if f'P{number}' in calibration else number % 2}"), size)
            for number in (eye.number, main.number)
        )
        numbers = [int(picture.stem) for picture in eye.pictures if picture.stem.isdecimal()]
        clock = np.array(numbers if len(set(numbers)) == len(eye.pictures) else range(len(eye.pictures))) / FPS
        if (self.path / "times.txt").exists():
            clock = times_of(eye.pictures, self.path / "times.txt")
        times = np.round(clock - clock[0], 6)
        checked_seconds(eye.folder, times[-1])

        name = f"{self.path.resolve().name}.txt"
        if not (file := self._first_of("poses.txt", name, f"../../poses/{name}")):
            return times, {}
        rows = read_numbers(read_lines(file), 12, str(file)).reshape(-1, 3, 4)
        rows = rows[rows_of(eye.pictures, len(rows), file)]
        poses = rigid(rows[:, :, :3], rows[:, :, 3], file)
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
        return self._first_of(name, f"../{name}")

    def _first_of(self, *names: str) -> Path | None:
        file = next(filter(Path.is_file, (self.path / name for name in names)), None)
        if file and file.parent != self.path:
            self._outside.add(file)
        return file


def recognises(path: Path) -> bool:
    return bool(eyes_in(path))


def drive_around(folder: Path) -> tuple[Path, Eye] | None:
    """For a folder of one camera's pictures, whose times and lens lie outside it."""
    folder = folder.absolute()
    if folder.name == "data" and (folder.parent / "timestamps.txt").is_file():
        folder = folder.parent
    elif not folder.name.startswith("image_"):
        return None
    return next(((folder.parent, eye) for eye in eyes_in(folder.parent).values() if eye.folder == folder), None)


def eyes_in(path: Path) -> dict[int, Eye]:
    """A folder that is not named by its camera's number is told by its colour, and left sorts before right."""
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
