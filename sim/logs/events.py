"""What happened in a drive: engagements, overrides, alerts, bookmarks, and the gaps in its record."""

import math
from typing import NamedTuple

import numpy as np

from splatpilot.runtime.cautions import COLLISION
from splatpilot.runtime.messages import Assist, Level
from splatpilot.sim.logs.tables import WHOLE, Span, changed, pieces
from splatpilot.sim.sources.own import OwnRoute
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import Column, Piece, columns, latest_before

KINDS = ("engagement", "disengagement", "override", "alert", "bookmark", "gap")
STEADY_TOPICS = ("frame", "car_state", "plan", "command")  # a pause in these is a gap, while a bus may just be quiet
ALERTS = {"command": "alert", "steering": "alarm"}  # the second is the car process's own
MIN_GAP_S = 1.0
GAP_PERIODS = 5  # in a topic that is too slow for that
ACTIVE = {str(state) for state in Assist if state.active}


class Event(NamedTuple):
    kind: str
    start: float
    stop: float
    text: str = ""
    level: str = ""  # of an alert


class Pace:
    """Follows one topic's times from piece to piece."""

    def __init__(self) -> None:
        self.last, self._period = math.nan, math.inf

    @property
    def longest_step(self) -> float:
        return max(MIN_GAP_S, GAP_PERIODS * self._period if self._period < math.inf else 0.0)

    def advance(self, times: Column) -> tuple[Column, Column]:
        """The time of the row before each, and whether there is such a row with no gap between."""
        before, self.last = np.concatenate([[self.last], times[:-1]]), float(times[-1])
        if len(times) > 2:
            self._period = min(self._period, float(np.median(np.diff(times))))
        return before, times - before <= self.longest_step


class EventFinder:
    """Give `read` each piece of `topics` in turn. Nothing is taken to last through a gap."""

    def __init__(self, route: Route, span: Span = WHOLE) -> None:
        self._steady = {*STEADY_TOPICS}.intersection(route.topics)
        self.topics = {*self._steady, "steering", "bookmark"}
        self._start, self._stop = span.start, min(span.stop, route.seconds)
        self._paces = {topic: Pace() for topic in (*self._steady, "steering")}
        self._open: dict[tuple[str, str], Event] = {}  # by topic and kind
        self._events: list[Event] = []
        self._gaps: list[Event] = []
        self._losses = route.gaps if isinstance(route, OwnRoute) else []

    def read(self, piece: Piece) -> None:
        for topic in sorted(self._paces.keys() & piece.keys()):
            times = piece[topic]["time"]
            before, joined = self._paces[topic].advance(times)
            for start, stop in zip(before[~joined].tolist(), times[~joined].tolist(), strict=True):
                self._gap(topic, start, stop)
            if topic in ALERTS:
                self._states(topic, piece, np.where(joined, times, before), joined)
        for time in piece["bookmark"]["time"].tolist() if "bookmark" in piece else ():
            self._events.append(Event("bookmark", time, time))

    def finish(self) -> list[Event]:
        self._events += [event._replace(stop=self._paces[topic].last) for (topic, _), event in self._open.items()]
        for topic, pace in self._paces.items():
            self._gap(topic, pace.last, self._stop)
        gaps = _merged(self._gaps)
        for start, stop in self._losses:
            told = any(gap.start <= stop and start <= gap.stop for gap in gaps)
            if self._start <= start <= self._stop and not told:
                self._events.append(Event("gap", start, stop, "The logger lost messages"))
        return sorted(self._events + gaps, key=lambda event: (event.start, KINDS.index(event.kind)))

    def _gap(self, topic: str, last: float, stop: float) -> None:
        start = self._start if math.isnan(last) else last
        if topic in self._steady and stop - start > self._paces[topic].longest_step:
            self._gaps.append(Event("gap", start, stop, topic))

    def _states(self, topic: str, piece: Piece, ends: Column, joined: Column) -> None:
        """`ends` has the time at which the row before each ceased to hold."""
        table, names = piece[topic], ("assist", f"{ALERTS[topic]}_what", f"{ALERTS[topic]}_level", "collision")
        states = [table[name] if name in columns(table) else np.full(len(table), "") for name in names]
        assist, what, level, collision = states
        for row in np.flatnonzero(np.any([*map(changed, states), ~joined], axis=0)):
            time, end, words = float(table["time"][row]), float(ends[row]), str(what[row])
            holding = {
                "engagement": ("", "") if assist[row] in ACTIVE else None,
                "override": ("", "") if assist[row] == Assist.overridden else None,
                "alert": (words, str(level[row])) if words else None,
                "collision": None if collision[row] in ("", Level.none) else (COLLISION.what, str(collision[row])),
            }
            if (topic, "engagement") in self._open and not holding["engagement"]:
                cause = words if level[row] == Level.alarm else _drivers_reason(piece.get("car_state"), time) or words
                self._events.append(Event("disengagement", end, end, cause))
            for kind, now in holding.items():
                if (event := self._open.get((topic, kind))) and not (joined[row] and (event.text, event.level) == now):
                    self._events.append(self._open.pop((topic, kind))._replace(stop=end))
                if now:
                    self._open.setdefault((topic, kind), Event(kind if kind in KINDS else "alert", time, time, *now))


def events_in(route: Route, span: Span = WHOLE) -> list[Event]:
    finder = EventFinder(route, span)
    for piece in pieces(route, finder.topics, span):
        finder.read(piece)
    return finder.finish()


def _drivers_reason(car: Table | None, time: float) -> str:
    if car is None or not {"braking", "cruise_on"} <= set(columns(car)):
        return ""
    state = car[max(int(latest_before(car, time)), 0)]
    return "The driver braked" if state["braking"] else "" if state["cruise_on"] else "The cruise control went off"


def _merged(gaps: list[Event]) -> list[Event]:
    """Topics that pause together make one gap."""
    merged: list[Event] = []
    for gap in sorted(gaps):
        if merged and max(gap.start - merged[-1].start, abs(gap.stop - merged[-1].stop)) < MIN_GAP_S:
            last = merged.pop()
            gap = Event(
                "gap", gap.start, min(gap.stop, last.stop), ", ".join(sorted([*last.text.split(", "), gap.text]))
            )
        merged.append(gap)
    return [gap._replace(text=f"No {gap.text}") for gap in merged]
