import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from splatpilot import Camera, Pilot, Splats, generate_road
from splatpilot.runtime.lane_change import SIDES
from splatpilot.sim.actors import Actors
from splatpilot.sim.evaluation.clip import Event, Trace
from splatpilot.sim.evaluation.collisions import Collisions, Contact
from splatpilot.sim.evaluation.lane_lines import LaneLinePolicy
from splatpilot.sim.evaluation.metrics import intervals, ratio, summarise
from splatpilot.sim.evaluation.roads import RoadsSuite
from splatpilot.sim.scene import Part

CAMERA = Camera.from_fov(640, 360, 1.2)


def test_metrics_against_values_worked_out_by_hand():
    time = np.arange(11) / 10
    clean = Trace(None, 1.0, np.full(11, -0.1), 10 + 1.5 * time**2, 2 * time)
    events = (Event.POSITION, Event.STATIC_COLLISION, Event.STATIC_COLLISION)
    failed = [Trace(event, 0.2, np.array([0.5]), np.array([10.0]), np.array([0.0])) for event in events]
    assert summarise([clean, *failed]) == pytest.approx(
        {"CR": 0.5, "DCR": 0, "SCR": 0.5, "DR": 0.25, "PDR": 0.25, "HDR": 0}
        | {"ADD": 0.4, "long_jerk": 0.75, "lat_jerk": 0.5, "progress": 0.4, "worst_offset_m": 0.5}
        | {
            "CR+DR": 0.75,
            "hit_from_behind": 0,
            "survived": 1,
            "yaw_jerk": np.abs(np.diff(2 * time / clean.speed, 2)).mean() * 25,
        }
    )


def test_intervals_against_published_and_plain_values():
    found = intervals({"CR": np.arange(263) < 81, "DR": np.zeros(20), "ADD": np.arange(400) % 2})
    assert found["CR"] == pytest.approx((0.2553, 0.3662), abs=1e-4)  # Newcombe's 1998 examples of Wilson's interval
    assert found["DR"] == pytest.approx((0, 0.1611), abs=1e-4)
    assert found["ADD"] == pytest.approx((0.451, 0.549), abs=0.005)


def test_the_ratio_keeps_clips_paired():
    ours = (np.arange(400) < 40)[None]
    assert ratio(ours, ours) == {"times": 1, "low": 1, "high": 1}
    found = ratio((np.arange(400) < 200)[None], ours)
    assert (found["times"], found["low"], found["high"]) == pytest.approx((5, 3.9, 6.9), abs=0.3)
    assert ratio(ours, 0 * ours) == {"times": None, "low": None, "high": None}


def test_lane_lines_find_the_offset_on_paint_and_not_on_dirt():
    pilot, errors, offsets = Pilot(CAMERA, LaneLinePolicy()), {"highway": [], "dirt": []}, [0.5, -0.5]
    for kind, seed in product(errors, range(4)):
        scene = generate_road(kind, seed, 3)
        pictures = scene.render(CAMERA, scene.path.pose(20.0, offsets), [1.0, 1.0])
        errors[kind] += list(
            np.subtract([pilot.step(each, 15, 0, in_control=False).offset for each in pictures], offsets)
        )
    assert np.median(np.abs(errors["highway"])) < 0.12 < 0.3 < np.median(np.abs(errors["dirt"]))


def test_a_post_in_the_lane_is_hit_whether_it_stands_or_moves():
    scene = generate_road("dirt", 0, 5)
    place = scene.path.pose(30.0)[:3, 3]

    def post(at):
        return Splats.coloured([np.add(at, (0, 0, 0.8))], [[0.1] * 3], [[1, 0, 0, 0]], [1], [[1, 1, 1]])

    track = np.array([[[0, 50, 0, 0, 0, 0], [*place, 0, 0, 0]]])
    arriving = Actors.of([post((0.1, 0.1, 0))], np.array([0.0, 1.0]), track)
    collisions = Collisions(replace(scene, parts=[Part(post(place))], actors=arriving))
    left, right, ahead, behind = (Contact(moving, side) for moving in (False, True) for side in (1, -1))
    poses = scene.path.pose([27.5, 29.0, 32.0, 33.0, 30.0], [0, -0.5, 0.5, 0, 1.1])
    assert [collisions.touching(pose, 0.0) for pose in poses] == [None, left, right, None, None]
    assert [collisions.touching(pose, 1.0) for pose in poses] == [None, ahead, behind, None, None]
    crossing = Actors.of(arriving.bodies, arriving.times, track + np.array([0, 0, 0, np.pi / 2, 0, 0]))
    assert Collisions(replace(scene, actors=crossing)).touching(poses[2], 1.0) == ahead  # waiting would have helped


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
    scene, camera = generate_road("dirt", 1, 5), CAMERA
    (picture,) = scene.render(camera, [scene.path.pose(10.0)], [1.0])
    asked, unasked = Pilot(camera), Pilot(camera)
    for t in np.arange(0, 1.15, 0.1):
        refused, plain = asked.step(picture, 12, t, "change_left"), unasked.step(picture, 12, t)
    assert (refused.change, refused.curvature) == ("no lane", plain.curvature)


@pytest.mark.parametrize(("option", "value"), [("--model", "nowhere.onnx"), ("--rate-hz", "25"), ("--out", "out")])
def test_bad_options_get_one_line(splatpilot, option, value):
    result = splatpilot("eval", option, value)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert value in line
