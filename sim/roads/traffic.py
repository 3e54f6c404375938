"""Other cars that move. None of them ever gets in the human's way."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.sim.actors import Actors
from splatpilot.sim.path import HumanPath
from splatpilot.sim.roads.chance import Chance, Waves
from splatpilot.sim.roads.kinds import Kind
from splatpilot.sim.roads.land import Land
from splatpilot.sim.roads.vehicles import draw_vehicle

TRACK_STEP = 0.2  # s
MODELS = 5  # different vehicles in one scene
IN_SIGHT = 1500.0  # m


class Car(NamedTuple):
    along: Callable[[Floats], Floats]  # at given times
    lane: float
    sway: Waves
    backwards: bool

    def track(self, land: Land, times: Floats) -> Floats:
        position, angles, _ = land.place(self.along(times), self.lane + 0.12 * self.sway(times / 12))
        return np.hstack([position, angles * (1, -1, -1) + (np.pi, 0, 0) if self.backwards else angles])


class Traffic:
    def __init__(self, chance: Chance, kind: Kind, land: Land, path: HumanPath, seconds: float, night: bool) -> None:
        self._land, self._path = land, path
        self._cars: list[Car] = []
        layout, cruise = land.layout, float(land.alignment.speed[0])
        spacing = kind.car_spacing * chance.log_uniform(0.4, 4)

        def add(along: Callable[[Floats], Floats], lane: float, backwards: bool = False) -> None:
            self._cars.append(Car(along, lane + chance.uniform(-0.25, 0.25), chance.draw_waves(), backwards))

        if chance.odds(0.35):
            add(partial(_leading, path, chance.uniform(1.1, 3.5), chance.draw_waves()), 0.0)
        others = [(lane, 1 + np.sign(lane) * chance.uniform(0.03, 0.2)) for lane in layout.lanes if lane]
        others += [(lane, -chance.uniform(0.7, 1.1)) for lane in (*layout.oncoming, *layout.sides[1].carriageway)]
        for lane, pace in others:
            closing = (1 - pace) * cruise * seconds
            first, last = land.start + min(closing, 0), 200 + max(closing, 0)
            for start, end in chance.stretches(first, last, 20, 2 * spacing):
                if chance.odds(0.8):
                    add(partial(_cruising, chance.uniform(start, max(start, end - 16)), pace * cruise), lane, pace < 0)

        roomy, count = layout.lane_width > 3.2, min(MODELS, len(self._cars))
        self._models = [draw_vehicle(chance, night, may_be_lorry=roomy).loose() for _ in range(count)]

    def during(self, since: float, until: float) -> Actors:
        """The cars that the human may see between two times."""
        times = np.arange(since, until + 2, TRACK_STEP)
        ends = times[[0, -1]]
        behind, ahead = self._path.distance_at(ends) + np.array([-IN_SIGHT, IN_SIGHT])
        places = (car.along(ends).tolist() for car in self._cars)
        seen = [number for number, place in enumerate(places) if max(place) > behind and min(place) < ahead]
        tracks = np.array([self._cars[number].track(self._land, times) for number in seen])
        return Actors.of([self._models[number % MODELS] for number in seen], times, tracks.reshape(-1, len(times), 6))


def _leading(path: HumanPath, headway: float, change: Waves, times: Floats) -> Floats:
    return path.distance_at(times + headway + 0.1 * change(times / 25)) + 3


def _cruising(start: float, speed: float, times: Floats) -> Floats:
    return start + speed * times
