"""Runs the traffic suite for one or two policies beside the yardsticks, and sums it up."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from splatpilot.sim.evaluation.clip import Trace
from splatpilot.sim.evaluation.metrics import intervals, ratio, scores, summarise
from splatpilot.sim.evaluation.traffic import YARDSTICKS, TrafficSuite
from splatpilot.sim.progress import Progress
from splatpilot.sim.workers import in_parallel

POLICY, AGAINST = "policy", "against"

Results = dict[str, list[Trace]]  # by driver, for each of the suite's seeds


def policies(suite: TrafficSuite, against: Path | None) -> dict[str, TrafficSuite]:
    return {POLICY: suite} | ({AGAINST: replace(suite, model=against)} if against else {})


def run_benchmark(suites: dict[str, TrafficSuite], advance: Progress) -> Results:
    for suite in suites.values():
        suite.policy()  # a bad model fails before any worker starts
    clips = in_parallel(partial(_drive_all, suites), suites[POLICY].seeds, advance)
    return {driver: [clip[driver] for clip in clips] for driver in clips[0]}


def by_family(traces: Sequence[Trace]) -> dict[str, list[Trace]]:
    families = dict.fromkeys(trace.family for trace in traces)
    return {family or "other": [trace for trace in traces if trace.family == family] for family in families}


def summary(suite: TrafficSuite, results: Results) -> dict[str, object]:
    def figures(traces: Sequence[Trace]) -> dict[str, object]:
        return {"clips": len(traces), **summarise(traces), "intervals": intervals(scores(traces))}

    def in_full(traces: Sequence[Trace]) -> dict[str, object]:
        return figures(traces) | {"families": {family: figures(some) for family, some in by_family(traces).items()}}

    found = in_full(results[POLICY])
    found["failed_seeds"] = [seed for seed, trace in zip(suite.seeds, results[POLICY], strict=True) if trace.event]
    found["yardsticks"] = {name: summarise(results[name]) for name in YARDSTICKS}
    if AGAINST in results:
        theirs, ours = scores(results[AGAINST]), scores(results[POLICY])
        found[AGAINST] = in_full(results[AGAINST])
        found["times_fewer"] = {name: ratio(theirs[name][None], ours[name][None]) for name in ("CR", "CR+DR")}
    return found | {"provider": suite.policy().provider}


def _drive_all(suites: dict[str, TrafficSuite], seed: int) -> dict[str, Trace]:
    return {name: suite.drive(seed) for name, suite in suites.items()} | suites[POLICY].drive_yardsticks(seed)
