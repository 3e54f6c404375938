"""Scores two models' plans against the recorded steering, and picks the moments worth a look."""

import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.runtime.lateral import MAX_ACCELERATION
from splatpilot.sim.sources.route import Table

# Lateral accelerations. `driven` is NaN where the car is not known to have kept its lane, and `asked` for a bad plan.
TRACE = [("time", float), ("asked", float), ("steer", float), ("driven", float), ("moving", bool), ("assisted", bool)]
WORST = 2 * MAX_ACCELERATION  # the error of a plan that is NaN, and the most that any plan counts for
WINDOW_S, APART_S = 2.0, 6.0  # a moment's length, and the least time between two
MIN_ROWS = 5  # in a moment
MIN_CHANGE = 0.05  # m/s^2: less than this nobody would feel


class Moment(NamedTuple):
    size: float  # m/s^2, by which moments are ranked
    time: float
    figures: dict[str, float]


class Totals(NamedTuple):
    """Sums over frames, which add up over segments."""

    frames: float = 0
    moving: float = 0
    scored: float = 0
    scored_s: float = 0
    assisted_s: float = 0
    squared_difference: float = 0
    squared_error: float = 0
    squared_error_against: float = 0
    squared_steer_error: float = 0
    squared_steer_error_against: float = 0
    invalid: float = 0
    invalid_against: float = 0

    def plus(self, other: "Totals") -> "Totals":
        return Totals(*map(operator.add, self, other))


class Score(NamedTuple):
    totals: Totals
    worse: list[Moment]
    unjudged: list[Moment]  # the models disagree, and no recorded steering shows which is right


def score(model: Table, against: Table) -> Score:
    """The two traces are of the same frames."""
    times, driven, moving = model["time"], model["driven"], model["moving"]
    scored = np.isfinite(driven)
    errors = [_squared(trace["asked"], driven) * scored for trace in (model, against)]
    steer_errors = [_squared(trace["steer"], driven) * scored for trace in (model, against)]
    both_invalid = np.isnan(model["asked"]) & np.isnan(against["asked"])
    difference = _squared(model["asked"], against["asked"]) * (moving & ~both_invalid)
    period = np.median(np.diff(times)) if len(times) > 1 else 0.0
    invalid = [np.isnan(trace["asked"]) for trace in (model, against)]
    seconds = scored * period, (scored & model["assisted"]) * period
    columns = (np.ones(len(times)), moving, scored, *seconds, difference, *errors, *steer_errors, *invalid)

    mine, theirs = (_running_rms(times, squares, scored) for squares in errors)
    apart = _running_rms(times, difference, moving & ~scored)
    worse = _peaks(times, worse_mps2=mine - theirs, error_mps2=mine, against_mps2=theirs)
    return Score(
        Totals(*(float(np.sum(column)) for column in columns)), list(worse), list(_peaks(times, difference_mps2=apart))
    )


def _squared(asked: Floats, reference: Floats) -> Floats:
    return np.asarray(np.fmin(np.abs(asked - reference), WORST) ** 2)


def _running_rms(times: Floats, squares: Floats, counted: Floats) -> Floats:
    """Over the counted rows of the window around each counted row. Zero elsewhere, or if they are too few."""
    first, last = np.searchsorted(times, times - WINDOW_S / 2), np.searchsorted(times, times + WINDOW_S / 2, "right")
    totals, counts = (np.concatenate([[0], np.cumsum(values)]) for values in (squares * counted, counted))
    rows = counts[last] - counts[first]
    enough = counted * (rows >= np.maximum((last - first) / 2, MIN_ROWS))
    return np.asarray(np.sqrt(np.maximum(totals[last] - totals[first], 0) / np.maximum(rows, 1)) * enough)


def _peaks(times: Floats, **figures: Floats) -> Iterator[Moment]:
    """Where the first of the figures peaks."""
    sizes = next(iter(figures.values())).copy()
    while len(sizes) and sizes[row := sizes.argmax()] >= MIN_CHANGE:
        yield Moment(float(sizes[row]), float(times[row]), {name: float(each[row]) for name, each in figures.items()})
        sizes[np.abs(times - times[row]) < APART_S] = 0
