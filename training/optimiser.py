"""Muon for the hidden layers' weights, and AdamW for the rest.

torch's own Muon takes no convolutions, and always works in bfloat16, which most CPUs emulate slowly.
"""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

from splatpilot.training.layers import working_type
from splatpilot.training.recipe import Learning

WARM_UP, COOL_DOWN = 0.02, 0.7  # shares of a stage over which the learning rate rises, and falls in a line
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients


class Muon(Optimizer):
    """Steps along the momentum with its singular values evened out, at the size of a typical AdamW step."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float, momentum: float = 0.92) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                average.lerp_(weight.grad, 1 - group["momentum"])
                matrix = weight.grad.lerp(average, group["momentum"]).flatten(1)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    orthogonalised(matrix).view(weight.shape), alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5
                )


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with every singular value brought near to one."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T.contiguous()
    a, b, c = NEWTON_SCHULZ
    matrix = (matrix / (matrix.norm() + 1e-12)).to(working_type(matrix.device))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()


def make_optimisers(named: Sequence[tuple[str, Tensor]], learning: Learning, share: float = 1.0) -> list[Optimizer]:
    """For these weights, at that share of the learning rate."""
    lr = share * learning.learning_rate
    if learning.optimiser == "adamw":
        return [torch.optim.AdamW([weight for _, weight in named], lr, weight_decay=learning.weight_decay, fused=True)]
    hidden: list[Tensor] = []
    rest: list[Tensor] = []
    for name, parameter in named:
        is_hidden = parameter.ndim > 1 and min(parameter.flatten(1).shape) > 1 and "answer" not in name
        (hidden if is_hidden else rest).append(parameter)
    return [
        Muon(hidden, lr, learning.weight_decay),
        torch.optim.AdamW(rest, lr / 2, betas=(0.9, 0.99), weight_decay=0, fused=True),
    ]


def pace(learning: Learning, progress: float) -> float:
    """The share of the full learning rate, that far through a stage."""
    falling = (1 + math.cos(math.pi * progress)) / 2 if learning.decay == "cosine" else (1 - progress) / COOL_DOWN
    return min(0.05 + progress / WARM_UP, 1, 0.01 + falling)
