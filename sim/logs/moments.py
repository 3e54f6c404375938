"""Each picture with the plan that was made from it, and with what the car and assist were doing."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from splatpilot.runtime.plan import Plan
from splatpilot.sim.logs.events import MIN_GAP_S
from splatpilot.sim.logs.tables import Span, pieces, shots
from splatpilot.sim.progress import Progress
from splatpilot.sim.sources.route import Route, Shot

SAME_FRAME_S = 1e-3
PLAN_LASTS_S = 0.25  # for the pictures that the model skipped

Row = dict[str, Any]


class Moment(NamedTuple):
    shot: Shot
    plan: Plan | None
    car: Row  # empty where nothing was recorded
    command: Row


class _Follower:
    """Looks up a topic's newest row, at times that only rise."""

    def __init__(self, route: Route, topic: str, span: Span, lasts: float, clock: str = "time") -> None:
        wider = Span(max(span.start - MIN_GAP_S, 0.0), span.stop + MIN_GAP_S)
        self._rows = (row for piece in pieces(route, [topic], wider) for row in piece[topic])
        self._lasts, self._clock = lasts, clock
        self._newest: np.void | None = None
        self._next = next(self._rows, None)

    def at(self, time: float) -> Row:
        while self._next is not None and not self._next[self._clock] > time + SAME_FRAME_S:
            self._newest, self._next = self._next, next(self._rows, None)
        if self._newest is None or not time - self._newest[self._clock] <= self._lasts:
            return {}
        return {name: self._newest[name] for name in self._newest.dtype.names or ()}


def moments(route: Route, span: Span, progress: Progress) -> Iterator[Moment]:
    plans = _Follower(route, "plan", span, PLAN_LASTS_S, "frame_time")
    car, commands = (_Follower(route, topic, span, MIN_GAP_S) for topic in ("car_state", "command"))
    for shot in shots(route, span, progress):
        row = plans.at(shot.time)
        plan = Plan(**{field.name: row[field.name] for field in fields(Plan) if field.name in row}) if row else None
        yield Moment(shot, plan, car.at(shot.time), commands.at(shot.time))
