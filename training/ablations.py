"""The paper's ablations and our baselines, each trained from the same checkpoints and driven on the same clips."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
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
FULL = "rad"
COLUMNS = ("CR", "DCR", "SCR", "DR", "PDR", "HDR", "CR+DR", "ADD", "long_jerk", "lat_jerk", "progress")
ROAD_SECONDS = 30.0


class Blind(Network):
    """Sees only black, and so shows how far the speed and the command alone would get a policy."""

    def __init__(self, lateral: Grid, longitudinal: Grid) -> None:
        super().__init__(lateral, longitudinal)
        for part in (self.bev, self.encoder):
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
    regression = {"focal_weight": 0.0, "recovery": True}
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
        with self.workers:
            trained = {
                name: [self._train(name, known[name], seed, bars) for seed in range(self.seeds)]
                for name in names or known
            }
        in_traffic, on_roads = {}, {}
        for name, models in trained.items():
            arm = known[name]
            alpha = float(self.recipe.changed(**arm.changes).correction)
            runs = [
                self._drive(TrafficSuite(self.clips, rate=RATE, alpha=alpha, model=model), bars) for model in models
            ]
            in_traffic[name] = {column: np.array([run[column] for run in runs]) for column in COLUMNS}
            drivers = {name: Policy} | ({"lane-lines": LaneLinePolicy} if name == FULL else {})
            for driver, kind in drivers.items() if arm.on_roads else ():
                suite = RoadsSuite(self.roads, seconds=ROAD_SECONDS, alpha=alpha, model=models[0], open_policy=kind)
                on_roads[driver] = _by_surface(suite, self._drive(suite, bars))

        rows: list[dict[str, object]] = []
        for name, scored in in_traffic.items():
            rows.append({"arm": name, **{column: float(values.mean()) for column, values in scored.items()}})
            if FULL in in_traffic and name != FULL:
                rows[-1] |= {f"{key}_over_{FULL}": ratio(scored[key], in_traffic[FULL][key]) for key in ("CR", "CR+DR")}
        return {
            "seeds": self.seeds,
            "clips": self.clips,
            "traffic": rows,
            "roads": [{"arm": name, **figures} for name, figures in on_roads.items()],
        }

    def _train(self, name: str, arm: Arm, seed: int, bars: Bars) -> Path:
        folder, recipe = self.out / f"{name}-{seed}", self.recipe.changed(**arm.changes, seed=self.recipe.seed + seed)
        after = self.run / f"{STAGES[STAGES.index(arm.stage) - 1]}.pt"
        train(recipe, folder, self.workers, lambda title: bars(f"{folder.name}: {title}"), after, arm.stage, again=True)
        return folder / POLICIES[arm.stage]

    def _drive(self, suite: TrafficSuite | RoadsSuite, bars: Bars) -> dict[str, list[float]]:
        """Each clip's scores, which are kept beside the model until the simulator or the runtime changes."""
        assert suite.model
        name = f"roads-{suite.open_policy.__name__}" if isinstance(suite, RoadsSuite) else "traffic"
        key = digest(model_hash(suite.model), suite.clips, code(("calib", "runtime", "sim"), ("numpy",)))
        if not (kept := suite.model.with_name(f"{name}-{key}.json")).exists():
            with bars(f"{suite.model.parent.name}: {name}") as advance:
                traces: list[Trace] = in_parallel(suite.drive, suite.seeds, advance)
            partial = kept.with_suffix(".partial")
            partial.write_text(json.dumps({column: values.tolist() for column, values in scores(traces).items()}))
            partial.replace(kept)
        return dict(json.loads(kept.read_text()))


def _by_surface(suite: RoadsSuite, scored: dict[str, list[float]]) -> dict[str, float]:
    kinds = [kind_of(seed) for seed in suite.seeds]
    surfaces = {"marked": [KINDS[kind].painted for kind in kinds], "dirt": [not KINDS[kind].paved for kind in kinds]}
    return {
        f"{surface}_{column}": float(np.mean(np.compress(chosen, scored[column])))
        for surface, chosen in surfaces.items()
        for column in ("CR+DR", "ADD")
    }
