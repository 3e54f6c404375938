from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from splatpilot.calib.errors import InputError
from splatpilot.cli.common import JsonOption, progress_bar, report
from splatpilot.hardware.new_file import require_new


class Device(StrEnum):
    auto = "auto"
    cuda = "cuda"
    cpu = "cpu"


def train(
    out: Annotated[Path, typer.Option(help="The folder for the checkpoint and the policy. A run in it is resumed.")],
    recipe: Annotated[
        Path | None, typer.Argument(help="A TOML file of settings. [default: the bundled policy's]")
    ] = None,
    device: Annotated[Device, typer.Option(help="Where the network learns.")] = Device.auto,
    as_json: JsonOption = False,
) -> None:
    """Train a policy on generated roads."""
    from splatpilot.training.recipe import Recipe

    settings = Recipe() if recipe is None else Recipe.load(recipe)
    _require_extra()
    from splatpilot.training.train import train

    with progress_bar("Training") as advance:
        result = train(settings, out, device.value, advance)
    report(result, as_json)


def export(
    checkpoint: Annotated[Path, typer.Argument(help="A checkpoint.pt from train, finished or not.")],
    out: Annotated[Path, typer.Argument(help="The ONNX file to write.")],
    as_json: JsonOption = False,
) -> None:
    """Write a checkpoint as a policy file."""
    require_new(out)
    _require_extra()
    from splatpilot.training.export import export

    export(checkpoint, out)
    report({"policy": str(out), "bytes": out.stat().st_size}, as_json)


def _require_extra() -> None:
    if missing := [name for name in ("torch", "onnx", "onnxscript") if find_spec(name) is None]:
        raise InputError(
            f"training needs {', '.join(missing)}: run `make setup`, or install splatpilot's [train] extra"
        )
