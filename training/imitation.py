"""The imitation loss: actions from the human, and the correction from the offsets that were chosen."""

from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn import functional

from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.sim.view import LANE_COMMANDS, MIRRORED_COMMANDS, PATH_POINTS, PATH_STEP
from splatpilot.training.actions import TO_ACCELERATION, Grid
from splatpilot.training.batches import joined, recoloured, rows_of
from splatpilot.training.bev import mirrored
from splatpilot.training.examples import Examples
from splatpilot.training.network import Correction, Network
from splatpilot.training.planner import Action, Planned, Tokens
from splatpilot.training.recipe import Recipe

# Each error's weight, and the size below which it counts as its square. Units say what the error does to the car.
ACTION_ERRORS = {"steer_m_s2": (1.0, 0.03), "pedal_m_s2": (1.0, 0.5)}
PATH_ERRORS = {"bend_m_s": (0.7 / PATH_POINTS, 0.03)}
CORRECTION_ERRORS = {
    "offset_m": (2.0, 0.03),
    "change_offset_m": (0.5, 0.03),
    "manoeuvre_offset_m": (2.0, 0.03),
    "drift_m_s": (1.5, 0.03),
}
NO_PATH_UNCERTAINTY = 1.0  # m, for a command that leads nowhere
RECOVERY = 1.0  # rad/s


class Lessons(NamedTuple):
    """`Examples` that have been through the frozen encoders. Of picture and image tokens, one has no columns."""

    picture: Tensor
    image: Tensor
    agents: Tensor
    map: Tensor
    speed: Tensor
    command: Tensor
    lateral: Tensor
    longitudinal: Tensor
    offset: Tensor
    heading: Tensor
    bend: Tensor

    @classmethod
    def of(cls, examples: Examples, network: Network, encoder_learns: bool) -> Self:
        device = next(network.parameters()).device
        picture, past, speed, *labels = map(torch.as_tensor, rows_of(joined([examples]), slice(None), device))
        nothing = torch.empty(len(speed), 0)
        seen = (picture, nothing) if encoder_learns else (nothing, network.encoder(picture))
        return rows_of(cls._make([*seen, *network.bev(picture, past, speed), speed, *labels]), slice(None))

    def steering_back(self) -> "Lessons":
        """With the way back to the path as the label, for a baseline that has no correction head to find it."""
        offset = self.offset.gather(1, self.command[:, None])[:, 0]
        spring = RECOVERY**2 * offset + 2 * RECOVERY * self.heading * self.speed.clamp(min=MIN_SPEED)
        return self._replace(lateral=self.lateral - spring / TO_ACCELERATION)

    def mirrored(self) -> "Lessons":
        agents, map_tokens = mirrored(self.agents, self.map)
        return self._replace(
            picture=self.picture.flip(2),
            agents=agents,
            map=map_tokens,
            command=self.command.new_tensor(MIRRORED_COMMANDS)[self.command],
            lateral=-self.lateral,
            offset=-self.offset[:, MIRRORED_COMMANDS],
            heading=-self.heading,
            bend=-self.bend,
        )


def imitation_loss(network: Network, batch: Lessons, recipe: Recipe, generator: torch.Generator) -> dict[str, Tensor]:
    """The loss, and each head's mean error. Pictures are recoloured, and half of all batches are mirrored."""
    image, settings = batch.image, recipe.imitation
    if settings.recovery:
        batch = batch.steering_back()
    if batch.picture.numel():
        batch = batch.mirrored() if torch.rand(1, generator=generator) < 0.5 else batch
        image = network.encoder(*recoloured(generator, batch.picture))
    dropped = torch.rand(len(image), generator=generator) < settings.map_dropout
    tokens = Tokens(image, batch.agents, batch.map).without_map(dropped)
    planned: Planned = network.planner(tokens, batch.speed, batch.command)
    correction: Correction = network.correction(image, batch.command)

    focal = focal_loss(network.lateral, planned.lateral, batch.lateral, batch.speed, settings.focal)
    focal += focal_loss(network.longitudinal, planned.longitudinal, batch.longitudinal, batch.speed, settings.focal)
    missed = (correction.offset.detach() - batch.offset).abs().clamp(max=NO_PATH_UNCERTAINTY)
    doubt = (correction.uncertainty - missed)[~missed.isnan()].square().sum() / (2 * len(image))
    terms = {"loss": settings.focal_weight * focal + recipe.correction * doubt, "focal": focal}
    beyond = network.lateral.misses(batch.lateral, batch.speed)
    terms["beyond_bins"] = (beyond | network.longitudinal.misses(batch.longitudinal, batch.speed)).float().mean()

    errors = _errors(planned, correction, batch)
    groups = (ACTION_ERRORS, settings.distance_weight), (PATH_ERRORS, 1.0), (CORRECTION_ERRORS, recipe.correction)
    for group, group_weight in groups:
        for name, (weight, knee) in group.items():
            error = errors[name][errors[name].isfinite()]
            total = functional.smooth_l1_loss(error, torch.zeros_like(error), beta=knee, reduction="sum")
            terms["loss"] = terms["loss"] + group_weight * weight * total / len(image)
            terms |= {name: error.abs().mean()} if len(error) else {}
    return terms


def focal_loss(grid: Grid, action: Action, displacement: Tensor, speed: Tensor, exponent: float) -> Tensor:
    """Cross-entropy if the exponent is 0. Examples with no label add nothing."""
    known = displacement.isfinite()
    logs = action.logits[known].log_softmax(dim=1)
    surprise = -logs * (1 - logs.exp()).clamp(min=1e-6) ** exponent
    return (grid.label(displacement[known], speed[known]) * surprise).sum() / len(known)


def _errors(planned: Planned, correction: Correction, batch: Lessons) -> dict[str, Tensor]:
    """Not finite where there is no label."""
    speed, lanes = batch.speed.clamp(min=MIN_SPEED), len(LANE_COMMANDS)
    distances = PATH_STEP * torch.arange(1, PATH_POINTS + 1, device=speed.device)
    in_reach = (1.5 * speed[:, None] / distances).clamp(max=1)  # a slow car need not know the road far ahead
    in_reach = in_reach * torch.where(batch.command < lanes, 1.0, 0.15)[:, None]
    offset = correction.offset - batch.offset
    return {
        "steer_m_s2": (planned.lateral.middle - batch.lateral) * TO_ACCELERATION,
        "pedal_m_s2": (planned.longitudinal.middle - batch.longitudinal) * TO_ACCELERATION,
        "bend_m_s": (planned.bend - batch.bend) * speed[:, None] * in_reach,
        "offset_m": offset[:, 0],
        "change_offset_m": offset[:, 1:lanes],
        "manoeuvre_offset_m": offset[:, lanes:],
        "drift_m_s": (correction.heading - batch.heading) * speed,
    }
