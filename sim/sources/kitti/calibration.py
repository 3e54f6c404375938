"""KITTI's files of matrices, and the cameras that they describe."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera, transform
from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import read_lines

HEIGHT = 1.65  # m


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
        return read_numbers([self._lines.get(name, "")], math.prod(shape), f"{self.path}: {name}").reshape(shape)

    def rigid(self, turn: str = "R", shift: str = "T") -> Floats:
        return rigid(self.matrix(turn, 3, 3), self.matrix(shift, 3) if shift else np.zeros(3), self.path)

    def projection(self, name: str, columns: int = 4) -> Floats:
        matrix = self.matrix(name, 3, columns)
        if not (np.diag(matrix) > 0).all():
            raise InputError(f"{self.path}: {name} must have positive focal lengths")
        return matrix


def read_numbers(lines: list[str], count: int, place: str) -> Floats:
    rows = np.empty((len(lines), count))
    for index, line in enumerate(lines):
        try:
            rows[index] = [float(word) for word in line.split()] if len(line.split()) == count else np.nan
        except ValueError:
            rows[index] = np.nan
        if not (np.abs(rows[index]) < 1e9).all():
            raise InputError(f"{place}{f' line {index + 1}' * (len(lines) > 1)} must hold {count} numbers")
    return rows


def rigid(turn: Floats, shift: Floats, file: Path) -> Floats:
    if not np.allclose(turn @ turn.swapaxes(-1, -2), np.eye(3), atol=0.01):
        raise InputError(f"{file} holds a matrix that is no rotation")
    return transform(turn, shift)


def _lens(matrix: Floats, size: tuple[int, int], left: float) -> Camera:
    """KITTI counts pixels from the first one's centre, and we from its corner."""
    return Camera(*size, matrix[0, 0], matrix[1, 1], matrix[0, 2] + 0.5, matrix[1, 2] + 0.5, HEIGHT, left_m=left)


def rectified_lens(projection: Floats, size: tuple[int, int]) -> tuple[Camera, Floats]:
    """A camera, and the matrix to its axes from those of camera 0, which is on the car's centre line."""
    shift = np.linalg.lstsq(projection[:, :3], projection[:, 3])[0]
    return _lens(projection, size, shift[0]), transform(np.eye(3), shift)


def raw_lens(calibration: Calibration, number: int, size: tuple[int, int]) -> tuple[Camera, Floats]:
    if f"S_0{number}" in calibration and tuple(calibration.matrix(f"S_0{number}", 2)) == size:  # never rectified
        from_first = calibration.rigid(f"R_0{number}", f"T_0{number}")
        lens = _lens(calibration.projection(f"K_0{number}", 3), size, from_first[0, 3])
        return replace(lens, distortion=tuple(calibration.matrix(f"D_0{number}", 5))), from_first
    width, height = (round(side) for side in calibration.matrix(f"S_rect_0{number}", 2))
    lens, from_first = rectified_lens(calibration.projection(f"P_rect_0{number}"), (width, height))
    return lens.resized(*size), from_first @ calibration.rigid("R_rect_00", "")
