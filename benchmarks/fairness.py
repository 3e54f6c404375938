"""Whether the traffic suite's hazards can be seen in time, by the pictures themselves.

For each clip in which a driver at constant speed collides, this finds the last moment at which one who reacts in 0.5 s
and brakes at 6 m/s^2 could still avoid it. It then draws the policy's view there with and without whoever is hit,
and does so again as far back as the simulated human remembers, for one who has just left the view.
"""

import argparse
from dataclasses import replace

import numpy as np

from splatpilot.cli.common import progress_bar
from splatpilot.sim.evaluation.clip import Clip, Episode, Pedals
from splatpilot.sim.evaluation.collisions import Collisions
from splatpilot.sim.evaluation.traffic import traffic_scene
from splatpilot.sim.traffic import CLIP_S
from splatpilot.sim.traffic.driver import MEMORY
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


def without(scene, actor):
    tracks = scene.actors.tracks.copy()
    tracks[actor, :, :2] += 1e4
    return replace(scene, actors=replace(scene.actors, tracks=tracks))


def pixels_in_time(seed):
    """The hazard's size at the last moment and before it. None if nobody is hit, and 0 if no braking would do."""
    scene = traffic_scene(seed)
    if (impact := crash(scene, CLIP_S)) is None:
        return None
    last = next((time for time in np.arange(impact.now - REACTION_S, -0.01, -0.2) if not crash(scene, time)), None)
    if last is None:
        return 0, 0
    others = (without(scene, number) for number in range(len(scene.actors.roles)))
    harmless = next((other for other in others if not Collisions(other).touching(impact.pose, impact.now)), scene)
    times = last - np.linspace(0, MEMORY, 3)
    poses = scene.path.pose(scene.path.speed_at(0) * times)
    seen, unseen = (each.render(VIEW, poses, times, threads=1).astype(int) for each in (scene, harmless))
    pixels = (np.abs(seen - unseen).max(axis=3) >= CONTRAST).sum(axis=(1, 2))
    return int(pixels[0]), int(pixels.max())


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
    then, ever = np.array(list(found.values())).T
    gone, hidden = (np.compress(pixels < FEWEST_PIXELS, list(found)).tolist() for pixels in (then, ever))
    print(
        f"{len(found)} of {clips} clips have a hazard; at the last moment to react it has a median of"
        f" {np.median(then):.0f} pixels, and under {FEWEST_PIXELS} in {gone};"
        f" in the second before that too in {len(hidden)} (target 0): {hidden}"
    )


if __name__ == "__main__":
    main()
