"""Routes that openpilot recorded."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.hardware.video import VideoReader
from splatpilot.sim.sources.cars import platform_of
from splatpilot.sim.sources.openpilot.cameras import PERIOD, frame_times, lens_of, logged_frames, mounted
from splatpilot.sim.sources.openpilot.events import read_log, read_opening
from splatpilot.sim.sources.openpilot.layout import Segment
from splatpilot.sim.sources.openpilot.topics import topics_of
from splatpilot.sim.sources.segments import Footage, SegmentedRoute
from splatpilot.sim.sources.tables import PIECE, Piece


class Content(NamedTuple):
    events: Piece
    cut: bool
    begin: float
    videos: tuple[Path, ...]


class OpenpilotRoute(SegmentedRoute[Segment, Content]):
    kind = "openpilot"

    def __init__(self, path: Path, segments: list[Segment], fov: float) -> None:
        self._fov = fov
        super().__init__(path, segments)

    def files(self) -> list[Path]:
        return [file for segment in self._segments for file in (segment.log, *segment.videos)]

    def _find_begin(self, segment: Segment) -> float | None:
        opening = read_opening(segment.log)
        return opening.begin if opening else None

    def _read(self, segment: Segment) -> Content:
        events, cut = read_log(segment.log)
        self.truncated |= cut
        return Content(events, cut, self._begin(segment) or 0.0, segment.videos)

    def _describe(self, first: Content, last: Content) -> None:
        """The camera has the size of the best video, to which other segments' smaller pictures are scaled."""
        names = [*first.events["carParams"]["name"], *last.events["carParams"]["name"]]
        self.car = platform_of(str(names[0])) if names else None
        videos = sorted((video for segment in self._segments for video in segment.videos), key=_is_small)
        if survey := next(filter(None, map(self._survey, videos)), None):
            size = survey[0].width, survey[0].height
            lens = lens_of(*size, first.events)
            self.lens_known, lens = lens is not None, lens or Camera.from_fov(*size, self._fov)
            camera = mounted(lens, np.concatenate([first.events["liveCalibration"], last.events["liveCalibration"]]))
            self.mount_known, self.camera = camera is not None, camera or lens

    def _tables(self, content: Content) -> Piece:
        return topics_of(content.events, self.car)

    def _footage(self, content: Content) -> Footage | None:
        for path in content.videos:
            if survey := self._survey(path):
                video, stored = survey
                return Footage(path, stored, self._frame_times(content, video, stored))
        return None

    def _frame_times(self, content: Content, video: VideoReader, stored: Floats) -> Floats:
        """Fewer than were stored, if the last was cut in two or the log ends before the video."""
        events, small, origin = content.events, _is_small(video.path), video.origin
        logged = logged_frames(events["qRoadEncodeIdx" if small else "roadEncodeIdx"])
        on_clock = small and abs(origin - content.begin) < PIECE / 6  # a device stamps qcamera.ts with its own clock
        if not len(logged) and not on_clock:
            logged = logged_frames(events["roadEncodeIdx" if small else "qRoadEncodeIdx"])
        if len(logged):
            times = frame_times(len(stored), logged)
        else:
            times = origin + stored if on_clock else content.begin + PERIOD * np.arange(len(stored))
        if len(stored) <= logged["index"].max(initial=0) or video.ends_early:
            self.truncated, times = True, times[:-1]
        times = np.maximum.accumulate(times)
        if content.cut:
            times = times[times <= max([content.begin, *(rows["time"][-1] for rows in events.values() if len(rows))])]
        return times


def _is_small(video: Path) -> bool:
    return video.suffix == ".ts"
