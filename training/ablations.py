"""The paper's ablations and our baselines, each trained from the same checkpoints and driven on the same clips."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError
from torch import Tensor, nn

from splatpilot.calib.errors import InputError
from splatpilot.runtime.log.header import model_hash
from splatpilot.runtime.policy import Policy
from splatpilot.sim.environment import PENALTIES, RATE
from splatpilot.sim.evaluation.clip import Trace
from splatpilot.sim.evaluation.lane_lines import LaneLinePolicy
from splatpilot.sim.evaluation.metrics import ratio, scores
from splatpilot.sim.evaluation.roads import RoadsSuite, kind_of
from splatpilot.sim.evaluation.traffic import TrafficSuite
from splatpilot.sim.progress import Progress
from splatpilot.sim.replay.cache import code, digest
from splatpilot.sim.roads import KINDS
from splatpilot.sim.workers import in_parallel
from splatpilot.training.actions import Grid
from splatpilot.training.checkpoint import STAGES
from splatpilot.training.cluster import Workers
from splatpilot.training.network import Network
from splatpilot.training.recipe import Recipe
from splatpilot.training.train import POLICIES, train

Bars = Callable[[str], AbstractContextManager[Progress]]
Suite = TrafficSuite | RoadsSuite
FULL = "rad"
COLUMNS = ("CR", "DCR", "SCR", "DR", "PDR", "HDR", "CR+DR", "ADD", "long_jerk", "lat_jerk", "progress")
ROAD_SECONDS = 30.0


class Blind(Network):
    """Sees only black, and so shows how far the speed and the command alone would get a policy."""

    def __init__(self, lateral: Grid, longitudinal: Grid) -> None:
        super().__init__(lateral, longitudinal)
        for part in (self.bev, self.encoder, self.lookout):
            part.register_forward_pre_hook(_blank)


def _blank(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(each * 0 if each.ndim == 4 else each for each in inputs)


class Arm(NamedTuple):
    changes: dict[str, Any]  # to the recipe
    stage: str = "reinforcement"  # the one that it trains
    on_roads: bool = False  # as well as in traffic


def arms(recipe: Recipe) -> dict[str, Arm]:
    settings, every = recipe.reinforcement, [event.value for event in PENALTIES]

    def stage_3(**changes: object) -> Arm:
        return Arm({"reinforcement": changes})

    imitation = {"schedule": ["IL"] * len(settings.schedule), "learning_rate": settings.imitation_learning_rate}
    doubled = {name: 2 * getattr(settings, name) for name in ("demonstration_places", "demonstration_roads")}
    regression = {"focal_weight": 0.0, "distance_weight": 1.0, "recovery": True}
    return {
        FULL: Arm({}, on_roads=True),
        "il": stage_3(**imitation),
        "il-doubled": stage_3(**imitation, **doubled),
        "rl": stage_3(schedule=["RL"] * len(settings.schedule)),
        "reward-only-dynamic": stage_3(rewards=["dynamic"]),
        **{f"reward-no-{name}": stage_3(rewards=[other for other in every if other != name]) for name in every},
        "auxiliary-none": stage_3(auxiliary=[]),
        "auxiliary-only-dynamic": stage_3(auxiliary=["dynamic"]),
        **{f"auxiliary-no-{name}": stage_3(auxiliary=[other for other in every if other != name]) for name in every},
        "no-ppo": stage_3(ppo_weight=0.0),
        "corrected": Arm({}, "planning", on_roads=True),
        "blank-pictures": Arm({"network": f"{__name__}:{Blind.__name__}"}, "planning"),
        "cloning": Arm({"correction": False}, "planning", on_roads=True),
        "regression": Arm({"correction": False, "imitation": regression}, "planning", on_roads=True),
    }


@dataclass(frozen=True)
class Study:
    run: Path
    out: Path
    recipe: Recipe
    workers: Workers
    seeds: int
    clips: int
    roads: int

    def carry_out(self, names: Sequence[str], bars: Bars) -> dict[str, object]:
        known = arms(self.recipe)
        for name in set(names) - known.keys():
            raise InputError(f"unknown arm {name!r}: choose from {', '.join(known)}")
        recipes = {name: self._recipes(name, known[name]) for name in names or known}
        with self.workers:
            trained = {
                name: [self._train(f"{name}-{seed}", known[name], recipe, bars) for seed, recipe in enumerate(some)]
                for name, some in recipes.items()
            }
        traffic: dict[str, list[Suite]] = {}
        roads: dict[str, Suite] = {}
        for name, models in trained.items():
            alpha = float(recipes[name][0].correction)
            traffic[name] = [TrafficSuite(self.clips, rate=RATE, alpha=alpha, model=model) for model in models]
            drivers = {name: Policy} | ({"lane-lines": LaneLinePolicy} if name == FULL else {})
            for driver, kind in drivers.items() if known[name].on_roads else ():
                roads[driver] = RoadsSuite(self.roads, 0, ROAD_SECONDS, alpha=alpha, model=models[0], open_policy=kind)
        driven = _scores([*chain(*traffic.values())], "Traffic", bars) | _scores([*roads.values()], "Roads", bars)
        in_traffic = {
            name: {column: np.array([driven[suite][column] for suite in suites]) for column in COLUMNS}
            for name, suites in traffic.items()
        }

        rows: list[dict[str, object]] = []
        for name, scored in in_traffic.items():
            rows.append({"arm": name, **{column: float(values.mean()) for column, values in scored.items()}})
            if FULL in in_traffic and name != FULL:
                rows[-1] |= {f"{key}_over_{FULL}": ratio(scored[key], in_traffic[FULL][key]) for key in ("CR", "CR+DR")}
        return {
            "seeds": self.seeds,
            "clips": self.clips,
            "traffic": rows,
            "roads": [{"arm": name, **_by_surface(suite, driven[suite])} for name, suite in roads.items()],
        }

    def _recipes(self, name: str, arm: Arm) -> list[Recipe]:
        try:
            return [self.recipe.changed(**arm.changes, seed=self.recipe.seed + seed) for seed in range(self.seeds)]
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"in the arm {name}, {'.'.join(map(str, first['loc']))}: {first['msg']}") from error

    def _train(self, name: str, arm: Arm, recipe: Recipe, bars: Bars) -> Path:
        folder, after = self.out / name, self.run / f"{STAGES[STAGES.index(arm.stage) - 1]}.pt"
        train(recipe, folder, self.workers, lambda title: bars(f"{name}: {title}"), after, arm.stage, again=True)
        return folder / POLICIES[arm.stage]


def _scores(suites: Sequence[Suite], title: str, bars: Bars) -> dict[Suite, dict[str, list[float]]]:
    """Each clip's, for suites that share their seeds. They take turns at each, so that its place is drawn once."""
    kept = {suite: _kept_in(suite) for suite in suites}
    if missing := [suite for suite in suites if not kept[suite].exists()]:
        with bars(title) as advance:
            by_seed = in_parallel(partial(_drive_each, missing), missing[0].seeds, advance)
        for suite, traces in zip(missing, zip(*by_seed, strict=True), strict=True):
            unfinished = kept[suite].with_suffix(".partial")
            unfinished.write_text(json.dumps({column: values.tolist() for column, values in scores(traces).items()}))
            unfinished.replace(kept[suite])
    return {suite: json.loads(path.read_text()) for suite, path in kept.items()}


def _drive_each(suites: Sequence[Suite], seed: int) -> list[Trace]:
    return [suite.drive(seed) for suite in suites]


def _kept_in(suite: Suite) -> Path:
    """Scores stay beside their model until the simulator or the runtime changes."""
    assert suite.model
    name = f"roads-{suite.open_policy.__name__}" if isinstance(suite, RoadsSuite) else "traffic"
    key = digest(model_hash(suite.model), suite.clips, code(("calib", "runtime", "sim"), ("numpy",)))
    return suite.model.with_name(f"{name}-{key}.json")


def _by_surface(suite: Suite, scored: dict[str, list[float]]) -> dict[str, float]:
    kinds = [kind_of(seed) for seed in suite.seeds]
    surfaces = {"marked": [KINDS[kind].painted for kind in kinds], "dirt": [not KINDS[kind].paved for kind in kinds]}
    return {
        f"{surface}_{column}": float(np.mean(np.compress(chosen, scored[column])))
        for surface, chosen in surfaces.items()
        for column in ("CR+DR", "ADD")
    }
