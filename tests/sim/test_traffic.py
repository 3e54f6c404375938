import json
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.vector import VectorEnv

from splatpilot import DrivingEnv, InputError, generate_road, generate_traffic
from splatpilot.sim.boxes import clearance
from splatpilot.sim.evaluation.bicycle import TICK_HZ, Bicycle
from splatpilot.sim.evaluation.clip import Event
from splatpilot.sim.evaluation.collisions import Collisions
from splatpilot.sim.evaluation.traffic import TrafficSuite
from splatpilot.sim.scene_folder import ARRAYS, INDEX, find_scenes, load_scene, save_scene
from splatpilot.sim.traffic import FAMILIES
from splatpilot.sim.view import COMMANDS, VIEW

SUITE = TrafficSuite(clips=32, first_seed=5000)


def pictures(scene, times=(0.0, 4.0)):
    return scene.render(VIEW, scene.path.pose(scene.path.distance_at(times)), times)


@pytest.fixture(scope="module")
def yardsticks():
    return [SUITE.drive_yardsticks(seed) for seed in SUITE.seeds]


def test_the_human_is_safe_and_comfortable_in_every_family(yardsticks):
    drives = [clip["human"] for clip in yardsticks]
    assert {drive.family for drive in drives} == set(FAMILIES)
    for drive in drives:
        assert (drive.event, drive.progress) == (None, pytest.approx(1, abs=0.01))
        assert -4.01 < np.diff(drive.speed).min() * 10 <= np.diff(drive.speed).max() * 10 < 1.6
        assert np.abs(drive.lateral_acceleration).max() < 2.6


def test_a_driver_who_holds_their_speed_mostly_crashes_and_one_who_stands_gets_nowhere(yardsticks):
    crashed = [clip["constant speed"] for clip in yardsticks if clip["constant speed"].event]
    assert len(crashed) > len(yardsticks) / 2
    assert {(drive.event, drive.family) for drive in crashed} == {(Event.DYNAMIC_COLLISION, name) for name in FAMILIES}
    assert {drive.family for drive in crashed if drive.side < 0} <= {"u_turn"}  # which ends in front of the traffic
    assert max(clip["standing still"].progress for clip in yardsticks) < 0.01


def test_a_seed_gives_one_scene_and_a_take_other_traffic_in_the_same_place():
    first, other, _, _, again = (generate_traffic("detour", *key) for key in ((1, 0), (1, 1), (2, 0), (3, 0), (1, 0)))
    assert np.array_equal(pictures(first), pictures(again))
    assert np.array_equal(first.parts[0].splats.means, other.parts[0].splats.means)
    assert first.path.speed_at(0) != other.path.speed_at(0)


@pytest.mark.parametrize(("family", "command", "turn"), [("left_turn", "turn", np.pi / 2), ("u_turn", "u_turn", np.pi)])
def test_a_turn_goes_the_way_that_its_command_says(family, command, turn):
    paths = [generate_traffic(family, seed).path for seed in range(6)]
    found = {path.command_at(0): round(path.waypoints.heading[-1] / turn, 2) for path in paths}
    assert found == {f"{command}_left": 1, f"{command}_right": -1}
    assert paths[0].command_at(50) == "follow"


def test_the_clearance_of_boxes():
    assert clearance((0, 0, 0, 2, 1), (5, 0, np.pi / 2, 2, 1)) == pytest.approx(2)
    assert clearance((0, 0, 0, 1, 1), (2, 2, np.pi / 4, 1, 1)) == pytest.approx(np.sqrt(2) - 1)
    assert clearance((0, 0, 0, 2, 1), (3, 0.5, 0, 2, 1)) == pytest.approx(-1)


