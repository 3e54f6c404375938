from pathlib import Path
from typing import Annotated

import typer

from splatpilot.calib.errors import InputError
from splatpilot.cli.common import JsonOption, SeedOption, number, report

app = typer.Typer(help="Make splat scenes.", no_args_is_help=True)


@app.callback()
def group() -> None:
    """Keeps `make` a subcommand."""


@app.command()
def make(
    kind: Annotated[str, typer.Argument(help="A kind of road, such as town, or a family of traffic, such as cut_in.")],
    out: Annotated[Path, typer.Option(help="A new folder for the scene.")],
    seed: SeedOption = 0,
    seconds: Annotated[float | None, number(12, 600, "The length of a road. [default: 60]")] = None,
    as_json: JsonOption = False,
) -> None:
    """Generate a scene that no benchmark has, and save it."""
    from splatpilot.sim.roads import FIRST_SAVED_SEED, KINDS, generate_road
    from splatpilot.sim.scene_folder import save_scene
    from splatpilot.sim.traffic import ALL_FAMILIES, generate_traffic

    if kind not in KINDS | ALL_FAMILIES:
        raise InputError(f"unknown kind {kind!r}: choose from {', '.join(KINDS | ALL_FAMILIES)}")
    if seconds and kind not in KINDS:
        raise InputError("--seconds is for roads: a traffic scene lasts one clip")
    seed += FIRST_SAVED_SEED
    scene = generate_road(kind, seed, seconds or 60) if kind in KINDS else generate_traffic(kind, seed)
    save_scene(scene, out)
    report({"scene": str(out), "splats": len(scene.splats), "actors": len(scene.actors.bodies)}, as_json)
