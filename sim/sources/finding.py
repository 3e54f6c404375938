"""Tells the kinds of recording apart by what a path holds."""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources import kitti
from splatpilot.sim.sources.files import listing
from splatpilot.sim.sources.images import ImagesRoute, pictures_in
from splatpilot.sim.sources.openpilot import OpenpilotRoute
from splatpilot.sim.sources.openpilot.layout import routes_in, segments_of
from splatpilot.sim.sources.route import Route
from splatpilot.sim.sources.video import VideoRoute

ASSUMED_FOV = math.radians(60)
VIDEO_SUFFIX = re.compile(r"\.(mp4|m4v|mov|mkv|webm|avi|m?2?ts|mpe?g|flv|wmv|3gp|ogv|mxf|h?26[45]|hevc)", re.I)
MAX_DEPTH = 32  # folders

Opener = Callable[[float | None, float], Route]  # from a speed and a field of view


def open_route(path: Path | str, speed: float | None = None, fov: float | None = None) -> Route:
    """Open a recording, or the only one under a folder.

    `speed` (m/s) and `fov` (radians, horizontal) stand in for what a recording lacks. A plain video lacks both.
    """
    if speed is not None and not 0 <= speed < math.inf:
        raise InputError(f"speed must be finite and not negative, not {speed}")
    path = Path(path)
    try:
        opener = _opener(path) or _opener(_only_recording(path))
        assert opener is not None
        return opener(speed, ASSUMED_FOV if fov is None else fov)
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}") from error


def find_routes(folder: Path | str) -> Iterator[Path]:
    """The paths that open the recordings in a folder tree, in natural order. A broken one is listed like any other.

    Where several openpilot routes share a folder, each is listed as `<folder>/<route name>`, which is no file.
    """
    if not Path(folder).exists() and not _opener(Path(folder)):
        raise InputError(f"{folder} does not exist")
    return _search(Path(folder), MAX_DEPTH) if Path(folder).is_dir() else iter([Path(folder)])


def _opener(path: Path) -> Opener | None:
    if not path.is_dir() and (segments := segments_of(path)):
        return lambda speed, fov: OpenpilotRoute(path, segments, fov)
    if not path.is_dir():
        return (lambda speed, fov: VideoRoute(path, speed, fov)) if path.exists() else None
    if opener := _data_set_opener(path):
        return opener
    if segments := segments_of(path):
        return lambda speed, fov: OpenpilotRoute(path, segments, fov)
    if pictures_in(path) and not any(_looks_recorded(entry) for entry in listing(path)):
        return lambda speed, fov: ImagesRoute(path, speed, fov)
    return None


def _data_set_opener(folder: Path) -> Opener | None:
    if kitti.recognises(folder):
        return lambda speed, fov: kitti.KittiRoute(folder, speed, fov)
    return None


def _only_recording(path: Path) -> Path:
    found = list(itertools.islice(find_routes(path), 4))
    if not found:
        raise InputError(f"{path} holds no recording of a known kind")
    if len(found) > 1:
        names = ", ".join(str(each.relative_to(path)) for each in found[:3]) + ", ..." * (len(found) > 3)
        raise InputError(f"{path} holds several recordings; name one: {names}")
    return found[0]


def _search(folder: Path, depth: int) -> Iterator[Path]:
    try:
        if _data_set_opener(folder):
            yield folder
            return
        entries, routes = listing(folder), routes_in(folder)
    except (OSError, InputError):
        yield folder  # so that opening it says what is wrong
        return
    taken = {file for segments in routes.values() for each in segments for file in (each.log, *each.videos)}
    if folder in {file.parent for file in taken} and len(routes) == 1:
        yield folder
        return
    entries = [entry for entry in entries if entry not in taken | {file.parent for file in taken}]
    found = list(filter(_looks_recorded, entries))
    yield from [folder] if len(routes) == 1 and not found else routes
    yield from found
    if not routes and not found and len(pictures_in(folder)) > 1:
        yield folder
    for entry in filter(Path.is_dir, entries if depth else ()):
        yield from _search(entry, 0 if entry.is_symlink() else depth - 1)


def _looks_recorded(file: Path) -> bool:
    return bool(VIDEO_SUFFIX.fullmatch(file.suffix)) and file.is_file()
