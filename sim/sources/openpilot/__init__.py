"""Routes that openpilot recorded."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.hardware.video import VideoReader
from splatpilot.sim.sources.cars import platform_of
from splatpilot.sim.sources.footage import Footage
from splatpilot.sim.sources.openpilot.cameras import PERIOD, frame_times, lens_of, logged_frames, mounted
from splatpilot.sim.sources.openpilot.events import Log, read_log, read_opening
from splatpilot.sim.sources.openpilot.layout import Segment
from splatpilot.sim.sources.openpilot.topics import topics_of
from splatpilot.sim.sources.route import Route, Shot
from splatpilot.sim.sources.tables import MAX_SECONDS, Piece, between, merged, since, table

OVERLAP = 2.0  # s by which a segment's events may stray into its neighbour's time
TS_PACKET = 188  # bytes


class Loaded(NamedTuple):
    segment: Segment
    log: Log
    begin: float


class OpenpilotRoute(Route):
    """Opening reads the first and the last segment. They say what topics the route has, and its car and camera."""

    kind = "openpilot"

    def __init__(self, path: Path, segments: list[Segment], fov: float) -> None:
        self.path, self._segments = path, list(segments)
        self._begins: dict[Segment, float | None] = {}
        self._loaded: Loaded | None = None
        for end in (0, -1):
            while self._segments and self._begin(self._segments[end]) is None:
                self._segments.pop(end)
        if not self._segments:
            raise InputError(f"{segments[0].log} is cut off or is not an openpilot log: no event can be read")

        ends = [self._load(self._segments[end]) for end in (-1, 0)][::-1]
        names = (name for end in ends for name in end.log.tables["carParams"]["name"])
        self.car = platform_of(name) if (name := next(names, None)) else None
        self._find_camera(ends, fov)
        first, last = (self._topics(end, with_frames=True) for end in ends)
        present = {topic for piece in (first, last) for topic, rows in piece.items() if len(rows)}
        self.topics = tuple(topic for topic in first if topic in present or (topic == "frame" and self.camera))
        self._origin = min([ends[0].begin, *(rows["time"][0] for rows in first.values() if len(rows))])
        self.seconds = float(max([ends[1].begin, *(rows["time"][-1] for rows in last.values() if len(rows))]))
        self.seconds -= float(self._origin)
        if ends[1].begin < ends[0].begin or self.seconds > MAX_SECONDS:
            raise InputError(f"{path} holds segments of different drives: their clocks do not follow each other")

    def pieces(self, topics: Collection[str], start: float = 0.0, stop: float = math.inf) -> Iterator[Piece]:
        def overlapping() -> Iterator[tuple[Piece, float]]:
            for loaded, end in self._visit(start, stop):
                piece = self._topics(loaded, with_frames="frame" in topics)
                yield {topic: since(self._origin, piece[topic]) for topic in self.topics if topic in topics}, end

        return merged(overlapping(), max(start, 0.0), stop)

    def frames(self, start: float = 0.0, stop: float = math.inf) -> Iterator[Shot]:
        if self.camera is None:
            return
        for loaded, _ in self._visit(start, stop):
            if footage := self._footage(loaded):
                yield from footage.since(self._origin).frames(self.camera, start, stop)

    def files(self) -> list[Path]:
        return [file for segment in self._segments for file in (segment.log, *segment.videos)]

    def _visit(self, start: float, stop: float) -> Iterator[tuple[Loaded, float]]:
        """The segments that may have rows in a span, each with a time before which no later one has any."""
        places = range(len(self._segments))
        first = max(bisect_right(places, start - OVERLAP, key=self._time_from) - 1, 0)
        for place in places[first:]:
            if self._time_from(place) - OVERLAP >= stop:
                return
            if self._begin(self._segments[place]) is not None:
                yield self._load(self._segments[place]), self._time_from(place + 1) - OVERLAP

    def _time_from(self, place: int) -> float:
        """When the first readable segment from this one on begins."""
        begins = (self._begin(segment) for segment in self._segments[place:])
        return next((begin - self._origin for begin in begins if begin is not None), math.inf)

    def _begin(self, segment: Segment) -> float | None:
        if segment not in self._begins:
            opening = read_opening(segment.log)
            self._begins[segment] = opening.begin if opening else None
            self.truncated |= opening is None
        return self._begins[segment]

    def _load(self, segment: Segment) -> Loaded:
        """The last one is kept, since its tables and its pictures are usually read together."""
        loaded = self._loaded
        if loaded is None or loaded.segment != segment:
            loaded = self._loaded = Loaded(segment, read_log(segment.log), self._begin(segment) or 0.0)
            self.truncated |= loaded.log.cut
        return loaded

    def _topics(self, loaded: Loaded, with_frames: bool) -> Piece:
        footage = self._footage(loaded) if with_frames and self.camera else None
        piece = {"frame": table(footage.times if footage else []), **topics_of(loaded.log.tables, self.car)}
        return {
            topic: between(rows, loaded.begin - OVERLAP, loaded.begin + MAX_SECONDS) for topic, rows in piece.items()
        }

    def _find_camera(self, ends: list[Loaded], fov: float) -> None:
        """It has the size of the best video, to which other segments' smaller pictures are scaled."""
        videos = [video for segment in self._segments for video in segment.videos]
        for path in sorted(videos, key=lambda video: video.suffix == ".ts"):
            try:
                with VideoReader(path) as video:
                    lens = lens_of(video.width, video.height, ends[0].log.tables)
            except InputError:
                self.truncated = True
                continue
            self.lens_known, lens = lens is not None, lens or Camera.from_fov(video.width, video.height, fov)
            camera = mounted(lens, np.concatenate([end.log.tables["liveCalibration"] for end in ends]))
            self.mount_known, self.camera = camera is not None, camera or lens
            return

    def _footage(self, loaded: Loaded) -> Footage | None:
        """A segment's best video that can be read, timed by the device's clock."""
        for path in loaded.segment.videos:
            try:
                with VideoReader(path) as video:
                    stored, origin = np.fromiter(video.times(), float), video.origin
            except InputError:
                self.truncated = True
                continue
            return Footage(path, stored, self._frame_times(loaded, path, stored, origin))
        return None

    def _frame_times(self, loaded: Loaded, video: Path, stored: Floats, origin: float) -> Floats:
        """Fewer than were stored, if the last was cut in two or the log ends before the video."""
        events, small = loaded.log.tables, video.suffix == ".ts"
        logged = logged_frames(events["qRoadEncodeIdx" if small else "roadEncodeIdx"])
        on_clock = small and abs(origin - loaded.begin) < 60  # qcamera.ts is stamped with the device's clock
        if not len(logged) and not on_clock:
            logged = logged_frames(events["roadEncodeIdx" if small else "qRoadEncodeIdx"])
        if len(logged):
            times = frame_times(len(stored), logged)
        else:
            times = origin + stored if on_clock else loaded.begin + PERIOD * np.arange(len(stored))
        if len(stored) <= logged["index"].max(initial=0) or (small and video.stat().st_size % TS_PACKET):
            self.truncated, times = True, times[:-1]
        if loaded.log.cut:
            ends = [rows["time"][-1] for rows in events.values() if len(rows)]
            times = times[times <= max(ends, default=loaded.begin)]
        return np.maximum.accumulate(times)
