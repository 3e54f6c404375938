"""Finds the horizon of a recording, from moments spread through it."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.calib.horizon import Horizon, find_horizon
from splatpilot.calib.tracking import track, tracking_size
from splatpilot.hardware.video import VideoReader
from splatpilot.sim.sources.route import Route, Shot

MOMENTS = 64  # about, however long the video
PAIR_GAP = 0.06  # s, at least, between the two pictures of a moment
MIN_SPACING = 0.11  # s between moments
MIN_ENTRY_POINTS = 6
READ_WHOLE_S = 60.0  # up to this length, that is quicker than seeking

Pair = tuple[Shot, Shot]


def horizon_of(pairs: Iterable[Pair], camera: Camera, progress: Callable[[float], None]) -> Horizon | None:
    """`camera` gives the lens. `progress` is called with the time that has been reached in the video."""
    size = tracking_size(camera.width, camera.height)
    moments: list[Floats] = []
    for before, after in pairs:
        moments.append(track(before.grey(*size), after.grey(*size)))
        progress(after.time)
    return find_horizon(camera.resized(*size), moments)


def pairs_in(frames: Iterable[Shot], seconds: float) -> Iterator[Pair]:
    """Pairs spread evenly over frames that last about `seconds`."""
    spacing, due = max(MIN_SPACING, seconds / MOMENTS), -math.inf
    before = None
    for frame in frames:
        if before is not None and frame.time >= before.time + PAIR_GAP:
            yield before, frame
            before = None
        if before is None and frame.time >= due:
            before, due = frame, frame.time + spacing


def sample_pairs(video: VideoReader) -> Iterator[Pair]:
    """Pairs from all over a long video. Taking them just after key frames leaves the rest undecoded."""
    return _pairs_from(video, video.entry_points(MOMENTS // 2))


def route_pairs(route: Route) -> Iterator[Pair]:
    """As `sample_pairs`, for pictures that may lie in many files."""
    places = MOMENTS // 2 if route.seconds > READ_WHOLE_S else 1
    return _pairs_from(route, np.linspace(0, route.seconds, places, endpoint=False).tolist())


def _pairs_from(source: VideoReader | Route, starts: Sequence[float]) -> Iterator[Pair]:
    if len(starts) < MIN_ENTRY_POINTS:
        yield from pairs_in(source.frames(), source.seconds)
        return
    for start, stop in itertools.pairwise([*starts, math.inf]):
        yield from itertools.islice(pairs_in(source.frames(start, stop), 0.0), MOMENTS // len(starts))
