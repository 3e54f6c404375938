"""Stage 3's objectives: decoupled GAE and PPO for the two axes, and the four auxiliary objectives."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from splatpilot.calib.arrays import Floats
from splatpilot.sim.environment import PENALTIES
from splatpilot.training.actions import TO_ACCELERATION
from splatpilot.training.network import Network
from splatpilot.training.planner import Planned, Tokens
from splatpilot.training.recipe import Reinforcement

LATERAL, LONGITUDINAL = 0, 1
LEAST_SURPRISE = 0.03

# Each stream of rewards has its own value, and feeds one axis: the four penalties, then the extra rewards.
AXIS_OF_STREAM = (LONGITUDINAL, LATERAL, LATERAL, LATERAL, LATERAL, LONGITUDINAL)


class Steps(NamedTuple):
    """From rollouts. Of picture and image tokens, one has no columns."""

    picture: Tensor
    image: Tensor
    agents: Tensor
    map: Tensor
    speed: Tensor
    command: Tensor
    action: Tensor  # [N, axes]: the bins that were sampled
    log_probability: Tensor  # [N, axes], of those when they were
    advantage: Tensor  # [N, streams]
    value_target: Tensor  # [N, streams]
    side: Tensor  # [N, PENALTIES]: the paper's f for the event that ended this step's clip, and else 0
    last: Tensor  # of its clip


def advantages(rewards: Floats, values: Floats, gamma: float, lambda_: float) -> Floats:
    """GAE for [T, streams] rewards. `values` has one more row: 0 after an event, and the critic's at the time limit."""
    errors = rewards + gamma * values[1:] - values[:-1]
    for step in reversed(range(len(errors) - 1)):
        errors[step] += gamma * lambda_ * errors[step + 1]
    return np.asarray(errors)


def surprise(steps: Steps) -> Any:
    """The odds at which steps are learned from. Nearly all are uneventful, and would fill a batch."""
    return abs(steps.advantage).sum(1) + LEAST_SURPRISE


def reinforcement_loss(network: Network, steps: Steps, settings: Reinforcement) -> dict[str, Tensor]:
    """For steps that were drawn by their `surprise`."""
    planned = _planned(network, steps)
    logits = planned.lateral.logits, planned.longitudinal.logits
    return objectives(logits, planned.values, steps, settings, 1 / surprise(steps))


def smoothness_loss(network: Network, pairs: Steps) -> Tensor:
    """How much the pedals move from one step to the next, m/s^2. Without it, noise in the pictures shakes the car."""
    pedal = _planned(network, pairs).longitudinal.middle * TO_ACCELERATION
    return ((pedal[1::2] - pedal[::2]).abs() * ~pairs.last[::2]).mean()


def _planned(network: Network, steps: Steps) -> Planned:
    image = network.encoder(steps.picture) if steps.picture.numel() else steps.image
    planned: Planned = network.planner(Tokens(image, steps.agents, steps.map), steps.speed, steps.command)
    return planned


def objectives(
    logits: tuple[Tensor, Tensor], values: Tensor, steps: Steps, settings: Reinforcement, weights: Tensor
) -> dict[str, Tensor]:
    """The loss to minimise, and its parts."""
    shares = weights / weights.sum()
    (ppo, auxiliary), clipped = values.new_zeros(2), {}
    for axis, clip in ((LATERAL, settings.lateral_clip), (LONGITUDINAL, settings.longitudinal_clip)):
        logs, action = logits[axis].log_softmax(dim=1), steps.action[:, axis, None]
        ratio = (logs.gather(1, action)[:, 0] - steps.log_probability[:, axis]).clamp(max=5).exp()
        streams = [stream for stream, feeds in enumerate(AXIS_OF_STREAM) if feeds == axis]
        advantage = steps.advantage[:, streams].sum(dim=1)
        ppo = ppo + torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage) @ shares

        # Lower bins brake, or go right: which is the way out of an event that is ahead, or to the left.
        lower_less_higher = (logs.exp() * (action - torch.arange(logs.shape[1], device=logs.device)).sign()).sum(dim=1)
        trusted = (ratio - 1).abs() <= clip
        for stream, event in enumerate(PENALTIES):
            if stream in streams and event in settings.auxiliary:
                blame = steps.advantage[:, stream].clamp(max=0)  # a step that did well must not push the other way
                auxiliary = auxiliary + (blame * steps.side[:, stream] * lower_less_higher * trusted) @ shares
        clipped[f"clipped_{'lateral' if axis == LATERAL else 'longitudinal'}"] = (~trusted).float() @ shares

    value = 0.5 * (values - steps.value_target).square().sum(dim=1) @ shares
    loss = -settings.ppo_weight * ppo + settings.auxiliary_weight * auxiliary + settings.value_weight * value
    return {"loss": loss, "ppo": ppo, "auxiliary": auxiliary, "value": value, **clipped}
