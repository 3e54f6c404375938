"""The planning head: one query reads the scene's tokens, and gives the two action distributions and the values."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.sim.view import COMMANDS, LANE_COMMANDS, PATH_POINTS, PATH_STEP, VIEW
from splatpilot.training.actions import TO_ACCELERATION, Grid
from splatpilot.training.bev import AGENT_SIZE, MAP_SIZE, Agents
from splatpilot.training.labels import RAY_EDGES, RINGS

IMAGE_TOKENS, IMAGE_SIZE = (VIEW.height // 16) * (VIEW.width // 16), 24
WIDTH, TOKEN_WIDTH, HEADS = 192, 48, 4
TYPICAL_SPEED = 18.0  # m/s
NARROWEST = 0.6  # bins: the least deviation at which a bell's mean is still its middle
VALUES = 6  # one for each penalty, and one for each axis's extra rewards


class Tokens(NamedTuple):
    image: Tensor  # [N, IMAGE_TOKENS, IMAGE_SIZE]
    agents: Tensor  # [N, RAYS, AGENT_SIZE]
    map: Tensor  # [N, RINGS, MAP_RAYS, MAP_FEATURES], as logits

    def without_map(self, rows: Tensor) -> "Tokens":
        """The map tokens of the rows that are marked say that there is no line anywhere."""
        return self._replace(map=self.map.masked_fill(rows[:, None, None, None].to(self.map.device), -100.0))


class Action(NamedTuple):
    logits: Tensor  # [N, bins]
    middle: Tensor  # m: the displacement that the distribution is built around


class Planned(NamedTuple):
    lateral: Action
    longitudinal: Action
    values: Tensor  # [N, VALUES]
    bend: Tensor  # [N, PATH_POINTS] rad


class DecoderLayer(nn.Module):
    """Attention and a gated feed-forward step. With one query, the keys' and values' weights fold into its own."""

    def __init__(self) -> None:
        super().__init__()
        self.ask = nn.Linear(WIDTH, HEADS * TOKEN_WIDTH)
        self.take = nn.Linear(HEADS * TOKEN_WIDTH, WIDTH)
        self.gate = nn.Linear(WIDTH, 2 * WIDTH)
        self.give = nn.Linear(WIDTH, WIDTH)
        for layer in (self.take, self.give):
            nn.init.zeros_(layer.weight)

    def forward(self, plan: Tensor, tokens: Tensor, salience: Tensor) -> Tensor:
        queries = self.ask(functional.layer_norm(plan, (WIDTH,))).unflatten(1, (HEADS, -1))
        shares = (queries @ tokens.mT / TOKEN_WIDTH**0.5 + salience[:, None]).softmax(dim=2)
        plan = plan + self.take((shares @ tokens).flatten(1))
        value, gate = self.gate(functional.layer_norm(plan, (WIDTH,))).chunk(2, dim=1)
        return torch.add(plan, self.give(value * functional.silu(gate)))


class ActionHead(nn.Module):
    """A bell over the bins. Neighbouring bins share what they learn, so it needs fewer examples than free logits."""

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.grid = grid
        self.answer = nn.Linear(WIDTH, 2 + grid.free * grid.bins)
        nn.init.zeros_(self.answer.weight)

    def forward(self, plan: Tensor, speed: Tensor, unit: Tensor | float) -> Action:
        answer = self.answer(plan)
        middle = answer[:, 0] * unit
        deviation = self.grid.spacing * (NARROWEST + functional.softplus(answer[:, 1:2] + 1))
        bell = -0.5 * ((self.grid.displacements(speed) - middle[:, None]) / deviation) ** 2
        return Action(bell + answer[:, 2:] if self.grid.free else bell, middle)


class Planner(nn.Module):
    slopes: Tensor

    def __init__(self, lateral: Grid, longitudinal: Grid) -> None:
        super().__init__()
        self.register_buffer("slopes", torch.tensor(RAY_EDGES[1:] + RAY_EDGES[:-1]).float() / -2, persistent=False)
        self.state = nn.Linear(4 + len(COMMANDS), WIDTH)
        self.read = nn.Linear(IMAGE_TOKENS * IMAGE_SIZE, WIDTH)  # where a token lies is most of what it says
        self.image, self.map = nn.Linear(IMAGE_SIZE, TOKEN_WIDTH), nn.Linear(MAP_SIZE, TOKEN_WIDTH)
        self.places = nn.Parameter(0.3 * torch.randn((IMAGE_TOKENS + RINGS) * TOKEN_WIDTH))
        self.agent_state = nn.Linear(WIDTH, 2 * TOKEN_WIDTH)
        self.agent_in = nn.Linear(AGENT_SIZE + 5, 2 * TOKEN_WIDTH)
        self.agent_out = nn.Linear(2 * TOKEN_WIDTH, TOKEN_WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(2))
        self.lateral, self.longitudinal = ActionHead(lateral), ActionHead(longitudinal)
        self.bend_answer = nn.Linear(WIDTH, PATH_POINTS)
        self.critic, self.value_answer = nn.Linear(WIDTH, WIDTH // 2), nn.Linear(WIDTH // 2, VALUES)
        for parameter in (self.bend_answer.weight, *self.value_answer.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, tokens: Tokens, speed: Tensor, command: Tensor) -> Planned:
        manoeuvre = command >= len(LANE_COMMANDS)  # in a lane change steer follows the lane, and the pilot adds a glide
        pace = speed.clamp(min=MIN_SPEED) / TYPICAL_SPEED
        speeds = torch.stack([4 * pace.log(), 2 * (1 / pace - 1), speed / 10, speed.clamp(max=6) / 2], dim=1)
        told = (command * manoeuvre)[:, None] == torch.arange(len(COMMANDS), device=command.device)
        state = self.state(torch.cat([speeds, 4.0 * told], dim=1))

        map_tokens = tokens.map.sigmoid().flatten(2)
        placed = torch.cat([self.image(tokens.image), self.map(map_tokens)], dim=1) + self.places.view(-1, TOKEN_WIDTH)
        agents = self.agent_in(self._described(tokens.agents, speed)) + self.agent_state(state)[:, None]
        scene = torch.cat([self.agent_out(functional.silu(agents)), placed], dim=1)
        salience = functional.pad(functional.logsigmoid(Agents.of(tokens.agents).presence), (0, placed.shape[1]))

        plan = self.read(tokens.image.flatten(1)) + state
        for layer in self.layers:
            plan = layer(plan, scene, salience)

        tighter = 1 + 4.0 * manoeuvre  # the factors bring each output near to one
        distances = PATH_STEP * torch.arange(1, PATH_POINTS + 1, device=speed.device)
        return Planned(
            self.lateral(plan, speed, pace * tighter / TO_ACCELERATION),
            self.longitudinal(plan, speed, 1 / TO_ACCELERATION),
            self.value_answer(functional.silu(self.critic(functional.layer_norm(plan, (WIDTH,))))),
            0.004 * distances * tighter[:, None] * self.bend_answer(plan),
        )

    def _described(self, tokens: Tensor, speed: Tensor) -> Tensor:
        """Each agent token, with what follows from it by plain geometry."""
        agents = Agents.of(tokens)
        ahead = 20 * (-agents.nearness).clamp(-3, 2).exp()
        closing = speed[:, None] - 10 * agents.forward
        derived = (
            agents.presence.sigmoid() * 2,
            (ahead * self.slopes / 3).clamp(-4, 4),
            (-(agents.aside**2)).exp() * 2,
            (speed[:, None] / ahead).clamp(max=4),
            (closing.relu() ** 2 / (2 * (ahead - 3).clamp(min=1))).log1p(),
        )
        known, roles = tokens[..., 1 : len(agents)], tokens[..., len(agents) :].softmax(dim=2)
        return torch.cat([known, roles, torch.stack([self.slopes.expand_as(ahead), *derived], dim=2)], dim=2)
