"""A network and a reward of one's own. recipe.toml, beside this file, names them."""

from torch import Tensor, nn

from splatpilot.sim.evaluation.clip import Episode
from splatpilot.training.actions import Grid
from splatpilot.training.layers import Conv, Stage, brightness
from splatpilot.training.network import Network
from splatpilot.training.planner import IMAGE_SIZE


class SlimEncoder(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(
            Stage(3, 16, 0, kernel=4, stride=4), Stage(16, 32, 0), Stage(32, 48, 1), Conv(48, IMAGE_SIZE, 1)
        )

    def forward(self, picture: Tensor) -> Tensor:
        return super().forward(brightness(picture)).flatten(2).mT


class SlimNetwork(Network):
    def __init__(self, lateral: Grid, longitudinal: Grid) -> None:
        super().__init__(lateral, longitudinal)
        self.encoder = SlimEncoder()


def keep_to_the_path(episode: Episode) -> tuple[float, float]:
    """The rewards for the step just driven: the lateral one, and the longitudinal one."""
    return -0.01 * abs(episode.offset), 0.0
