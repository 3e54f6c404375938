"""The bird's-eye-view encoder: two pictures in, agent and map tokens out.

The view from above is polar, so each column of the picture is lifted into one ray of it. Tokens hold only what stage 1
has labels for, which makes them cheap to keep and easy to mirror.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from splatpilot.sim.actors import Role
from splatpilot.sim.scene import MAP_FEATURES
from splatpilot.training.batches import GREY
from splatpilot.training.labels import MAP_RAYS, RAYS, RINGS
from splatpilot.training.layers import Conv, Stage, brightness, roughly

ROWS = 48  # of the view. Many dashcams see only bonnet below them
CELL, RAY = 16, 128  # numbers for each
ROLES = int(Role.TRIM)


class Agents(NamedTuple):
    """For each ray, the first road user that it meets. Units are chosen to keep the numbers near to one."""

    presence: Tensor  # a logit
    nearness: Tensor  # log(20 m / the distance ahead)
    aside: Tensor  # 2 m left of our lane's middle
    approach: Tensor  # the share of the distance that closes in 2 s
    forward: Tensor  # 10 m/s
    sideways: Tensor  # m/s
    acceleration: Tensor  # 3 m/s^2
    facing: Tensor  # 1 with us, -1 against us

    @classmethod
    def of(cls, tokens: Tensor) -> "Agents":
        """A token is these fields, and then a logit for each role."""
        return cls(*tokens[..., : len(cls._fields)].unbind(dim=-1))


AGENT_SIZE, MAP_SIZE = len(Agents._fields) + ROLES, MAP_RAYS * len(MAP_FEATURES)
MIRROR = [-1.0 if name in ("aside", "sideways") else 1.0 for name in Agents._fields] + [1.0] * ROLES


def mirrored(agents: Tensor, map_tokens: Tensor) -> tuple[Tensor, Tensor]:
    return agents.flip(1) * agents.new_tensor(MIRROR), map_tokens.flip(2)


class BevEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(Stage(4, 16, 0, kernel=4), Stage(16, 32, 0, kernel=4), Stage(32, 48, 1))
        self.coarse = Stage(48, 64, 1)
        self.lift = nn.Linear(48 * ROWS // 8, RINGS * CELL)
        self.lift_coarse = nn.Linear(64 * ROWS // 16, RINGS * CELL)
        self.context = nn.Linear(64 * ROWS // 16 * MAP_RAYS // 2, 32)
        self.spread = nn.Linear(32 + 1, RINGS * CELL)
        self.column = nn.Parameter(torch.zeros(MAP_RAYS * RINGS * CELL))
        self.above = nn.Sequential(Conv(CELL, 2 * CELL), nn.ReLU(inplace=True), Conv(2 * CELL, CELL))
        self.map_answer = nn.Linear(CELL, len(MAP_FEATURES))
        self.ray = nn.Linear(RINGS * CELL, 2 * RAY)
        self.agent_answer = nn.Linear(RAY + RINGS * CELL, RAYS // MAP_RAYS * AGENT_SIZE)
        nn.init.zeros_(self.agent_answer.weight)

    def forward(self, picture: Tensor, past: Tensor, speed: Tensor) -> tuple[Tensor, Tensor]:
        """Agent tokens [N, RAYS, AGENT_SIZE], and map tokens [N, RINGS, MAP_RAYS, MAP_FEATURES] as logits."""
        now, before = picture[:, :ROWS].float(), past[:, :ROWS].float()
        fine = roughly(self.fine, brightness(torch.cat([now, before @ before.new_tensor(GREY)[:, None]], dim=3)))
        coarse = _columns(roughly(self.coarse, fine))
        context = torch.cat([functional.silu(self.context(coarse.flatten(1))), speed[:, None] / 10 - 1], dim=1)
        rays = self.lift(_columns(fine)) + self.lift_coarse(coarse).repeat_interleave(2, dim=1)
        rays = rays + self.spread(context)[:, None] + self.column.view(MAP_RAYS, -1)

        cells = rays.unflatten(2, (RINGS, CELL))
        cells = cells + roughly(self.above, functional.relu(cells).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        value, gate = self.ray(cells.flatten(2)).chunk(2, dim=2)
        agents = self.agent_answer(torch.cat([cells.flatten(2), value * functional.silu(gate)], dim=2))
        return agents.reshape(-1, RAYS, AGENT_SIZE), self.map_answer(cells).transpose(1, 2)


def _columns(features: Tensor) -> Tensor:
    """[N, C, H, W] to [N, W, H * C]."""
    return features.permute(0, 3, 2, 1).flatten(2)
