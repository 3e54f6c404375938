"""`splatpilot log`"""

import json
import math
import shlex
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from splatpilot.calib.errors import InputError
from splatpilot.cli.common import JsonOption, Start, Stop, number, progress_bar, report
from splatpilot.cli.log_text import event_json, print_comparison, print_events, print_findings

if TYPE_CHECKING:
    from splatpilot.sim.logs.tables import Span
    from splatpilot.sim.sources.route import Route

app = typer.Typer(help="Inspect, search, compare and convert recordings.", no_args_is_help=True, rich_markup_mode=None)

DIFFERENT, NOT_COMPARED = 1, 2  # exit statuses, as of diff(1)


class EventKind(StrEnum):
    engagement = "engagement"
    disengagement = "disengagement"
    override = "override"
    alert = "alert"
    bookmark = "bookmark"
    gap = "gap"


class Format(StrEnum):
    mcap = "mcap"
    csv = "csv"
    candump = "candump"
    mp4 = "mp4"


Source = Annotated[Path, typer.Argument(help="One of our routes, or anything that an importer reads.", readable=False)]
Speed = Annotated[float | None, number(1, 300, "The car's speed, for a source that does not record it.")]
Fov = Annotated[float | None, number(10, 160, "The horizontal field of view, for a source that does not record it.")]
KeepPrivate = Annotated[bool, typer.Option("--keep-private", help="Write VIN and position too.")]
Car = Annotated[str | None, typer.Option(help="The platform by which to decode CAN. [default: the recorded one]")]


def _open(
    source: Path, speed_kmh: float | None = None, fov_deg: float | None = None, car: str | None = None
) -> "Route":
    from splatpilot.hardware.platforms import car_params
    from splatpilot.sim.sources import open_route

    route = open_route(source, speed_kmh and speed_kmh / 3.6, fov_deg and math.radians(fov_deg))
    if car:
        route.car = car_params(car).carFingerprint
    return route


def _span(start: float | None, stop: float | None, usual: tuple[float, float] = (0.0, math.inf)) -> "Span":
    from splatpilot.sim.logs.tables import Span

    return Span(usual[0] if start is None else start, usual[1] if stop is None else stop)


@app.command()
def info(
    source: Source,
    signals: Annotated[bool, typer.Option("--signals", help="List its signals instead.")] = False,
    speed_kmh: Speed = None,
    fov_deg: Fov = None,
    car: Car = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a recording holds, and its engagements, overrides and alerts."""
    from splatpilot.sim.logs.info import summarise

    route = _open(source, speed_kmh, fov_deg, car)
    if signals:
        from splatpilot.sim.logs.dbc import signals_of

        with progress_bar("info") as advance:
            names = signals_of(route, advance)
        lines = [f"{home}.{name}" for home, columns in names.items() for name in columns]
        print(json.dumps({"signals": lines}) if as_json else "\n".join(lines))
        return
    with progress_bar("info") as advance:
        summary = summarise(route, advance)
    facts = {
        "kind": route.kind,
        "seconds": round(route.seconds, 3),
        "frames": summary.rows.get("frame", 0),
        "can_frames": summary.rows.get("can", 0),
        "distance_m": summary.distance and round(summary.distance, 1),
        "car": route.car,
        "camera": route.camera and f"{route.camera.width}x{route.camera.height}",
        "truncated": route.truncated,
        "rows": summary.rows,
    }
    if as_json:
        events = {f"{kind}s": [event_json(one) for one in summary.events if one.kind == kind] for kind in EventKind}
        report(facts | events, as_json)
    else:
        print_events(facts, summary.events)


@app.command()
def find(
    folder: Annotated[Path, typer.Argument(help="A folder of recordings, at any depth, or one.", readable=False)],
    event: Annotated[list[EventKind] | None, typer.Option(help="Events of this kind. May be repeated.")] = None,
    text: Annotated[str, typer.Option(help="Events whose words hold this, in any letter case.")] = "",
    where: Annotated[str | None, typer.Option(help="A condition on signals, such as 'speed > 30'.")] = None,
    min_seconds: Annotated[float, number(0, None, "Only what lasts at least this long.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Search recordings by event or by signal."""
    from splatpilot.sim.logs.find import Query
    from splatpilot.sim.logs.find import find as find_in

    with progress_bar("find") as advance:
        found = find_in(folder, Query(list(map(str, event or ())), text, where, min_seconds), advance)
    hits = [
        {"source": str(path), "kind": hit.kind, **event_json(hit), "command": _view_command(path, hit.start)}
        for path, hit in found.hits
    ]
    result = {
        "searched": found.searched,
        "hits": hits,
        "unreadable": [{"source": str(path), "cause": cause} for path, cause in found.unreadable.items()],
        "truncated": list(map(str, found.truncated)),
        "lacking": [{"source": str(path), "signals": names} for path, names in found.lacking.items()],
    }
    report(result, as_json) if as_json else print_findings(result)
    if not found.searched:
        raise InputError(f"no recording in {folder} could be read")


def _view_command(path: Path, time: float) -> str:
    name = f"./{path}" if str(path).startswith("-") else str(path)
    return shlex.join(["splatpilot", "log", "view", name, "--at", f"{time:.2f}"])


@app.command()
def diff(
    a: Source,
    b: Source,
    exact: Annotated[bool, typer.Option("--exact", help="Allow no difference at all.")] = False,
    only: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Compare only these signals.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="PATTERN", help="Leave these signals out.")] = None,
    tolerance: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN=VALUE", help="Allow this much, as in plan.offset=0.05.")
    ] = None,
    start: Start = None,
    stop: Stop = None,
    as_json: JsonOption = False,
) -> None:
    """Show which signals differ, from when, and by how much. The status is 0 if none does, 1 if some do, else 2."""
    from splatpilot.sim.logs.diff import Rules, parse_tolerance
    from splatpilot.sim.logs.diff import diff as compare

    try:
        rules = Rules(exact, only or (), ignore or (), dict(map(parse_tolerance, tolerance or ())))
        routes = _open(a), _open(b)
        with progress_bar("diff") as advance:
            comparison = compare(*routes, rules, _span(start, stop), advance)
    except (InputError, OSError) as error:
        print(f"splatpilot: {error}", file=sys.stderr)
        raise typer.Exit(NOT_COMPARED) from error
    truncated = [str(route.path) for route in routes if route.truncated]
    if as_json:
        report({"same": comparison.same, "exact": exact, "truncated": truncated} | asdict(comparison), as_json)
    else:
        print_comparison(comparison, exact, truncated)
    raise typer.Exit(0 if comparison.same else DIFFERENT)


