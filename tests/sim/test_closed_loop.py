import math

import numpy as np
import pytest
from made_route import MadeRoute, dazzled_policy

from splatpilot import Camera, InputError, Plan
from splatpilot.calib.camera import VEHICLE_TO_OPTICAL, rotation, transform
from splatpilot.hardware.video import VideoReader, VideoWriter
from splatpilot.runtime.lateral import MAX_ACCELERATION, MAX_JERK
from splatpilot.sim.replay import CameraFacts, Options, Tuning, replay
from splatpilot.sim.replay.closed_loop import OWN_STEER, GhostCar, Steering
from splatpilot.sim.replay.motion import Motion
from splatpilot.sim.sources.own import save

SPEED, BEND = 20.0, 0.002
RATE = SPEED * BEND
DRIVING = {"speed": lambda time: SPEED}
GPS = {
    "latitude_deg": lambda time: 50 + (1 - math.cos(RATE * time)) / BEND / 111_200,
    "longitude_deg": lambda time: math.sin(RATE * time) / BEND / 111_200 / math.cos(math.radians(50)),
}
POSE = {"matrix": lambda time: transform(rotation(3 + RATE * time) @ VEHICLE_TO_OPTICAL.T, np.zeros(3))}
CROOKED_WHEEL = DRIVING | {"curvature": lambda time: BEND + 0.001}
BIASED_GYRO = {"turn_rate": lambda time: (0, 0, RATE - 0.01)}
CLOSED = Options(closed_loop=True)


@pytest.mark.parametrize(
    ("topics", "sensor"),
    [
        ({"pose": POSE, "imu": BIASED_GYRO}, "poses"),
        ({"imu": BIASED_GYRO, "gps": GPS}, "gyro and GPS"),
        ({"gps": GPS}, "steering angle and GPS"),
    ],
)
@pytest.mark.parametrize("span", [(0, 200), (100, 102)])
def test_the_recorded_turning_is_free_of_the_sensors_offsets(topics, sensor, span):
    motion = Motion(MadeRoute(200, car_state=CROOKED_WHEEL, **topics), *span)
    assert [motion.curvature(time) for time in np.arange(*span, 0.7)] == pytest.approx(
        [BEND] * len(np.arange(*span, 0.7)), rel=0.02
    )
    assert motion.turning_from == sensor


def test_turning_is_unknown_across_a_gap_in_its_sensor():
    motion = Motion(MadeRoute(9, car_state=DRIVING | {"curvature": lambda t: math.nan if 3 < t < 5 else 0.0}), 0, 9)
    assert [math.isnan(motion.curvature(time)) for time in (2, 4, 6)] == [False, True, False]


def test_a_missing_minute_does_not_pass_for_an_offset():
    route = MadeRoute(150, car_state=DRIVING | {"curvature": lambda t: 0.01 if 59 < t < 60.1 else BEND}, gps=GPS)
    route._hold({topic: rows[(rows["time"] < 60) | (rows["time"] > 120)] for topic, rows in route._tables.items()})
    motion = Motion(route, 0, 150)
    assert [motion.curvature(time) for time in range(150)][130] == pytest.approx(BEND, rel=0.2)


def test_the_steering_answers_late_and_within_the_limits():
    steering, times = Steering(0.0, delay=0.3), np.arange(0, 2, 0.05)
    steering.ask(1.0, 0.0)
    accelerations = np.array([steering.turned(time, time + 0.05, SPEED) / 0.05 * SPEED for time in times])
    assert times[accelerations > 0][0] == pytest.approx(0.2)
    assert accelerations[-1] == pytest.approx(MAX_ACCELERATION, rel=1e-3)
    assert 0.9 * MAX_JERK < np.diff(accelerations).max() / 0.05 <= MAX_JERK


def test_a_ghost_that_steers_harder_than_the_driver_drifts_by_the_laws_of_motion():
    car = GhostCar(Motion(MadeRoute(9, car_state=DRIVING, pose=POSE), 0, 9), delay=0.2)
    for time in np.arange(0, 3.01, 0.05):
        ghost = car.drive_to(time)
        car.ask(Plan(BEND + 0.2 / SPEED**2, 0, 0, 0, 0, 0, None), time)
    assert (ghost.left, ghost.turn) == pytest.approx((0.2 * 2.8**2 / 2, 0.2 * 2.8 / SPEED), rel=0.03)
    assert car.state(ghost).acceleration == pytest.approx(BEND * SPEED**2 + 0.2)


