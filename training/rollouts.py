"""A worker's job in stage 3: drive some clips with sampled actions, and work out each step's advantages."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from splatpilot.calib.arrays import Floats
from splatpilot.calib.errors import InputError
from splatpilot.runtime.guidance import Guidance
from splatpilot.runtime.policy import Estimate
from splatpilot.sim.environment import PENALTIES, DrivingEnv, Observations
from splatpilot.sim.evaluation.bicycle import DEAD_TIME, LAG
from splatpilot.sim.evaluation.clip import Episode
from splatpilot.sim.roads.chance import Chance
from splatpilot.training.actions import TO_ACCELERATION, steer_of
from splatpilot.training.batches import as_arrays, joined
from splatpilot.training.checkpoint import named
from splatpilot.training.export import describe
from splatpilot.training.jobs import takes
from splatpilot.training.layers import folded
from splatpilot.training.network import Correction, Network
from splatpilot.training.planner import Planned
from splatpilot.training.recipe import PLACES_PER_JOB, Recipe
from splatpilot.training.reinforcement import Steps, advantages

ExtraReward = Callable[[Episode], tuple[float, float]]  # for the step just driven: the lateral and the longitudinal


def roll_out(seed: int, recipe: Recipe, device: str, network: Network) -> Steps:
    risky = {**recipe.scenes.families, "cruising": 0}
    places = (takes(seed + (place << 20), recipe, device, risky) for place in range(PLACES_PER_JOB))
    scenes, chance, settings = chain(*places), Chance(seed, 9), recipe.reinforcement
    count = PLACES_PER_JOB * recipe.scenes.takes
    env = DrivingEnv(count, lambda _: next(scenes), autoreset=False, margin=settings.margin)
    seen, _ = env.reset(seed=seed)
    if all(episode.over for episode in env.episodes):
        raise InputError("in some of the saved scenes, the human's car touches something from the start")
    agent = Agent(folded(network.to(device)), recipe, chance, count)
    counted = np.array([event in settings.rewards for event in PENALTIES])
    extras: list[ExtraReward] = [named(name) for name in settings.extra_rewards]

    rewards: list[list[Floats]] = [[] for _ in env.episodes]
    while driving := [n for n, episode in enumerate(env.episodes) if not episode.over]:
        seen, _, _, _, info = env.step(agent.act(seen, driving, env.episodes[driving[0]].now))
        for n in driving:
            extra = np.sum([(0.0, 0.0), *(reward(env.episodes[n]) for reward in extras)], axis=0)
            rewards[n].append(np.concatenate([info["penalties"][n] * counted, extra]))

    clips = []
    for episode, steps, earned, end in zip(env.episodes, agent.clips(), rewards, agent.values(seen), strict=True):
        if not earned:  # a saved scene in which the car touches something from the start
            continue
        # An event that costs nothing only cuts the clip short, or it would be a way out of the other costs.
        values = np.vstack([steps.value_target, end * (episode.event not in settings.rewards)])
        advantage = torch.from_numpy(advantages(np.array(earned), values, settings.gamma, settings.lambda_))
        side = torch.tensor([float(episode.side * (event is episode.event)) for event in PENALTIES])
        last = torch.arange(len(earned)) == len(earned) - 1
        target, sides = steps.value_target + advantage, side.expand(len(earned), -1)
        clips.append(steps._replace(advantage=advantage, value_target=target, side=sides, last=last))
    return as_arrays(joined(clips))


def outcomes(steps: Steps) -> dict[str, float]:
    """How the clips ended."""
    endings = steps.side[steps.last].abs().mean(dim=0).tolist()
    shares = {f"rollouts/{event}": share for event, share in zip(PENALTIES, endings, strict=True)}
    return shares | {"rollouts/speed": float(steps.speed.mean()), "rollouts/steps": len(steps.last)}


class Agent:
    """Drives several clips at once as the car would, but for sampling its actions, and remembers what it did."""

    def __init__(self, network: Network, recipe: Recipe, chance: Chance, count: int) -> None:
        self._network, self._keeps_pictures = network, recipe.reinforcement.encoder_learns
        self._device = next(network.parameters()).device
        self._generator = torch.Generator().manual_seed(chance.seed())
        self._mapless = torch.from_numpy(chance.random(count) < recipe.imitation.map_dropout)
        self._description = describe("")
        self._guides = [Guidance(self._description, float(recipe.correction), DEAD_TIME + LAG) for _ in range(count)]
        self._steps: list[Steps] = []
        self._owners: list[int] = []

    def act(self, seen: Observations, rows: list[int], now: float) -> Floats:
        network, (steps, planned) = self._network, self._think(seen, rows)
        logs = [action.logits.log_softmax(dim=1).cpu() for action in (planned.lateral, planned.longitudinal)]
        bins = [torch.multinomial(log.exp(), 1, generator=self._generator) for log in logs]
        lateral, longitudinal = (
            grid.displacements(steps.speed.cpu()).gather(1, chosen)[:, 0]
            for grid, chosen in zip((network.lateral, network.longitudinal), bins, strict=True)
        )
        correction: Correction = network.correction(steps.image, steps.command)
        steer, pedal = steer_of(lateral, steps.speed.cpu()), longitudinal * TO_ACCELERATION
        outputs = steer, correction.offset, correction.heading, correction.uncertainty, planned.bend, pedal, 0 * pedal
        estimates = zip(*(output.cpu().numpy() for output in outputs), strict=True)

        actions = np.zeros((len(self._guides), 2))
        for n, estimate in zip(rows, estimates, strict=True):
            command = self._description.commands[seen["command"][n]]
            plan = self._guides[n].step(Estimate(*estimate), float(seen["speed"][n]), now, command)
            actions[n] = plan.curvature, plan.acceleration

        chosen = torch.cat([log.gather(1, chosen) for log, chosen in zip(logs, bins, strict=True)], dim=1)
        unwanted = {"image" if self._keeps_pictures else "picture": steps.last}
        steps = steps._replace(action=torch.cat(bins, dim=1), log_probability=chosen, **unwanted)
        self._steps.append(Steps(*(column.cpu() for column in steps)))
        self._owners += rows
        return actions

    def values(self, seen: Observations) -> Floats:
        return self._think(seen, list(range(len(self._guides))))[1].values.cpu().numpy()

    def clips(self) -> Iterator[Steps]:
        """Each one's steps so far, with the critic's values in place of their targets."""
        steps, owners = joined(self._steps), torch.tensor(self._owners)
        return (Steps(*(column[owners == n] for column in steps)) for n in range(len(self._guides)))

    def _think(self, seen: Observations, rows: list[int]) -> tuple[Steps, Planned]:
        picture, past, speed, command = (
            torch.from_numpy(seen[name][rows]).to(self._device) for name in ("picture", "past", "speed", "command")
        )
        tokens = self._network.tokens(picture, past, speed).without_map(self._mapless[rows])
        planned: Planned = self._network.planner(tokens, speed, command)
        blank: Tensor = torch.empty(len(rows), 0)
        return Steps(picture, *tokens, speed, command, blank, blank, blank, planned.values, blank, blank), planned
