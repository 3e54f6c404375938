"""RAD's closed-loop metrics, and how sure they are."""

import math
from collections.abc import Sequence

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.sim.evaluation.clip import TRACE_HZ, Event, Trace

SHARES = ("CR", "DCR", "SCR", "DR", "PDR", "HDR", "CR+DR", "hit_from_behind")
RESAMPLES, Z_95 = 2000, 1.96

Scores = dict[str, Floats]  # each metric's value in each clip; their mean is the metric


def scores(traces: Sequence[Trace]) -> Scores:
    had = {event: np.array([trace.event is event for trace in traces], float) for event in Event}
    collided, deviated = (
        had[Event.DYNAMIC_COLLISION] + had[Event.STATIC_COLLISION],
        had[Event.POSITION] + had[Event.HEADING],
    )
    yaw_rates = [trace.lateral_acceleration / np.maximum(trace.speed, 1e-6) for trace in traces]
    return {
        "CR": collided,
        "DCR": had[Event.DYNAMIC_COLLISION],
        "SCR": had[Event.STATIC_COLLISION],
        "DR": deviated,
        "PDR": had[Event.POSITION],
        "HDR": had[Event.HEADING],
        "ADD": np.array([np.abs(trace.offset).mean() for trace in traces]),
        "long_jerk": np.array([_mean_rate(trace.speed, order=2) for trace in traces]),
        "lat_jerk": np.array([_mean_rate(trace.lateral_acceleration, order=1) for trace in traces]),
        "progress": np.array([trace.progress for trace in traces]),
        "CR+DR": collided + deviated,
        "hit_from_behind": had[Event.DYNAMIC_COLLISION] * [trace.side < 0 for trace in traces],
        "survived": np.array([trace.survived for trace in traces]),
        "yaw_jerk": np.array([_mean_rate(rates, order=2) for rates in yaw_rates]),
    }


def summarise(traces: Sequence[Trace]) -> dict[str, float]:
    means = {name: float(values.mean()) for name, values in scores(traces).items()}
    return means | {"worst_offset_m": max(float(np.abs(trace.offset).max()) for trace in traces)}


def intervals(scored: Scores) -> dict[str, tuple[float, float]]:
    """95% ones. Shares get Wilson's, which has a width even when nothing happened, and the rest a bootstrap's."""
    found = {}
    for name, values in scored.items():
        count, mean = len(values), float(values.mean())
        if name in SHARES:
            middle, spread = mean + Z_95**2 / (2 * count), mean * (1 - mean) / count + (Z_95 / (2 * count)) ** 2
            low, high = ((middle + sign * Z_95 * math.sqrt(spread)) / (1 + Z_95**2 / count) for sign in (-1, 1))
        else:
            rng = np.random.default_rng(0)
            low, high = np.percentile(
                [rng.choice(values, count).mean() for _ in range(RESAMPLES)], [2.5, 97.5]
            ).tolist()
        found[name] = max(low, 0.0), high
    return found


def ratio(theirs: Floats, ours: Floats) -> dict[str, float | None]:
    """How many times more events `theirs` has, from [runs, clips] scores on the same clips, with a 95% interval.

    The bootstrap draws clips, which stay paired, and runs. None stands for no bound, as when `ours` has no event.
    """
    rng, (runs, clips) = np.random.default_rng(0), ours.shape
    draws = (np.ix_(rng.integers(runs, size=runs), rng.integers(clips, size=clips)) for _ in range(RESAMPLES))
    pairs = np.array([(theirs.mean(), ours.mean()), *((theirs[draw].mean(), ours[draw].mean()) for draw in draws)])
    with np.errstate(divide="ignore", invalid="ignore"):
        times, *drawn = np.nan_to_num(pairs[:, 0] / pairs[:, 1], nan=1.0, posinf=np.inf)
    low, high = np.percentile(drawn, [2.5, 97.5], method="nearest")
    return {name: float(x) if np.isfinite(x) else None for name, x in (("times", times), ("low", low), ("high", high))}


def _mean_rate(values: Floats, order: int) -> float:
    return float(np.abs(np.diff(values, order)).mean() * TRACE_HZ**order) if len(values) > order else 0.0
