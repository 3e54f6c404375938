"""The command line. Commands import their work when they run, so that `--help` stays quick."""

import sys

import typer

from splatpilot.calib.errors import InputError
from splatpilot.cli import car, doctor, drive, evaluate, log, replay, scene, train

app = typer.Typer(
    help="Lane assist, trained in Gaussian splat scenes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(drive.drive)
app.command()(replay.replay)
app.command("eval")(evaluate.evaluate)
app.command()(train.train)
app.command()(train.export)
app.command()(train.ablate)
app.add_typer(scene.app, name="scene")
app.add_typer(log.app, name="log")
app.add_typer(car.app, name="car")
app.command()(doctor.doctor)


def main() -> None:
    try:
        app()
    except InputError as error:
        sys.exit(f"splatpilot: {error}")
    except OSError as error:
        sys.exit(f"splatpilot: {error.filename}: {error.strerror}" if error.filename else f"splatpilot: {error}")
