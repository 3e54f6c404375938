"""Finds the segments of openpilot routes, in the ways that devices and download tools lay them out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from splatpilot.sim.sources.files import listing
from splatpilot.sim.sources.openpilot.events import read_opening

LOGS = [log + packing for log in ("rlog", "raw_log", "qlog") for packing in ("", ".zst", ".bz2", ".gz")]  # best first
VIDEOS = ["fcamera.hevc", "narrow_road.hevc", "video.hevc", "qcamera.ts"]
NUMBERED = re.compile(r"(?:(.*)--)?\d+")  # <route>--<n>, or <n> in a folder of the route's own


class Segment(NamedTuple):
    log: Path
    videos: tuple[Path, ...]  # best first


def segments_of(path: Path) -> list[Segment]:
    """Those of a log file, a segment's folder, a route's folder, or `<folder>/<route name>`; or else none."""
    if path.is_file():
        known = any(path.name.endswith(name) for name in LOGS)
        return [_beside(path)] if known or read_opening(path) else []
    if not path.exists():
        return routes_in(path.parent).get(path, [])
    routes = routes_in(path)
    if len(routes) == 1:
        return next(iter(routes.values()))
    return routes.get(path, [])


def routes_in(folder: Path) -> dict[Path, list[Segment]]:
    """The routes whose segments lie right in a folder, each under the path that opens it."""
    routes, renamed = defaultdict[Path, list[Segment]](list), []
    for name, segment in _named_segments(folder):
        if not name:
            return {folder: [segment]}
        if match := NUMBERED.fullmatch(name):
            routes[folder / (match[1] or "")].append(segment)
        else:
            renamed.append(segment)
    if not routes and len(renamed) > 1:
        openings = {segment: opening for segment in renamed if (opening := read_opening(segment.log))}
        drives = {opening.drive for opening in openings.values()}
        if len(drives) == 1 and None not in drives:
            return {folder: sorted(openings, key=lambda segment: openings[segment].begin)}
    for segment in renamed:
        routes[segment.log if segment.log.parent == folder else segment.log.parent].append(segment)
    return dict(routes)


def _named_segments(folder: Path) -> Iterator[tuple[str, Segment]]:
    """Each is a folder, or else files whose names start alike, as in `<route>--<n>--rlog.bz2`."""
    entries = listing(folder)
    starts = (entry.name.removesuffix(name) for entry in entries for name in LOGS if entry.name.endswith(name))
    for start in dict.fromkeys(starts):
        if log := _present(folder, start, LOGS):
            yield start.rstrip("-_") or start, _beside(log[0])
    for entry in entries:
        if entry.is_dir() and (log := _present(entry, "", LOGS)):
            yield entry.name, _beside(log[0])


def _beside(log: Path) -> Segment:
    starts = [log.name.removesuffix(name) for name in LOGS if log.name.endswith(name)]
    return Segment(log, _present(log.parent, starts[0], VIDEOS) if starts else ())


def _present(folder: Path, start: str, names: list[str]) -> tuple[Path, ...]:
    """An empty file, as a failed download leaves, counts only if there is no other."""
    files = [folder / (start + name) for name in names if (folder / (start + name)).is_file()]
    return tuple(sorted(files, key=lambda file: not file.stat().st_size))
