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


class StageName(StrEnum):
    perception = "perception"
    planning = "planning"
    reinforcement = "reinforcement"


RecipeArgument = Annotated[Path | None, typer.Argument(help="A TOML file of settings. [default: the two-cores preset]")]
DeviceOption = Annotated[Device, typer.Option(help="Where scenes are drawn and the network learns.")]
WorkersOption = Annotated[int | None, typer.Option(min=1, max=1024, help="On this machine. [default: one per core]")]
ClusterOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT.")]


def train(
    out: Annotated[Path, typer.Option(help="The folder for checkpoints and policies. A run in it is resumed.")],
    recipe: RecipeArgument = None,
    until: Annotated[StageName, typer.Option(help="The last stage to run.")] = StageName.reinforcement,
    after: Annotated[
        Path | None, typer.Option(metavar="CHECKPOINT", help="Go on from the end of another run's stage.")
    ] = None,
    device: DeviceOption = Device.auto,
    workers: WorkersOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a policy: perception, planning by imitation, then reinforcement."""
    if workers and cluster:
        raise InputError("--workers does not go with --cluster, which has one for each of its cores")
    require_extra()
    from splatpilot.training.cluster import Workers
    from splatpilot.training.recipe import Recipe
    from splatpilot.training.train import train, usable

    settings, helpers = Recipe.load(recipe), Workers(workers, cluster, usable(device.value))
    report(train(settings, out, helpers, progress_bar, after, until.value), as_json)


def ablate(
    run: Annotated[Path, typer.Argument(help="The folder of a run that has finished stage 2. Every arm starts there.")],
    out: Annotated[Path, typer.Option(help="The folder for the arms and their scores. Work in it is resumed.")],
    recipe: Annotated[Path | None, typer.Option(help="The arms' budget. [default: the two-cores preset]")] = None,
    arm: Annotated[list[str] | None, typer.Option(help="Only this one; may be repeated. [default: all]")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="Training runs of each arm.")] = 1,
    clips: Annotated[int, typer.Option(min=1, max=100_000, help="Of the traffic suite, for each.")] = 400,
    roads: Annotated[int, typer.Option(min=5, max=100_000, help="Of the roads suite, for each baseline.")] = 25,
    device: DeviceOption = Device.auto,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train and benchmark the paper's ablations, and the baselines."""
    require_extra()
    from splatpilot.training.ablations import Study
    from splatpilot.training.cluster import Workers
    from splatpilot.training.recipe import Recipe
    from splatpilot.training.train import usable

    study = Study(run, out, Recipe.load(recipe), Workers(None, cluster, usable(device.value)), seeds, clips, roads)
    report(study.carry_out(arm or [], progress_bar), as_json)


def export(
    checkpoint: Annotated[Path, typer.Argument(help="A checkpoint of stage 2 or 3, finished or not.")],
    out: Annotated[Path, typer.Argument(help="The ONNX file to write.")],
    without_map: Annotated[bool, typer.Option("--without-map", help="Zero the map tokens, as a test.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a checkpoint as a policy file."""
    require_new(out)
    require_extra()
    from splatpilot.training.export import export

    export(checkpoint, out, not without_map)
    report({"policy": str(out), "bytes": out.stat().st_size}, as_json)


def require_extra() -> None:
    needed = ("torch", "onnx", "onnxscript", "ray", "gymnasium", "tensorboard")
    if missing := [name for name in needed if find_spec(name) is None]:
        raise InputError(
            f"training needs {', '.join(missing)}: run `make setup`, or install splatpilot's [train] extra"
        )
