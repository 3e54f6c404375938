"""A recording in files of about a minute each, which share a clock."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.errors import InputError
from splatpilot.hardware.video import VideoFrame, VideoReader
from splatpilot.sim.sources.route import Route, Shot
from splatpilot.sim.sources.tables import MAX_SECONDS, PIECE, Piece, between, merged, since, table

OVERLAP = 5.0  # s by which a segment's rows may stray into the time of the one before

Segment = TypeVar("Segment")
Content = TypeVar("Content")
Survey = tuple[VideoReader, Floats]  # a video, closed again, and the times that it stores


class Footage(NamedTuple):
    """A video whose frames are timed by a log."""

    path: Path
    stored: Floats  # each frame's time by the file
    times: Floats  # and by the log, which may stop short


class SegmentedRoute(Route, Generic[Segment, Content]):
    """Opening reads the first and the last segment. They say what topics the route has, and its car and camera."""

    def __init__(self, path: Path, segments: Sequence[Segment]) -> None:
        self.path, self._segments = path, list(segments)
        self._begins: dict[Segment, float | None] = {}
        self._kept: tuple[Segment, Content] | None = None
        self._surveyed: Survey | None = None
        for end in (0, -1):
            while self._segments and self._begin(self._segments[end]) is None:
                self._segments.pop(end)
        if not self._segments:
            raise InputError(f"{path} is cut off or damaged: nothing can be read of its {self.kind} log")

        ends = {place: self._content(place) for place in (len(self._segments) - 1, 0)}
        self._describe(ends[0], ends[max(ends)])
        pieces = {place: self._piece(place, content, with_frames=True) for place, content in ends.items()}
        present = {topic for piece in pieces.values() for topic, rows in piece.items() if len(rows)}
        self.topics = tuple(topic for topic in pieces[0] if topic in present or (topic == "frame" and self.camera))
        first, last = (self._begin(self._segments[end]) or 0.0 for end in (0, -1))
        self._origin = float(min([first, *(rows["time"][0] for rows in pieces[0].values() if len(rows))]))
        end_time = max([last, *(rows["time"][-1] for rows in pieces[max(ends)].values() if len(rows))])
        self.seconds = round(float(end_time) - self._origin, 9)
        if last < first or self.seconds > MAX_SECONDS:
            raise InputError(f"{path} holds segments of different drives: their clocks do not follow each other")

    @abstractmethod
    def _find_begin(self, segment: Segment) -> float | None:
        """Without reading much of it. None if nothing can be read."""

    @abstractmethod
    def _read(self, segment: Segment) -> Content: ...

    @abstractmethod
    def _describe(self, first: Content, last: Content) -> None:
        """Set the car and the camera."""

    @abstractmethod
    def _tables(self, content: Content) -> Piece:
        """Every topic but `frame`, even those without rows."""

    @abstractmethod
    def _footage(self, content: Content) -> Footage | None: ...

    def pieces(self, topics: Collection[str], start: float = 0.0, stop: float = math.inf) -> Iterator[Piece]:
        def overlapping() -> Iterator[tuple[Piece, float]]:
            for place in self._places(start, stop):
                piece = self._piece(place, self._content(place), with_frames="frame" in topics)
                wanted = {topic: since(self._origin, piece[topic]) for topic in self.topics if topic in topics}
                yield wanted, self._time_from(place + 1) - OVERLAP

        return merged(overlapping(), start, stop)

    def frames(self, start: float = 0.0, stop: float = math.inf) -> Iterator[Shot]:
        if self.camera is None:
            return
        for place in self._places(start, stop):
            if footage := self._footage(self._content(place)):
                times = np.round(footage.times - self._origin, 9)
                first, last = np.searchsorted(times, [max(start, 0.0), stop])
                for index, frame in _numbered_frames(footage, first, last):
                    yield frame.shown(float(times[index]), self.camera.width, self.camera.height)

    def _survey(self, path: Path) -> Survey | None:
        """A video that cannot be read was cut off."""
        survey = self._surveyed
        if survey is None or survey[0].path != path:
            try:
                with VideoReader(path) as video:
                    survey = self._surveyed = video, np.fromiter(video.times(), float)
            except InputError:
                self.truncated = True
                return None
        return survey

    def _piece(self, place: int, content: Content, with_frames: bool) -> Piece:
        """Rows far from their segment's time have a broken clock."""
        footage = self._footage(content) if with_frames and self.camera else None
        piece = {"frame": table(footage.times if footage else []), **self._tables(content)}
        begin = self._begin(self._segments[place]) or 0.0
        earliest = begin - (OVERLAP if place else PIECE)
        return {topic: between(rows, earliest, begin + MAX_SECONDS / 10) for topic, rows in piece.items()}

    def _places(self, start: float, stop: float) -> Iterator[int]:
        """Of the segments that may have rows in a span."""
        places = range(len(self._segments))
        first = max(bisect_right(places, start - OVERLAP, key=self._time_from) - 1, 0) if start > OVERLAP else 0
        for place in places[first:]:
            if place and self._time_from(place) - OVERLAP >= stop:
                return
            if self._begin(self._segments[place]) is not None:
                yield place

    def _time_from(self, place: int) -> float:
        """When the first readable segment from this one on begins."""
        begins = (self._begin(segment) for segment in self._segments[place:])
        return next((begin - self._origin for begin in begins if begin is not None), math.inf)

    def _begin(self, segment: Segment) -> float | None:
        if segment not in self._begins:
            self._begins[segment] = self._find_begin(segment)
            self.truncated |= self._begins[segment] is None
        return self._begins[segment]

    def _content(self, place: int) -> Content:
        """The last one is kept, since a segment's tables and pictures are usually read together."""
        kept, segment = self._kept, self._segments[place]
        if kept is None or kept[0] != segment:
            kept = self._kept = segment, self._read(segment)
        return kept[1]


def _numbered_frames(footage: Footage, first: int, last: int) -> Iterator[tuple[int, VideoFrame]]:
    if first >= last:
        return
    with VideoReader(footage.path) as video:
        for frame in video.frames(float(footage.stored[first])):
            if (index := int(np.searchsorted(footage.stored, frame.time - 1e-5))) >= last:
                return
            yield index, frame
