"""What the log tools all do with a route's tables."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.errors import InputError
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.route import Route, Shot, Table
from splatpilot.sim.sources.tables import Column, Piece, columns

CAN_TOPICS = ("can", "sendcan")


class Span(NamedTuple):
    start: float = 0.0
    stop: float = math.inf

    def check(self, route: Route) -> None:
        if self.stop <= self.start:
            raise InputError(f"--to {self.stop:g} must come after --from {self.start:g}")
        if self.start > route.seconds:
            raise InputError(f"{route.path} ends at {route.seconds:.1f} s, before {self.start:g} s")


WHOLE = Span()


def pieces(route: Route, topics: Collection[str], span: Span = WHOLE, progress: Progress = quietly) -> Iterator[Piece]:
    """The pieces of those topics that the route has. None holds an empty table."""
    if not (present := [topic for topic in route.topics if topic in topics]):
        return
    for piece in route.pieces(present, *span):
        if filled := {topic: table for topic, table in piece.items() if len(table)}:
            yield filled
            progress(end_of(filled) - span.start, min(span.stop, route.seconds) - span.start)


def shots(route: Route, span: Span, progress: Progress) -> Iterator[Shot]:
    for shot in route.frames(*span):
        yield shot
        progress(shot.time - span.start, min(span.stop, route.seconds) - span.start)


def jpeg(rgb: Pixels) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def end_of(piece: Piece) -> float:
    return max(float(table["time"][-1]) for table in piece.values())


def is_text(column: Column) -> bool:
    return column.dtype.kind in "UO"


def flattened(table: Table) -> dict[str, Column]:
    """Each element of an array as a column of its own, such as `path_3_0`."""
    return {
        "_".join([name, *map(str, index)]): table[name][:, *index]
        for name in columns(table)
        for index in np.ndindex(table.dtype[name].shape)
    }


def changed(column: Column) -> NDArray[np.bool_]:
    """Which rows differ from the one before. The first does."""
    return np.concatenate([[True], column[1:] != column[:-1]])[: len(column)]


def payloads(frames: Table) -> list[str]:
    """Each CAN frame's bytes in hexadecimal."""
    width = int(frames["length"].max(initial=0))
    digits = frames["data"][:, :width].tobytes().hex().upper()
    return [digits[2 * row * width : 2 * (row * width + size)] for row, size in enumerate(frames["length"].tolist())]
