"""Runs the car's nodes over a dashcam video."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.hardware.car import CarState
from splatpilot.hardware.video import VideoFrame, VideoReader, VideoWriter
from splatpilot.runtime.messages import Frame, View
from splatpilot.runtime.nodes import ModelNode, WarpNode
from splatpilot.runtime.pilot import Pilot, Plan
from splatpilot.runtime.policy import Policy
from splatpilot.runtime.stepped import SteppedGraph
from splatpilot.sim.mount import horizon_of, pairs_in, sample_pairs
from splatpilot.sim.overlay import draw_plan

MIN_FRAME_GAP = 0.9 / 30  # s: the pilot takes up to 30 Hz, and timestamps jitter
MAX_HELD_PIXELS = 128_000_000  # 192 MB of decoded frames: a clip this short is decoded only once
READ_AHEAD = 3  # frames

Item = TypeVar("Item")
Progress = Callable[[float, float], None]  # called with the work done, and the total


@dataclass(frozen=True)
class CameraFacts:
    """What a plain video does not say of its camera. An angle left as None is found from the video."""

    fov: float = math.radians(60)  # horizontal
    height_m: float = 1.22
    pitch: float | None = None
    yaw: float | None = None


@dataclass(frozen=True)
class Tuning:
    """The pilot's settings."""

    alpha: float = 1.0

    @classmethod
    def parse(cls, assignments: Sequence[str]) -> Self:
        """From texts such as `alpha=0.9`."""
        known, values = [field.name for field in fields(cls)], {}
        for assignment in assignments:
            name, _, value = (part.strip() for part in assignment.partition("="))
            if name not in known:
                raise InputError(f"--set knows no setting {name!r}, only {', '.join(known)}")
            try:
                values[name] = float(value)
            except ValueError:
                raise InputError(f"--set {name} needs a number, as in {name}=0.9, not {value!r}") from None
        return cls(**values)


class Step(NamedTuple):
    time: float  # s into the video
    rgb: Pixels
    plan: Plan  # the newest
    fresh: bool  # whether the plan was made from this frame


def run_nodes(pilot: Pilot, pictures: Iterable[tuple[float, Pixels]], speed: float) -> Generator[Step, None, None]:
    """A step for each timed picture. A video has no CAN: the car reports a steady speed, and assist never steers.

    `pictures` is read and warped in another thread, so close the result before their source.
    """
    graph = SteppedGraph([ModelNode(pilot)])
    with closing(_read_ahead(_views(pilot, pictures))) as views:
        for now, rgb, view in views:
            if view is not None:
                graph.publish("car_state", CarState(speed), now)
                graph.publish("view", view, now)
            yield Step(now, rgb, graph.newest["plan"].body.plan, fresh=view is not None)


def _views(pilot: Pilot, pictures: Iterable[tuple[float, Pixels]]) -> Iterator[tuple[float, Pixels, View | None]]:
    """Each picture with the model's view of it, or with None if it comes too soon after the last."""
    graph, last = SteppedGraph([WarpNode(pilot)]), -math.inf
    for now, rgb in pictures:
        if now - last < MIN_FRAME_GAP:
            yield now, rgb, None
        else:
            last = now
            yield now, rgb, graph.publish("frame", Frame(rgb), now)["view"].body


def replay_video(
    source: Path,
    speed: float,
    facts: CameraFacts = CameraFacts(),
    tuning: Tuning = Tuning(),
    *,
    model: Path | None = None,
    provider: str = "auto",
    start: float = 0.0,
    stop: float = math.inf,
    video_out: Path | None = None,
    progress: Progress = lambda done, total: None,
) -> dict[str, object]:
    """Replay `source` from `start` to `stop` seconds at `speed` m/s, and sum up what the pilot would have done."""
    if not 0 <= speed < math.inf:
        raise InputError(f"speed must be finite and not negative, not {speed}")
    if stop <= start:
        raise InputError(f"--to {stop:g} must be later than --from {start:g}")
    if video_out is not None and Path(video_out).resolve() == Path(source).resolve():
        raise InputError(f"--video {video_out} is the video being replayed; choose another name")
    began = time.perf_counter()
    with ExitStack() as stack:
        policy = stack.enter_context(ThreadPoolExecutor(1)).submit(Policy, model, provider)  # not needed at first
        video = stack.enter_context(VideoReader(source))
        if start >= video.seconds:
            raise InputError(f"--from {start:g} is past the end of {source}, which lasts {video.seconds:.2f} s")
        writer = video_out and stack.enter_context(VideoWriter(video_out, video.width, video.height, video.fps))
        span = min(stop, video.seconds) - start
        search = span / 10  # the share of the progress bar that finding the horizon gets

        camera, uncertainty, held = _find_camera(
            video, facts, lambda reached: progress(search * reached / video.seconds, search + span)
        )
        frames = (frame for frame in held if start <= frame.time < stop) if held else video.frames(start, stop)
        pilot = Pilot(camera, policy.result(), alpha=tuning.alpha)
        steps = run_nodes(pilot, ((frame.time, frame.rgb()) for frame in frames), speed)
        summary = _Summary(speed)
        for step in stack.enter_context(closing(steps)):
            summary.add(step)
            if writer:
                drawn = draw_plan(step.rgb, camera, step.plan, speed, f"{step.time:.1f} s")
                writer.write(drawn, step.time - summary.first_time)
            progress(search + step.time - start, search + span)
        if not summary.frames:
            raise InputError(f"{source} has no frame between --from {start:g} and --to {min(stop, video.seconds):g}")

    seconds = summary.last_time - summary.first_time + 1 / video.fps
    return {
        "frames": summary.frames,
        "plans": summary.plans,
        "invalid_plans": summary.invalid_plans,
        "damaged_frames": video.damaged_frames,
        "seconds": seconds,
        "times_real_time": seconds / (time.perf_counter() - began),
        "provider": pilot.provider,
        "horizon": _describe_horizon(camera, uncertainty),
        **summary.statistics(),
        "video": video_out and str(video_out),
    }


