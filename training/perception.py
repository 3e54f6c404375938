"""Stage 1's loss, which is the only place where labels of the map and of other road users enter training."""

import torch
from torch import Tensor
from torch.nn import functional

from splatpilot.training.batches import recoloured
from splatpilot.training.bev import ROWS, Agents, mirrored
from splatpilot.training.demonstrations import Sightings
from splatpilot.training.labels import NOBODY
from splatpilot.training.network import Network

WEIGHTS = Agents(*torch.tensor([3.0, 3.0, 0.8, 1.5, 0.8, 0.5, 0.5, 0.2]))
ROLE_WEIGHT, MAP_WEIGHT = 0.3, 0.5
MAX_ASIDE = 7.0  # m


def perception_loss(network: Network, batch: Sightings, generator: torch.Generator) -> dict[str, Tensor]:
    """The loss, and its parts. Half of all batches are seen in a mirror."""
    picture, past, speed, labels, cells, has_map = map(torch.as_tensor, batch)
    picture, past = recoloured(generator, picture[:, :ROWS], past[:, :ROWS], swap_share=0.03)  # brake lamps are red
    if torch.rand(1, generator=generator) < 0.5:
        agents, map_logits = mirrored(*network.bev(picture.flip(2), past.flip(2), speed))
    else:
        agents, map_logits = network.bev(picture, past, speed)

    role, ahead, aside, forward, sideways, acceleration, facing, rays = labels.unbind(dim=2)
    present, seen = role != NOBODY, Agents.of(agents)
    # Those near to our way count most, and a near one no more for filling many rays.
    care = present * (0.3 + (-((aside.nan_to_num(2.0) / 3) ** 2)).exp()) * (30 / ahead).clamp(max=1) / rays**0.6
    care = care / care.sum().clamp(min=1e-6)
    wanted = Agents(
        presence=present.float(),
        nearness=(20 / ahead).log(),
        aside=aside.clamp(-MAX_ASIDE, MAX_ASIDE) / 2,
        approach=2 * (speed[:, None] - forward) / ahead.clamp(min=8),
        forward=forward / 10,
        sideways=sideways.clamp(-3, 3),
        acceleration=acceleration / 3,
        facing=facing,
    )
    errors = {"presence": functional.binary_cross_entropy_with_logits(seen.presence, wanted.presence)}
    for name, guess, truth in list(zip(Agents._fields, seen, wanted, strict=True))[1:]:
        error = functional.smooth_l1_loss(guess, truth.nan_to_num(), beta=0.05, reduction="none")
        errors[name] = (error * care * truth.isfinite()).sum()
    loss = sum(weight * errors[name] for name, weight in zip(Agents._fields, WEIGHTS, strict=True))

    roles = functional.cross_entropy(agents[..., len(seen) :].mT, role.long().clamp(min=0), reduction="none")
    lines = functional.binary_cross_entropy_with_logits(map_logits, cells.float(), reduction="none")
    errors |= {"role": (roles * care).sum(), "map": (lines.mean(dim=(1, 2, 3)) * has_map).mean()}
    return {"loss": loss + ROLE_WEIGHT * errors["role"] + MAP_WEIGHT * errors["map"], **errors}
