import json
from dataclasses import replace

import numpy as np
import pytest

from splatpilot import Camera, Pilot, Splats, generate_road
from splatpilot.runtime.lane_change import SIDES
from splatpilot.sim.actors import Actors
from splatpilot.sim.evaluation.clip import Event, Trace
from splatpilot.sim.evaluation.collisions import Collisions
from splatpilot.sim.evaluation.metrics import summarise
from splatpilot.sim.evaluation.roads import RoadsSuite


def test_metrics_against_values_worked_out_by_hand():
    time = np.arange(11) / 10
    clean = Trace(None, 1.0, np.full(11, -0.1), 10 + 1.5 * time**2, 2 * time)
    events = (Event.POSITION, Event.STATIC_COLLISION, Event.STATIC_COLLISION)
    failed = [Trace(event, 0.2, np.array([0.5]), np.array([10.0]), np.array([0.0])) for event in events]
    assert summarise([clean, *failed]) == pytest.approx(
        {"CR": 0.5, "DCR": 0, "SCR": 0.5, "DR": 0.25, "PDR": 0.25, "HDR": 0}
        | {"ADD": 0.4, "long_jerk": 0.75, "lat_jerk": 0.5, "progress": 0.4, "worst_offset_m": 0.5}
    )


def test_a_post_in_the_lane_is_hit_whether_it_stands_or_moves():
    scene = generate_road("dirt", 0, 5)
    place = scene.path.pose(30.0)[:3, 3]

    def post(at):
        return Splats.coloured([np.add(at, (0, 0, 0.8))], [[0.1] * 3], [[1, 0, 0, 0]], [1], [[1, 1, 1]])

    arriving = Actors([post((0, 0, 0))], np.array([0.0, 1.0]), np.array([[[0, 50, 0, 0, 0, 0], [*place, 0, 0, 0]]]))
    collisions = Collisions(replace(scene, splats=post(place), actors=arriving))
    assert [collisions.static(scene.path.pose(s)) for s in (25.0, 29.0, 34.0)] == [False, True, False]
    assert [collisions.dynamic(scene.path.pose(30.0), time) for time in (0.0, 1.0)] == [False, True]


def test_the_correction_holds_the_lane_and_steer_alone_does_not(splatpilot):
    options = ("eval", "--suite", "roads", "--clips", 5, "--seconds", 12, "--seed", 500, "--rate-hz", 10, "--json")
    corrected, cloned = (json.loads(splatpilot(*options, "--alpha", alpha).stdout) for alpha in (1, 0))
    assert (corrected["DR"], corrected["CR"], corrected["failed_seeds"]) == (0, 0, [])
    assert corrected["ADD"] < 0.15
    assert corrected["progress"] > 0.99
    assert cloned["DR"] + cloned["CR"] >= 0.8


def test_the_picture_rate_does_not_change_the_path():
    slow, fast = (RoadsSuite(seconds=12, rate=rate).drive(501).offset for rate in (10, 30))
    assert 0 < np.abs(slow - fast).max() < 0.05


@pytest.mark.parametrize("command", SIDES)
def test_a_lane_change_ends_in_the_middle_of_the_next_lane(command):
    roads = (generate_road("highway", seed, 12) for seed in range(20))
    scene = next(road for road in roads if SIDES[command] in road.beside)
    trace = RoadsSuite(seconds=12, rate=10).drive_part(0, replace(scene, actors=scene.actors.none()), change=command)
    assert trace.event is None
    assert trace.offset[-1] == pytest.approx(
        scene.path.gap(scene.beside[SIDES[command]], scene.path.distance_at(12)), abs=0.3
    )


def test_a_lane_change_towards_the_verge_is_refused():
    scene, camera = generate_road("dirt", 1, 5), Camera.from_fov(640, 360, 1.2)
    (picture,) = scene.render(camera, [scene.path.pose(10.0)], [1.0])
    asked, unasked = Pilot(camera), Pilot(camera)
    for t in np.arange(0, 1.15, 0.1):
        refused, plain = asked.step(picture, 12, t, "change_left"), unasked.step(picture, 12, t)
    assert (refused.change, refused.curvature) == ("no lane", plain.curvature)


@pytest.mark.parametrize(("option", "value"), [("--model", "nowhere.onnx"), ("--rate-hz", "25")])
def test_bad_options_get_one_line(splatpilot, option, value):
    result = splatpilot("eval", option, value)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert value in line
