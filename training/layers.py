"""Building blocks that the two encoders share."""

from copy import deepcopy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

Module = TypeVar("Module", bound=nn.Module)

FAST_BFLOAT16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))  # other CPUs emulate it slowly


def working_type(device: torch.device) -> torch.dtype:
    """For the bulk of the arithmetic. Heads, and all of a policy file, stay in float32."""
    fast = FAST_BFLOAT16 and device.type == "cpu" and not torch.compiler.is_exporting()
    return torch.bfloat16 if fast else torch.float32


def roughly(layers: nn.Module, features: Tensor) -> Tensor:
    """Runs them in the working type, unless they learn in evaluation mode: PPO's ratios need exact repeats."""
    reinforced = not layers.training and next(layers.parameters()).requires_grad
    if reinforced or working_type(features.device) is torch.float32:
        return torch.as_tensor(layers(features))
    with torch.autocast(features.device.type, torch.bfloat16):
        return torch.as_tensor(layers(features)).float()


class Conv(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> None:
        padding = (kernel - stride + 1) // 2
        super().__init__(nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs))


def folded(network: Module) -> Module:
    """A quicker copy for evaluation, in which each frozen convolution has taken in its normalisation."""
    network = deepcopy(network).eval()
    for layer in network.modules():
        if isinstance(layer, Conv) and not next(layer.parameters()).requires_grad:
            layer[0] = fuse_conv_bn_eval(layer[0], layer.pop(1))  # type: ignore[type-var,arg-type]
    return network


class Stage(nn.Module):
    """Shrinks the map, then refines it."""

    def __init__(self, inputs: int, outputs: int, depth: int, kernel: int = 3, stride: int = 2) -> None:
        super().__init__()
        self.shrink = Conv(inputs, outputs, kernel, stride)
        self.refine = nn.ModuleList(Conv(outputs, outputs) for _ in range(depth))

    def forward(self, features: Tensor) -> Tensor:
        features = torch.relu_(self.shrink(features))
        for layer in self.refine:
            features = torch.relu_(layer(features).add_(features))
        return features


def brightness(picture: Tensor) -> Tensor:
    """[N, H, W, C] from 0 to 255, to [N, C, H, W] on a log scale, where paint stands out as much in shade as in sun."""
    logarithm = picture.to(torch.float32, copy=True).add_(16).log_()
    return logarithm.sub_(logarithm.mean(dim=(1, 2, 3), keepdim=True)).permute(0, 3, 1, 2)
