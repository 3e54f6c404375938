"""Drives past exits on the roads suite's car, and changes lane in the virtual cars with the real nodes."""

import argparse
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from splatpilot.cli.common import progress_bar
from splatpilot.runtime.policy import Policy
from splatpilot.sim.cameras import cropped, draw_camera
from splatpilot.sim.car.driver import Deed
from splatpilot.sim.car.vehicle import MAKES
from splatpilot.sim.evaluation.roads import RoadsSuite
from splatpilot.sim.rig import Eyes, Rig
from splatpilot.sim.roads import generate_road
from splatpilot.sim.workers import worker_pool

LEAD_IN_S = 4.0
SWERVE_M, CENTRED_M = 0.4, 0.3
SIDES = ((1, "left"), (-1, "right"))

_policy = cache(Policy)


def roads(number, kinds, seconds):
    """Case `number` has its own seeds, and takes the first road that suits it."""
    for seed in count(1000 * (number + 1)):
        yield seed, generate_road(kinds[number % len(kinds)], seed, seconds)


def pass_exit(number):
    """The largest offset from the exit's start on, m."""
    for seed, scene in roads(number, ("highway", "highway", "country"), 35):
        for time in scene.path.at(list(scene.exits)).time:
            if LEAD_IN_S <= time <= 28:
                trace = RoadsSuite(seconds=10).drive_part(seed, scene, time - LEAD_IN_S)
                return np.inf if trace.event else np.abs(trace.offset[int(10 * LEAD_IN_S) :]).max()
    raise AssertionError


def change_lane(number):
    """The distance from the next lane's middle, m, after the blinker and a nudge. The cars take turns."""
    side, name = SIDES[number % 2]
    seed, scene = next(road for road in roads(number, ("highway", "country"), 13) if side in road[1].beside)
    camera = cropped(draw_camera(np.random.default_rng([seed, 1])), _policy().description.view)
    eyes = Eyes(replace(scene, actors=scene.actors.none()), camera, _policy())
    rig = Rig(scene.path, list(MAKES)[number // 2 % len(MAKES)], seed, eyes=eyes, lane_change=True)
    driver = rig.vehicle.driver
    driver.rescues = False
    for deed, seconds in ((Deed.hands_on, 4.5), (f"blinker_{name}", 0.3), (f"nudge_{name}", 5), (Deed.blinker_off, 3)):
        driver.do(Deed(deed))
        rig.run(seconds)
    truth = rig.vehicle.truth
    return abs(truth.offset - scene.path.gap(scene.beside[side], truth.s)) if rig.command.assist.active else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exits", type=int, default=200)
    parser.add_argument("--changes", type=int, default=100)
    arguments = parser.parse_args()
    trials = (
        ("exits", pass_exit, arguments.exits, SWERVE_M),
        ("lane changes", change_lane, arguments.changes, CENTRED_M),
    )
    for title, trial, cases, limit in trials:
        if not cases:
            continue
        misses = []
        with worker_pool() as pool, progress_bar(title) as advance:
            for miss in pool.map(trial, range(cases)):
                misses.append(miss)
                advance(len(misses), cases)
        over = {number: round(float(miss), 2) for number, miss in enumerate(misses) if miss > limit}
        print(
            f"{title}: {cases - len(over)} of {cases} within {limit} m, median {np.median(misses):.2f} m; over: {over}"
        )


if __name__ == "__main__":
    main()
