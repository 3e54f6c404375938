"""KITTI and comma2k19, built here from a known motion, and then the real recordings."""

import math
import shutil

import can
import numpy as np
import pytest
from comma_device import brightness, write_video
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from splatpilot import Camera, InputError, find_routes, open_route
from splatpilot.calib.camera import rotation, transform
from splatpilot.hardware.car import Car
from splatpilot.hardware.devices import CanFrame

SPEED, CURVATURE = 10.0, 0.002


def distance(route):
    state = route.read("car_state")
    return np.trapezoid(state["speed"], state["time"])


def write_odometry(sequence, poses_file, folders, camera, frames=range(12)):
    for folder in folders:
        (sequence / folder).mkdir(parents=True)
        for frame in frames:
            Image.new("L", (40, 20), 100 * folders.index(folder)).save(sequence / folder / f"{frame:06}.png")
    (sequence / "calib.txt").write_text(
        "".join(f"P{eye}: 50 0 19.5 {-25 * eye} 0 50 9.5 0 0 0 1 0\n" for eye in (0, 1))
    )
    headings = CURVATURE * SPEED * np.arange(12) / 10
    places = np.column_stack([np.sin(headings), 1 - np.cos(headings), 0 * headings]) / CURVATURE
    poses = transform(rotation(headings), places) @ np.linalg.inv(camera.extrinsics)
    poses_file.parent.mkdir(exist_ok=True)
    np.savetxt(poses_file, np.linalg.solve(poses[0], poses)[:, :3].reshape(-1, 12))
    return poses


@pytest.mark.parametrize(
    ("poses_file", "folders"), [("poses/04.txt", ["image_0", "image_1"]), ("sequences/04/poses.txt", ["left", "right"])]
)
def test_odometry_gives_back_the_motion_and_the_mount(tmp_path, poses_file, folders):
    camera = Camera(40, 20, 50, 50, 20, 10, 1.65, pitch=0.03)
    poses = write_odometry(tmp_path / "sequences/04", tmp_path / poses_file, folders, camera)
    route = open_route(tmp_path)
    assert (route.kind, route.seconds, route.mount_known) == ("kitti-odometry", pytest.approx(1.2), True)
    assert route.camera.matrix == pytest.approx(camera.matrix)
    assert route.camera.extrinsics == pytest.approx(camera.extrinsics, abs=1e-4)
    assert route.read("car_state")["speed"] == pytest.approx(SPEED, rel=1e-3)
    assert route.read("car_state")["curvature"] == pytest.approx(CURVATURE, rel=1e-2)
    assert route.read("pose")["matrix"] == pytest.approx(poses, abs=1e-3)
    assert route.right.read("pose")["matrix"][0, :3, 3] == pytest.approx([0, -0.5, 1.65], abs=1e-3)
    assert [next(eye.frames()).rgb().mean() for eye in (route, route.right)] == [0, 100]


def test_a_part_of_a_sequence_keeps_its_rows(tmp_path):
    write_odometry(tmp_path, tmp_path / "poses.txt", ["image_0"], Camera.from_fov(40, 20, 1), frames=[4, 5, 9])
    np.savetxt(tmp_path / "times.txt", np.arange(12) / 5)
    route = open_route(tmp_path)
    assert route.read("frame")["time"] == pytest.approx([0, 0.2, 1])
    assert distance(route) == pytest.approx(5, rel=1e-3)
    (tmp_path / "poses.txt").unlink()
    assert open_route(tmp_path).topics == ("frame",)
    assert distance(open_route(tmp_path, speed=3)) == pytest.approx(3)


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequence")
    write_odometry(folder, folder / "poses.txt", ["image_0"], Camera.from_fov(40, 20, 1))
    np.savetxt(folder / "times.txt", np.arange(12) / 10)
    return folder


