from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from splatpilot.calib.errors import InputError
from splatpilot.cli.common import (
    AlphaOption,
    JsonOption,
    ModelOption,
    Provider,
    ProviderOption,
    SeedOption,
    number,
    progress_bar,
    report,
)
from splatpilot.hardware.new_file import require_new

IN_BRIEF = ("CR", "DR", "ADD", "long_jerk", "lat_jerk", "progress")


class Suite(StrEnum):
    roads = "roads"
    traffic = "traffic"


def evaluate(
    suite: Annotated[Suite, typer.Option(help="The benchmark.")] = Suite.roads,
    model: ModelOption = None,
    seed: SeedOption = 0,
    clips: Annotated[
        int | None, typer.Option(min=1, max=100_000, help="From --seed upwards. [default: 100 roads, 400 in traffic]")
    ] = None,
    seconds: Annotated[float | None, number(1, 600, "Roads: the length of each. [default: 60]")] = None,
    against: Annotated[Path | None, typer.Option(help="Traffic: a second policy, to drive the same clips.")] = None,
    scenes: Annotated[Path | None, typer.Option(help="Traffic: a folder of saved scenes to drive instead.")] = None,
    out: Annotated[Path | None, typer.Option(help="Traffic: a new folder for a report with films.")] = None,
    rate_hz: Annotated[int, typer.Option(help="Pictures a second: 10, 12, 15, 20 or 30.")] = 20,
    alpha: AlphaOption = 1.0,
    provider: ProviderOption = Provider.auto,
    as_json: JsonOption = False,
) -> None:
    """Benchmark a policy closed loop, in scenes that it never trained on."""
    others = {"seconds": seconds} if suite is Suite.traffic else {"against": against, "scenes": scenes, "out": out}
    for name in (name for name, given in others.items() if given):
        raise InputError(f"--{name} does not go with --suite {suite}")
    if suite is Suite.roads:
        from splatpilot.sim.evaluation.roads import RoadsSuite

        roads = RoadsSuite(clips or 100, seed, seconds or 60, rate_hz, alpha, model, provider.value)
        with progress_bar("Driving the roads suite") as advance:
            return report(roads.evaluate(advance), as_json)

    from splatpilot.sim.evaluation.benchmark import policies, run_benchmark, summary
    from splatpilot.sim.evaluation.report import write_report
    from splatpilot.sim.evaluation.traffic import TrafficSuite
    from splatpilot.sim.scene_folder import find_scenes

    if out:
        require_new(out)
    saved = tuple(find_scenes(scenes)) if scenes else ()
    traffic = TrafficSuite(clips or len(saved) or 400, seed, rate_hz, alpha, model, provider.value, saved)
    suites = policies(traffic, against)
    if out:
        out.mkdir(parents=True, exist_ok=True)  # now, so that a place that cannot be written costs no work
    with progress_bar("Driving the traffic suite") as advance:
        results = run_benchmark(suites, advance)
    result = summary(traffic, results)
    if out:
        with progress_bar("Filming") as advance:
            result["report"] = str(write_report(out, suites, results, advance))
    return report(result if as_json else _for_reading(result), as_json)


def _for_reading(result: dict[str, Any]) -> dict[str, object]:
    """A line for each family and for each other driver, with the main figures only."""
    rows = result["families"] | result["yardsticks"] | {name: result[name] for name in result.keys() & {"against"}}
    lines = {name: value for name, value in result.items() if name not in ("intervals", "families", "yardsticks")}
    ranges = {name: f"{lines[name]:.4g} ({low:.3g} to {high:.3g})" for name, (low, high) in result["intervals"].items()}
    return lines | ranges | {name: {key: figures[key] for key in IN_BRIEF} for name, figures in rows.items()}
