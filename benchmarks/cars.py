"""Drives every virtual car on simulated time, with the real nodes and the safety code, beside the targets.

roads:    each kind of road, as installed and with a late camera that is 20 cm off centre
speeds:   30 to 140 km/h, through 1.5 m/s^2 bends
engaging: on a straight, 0.5 m off centre, at each steering delay
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import groupby, product

import numpy as np

from splatpilot.runtime.messages import Level
from splatpilot.runtime.policy import Policy
from splatpilot.sim.cameras import cropped, draw_camera
from splatpilot.sim.car.driver import Deed
from splatpilot.sim.car.vehicle import MAKES
from splatpilot.sim.rig import Eyes, Rig
from splatpilot.sim.roads import KINDS, generate_road
from splatpilot.sim.workers import worker_pool

SPEEDS_KMH = (30, 85, 140)
DELAYS = (0.1, 0.2, 0.3, 0.4)
LATE_CAMERA = {"camera_delay": 0.13, "camera_left_m": 0.2}
START_M, LEAD_IN_S, WATCH_S = 0.5, 8, 5
CAR_WIDTH_M = 1.85
STRAIGHT = 1e-3  # m/s^2 in the hardest bend
UNDER_WAY_TICKS, SETTLE_TICKS, JERK_TICKS = 350, 700, 10

_policy, _road = cache(Policy), lru_cache(1)(generate_road)


@dataclass(frozen=True)
class Trial:
    car: str
    kind: str
    seed: int
    seconds: float
    options: argparse.Namespace
    speed: float | None = None
    hardest_bend: float = 1.5
    camera_delay: float = 0.03
    camera_left_m: float | None = None
    steering_delay: float | None = None

    def rig(self) -> Rig:
        scene = _road(self.kind, self.seed, self.seconds, speed=self.speed, hardest_bend=self.hardest_bend)
        eyes = None
        if not self.options.stand_in:
            policy, camera = _policy(self.options.model), draw_camera(np.random.default_rng([self.seed, 1]))
            camera = replace(camera, left_m=self.camera_left_m or camera.left_m)
            eyes = Eyes(scene, cropped(camera, policy.description.view), policy)
        delays = {"camera_delay": self.camera_delay, "steering_delay": self.steering_delay}
        return Rig(scene.path, self.car, self.seed, eyes=eyes, noise=1.0, **delays)

    def over_edge(self, offset: float) -> float:
        """How far a tyre would be outside the narrowest lane that this kind of road has."""
        return offset - (KINDS[self.kind].lane_widths[0] - CAR_WIDTH_M) / 2


def drive(trial: Trial) -> dict[str, float]:
    rig = trial.rig()
    levels = [level for level, _ in groupby(rig.run(trial.seconds).alert_rank)]
    truth = rig.vehicle.truth
    return {
        "departures": truth.departures,
        "blocked": truth.safety_blocked,
        "max_offset_m": truth.max_offset,
        "over_edge_m": trial.over_edge(truth.max_offset),
        "mean_offset_m": truth.offset_seconds / max(truth.engaged_s, 1e-9),
        "unassisted_s": trial.seconds - truth.engaged_s,
        "alarms": levels.count(Level.alarm.rank),
        "warnings": levels.count(Level.warning.rank),
    }


def engage(trial: Trial) -> dict[str, float]:
    """The driver holds the car off centre, presses set and lets go at once, so that all that follows is assist's."""
    rig = trial.rig()
    driver, side = rig.vehicle.driver, (-1) ** round(10 * trial.steering_delay)
    rig.vehicle.shift(side * START_M)
    driver.eager, driver.let_go_s = False, 0.01
    driver.do(Deed.hands_off)
    rig.camera_works = False  # nothing needs pictures while the driver settles
    rig.run(LEAD_IN_S - WATCH_S)
    rig.camera_works = True
    rig.run(WATCH_S)
    driver.do(Deed.engage)
    record = rig.run(trial.seconds - LEAD_IN_S)
    first, settled = record[:SETTLE_TICKS], record[SETTLE_TICKS:]
    change = first.acceleration[JERK_TICKS:] - first.acceleration[:-JERK_TICKS]
    return {
        "jerk": np.abs(change).max() * 100 / JERK_TICKS,
        "overshoot": max(-(side * first.offset).min() / START_M, 0.0),
        "straight_rms": np.sqrt(np.mean(settled.acceleration**2)),
        "over_edge_m": trial.over_edge(np.abs(record.offset[UNDER_WAY_TICKS:]).max()),
        "weave_m": np.ptp(settled.offset) / 2,
        "unassisted_s": (~record.steering).sum() / 100,
    }


def tabulate(part: str, limits: dict, trials: dict, measure, pool) -> None:
    """`trials` holds a list for each row, and a cell is the worst of its row."""
    flat = sorted(
        ((row, trial) for row, some in trials.items() for trial in some),
        key=lambda pair: (pair[1].kind, pair[1].seed, pair[1].speed or 0),  # so that a worker seldom builds a road
    )
    rows = {row: [] for row in trials}
    for (row, _), result in zip(flat, pool.map(measure, [trial for _, trial in flat]), strict=True):
        rows[row].append(result)
    names = list(result)
    print(f"\n{part}, at worst\n{'':38}" + "".join(f"{name:>14}" for name in names))
    for row, results in rows.items():
        cells = "".join(f"{max(result[name] for result in results):14.3g}" for name in names)
        print(f"{row[0]:22}{row[1]:16}{cells}", flush=True)
    for name, limit in limits.items():
        values = np.array([result[name] for results in rows.values() for result in results])
        print(f"{name} at most {limit:g}: {(values <= limit).sum()} of {len(values)}, median {np.median(values):.3g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=("roads", "speeds", "engaging"))
    parser.add_argument("--cars", nargs="+", choices=MAKES, default=list(MAKES), metavar="PLATFORM")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="each gives a road, a camera and a car")
    parser.add_argument("--seconds", type=float, default=60.0, help="of each drive through bends")
    parser.add_argument("--model", help="an ONNX policy, in place of the bundled one")
    parser.add_argument("--stand-in", action="store_true", help="drive from noisy truth, and render nothing")
    options = parser.parse_args()

    def trials(car, kinds, seconds=options.seconds, **details):
        return [Trial(car, kind, seed, seconds, options, **details) for kind, seed in product(kinds, options.seeds)]

    def at(car, kmh, **details):
        return trials(car, ["town" if kmh < 60 else "highway"], speed=kmh / 3.6, **details)

    cars, cameras = options.cars, {"as installed": {}, "late, off centre": LATE_CAMERA}
    parts = {
        "roads": (
            {"departures": 0, "blocked": 0, "alarms": 0},
            {(car, name): trials(car, KINDS, **camera) for car in cars for name, camera in cameras.items()},
            drive,
        ),
        "speeds": (
            {"over_edge_m": 0},
            {(car, f"{kmh} km/h"): at(car, kmh) for car, kmh in product(cars, SPEEDS_KMH)},
            drive,
        ),
        "engaging": (
            {"jerk": 1.5, "overshoot": 0.2, "straight_rms": 0.15, "over_edge_m": 0},
            {
                (car, f"delay {delay} s"): [
                    trial
                    for kmh in SPEEDS_KMH
                    for trial in at(car, kmh, seconds=22, hardest_bend=STRAIGHT, steering_delay=delay)
                ]
                for car, delay in product(cars, DELAYS)
            },
            engage,
        ),
    }
    with worker_pool() as pool:
        for part in options.parts or parts:
            tabulate(part, *parts[part], pool)


if __name__ == "__main__":
    main()
