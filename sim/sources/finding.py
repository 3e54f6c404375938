"""Tells the kinds of recording apart by what a path holds."""

import itertools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources import comma2k19, kitti, own
from splatpilot.sim.sources.canlogs import CanRoute
from splatpilot.sim.sources.canlogs.formats import format_of, is_can_log
from splatpilot.sim.sources.files import listing
from splatpilot.sim.sources.images import ImagesRoute, pictures_in
from splatpilot.sim.sources.openpilot import OpenpilotRoute
from splatpilot.sim.sources.openpilot.layout import routes_in, segments_of
from splatpilot.sim.sources.route import Route
from splatpilot.sim.sources.video import VideoRoute

ASSUMED_FOV = math.radians(60)
MAX_DEPTH = 32  # folders

# A search opens only files with these endings. A file that the user names may have any.
VIDEO_NAME = re.compile(r"(?i)\.(mp4|m4v|mov|mkv|webm|avi|m?2?ts|mpe?g|flv|wmv|3gp|ogv|mxf|h?26[45]|hevc)$")
CAN_NAME = re.compile(r"(?i)\.(asc|blf|trc|mf4|csv|tsv|log|db)(\.(gz|bz2|zst))?$")

Opener = Callable[[float | None, float], Route]  # from a speed and a field of view


def open_route(path: Path | str, speed: float | None = None, fov: float | None = None) -> Route:
    """Open a recording, or the only one under a folder.

    `speed` (m/s) and `fov` (radians, horizontal) stand in for what a recording lacks. A plain video lacks both.
    """
    if speed is not None and not 0 <= speed < math.inf:
        raise InputError(f"speed must be finite and not negative, not {speed}")
    path = Path(path)
    try:
        if not (opener := _folder_opener(path) if path.is_dir() else _file_opener(path)):
            return open_route(_only_recording(path), speed, fov)
        return opener(speed, ASSUMED_FOV if fov is None else fov)
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}") from error


def find_routes(folder: Path | str) -> Iterator[Path]:
    """The paths that open the recordings in a folder tree, in natural order. A broken one is listed like any other.

    Where several openpilot routes share a folder, each is listed as `<folder>/<route name>`, which is no file.
    """
    folder = Path(folder)
    if not folder.exists() and not segments_of(folder):
        raise InputError(f"{folder} does not exist")
    return _search(folder, MAX_DEPTH) if folder.is_dir() else iter([folder])


def recordings_in(folder: Path) -> list[Path]:
    """As `find_routes`, for a command that needs at least one."""
    if not (paths := list(find_routes(folder))):
        raise InputError(f"{folder} holds no recording of a known kind")
    return paths


def _file_opener(path: Path) -> Opener:
    if own.recognises(path):
        return lambda speed, fov: own.OwnRoute(path)
    if path.is_file() and (format := format_of(path)):
        return lambda speed, fov: CanRoute(path, format)
    if segments := segments_of(path):
        return lambda speed, fov: OpenpilotRoute(path, segments, fov)
    if path.is_file() and (CAN_NAME.search(path.name) or path.suffix.lower() == ".gpx"):
        raise InputError(
            f"{path} is not a CAN log in a known format and in UTF-8; if it holds speeds, open the video named like it"
        )
    return lambda speed, fov: VideoRoute(path, speed, fov)


def _folder_opener(folder: Path) -> Opener | None:
    if opener := _whole_folder_opener(folder):
        return opener
    if segments := segments_of(folder):
        return lambda speed, fov: OpenpilotRoute(folder, segments, fov)
    if _is_album(folder) and (around := kitti.drive_around(folder)):
        return lambda speed, fov: kitti.KittiRoute(around[0], speed, fov, around[1])
    if _is_album(folder):
        return lambda speed, fov: ImagesRoute(folder, speed, fov)
    return None


def _whole_folder_opener(folder: Path) -> Opener | None:
    """For the kinds that own all that lies under their folder."""
    if own.recognises(folder):
        return lambda speed, fov: own.OwnRoute(folder)
    if segments := comma2k19.segments_of(folder):
        return lambda speed, fov: comma2k19.Comma2k19Route(folder, segments)
    if kitti.recognises(folder):
        return lambda speed, fov: kitti.KittiRoute(folder, speed, fov)
    return None


def _is_album(folder: Path) -> bool:
    """Pictures beside videos are their thumbnails, and a lone one beside other things is a cover."""
    entries, pictures = listing(folder), pictures_in(folder)
    return len(pictures) >= min(2, len(entries)) > 0 and not any(VIDEO_NAME.search(entry.name) for entry in entries)


def _only_recording(folder: Path) -> Path:
    found = list(itertools.islice(find_routes(folder), 4))
    if not found or found == [folder]:
        raise InputError(f"{folder} holds no recording of a known kind")
    if len(found) > 1:
        names = ", ".join(str(each.relative_to(folder)) for each in found[:3]) + ", ..." * (len(found) > 3)
        raise InputError(f"{folder} holds several recordings; name one: {names}")
    return found[0]


def _search(folder: Path, depth: int) -> Iterator[Path]:
    try:
        found, below = _look_into(folder)
    except (OSError, InputError):
        found, below = [folder], []  # so that opening it says what is wrong
    yield from found
    for entry in below if depth else ():
        yield from _search(entry, 0 if entry.is_symlink() else depth - 1)  # a link may lead anywhere, or in a circle


def _look_into(folder: Path) -> tuple[list[Path], list[Path]]:
    """The recordings right in a folder, and the folders in it that are part of none."""
    if _whole_folder_opener(folder):
        return [folder], []
    routes = routes_in(folder)
    taken = {file for segments in routes.values() for each in segments for file in (each.log, *each.videos)}
    taken |= {file.parent for file in taken}
    entries = [entry for entry in listing(folder) if entry not in taken]
    found = [folder] if len(routes) == 1 or (not routes and _is_album(folder)) else list(routes)
    found += (entry for entry in entries if _is_recording(entry, among_segment_files=folder in taken))
    return found, list(filter(Path.is_dir, entries))


def _is_recording(file: Path, among_segment_files: bool) -> bool:
    """A segment's other cameras are not recordings of their own."""
    if VIDEO_NAME.search(file.name):
        return file.is_file() and not (among_segment_files and file.suffix in (".hevc", ".ts"))
    try:
        return bool(CAN_NAME.search(file.name)) and file.is_file() and is_can_log(file)
    except (OSError, InputError):
        return True