@app.command("import")
def import_source(
    source: Source,
    out: Annotated[Path, typer.Option(help="The new route's folder.")],
    start: Start = None,
    stop: Stop = None,
    speed_kmh: Speed = None,
    fov_deg: Fov = None,
    car: Car = None,
    as_json: JsonOption = False,
) -> None:
    """Turn any source into one of our routes."""
    from splatpilot.sim.logs.importing import import_route

    with progress_bar("import") as advance:
        result = import_route(_open(source, speed_kmh, fov_deg, car), out, _span(start, stop), advance)
    report(result if as_json else result | {"topics": ", ".join(result["topics"])}, as_json)


@app.command()
def export(
    source: Source,
    out: Annotated[Path, typer.Option(help="A new .mcap, .csv, .log (candump) or .mp4 file, or a folder for CSV.")],
    form: Annotated[Format | None, typer.Option("--format", help="[default: by the name's ending]")] = None,
    topic: Annotated[list[str] | None, typer.Option(help="Only this topic or CAN message. May be repeated.")] = None,
    keep_private: KeepPrivate = False,
    known_can: Annotated[
        bool, typer.Option("--known-can", help="Keep only the CAN messages that opendbc describes.")
    ] = False,
    start: Start = None,
    stop: Stop = None,
    speed_kmh: Speed = None,
    fov_deg: Fov = None,
    car: Car = None,
    as_json: JsonOption = False,
) -> None:
    """Write MCAP, CSV, a candump log or an annotated video, without VIN and position."""
    from splatpilot.sim.logs.export import Selection
    from splatpilot.sim.logs.export import export as write

    selection = Selection(_span(start, stop), topic or (), keep_private, known_can)
    with progress_bar("export") as advance:
        result = write(_open(source, speed_kmh, fov_deg, car), out, selection, form, advance)
    report(result if as_json else {name: value for name, value in result.items() if value}, as_json)


@app.command()
def view(
    source: Source,
    at: Annotated[float | None, number(0, None, "Open at this time, with 30 s to either side.")] = None,
    start: Start = None,
    stop: Stop = None,
    out: Annotated[Path | None, typer.Option(help="Write this .rrd file instead of opening a window.")] = None,
    keep_private: KeepPrivate = False,
    speed_kmh: Speed = None,
    fov_deg: Fov = None,
    car: Car = None,
    as_json: JsonOption = False,
) -> None:
    """Show video, path, signals, decoded CAN and alerts on one timeline in Rerun."""
    from splatpilot.sim.logs.view import around
    from splatpilot.sim.logs.view import view as show

    route = _open(source, speed_kmh, fov_deg, car)
    span = _span(start, stop) if at is None else _span(start, stop, around(at))
    with progress_bar("view") as advance:
        show(route, span, at, out, keep_private, advance)
    if out or as_json:
        report({"out": out and str(out), "from_s": span.start, "to_s": min(span.stop, route.seconds)}, as_json)
