"""Which signals differ between two recordings, from when, and by how much."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

import cv2
import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.sim.logs.dbc import by_message, message_name, messages_on, values_of
from splatpilot.sim.logs.pairing import Paired, paired_rows, paired_shots
from splatpilot.sim.logs.tables import CAN_TOPICS, WHOLE, Span, is_text, payloads
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.route import Route, Shot, Table
from splatpilot.sim.sources.tables import Column, columns

PICTURE = "frame.picture"
TOLERANCES = {  # for real numbers, in their own units; the last pattern that matches counts
    "*": 1e-4,
    "*.curvature": 1e-6,
    "plan.steer": 1e-6,
    "plan.correction": 1e-6,
    "plan.path": 1e-3,
    "gps.*_deg": 1e-7,
    PICTURE: 3.0,  # of 255, as the mean over a thumbnail: video is lossy, so this holds in exact mode too
}
TIME_TOLERANCE = 2e-6  # s: text formats round to microseconds
ROUNDED_BITS = 9  # a sent signal this wide is a rounded real number, so it may be one step off
THUMBNAIL = (64, 36)


@dataclass(frozen=True)
class Rules:
    """`only`, `ignore` and `tolerances` take shell patterns of signals. A topic's name stands for all of its own."""

    exact: bool = False
    only: Sequence[str] = ()
    ignore: Sequence[str] = ()
    tolerances: Mapping[str, float] = field(default_factory=dict)

    def wants(self, signal: str) -> bool:
        chosen = not self.only or any(_matches(signal, pattern) for pattern in self.only)
        return chosen and not any(_matches(signal, pattern) for pattern in self.ignore)

    def tolerance(self, signal: str, usual: float) -> float:
        given = [value for pattern, value in self.tolerances.items() if _matches(signal, pattern)]
        return given[-1] if given else 0.0 if self.exact and signal != PICTURE else usual


def parse_tolerance(text: str) -> tuple[str, float]:
    pattern, _, number = text.rpartition("=")
    with suppress(ValueError):
        if pattern and 0 <= float(number) < math.inf:
            return pattern, float(number)
    raise InputError(
        f"--tolerance takes a signal and a number that is not negative, as in plan.offset=0.05, not {text}"
    )


def _matches(signal: str, pattern: str) -> bool:
    without_bus = signal.partition(".")[0].rstrip("0123456789")
    return fnmatchcase(signal, pattern) or fnmatchcase(signal, f"{pattern}.*") or pattern == without_bus


def _usual_tolerance(signal: str) -> float:
    return [value for pattern, value in TOLERANCES.items() if fnmatchcase(signal, pattern)][-1]


@dataclass
class Difference:
    signal: str
    kind: str  # "values", "only in A" or "only in B"
    start: float  # s: the first row that differs
    stop: float  # s: the last
    rows: int = 0
    largest: float | None = None  # None for text, bytes, missing rows, and a NaN against a number
    largest_at: float | None = None
    a: str | None = None  # the values at `start`
    b: str | None = None


@dataclass(frozen=True)
class Comparison:
    differences: list[Difference]  # the earliest first, for it is usually the cause of the others
    signals: int  # how many were compared

    @property
    def same(self) -> bool:
        return not self.differences


def diff(
    a: Route, b: Route, rules: Rules | None = None, span: Span = WHOLE, progress: Progress = quietly
) -> Comparison:
    """Rows are paired by time, and CAN frames by bus and address too. A row without a partner is a difference."""
    span.check(max(a, b, key=lambda route: route.seconds))
    rules = rules or Rules()
    tally = _Tally(rules, a.car or b.car)
    slack = 0.0 if rules.exact else TIME_TOLERANCE
    for topic, pair in paired_rows(a, b, slack, span, progress):
        (tally.can_frames if topic in CAN_TOPICS else tally.rows)(topic, pair)
    if a.camera and b.camera and rules.wants(PICTURE):
        for ours, theirs in paired_shots(a, b, slack, span, progress):
            tally.pictures(ours, theirs)
    for pattern in (*rules.only, *rules.tolerances):
        if not any(_matches(signal, pattern) for signal in tally.seen):
            raise InputError(f"{pattern} matches no signal that is compared in {a.path} or {b.path}")
    if not tally.seen:
        raise InputError(f"{a.path} and {b.path} hold nothing to compare")
    return Comparison(sorted(tally.found.values(), key=lambda found: (found.start, found.signal)), len(tally.seen))


