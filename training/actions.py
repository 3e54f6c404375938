"""Actions: displacements over HORIZON, in bins. Lateral ones are positive to the left."""

from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.sim.view import HORIZON
from splatpilot.training.settings import Section

AROUND_MODE = 8  # bins each way that the decoded action is a mean of
TO_ACCELERATION = 2 / HORIZON**2  # m/s^2 for each metre of displacement


class Grid(Section, frozen=True):
    low: float  # m
    high: float
    bins: int = Field(ge=3, le=1001)
    absolute: bool  # the whole distance ahead, where otherwise it is what is added to coasting
    free: bool  # each bin has a logit of its own, where otherwise the distribution is a bell

    @model_validator(mode="after")
    def _spans_both_ways(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be below high")
        if (self.low < 0) == self.absolute or self.high <= 0:
            raise ValueError("low must be below 0 and high above it, or with absolute both from 0 up")
        return self

    @property
    def spacing(self) -> float:
        return (self.high - self.low) / (self.bins - 1)

    def displacements(self, speed: Tensor) -> Tensor:
        """[N, bins]: how far each bin goes beyond where the car would coast to."""
        middles = self.low + self.spacing * torch.arange(self.bins, device=speed.device)
        return middles - self.absolute * HORIZON * speed[:, None]

    def label(self, displacement: Tensor, speed: Tensor) -> Tensor:
        """[N, bins] shares, split between the two nearest bins so that their mean is the displacement."""
        bins = self.displacements(speed)
        return (1 - (bins - displacement[:, None].clamp(bins[:, :1], bins[:, -1:])).abs() / self.spacing).clamp(min=0)

    def misses(self, displacement: Tensor, speed: Tensor) -> Tensor:
        bins = self.displacements(speed)
        return (displacement < bins[:, 0]) | (displacement > bins[:, -1])

    def decode(self, logits: Tensor, speed: Tensor) -> Tensor:
        """The probability-weighted mean of the bins around the mode."""
        apart = torch.arange(self.bins, device=logits.device) - logits.argmax(dim=1, keepdim=True)
        shares = logits.masked_fill(apart.abs() > AROUND_MODE, -1e9).softmax(dim=1)
        return (shares * self.displacements(speed)).sum(dim=1)


def steer_of(displacement: Tensor, speed: Tensor) -> Tensor:
    """The curvature of the arc through a point that far to the left, HORIZON ahead."""
    return 2 * displacement / (displacement**2 + (HORIZON * speed.clamp(min=MIN_SPEED)) ** 2)
