"""A table of times and speeds, or of times and positions."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.cells import CellError, clock_times, numbers
from splatpilot.sim.sources.files import read_small
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.sheets import find_header, plain_name, rows_below, text_lines
from splatpilot.sim.sources.tables import table

MAX_ROWS = 1_000_000
MAX_UNNAMED_SPEED = 60.0  # m/s: a larger speed without a unit is surely in another
WITH_UNIT = re.compile(r"(.{0,30}\d)\s*([a-zA-Z/]+)")
EPOCH = 1e9  # s: about today, counted from 1970


def _units(spellings: dict[str, float]) -> dict[str, float]:
    return {spelling: size for group, size in spellings.items() for spelling in group.split()}


class Quantity(NamedTuple):
    """Names and units are compared in lower case, and without spaces or punctuation."""

    names: tuple[str, ...]  # patterns, best first
    units: dict[str, float]
    doubtful: str = ""  # marks that may stand for thousands in it


TIME_NAMES = (
    "(video|elapsed)(time)?|timeelapsed",
    "t|time(stamp)?|datetime|seconds?|secs",
    "(gps|utc|unix|epoch|local)(time)?(stamp)?",
    "date",
)
TIME_UNITS = {
    "s sec secs seconds utc z iso local": 1,
    "ms msec millis milliseconds": 1e-3,
    "us \u03bcs microseconds": 1e-6,
    "ns nanoseconds": 1e-9,
    "min minutes": 60,
    "hhmmss hms": math.nan,  # of use only with colons
}
SPEED_NAMES = (
    "speed|velocity|v|vego",
    "(vehicle|car|ground|gps|obd|wheel)(speed|velocity)|(speed|velocity)(gps|obd)",
    "(?=[km]..)",  # a unit alone, but not `ms`
)
SPEED_UNITS = {
    "ms mps ms1 meterssecond meterspersecond metrespersecond": 1,
    "kmh kph kmph kmhr": 1 / 3.6,
    "mph mih": 0.44704,
    "kn kt kts knots": 1852 / 3600,
    "fts": 0.3048,
}
TIME = Quantity(TIME_NAMES, _units(TIME_UNITS), doubtful=",")
SPEED = Quantity(SPEED_NAMES, _units(SPEED_UNITS))
LATITUDE = Quantity(("(gps)?lat(itude)?",), _units({"deg degrees": 1}))
LONGITUDE = Quantity(("(gps)?(lon|long|lng|longitude)",), LATITUDE.units)
ALTITUDE = Quantity(("(gps)?(alt|altitude|ele|elevation)",), _units({"m meters metres": 1, "ft feet": 0.3048}), ",")

log = logging.getLogger(__name__)


class Samples(NamedTuple):
    rows: Table  # time, latitude_deg, longitude_deg, altitude, speed: NaN where unknown
    universal: bool  # whether times count from 1970


def read_speed_csv(path: Path, seconds: float) -> Samples:
    """`seconds` is how long the pictures last."""
    sheet = _Sheet(path)
    times, universal = sheet.times(seconds)
    speed, named = sheet.numbers(SPEED)
    if not named and np.isfinite(speed).any():
        advice = "head its column speed_mps, speed_kmh or speed_mph"
        if np.nanmax(speed) > MAX_UNNAMED_SPEED:
            raise InputError(f"{path} names no unit for its speed, which is too high for m/s; {advice}")
        log.warning("%s names no unit for its speed, so m/s is assumed; %s", path, advice)
    place = {"latitude_deg": LATITUDE, "longitude_deg": LONGITUDE, "altitude": ALTITUDE}
    return Samples(
        table(times, **{name: sheet.numbers(kind)[0] for name, kind in place.items()}, speed=speed), universal
    )


def _columns(names: list[str], quantity: Quantity) -> list[tuple[int, str]]:
    """The best-named columns, each with the unit that its name ends in, if any."""
    for pattern in quantity.names:
        whole = re.compile(f"(?:{pattern})(?:in)?(?P<unit>{'|'.join(quantity.units)}|)")
        if found := [(index, match["unit"]) for index, name in enumerate(names) if (match := whole.fullmatch(name))]:
            return found
    return []


def _with_unit(name: str, unit: str) -> str:
    named = any(
        own for quantity in (TIME, SPEED, LATITUDE, LONGITUDE, ALTITUDE) for _, own in _columns([name], quantity)
    )
    return name if named else name + unit


def _is_header(names: list[str]) -> bool:
    return bool(_columns(names, TIME) and (_columns(names, SPEED) or _columns(names, LATITUDE)))


class _Sheet:
    def __init__(self, path: Path) -> None:
        data = read_small(path)
        if max(data.count(b"\n"), data.count(b"\r")) > MAX_ROWS:
            raise InputError(f"{path} has more than {MAX_ROWS:,} rows")
        self._path, lines = path, text_lines(data)
        if not (header := find_header(lines, _is_header)):
            raise InputError(f"{path} has no header like time_s,speed_kmh or time,lat,lon, or is not UTF-8 text")
        self._names, self._lines, self._rows = header.names, [], []
        try:
            for line, cells in rows_below(header, lines, header.line):
                if any(cells[len(header.names) :]):
                    raise ValueError(f"line {line} has more cells than the header; do its numbers hold commas?")
                self._lines.append(line)
                self._rows.append(cells)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        if self._rows and not any(re.search(r"\d", cell) for cell in self._rows[0]):  # a row of units
            self._lines.pop(0)
            self._names = list(map(_with_unit, self._names, map(plain_name, self._rows.pop(0))))

    def numbers(self, quantity: Quantity) -> tuple[Floats, bool]:
        """In SI units, and whether the header or the cells named a unit."""
        cells, unit = self._column(quantity)
        if not any(cells):
            return np.full(len(cells), np.nan), True
        bare, units = list(cells), np.full(len(cells), unit, object)
        for index, cell in enumerate(cells):
            match = cell[-1:].isalpha() and WITH_UNIT.fullmatch(cell)
            if match and plain_name(match[2]) in quantity.units:
                bare[index], units[index] = match[1], plain_name(match[2])
        doubtful = quantity.doubtful + "." * (quantity.units.get(unit, 1.0) <= 1e-3)  # nobody writes 1.000 ms for 1
        with self._blaming(cells):
            values = numbers(bare, doubtful)
        return values * [quantity.units.get(own, 1.0) for own in units], all(units[np.isfinite(values)])

    def times(self, seconds: float) -> tuple[Floats, bool]:
        cells, _ = self._column(TIME)
        if any(":" in cell for cell in cells):
            with self._blaming(cells):
                times, universal = clock_times(cells)
        else:
            times, named = self.numbers(TIME)
            times = times if named else self._in_seconds(times, seconds)
            universal = bool((times > EPOCH / 2).any())
        known = np.flatnonzero(np.isfinite(times))
        steps = np.diff(times[known])
        if (steps > 0).any() and (steps < 0).any():  # newest first is an order too
            with self._blaming(cells):
                raise CellError(known[1 + np.argmax(steps * steps[steps != 0][0] < 0)], "is out of order")
        return times, universal

    def _in_seconds(self, times: Floats, seconds: float) -> Floats:
        """A count from 1970 shows its unit by its size. Any other must look like seconds."""
        known = np.unique(times[np.isfinite(times)])
        for scale in (1e3, 1e6, 1e9):
            if len(known) and EPOCH / 2 < known[0] / scale < 5 * EPOCH:
                return times / scale
        if len(known) > 1:
            step, span = np.median(np.diff(known)), known[-1] - known[0]
            if step < 5e-4 or (step > 2 and span > 100 * seconds):
                raise InputError(f"{self._path} names no unit for its time, which is not in seconds; is it time_ms?")
        return times

    def _column(self, quantity: Quantity) -> tuple[list[str], str]:
        if not (found := _columns(self._names, quantity)):
            return [""] * len(self._rows), ""
        stems = {self._names[index].removesuffix(unit) for index, unit in found}
        if quantity is SPEED and (len(stems) > 1 or len(set(dict(found).values())) < len(found)):
            names = " and ".join(self._names[index] for index, _ in found)
            raise InputError(f"{self._path} has several speeds, {names}; keep one of them")
        index, unit = max(found, key=lambda column: bool(column[1]))
        return [cells[index] for cells in self._rows], unit

    @contextmanager
    def _blaming(self, cells: list[str]) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            line, cell = self._lines[error.index], cells[error.index]
            raise InputError(f"{self._path} line {line}: {cell[:40]!r} {error}") from error