class _Tally:
    def __init__(self, rules: Rules, car: str | None) -> None:
        self._rules, self._car = rules, car
        self.found: dict[tuple[str, str], Difference] = {}
        self.seen: set[str] = set()

    def rows(self, topic: str, pair: Paired) -> None:
        for side, alone in pair.alone.items():
            self._missing(topic, [f"{topic}.{name}" for name in ("time", *columns(alone))], side, alone["time"])
        times, ours, theirs = pair.a["time"], columns(pair.a), columns(pair.b)
        if not len(times):
            return
        self._see(f"{topic}.time")
        for name in dict.fromkeys(ours + theirs):
            signal = f"{topic}.{name}"
            if name in ours and name in theirs:
                real = "f" in (pair.a[name].dtype.kind, pair.b[name].dtype.kind)
                self._values(signal, times, pair.a[name], pair.b[name], _usual_tolerance(signal) if real else 0.0)
            else:
                self._missing(signal, [signal], "A" if name in ours else "B", times)

    def can_frames(self, topic: str, pair: Paired) -> None:
        for side, alone in pair.alone.items():
            wanted = np.zeros(len(alone), bool)
            for bus, address, rows in by_message(alone):
                wanted[rows] = sum(map(self._see, self._signals(topic, bus, address)))
            self._note(topic, f"only in {side}", alone["time"][wanted])
        for bus, address, rows in by_message(pair.a) if len(pair.a) else ():
            self._message(topic, bus, address, pair.a[rows], pair.b[rows])

    def pictures(self, a: Shot, b: Shot) -> None:
        ours, theirs = (cv2.resize(shot.rgb(), THUMBNAIL, interpolation=cv2.INTER_AREA) for shot in (a, b))
        error = cv2.absdiff(ours, theirs).mean()
        if self._see(PICTURE) and error > self._rules.tolerance(PICTURE, _usual_tolerance(PICTURE)):
            self._note(PICTURE, "values", np.array([a.time]), np.array([error]))

    def _signals(self, topic: str, bus: int, address: int) -> Iterator[str]:
        name, message = message_name(topic, self._car, bus, address), messages_on(self._car, bus).get(address)
        return (f"{name}.{signal}" for signal in [*(message.sigs if message else ()), "data"])

    def _message(self, topic: str, bus: int, address: int, a: Table, b: Table) -> None:
        """By signal where opendbc describes the message. `data` stands for whatever no signal explains."""
        *signals, rest = self._signals(topic, bus, address)
        for signal in [*signals, rest]:
            self._see(signal)
        differing = (a["data"] != b["data"]).any(axis=1) | (a["length"] != b["length"])
        if not differing.any():
            return
        a, b = a[differing], b[differing]
        explained = np.zeros(len(a), bool)
        described = messages_on(self._car, bus)[address].sigs.values() if signals else ()
        for name, signal in zip(signals, described, strict=True):
            if "checksum" in signal.name.lower():  # it follows the others, which say more
                continue
            ours, theirs = values_of(signal, a["data"]), values_of(signal, b["data"])
            rounded = topic == "sendcan" and signal.size >= ROUNDED_BITS
            self._values(name, a["time"], ours, theirs, 1.5 * abs(signal.factor) * rounded)
            explained |= ours != theirs
        unexplained = ~explained | (a["length"] != b["length"])
        ours, theirs = (np.array(payloads(frames[unexplained]), str) for frames in (a, b))
        self._values(rest, a["time"][unexplained], ours, theirs, 0.0)

    def _values(self, signal: str, times: Column, a: Column, b: Column, usual: float) -> None:
        if not self._see(signal) or not len(times):
            return
        if a.shape != b.shape or is_text(a) != is_text(b):
            errors = np.full(len(times), math.inf)
        elif is_text(a):
            errors = np.where(a != b, math.inf, 0.0)
        else:
            errors = _distance(a, b).reshape(len(times), -1).max(axis=1, initial=0.0)
        if len(rows := np.flatnonzero(errors > self._rules.tolerance(signal, usual))):
            self._note(signal, "values", times[rows], errors[rows], _shown(a[rows[0]], b[rows[0]]))

    def _missing(self, name: str, signals: list[str], side: str, times: Column) -> None:
        if len(times) and sum(map(self._see, signals)):
            self._note(name, f"only in {side}", times)

    def _see(self, signal: str) -> bool:
        if signal not in self.seen and self._rules.wants(signal):
            self.seen.add(signal)
        return signal in self.seen

    def _note(
        self, signal: str, kind: str, times: Column, errors: Column | None = None, values: Sequence[str] = ()
    ) -> None:
        if not len(times):
            return
        found = self.found.setdefault((signal, kind), Difference(signal, kind, float(times[0]), float(times[-1])))
        if values and not found.rows:
            found.a, found.b = values
        found.rows, found.stop = found.rows + len(times), float(times[-1])
        if errors is not None:
            errors = np.where(np.isfinite(errors), errors, 0.0)
            if errors.max() > (found.largest or 0.0):
                found.largest, found.largest_at = float(errors.max()), float(times[errors.argmax()])


def _distance(a: Column, b: Column) -> Column:
    """A NaN is as far as can be from a number, and equal to another NaN."""
    ours, theirs = a.astype(float), b.astype(float)
    with np.errstate(invalid="ignore", over="ignore"):
        apart = np.nan_to_num(np.abs(ours - theirs), nan=math.inf, posinf=math.inf)
    return np.where((a == b) | (np.isnan(ours) & np.isnan(theirs)), 0.0, apart)


def _shown(a: Any, b: Any) -> tuple[str, str]:
    """Of two arrays, the elements that differ most."""
    if np.shape(a) != np.shape(b):
        return f"shape {np.shape(a)}", f"shape {np.shape(b)}"
    if np.ndim(a):
        worst = _distance(a, b).argmax()
        a, b = a.flat[worst], b.flat[worst]
    if isinstance(a, np.floating) and isinstance(b, np.floating) and f"{a:.6g}" != f"{b:.6g}":
        return f"{a:.6g}", f"{b:.6g}"
    return str(a), str(b)