@example(name="calib.txt", place=1, word="0")
@example(name="poses.txt", place=0, word="0")
@given(
    name=st.sampled_from(["calib.txt", "poses.txt", "times.txt"]),
    place=st.integers(0, 11),
    word=st.sampled_from(["", "0", "-1", "nan", "1e300", "1,5", "x", "\n", "1 2", "2011-09-26 13:10:51"]),
)
def test_a_damaged_kitti_file_gives_numbers_or_a_message(sequence, name, place, word):
    original = (sequence / name).read_text()
    (sequence / name).write_text(original.replace(original.split()[place], word, 1))
    try:
        assert np.isfinite(open_route(sequence).read("pose")["matrix"]).all()
    except InputError as error:
        assert name in str(error)  # noqa: PT017
    finally:
        (sequence / name).write_text(original)


def save(folder, **arrays):
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        with (folder / name).open("wb") as file:
            np.save(file, array)


def write_comma2k19(folder, number):
    """One second northwards from where the equator meets longitude 0, with the camera 0.04 rad nose down."""
    times, half = 500 + number + np.arange(20) / 20, (math.pi / 2 + 0.04) / 2
    places = np.column_stack([np.full(20, 6_378_137.0), np.zeros(20), SPEED * (times - 500)])
    turns = np.tile([math.cos(half), 0, -math.sin(half), 0], (20, 1))
    save(folder / "global_pose", frame_times=times, frame_positions=places, frame_orientations=turns)
    save(folder / "processed_log/CAN/speed", t=times, value=np.full((20, 1), SPEED))
    write_video(folder / "video.hevc", range(20 * number, 20 * number + 20))


def test_comma2k19_segments_join_and_time_their_video(tmp_path):
    for number in (9, 10):
        write_comma2k19(tmp_path / str(number), number)
    route = open_route(tmp_path)
    assert (route.kind, route.topics) == ("comma2k19", ("frame", "car_state", "pose"))
    assert (route.camera.fx, route.camera.pitch, route.camera.yaw) == pytest.approx(
        (910 * 192 / 1164, 0.04, 0), abs=1e-4
    )
    assert route.read("pose")["matrix"][-1, :3, 3] == pytest.approx([19.5, 0, 1.22], abs=1e-3)
    shot = next(route.frames(1.74))
    assert (shot.time, shot.rgb().mean()) == (1.75, pytest.approx(brightness(215), abs=3))


