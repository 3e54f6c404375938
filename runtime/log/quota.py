"""Keeps a folder of routes within its quota. It deletes only segments that it can prove it wrote there."""

import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from splatpilot.calib.errors import InputError
from splatpilot.runtime.log import layout
from splatpilot.runtime.log.header import is_plain_file
from splatpilot.runtime.log.segment import Segment

TOKEN = ".recorder"
MINUTE_BYTES = 100_000_000  # kept in hand for the segment being written
RESERVE_BYTES = 200_000_000  # of the disk, left to the system


class Held(NamedTuple):
    folder: Path
    size: int
    precious: bool


def next_route(folder: Path, date: str) -> Path:
    """Routes are numbered, because a device without a clock battery cannot tell which is oldest by the date."""
    last = 0
    with suppress(OSError):  # the logger will report it
        last = max(map(_number, folder.iterdir()), default=0)
    return folder / f"{last + 1:05}-{date}"


class Quota:
    def __init__(self, route: Path, most_bytes: float) -> None:
        """For the folder that `route`, the one being recorded, is in."""
        self._route, self._folder, self._most = route, route.parent, most_bytes
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        token = self._folder / TOKEN
        if not token.exists() or not token.stat().st_size:
            token.write_text(secrets.token_hex(8))
        self._token = token.read_bytes().hex()
        self._known: dict[Path, Held | None] = {}

    def owner(self, route: Path) -> str:
        """For its header. A route that is renamed, or comes from another device, no longer matches."""
        return f"{self._token}/{route.name}"

    def has_room(self) -> bool:
        return shutil.disk_usage(self._folder).free > RESERVE_BYTES

    def sweep(self) -> None:
        """Make room for a minute. Precious segments go last, and never just because other files fill the disk."""
        routes = [path for path in self._folder.iterdir() if _number(path) and path.is_dir() and not path.is_symlink()]
        held = {route: self._segments(route) for route in sorted(routes, key=_number)}
        segments = [segment for route in held.values() for segment in route]
        used = sum(segment.size for segment in segments) + sum(
            _size(route / layout.MODEL) for route in held if held[route]
        )
        over = used + MINUTE_BYTES - self._most
        short = RESERVE_BYTES + 2 * MINUTE_BYTES - shutil.disk_usage(self._folder).free
        writing = held.get(self._route, [])[-1:]
        for segment in sorted(segments, key=lambda segment: segment.precious):
            if segment not in writing and (over > 0 or (short > 0 and not segment.precious)):
                with suppress(OSError):  # its owner may have locked it
                    freed = self._delete(segment)
                    over, short = over - freed, short - freed

    def _segments(self, route: Path) -> list[Held]:
        """What led up to a precious moment is precious too, so the segment before is kept with it."""
        folders = []
        with suppress(OSError):
            folders = layout.segment_folders(route)
        for folder in folders:
            if folder not in self._known or (route == self._route and folder in folders[-3:]):
                self._known[folder] = self._inspect(folder)
        ours = [held for folder in folders if (held := self._known[folder])]
        before = {int(held.folder.name) - 1 for held in ours if held.precious}
        return [held._replace(precious=held.precious or int(held.folder.name) in before) for held in ours]

    def _inspect(self, folder: Path) -> Held | None:
        with suppress(InputError, OSError):
            segment = Segment(folder)
            if (header := segment.header()) and header.owner == self.owner(folder.parent):
                precious = bool(segment.summary and segment.summary.precious)
                return Held(folder, _size(segment.log) + segment.video_bytes, precious)
        return None

    def _delete(self, segment: Held) -> int:
        """A file that someone else has put there stays, and so does its folder."""
        route, freed = segment.folder.parent, segment.size
        if not self._inspect(segment.folder):  # it has been replaced since it was first seen
            return 0
        for name in (layout.VIDEO, layout.LOG):
            (segment.folder / name).unlink(missing_ok=True)
        del self._known[segment.folder]
        with suppress(OSError):
            segment.folder.rmdir()
        if route != self._route and not any(route.glob(f"*/{layout.LOG}")):
            freed += _size(route / layout.MODEL)
            (route / layout.MODEL).unlink(missing_ok=True)
            with suppress(OSError):
                route.rmdir()
        return freed


def _number(route: Path) -> int:
    digits = route.name.partition("-")[0]
    return int(digits) if digits.isdecimal() else 0


def _size(path: Path) -> int:
    return path.stat().st_size if is_plain_file(path) else 0
