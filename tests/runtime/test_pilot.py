import math

import cv2
import numpy as np
import onnx
import pytest

from splatpilot import Camera, InputError, Pilot, generate_road
from splatpilot.runtime.policy import BUNDLED
from splatpilot.sim.roads import KINDS

CAMERA = Camera.from_fov(640, 360, math.radians(70))


@pytest.fixture(scope="module")
def road():
    return generate_road("country", 3, seconds=20)


def picture(scene, s, offset=0.0, heading=0.0, camera=CAMERA):
    return scene.render(camera, [scene.path.pose(s, offset, heading)], [scene.path.at(s).time])[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_correction_sees_the_offset_and_steer_does_not(kind):
    scene, pilot, changes = generate_road(kind, 11, seconds=15), Pilot(CAMERA), []
    for s in np.linspace(0, 100, 5):
        speed = float(scene.path.at(s).speed)
        left, right = (pilot.step(picture(scene, s, side), speed, 0, in_control=False) for side in (0.5, -0.5))
        assert left.curvature == left.steer - left.correction
        assert left.curvature < right.curvature
        changes.append((left.offset - right.offset, (left.steer - right.steer) * speed**2))
    assert np.median(changes, axis=0) == pytest.approx((1.0, 0.0), abs=0.2)


def test_steer_and_the_path_follow_the_hardest_bend(road):
    s = road.path.s[np.abs(road.path.waypoints.curvature[road.path.s < 300]).argmax()]
    human = road.path.at(s)
    plan = Pilot(CAMERA).step(picture(road, s), float(human.speed), 0)
    assert plan.steer == pytest.approx(human.curvature, rel=0.2)
    assert plan.path[0] == pytest.approx((0, 0), abs=1e-6)
    assert plan.path[5, 1] == pytest.approx(road.path.displacement(s, 25.0), abs=0.3)


def test_a_mirrored_picture_gives_the_opposite_curvature(road):
    pilot = Pilot(CAMERA)
    view = pilot.warp(picture(road, 80, 0.4, 0.01))
    plain, mirrored = (pilot.step_view(each, 20, 0, in_control=False) for each in (view, view[:, ::-1].copy()))
    assert abs(plain.curvature) > 1e-4
    assert mirrored.curvature == pytest.approx(-plain.curvature, rel=1e-4)


def test_grey_pictures_and_other_cameras_agree(road):
    other = Camera(1280, 720, 900, 900, 650, 340, height_m=1.7, pitch=0.04, yaw=-0.03, roll=0.02, left_m=0.2)
    grey = cv2.cvtColor(picture(road, 50, 0.4, camera=other), cv2.COLOR_RGB2GRAY)
    assert Pilot(other).step(grey, 20, 0).offset == pytest.approx(0.4, abs=0.12)


def test_numpy_speeds_are_plain_speeds(road):
    rgb = picture(road, 50, 0.5)
    assert Pilot(CAMERA).step(rgb, np.uint8(25), 0).curvature == Pilot(CAMERA).step(rgb, 25.0, 0).curvature


def test_a_camera_that_hardly_sees_the_road_is_refused():
    with pytest.raises(InputError, match="sees only"):
        Pilot(Camera(**vars(CAMERA) | {"yaw": 1.0}))


def test_alpha_scales_the_correction(road):
    plan = Pilot(CAMERA, alpha=0.5).step(picture(road, 50, 0.5), 20, 0)
    assert plan.curvature == plan.steer - 0.5 * plan.correction != plan.steer


def test_it_is_less_sure_of_a_covered_lens(road):
    pilot = Pilot(CAMERA)
    covered = pilot.step(np.full((360, 640, 3), 20, np.uint8), 20, 0)
    assert covered.uncertainty > 3 * pilot.step(picture(road, 50), 20, 0).uncertainty


def test_nan_anywhere_in_the_network_spoils_the_whole_plan(road, tmp_path):
    model = onnx.load(BUNDLED)
    weight = next(each for each in model.graph.initializer if each.name.endswith("planner.bend_answer.bias"))
    weight.raw_data = np.array([0.0] * (weight.dims[0] - 1) + [np.nan], np.float32).tobytes()
    onnx.save(model, tmp_path / "nan.onnx")
    assert math.isnan(Pilot(CAMERA, tmp_path / "nan.onnx").step(picture(road, 50), 20, 0).curvature)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"speed": math.nan}, "finite"),
        ({"t": math.inf}, "finite"),
        ({"command": "fly"}, "'fly'"),
        ({"rgb": None}, "uint8"),
    ],
)
def test_bad_arguments_are_refused(wrong, cause):
    with pytest.raises(InputError, match=cause):
        Pilot(CAMERA).step(**{"rgb": np.zeros((360, 640, 3), np.uint8), "speed": 20, "t": 0} | wrong)
