"""A plain video, with its speed from a file beside it."""

import itertools
import math
import weakref
from collections.abc import Collection, Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path

from splatpilot.calib.camera import Camera
from splatpilot.hardware.video import VideoReader
from splatpilot.sim.sources.route import Route, Shot
from splatpilot.sim.sources.tables import Piece, checked_seconds, spans, table
from splatpilot.sim.sources.track import read_track, track_for

SHORT_S = 5.0  # opening is much of the cost of such a clip, so its file stays open for the first read


class VideoRoute(Route):
    kind = "video"

    def __init__(self, path: Path, speed: float | None, fov: float) -> None:
        self.path, self._track_file = path, track_for(path)
        self._unused: list[VideoReader] = []
        with ExitStack() as stack:
            video = stack.enter_context(VideoReader(path))
            self.seconds = checked_seconds(path, video.seconds)
            self.truncated = video.ends_early
            self.camera = Camera.from_fov(video.width, video.height, fov)
            self._track = read_track(self._track_file, speed, video.seconds, video.created)
            if video.seconds <= SHORT_S:
                self._unused.append(video)
                weakref.finalize(self, _close, self._unused)
                stack.pop_all()
        self.topics = ("frame", *(self._track.topics if self._track else ()))

    def reader(self) -> VideoReader:
        """For the caller to close."""
        return self._unused.pop() if self._unused else VideoReader(self.path)

    def pieces(self, topics: Collection[str], start: float = 0.0, stop: float = math.inf) -> Iterator[Piece]:
        with self.reader() if "frame" in topics else nullcontext() as video:
            times = itertools.dropwhile(lambda time: time < start, video.times(start) if video else ())
            time = next(times, math.inf)
            for begin, end in spans(start, stop, self.seconds):
                shown = []
                while time < end:
                    shown.append(time)
                    time = next(times, math.inf)
                piece = {"frame": table(shown), **(self._track.piece(begin, end) if self._track else {})}
                yield {topic: rows for topic, rows in piece.items() if topic in topics}

    def frames(self, start: float = 0.0, stop: float = math.inf) -> Iterator[Shot]:
        with self.reader() as video:
            for frame in video.frames(start, stop):
                self.damaged_frames = video.damaged_frames
                yield frame
            self.damaged_frames = video.damaged_frames

    def files(self) -> list[Path]:
        return [self.path, *filter(None, [self._track_file])]


def _close(videos: list[VideoReader]) -> None:
    for video in videos:
        video.close()