def test_interventions_are_timed_and_told_from_lane_changes_and_stops(tmp_path):
    def swerve(time):
        return (4 if 1.95 < time < 2.25 else -4 if 11.95 < time < 12.25 else 0) / SPEED**2

    car = {
        "speed": lambda time: 2.0 if time > 16 else SPEED,
        "curvature": lambda time: 0.1 if time > 16.5 else swerve(time),
        "blinker": lambda time: -int(10 < time < 11),
    }
    save(MadeRoute(20, car_state=car), tmp_path / "route")
    result = replay(tmp_path / "route", Options(model=dazzled_policy(tmp_path / "a.onnx", 0), closed_loop=True))
    listed = result["intervention_list"]
    assert [(each["side"], each["lane_change"]) for each in listed] == [("right", False), ("left", True)]
    assert [each["time_s"] for each in listed] == pytest.approx([3, 13], abs=0.11)
    assert (result["interventions"], result["in_lane_changes"]) == (2, 1)
    assert result["steered_s"] == pytest.approx(16, abs=0.2)


def test_the_pilot_is_told_the_ghosts_steering_and_not_the_drivers(tmp_path):
    weaving = DRIVING | {"curvature": lambda time: 0.0, "acceleration": lambda time: 2 * math.sin(3 * time)}
    save(MadeRoute(3, car_state=weaving), tmp_path / "route")
    result = replay(tmp_path / "route", Options(model=dazzled_policy(tmp_path / "a.onnx", 0), closed_loop=True))
    assert (result["correction_mps2"]["rms"], result["mean_offset_m"]) == (0, 0)


def test_on_a_plain_video_the_correction_brings_a_badly_placed_camera_to_the_middle_of_the_lane(tmp_path):
    camera, picture = Camera.from_fov(480, 270, math.radians(60)), np.full((270, 480, 3), 90, np.uint8)
    picture[:135] = 170, 200, 235
    rows, columns = np.indices((135, 480)) + 0.5
    left = -(columns - camera.cx) * camera.height_m / rows
    picture[135:][np.abs(np.abs(left - 0.5) - 1.8) < 0.08] = 240  # the lane's middle is 0.5 m to the left
    with VideoWriter(tmp_path / "in.mp4", 480, 270, 10) as video:
        for _ in range(60):
            video.write(picture)

    def mean_offset(alpha):
        options = Options(SPEED, CameraFacts(pitch=0.0, yaw=0.0), Tuning(alpha), closed_loop=True)
        result = replay(tmp_path / "in.mp4", options)
        assert (result["turning_from"], result["interventions"], result["in_lane_changes"]) == (OWN_STEER, 0, None)
        return result["mean_offset_m"]

    assert (mean_offset(0), mean_offset(1)) == (0, pytest.approx(0.4, abs=0.2))


@pytest.mark.parametrize(("folder", "frames"), [("kitti-raw", 144), ("kitti-odometry", 51)])
def test_the_kitti_drives_replay_in_closed_loop(shared_data, folder, frames):
    result = replay(shared_data / folder, CLOSED)
    assert (result["frames"], result["turning_from"]) == (frames, "poses")
    assert all(3.7 < each["time_s"] < 9.5 for each in result["intervention_list"])  # the driver changes lane
    assert 0 < result["mean_offset_m"] < 0.5


def test_the_policy_keeps_its_lane_where_openpilots_driver_leaves_it(shared_data, tmp_path):
    options = Options(closed_loop=True, start=35, stop=40)
    result = replay(shared_data / "openpilot", options, video_out=tmp_path / "out.mp4")
    assert result["intervention_list"] == [
        {"time_s": pytest.approx(39.2, abs=0.5), "side": "right", "lane_change": True}
    ]
    with VideoReader(tmp_path / "out.mp4") as video:
        assert len(list(video.times())) == result["frames"] == 100


def test_it_needs_pictures(shared_data):
    with pytest.raises(InputError, match="--closed-loop needs pictures"):
        replay(shared_data / "comma2k19", CLOSED)
