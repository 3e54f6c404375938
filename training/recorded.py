"""Examples from recorded drives, on the stretches that a human steered along their lane.

Offsets come from a flat-ground warp. Pictures with no offset go through it too, so its blur gives nothing away.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.calib.warp import MovedWarp
from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.sim.progress import Progress
from splatpilot.sim.replay.camera import find_mount
from splatpilot.sim.replay.motion import Motion
from splatpilot.sim.replay.options import Options
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.sources import find_routes, open_route
from splatpilot.sim.sources.route import Shot
from splatpilot.sim.view import COMMANDS, HORIZON, PAST_S, PATH_POINTS, PATH_STEP, VIEW
from splatpilot.training.examples import Examples

STRETCH_S, EVERY_S = 16.0, 0.25  # of a job, and between its examples
CLEAR_S = 1.5  # on both sides of an example, in which the human must have been steering along the lane
TIGHTEST = 0.03  # 1/m: any tighter is taken for a turn at a junction
WIDEST = 0.9  # m: further aside, the warp bends what stands too much
SLACK_S = 0.06  # by which the past picture may miss its age


class Recording(NamedTuple):
    path: Path
    camera: Camera
    times: Floats  # at which an example may be taken


def survey(sources: Sequence[Path], advance: Progress) -> list[Recording]:
    """Raises if a source holds nothing to learn from."""
    found = {source: list(find_routes(source)) for source in sources}
    recordings, done = list[Recording](), 0
    for source, paths in found.items():
        before = len(recordings)
        for path in paths:
            route = open_route(path)
            if route.camera and len(times := _steered(Motion(route, 0, route.seconds), route.read("frame")["time"])):
                recordings.append(Recording(path, find_mount(route, Options()).camera, times))
            advance(done := done + 1, sum(map(len, found.values())))
        if len(recordings) == before:
            raise InputError(
                f"{source} has no pictures from a time when a human steered, with speed and turning logged"
            )
    return recordings


def recorded_examples(recordings: Sequence[Recording], chance: Chance, weaves: bool) -> Examples:
    """From one stretch of one recording."""
    path, camera, times = recordings[chance.pick({number: len(each.times) for number, each in enumerate(recordings)})]
    times = times[np.abs(times - chance.choice(times)) <= STRETCH_S / 2]
    route, warp = open_route(path), MovedWarp(camera, VIEW)
    motion, shots, rows = Motion(route, times[0], times[-1]), list[Shot](), []
    wanted = set(times.tolist())
    for shot in route.frames(times[0] - PAST_S - SLACK_S, times[-1] + SLACK_S):
        shots = [*(each for each in shots if each.time > shot.time - PAST_S - SLACK_S), shot]
        if shot.time in wanted:
            past = min(shots, key=lambda each: abs(each.time - shot.time + PAST_S))
            offset, heading = weaves * np.clip(chance.normal(0, (0.4, 0.02)), (-WIDEST, -0.05), (WIDEST, 0.05))
            pictures = (warp(each.rgb(), offset, heading) for each in (shot, past))
            offsets = np.where(np.arange(len(COMMANDS)) == 0, offset, np.nan)
            speed, lateral, longitudinal, bend = _labels(motion, shot.time)
            rows.append((*pictures, speed, 0, lateral, longitudinal, offsets, heading, bend))
    if not rows:
        raise InputError(f"{path} has no picture that can be read from {times[0]:.0f} to {times[-1]:.0f} s")
    return Examples(*map(np.array, zip(*rows, strict=True)))


def _steered(motion: Motion, frames: Floats) -> Floats:
    times = frames[np.unique(frames // EVERY_S, return_index=True)[1]]

    def fit(time: float) -> bool:
        in_lane = abs(motion.curvature(time)) < TIGHTEST and not motion.changing_lane(time)
        return in_lane and motion.car(time).speed >= MIN_SPEED and not motion.assisted(time)

    unfit = np.array([-math.inf, *(time for time in times.tolist() if not fit(time)), math.inf])
    after = np.searchsorted(unfit, times)
    clear = np.minimum(unfit[after] - times, times - unfit[after - 1]) > CLEAR_S
    has_past = np.searchsorted(frames, times - PAST_S + SLACK_S) > np.searchsorted(frames, times - PAST_S - SLACK_S)
    return np.asarray(times[clear & has_past])


def _labels(motion: Motion, now: float) -> tuple[float, float, float, Floats]:
    """The speed, and where the human went from there. The pedals are no label while the cruise control works them."""
    car, ahead = motion.car(now), np.linspace(0, HORIZON, 6)
    speeds = np.array([motion.car(now + seconds).speed for seconds in ahead])
    turns = np.array([motion.turned(now, now + seconds) for seconds in ahead])
    lateral, forward = np.trapezoid([speeds * np.sin(turns), speeds], ahead).tolist()
    bend = [motion.turned(now, now + PATH_STEP * point / car.speed) for point in range(1, PATH_POINTS + 1)]
    return car.speed, lateral, math.nan if car.cruise_on else forward - car.speed * HORIZON, np.array(bend)
