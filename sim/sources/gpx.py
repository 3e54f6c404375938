"""The points of a GPX track."""

import math
from datetime import UTC, datetime
from pathlib import Path
from xml.parsers import expat

import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import read_small
from splatpilot.sim.sources.speed_csv import Samples
from splatpilot.sim.sources.tables import table

NUMBERS = ("lat", "lon", "ele", "speed")  # speed is in m/s, in GPX 1.0 and in the common extensions of 1.1
MAX_DEPTH = 32  # elements


def read_gpx(path: Path) -> Samples:
    parser = expat.ParserCreate()
    rows: list[list[float]] = []
    point: dict[str, str] = {}
    inside: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        inside.append(tag.rpartition(":")[2].lower())
        if len(inside) > MAX_DEPTH:
            raise ValueError(f"elements lie more than {MAX_DEPTH} deep")
        if inside[-1] == "trkpt":
            point.clear()
            point.update((name.lower(), value) for name, value in attributes.items())
        point.pop(inside[-1], None)

    def text(content: str) -> None:
        if inside[-1] in (*NUMBERS, "time"):
            point[inside[-1]] = (point.get(inside[-1], "") + content)[:1000]

    def end(_: str) -> None:
        if inside.pop() == "trkpt" and point.get("time", "").strip():
            rows.append([_seconds(point["time"]), *(_number(point.get(name, "")) for name in NUMBERS)])

    def entity(*_: object) -> None:
        raise ValueError("it declares an entity, which GPX has no use for")

    parser.StartElementHandler, parser.CharacterDataHandler, parser.EndElementHandler = start, text, end
    parser.EntityDeclHandler = entity
    data = read_small(path)
    try:
        parser.Parse(data.lstrip(), True)
    except expat.ExpatError as error:
        raise InputError(f"{path} is cut off or is not XML: {error}") from error
    except (ValueError, LookupError) as error:
        raise InputError(f"{path} line {parser.CurrentLineNumber}: {error}") from error
    time, latitude, longitude, altitude, speed = np.reshape(rows, (-1, 5)).T
    return Samples(table(time, latitude_deg=latitude, longitude_deg=longitude, altitude=altitude, speed=speed), True)


def _seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ValueError(f"the time {text.strip()[:40]!r} should be like 2024-05-31T14:30:00Z") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _number(text: str) -> float:
    try:
        return float(text.replace(",", ".")) if text.strip() else math.nan
    except ValueError:
        raise ValueError(f"{text.strip()[:40]!r} is not a number") from None