@given(size=st.integers(0, 128 + 8 * 20 - 1))
def test_a_cut_array_gives_its_whole_rows(sequence, size):
    folder = sequence / "segment/processed_log/CAN/speed"
    save(folder, t=np.arange(20.0), value=np.arange(20.0)[:, None])
    (folder / "value").write_bytes((folder / "value").read_bytes()[:size])
    route = open_route(sequence / "segment")
    assert route.truncated
    speeds = route.read("car_state")["speed"].tolist() if route.topics else []
    assert speeds == list(range((size - 128) // 8))


def test_an_array_is_never_unpickled_nor_believed(tmp_path):
    folder = tmp_path / "processed_log/CAN/speed"
    save(folder, t=np.array([print], object))
    with pytest.raises(InputError, match="claims object"):
        open_route(tmp_path)
    with (folder / "t").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(InputError, match=r"claims float64 of shape \(1000000000000,\)"):
        open_route(tmp_path)


def test_every_real_recording_opens_with_its_counts(shared_data):
    def counts(route):
        return route.kind, *(len(route.read(topic)) if topic in route.topics else 0 for topic in ("frame", "can"))

    routes = [open_route(path) for path in find_routes(shared_data)]
    assert list(map(counts, routes)) == [
        ("can", 0, 5934),
        ("can", 0, 1845),
        ("comma2k19", 0, 135_468),
        ("video", 221, 0),
        ("video", 38, 0),
        ("images", 20, 0),
        ("kitti-odometry", 51, 0),
        ("kitti-raw", 144, 0),
        ("openpilot", 1200, 211),
    ]
    assert not any(route.truncated for route in routes)
    for route in routes:
        if "pose" in route.topics:  # speed and position come from different sensors, or different formulas
            steps = np.diff(route.read("pose")["matrix"][:, :3, 3], axis=0)
            assert distance(route) == pytest.approx(np.linalg.norm(steps, axis=1).sum(), rel=0.01)


def test_the_real_openpilot_minute(shared_data):
    route = open_route(shared_data / "openpilot")
    camera, imu = route.camera, route.read("imu")
    assert (route.car, round(distance(route)), round(camera.fx)) == ("TOYOTA_COROLLA_TSS2", 1511, 722)
    assert np.degrees([camera.pitch, camera.yaw]) == pytest.approx([0.9, -1.2], abs=0.05)
    assert imu["acceleration"].mean(axis=0) == pytest.approx([0, 0, 9.8], abs=0.3)
    state, command = route.read("car_state"), route.read("command")
    for rows, values in ((imu, imu["turn_rate"][:, 2]), (command, command["curvature"])):
        assert np.corrcoef(values, np.interp(rows["time"], state["time"], state["curvature"]))[0, 1] > 0.7
    assert "Changing Lanes" in command["alert_what"]
    assert np.ptp(route.read("gps")["latitude_deg"]) < 0.015  # so none is from before the fix


def test_the_real_comma2k19_can_decodes_to_its_own_speed(shared_data, tmp_path):
    route = open_route(shutil.copytree(next(shared_data.glob("comma2k19/*/40")), tmp_path / "renamed"))
    car = Car(route.car, 1.0)
    rows = route.read("can", 0, 2)
    for tick in range(200):
        now = rows[(rows["time"] // 0.01 == tick) & (rows["bus"] == 0)].tolist()
        state = car.read(
            [CanFrame(address, bytes(data[:length]), 0) for _, _, address, length, data in now], tick / 100
        )
    assert state.speed == pytest.approx(route.read("car_state", 2)["speed"][0], abs=0.1)
    assert route.read("imu")["acceleration"].mean(axis=0) == pytest.approx([0, 0, 9.7], abs=0.6)
    climb = np.diff(route.read("gps")["altitude"][[0, -1]]), np.diff(route.read("pose")["matrix"][[0, -1], 2, 3])
    assert climb[0] == pytest.approx(climb[1], abs=3)


def test_the_real_kitti_pair_under_other_names(shared_data, tmp_path):
    shutil.copytree(shared_data / "kitti-raw/2011_09_26", tmp_path / "day")
    drive = next((tmp_path / "day").glob("*_sync"))
    for old, new in (("image_02", "left"), ("image_03", "right"), ("oxts", "gps")):
        (drive / old).rename(drive / new)
    route = open_route(drive)
    poses, state = route.read("pose")["matrix"], route.read("car_state")
    assert np.linalg.solve(poses, route.right.read("pose")["matrix"])[:, 0, 3] == pytest.approx(0.533, abs=1e-3)
    assert (route.camera.height_m, round(route.camera.fx)) == (1.65, 722)
    turned = np.trapezoid(state["curvature"] * state["speed"], state["time"])
    assert turned == pytest.approx(math.atan2(poses[-1, 1, 2], poses[-1, 0, 2]), abs=0.02)


def test_the_real_asc_reads_as_python_can_reads_it(shared_data):
    path = shared_data / "can/kona-bms.asc"
    rows = open_route(path).read("can").tolist()
    theirs = [(message.arbitration_id, bytes(message.data)) for message in can.LogReader(path)]
    assert [(address, bytes(data[:length])) for _, _, address, length, data in rows] == theirs


def test_a_kitti_cameras_own_folder_keeps_the_drives_times_and_lens(shared_data):
    raw, odometry = open_route(shared_data / "kitti-raw"), open_route(shared_data / "kitti-odometry")
    for folder, whole in [("image_02", raw), ("image_03/data", raw.right), ("image_l", odometry)]:
        route = open_route(whole.path / folder)
        assert (route.seconds, route.camera, route.topics) == (whole.seconds, whole.camera, whole.topics)
        assert next(route.frames()).path.is_relative_to(whole.path.absolute() / folder)
