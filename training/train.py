"""Runs the stages in a folder, going on from whatever it holds."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import pairwise
from pathlib import Path

import torch

from splatpilot.calib.errors import InputError
from splatpilot.sim.progress import Progress
from splatpilot.sim.scene_folder import find_scenes, load_scene
from splatpilot.training import rad
from splatpilot.training.checkpoint import STAGES, Checkpoint, named, new_network
from splatpilot.training.cluster import Workers
from splatpilot.training.export import export
from splatpilot.training.network import Network
from splatpilot.training.recipe import Recipe
from splatpilot.training.recorded import Recording, survey
from splatpilot.training.stage import Stage

POLICIES = {"planning": "imitation.onnx", "reinforcement": "policy.onnx"}


def train(
    recipe: Recipe,
    folder: Path,
    workers: Workers,
    progress: Callable[[str], AbstractContextManager[Progress]],
    after: Path | None = None,
    until: str = STAGES[-1],
    again: bool = False,
) -> dict[str, object]:
    """Every stage up to `until`, or only those that come `after` another run's checkpoint.

    A run that is finished already is an error, unless it may be asked for `again`.
    """
    before = Checkpoint.load(after) if after else None
    if before and not before.finished:
        raise InputError(f"{after} is not the end of its stage: resume that run first")
    names = STAGES[STAGES.index(before.stage) + 1 if before else 0 : STAGES.index(until) + 1]
    if not names:
        raise InputError(f"nothing is left to train: {after} is already past {until}")
    saved = {name: _earlier_run(folder, name, recipe) for name in names}
    for parent, child in pairwise([before, *saved.values()]):
        if child and child.parent != (parent.digest if parent else ""):
            raise InputError(f"{folder / child.stage}.pt began from another checkpoint; use that or another folder")
    for name, checkpoint in saved.items():
        if name in POLICIES and (folder / POLICIES[name]).exists() and not (checkpoint and checkpoint.finished):
            raise InputError(f"{folder / POLICIES[name]} exists already, but not its checkpoint; choose another folder")
    if until in POLICIES and (folder / POLICIES[until]).exists():
        if again:
            return {}
        raise InputError(f"{folder / POLICIES[until]} exists already; to train again, choose another folder")
    recordings = _check_inputs(recipe, before, progress)
    folder.mkdir(parents=True, exist_ok=True)

    with workers:
        result: dict[str, object] = {"device": workers.device, "rendered_on": workers.draw_on}
        for name in names:
            began, resumed, path = time.monotonic(), saved[name], folder / f"{name}.pt"
            network = resumed.network() if resumed else _starting_network(recipe, before)
            network.to(workers.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            with progress(f"Stage {STAGES.index(name) + 1}, {name}") as advance:
                stage = Stage(
                    name, recipe, recordings, network, resumed, before.digest if before else "", folder, advance
                )
                getattr(rad, name)(stage, workers)
            before = Checkpoint.load(path)
            if name in POLICIES and not (folder / POLICIES[name]).exists():
                export(path, folder / POLICIES[name])
            minutes = (time.monotonic() - began) / 60
            result[name] = {"resumed_at_round": stage.first_round, "minutes": minutes, **stage.figures}
    return result


def usable(device: str) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("cannot use cuda: torch finds no GPU")
    return ("cuda" if torch.cuda.is_available() else "cpu") if device == "auto" else device


def _check_inputs(
    recipe: Recipe, before: Checkpoint | None, progress: Callable[[str], AbstractContextManager[Progress]]
) -> list[Recording]:
    """All that the recipe names, so that a mistake shows before hours of work. Returns the recordings."""
    if before and before.stage == "planning":
        for key in (key for key, value in before.recipe.meaning.items() if value != recipe.meaning[key]):
            raise InputError(f"stage 2 was trained with another {key}: give its recipe's value for that")
    _starting_network(recipe, before)
    for name in recipe.reinforcement.extra_rewards:
        if not callable(named(name)):
            raise InputError(f"the extra reward {name} must be a function")
    if scenes := [scene for folder in recipe.scenes.folders for scene in find_scenes(Path(folder))]:
        with progress("Reading the scenes") as advance:
            for done, scene in enumerate(scenes, 1):
                load_scene(scene)
                advance(done, len(scenes))
    with progress("Reading the recordings") as advance:
        return survey([Path(source) for source in recipe.imitation.sources], advance)


def _starting_network(recipe: Recipe, before: Checkpoint | None) -> Network:
    """New, but for the parts that the stages before have trained."""
    torch.manual_seed(recipe.seed)
    network = new_network(recipe)
    try:
        if before and before.stage == "perception":
            trained = before.network()
            network.bev.load_state_dict(trained.bev.state_dict())
            network.lookout.load_state_dict(trained.lookout.state_dict())
        elif before:
            network.load_state_dict(before.weights)
    except RuntimeError as error:
        raise InputError("the checkpoint's network does not fit the recipe's") from error
    return network


def _earlier_run(folder: Path, stage: str, recipe: Recipe) -> Checkpoint | None:
    """The stage's checkpoint. The settings of later stages may have changed since."""
    if not (path := folder / f"{stage}.pt").exists():
        return None
    saved, later = Checkpoint.load(path), STAGES[STAGES.index(stage) + 1 :]
    if changed := [key for key, value in saved.recipe if key not in later and value != getattr(recipe, key)]:
        raise InputError(f"{path} was trained with another {' and '.join(changed)}; use that recipe or another folder")
    return saved
