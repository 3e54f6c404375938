"""The planning head: a query for each axis reads the scene's tokens, and gives its actions and values."""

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
WIDTH, PEDAL_WIDTH, TOKEN_WIDTH, HEADS = 192, 128, 48, 4
STATE_SIZE, DESCRIBED_SIZE = 4 + len(COMMANDS), AGENT_SIZE + 5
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

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ask = nn.Linear(width, HEADS * TOKEN_WIDTH)
        self.take = nn.Linear(HEADS * TOKEN_WIDTH, width)
        self.gate = nn.Linear(width, 2 * width)
        self.give = nn.Linear(width, width)
        for layer in (self.take, self.give):
            nn.init.zeros_(layer.weight)

    def forward(self, plan: Tensor, tokens: Tensor, salience: Tensor) -> Tensor:
        queries = self.ask(_normalised(plan)).unflatten(1, (HEADS, -1))
        shares = (queries @ tokens.mT / TOKEN_WIDTH**0.5 + salience[:, None]).softmax(dim=2)
        plan = plan + self.take((shares @ tokens).flatten(1))
        value, gate = self.gate(_normalised(plan)).chunk(2, dim=1)
        return torch.add(plan, self.give(value * functional.silu(gate)))


class Decoder(nn.Module):
    """One axis's query, which attends to every token."""

    def __init__(self, width: int, agent_width: int) -> None:
        super().__init__()
        self.state = nn.Linear(STATE_SIZE, width)
        self.image, self.map = nn.Linear(IMAGE_SIZE, TOKEN_WIDTH), nn.Linear(MAP_SIZE, TOKEN_WIDTH)
        self.places = nn.Parameter(0.3 * torch.randn((IMAGE_TOKENS + RINGS) * TOKEN_WIDTH))
        self.agent_state = nn.Linear(width, agent_width)
        self.agent_in, self.agent_out = nn.Linear(DESCRIBED_SIZE, agent_width), nn.Linear(agent_width, TOKEN_WIDTH)
        self.layers = nn.ModuleList(DecoderLayer(width) for _ in range(2))

    def forward(self, tokens: Tokens, salience: Tensor, state: Tensor, start: Tensor | float = 0.0) -> Tensor:
        plan: Tensor = self.state(state)
        placed = torch.cat([self.image(tokens.image), self.map(tokens.map)], dim=1) + self.places.view(-1, TOKEN_WIDTH)
        agents = self.agent_in(tokens.agents) + self.agent_state(plan)[:, None]
        scene, plan = torch.cat([self.agent_out(functional.silu(agents)), placed], dim=1), plan + start
        for layer in self.layers:
            plan = layer(plan, scene, salience)
        return plan


class ActionHead(nn.Module):
    """A bell over the bins. Neighbouring bins share what they learn, so it needs fewer examples than free logits."""

    def __init__(self, width: int, grid: Grid) -> None:
        super().__init__()
        self.grid = grid
        self.answer = nn.Linear(width, 2 + grid.free * grid.bins)
        nn.init.zeros_(self.answer.weight)

    def forward(self, plan: Tensor, speed: Tensor, unit: Tensor | float) -> Action:
        answer = self.answer(plan)
        middle = answer[:, 0] * unit
        deviation = self.grid.spacing * (NARROWEST + functional.softplus(answer[:, 1:2] + 1))
        bell = -0.5 * ((self.grid.displacements(speed) - middle[:, None]) / deviation) ** 2
        return Action(bell + answer[:, 2:] if self.grid.free else bell, middle)


class Planner(nn.Module):
    """The two axes share no weights, so that learning to brake cannot disturb the steering."""

    slopes: Tensor

    def __init__(self, lateral: Grid, longitudinal: Grid) -> None:
        super().__init__()
        self.register_buffer("slopes", torch.tensor(RAY_EDGES[1:] + RAY_EDGES[:-1]).float() / -2, persistent=False)
        self.read = nn.Linear(IMAGE_TOKENS * IMAGE_SIZE, WIDTH)  # for steering, where a token lies is most of its news
        self.across, self.along = Decoder(WIDTH, TOKEN_WIDTH), Decoder(PEDAL_WIDTH, PEDAL_WIDTH)
        self.lateral, self.longitudinal = ActionHead(WIDTH, lateral), ActionHead(PEDAL_WIDTH, longitudinal)
        self.bend_answer = nn.Linear(WIDTH, PATH_POINTS)
        self.critic, self.value_answer = nn.Linear(WIDTH + PEDAL_WIDTH, WIDTH // 2), nn.Linear(WIDTH // 2, VALUES)
        for parameter in (self.bend_answer.weight, *self.value_answer.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, tokens: Tokens, speed: Tensor, command: Tensor) -> Planned:
        manoeuvre = command >= len(LANE_COMMANDS)  # in a lane change steer follows the lane, and the pilot adds a glide
        pace = speed.clamp(min=MIN_SPEED) / TYPICAL_SPEED
        speeds = torch.stack([4 * pace.log(), 2 * (1 / pace - 1), speed / 10, speed.clamp(max=6) / 2], dim=1)
        told = (command * manoeuvre)[:, None] == torch.arange(len(COMMANDS), device=command.device)
        state = torch.cat([speeds, 4.0 * told], dim=1)

        scene = Tokens(tokens.image, self._described(tokens.agents, speed), tokens.map.sigmoid().flatten(2))
        salience = functional.pad(functional.logsigmoid(Agents.of(tokens.agents).presence), (0, IMAGE_TOKENS + RINGS))
        across = self.across(scene, salience, state, self.read(tokens.image.flatten(1)))
        along = self.along(scene, salience, state)

        tighter = 1 + 4.0 * manoeuvre  # the factors bring each output near to one
        distances = PATH_STEP * torch.arange(1, PATH_POINTS + 1, device=speed.device)
        judged = torch.cat([_normalised(across.detach()), _normalised(along)], dim=1)
        return Planned(
            self.lateral(across, speed, pace * tighter / TO_ACCELERATION),
            self.longitudinal(along, speed, 1 / TO_ACCELERATION),
            self.value_answer(functional.silu(self.critic(judged))),
            0.004 * distances * tighter[:, None] * self.bend_answer(across),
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


def _normalised(plan: Tensor) -> Tensor:
    return functional.layer_norm(plan, plan.shape[1:])