def test_the_car_answers_late_and_within_its_limits():
    car, states = Bicycle(np.eye(4), 20.0, 0.0, 0.0), []
    for tick in range(6 * TICK_HZ):
        car.tick(1.0, -20.0 * (tick >= 2 * TICK_HZ))
        states.append((car.curvature * car.speed**2, car.speed))
    sideways, speed = np.array(states).T
    assert (sideways[5], speed[2 * TICK_HZ + 5], speed[-1]) == (0, 20, 0)
    assert (sideways.max(), np.diff(speed).min() * TICK_HZ) == pytest.approx((3, -6), abs=0.01)
    assert 4.9 < np.diff(sideways).max() * TICK_HZ < 5


def test_the_environment_shows_no_ground_truth_ends_a_clip_at_its_event_and_starts_another():
    env = DrivingEnv(2, lambda seed: generate_traffic("congestion", 3, seed % 5))
    assert isinstance(env, VectorEnv)
    film = [env.reset(seed=0)[0]]
    assert set(film[0]) == {"picture", "past", "speed", "command"}
    terminated = [False]
    while not any(terminated):
        seen, reward, terminated, truncated, info = env.step(np.array([[0.2, 0], [0, -6]]))
        film.append(seen)
    assert seen in env.observation_space
    assert np.array_equal(film[6]["past"], film[1]["picture"])
    assert (reward.tolist(), truncated.tolist(), info["side"].tolist()) == ([-1, 0], [False, False], [1, 0])
    assert COMMANDS[seen["command"][0]] == "follow"
    assert seen["speed"][1] < film[0]["speed"][1] - 3
    assert env.step(np.zeros((2, 2)))[2].tolist() == [False, False]
    assert env.episodes[0].now == 0
    assert np.array_equal(env.reset(seed=0)[0]["picture"], film[0]["picture"])


def test_a_margin_lengthens_the_nose():
    lane = generate_traffic("congestion", 3)
    collisions = Collisions(lane)

    def first_touch(margin):
        return next(s for s in np.arange(0, 200, 0.05) if collisions.touching(lane.path.pose(s), 0.0, margin))

    assert first_touch(0.0) - first_touch(1.0) == pytest.approx(1.0, abs=0.06)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    scene = generate_traffic("detour", 1)
    save_scene(scene, folder := tmp_path_factory.mktemp("scenes") / "detour")
    return scene, folder


def test_a_saved_scene_is_the_same_scene(saved, tmp_path):
    scene, folder = saved
    loaded = load_scene(*find_scenes(folder.parent))
    assert np.abs(pictures(loaded).astype(int) - pictures(scene)).max() <= 2
    assert (loaded.path.route, loaded.family, loaded.look) == (scene.path.route, "detour", scene.look)
    assert np.array_equal(loaded.actors.roles, scene.actors.roles)
    assert replace(SUITE, scenes=(folder,)).drive_yardsticks(0)["human"].event is None
    with pytest.raises(InputError, match="exists already"):
        save_scene(scene, folder)

    road = generate_road("highway", 1, 12)
    save_scene(road, tmp_path)
    assert load_scene(tmp_path).beside.keys() == road.beside.keys() != set()


@pytest.mark.parametrize(
    ("index", "arrays", "cause"),
    [
        ({"format": 2}, {}, "scene format 2"),
        ({"parts": [{"file": "../other.ply"}]}, {}, "parts.0.file"),
        ({"route": [[0, "fly"]]}, {}, "route.0.1"),
        ({}, {"tracks": np.zeros((1, 2, 6))}, "must hold tracks"),
        ({}, {"timing": np.zeros((5, 3))}, "must rise"),
        ({}, {"path": np.full((5, 10), np.nan)}, "must hold path"),
        ({}, {"sky": np.array([print])}, "not a NumPy archive of numbers"),
    ],
)
def test_a_bad_scene_names_the_cause(saved, tmp_path, index, arrays, cause):
    for file in saved[1].glob("*.ply"):
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / INDEX).write_text(json.dumps(json.loads((saved[1] / INDEX).read_text()) | index))
    with np.load(saved[1] / ARRAYS) as good:
        np.savez(tmp_path / ARRAYS, **dict(good) | arrays)
    with pytest.raises(InputError, match=cause):
        load_scene(tmp_path)
