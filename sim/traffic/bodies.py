"""What road users and obstacles look like."""

from typing import NamedTuple

import numpy as np

from splatpilot.sim.actors import Role
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.sketch import COLOUR, FLAT, Sketch
from splatpilot.sim.roads.vehicles import BLACK, PAINTS, draw_vehicle
from splatpilot.sim.splats import Splats

SKINS = {(0.85, 0.65, 0.52): 2, (0.6, 0.42, 0.3): 2, (0.3, 0.2, 0.15): 1}
CLOTHES = {**PAINTS, (0.9, 0.5, 0.1): 0.7, (0.15, 0.4, 0.2): 0.7, (0.2, 0.3, 0.6): 1.5}
ORANGE, WHITE = np.array([1.0, 0.33, 0.05]), np.full(3, 0.95)


class Model(NamedTuple):
    """A body that faces along its first axis and stands on its origin."""

    role: Role
    body: Splats
    box: tuple[float, float]  # half its length and width
    brake_lamps: Splats | None = None


def vehicle(chance: Chance, night: bool, may_be_lorry: bool) -> Model:
    body = draw_vehicle(chance, night, may_be_lorry).loose()
    length, width = np.abs(body.means[:, :2]).max(axis=0).tolist()
    if chance.odds(0.1):  # so that a policy cannot lean on lamps alone
        return Model(Role.VEHICLE, body, (length, width))
    lamps, red = Sketch(), np.array([1, 0.08, 0.05]) * (45 if night else chance.uniform(1.5, 3.5))
    lamps.add((-length - 0.05, 0.8 * width * np.array([-1, 1]), 0.78), (0.02, 0.13, 0.08), red)
    lamps.add((-length - 0.05, 0, chance.uniform(1.1, 1.35)), (0.02, 0.12, 0.025), red)
    return Model(Role.VEHICLE, body, (length, width), lamps.loose())


def pedestrian(chance: Chance) -> Model:
    sketch, height = Sketch(), chance.uniform(1.5, 1.9) if chance.odds(0.85) else chance.uniform(1.15, 1.5)
    _person(chance, sketch, height, 0.0, stride=chance.uniform(0, 0.3), lean=0.0)
    sketch.add((0, 0, 0.05), (0.2, 0.15, FLAT), 3 * BLACK)
    return Model(Role.PEDESTRIAN, sketch.loose(), (0.3, 0.3))


def cyclist(chance: Chance, night: bool) -> Model:
    sketch, turn = Sketch(), np.linspace(0, 2 * np.pi, 14, endpoint=False)
    for axle in (-0.55, 0.55):
        sketch.add((axle + 0.31 * np.cos(turn), 0, 0.34 + 0.31 * np.sin(turn)), (0.05, 0.02, 0.05), BLACK)
    frame = np.linspace(-0.5, 0.5, 7)
    sketch.add((frame, 0, 0.62 + 0.3 * frame), (0.1, 0.025, 0.05), chance.shade(chance.pick(PAINTS)))
    _person(chance, sketch, chance.uniform(1.35, 1.55), 0.25, stride=0.15, lean=chance.uniform(0.2, 0.6))
    if night:
        sketch.add((np.array([-0.9, 0.9]), 0, 0.8), (0.02, 0.04, 0.04), [(14, 0.8, 0.5), (25, 25, 22)])
    return Model(Role.CYCLIST, sketch.loose(), (0.9, 0.35))


def _person(chance: Chance, sketch: Sketch, height: float, raised: float, stride: float, lean: float) -> None:
    top, trousers = (chance.shade(chance.pick(CLOTHES), 0.25, 0.1) for _ in range(2))
    sides, up, girth = np.array([[-1], [1]]), np.linspace(0.1, 0.9, 5), height * chance.uniform(0.9, 1.2) / 1.7
    hip, trunk = raised + 0.5 * height, 0.33 * height
    legs = (sides * stride * (1 - up), 0.09 * sides, raised + 0.5 * height * up)
    sketch.add(legs, (0.05 * girth, 0.05 * girth, 0.06 * height), trousers)
    sketch.add((lean * trunk * up, 0.07 * sides, hip + trunk * up), (0.075 * girth, 0.07 * girth, 0.04 * height), top)
    arms = (lean * trunk - 0.6 * sides * stride * (1 - up), 0.22 * girth * sides, hip + trunk * up)
    sketch.add(arms, (0.035, 0.03, 0.04 * height), 0.85 * top)
    head = np.array([0.91, 0.96]) * height + raised
    sketch.add((1.2 * lean * trunk, 0, head), (0.055, 0.05, 0.05), [chance.shade(chance.pick(SKINS)), 3 * BLACK])


def roadworks(chance: Chance, length: float, half_width: float) -> Sketch:
    """A striped barrier across a lane at the origin, and cones down both sides behind it."""
    sketch, colour = Sketch(), chance.shade(ORANGE if chance.odds(0.7) else (0.85, 0.1, 0.08), 0.15, 0.05)
    top = chance.uniform(0.9, 1.4)
    rows = sketch.panel((0, -half_width, top - chance.uniform(0.3, 0.6)), (0, half_width, top), 0.16, colour)
    rows[rows[:, 1] % 0.66 < 0.33, COLOUR] = WHITE
    sides, up = half_width * np.array([-1, 1])[:, None], np.linspace(0.08, 0.68, 5)
    sketch.add((0.05, sides, top * up), (0.03, 0.03, 0.1 * top), 0.4 * WHITE)
    along, girth = np.arange(1.5, length, chance.uniform(1.8, 3.5))[:, None, None], 0.12 - 0.13 * up
    sketch.add((along, sides, up), (girth, girth, 0.07), [colour, colour, WHITE, colour, colour])
    return sketch
