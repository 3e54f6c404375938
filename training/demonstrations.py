"""Films of drives through traffic, a picture every PAST_S, from a car that weaves about the human's path."""

from typing import Any, NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats, Mask, Pixels
from splatpilot.sim.evaluation.collisions import Collisions
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.scene import Scene
from splatpilot.sim.traffic import CLIP_S
from splatpilot.sim.view import COMMANDS, HORIZON, PAST_S
from splatpilot.training.examples import MAX_OFFSET, Examples, human_labels
from splatpilot.training.labels import agent_labels, map_labels
from splatpilot.training.sight import Sight

REAL_SHARE = 0.4  # of the films. The rest are drawn straight into the view, as rollouts are


class Sightings(NamedTuple):
    """Stage 1's examples."""

    picture: Pixels
    past: Pixels
    speed: Floats
    agents: Floats
    map: Mask
    has_map: Mask


class Drive(NamedTuple):
    times: Floats
    s: Floats
    speeds: Floats
    poses: Floats


def rash_drive(scene: Scene, chance: Chance, rash: float) -> Drive:
    """Up to a crash, if there is one. At 0 it keeps the human's pace, and at 1 the speed that it began with."""
    path, times = scene.path, _times(scene, chance)
    start, speed = path.distance_at(times[0]), path.speed_at(times[0])
    s = np.maximum.accumulate((1 - rash) * path.distance_at(times) + rash * (start + speed * (times - times[0])))
    speeds = np.maximum((1 - rash) * path.speed_at(times) + rash * speed, 0)
    poses = path.pose(s, *_weave(scene, chance, s, widest=0.4))

    collisions = Collisions(scene)
    crashed = [collisions.touching(pose, time) is not None for pose, time in zip(poses, times, strict=True)]
    end = max([*crashed, True].index(True), 2)
    return Drive(times[:end], s[:end], speeds[:end], poses[:end])


def sightings(scene: Scene, chance: Chance) -> Sightings:
    """From a car that is slower or rasher than the human, since a policy in training will be both."""
    times, s, speeds, poses = rash_drive(scene, chance, chance.uniform(-0.15, 0.9) * chance.odds(0.7))
    sight = Sight(chance, real=chance.odds(REAL_SHARE))
    pictures = sight.pictures(scene, poses, times, in_a_row=True)
    agents = agent_labels(scene, poses[1:], times[1:], s[1:], sight.rays)
    has_map = np.full(len(agents), len(scene.map_points) > 0)
    return Sightings(pictures[1:], pictures[:-1], speeds[1:], agents, map_labels(scene, poses[1:]), has_map)


def demonstration(scene: Scene, chance: Chance, weaves: bool = True) -> Examples:
    """At the human's own pace. The past picture is from the same weaving line, so that motion tells no lies."""
    path, times = scene.path, _times(scene, chance)
    s, speed = path.distance_at(times), path.speed_at(times)
    offset, heading = _weave(scene, chance, s, widest=0.7) if weaves else (0 * s, 0 * s)
    sight = Sight(chance, real=chance.odds(REAL_SHARE))
    pictures = sight.pictures(scene, path.pose(s, offset, heading), times, in_a_row=True)

    command = np.array([COMMANDS.index(path.command_at(place)) for place in s])
    offsets = np.where(command[:, None] == np.arange(len(COMMANDS)), offset[:, None], np.nan)
    lateral, bend = human_labels(path, s, speed)
    longitudinal = path.distance_at(times + HORIZON) - s - speed * HORIZON
    longitudinal[(times < path.timing.time[0]) | (times + HORIZON > path.timing.time[-1])] = np.nan
    labels: tuple[Any, ...] = (speed, command, lateral, longitudinal, offsets, heading, bend)
    return Examples(pictures[1:], pictures[:-1], *(label[1:] for label in labels))


def _times(scene: Scene, chance: Chance) -> Floats:
    """One clip of the scene, and the picture before it."""
    start = chance.uniform(0, PAST_S) + scene.clip_start(chance, CLIP_S)
    return start + np.arange(-PAST_S, CLIP_S, PAST_S)


def _weave(scene: Scene, chance: Chance, s: Floats, widest: float) -> tuple[Floats, Floats]:
    """Offsets and headings along a line that a car could drive, seen by a camera that is turned a little."""
    wavelength = max(6 * float(scene.path.timing.speed.max()), 25.0) * chance.log_uniform(0.6, 2)
    width, waves, step = widest * chance.uniform(0.1, 1), chance.draw_waves(), 0.1
    here, further = (MAX_OFFSET * np.tanh(width * waves((s + on) / wavelength) / MAX_OFFSET) for on in (0, step))
    return here, np.arctan((further - here) / step) + chance.normal(0, 0.01)
