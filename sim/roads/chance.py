"""Seeded variety: draws, colours and smooth noise."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

import numba
import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats

T = TypeVar("T")
NOISE_CELLS = 64


class Waves(NamedTuple):
    """Like noise along one axis, but smooth in every derivative, with a deviation of one."""

    rates: Floats
    phases: Floats

    def __call__(self, u: Floats) -> Floats:
        return np.asarray(np.sin(2 * np.pi * u[..., None] * self.rates + self.phases).sum(axis=-1) / np.sqrt(2))


class Chance(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))
        self._table = self.standard_normal((NOISE_CELLS, NOISE_CELLS), np.float32)

    def fork(self) -> "Chance":
        """A generator whose draws do not shift this one's, however many they are."""
        return Chance(self.seed())

    def seed(self) -> int:
        return int(self.integers(2**63))

    def odds(self, probability: float) -> bool:
        return self.random() < probability

    def sign(self) -> int:
        return 1 if self.odds(0.5) else -1

    def pick(self, weights: Mapping[T, float]) -> T:
        totals = np.cumsum(list(weights.values()))
        return list(weights)[int(np.searchsorted(totals, self.random() * totals[-1], side="right"))]

    def log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def shade(self, colour: ArrayLike, spread: float = 0.2, tint: float = 0.06) -> Floats:
        """A colour near `colour`: `spread` varies its brightness and `tint` its hue."""
        return np.asarray(np.asarray(colour) * np.exp(self.normal(0, spread) + self.normal(0, tint, 3)))

    def noise(self, u: ArrayLike, v: ArrayLike = 0.0) -> Floats:
        """A fresh smooth field, mostly within -1 to 1, with features one unit across."""
        u, v = np.broadcast_arrays(np.asarray(u, np.float32), np.asarray(v, np.float32))
        shift_u, shift_v = self.integers(NOISE_CELLS) + self.random(), self.integers(NOISE_CELLS) + 0.5
        return np.asarray(_sample(self._table, u.flatten(), v.flatten(), shift_u, shift_v).reshape(u.shape))

    def draw_waves(self) -> Waves:
        return Waves(self.uniform(0.5, 1.3, 4), self.uniform(0, 2 * np.pi, 4))

    def waves(self, u: Floats) -> Floats:
        return self.draw_waves()(u)

    def stretches(self, start: float, end: float, shortest: float, longest: float) -> Iterator[tuple[float, float]]:
        """Cut a range into pieces."""
        while start < end:
            stop = start + self.uniform(shortest, longest)
            yield start, min(stop, end)
            start = stop

    def spots(self, start: float, end: float, spacing: float) -> Floats:
        """Places in a range, `spacing` apart on average."""
        return np.sort(self.uniform(start, end, self.poisson(max(end - start, 0) / spacing)))


@numba.njit(cache=True, fastmath=True)  # type: ignore[untyped-decorator]
def _sample(table: Floats, u: Floats, v: Floats, shift_u: float, shift_v: float) -> Floats:
    values = np.empty(len(u), np.float32)
    wrap = NOISE_CELLS - 1
    for n in range(len(u)):
        x, y = u[n] + shift_u, v[n] + shift_v
        i, j = int(np.floor(x)), int(np.floor(y))
        a, b = x - i, y - j
        j += 7 * (i // NOISE_CELLS)  # a long road does not repeat
        k = j + 7 * ((i & wrap) == wrap)
        near = table[i & wrap, j & wrap] * (1 - b) + table[i & wrap, (j + 1) & wrap] * b
        far = table[(i + 1) & wrap, k & wrap] * (1 - b) + table[(i + 1) & wrap, (k + 1) & wrap] * b
        values[n] = near * (1 - a) + far * a
    return values
