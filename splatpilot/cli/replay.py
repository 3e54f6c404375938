"""`splatpilot replay`"""

import itertools
import math
import signal
from pathlib import Path
from typing import Annotated

import typer

from splatpilot.calib.errors import InputError
from splatpilot.cli.common import JsonOption, Provider, ProviderOption, Start, Stop, number, progress_bar, report

CAMERA, MANY = "What the recording lacks", "Many recordings"


def replay(
    source: Annotated[Path, typer.Argument(help="A recording of any kind, or a folder of them.", readable=False)],
    model: Annotated[
        Path | None, typer.Option(help="An ONNX policy. [default: the one that drove, or the bundled one]")
    ] = None,
    against: Annotated[Path | None, typer.Option(help="Rank the moments at which this policy does better.")] = None,
    provider: ProviderOption = Provider.auto,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting, as in alpha=0.9.")
    ] = None,
    start: Start = None,
    stop: Stop = None,
    closed_loop: Annotated[bool, typer.Option("--closed-loop", help="Move the camera as the policy steers.")] = False,
    logged_plans: Annotated[
        bool, typer.Option("--logged-plans", help="Start from the model's outputs in one of our own routes.")
    ] = False,
    video: Annotated[Path | None, typer.Option(help="Write an MP4 with the plan drawn on it.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write what the nodes did as a new route.")] = None,
    screen: Annotated[bool, typer.Option("--screen", help="Play on the driver's screen, until Ctrl-C.")] = False,
    screen_port: Annotated[int, typer.Option(min=0, max=65535, help="Of the screen; 0 takes a free one.")] = 0,
    speed_kmh: Annotated[float | None, number(1, 300, "The car's speed, if not recorded.", panel=CAMERA)] = None,
    fov_deg: Annotated[float | None, number(10, 160, "Horizontal field of view. [else 60]", panel=CAMERA)] = None,
    height_m: Annotated[float | None, number(0.2, 5, "Above the road. [else 1.22]", panel=CAMERA)] = None,
    pitch_deg: Annotated[float | None, number(-45, 45, "Positive nose down. [else found]", panel=CAMERA)] = None,
    yaw_deg: Annotated[float | None, number(-45, 45, "Positive to the left. [else found]", panel=CAMERA)] = None,
    top: Annotated[int, typer.Option(min=1, max=1000, help="How many moments to list.", rich_help_panel=MANY)] = 20,
    cache_gb: Annotated[float, number(0, None, "Room for decoded pictures, with --against.", panel=MANY)] = 10,
    as_json: JsonOption = False,
) -> None:
    """Run the car's nodes over a recording, or a folder of them. Nothing is ever transmitted."""
    from splatpilot.sim import replay as replays
    from splatpilot.sim.sources import find_routes

    fov, pitch, yaw = (angle and math.radians(angle) for angle in (fov_deg, pitch_deg, yaw_deg))
    options = replays.Options(
        speed_kmh and speed_kmh / 3.6,
        replays.CameraFacts(fov, height_m, pitch, yaw),
        replays.Tuning.parse(settings or []),
        model,
        provider.value,
        closed_loop,
        logged_plans,
        start or 0.0,
        math.inf if stop is None else stop,
    )
    outputs = [name for name, given in (("--video", video), ("--out", out), ("--screen", screen)) if given]
    if against and (outputs or logged_plans):
        raise InputError(f"--against does not go with {[*outputs, '--logged-plans'][0]}")
    if screen and len(outputs) > 1:
        raise InputError(f"--screen does not go with {outputs[0]}")
    several = len(list(itertools.islice(find_routes(source), 2))) > 1
    if outputs and several:
        raise InputError(f"{outputs[0]} takes one recording, and {source} holds several")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if screen:
        return report(replays.watch(source, options, screen_port), as_json)
    with progress_bar("replay") as advance:
        if against and not closed_loop:
            result = replays.hunt(source, options, against, top=top, cache_gb=cache_gb, progress=advance)
        elif against or several:
            result = replays.replay_folder(source, options, against, top=top, progress=advance)
        else:
            result = replays.replay(source, options, video_out=video, route_out=out, progress=advance)
    return report(result, as_json)
