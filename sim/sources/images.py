"""A folder of pictures."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import MAX_SIDE, Camera
from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import listing, read_lines
from splatpilot.sim.sources.route import Shot
from splatpilot.sim.sources.tables import HeldRoute, Piece, checked_seconds, table
from splatpilot.sim.sources.track import read_track, track_for

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM"]
TIME_FILES = ("times.txt", "timestamps.txt")
ASSUMED_FPS = 20.0
SAMPLES = 15  # pictures, whose commonest size is the camera's
MAX_STRETCH = 0.02


class Still(NamedTuple):
    time: float
    path: Path
    size: tuple[int, int]

    def rgb(self) -> Pixels:
        return self._pixels("RGB", *self.size)

    def grey(self, width: int, height: int) -> Pixels:
        return self._pixels("L", width, height)

    def _pixels(self, mode: str, width: int, height: int) -> Pixels:
        with _opened(self.path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if abs(image.width / image.height * self.size[1] / self.size[0] - 1) > MAX_STRETCH:
                shapes = "{}x{} pixels, not the shape of the other pictures' {}x{}".format(*image.size, *self.size)
                raise InputError(f"{self.path} is {shapes}")
            deep = image.mode.startswith("I")  # Pillow would clip 16 bits to 8
            shallow = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if deep else image
            pixels = np.array(shallow.convert(mode))
        return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


class StillsRoute(HeldRoute):
    """A recording whose pictures are files."""

    _outside: set[Path]  # its files that lie outside its folder

    def files(self) -> list[Path]:
        return sorted({*super().files(), *self._outside})

    def _show(self, pictures: list[Path], times: Floats, tables: Piece) -> None:
        self._pictures, self._times = pictures, times
        self.seconds = float(times[-1] + (np.median(np.diff(times)) if len(times) > 1 else 1 / ASSUMED_FPS))
        self._hold({"frame": table(times), **tables})

    def frames(self, start: float = 0.0, stop: float = math.inf) -> Iterator[Shot]:
        assert self.camera is not None
        for index in range(*np.searchsorted(self._times, [start, stop])):
            yield Still(float(self._times[index]), self._pictures[index], (self.camera.width, self.camera.height))


class ImagesRoute(StillsRoute):
    kind = "images"

    def __init__(self, path: Path, speed: float | None, fov: float) -> None:
        self.path, pictures = path, pictures_in(path)
        self.camera = Camera.from_fov(*common_size(pictures), fov)
        times = np.arange(len(pictures)) / ASSUMED_FPS
        if listed := [path / name for name in TIME_FILES if (path / name).is_file()]:
            clock = times_of(pictures, listed[0])
            times = clock - clock[0]
        file = track_for(path)
        self._outside, track = {file} if file else set(), read_track(file, speed, float(times[-1]))
        self._show(pictures, times, track.piece(0.0, math.inf) if track else {})


def pictures_in(folder: Path) -> list[Path]:
    return [entry for entry in listing(folder) if entry.suffix.lower() in SUFFIXES and entry.is_file()]


def common_size(pictures: list[Path]) -> tuple[int, int]:
    sizes = Counter(_upright_size(path) for path in pictures[:: len(pictures) // SAMPLES + 1])
    return sizes.most_common(1)[0][0]


def is_grey(picture: Path) -> bool:
    with _opened(picture) as image:
        return image.mode.startswith(("L", "I"))


def read_times(path: Path) -> Floats:
    """One time to a line: seconds, or a date and time."""
    lines = [line.strip() for line in read_lines(path)]
    try:
        dated = bool(lines) and ":" in lines[0]
        times = np.array(lines, "datetime64[ns]").astype(np.int64) / 1e9 if dated else np.array(lines, float)
    except ValueError as error:
        raise InputError(f"{path} must hold one time on each line: {error}") from error
    if len(wrong := np.flatnonzero(~(np.diff(times, prepend=-np.inf) > 0))):
        raise InputError(f"{path} line {wrong[0] + 1}: the time must be later than the one before")
    checked_seconds(path, np.ptp(times) if len(times) else 0.0)
    return times


def times_of(pictures: list[Path], listed: Path) -> Floats:
    times = read_times(listed)
    return times[rows_of(pictures, len(times), listed)]


def rows_of(files: list[Path], rows: int, listed: Path) -> list[int]:
    """Each file's row in a list of the whole recording, of which only some files may be left."""
    numbers = [int(file.stem) for file in files if file.stem.isdecimal()]
    if len(files) == rows:
        return list(range(rows))
    if len(set(numbers)) == len(files) and numbers[-1] < rows:
        return numbers
    raise InputError(f"{listed} has {rows} lines for the {len(files)} files in {files[0].parent}")


def _upright_size(path: Path) -> tuple[int, int]:
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Only the header has been read, so a huge picture is refused at once."""
    too_large = InputError(f"{path} is too large: a side may have up to {MAX_SIDE} pixels")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(path, formats=FORMATS)
        with image:
            if max(image.size) > MAX_SIDE:
                raise too_large
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path} is cut off, damaged or not a picture") from error
