"""Writes a network as a policy file."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from splatpilot.calib.errors import InputError
from splatpilot.hardware.new_file import new_file
from splatpilot.runtime.policy import DESCRIPTION_KEY, FORMAT_VERSION, VERSION_KEY, Description, Estimate
from splatpilot.sim.view import COMMANDS, MIRRORED_COMMANDS, PAST_S, PATH_STEP, VIEW
from splatpilot.training.actions import TO_ACCELERATION, steer_of
from splatpilot.training.checkpoint import Checkpoint
from splatpilot.training.lookout import danger
from splatpilot.training.network import Correction, Network
from splatpilot.training.planner import Planned


class Driver(nn.Module):
    """The network as the car runs it. It also plans in a mirror, so that it favours neither side."""

    def __init__(self, network: Network, with_map: bool = True) -> None:
        super().__init__()
        self.network, self.with_map = network, with_map

    def forward(self, picture: Tensor, past: Tensor, speed: Tensor, command: Tensor) -> tuple[Tensor, ...]:
        network, pictures, pasts = self.network, *(torch.cat([each, each.flip(2)]) for each in (picture, past))
        speeds, commands = speed.repeat(2), torch.cat([command, command.new_tensor(MIRRORED_COMMANDS)[command]])
        tokens = network.tokens(pictures, pasts, speeds)
        planned: Planned = network.planner(
            tokens if self.with_map else tokens.without_map(speeds > -1), speeds, commands
        )
        correction: Correction = network.correction(tokens.image, commands)

        def mean(both: Tensor, sign: int, columns: list[int] | None = None) -> Tensor:
            seen, in_mirror = torch.unflatten(both, 0, (2, -1))
            return torch.add(seen, in_mirror if columns is None else in_mirror[:, columns], alpha=sign) / 2

        return (
            steer_of(mean(network.lateral.decode(planned.lateral.logits, speeds), -1), speed),
            mean(correction.offset, -1, MIRRORED_COMMANDS),
            mean(correction.heading, -1),
            mean(correction.uncertainty, 1, MIRRORED_COMMANDS),
            mean(planned.bend, -1),
            mean(network.longitudinal.decode(planned.longitudinal.logits, speeds), 1) * TO_ACCELERATION,
            mean(danger(network.lookout, pictures, pasts, speeds), 1).sigmoid(),
        )


def describe(trained_by: str) -> Description:
    return Description(view=VIEW, path_step_m=PATH_STEP, commands=COMMANDS, trained_by=trained_by, past_s=PAST_S)


def to_onnx(network: Network, trained_by: str, with_map: bool = True) -> bytes:
    picture, past = (torch.zeros(2, VIEW.height, VIEW.width, 3, dtype=torch.uint8) for _ in range(2))
    example = {"picture": picture, "past": past, "speed": torch.full((2,), 20.0), "command": torch.zeros(2).long()}
    count = torch.export.Dim("count")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Driver(network, with_map).eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=Estimate._fields,
            dynamic_shapes=[{0: count}] * len(example),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the machine that trained it
    description = describe(trained_by).model_dump_json()
    onnx.helper.set_model_props(model, {VERSION_KEY: str(FORMAT_VERSION), DESCRIPTION_KEY: description})
    return bytes(model.SerializeToString())


def export(checkpoint: Path, out: Path, with_map: bool = True) -> None:
    """Write a checkpoint's network to the new file `out`. Without the map, its map tokens are always zeroed."""
    saved = Checkpoint.load(checkpoint)
    if saved.stage == "perception":
        raise InputError(f"{checkpoint} is from stage 1, which trains no planning head: it cannot drive yet")
    model = to_onnx(saved.network(), saved.trained_by, with_map)
    with new_file(out) as file:
        file.write(model)