def _find_camera(
    video: VideoReader, facts: CameraFacts, progress: Callable[[float], None]
) -> tuple[Camera, float | None, list[VideoFrame]]:
    """The camera, the uncertainty of the angles that were found, and all the frames if they were few enough to keep."""
    lens = replace(Camera.from_fov(video.width, video.height, facts.fov), height_m=facts.height_m)
    if facts.pitch is not None and facts.yaw is not None:
        return replace(lens, pitch=facts.pitch, yaw=facts.yaw), None, []

    held: list[VideoFrame] = []
    room = MAX_HELD_PIXELS // (video.width * video.height)

    def holding() -> Iterator[VideoFrame]:
        for count, frame in enumerate(video.frames(), 1):
            held.append(frame)
            if count > room:  # the header understated the length
                held.clear()
            yield frame

    pairs = pairs_in(holding(), video.seconds) if video.seconds * video.fps <= room else sample_pairs(video)
    with closing(_read_ahead(pairs)) as decoded_pairs:
        horizon = horizon_of(decoded_pairs, lens, progress)
    if horizon is None:
        raise InputError(
            f"{video.path} shows too little forward driving to find the horizon; give --pitch-deg and --yaw-deg"
        )
    pitch = horizon.pitch if facts.pitch is None else facts.pitch
    yaw = horizon.yaw if facts.yaw is None else facts.yaw
    return replace(lens, pitch=pitch, yaw=yaw), horizon.uncertainty, held


def _describe_horizon(camera: Camera, uncertainty: float | None) -> dict[str, float | None]:
    x, y = camera.project(np.array([[1e9, 0.0, 0.0]]))[0]
    return {
        "pitch_deg": math.degrees(camera.pitch),
        "yaw_deg": math.degrees(camera.yaw),
        "uncertainty_deg": uncertainty and math.degrees(uncertainty),
        "x_px": float(x),
        "y_px": float(y),
    }


def _read_ahead(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Make the next few items in another thread. Close this before whatever they are read from."""
    with ThreadPoolExecutor(1) as thread:
        waiting = deque(thread.submit(next, items, None) for _ in range(READ_AHEAD))
        try:
            while (item := waiting.popleft().result()) is not None:
                waiting.append(thread.submit(next, items, None))
                yield item
        finally:
            thread.shutdown(cancel_futures=True)


class _Summary:
    """Running totals, so that memory does not grow with the video."""

    NAMES = ("steer_mps2", "correction_mps2", "offset_m")

    def __init__(self, speed: float) -> None:
        self.frames = self.plans = self.invalid_plans = 0
        self.first_time = self.last_time = 0.0
        self._units = np.array([speed**2, speed**2, 1.0])
        self._sums, self._squares = np.zeros(3), np.zeros(3)

    def add(self, step: Step) -> None:
        if not self.frames:
            self.first_time = step.time
        self.frames, self.last_time = self.frames + 1, step.time
        if not step.fresh:
            return
        self.plans += 1
        values = self._units * (step.plan.steer, step.plan.curvature - step.plan.steer, step.plan.offset)
        if np.isfinite(values).all():
            self._sums += values
            self._squares += values**2
        else:
            self.invalid_plans += 1

    def statistics(self) -> dict[str, dict[str, float] | None]:
        if not (valid := self.plans - self.invalid_plans):
            return dict.fromkeys(self.NAMES)
        return {
            name: {"mean": float(total / valid), "rms": math.sqrt(squares / valid)}
            for name, total, squares in zip(self.NAMES, self._sums, self._squares, strict=True)
        }
