"""Options and output that all commands share."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer


class RoadKind(StrEnum):
    highway = "highway"
    country = "country"
    town = "town"
    unmarked = "unmarked"
    dirt = "dirt"


class Provider(StrEnum):
    auto = "auto"
    tensorrt = "tensorrt"
    cuda = "cuda"
    cpu = "cpu"


def finite(value: float | None) -> float | None:
    """A callback for number options: `min` and `max` let NaN through."""
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a finite number.")
    return value


def number(low: float, high: float | None, text: str, *names: str, panel: str | None = None) -> Any:
    return typer.Option(*names, min=low, max=high, callback=finite, help=text, rich_help_panel=panel)


Start = Annotated[float | None, number(0, None, "Start this many seconds in.", "--from")]
Stop = Annotated[float | None, number(0, None, "Stop this many seconds in.", "--to")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ModelOption = Annotated[Path | None, typer.Option(help="An ONNX policy. [default: the bundled one]")]
ProviderOption = Annotated[Provider, typer.Option(help="Where the model runs; auto takes the best that works.")]
AlphaOption = Annotated[float, typer.Option(min=0, max=2, callback=finite, help="Weight of the correction.")]
SeedOption = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same roads.")]


def report(result: Mapping[str, object], as_json: bool) -> None:
    """Print a command's result on standard output."""
    if as_json:
        print(json.dumps(result))
        return
    width = max(map(len, result))
    for name, value in result.items():
        print(f"{name:<{width}} ", f"\n{'':<{width}}  ".join(_lines(value)))


def _lines(value: object) -> Iterator[str]:
    """A list of records takes a line for each, and one more for a command, so that it can be copied."""
    if not isinstance(value, list) or not all(isinstance(item, Mapping) for item in value):
        yield _plain(value)
        return
    for record in value or [{"": None}]:
        yield _plain({name: item for name, item in record.items() if name != "command"}).strip()
        if "command" in record:
            yield f"    {_plain(record['command'])}"


def _plain(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name} {_plain(item)}" for name, item in value.items())
    if isinstance(value, float):
        return f"{value:.4g}"
    text = "-" if value is None else str(value)
    return text if text.isprintable() else repr(text)  # a recording's words must not drive the terminal


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float], None]]:
    """Yield `advance(done, total)`. Standard error gets a live bar, or in a log a line every 10 s."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=300) as bar:
        task, logged = bar.add_task(title, total=None), bar.get_time()

        def advance(done: float, total: float) -> None:
            nonlocal logged
            bar.update(task, completed=done, total=total)
            if not console.is_terminal and bar.get_time() - logged > 10:
                logged, state = bar.get_time(), bar.tasks[0]
                left = f", {state.time_remaining:.0f} s left" if state.time_remaining else ""
                console.print(f"{title}: {state.percentage:.0f}%{left}", markup=False)

        yield advance
