"""The policy network: RAD's encoders and planning head, and a correction head that reads image tokens alone."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from splatpilot.sim.view import COMMANDS, LANE_COMMANDS
from splatpilot.training.actions import Grid
from splatpilot.training.bev import BevEncoder
from splatpilot.training.layers import Conv, Stage, brightness, roughly
from splatpilot.training.lookout import Lookout
from splatpilot.training.planner import IMAGE_SIZE, IMAGE_TOKENS, WIDTH, Planner, Tokens

TYPICAL_CHANGE = 3.0  # m from a camera to the path that a lane change leads to
SIDES = [LANE_COMMANDS.get(command, 0) for command in COMMANDS]


class Correction(NamedTuple):
    """Where the car is, against the path that each command leads to."""

    offset: Tensor  # [N, COMMANDS] m
    uncertainty: Tensor  # [N, COMMANDS] m
    heading: Tensor  # [N] rad, for the command that was given


class ImageEncoder(nn.Module):
    """[N, H, W, 3] pictures, from 0 to 255, to image tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.Sequential(
            Stage(3, 32, 1, kernel=6, stride=4), Stage(32, 64, 1), Stage(64, 96, 2), Conv(96, IMAGE_SIZE, kernel=1)
        )

    def forward(self, picture: Tensor) -> Tensor:
        return roughly(self.stages, brightness(picture)).flatten(2).transpose(1, 2)


class CorrectionHead(nn.Module):
    """Answers for every command at once. The one that was given only picks among the answers."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Linear(IMAGE_TOKENS * IMAGE_SIZE, WIDTH)
        self.gate = nn.Linear(WIDTH, 2 * WIDTH)
        self.answer = nn.Linear(2 * WIDTH, 3 * len(COMMANDS))
        nn.init.zeros_(self.answer.weight)

    def forward(self, image: Tensor, command: Tensor) -> Correction:
        summary = self.read(image.flatten(1))
        value, gate = self.gate(functional.silu(summary)).chunk(2, dim=1)
        offset, doubt, heading = self.answer(torch.cat([summary, value * functional.silu(gate)], dim=1)).chunk(3, dim=1)
        manoeuvre = command >= len(LANE_COMMANDS)  # lanes side by side share their heading
        return Correction(
            offset=0.5 * offset - TYPICAL_CHANGE * offset.new_tensor(SIDES),
            uncertainty=0.1 * functional.softplus(doubt),
            heading=(0.03 + 0.07 * manoeuvre) * heading.gather(1, (command * manoeuvre)[:, None])[:, 0],
        )


class Network(nn.Module):
    """A recipe may name a subclass, which can replace any of the five parts with one that gives the same outputs."""

    STEERING: tuple[str, ...] = ("planner.read.", "planner.across.", "planner.lateral.", "planner.bend_answer.")

    def __init__(self, lateral: Grid, longitudinal: Grid) -> None:
        super().__init__()
        self.lateral, self.longitudinal = lateral, longitudinal
        self.bev: nn.Module = BevEncoder()
        self.encoder: nn.Module = ImageEncoder()
        self.planner: nn.Module = Planner(lateral, longitudinal)
        self.correction: nn.Module = CorrectionHead()
        self.lookout: nn.Module = Lookout()

    def tokens(self, picture: Tensor, past: Tensor, speed: Tensor) -> Tokens:
        return Tokens(self.encoder(picture), *self.bev(picture, past, speed))
