"""Traffic scenes as a car meets them: through a dashcam, under `follow`, with a driver who holds their speed.

`eval --suite roads` counts the warnings of ordinary driving. Recordings that are named here should give none.
"""

import argparse
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from splatpilot import Pilot, generate_traffic, open_route
from splatpilot.cli.common import progress_bar
from splatpilot.runtime.policy import Policy
from splatpilot.sim.actors import Role
from splatpilot.sim.cameras import cropped, draw_camera
from splatpilot.sim.evaluation.clip import Clip, Episode, Event, Pedals, Warnings, drive_clip
from splatpilot.sim.evaluation.roads import policy_in_worker
from splatpilot.sim.replay.camera import find_mount
from splatpilot.sim.replay.motion import Motion
from splatpilot.sim.replay.options import Options
from splatpilot.sim.traffic import CLIP_S
from splatpilot.sim.workers import in_parallel

CLIP = Clip(CLIP_S, pedals=Pedals.HELD)
IN_LANE = ("pedestrians", "crawling", "congestion", "cut_in", "lead_braking", "cruising")
LEAST_NOTICE_S, EARLY_S = 3.0, 2.0
VIDEO_SPEED = 100 / 3.6  # for a recording that has none


def drive(model, scene, seed, watcher=None):
    policy = policy_in_worker(Policy, model, "auto")
    camera = cropped(draw_camera(np.random.default_rng([seed, 4])), policy.description.view)
    return drive_clip(scene, camera, Pilot(camera, policy), CLIP, watcher)


def braking_scene(number):
    """The first of a case's takes whose impact comes late enough, and when the lead car begins to brake in it."""
    for take in count():
        scene = generate_traffic("lead_braking", number, take)
        episode, actors = Episode(scene, None, CLIP), scene.actors
        while not episode.over:
            episode.advance_on_rails(partial(np.multiply, scene.path.speed_at(0)))
        speeds = np.linalg.norm(np.diff(actors.tracks[0, :, :2], axis=0), axis=1) / np.diff(actors.times)
        braking = actors.times[np.argmax(np.diff(speeds) < -0.05)]
        if episode.event is Event.DYNAMIC_COLLISION and episode.now - braking >= LEAST_NOTICE_S:
            return scene, braking, episode.now
    raise AssertionError


def notice(model, number):
    """Seconds from the first warning after the braking began to the impact, and the speed."""
    scene, braking, impact = braking_scene(number)
    warned = [time for time in drive(model, scene, number).warnings if time >= braking]
    return impact - warned[0] if warned else 0.0, float(scene.path.speed_at(0))


def stray(model, number):
    """The largest offset from the lane, and the speed. A cruising scene is one whose lane is blocked."""
    family = IN_LANE[number % len(IN_LANE)]
    scenes = (generate_traffic(family, 1000 * number + seed // 8, seed % 8) for seed in count())
    scene = next(each for each in scenes if family != "cruising" or Role.OBSTACLE in each.actors.roles)
    trace = drive(model, scene, number)
    return np.abs(trace.offset).max(), trace.speed[0]


def warnings_on(model, path):
    route = open_route(path)
    route = route if "car_state" in route.topics else open_route(path, VIDEO_SPEED)
    pilot, motion, warnings = Pilot(find_mount(route, Options()).camera, model), Motion(route, 0, np.inf), Warnings()
    hardest = likeliest = 0.0
    for shot in route.frames():
        speed = motion.car(shot.time).speed
        plan = pilot.step(shot.rgb(), speed, shot.time, in_control=False)
        warnings.step(speed, plan, shot.time)
        hardest, likeliest = max(hardest, -plan.acceleration), max(likeliest, plan.danger)
    return (
        f"{len(warnings.times)} warnings in {route.seconds:.0f} s; it would have braked at {hardest:.1f} m/s^2 at most,"
        f" and put the danger at {likeliest:.2f} at most"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*", type=Path)
    parser.add_argument("--braking", type=int, default=200)
    parser.add_argument("--lane", type=int, default=120)
    parser.add_argument("--model", type=Path)
    arguments = parser.parse_args()
    for path in arguments.recordings:
        print(f"{path}: {warnings_on(arguments.model, path)}", flush=True)
    if arguments.braking:
        with progress_bar("lead braking") as advance:
            seconds, speed = np.array(
                in_parallel(partial(notice, arguments.model), range(arguments.braking), advance)
            ).T
        print(
            f"warned {EARLY_S:g} s before impact: {np.mean(seconds >= EARLY_S):.0%} (target 90%), at up to"
            f" {3.6 * speed.max():.0f} km/h; median {np.median(seconds):.1f} s; never: {np.mean(seconds == 0):.0%}"
        )
    if arguments.lane:
        with progress_bar("keeping the lane") as advance:
            offset, speed = np.array(in_parallel(partial(stray, arguments.model), range(arguments.lane), advance)).T
        print(
            f"left the lane (1 m): {np.sum(offset >= 1)} of {len(offset)} (target 0), at up to"
            f" {3.6 * speed.max():.0f} km/h; largest offset {offset.max():.2f} m"
        )


if __name__ == "__main__":
    main()
