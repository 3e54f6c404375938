"""Whether the traffic suite's hazards can be seen in time, by the pictures themselves.

For each clip in which a driver at constant speed collides, this finds the last moment at which one who reacts in 0.5 s
and brakes at 6 m/s^2 could still avoid it. It then draws the policy's view there with and without whoever is hit.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from splatpilot.cli.common import progress_bar
from splatpilot.sim.evaluation.clip import Clip, Episode, Pedals
from splatpilot.sim.evaluation.traffic import traffic_scene
from splatpilot.sim.traffic import CLIP_S
from splatpilot.sim.view import VIEW
from splatpilot.sim.workers import in_parallel

REACTION_S, BRAKING = 0.5, 6.0
CONTRAST, FEWEST_PIXELS = 16, 4  # of 255


def crash(scene, noticed):
    """The episode of a driver who holds their speed until they react."""
    speed, episode = float(scene.path.speed_at(0)), Episode(scene, VIEW, Clip(CLIP_S, 10, pedals=Pedals.POLICY))

    def distance(now):
        braked = min(max(now - noticed - REACTION_S, 0), speed / BRAKING)
        return speed * (min(now, noticed + REACTION_S) + braked) - BRAKING * braked**2 / 2

    while not episode.over:
        episode.advance_on_rails(distance)
    return episode if episode.event else None


def pixels_in_time(seed):
    """None if nobody is hit, and 0 if no braking would do."""
    scene = traffic_scene(seed)
    if (impact := crash(scene, CLIP_S)) is None:
        return None
    last = next((time for time in np.arange(impact.now - REACTION_S, -0.01, -0.2) if not crash(scene, time)), None)
    if last is None:
        return 0
    places = scene.actors.states(np.array([impact.now]))[0, :, :2]
    reach = np.linalg.norm(places - impact.pose[:2, 3], axis=1) - scene.actors.boxes[:, 0]
    ahead = np.abs((places - impact.pose[:2, 3]) @ impact.pose[:2, 1]) - scene.actors.boxes[:, 1]
    tracks = scene.actors.tracks.copy()
    tracks[np.argmin(reach + ahead), :, 2] -= 1e4
    draw = partial(
        type(scene).render, camera=VIEW, poses=scene.path.pose([scene.path.speed_at(0) * last]), times=[last]
    )
    seen, without = draw(scene), draw(replace(scene, actors=replace(scene.actors, tracks=tracks)))
    return int((np.abs(seen.astype(int) - without).max(axis=3) >= CONTRAST).sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=1000)
    clips = parser.parse_args().clips
    with progress_bar("hazards") as advance:
        found = {
            seed: pixels
            for seed, pixels in enumerate(in_parallel(pixels_in_time, range(clips), advance))
            if pixels is not None
        }
    hidden = [seed for seed, pixels in found.items() if pixels < FEWEST_PIXELS]
    print(
        f"{len(found)} of {clips} clips have a hazard; at the last moment to react it has a median of"
        f" {np.median(list(found.values())):.0f} pixels; under {FEWEST_PIXELS} in {len(hidden)} (target 0): {hidden}"
    )


if __name__ == "__main__":
    main()
