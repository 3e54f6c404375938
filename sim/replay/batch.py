"""Replays every recording in a folder, each in full and several at once."""

import time
from concurrent.futures import as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.replay.options import Options
from splatpilot.sim.replay.regressions import TOP, nothing_replayed, opening, result_of
from splatpilot.sim.replay.run import replay
from splatpilot.sim.sources.finding import recordings_in
from splatpilot.sim.workers import worker_pool

SAME_PLACE_S = 3.0  # between two models' interventions
TOTALS = ("frames", "plans", "invalid_plans", "seconds", "steered_s", "interventions")
LISTED = ("frames", "seconds", "identical", "interventions", "mean_offset_m", "truncated")

Result = dict[str, Any]


def replay_folder(
    folder: Path,
    options: Options,
    against: Path | None = None,
    *,
    top: int = TOP,
    progress: Progress = quietly,
) -> Result:
    """In closed loop, the moments are the interventions, less those that the model `against` needs as well."""
    began, paths, skipped = time.perf_counter(), recordings_in(folder), list[Result]()
    variants = [options, *([replace(options, model=against)] if against else [])]
    with worker_pool() as pool:
        runs = {path: [pool.submit(replay, path, variant) for variant in variants] for path in paths}
        for count, _ in enumerate(as_completed(run for pair in runs.values() for run in pair), 1):
            progress(count, len(paths) * len(variants))
        results = {
            path: [run.result() for run in pair]
            for path, pair in runs.items()
            if all(result_of(run, {"source": str(path)}, skipped) for run in pair)
        }
    if not results:
        raise nothing_replayed(skipped)

    firsts = [pair[0] for pair in results.values()]
    summary = {"recordings": len(paths), **_totals(firsts)}
    summary["times_real_time"] = summary["seconds"] / (time.perf_counter() - began)
    if verdicts := [result["identical"] for result in firsts if result.get("identical") is not None]:
        summary["identical"] = all(verdicts) and not skipped
    if against:
        summary["against"] = _totals([pair[1] for pair in results.values()])
    summary["results"] = [
        {"source": str(path)} | {name: first[name] for name in LISTED if name in first}
        for path, (first, *_) in results.items()
    ]
    if options.closed_loop:
        moments = (moment for path, pair in results.items() for moment in _moments(path, options, *pair))
        summary["moments"] = sorted(moments, key=lambda moment: bool(moment["lane_change"]))[:top]
    return summary | {"skipped": skipped}


def _totals(results: list[Result]) -> Result:
    totals = {name: sum(result[name] for result in results) for name in TOTALS if name in results[0]}
    if steered := totals.get("steered_s"):
        totals["mean_offset_m"] = sum((each["mean_offset_m"] or 0) * each["steered_s"] for each in results) / steered
    return totals


def _moments(path: Path, options: Options, result: Result, against: Result | None = None) -> list[Result]:
    theirs = [each["time_s"] for each in against["intervention_list"]] if against else []
    return [
        {"source": str(path), **each, "command": opening(path, options, each["time_s"])}
        for each in result["intervention_list"]
        if all(abs(each["time_s"] - other) > SAME_PLACE_S for other in theirs)
    ]
