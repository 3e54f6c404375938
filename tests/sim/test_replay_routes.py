"""Replay of recordings that have more than pictures: CAN, a known camera, or our own nodes' messages."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from made_route import MadeRoute, dazzled_policy

from splatpilot import InputError, open_route
from splatpilot.hardware.video import VideoReader, VideoWriter
from splatpilot.runtime.policy import BUNDLED
from splatpilot.sim.replay import CameraFacts, Options, Tuning, batch, replay, replay_folder
from splatpilot.sim.replay.stretches import Caches, score_stretch, survey
from splatpilot.sim.rig import Rig, steady_path
from splatpilot.sim.sources.own import save
from splatpilot.sim.sources.tables import can_table

SECONDS = 4
WATCHED = """
import sys
from splatpilot.cli import main

def watch(event, arguments):
    device = event == "open" and str(arguments[0]).startswith("/dev/") and arguments[0] != "/dev/null"
    if device or event.startswith("socket."):
        print("reached for", event, arguments, file=sys.stderr)

sys.addaudithook(watch)
main()
"""


def texture(time):
    cells = np.random.default_rng(round(time * 20)).integers(0, 200, (9, 16, 3), np.uint8)
    return cv2.resize(cells, (96, 54), interpolation=cv2.INTER_NEAREST)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return dazzled_policy(tmp_path_factory.mktemp("model") / "a.onnx", 2e-5)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """Another device's recording: pictures, and the CAN of a car whose driver sets the cruise control."""
    rig, heard = Rig(steady_path(25.0)), []
    rig.cable = lambda frames: heard.extend((rig.now, frame) for frame in frames) or frames
    rig.run(SECONDS)
    route = MadeRoute(SECONDS, texture, hz=20)
    columns = zip(*((time, frame.bus, frame.address, len(frame.data)) for time, frame in heard), strict=True)
    data = np.array([list(frame.data.ljust(8, b"\0")) for _, frame in heard], np.uint8)
    route._hold({"frame": route.read("frame"), "can": can_table(*columns, data)})
    route.car = "TOYOTA_RAV4"
    save(route, path := tmp_path_factory.mktemp("imported") / "route")
    return path


@pytest.fixture(scope="module")
def own(tmp_path_factory, imported, model):
    replay(imported, Options(model=model), route_out=(path := tmp_path_factory.mktemp("own") / "route"))
    return path


def test_can_goes_through_the_car_nodes_which_steer_and_reach_no_device(imported, model):
    command = [sys.executable, "-c", WATCHED, "replay", imported, "--model", model, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    assert (result["frames"], result["identical"], result["car"]) == (80, None, "TOYOTA_RAV4")
    assert result["can_valid_s"] == pytest.approx(3, abs=0.1)
    assert result["steering_s"] > 1
    assert result["frames_to_send"] > 300
    assert "reached for" not in done.stderr


def test_shadow_mode_sends_nothing(imported, model):
    result = replay(imported, Options(model=model, tuning=Tuning.parse(["may_steer=no"]), stop=2))
    assert (result["frames_to_send"], result["steering_s"]) == (0, 0)


def test_a_route_of_ours_is_identical_from_any_point_and_from_its_plans(own):
    for options, frames in [(Options(), 80), (Options(start=2.52, stop=3.52), 20), (Options(logged_plans=True), 80)]:
        result = replay(own, options)
        assert (result["identical"], result["frames"]) == (True, frames)


def test_another_model_is_not_identical_and_can_be_filmed_and_kept(own, tmp_path):
    options = Options(model=dazzled_policy(tmp_path / "b.onnx", 0), start=2.02)
    result = replay(own, options, video_out=tmp_path / "out.mp4", route_out=tmp_path / "route")
    assert (result["identical"], result["steer_mps2"]["rms"]) == (False, 0)
    assert not open_route(tmp_path / "route").read("plan")["steer"].any()
    with VideoReader(tmp_path / "out.mp4") as video:
        assert len(list(video.times())) == result["frames"] == 39


@pytest.mark.parametrize("options", [Options(tuning=Tuning(yaw_deg=2), stop=0.99), Options(model=BUNDLED, stop=0.99)])
def test_views_that_the_route_does_not_hold_are_warped_from_its_video(own, options):
    result = replay(own, options)
    assert (result["identical"], result["plans"]) == (False, 20)
    assert "warped anew" in result["note"]


def test_the_hunt_takes_our_own_views_without_loss(own, model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (stretch,) = survey(own, Options(model=model), caches := Caches.open(1))
    monkeypatch.setattr(type(open_route(own)), "frames", None)
    assert score_stretch(stretch, model, caches).score.totals.frames == 80


def test_a_replayed_video_becomes_a_route_that_repeats_with_its_settings(tmp_path, monkeypatch):
    with VideoWriter(tmp_path / "in.mp4", 96, 54, 10) as video:
        for frame in range(50):
            video.write(texture(frame))
    options = Options(20.0, CameraFacts(pitch=0.0, yaw=0.0), Tuning(alpha=0.5), closed_loop=True)
    replay(tmp_path / "in.mp4", options, route_out=tmp_path / "route")
    assert replay(tmp_path / "route", Options(start=3))["identical"]
    assert not replay(tmp_path / "route", Options(tuning=Tuning(alpha=1)))["identical"]
    with pytest.raises(InputError, match="route exists already"):
        replay(tmp_path / "in.mp4", options, route_out=tmp_path / "route")
    with pytest.raises(InputError, match=r"in\.mp4 does not record the car's speed: give --speed-kmh"):
        replay(tmp_path / "in.mp4")

    monkeypatch.setattr(batch, "worker_pool", lambda: ThreadPoolExecutor(1))  # processes are slow to start
    listed = replay_folder(tmp_path, Options())
    assert (listed["frames"], listed["results"][0]["identical"], listed["identical"]) == (50, True, False)
    assert "--speed-kmh" in listed["skipped"][0]["cause"]


def test_what_a_recording_knows_of_its_camera_wins_over_options_but_not_over_settings(imported, model):
    result = replay(imported, Options(None, CameraFacts(pitch=0.1), Tuning(yaw_deg=2), model, stop=0.1))
    assert (result["horizon"]["pitch_deg"], result["horizon"]["yaw_deg"]) == (0, pytest.approx(2))
    assert "--pitch-deg" in result["note"]


def test_a_log_without_pictures_still_goes_through_the_car_nodes(shared_data):
    result = replay(shared_data / "comma2k19", Options(start=10, stop=11))
    assert (result["frames"], result["car"], result["can_valid_s"]) == (0, "TOYOTA_RAV4", pytest.approx(1, abs=0.02))
    assert "--set platform" in replay(shared_data / "can" / "kona-bms.asc")["note"]


def test_a_log_with_only_a_sample_of_its_can_goes_by_its_logged_speed(shared_data):
    result = replay(shared_data / "openpilot", Options(start=30, stop=31))
    assert (result["plans"], "can_valid_s" in result) == (20, False)


def test_a_route_of_which_nothing_is_left_is_an_error(tmp_path):
    (tmp_path / "0000").mkdir()
    (tmp_path / "0000" / "log.zst").write_bytes(b"noise" * 100)
    with pytest.raises(InputError, match="empty or damaged"):
        replay(tmp_path)
