"""Risky traffic scenes generated from a seed, each with a human's safe drive through it."""

from functools import lru_cache

from splatpilot.calib.errors import InputError
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.road import draw_look
from splatpilot.sim.scene import Part, Scene
from splatpilot.sim.traffic.cast import Cast
from splatpilot.sim.traffic.driver import demonstrate
from splatpilot.sim.traffic.families import CRUISING, FAMILIES
from splatpilot.sim.traffic.place import Place

__all__ = ["ALL_FAMILIES", "CLIP_S", "FAMILIES", "generate_traffic"]

CLIP_S = 8.0
ALL_FAMILIES = {**FAMILIES, "cruising": CRUISING}
MAX_TRIES = 500


def generate_traffic(family: str, seed: int, take: int = 0) -> Scene:
    """The seed chooses the place. Each take has other traffic there, and is much quicker to make than a new place."""
    if family not in ALL_FAMILIES:
        raise InputError(f"unknown family {family!r}: choose from {', '.join(ALL_FAMILIES)}")
    if min(seed, take) < 0:
        raise InputError(f"a seed and a take must be whole numbers from 0 up, not {seed} and {take}")
    place, chance = _place(family, seed), Chance(seed, list(ALL_FAMILIES).index(family), 1 + take)
    for _ in range(MAX_TRIES):
        cast = Cast(chance, place)
        route, speed, cruise = ALL_FAMILIES[family].script(chance, cast)
        if timing := demonstrate(route, float(speed), float(cruise), cast.boxes()):
            parts = [*place.parts, Part(cast.standing.laid_on(place.land))]
            path, look = route.in_world(place, timing), draw_look(chance)
            return Scene(parts, path, {}, (), cast.in_world(), place.weather, look, family, place.map_points)
    raise RuntimeError(f"found no {family} scene that a human gets through, for seed {seed}")


@lru_cache(maxsize=2)
def _place(family: str, seed: int) -> Place:
    chance = Chance(seed, list(ALL_FAMILIES).index(family), 0, 1)
    return Place(chance, ALL_FAMILIES[family].setting(chance))
