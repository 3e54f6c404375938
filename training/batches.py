"""Tables of examples: named tuples whose fields all have one row for each."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

Table = TypeVar("Table", bound=tuple[Any, ...])
GREY = (0.3, 0.59, 0.11)  # of red, green and blue


def joined(tables: Iterable[Table]) -> Table:
    """Tables of arrays or tensors, as one of tensors. Floats become float32."""
    first, *_ = parts = list(tables)
    columns = (torch.from_numpy(np.concatenate(column)) for column in zip(*parts, strict=True))
    return type(first)(*(column.float() if column.is_floating_point() else column for column in columns))


def rows_of(table: Table, rows: Tensor | slice, device: torch.device | str = "cpu") -> Table:
    return type(table)(*(column[rows].to(device) for column in table))


def shuffled(table: Table, size: int, generator: torch.Generator, device: str) -> Iterator[Table]:
    """Batches without end, one pass over the table after another."""
    count = len(table[0])
    while True:
        order = torch.randperm(count, generator=generator)
        for start in range(0, max(count - size, 0) + 1, size):
            yield rows_of(table, order[start : start + size], device)


def recoloured(generator: torch.Generator, *pictures: Tensor, swap_share: float = 0.1) -> list[Tensor]:
    """Float pictures with another saturation and cast, the same for each argument. Some are grey, or swap colours."""
    count = len(pictures[0])
    grey_odds, swap_odds, saturation = torch.rand(3, count, 1, 1, generator=generator)
    colour = torch.where(swap_odds < swap_share, torch.eye(3)[torch.randperm(3, generator=generator)], torch.eye(3))
    cast = 1 + 0.06 * torch.randn(count, 1, 3, generator=generator)
    grey = torch.tensor(GREY)[:, None].expand(count, 3, 3)
    mix = torch.where(grey_odds < 2 * swap_share, grey, grey.lerp(colour, 0.4 + saturation) * cast)
    mix = mix.to(pictures[0].device)
    return [torch.bmm(some.flatten(1, 2).float(), mix).clamp_(0, 255).view(some.shape) for some in pictures]


def as_arrays(table: Table) -> Table:
    """Ray shares arrays between processes, where it would copy tensors."""
    return type(table)(*(column.numpy() for column in table))
