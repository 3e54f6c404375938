"""Numbers and times as spreadsheets in any country write them. Each function takes a whole column."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from splatpilot.calib.arrays import Floats

MISSING = {"", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"}
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
SPACING = str.maketrans({" ": "", "\xa0": "", "\u202f": "", "'": "", "\u2019": "", "\u2212": "-"})
CLOCK = re.compile(r"(?<![\d:])(\d{1,3}):(\d\d):(\d\d(?:[.,]\d+)?)\s*(?:([ap])\.?m\b\.?)?", re.IGNORECASE)
STOPWATCH = re.compile(r"(\d{1,3}):(\d\d[.,]\d+)")  # without the fraction it could be hours and minutes
DAY = 86_400.0  # s


class CellError(ValueError):
    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def numbers(cells: Sequence[str], doubtful: str = "") -> Floats:
    """NaN where a cell is empty. A lone mark is taken for a decimal one, unless it is among the `doubtful`."""
    if "." not in doubtful:
        with suppress(ValueError):  # the quick way, for a clean column
            if not np.isinf(values := np.array(cells, float)).any():
                return values
    cells = ["nan" if cell.casefold() in MISSING else cell.translate(SPACING) for cell in cells]
    thousands = _thousands_mark(cells, doubtful)
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        whole = cell.partition("," if thousands == "." else ".")[0]
        try:
            values[index] = float(cell.replace(thousands, "").replace(",", "."))
        except ValueError:
            values[index] = math.inf
        if math.isinf(values[index]) or (thousands and thousands in whole and not GROUPED[thousands].fullmatch(whole)):
            raise CellError(index, "is not a number")
    return values


def _thousands_mark(cells: Sequence[str], doubtful: str) -> str:
    for cell in cells:
        if len(marks := re.findall("[,.]", cell)) > 1:
            return str(marks[0])
    for mark in doubtful:
        marked = [index for index, cell in enumerate(cells) if mark in cell]
        if marked and all(GROUPED[mark].fullmatch(cells[index]) for index in marked):
            raise CellError(marked[0], f"has a {mark!r} that could mark decimals or thousands; save it with neither")
    return ""


def clock_times(cells: Sequence[str]) -> tuple[Floats, bool]:
    """Seconds from dates and times, and whether they count from 1970. NaN where a cell is empty.

    Only a date with a time zone is read. Of any other it matters only that it changes at midnight, so whether the day
    or the month comes first need not be guessed.
    """
    times, universal = np.full(len(cells), np.nan), set()
    midnight, previous, previous_date = 0.0, None, None
    for index, cell in enumerate(cells):
        if cell.casefold() in MISSING:
            continue
        moment = _zoned(cell)
        universal.add(moment is not None)
        if len(universal) > 1:
            raise CellError(index, "is written differently from the times above it")
        if moment is not None:
            times[index] = moment
            continue
        time, date = _time_of_day(index, cell)
        days = 0 if previous is None else round((previous - time) / DAY)
        if previous_date and bool(days) != (date != previous_date):
            raise CellError(index, "does not follow the time above it within 12 hours")
        midnight, previous, previous_date = midnight + DAY * days, time, date
        times[index] = midnight + time + DAY * bool(date)  # so that no dated time looks like one into the video
    return times, universal == {True}


def _zoned(cell: str) -> float | None:
    try:
        moment = datetime.fromisoformat(cell.upper().replace(" UTC", "Z"))
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def _time_of_day(index: int, cell: str) -> tuple[float, str]:
    """And the rest of the cell, which is its date."""
    if match := STOPWATCH.fullmatch(cell):
        return 60 * int(match[1]) + float(match[2].replace(",", ".")), ""
    if not (match := CLOCK.search(cell)):
        raise CellError(index, "is neither seconds nor a time with hours, minutes and seconds")
    hours = int(match[1]) % 12 + 12 * (match[4].lower() == "p") if match[4] else int(match[1])
    date = (cell[: match.start()] + cell[match.end() :]).strip()
    return 3600 * hours + 60 * int(match[2]) + float(match[3].replace(",", ".")), date
