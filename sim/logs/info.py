"""A recording at a glance."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from splatpilot.sim.logs.events import Event, EventFinder, Pace
from splatpilot.sim.logs.tables import WHOLE, pieces
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import Column, columns

ODOMETERS = {"car_state": "speed", "pose": "matrix", "gps": "speed"}  # the first that measured anything counts
FROZEN_SPEED = 1e-6  # m/s from row to row


@dataclass(frozen=True)
class Summary:
    rows: dict[str, int]  # by topic
    distance: float | None  # m; None where nothing recorded tells it
    events: list[Event]


class _Odometer:
    def __init__(self, column: str) -> None:
        self.metres: float | None = None
        self._column, self._pace = column, Pace()
        self._last: Column | None = None

    def read(self, table: Table) -> None:
        if self._column not in columns(table):
            return
        values = table[self._column].astype(float)
        earlier = np.concatenate([values[:1] if self._last is None else self._last, values[:-1]])
        self._last = values[-1:]
        before, joined = self._pace.advance(table["time"])
        if self._column == "speed":
            steps = np.abs(values + earlier) / 2 * (table["time"] - before)
            if "can_valid" in columns(table):  # without the car's data its speed stays at the last value
                joined &= table["can_valid"] | (np.abs(values - earlier) > FROZEN_SPEED)
        else:
            steps = np.linalg.norm((values - earlier)[:, :3, 3], axis=1)
        if (known := joined & np.isfinite(steps)).any():
            self.metres = (self.metres or 0.0) + float(steps[known].sum())


def summarise(route: Route, progress: Progress = quietly) -> Summary:
    rows, finder = Counter(dict.fromkeys(route.topics, 0)), EventFinder(route)
    odometers = {topic: _Odometer(column) for topic, column in ODOMETERS.items()}
    for piece in pieces(route, route.topics, WHOLE, progress):
        rows.update({topic: len(table) for topic, table in piece.items()})
        finder.read(piece)
        for topic in odometers.keys() & piece.keys():
            odometers[topic].read(piece[topic])
    distance = next((odometer.metres for odometer in odometers.values() if odometer.metres is not None), None)
    return Summary(dict(rows), distance, finder.finish())
