"""Reads two recordings side by side, and pairs the rows that stand for the same moment."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from splatpilot.sim.logs.dbc import message_ids
from splatpilot.sim.logs.tables import CAN_TOPICS, Span, changed, end_of, pieces, shots
from splatpilot.sim.progress import Progress
from splatpilot.sim.sources.route import Route, Shot, Table
from splatpilot.sim.sources.tables import Column, Piece

OVERLAP_S = 2.0  # by which a piece may begin before the last one's end, as topics are not logged in step
NO_ROWS = np.zeros(0, [("time", float)])


class Paired(NamedTuple):
    a: Table
    b: Table  # row for row with `a`
    alone: dict[str, Table]  # the rows that only "A" or only "B" has, if any


class _Side:
    """The rows that have been read from one recording and not yet paired."""

    def __init__(self, route: Route, span: Span) -> None:
        self._pieces = pieces(route, route.topics, span)
        self.waiting: Piece = {}
        self.reached = -math.inf

    def read_on(self) -> None:
        piece = next(self._pieces, {})
        self.reached = end_of(piece) if piece else math.inf
        for topic, table in piece.items():
            self.waiting[topic] = np.concatenate([self.waiting.get(topic, table[:0]), table])

    def take(self, topic: str, before: float) -> Table:
        table = self.waiting.get(topic, NO_ROWS)
        count = np.searchsorted(table["time"], before)
        if count:
            self.waiting[topic] = table[count:]
        return table[:count]


def paired_rows(a: Route, b: Route, slack: float, span: Span, progress: Progress) -> Iterator[tuple[str, Paired]]:
    """By topic. Times within `slack` are one moment."""
    sides = _Side(a, span), _Side(b, span)
    while (behind := min(sides, key=lambda side: side.reached)).reached < math.inf:
        behind.read_on()
        settled = min(side.reached for side in sides) - OVERLAP_S
        for topic in sides[0].waiting | sides[1].waiting:
            times = np.unique(np.concatenate([side.waiting.get(topic, NO_ROWS)["time"] for side in sides]))
            moments = times[np.diff(times, prepend=-math.inf) > slack]
            cut = np.append(moments, math.inf)[np.searchsorted(moments, settled)]
            ours, theirs = (side.take(topic, cut) for side in sides)
            if len(ours) or len(theirs):
                yield topic, _pair(ours, theirs, moments, topic in CAN_TOPICS)
        if math.isfinite(settled):
            progress(settled - span.start, min(span.stop, max(a.seconds, b.seconds)) - span.start)


def _pair(a: Table, b: Table, moments: Column, by_address: bool) -> Paired:
    """Where several rows share a moment (and an address), they are paired in their order."""
    ours = theirs = np.zeros(0, int)
    if len(a) and len(b):
        keys = np.searchsorted(moments, np.concatenate([a["time"], b["time"]]), "right")
        if by_address:
            ids, ranks = np.unique(np.concatenate([message_ids(a), message_ids(b)]), return_inverse=True)
            keys = keys * len(ids) + ranks
        ours, theirs = (_numbered(part, len(keys)) for part in np.split(keys, [len(a)]))
        _, ours, theirs = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
    alone = {"A": np.delete(a, ours), "B": np.delete(b, theirs)}
    return Paired(a[ours], b[theirs], {side: rows for side, rows in alone.items() if len(rows)})


def _numbered(keys: Column, most: int) -> Column:
    """The keys made unique, by counting the repeats of each."""
    order, places = np.argsort(keys, kind="stable"), np.arange(len(keys))
    repeats = np.empty_like(keys)
    repeats[order] = places - np.maximum.accumulate(places * changed(keys[order]))
    return np.asarray(keys * most + repeats)


def paired_shots(a: Route, b: Route, slack: float, span: Span, progress: Progress) -> Iterator[tuple[Shot, Shot]]:
    others = b.frames(*span)
    theirs = next(others, None)
    for ours in shots(a, span, progress):
        while theirs and theirs.time < ours.time - slack:
            theirs = next(others, None)
        if theirs is None:
            return
        if theirs.time <= ours.time + slack:
            yield ours, theirs
