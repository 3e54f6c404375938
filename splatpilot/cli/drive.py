import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from splatpilot.calib.errors import InputError
from splatpilot.cli.common import (
    AlphaOption,
    JsonOption,
    ModelOption,
    Provider,
    ProviderOption,
    RoadKind,
    SeedOption,
    finite,
    report,
)
from splatpilot.hardware.new_file import require_new

LOG_EVERY_S = 5.0
UNJUDGED = "No working C compiler was found, so opendbc's safety code did not judge this drive."
SIMULATOR = "Simulator"
SIMULATOR_ONLY = ("road", "car", "seed", "fault", "shadow", "lane_change")


def drive(
    context: typer.Context,
    sim: Annotated[bool, typer.Option("--sim", help="Drive a virtual car on a generated road.")] = False,
    settings: Annotated[Path | None, typer.Option(help="The real hardware's settings file.")] = None,
    seconds: Annotated[
        float | None,
        typer.Option(min=5, callback=finite, help="How long to drive: else until Ctrl-C, or 60 s with --sim."),
    ] = None,
    alpha: AlphaOption = 1.0,
    model: ModelOption = None,
    provider: ProviderOption = Provider.auto,
    screen_port: Annotated[int, typer.Option(min=0, max=65535, help="Of the screen; 0 takes a free one.")] = 8642,
    road: Annotated[RoadKind, typer.Option(help="The kind of road.", rich_help_panel=SIMULATOR)] = RoadKind.highway,
    car: Annotated[
        str, typer.Option(metavar="PLATFORM", help="opendbc's name for the car.", rich_help_panel=SIMULATOR)
    ] = "TOYOTA_RAV4",
    seed: SeedOption = 0,
    fault: Annotated[
        str | None, typer.Option(metavar="NAME@SECONDS", help="Inject a fault.", rich_help_panel=SIMULATOR)
    ] = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="Transmit nothing.", rich_help_panel=SIMULATOR)] = False,
    lane_change: Annotated[
        bool, typer.Option("--lane-change", help="Change lane on the blinker and a nudge.", rich_help_panel=SIMULATOR)
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(metavar="ROUTE", help="A new folder to record in. With --sim it gets a summary and a video too."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the process graph in real time, on the configured hardware or in the simulator."""
    for name in _given(context, ("settings",) if sim else SIMULATOR_ONLY):
        raise InputError(f"--{name.replace('_', '-')} {'does not go with' if sim else 'needs'} --sim")
    if out:
        require_new(out)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    shared: dict[str, Any] = {"alpha": alpha, "model": model, "provider": provider.value, "screen_port": screen_port}

    if sim:
        from splatpilot.sim.drive import Drive
        from splatpilot.sim.faults import Fault

        seconds = seconds or 60.0
        parsed = None if fault is None else Fault.parse(fault, seconds)
        chosen = Drive(
            road.value, car, seconds, seed, out=out, fault=parsed, shadow=shadow, lane_change=lane_change, **shared
        )
        with status_line() as show:
            summary = chosen.run(show)
        if summary["safety_blocked"] is None:
            print(UNJUDGED, file=sys.stderr)
    else:
        from splatpilot.runtime import config, on_road
        from splatpilot.runtime.settings import Log

        installed = replace(config.load(settings), **{name: shared[name] for name in _given(context, shared)})
        if out:
            installed = replace(installed, log=Log(out.absolute()))
        with status_line() as show:
            summary = on_road.drive(installed, seconds, show)

    if trouble := summary["recording_trouble"]:
        print(f"{trouble}, so not all of this drive was recorded.", file=sys.stderr)
    if out and sim:
        print(f"The route, the summary and the video are in {out}.", file=sys.stderr)
    report(summary, as_json)
    if summary["interrupted"]:
        raise typer.Exit(128 + signal.SIGINT)


def _given(context: typer.Context, names: Iterable[str]) -> list[str]:
    """Those of the options that are on the command line."""
    return [name for name in names if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"]


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Yield `show(text)`. Standard error gets one live line, or in a log a line every few seconds."""
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, logged = Console(stderr=True), time.monotonic()
    live = Live(console=console, transient=True, auto_refresh=False)
    with live if console.is_terminal else nullcontext():

        def show(text: str) -> None:
            nonlocal logged
            if console.is_terminal:
                live.update(Text(text, no_wrap=True, overflow="ellipsis"), refresh=True)
            elif time.monotonic() - logged > LOG_EVERY_S:
                logged = time.monotonic()
                print(text, file=sys.stderr)

        yield show
