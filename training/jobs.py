"""What workers do for stages 1 and 2. Each job depends on its arguments alone, so one that is lost can be run again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.scene import Scene
from splatpilot.sim.scene_folder import find_scenes, load_scene
from splatpilot.sim.traffic import generate_traffic
from splatpilot.training.batches import as_arrays, joined
from splatpilot.training.demonstrations import Sightings, demonstration, sightings
from splatpilot.training.examples import road_examples
from splatpilot.training.gpu_renderer import renderer_on
from splatpilot.training.imitation import Lessons
from splatpilot.training.lookout import FAMILIES, Approaches, approaches
from splatpilot.training.network import Network
from splatpilot.training.recipe import Recipe
from splatpilot.training.recorded import Recording, recorded_examples

_scenes_in = cache(find_scenes)


def takes(seed: int, recipe: Recipe, device: str, families: Mapping[str, float] | None = None) -> Iterator[Scene]:
    """The takes of one generated place, or as many drives through one saved scene."""
    chance, scenes = Chance(seed, 5), recipe.scenes
    family = chance.pick(families or scenes.families)
    if scenes.folders and chance.odds(scenes.folder_share):
        saved = [scene for folder in scenes.folders for scene in _scenes_in(Path(folder))]
        yield from [
            replace(load_scene(saved[chance.integers(len(saved))]), renderer=renderer_on(device))
        ] * scenes.takes
    else:
        for take in range(scenes.takes):
            yield replace(generate_traffic(family, seed, take), renderer=renderer_on(device))


def watch(seed: int, recipe: Recipe, device: str) -> Sightings:
    chance = Chance(seed, 6)
    return as_arrays(joined(sightings(scene, chance) for scene in takes(seed, recipe, device)))


def approach(seed: int, recipe: Recipe, device: str) -> Approaches:
    chance = Chance(seed, 11)
    return as_arrays(joined(approaches(scene, chance) for scene in takes(seed, recipe, device, FAMILIES)))


def demonstrate(seed: int, recipe: Recipe, device: str, network: Network, encoder_learns: bool) -> Lessons:
    chance = Chance(seed, 7)
    films = (demonstration(scene, chance, recipe.leaves_the_path) for scene in takes(seed, recipe, device))
    return as_arrays(joined(Lessons.of(film, network.to(device).eval(), encoder_learns) for film in films))


def drive_road(seed: int, recipe: Recipe, device: str, network: Network, encoder_learns: bool) -> Lessons:
    at_exit = Chance(seed, 8).odds(recipe.planning.exit_share)
    examples = road_examples(seed, recipe.planning.pictures, at_exit, recipe.leaves_the_path, renderer_on(device))
    return as_arrays(Lessons.of(examples, network.to(device).eval(), encoder_learns))


def replay_stretch(
    seed: int, recipe: Recipe, device: str, network: Network, encoder_learns: bool, recordings: Sequence[Recording]
) -> Lessons:
    examples = recorded_examples(recordings, Chance(seed, 10), recipe.leaves_the_path)
    return as_arrays(Lessons.of(examples, network.to(device).eval(), encoder_learns))
