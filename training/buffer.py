"""A first-in, first-out window of what workers have made. It stays in Ray's shared store, and is read from there."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from splatpilot.calib.arrays import Floats
from splatpilot.training.batches import joined, rows_of
from splatpilot.training.cluster import Job, Workers


def evenly(table: Any) -> Floats:
    return np.ones(len(table[0]))


class Buffer:
    """Holds the tables of the last `window` additions."""

    def __init__(self, workers: Workers, window: int) -> None:
        self._workers, self._window = workers, window
        self._added: deque[list[Job]] = deque(maxlen=window)
        self._tables: dict[Job, Any] = {}

    @property
    def newest(self) -> list[Job]:
        return self._added[-1]

    def add(self, jobs: list[Job]) -> None:
        self._added.append(jobs)

    def refill(self, start: Callable[[int], list[Job]], rounds: range) -> None:
        """Make again what those earlier rounds added, but for what the next addition would push out."""
        for number in rounds[max(len(rounds) + 1 - self._window, 0) :]:
            self.add(start(number))

    def sample(
        self, size: int, generator: torch.Generator, odds: Callable[[Any], Floats] = evenly, run: int = 1
    ) -> Any:
        """`size` runs of rows from the whole window. `odds` gives those of starting at each row of a table."""
        jobs = [job for added in self._added for job in added]
        self._tables = {job: self._tables.get(job) or self._workers.results([job])[0] for job in jobs}
        tables = list(self._tables.values())
        ends = np.cumsum([len(table[0]) for table in tables])
        chances = torch.from_numpy(np.concatenate([odds(table) for table in tables]))
        rows = chances.multinomial(size, replacement=True, generator=generator).sort().values.numpy()
        picks = zip(tables, ends, np.split(rows, np.searchsorted(rows, ends[:-1])), strict=True)
        runs = ((table, (some[:, None] - end + np.arange(run)).ravel()) for table, end, some in picks if len(some))
        parts = (type(table)(*(column[some] for column in table)) for table, some in runs)
        return rows_of(joined(parts), slice(None), self._workers.device)
