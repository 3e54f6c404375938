"""The camera to replay with: what the user says, else what the recording knows, else what its pictures show."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.hardware.video import VideoReader
from splatpilot.sim.mount import Pair, horizon_of, pairs_in, route_pairs, sample_pairs
from splatpilot.sim.replay.options import Options, given_mount, knows_mount
from splatpilot.sim.replay.pictures import read_ahead
from splatpilot.sim.sources.route import Route, Shot
from splatpilot.sim.sources.video import VideoRoute

MAX_HELD_PIXELS = 128_000_000  # 192 MB of decoded frames: a clip this short is decoded only once


class Mount(NamedTuple):
    camera: Camera
    uncertainty: float | None = None  # rad, of angles that were found from the pictures
    held: tuple[Shot, ...] = ()  # all the frames, if the search decoded them and they were few enough to keep

    def describe(self) -> dict[str, float | None]:
        x, y = self.camera.project(np.array([[1e9, 0.0, 0.0]]))[0]
        return {
            "pitch_deg": math.degrees(self.camera.pitch),
            "yaw_deg": math.degrees(self.camera.yaw),
            "uncertainty_deg": self.uncertainty and math.degrees(self.uncertainty),
            "x_px": float(x),
            "y_px": float(y),
        }


def needs_search(route: Route, options: Options) -> bool:
    return not knows_mount(route) and not {"pitch", "yaw"} <= given_mount(route, options).keys()


def find_mount(route: Route, options: Options, progress: Callable[[float], None] = lambda _: None) -> Mount:
    """`progress` is called with the time that the search has reached."""
    assert route.camera is not None
    given, held = given_mount(route, options), list[Shot]()
    camera = replace(route.camera, **given)
    if not needs_search(route, options):
        return Mount(camera)
    with ExitStack() as stack:
        if isinstance(route, VideoRoute):
            video = stack.enter_context(route.reader())
            pairs = _video_pairs(video, held)
        else:
            pairs = route_pairs(route)
        lens = replace(camera, pitch=0.0, yaw=0.0)
        horizon = horizon_of(stack.enter_context(closing(read_ahead(pairs))), lens, progress)
    if held:
        route.damaged_frames = video.damaged_frames
    if horizon is None:
        raise InputError(
            f"{route.path} shows too little forward driving to find the horizon; give --pitch-deg and --yaw-deg"
        )
    found = replace(camera, pitch=horizon.pitch, yaw=horizon.yaw)
    return Mount(replace(found, **given), horizon.uncertainty, tuple(held))


def _video_pairs(video: VideoReader, held: list[Shot]) -> Iterator[Pair]:
    room = MAX_HELD_PIXELS // (video.width * video.height)

    def holding() -> Iterator[Shot]:
        for count, frame in enumerate(video.frames(), 1):
            held.append(frame)
            if count > room:  # the header understated the length
                held.clear()
            yield frame

    return pairs_in(holding(), video.seconds) if video.seconds * video.fps <= room else sample_pairs(video)
