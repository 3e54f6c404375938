"""MCAP of JSON messages with their schemas. Pictures, events and fixes take the shapes that Foxglove's panels know."""

import heapq
import json
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import Writer

from splatpilot.sim.logs.events import events_in
from splatpilot.sim.logs.tables import CAN_TOPICS, Span, jpeg, payloads
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import Column, Piece, columns

VERSION = 1
SCHEMA_NAMES = {"/camera": "foxglove.CompressedImage", "/events": "foxglove.Log", "/fix": "foxglove.LocationFix"}
LOG_LEVELS = {"warning": 3, "alarm": 4}  # all else is 2, for information
JSON_TYPES = {bool: "boolean", int: "integer", str: "string"}

Message = tuple[float, str, dict[str, Any]]  # time, topic, content


def write_mcap(route: Route, out: Path, span: Span, pieces: Iterable[Piece], pictures: bool) -> int:
    rows = (message for piece in pieces for message in _in_order(_rows(*item) for item in piece.items()))
    channels: dict[str, int] = {}
    count, encode = 0, json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_base64).encode
    with out.open("wb") as file:
        writer = Writer(file)
        writer.start()
        facts = {
            "version": VERSION,
            "kind": route.kind,
            "car": route.car,
            "camera": route.camera and asdict(route.camera),
        }
        writer.add_metadata("splatpilot", {name: json.dumps(value) for name, value in facts.items()})
        for time, topic, content in _in_order([rows, _events(route, span), _pictures(route, span) if pictures else ()]):
            if topic not in channels:
                name = SCHEMA_NAMES.get(topic, "splatpilot" + topic.replace("/", "."))
                schema = writer.register_schema(name, "jsonschema", json.dumps(_schema(content)).encode())
                channels[topic] = writer.register_channel(topic, "json", schema)
            stamp = round(time * 1e9)
            writer.add_message(channels[topic], stamp, encode(content).encode(), stamp)
            count += 1
        writer.finish()  # type: ignore[no-untyped-call]
    return count


def _in_order(streams: Iterable[Iterable[Message]]) -> Iterator[Message]:
    return iter(heapq.merge(*streams, key=itemgetter(0)))


def _rows(name: str, table: Table) -> Iterator[Message]:
    topic, names = "/" + name.replace(".", "/"), ("time", *columns(table))
    cells = [payloads(table) if name in CAN_TOPICS and one == "data" else _values(table[one]) for one in names]
    for values in zip(*cells, strict=True):
        row = dict(zip(names, values, strict=True))
        yield row["time"], topic, row
        if name == "gps":
            place = {
                "latitude": row["latitude_deg"],
                "longitude": row["longitude_deg"],
                "altitude": row.get("altitude"),
            }
            yield row["time"], "/fix", {"timestamp": _stamp(row["time"]), "frame_id": "gps", **place}


def _values(column: Column) -> list[Any]:
    """JSON has no NaN, and Foxglove reads no arrays of arrays."""
    column = column.reshape(len(column), -1) if column.ndim > 2 else column
    if column.dtype.kind == "f" and not np.isfinite(column).all():
        column = np.where(np.isfinite(column), column, np.array(None))
    return list(column.tolist())


def _pictures(route: Route, span: Span) -> Iterator[Message]:
    for shot in route.frames(*span):
        content = {"timestamp": _stamp(shot.time), "frame_id": "camera", "data": jpeg(shot.rgb()), "format": "jpeg"}
        yield shot.time, "/camera", content


def _events(route: Route, span: Span) -> Iterator[Message]:
    for event in events_in(route, span):
        words = {"name": event.kind, "message": event.text or event.kind, "file": "", "line": 0}
        yield (
            event.start,
            "/events",
            {"timestamp": _stamp(event.start), "level": LOG_LEVELS.get(event.level, 2)} | words,
        )


def _stamp(time: float) -> dict[str, int]:
    return dict(zip(("sec", "nsec"), divmod(round(time * 1e9), 10**9), strict=True))


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _schema(example: Any) -> dict[str, Any]:
    if isinstance(example, dict):
        return {"type": "object", "properties": {name: _schema(value) for name, value in example.items()}}
    if isinstance(example, list):
        return {"type": "array", "items": _schema(next(iter(example), None))}
    if isinstance(example, bytes):
        return {"type": "string", "contentEncoding": "base64"}
    return {"type": JSON_TYPES.get(type(example), "number")}
