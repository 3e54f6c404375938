"""Searches many recordings for events, and for the stretches in which a condition holds."""

import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import as_completed
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.sim.logs.condition import Condition, ConditionError
from splatpilot.sim.logs.dbc import decoded
from splatpilot.sim.logs.events import MIN_GAP_S, Event, EventFinder, Pace
from splatpilot.sim.logs.tables import flattened, pieces
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources import open_route
from splatpilot.sim.sources.finding import recordings_in
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import Column, Piece, latest_before, table
from splatpilot.sim.workers import worker_pool

BARE_NAME_TOPICS = ("car_state", "command", "plan", "imu", "gps")  # where `speed` is looked for, in this order
CAN_SIGNAL = re.compile(r"((can|sendcan)\d+\.\w+)\.\w+")


@dataclass(frozen=True)
class Query:
    """With both events and a condition, it asks for those events during which the condition held."""

    kinds: Sequence[str] = ()
    text: str = ""  # that an event's words hold, in any letter case
    where: str | None = None
    min_seconds: float = 0.0

    @property
    def of_events(self) -> bool:
        return bool(self.kinds or self.text)

    def takes(self, event: Event) -> bool:
        return (not self.kinds or event.kind in self.kinds) and self.text.casefold() in event.text.casefold()


@dataclass
class Findings:
    searched: int = 0
    hits: list[tuple[Path, Event]] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)
    truncated: list[Path] = field(default_factory=list)  # searched up to the cut
    lacking: dict[Path, list[str]] = field(default_factory=dict)  # the condition's signals that each does not have


def find(folder: Path, query: Query, progress: Progress = quietly) -> Findings:
    signals = Condition(query.where).signals if query.where is not None else set()
    if not (signals or query.of_events):
        raise InputError("say what to find, with --event, --text or --where")
    findings = Findings()
    for one in _search_all(recordings_in(folder), query, progress):
        findings.searched += one.searched
        findings.hits += one.hits
        findings.unreadable |= one.unreadable
        findings.truncated += one.truncated
        findings.lacking |= one.lacking
    for name in sorted(signals):
        if 0 < findings.searched == sum(name in names for names in findings.lacking.values()):
            raise InputError(f"no recording in {folder} has a signal {name}: `log info --signals` lists them")
    return findings


def _search_all(paths: list[Path], query: Query, progress: Progress) -> Iterator[Findings]:
    if len(paths) == 1:
        yield _search(paths[0], query, progress)
        return
    with worker_pool() as pool:
        jobs = [pool.submit(_search, path, query) for path in paths]
        for done, _ in enumerate(as_completed(jobs), 1):
            progress(done, len(jobs))
        yield from (job.result() for job in jobs)


def _search(path: Path, query: Query, progress: Progress = quietly) -> Findings:
    try:
        route = open_route(path)
        hits, lacking = search(route, query, progress)
    except ConditionError:
        raise
    except (InputError, OSError) as error:
        return Findings(unreadable={path: str(error)})
    return Findings(1, [(path, hit) for hit in hits], {}, [path] * route.truncated, {path: lacking} if lacking else {})


def search(route: Route, query: Query, progress: Progress = quietly) -> tuple[list[Event], list[str]]:
    """The hits in one recording, and the condition's signals that it lacks."""
    finder = EventFinder(route) if query.of_events else None
    watcher = _Watcher(Condition(query.where), route.car) if query.where is not None else None
    readers = [reader for reader in (finder, watcher) if reader]
    for piece in pieces(route, {topic for reader in readers for topic in reader.topics}, progress=progress):
        for reader in readers:
            reader.read(piece)
    hits = stretches = watcher.stretches if watcher else []
    if finder:
        hits = [event for event in finder.finish() if query.takes(event)]
    if finder and watcher:
        stops = [stretch.stop for stretch in stretches]
        following = np.append([stretch.start for stretch in stretches], math.inf)
        hits = [event for event in hits if following[np.searchsorted(stops, event.start)] <= event.stop]
    return [hit for hit in hits if hit.stop - hit.start >= query.min_seconds], watcher.lacking if watcher else []


class _Signal:
    """One signal's rows in the present piece, after the last of the piece before."""

    def __init__(self, name: str) -> None:
        home, _, self._column = name.rpartition(".")
        self.homes = (home,) if home else BARE_NAME_TOPICS
        self.rows: Table | None = None
        self._pace = Pace()

    def read(self, tables: Piece) -> Column:
        """Returns the times of the new rows."""
        for home in self.homes:
            if home in tables and (values := flattened(tables[home]).get(self._column)) is not None:
                rows = table(tables[home]["time"], value=values)
                self.homes, self.rows = (home,), rows if self.rows is None else np.concatenate([self.rows[-1:], rows])
                self._pace.advance(rows["time"])
                return np.asarray(rows["time"])
        return np.zeros(0)

    def at(self, times: Column) -> tuple[Column, Column]:
        """The newest value at each time, and whether there is one that no gap has outdated."""
        assert self.rows is not None
        index = latest_before(self.rows, times)
        rows = self.rows[index]
        return rows["value"], (index >= 0) & (times - rows["time"] <= self._pace.longest_step)


class _Watcher:
    """Tests a condition whenever one of its signals has a new row. Stretches that nearly touch become one."""

    def __init__(self, condition: Condition, car: str | None) -> None:
        self._condition, self._car = condition, car
        self._signals = {name: _Signal(name) for name in sorted(condition.signals)}
        on_can = [match for name in self._signals if (match := CAN_SIGNAL.fullmatch(name))]
        self._messages = {match[1] for match in on_can}
        self.topics = {match[2] for match in on_can} | {home for one in self._signals.values() for home in one.homes}
        self.stretches: list[Event] = []
        self._pace, self._held = Pace(), False

    @property
    def lacking(self) -> list[str]:
        return [name for name, signal in self._signals.items() if signal.rows is None]

    def read(self, piece: Piece) -> None:
        tables = piece | dict(decoded(piece, self._car, self._messages) if self._messages else ())
        times = np.unique(np.concatenate([signal.read(tables) for signal in self._signals.values()]))
        if self.lacking or not len(times):
            return
        values, fresh = zip(*(signal.at(times) for signal in self._signals.values()), strict=True)
        holds = self._condition.holds(dict(zip(self._signals, values, strict=True))) & np.all(fresh, axis=0)
        goes_on = self._pace.advance(times)[1] & np.append(self._held, holds[:-1])
        self._held, times, goes_on = bool(holds[-1]), times[holds], goes_on[holds]
        goes_on |= np.diff(times, prepend=self.stretches[-1].stop if self.stretches else -math.inf) < MIN_GAP_S
        for index, part in enumerate(np.split(times, np.flatnonzero(~goes_on))):
            if index:
                self.stretches.append(Event("match", float(part[0]), float(part[-1]), self._condition.text))
            elif len(part):
                self.stretches[-1] = self.stretches[-1]._replace(stop=float(part[-1]))
