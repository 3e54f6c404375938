"""The road users of one scene, on tracks in the main road's frame. They never react to our car."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats
from splatpilot.sim.actors import Actors, Role
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.sketch import Sketch
from splatpilot.sim.splats import Splats
from splatpilot.sim.traffic.bodies import Model
from splatpilot.sim.traffic.place import Place

TICK, FIRST_TICK = 0.1, 15
TIMES = (np.arange(116) - FIRST_TICK) * TICK  # s: a clip, with some history before it and some future after
UNDERGROUND = -1e4  # m
LONGEST_BOX = 15.0  # m: a longer one would not follow a bend
NO_BODY = Splats.join([])


class Agent(NamedTuple):
    model: Model
    s: Floats
    t: Floats
    yaw: Floats


def travelled(speeds: ArrayLike) -> Floats:
    """The distance since time 0, at each of TIMES."""
    speeds = np.broadcast_to(np.asarray(speeds, float), TIMES.shape)
    distance = np.concatenate([[0.0], (speeds[1:] + speeds[:-1]).cumsum()]) * TICK / 2
    return np.asarray(distance - distance[FIRST_TICK])


def eased(start: float, seconds: float) -> Floats:
    """Rises smoothly from 0 to 1."""
    share = np.clip((TIMES - start) / seconds, 0, 1)
    return np.asarray(share**2 * (3 - 2 * share))


class Cast:
    def __init__(self, chance: Chance, place: Place) -> None:
        self.chance, self.place = chance, place
        self.agents: list[Agent] = []
        self.standing = Sketch()  # the obstacles' splats

    def model(self, role: Role = Role.VEHICLE) -> Model:
        models = self.place.models[role]
        return models[self.chance.integers(len(models))]

    def add(self, model: Model, s: ArrayLike, t: ArrayLike, facing: float = 0.0) -> None:
        """It faces the way that it moves, or `facing` while it stands."""
        s, t, _ = np.broadcast_arrays(np.asarray(s, float), np.asarray(t, float), TIMES)
        along, across = np.gradient(s), np.gradient(t)
        yaw = np.where(np.hypot(along, across) > 0.2 * TICK, np.arctan2(across, along), facing)
        self.agents.append(Agent(model, s, t, np.unwrap(yaw)))

    def add_obstacle(self, rows: Floats, s: float, t: float) -> None:
        """Standing splats that begin at `s`."""
        length, width = np.ptp(rows[:, :2], axis=0).tolist()
        self.standing.extend(rows + np.array([s - rows[:, 0].min(), t, *[0] * 7]))
        pieces = math.ceil(length / LONGEST_BOX)
        for middle in (np.arange(pieces) + 0.5) * length / pieces:
            self.add(Model(Role.OBSTACLE, NO_BODY, (length / pieces / 2, width / 2)), s + middle, t)

    def queue(self, tail: float, lane: float, speeds: ArrayLike, count: int, gaps: tuple[float, float]) -> None:
        """Vehicles that keep their distances, with the last one's tail at `tail` at time 0."""
        moved = travelled(speeds)
        for _ in range(count):
            model = self.model()
            s = tail + model.box[0] + moved
            sway = self.chance.uniform(-0.2, 0.2) + 0.08 * self.chance.waves(s / 200)
            self.add(model, s, lane + sway, facing=np.pi * (moved[-1] < 0))
            tail += 2 * model.box[0] + self.chance.uniform(*gaps)

    def boxes(self) -> Floats:
        """[T, B, 5]: each agent's box at each of TIMES."""
        boxes = np.empty((len(TIMES), len(self.agents), 5))
        for number, (model, *track) in enumerate(self.agents):
            boxes[:, number, :3], boxes[:, number, 3:] = np.transpose(track), model.box
        return boxes

    def in_world(self) -> Actors:
        models, tracks = [], []
        for model, s, t, yaw in self.agents:
            position, angles, _ = self.place.land.place(s, t)
            angles[:, 1:] *= np.cos(yaw)[:, None]
            angles[:, 0] += self.place.layout.hand * yaw
            models.append(model)
            tracks.append(np.hstack([position, angles]))
            speed = np.abs(np.gradient(s, TICK))
            braking = (np.gradient(speed, TICK) < -0.8) | ((speed < 0.2) & self.chance.odds(0.7))
            if model.brake_lamps and braking.any():
                models.append(Model(Role.TRIM, model.brake_lamps, (0, 0)))
                tracks.append(tracks[-1] + np.outer(~braking, [0, 0, UNDERGROUND, 0, 0, 0]))
        return Actors(
            [model.body for model in models],
            TIMES,
            np.array(tracks, float).reshape(-1, len(TIMES), 6),
            np.reshape([model.box for model in models], (-1, 2)).astype(float),
            np.array([model.role for model in models], int),
        )
