"""Hunts through hours of driving for the moments at which one model steers worse than another."""

import heapq
import math
import shlex
import time
from collections.abc import Iterable
from concurrent.futures import BrokenExecutor, Future, as_completed
from dataclasses import replace
from pathlib import Path
from typing import Any

from splatpilot.calib.errors import InputError
from splatpilot.runtime.policy import BUNDLED, Policy
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.replay.options import Options
from splatpilot.sim.replay.scoring import APART_S, Moment, Totals
from splatpilot.sim.replay.stretches import Caches, Scored, Stretch, score_stretch, survey
from splatpilot.sim.sources.finding import recordings_in
from splatpilot.sim.workers import worker_pool

CACHE_GB, TOP = 10.0, 20
BEFORE_S, AFTER_S = 4.0, 6.0  # of a moment, in the command that opens it


def opening(path: Path, options: Options, moment: float) -> str:
    """The shell command that shows a moment on the screen."""
    span = replace(options, start=max(moment - BEFORE_S, 0.0), stop=moment + AFTER_S)
    return shlex.join(["splatpilot", "replay", str(path.absolute()), *span.arguments(), "--screen"])


def result_of(work: Future[Any], place: dict[str, Any], skipped: list[dict[str, Any]]) -> Any:
    """None if the work failed, which is then listed. One bad file must not end a run of hours, whatever it raises."""
    if (error := work.exception()) is None or isinstance(error, BrokenExecutor):
        return work.result()
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    skipped.append(place | {"cause": " ".join(cause.removeprefix(f"{place['source']} ").split())})
    return None


def nothing_replayed(skipped: list[dict[str, Any]]) -> InputError:
    others = f", and {len(skipped) - 1} more could not be replayed either" if len(skipped) > 1 else ""
    return InputError(f"{skipped[0]['source']}: {skipped[0]['cause']}{others}")


def hunt(
    folder: Path,
    options: Options,
    against: Path,
    *,
    top: int = TOP,
    cache_gb: float = CACHE_GB,
    progress: Progress = quietly,
) -> dict[str, object]:
    """Score `options.model` and `against` on every recording under `folder`, which may be a single one."""
    began, options = time.perf_counter(), replace(options, model=options.model or BUNDLED)
    provider = [Policy(model, options.provider).provider for model in (against, options.model)][-1]
    paths, caches, findings = recordings_in(folder), Caches.open(cache_gb), Findings(top)
    with worker_pool() as pool:
        surveys = {pool.submit(survey, path, options, caches): path for path in paths}
        stretches: list[Stretch] = []
        for count, (surveying, path) in enumerate(surveys.items(), 1):
            stretches += result_of(surveying, {"source": str(path)}, findings.skipped) or []
            progress(count / len(paths), 20)
        scorings = {pool.submit(score_stretch, stretch, against, caches): stretch for stretch in stretches}
        for count, scoring in enumerate(as_completed(scorings), 1):
            stretch = scorings.pop(scoring)
            place = {"source": str(stretch.path), "from_s": round(stretch.start, 1), "to_s": round(stretch.stop, 1)}
            if scored := result_of(scoring, place, findings.skipped):
                findings.add(stretch, scored)
            progress(1 + 19 * count / len(stretches), 20)
    caches.trim()
    if not findings.segments:
        raise nothing_replayed(findings.skipped)
    speed = findings.seconds / (time.perf_counter() - began)
    return {"recordings": len(paths), "times_real_time": speed, "provider": provider, **findings.report()}


class Findings:
    def __init__(self, top: int) -> None:
        self.segments, self.seconds, self.skipped = 0, 0.0, list[dict[str, Any]]()
        self._top, self._totals, self._resumed, self._decoded = top, Totals(), 0, 0
        self._truncated: set[str] = set()
        self._worse: list[tuple[Moment, Stretch]] = []
        self._unjudged: list[tuple[Moment, Stretch]] = []

    def add(self, stretch: Stretch, scored: Scored) -> None:
        score = scored.score
        self.segments, self.seconds = self.segments + 1, self.seconds + stretch.stop - stretch.start
        self._totals = self._totals.plus(score.totals)
        self._resumed, self._decoded = self._resumed + scored.resumed, self._decoded + scored.decoded
        if stretch.truncated or scored.truncated:
            self._truncated.add(str(stretch.path))
        for kept, found in ((self._worse, score.worse), (self._unjudged, score.unjudged)):
            # One that straddles two segments is found in both.
            kept[:] = heapq.nlargest(2 * self._top, [*kept, *((moment, stretch) for moment in found)], _rank)

    def report(self) -> dict[str, object]:
        totals = self._totals

        def figures(squares: float, steer_squares: float, invalid: float) -> dict[str, object]:
            error, steer_error = (_rms(each, totals.scored) for each in (squares, steer_squares))
            return {"error_mps2": error, "steer_error_mps2": steer_error, "invalid_plans": round(invalid)}

        return {
            "segments": self.segments,
            "resumed": self._resumed,
            "decoded": self._decoded,
            "frames": round(totals.frames),
            "seconds": self.seconds,
            "scored_s": totals.scored_s,
            "assisted_s": totals.assisted_s,
            "model": figures(totals.squared_error, totals.squared_steer_error, totals.invalid),
            "against": figures(
                totals.squared_error_against, totals.squared_steer_error_against, totals.invalid_against
            ),
            "difference_mps2": _rms(totals.squared_difference, totals.moving),
            "skipped": sorted(self.skipped, key=lambda entry: (entry["source"], entry.get("from_s", 0))),
            "truncated": [{"source": source} for source in sorted(self._truncated)],
            "moments": self._listed(self._worse),
            "unjudged": self._listed(self._unjudged),
        }

    def _listed(self, ranked: Iterable[tuple[Moment, Stretch]]) -> list[dict[str, Any]]:
        listed: list[dict[str, Any]] = []
        for moment, stretch in ranked:
            source = str(stretch.path)
            if not any(other["source"] == source and abs(other["time_s"] - moment.time) < APART_S for other in listed):
                command = opening(stretch.path, stretch.options, moment.time)
                listed.append({"source": source, "time_s": round(moment.time, 2), **moment.figures, "command": command})
        return listed[: self._top]


def _rank(entry: tuple[Moment, Stretch]) -> tuple[float, Path, float]:
    return entry[0].size, entry[1].path, entry[0].time


def _rms(squares: float, count: float) -> float | None:
    return math.sqrt(squares / count) if count else None
