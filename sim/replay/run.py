"""Replays one recording, into a summary and whatever else is asked for."""

import math
import time
from collections import deque
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatpilot.calib.errors import InputError
from splatpilot.hardware.new_file import require_new
from splatpilot.runtime.log.header import Header
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import TOPICS, Message
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.replay.film import film
from splatpilot.sim.replay.instants import instants
from splatpilot.sim.replay.options import CameraFacts, Options, Tuning, knows_mount, recorded_settings
from splatpilot.sim.replay.replayer import Replayer
from splatpilot.sim.replay.summary import Summary
from splatpilot.sim.sources.own import OwnRoute

AS_RECORDED = Options()
SEARCH_SHARE = 0.1  # of the progress bar, for finding the horizon


def replay(
    source: Path,
    options: Options = AS_RECORDED,
    *,
    video_out: Path | None = None,
    route_out: Path | None = None,
    progress: Progress = quietly,
) -> dict[str, object]:
    """Sum up what the nodes would have done. `video_out` gets the plans drawn, and `route_out` every message."""
    _check_outputs(source, video_out, route_out)
    began = time.perf_counter()
    replayer = Replayer(source, options, lambda share: progress(SEARCH_SHARE * share, 1.0))
    if video_out and not replayer.mount:
        raise InputError(f"--video needs pictures, and {source} has none")

    def advance(done: float, total: float) -> None:
        progress(SEARCH_SHARE + (1 - SEARCH_SHARE) * min(done / max(total, 1e-3), 1.0), 1.0)

    run = _run_exactly if replayer.own else _run
    result = {"kind": replayer.route.kind, **run(replayer, video_out, route_out, advance)}
    return result | {
        "times_real_time": result["seconds"] / (time.perf_counter() - began),
        "truncated": result.get("truncated", False) or replayer.route.truncated,
        "provider": replayer.policy and replayer.policy.provider,
        "horizon": replayer.mount and replayer.mount.describe(),
        "car": replayer.settings.platform or None,
        "video": str(video_out) if video_out and Path(video_out).exists() else None,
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
    progress: Progress = quietly,
) -> dict[str, object]:
    """`replay` for a video that was filmed at a steady `speed` m/s."""
    options = Options(speed, facts, tuning, model, provider, start=start, stop=stop)
    return replay(source, options, video_out=video_out, progress=progress)


def _run(replayer: Replayer, video_out: Path | None, route_out: Path | None, progress: Progress) -> dict[str, Any]:
    route, options, summary = replayer.route, replayer.options, Summary()
    start, stop = options.start, min(options.stop, route.seconds)

    def passing() -> Generator[Message, None, None]:
        with ExitStack() as stack:
            writer, messages = None, replayer.messages(start, options.stop, bool(video_out), bool(route_out))
            for message in stack.enter_context(closing(messages)):
                summary.add(message)
                if route_out and message.topic in TOPICS:
                    writer = writer or stack.enter_context(_writer(route_out, replayer))
                    writer.write(message)
                if message.topic in ("plan", "health"):
                    progress(summary.last_time - start, stop - start)
                yield message

    with closing(passing()) as messages:
        if video_out:
            film(video_out, replayer.camera, instants(messages))
        else:
            deque(messages, 0)
    if replayer.mount and not summary.frames and not replayer.on_bus:
        raise InputError(f"{route.path} has no frame between --from {start:g} and --to {stop:g}")
    if route_out and not summary.counts:
        raise InputError(f"--out has nothing to hold: {route.path} has no pictures, and no CAN of a known car")

    result: dict[str, Any] = {"frames": summary.frames, "seconds": summary.seconds or stop - start}
    if isinstance(route, OwnRoute):  # an imported one has no outputs of ours to compare with
        result["identical"] = False if recorded_settings(route) else None
    return result | {"damaged_frames": route.damaged_frames} | summary.plans() | summary.car() | summary.closed_loop()


def _run_exactly(
    replayer: Replayer, video_out: Path | None, route_out: Path | None, progress: Progress
) -> dict[str, Any]:
    """An unchanged route is checked in pieces on all cores, and has no new figures to sum up."""
    own, options, summary = replayer.own, replayer.options, Summary()
    assert own is not None
    changed = bool(options.model or options.tuning.settings)
    if video_out:
        _run(replayer, video_out, None, lambda done, total: progress(0.8 * done, total))
    own.tap, spent = summary.add if changed else None, 0.8 * bool(video_out)
    result = own.run(
        options.start, options.stop, route_out, lambda done, total: progress(spent + (1 - spent) * done / total, 1.0)
    )
    return result | (summary.plans() | summary.car() if changed else {})


def _check_outputs(source: Path, video: Path | None, route: Path | None) -> None:
    """Before the work, and not after it."""
    if video and Path(video).resolve() == Path(source).resolve():
        raise InputError(f"--video {video} is the video being replayed; choose another name")
    for path in filter(None, (video, route)):
        require_new(path)


def _note(replayer: Replayer) -> str:
    route, options = replayer.route, replayer.options
    if recorded_settings(route) and not replayer.own and not options.closed_loop:
        return "the views were warped anew from the lossy video, and the nodes did not follow the recorded schedule"
    if "can" in route.topics and not replayer.settings.platform:
        return "the car is not known, so its CAN frames were not used: name it with --set platform=NAME"
    mount, lens = replace(options.facts, fov=None), CameraFacts(options.facts.fov)
    knowns = ((mount, knows_mount(route)), (lens, route.lens_known or recorded_settings(route)))
    names = [argument.partition("=")[0] for facts, known in knowns if known for argument in facts.arguments()]
    return f"ignored {' '.join(names)}, as the recording knows its camera; --set changes the mount" if names else ""


def _writer(path: Path, replayer: Replayer) -> RouteWriter:
    assert replayer.policy is not None
    header = Header.of(replace(replayer.settings, camera=replayer.camera))
    known = {"car": header.car or None, "camera": header.camera if replayer.mount else None, "mount_known": True}
    return RouteWriter(path, header.model_copy(update=known), replayer.policy.path)
