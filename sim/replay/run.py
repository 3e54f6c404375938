"""Replays one recording, into a summary and whatever else is asked for."""

import math
import os
import time
from collections import deque
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from splatpilot.calib.errors import InputError
from splatpilot.hardware.new_file import require_new
from splatpilot.runtime.log.header import Header
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import TOPICS, Message
from splatpilot.sim.replay.film import film
from splatpilot.sim.replay.instants import instants
from splatpilot.sim.replay.options import CameraFacts, Options, Progress, Tuning, knows_mount, recorded_settings
from splatpilot.sim.replay.replayer import Replayer
from splatpilot.sim.replay.summary import Summary

AS_RECORDED = Options()
SEARCH_SHARE = 0.1  # of the progress bar, for finding the horizon


def replay(
    source: Path,
    options: Options = AS_RECORDED,
    *,
    video_out: Path | None = None,
    route_out: Path | None = None,
    progress: Progress = lambda done, total: None,
) -> dict[str, object]:
    """Sum up what the nodes would have done. `video_out` gets the plans drawn, and `route_out` every message."""
    _check_outputs(source, video_out, route_out)
    began = time.perf_counter()
    replayer = Replayer(source, options, lambda share: progress(SEARCH_SHARE * share, 1.0))
    route, start, stop = replayer.route, options.start, min(options.stop, replayer.route.seconds)
    if video_out and not replayer.mount:
        raise InputError(f"--video needs pictures, and {source} has none")
    summary = Summary()

    def passing() -> Generator[Message, None, None]:
        with ExitStack() as stack:
            writer = None
            messages = replayer.messages(start, options.stop, to_show=bool(video_out or route_out))
            for message in stack.enter_context(closing(messages)):
                summary.add(message)
                if route_out and message.topic in TOPICS:
                    writer = writer or stack.enter_context(_writer(route_out, replayer))
                    writer.write(message)
                if message.topic in ("plan", "health"):
                    share = min((summary.last_time - start) / max(stop - start, 1e-3), 1.0)
                    progress(SEARCH_SHARE + (1 - SEARCH_SHARE) * share, 1.0)
                yield message

    with closing(passing()) as messages:
        film(video_out, replayer.camera, instants(messages)) if video_out else deque(messages, 0)
    if replayer.mount and not summary.frames and not replayer.on_bus:
        raise InputError(f"{source} has no frame between --from {start:g} and --to {stop:g}")
    if route_out and not summary.counts:
        raise InputError(f"--out has nothing to hold: {source} has no pictures, and no CAN of a known car")

    seconds = summary.seconds or stop - start
    return {
        "kind": route.kind,
        "frames": summary.frames,
        "damaged_frames": route.damaged_frames,
        "truncated": route.truncated,
        "seconds": seconds,
        "times_real_time": seconds / (time.perf_counter() - began),
        "provider": replayer.policy.provider,
        "horizon": replayer.mount and replayer.mount.describe(),
        **summary.plans(),
        "car": replayer.settings.platform or None,
        **summary.car(),
        **summary.closed_loop(),
        "video": str(video_out) if video_out and summary.frames else None,
        "route": route_out and str(route_out),
        **({"note": note} if (note := _note(replayer)) else {}),
    }


def replay_video(
    source: Path,
    speed: float,
    facts: CameraFacts = AS_RECORDED.facts,
    tuning: Tuning = AS_RECORDED.tuning,
    *,
    model: Path | None = None,
    provider: str = "auto",
    start: float = 0.0,
    stop: float = math.inf,
    video_out: Path | None = None,
    progress: Progress = lambda done, total: None,
) -> dict[str, object]:
    """`replay` for a video that was filmed at a steady `speed` m/s."""
    options = Options(speed, facts, tuning, model, provider, start=start, stop=stop)
    return replay(source, options, video_out=video_out, progress=progress)


def _check_outputs(source: Path, video: Path | None, route: Path | None) -> None:
    """Before the work, and not after it."""
    if video and Path(video).resolve() == Path(source).resolve():
        raise InputError(f"--video {video} is the video being replayed; choose another name")
    if video and os.path.lexists(video):
        raise InputError(f"{video} exists already; choose another name or remove it")
    if route:
        require_new(route)


def _note(replayer: Replayer) -> str:
    route, options = replayer.route, replayer.options
    if "can" in route.topics and not replayer.settings.platform:
        return "the car is not known, so its CAN frames were not used: name it with --set platform=NAME"
    mount, lens = replace(options.facts, fov=None), CameraFacts(options.facts.fov)
    knowns = ((mount, knows_mount(route)), (lens, route.lens_known or recorded_settings(route)))
    names = [argument.partition("=")[0] for facts, known in knowns if known for argument in facts.arguments()]
    return f"ignored {' '.join(names)}, as the recording knows its camera; --set changes the mount" if names else ""


def _writer(path: Path, replayer: Replayer) -> RouteWriter:
    header = Header.of(replace(replayer.settings, camera=replayer.camera))
    known = {"car": header.car or None, "camera": header.camera if replayer.mount else None, "mount_known": True}
    return RouteWriter(path, header.model_copy(update=known), replayer.policy.path)
