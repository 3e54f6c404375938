"""Builds, cuts and orders the tables that importers hand out."""

import math
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from splatpilot.calib.arrays import Floats
from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.route import Route, Table

PIECE = 60.0  # s
MAX_SECONDS = 100 * 3600.0  # of a recording: a longer one has a broken clock
CAN_BYTES = 64
CAN = np.dtype([("time", "f8"), ("bus", "u1"), ("address", "u4"), ("length", "u1"), ("data", "u1", CAN_BYTES)])

Piece = dict[str, Table]
Column = NDArray[Any]


def table(time: ArrayLike, **columns: ArrayLike) -> Table:
    """Equally long columns as rows, put in order of time. Rows without a time are left out."""
    arrays = {name: np.asarray(column) for name, column in {"time": np.asarray(time, float), **columns}.items()}
    rows = np.empty(len(arrays["time"]), [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()])
    for name, array in arrays.items():
        rows[name] = array
    return by_time(rows)


def can_table(time: ArrayLike, bus: ArrayLike, address: ArrayLike, length: ArrayLike, data: NDArray[np.uint8]) -> Table:
    """`data` is [N, up to 64], with zeros past each frame's length."""
    rows = np.zeros(len(data), CAN)
    rows["time"], rows["bus"], rows["address"], rows["length"] = time, bus, address, length
    rows["data"][:, : data.shape[1]] = data
    return by_time(rows)


def by_time(rows: Table) -> Table:
    time = rows["time"]
    if np.isfinite(time).all() and (time[1:] >= time[:-1]).all():
        return rows
    order = np.argsort(time, kind="stable")
    return np.asarray(rows.take(order[np.isfinite(time[order])]))


def between(rows: Table, start: float, stop: float) -> Table:
    first, last = np.searchsorted(rows["time"], [start, stop])
    return rows[first:last]


def since(origin: float, rows: Table) -> Table:
    """A copy with times that count from `origin`, to the nanosecond."""
    rows = rows.copy()
    rows["time"] = np.round(rows["time"] - origin, 9)
    return rows


def columns(rows: Table) -> tuple[str, ...]:
    """All but the time."""
    return tuple(name for name in rows.dtype.names or () if name != "time")


def latest_before(rows: Table, times: Column | float) -> Column:
    """The index of the newest row at each time, or -1 before the first."""
    return np.asarray(np.searchsorted(rows["time"], times, "right") - 1)


def latest(rows: Table, times: Floats) -> Table:
    """The row that held at each time. Before the first row that is the first, and without rows it is all zeros."""
    if not len(rows):
        return np.zeros(len(times), rows.dtype)
    return rows[np.maximum(latest_before(rows, times), 0)]


def interpolate(times: Floats, known_times: Floats, values: NDArray[Any]) -> Floats:
    """`np.interp` for values of any shape. NaN if there are none."""
    if not len(values):
        return np.full((len(times), *values.shape[1:]), np.nan)
    columns = [np.interp(times, known_times, column) for column in values.reshape(len(values), -1).T]
    return np.stack(columns, axis=-1).reshape(len(times), *values.shape[1:])


def checked_seconds(path: Path, seconds: float) -> float:
    if not seconds <= MAX_SECONDS:
        raise InputError(
            f"{path} spans more than {MAX_SECONDS / 3600:g} hours; is its clock broken, or not in seconds?"
        )
    return float(seconds)


def spans(start: float, stop: float, seconds: float) -> Iterator[tuple[float, float]]:
    """Cut `start` to `stop` into minutes. The last one takes in whatever lies past `seconds`."""
    start = max(start, 0.0)
    while start < stop:
        end = min(start + PIECE if start + PIECE < seconds else math.inf, stop)
        yield start, end
        start = end


def merged(pieces: Iterable[tuple[Piece, float]], start: float, stop: float) -> Iterator[Piece]:
    """Put pieces that overlap a little in order. Each comes with a time before which no later one has rows."""
    held: Piece = {}
    for piece, settled in pieces:
        if held:
            piece = {topic: by_time(np.concatenate([held[topic], rows])) for topic, rows in piece.items()}
        yield {topic: between(rows, start, min(settled, stop)) for topic, rows in piece.items()}
        held = {topic: between(rows, settled, stop) for topic, rows in piece.items()}
    if any(len(rows) for rows in held.values()):
        yield {topic: between(rows, start, stop) for topic, rows in held.items()}


class HeldRoute(Route):
    """A recording with so few rows for each picture that they stay in memory."""

    def _hold(self, tables: Piece) -> None:
        self._tables = {topic: rows for topic, rows in tables.items() if len(rows)}
        self.topics = tuple(self._tables)

    def pieces(self, topics: Collection[str], start: float = 0.0, stop: float = math.inf) -> Iterator[Piece]:
        for span in spans(start, stop, self.seconds):
            yield {topic: between(rows, *span).copy() for topic, rows in self._tables.items() if topic in topics}
