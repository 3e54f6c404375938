"""Training examples: pictures from known offsets beside the human's path.

The labels use the paths that the human drove and the offset that was chosen, and nothing of the road's layout.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats, Ints, Pixels
from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.sim.path import HumanPath
from splatpilot.sim.roads import KINDS, generate_road
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.scene import NewRenderer, Scene
from splatpilot.sim.splats import Rasteriser
from splatpilot.sim.view import COMMANDS, HORIZON, LANE_COMMANDS, PATH_POINTS, PATH_STEP
from splatpilot.training.sight import Sight, ruined

KIND_SHARES = {"highway": 3.0, "country": 2.5, "town": 3.0, "unmarked": 2.0, "dirt": 1.0}
EXIT_KIND_SHARES = {"highway": 4.0, "country": 1.0}
ROAD_M = 300.0
MAX_OFFSET = 1.25  # m
RUINED_SHARE = 0.015
CHANGING_SHARE = 0.2  # of a road's pictures are taken between two of the human's paths, where it has two

# Shares of the way from one path to the next. A picture looks the same a whole path along, so no range may span one.
FOLLOW_REACH, CHANGE_FROM, CHANGE_TO = 0.4, -0.2, 0.72


class Examples(NamedTuple):
    """A label is NaN where it is not known."""

    picture: Pixels  # [N, H, W, 3], in the model's view
    past: Pixels  # PAST_S earlier, or the same picture, as when a pilot has just started
    speed: Floats
    command: Ints
    lateral: Floats  # m that the human moved left in HORIZON, from the nearest point of their path
    longitudinal: Floats  # m that they went in HORIZON, beyond what coasting would have
    offset: Floats  # [N, COMMANDS] m left of the path that each leads to: NaN if unclear, and inf if there is none
    heading: Floats
    bend: Floats  # [N, PATH_POINTS]


def road_examples(
    seed: int, count: int, at_exit: bool = False, weaves: bool = True, renderer: NewRenderer = Rasteriser
) -> Examples:
    """`count` examples from one new road, seen by one new camera, and if asked all from around an exit."""
    chance = Chance(seed)
    kind = chance.pick(EXIT_KIND_SHARES if at_exit else KIND_SHARES)
    # Any road may be slow and twisting, or fast, and bends go past what the car will be asked to drive.
    cruise = chance.uniform(*KINDS[kind].speeds)
    if chance.odds(0.1 if at_exit else 0.45):
        cruise = chance.log_uniform(6.5, min(1.6 * KINDS[kind].speeds[1], 40))
    hardest, exit_at = chance.uniform(0.8, 2.7), chance.uniform(2, 8) * cruise if at_exit else None
    start, end = (0, ROAD_M) if exit_at is None else (exit_at - 1.7 * cruise, exit_at + 2.7 * cruise)
    scene = generate_road(kind, seed, end / cruise, speed=cruise, hardest_bend=hardest, exit_at=exit_at)
    scene = replace(scene, renderer=renderer)

    s = chance.uniform(start, end, count)
    far_out = chance.random(count) < 0.5
    offset = np.where(far_out, chance.uniform(-1, 1, count), np.clip(chance.normal(0, 0.25, count), -1, 1)) * MAX_OFFSET
    if scene.beside:
        changing = chance.random(count) < CHANGING_SHARE
        gap = scene.path.gap(scene.beside[chance.pick(dict.fromkeys(scene.beside, 1.0))], s)
        offset = np.where(changing, chance.uniform(0.25, 0.8, count) * gap, offset)
    heading = chance.normal(0, 0.012 + 0.22 / cruise, count) * np.where(chance.random(count) < 0.25, 2, 1)
    offset, heading = offset * weaves, heading * weaves

    views = Sight(chance).pictures(scene, scene.path.pose(s, offset, heading), scene.path.at(s).time)
    speed = cruise * np.exp(chance.uniform(-0.3, 0.15, count))
    (lateral, bend), offsets = human_labels(scene.path, s, speed), offset_labels(scene, s, offset)
    for row in np.flatnonzero(chance.random(count) < RUINED_SHARE):
        views[row], offsets[row] = ruined(chance, views[row]), np.inf
        lateral[row] = heading[row] = bend[row] = np.nan
    return Examples(views, views, speed, np.zeros(count, int), lateral, np.full(count, np.nan), offsets, heading, bend)


def human_labels(path: HumanPath, s: Floats, speed: Floats) -> tuple[Floats, Floats]:
    """Where the human went on from `s`. Never a way back to the path: that is the correction's job."""
    ahead = path.at(s[:, None] + PATH_STEP * np.arange(PATH_POINTS + 1)).heading
    return path.displacement(s, np.maximum(speed, MIN_SPEED) * HORIZON), ahead[:, 1:] - ahead[:, :1]


def offset_labels(scene: Scene, s: Floats, offset: Floats) -> Floats:
    """For a camera `offset` m left of the human, its offset from the path that each command would lead to."""
    labels = {side: np.where(np.abs(offset) < 0.6, np.inf, np.nan) for side in LANE_COMMANDS.values()}
    labels[0] = np.where(np.abs(offset) <= MAX_OFFSET, offset, np.nan)
    for side, other in scene.beside.items():
        gap = scene.path.gap(other, s)
        there, back = offset / gap, 1 - offset / gap
        labels[0] = np.select([np.abs(there) < FOLLOW_REACH, back < FOLLOW_REACH], [offset, offset - gap], labels[0])
        labels[side] = np.where((there > CHANGE_FROM) & (there < CHANGE_TO), offset - gap, labels[side])
        labels[side][np.isinf(labels[side])] = np.nan
        labels[-side] = np.where(back < CHANGE_TO, offset, labels[-side])
    return np.column_stack([*labels.values(), np.full((len(s), len(COMMANDS) - len(labels)), np.nan)])
