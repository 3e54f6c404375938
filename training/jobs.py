"""What workers do for imitation. Each job depends on its arguments alone, so one that is lost can be run again."""

from collections.abc import Iterator

from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.scene import Scene
from splatpilot.sim.traffic import generate_traffic
from splatpilot.training.batches import as_arrays, joined
from splatpilot.training.demonstrations import Sightings, demonstration, sightings
from splatpilot.training.examples import road_examples
from splatpilot.training.imitation import Lessons
from splatpilot.training.network import Network
from splatpilot.training.recipe import Recipe


def takes(seed: int, recipe: Recipe, device: str, risky: bool = False) -> Iterator[Scene]:
    """The takes of one place."""
    chance, scenes = Chance(seed, 5), recipe.scenes
    family = chance.pick({**scenes.families, "cruising": 0} if risky else scenes.families)
    for take in range(scenes.takes):
        yield generate_traffic(family, seed, take)


def watch(seed: int, recipe: Recipe, device: str) -> Sightings:
    chance = Chance(seed, 6)
    return as_arrays(joined(sightings(scene, chance) for scene in takes(seed, recipe, device)))


def demonstrate(seed: int, recipe: Recipe, device: str, network: Network, encoder_learns: bool) -> Lessons:
    chance, network = Chance(seed, 7), network.to(device).eval()
    films = (demonstration(scene, chance, weaves=recipe.correction) for scene in takes(seed, recipe, device))
    return as_arrays(joined(Lessons.of(film, network, encoder_learns) for film in films))


def drive_road(seed: int, recipe: Recipe, device: str, network: Network, encoder_learns: bool) -> Lessons:
    at_exit = Chance(seed, 8).odds(recipe.planning.exit_share)
    examples = road_examples(seed, recipe.planning.pictures, at_exit)
    return as_arrays(Lessons.of(examples, network.to(device).eval(), encoder_learns))
