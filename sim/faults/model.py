"""A network that goes bad in the middle of a drive."""

from typing import Any

import numpy as np

from splatpilot.runtime.namespace import queue_folder
from splatpilot.runtime.policy import Estimate, Policy

FLAG = "wire_poison"


def poison() -> None:
    (queue_folder() / FLAG).touch()


class PoisonablePolicy(Policy):
    """The real one, until `poison` is called from any process. From then on every output is NaN."""

    def __call__(self, *inputs: Any, **named: Any) -> Estimate:
        estimate = super().__call__(*inputs, **named)
        if self.poisoned():
            return Estimate(*(np.full_like(output, np.nan) for output in estimate))
        return estimate

    def poisoned(self) -> bool:
        return (queue_folder() / FLAG).exists()


class PoisonedOnCue(PoisonablePolicy):
    """For replay, which knows the fault's moment from the first recorded NaN."""

    cued = False

    def poisoned(self) -> bool:
        return self.cued
