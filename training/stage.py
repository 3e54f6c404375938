"""The bookkeeping of one stage: its optimisers, seeds, checkpoints, curves and progress."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter

from splatpilot.calib.errors import InputError
from splatpilot.sim.progress import Progress
from splatpilot.sim.roads import FIRST_TRAINING_SEED
from splatpilot.training.checkpoint import STAGES, Checkpoint
from splatpilot.training.cluster import Job, Workers
from splatpilot.training.network import Network
from splatpilot.training.optimiser import make_optimisers, pace
from splatpilot.training.recipe import Learning, Recipe
from splatpilot.training.recorded import Recording

MAX_GRADIENT = 10.0


class Stage:
    def __init__(
        self,
        name: str,
        recipe: Recipe,
        recordings: Sequence[Recording],
        network: Network,
        saved: Checkpoint | None,
        parent: str,
        folder: Path,
        advance: Progress,
    ) -> None:
        self.name, self.recipe, self.recordings, self.network = name, recipe, recordings, network
        self.learning: Learning = getattr(recipe, name)
        self.first_round = self.round = saved.rounds_done if saved else 0
        self.figures: dict[str, float] = {}  # the means of what was noted in the last round
        self._saved, self._parent, self._folder, self._advance = saved, parent, folder, advance
        self._noted: defaultdict[str, list[float]] = defaultdict(list)

    def updates(self, *parts: nn.Module, steering_rate: float = 1.0) -> None:
        """These parts learn, and the others are frozen. What only steers does so at that share of the rate."""
        self.network.requires_grad_(False).eval()
        for part in parts:
            part.requires_grad_(True).train()
        by_rate = defaultdict(list)
        for name, weight in self.network.named_parameters():
            if weight.requires_grad:
                by_rate[steering_rate if name.startswith(self.network.STEERING) else 1.0].append((name, weight))
        self._optimisers = [
            each for share, named in by_rate.items() for each in make_optimisers(named, self.learning, share)
        ]
        for optimiser, state in zip(self._optimisers, self._saved.optimisers if self._saved else [], strict=False):
            optimiser.load_state_dict(state)

    def rounds(self) -> Iterator[tuple[int, torch.Generator]]:
        """Those that are left, each with its own chance. A checkpoint is saved after each."""
        with SummaryWriter(self._folder / "curves" / self.name, purge_step=self.first_round + 1) as curves:
            for number in range(self.first_round, self.learning.rounds):
                self.round = number
                yield number, torch.Generator().manual_seed(self.seeds(number, 1)[0] % (2**61 - 1))
                self.figures = {name: fmean(values) for name, values in self._noted.items()}
                self._noted.clear()
                for name, value in self.figures.items():
                    curves.add_scalar(f"{self.name}/{name}", value, self.round + 1)
                curves.flush()
                states = [optimiser.state_dict() for optimiser in self._optimisers]
                weights = self.network.state_dict()
                checkpoint = Checkpoint(self.recipe, self.name, number + 1, weights, states, self._parent)
                checkpoint.save(self._folder / f"{self.name}.pt")

    def seeds(self, number: int, count: int, use: int = 0) -> range:
        """For `count` jobs of round `number`. No other round, use, stage or run has them, and no benchmark."""
        first = FIRST_TRAINING_SEED * (1 + self.recipe.seed) + (STAGES.index(self.name) << 60) + (use << 48)
        first += number % 2**24 << 24
        return range(first, first + count)

    def examples(
        self, workers: Workers, start: Callable[[int], list[Job]]
    ) -> Iterator[tuple[Sequence[Any], torch.Generator]]:
        """As `rounds`, with the results of the jobs that `start` begins. Workers that can, keep a round ahead."""
        coming = None
        for number, generator in self.rounds():
            jobs = coming or start(number)
            coming = start(number + 1) if workers.apart and number + 1 < self.learning.rounds else None
            yield workers.results(jobs), generator

    def learn(self, terms: Mapping[str, Tensor], share: float, kind: str = "") -> None:
        """One update on `terms["loss"]`, that far through the round. Its curves go under `kind`."""
        if not terms["loss"].isfinite():
            raise InputError(f"training diverged: lower the recipe's {self.name}.learning_rate")
        self.network.zero_grad()
        terms["loss"].backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT)
        done = self.round + share
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * pace(
                self.learning, done / self.learning.rounds
            )
            optimiser.step()
        self.note({f"{kind}/{name}".lstrip("/"): float(term.detach()) for name, term in terms.items()})
        self._advance(done, self.learning.rounds)

    def note(self, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            self._noted[name].append(value)
