"""Copies of a recording for other tools."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from splatpilot.calib.errors import InputError
from splatpilot.sim.logs.dbc import decoded
from splatpilot.sim.logs.export.annotated import write_mp4
from splatpilot.sim.logs.export.text import write_candump, write_csv
from splatpilot.sim.logs.output import require_extra, staged
from splatpilot.sim.logs.privacy import PLACE_TOPICS, Censor
from splatpilot.sim.logs.tables import CAN_TOPICS, WHOLE, Span, pieces
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.route import Route
from splatpilot.sim.sources.tables import Piece

FORMATS = {".mcap": "mcap", ".csv": "csv", "": "csv", ".log": "candump", ".candump": "candump", ".mp4": "mp4"}
LONE_TOPICS = ("car_state", "can", "frame")  # a single CSV file holds the first of these that the recording has


@dataclass(frozen=True)
class Selection:
    span: Span = WHOLE
    topics: Sequence[str] = ()  # all, if empty; `can0.WHEEL_SPEEDS` is one too
    private: bool = False  # keep VIN and position
    known_can: bool = False  # leave out the CAN messages that opendbc does not describe


def export(
    route: Route, out: Path, selection: Selection | None = None, form: str | None = None, progress: Progress = quietly
) -> dict[str, Any]:
    """`form` is one of `FORMATS`, and by default follows from the name."""
    selection = selection or Selection()
    span = selection.span
    span.check(route)
    if not (form := form or FORMATS.get(out.suffix.lower())):
        raise InputError(f"{out} has no known ending: use .mcap, .csv, .log or .mp4, or give --format")
    lone_file = form == "csv" and out.suffix.lower() == ".csv"
    wanted = _wanted(route, selection, form, lone_file)
    sources = {_source_of(name) for name in wanted}
    with staged(out) as draft:
        censor = Censor(route, span, selection.private, selection.known_can, sources)

        def tables(progress: Progress) -> Iterator[Piece]:
            for piece in map(censor, pieces(route, sources, span, progress)):
                if form != "candump":
                    piece |= decoded(piece, route.car, set(wanted) if selection.topics or lone_file else None)
                yield {name: rows for name, rows in piece.items() if name in wanted or name not in sources}

        if form == "mp4":
            rows = write_mp4(route, draft, span, progress)
        elif form == "mcap":
            require_extra("mcap", "exporting MCAP")
            from splatpilot.sim.logs.export.foxglove import write_mcap

            rows = write_mcap(route, draft, span, tables(progress), pictures="frame" in wanted)
        elif form == "csv":
            rows = write_csv(draft, tables(progress), lone_file)
        else:
            rows = write_candump(draft, tables(progress))
        if not rows:
            missing = f"no {', '.join(selection.topics)}" if selection.topics else "nothing"
            hint = "; --keep-private would keep some" if censor.left_out else ""
            raise InputError(f"{route.path} has {missing} to export as {form} in that span{hint}")
    return {
        "out": str(out),
        "format": form,
        "rows": rows,
        "left_out": dict(censor.left_out),
        "undescribed_can_frames": censor.undescribed,
        "truncated": route.truncated,
    }


def _source_of(name: str) -> str:
    return name.partition(".")[0].rstrip("0123456789") if "." in name else name


def _wanted(route: Route, selection: Selection, form: str, lone_file: bool) -> list[str]:
    for name in selection.topics:
        if _source_of(name) not in route.topics:
            raise InputError(f"{route.path} has no topic {name}, only {', '.join(route.topics)}")
        if name in PLACE_TOPICS and not selection.private:
            raise InputError(f"--topic {name} tells where the car was: add --keep-private to export it")
        if form == "mp4" or (form == "candump" and name not in CAN_TOPICS):
            raise InputError(f"--topic {name} cannot be exported as {form}")
    if lone_file and len(set(selection.topics)) > 1:
        raise InputError("a CSV file holds one topic: give --out a folder's name for several")
    if lone_file:
        return [*selection.topics, *(topic for topic in LONE_TOPICS if topic in route.topics), *route.topics][:1]
    return list(selection.topics or {"candump": CAN_TOPICS, "mp4": ()}.get(form, route.topics))
