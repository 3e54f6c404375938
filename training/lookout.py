"""The lookout: whether a driver who holds their speed is about to run into something.

The planning head brakes for bends and doubts as well, so its wish to brake is not enough to warn on. A car that is two
seconds from impact grows by about two pixels between the two pictures. Seeing that takes a network with no other job.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.sim.evaluation.collisions import Collisions
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.scene import Scene
from splatpilot.sim.view import VIEW
from splatpilot.training.batches import recoloured
from splatpilot.training.demonstrations import rash_drive
from splatpilot.training.layers import Stage, brightness, roughly
from splatpilot.training.sight import NARROWEST, Sight

ROWS, COLUMNS = 32, 96  # of the view: the way ahead, from 11 m on
AHEAD = np.s_[:, :ROWS, (VIEW.width - COLUMNS) // 2 : (VIEW.width + COLUMNS) // 2]
HORIZONS = np.arange(1.0, 4.1, 0.25)  # s
FAMILIES = {"lead_braking": 4.0, "cruising": 4.0, "congestion": 1.0, "cut_in": 1.0, "pedestrians": 1.0}
HEEDLESS_SHARE, REAL_SHARE = 0.7, 0.9


class Approaches(NamedTuple):
    """The lookout's examples."""

    picture: Pixels  # only what is AHEAD
    past: Pixels
    speed: Floats
    impact: Floats  # [N, HORIZONS]: whether that speed, held along the path, has hit something by then; NaN if unknown


class Lookout(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.Sequential(Stage(6, 24, 0, kernel=4), Stage(24, 40, 1), Stage(40, 64, 1), Stage(64, 64, 0))
        self.read, self.pace = nn.Linear(64 * (ROWS // 16) * (COLUMNS // 16), 2 * 96), nn.Linear(1, 2 * 96)
        self.answer = nn.Linear(96, len(HORIZONS))
        nn.init.zeros_(self.answer.weight)

    def forward(self, picture: Tensor, past: Tensor, speed: Tensor) -> Tensor:
        """A logit of impact for each of HORIZONS, from pictures of what is AHEAD."""
        seen = roughly(self.stages, brightness(torch.cat([picture, past], dim=3))).flatten(1)
        value, gate = (self.read(seen) + self.pace(speed[:, None] / 10 - 1.5)).chunk(2, dim=1)
        return torch.as_tensor(self.answer(value * functional.silu(gate))) - 2


def danger(lookout: nn.Module, picture: Tensor, past: Tensor, speed: Tensor) -> Tensor:
    """The logit of an impact within the last of HORIZONS, from whole views. The others only help it to learn."""
    return torch.as_tensor(lookout(picture[AHEAD], past[AHEAD], speed))[:, -1]


def approaches(scene: Scene, chance: Chance) -> Approaches:
    drive = rash_drive(scene, chance, 1.0 if chance.odds(HEEDLESS_SHARE) else chance.uniform(0, 0.6))
    sight = Sight(chance, real=chance.odds(REAL_SHARE), widest=NARROWEST)
    pictures = sight.pictures(scene, drive.poses, drive.times, in_a_row=True)[AHEAD]

    steps, collisions = np.arange(0.25, HORIZONS[-1] + 0.1, 0.25), Collisions(scene)
    times, s = drive.times[1:, None] + steps, drive.s[1:, None] + drive.speeds[1:, None] * steps
    touching = np.reshape(
        [bool(collisions.touching(*each)) for each in zip(scene.path.pose(s.ravel()), times.ravel(), strict=True)],
        s.shape,
    )
    known = (times <= scene.actors.times[-1]) & (s <= scene.path.s[-1])
    hit = np.maximum.accumulate(touching & known, axis=1)
    impact = np.where(hit | known, hit, np.nan)[:, -len(HORIZONS) :]
    return Approaches(pictures[1:], pictures[:-1], drive.speeds[1:], impact)


def lookout_loss(lookout: nn.Module, batch: Approaches, generator: torch.Generator) -> Tensor:
    """Half of all batches are seen in a mirror."""
    picture, past, speed, impact = map(torch.as_tensor, batch)
    pictures = recoloured(generator, picture, past, swap_share=0.03)  # brake lamps are red
    if torch.rand(1, generator=generator) < 0.5:
        pictures = [each.flip(2) for each in pictures]
    known = impact.isfinite()
    return functional.binary_cross_entropy_with_logits(lookout(*pictures, speed)[known], impact[known])
