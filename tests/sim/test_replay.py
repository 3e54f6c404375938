import json
import math
import re
from dataclasses import replace

import numpy as np
import pytest
from made_route import save_policy

from splatpilot import Camera, InputError, Pilot
from splatpilot.hardware.video import VideoReader, VideoWriter
from splatpilot.sim.mount import MOMENTS, sample_pairs
from splatpilot.sim.replay import CameraFacts, Tuning, camera, replay_video, run_nodes
from splatpilot.sim.roads import generate_road

CAMERA = replace(Camera.from_fov(480, 270, math.radians(60)), pitch=math.radians(2.5), yaw=math.radians(-3))
LEVEL = CameraFacts(pitch=0.0, yaw=0.0)
PROBE = """
<ir_version: 8, opset_import: ["": 13]>
probe (uint8[1, 32, 64, 3] picture, float[1] speed)
    => (float[1] steer, float[1, 1] offset, float[1] heading, float[1, 1] uncertainty, float[1, 4] bend)
    <float[1] heading = {0}, float[1, 1] uncertainty = {0}, float[1, 4] bend = {0, 0, 0, 0},
     float[1, 1] hundred = {100}, float slowest = {11}, float small = {0.0001}>
{
    values = Cast<to = 1>(picture)
    brightness = ReduceMax<axes = [1, 2, 3], keepdims = 0>(values)
    offset = Div(brightness, hundred)
    excess = Sub(speed, slowest)
    root = Sqrt(excess)
    steer = Mul(root, small)
}
"""


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    """A policy whose offset tells the picture's brightness, and whose steer tells the speed: NaN below 11 m/s."""
    return save_policy(tmp_path_factory.mktemp("model") / "probe.onnx", PROBE)


@pytest.fixture(scope="module")
def drive():
    """Five small, soon compressed seconds: enough to show that the mount arrives, not how well it can be found."""
    scene, times = generate_road("country", 3, 10), np.arange(60) / 12
    return scene.render(CAMERA, scene.path.pose(scene.path.distance_at(times)), times)


def write(path, pictures, fps, times=None):
    with VideoWriter(path, pictures[0].shape[1], pictures[0].shape[0], fps) as writer:
        for index, picture in enumerate(pictures):
            writer.write(picture, None if times is None else times[index])
    return path


def flat(*levels):
    return [np.full((90, 160, 3), level, np.uint8) for level in levels]


def times_of(path):
    with VideoReader(path) as video:
        return [frame.time for frame in video.frames()]


def test_the_nodes_give_the_plans_of_a_pilot_that_is_not_in_control(probe):
    lens = Camera.from_fov(160, 90, 1.0)
    pictures = [(n / 20, picture) for n, picture in enumerate(flat(*range(50, 150, 5)))]
    replayed = [step.plan.curvature for step in run_nodes(Pilot(lens, probe), pictures, 20.0)]
    for in_control in (False, True):
        pilot = Pilot(lens, probe)
        direct = [pilot.step(picture, 20.0, time, in_control=in_control).curvature for time, picture in pictures]
        assert (replayed == direct) != in_control


@pytest.mark.parametrize(("fps", "plans"), [(5, 120), (29.97, 120), (50, 60), (60, 60), (120, 30)])
def test_fast_video_is_thinned_for_the_model_only(tmp_path, probe, fps, plans):
    source = write(tmp_path / "in.mp4", flat(*range(120)), fps)
    result = replay_video(source, 20.0, LEVEL, model=probe, video_out=tmp_path / "out.mp4")
    assert (result["frames"], result["plans"]) == (120, plans)
    assert result["seconds"] == pytest.approx(120 / fps, abs=1e-3)
    assert times_of(tmp_path / "out.mp4") == pytest.approx(times_of(source), abs=1e-4)


def test_a_span_of_an_uneven_video_keeps_its_frames_and_their_timing(tmp_path, probe):
    times = [0, 0.05, 0.4, 0.41, 0.5, 1.3, 1.35, 2.0]
    source = write(tmp_path / "in.mp4", flat(250, 250, 100, 100, 100, 100, 250, 250), 20, times)
    result = replay_video(source, 20.0, LEVEL, model=probe, start=0.4, stop=1.35, video_out=tmp_path / "out.mp4")
    assert result["offset_m"]["mean"] == pytest.approx(1.0, abs=0.04)
    assert times_of(tmp_path / "out.mp4") == pytest.approx([0, 0.01, 0.1, 0.9], abs=1e-4)


def test_speed_and_alpha_reach_the_pilot(tmp_path, probe):
    source = write(tmp_path / "in.mp4", flat(100, 100), 20)
    full, half = (replay_video(source, 20.0, LEVEL, Tuning.parse(text), model=probe) for text in ([], ["alpha = .5"]))
    assert full["steer_mps2"]["mean"] == pytest.approx(0.0003 * 20**2)
    assert full["correction_mps2"]["mean"] < -0.1  # left of the path, so it steers right
    assert half["correction_mps2"]["mean"] == pytest.approx(full["correction_mps2"]["mean"] / 2)


def test_nan_from_the_model_is_counted_and_kept_out_of_the_json(tmp_path, probe):
    source = write(tmp_path / "in.mp4", flat(9, 9, 9), 20)
    result = replay_video(source, 10.0, LEVEL, model=probe, video_out=tmp_path / "out.mp4")
    assert json.loads(json.dumps(result, allow_nan=False))["invalid_plans"] == 3
    assert len(times_of(tmp_path / "out.mp4")) == 3


@pytest.mark.parametrize("held_pixels", [camera.MAX_HELD_PIXELS, 0])
def test_the_horizon_is_found_past_a_stop_whatever_the_span(tmp_path, probe, drive, monkeypatch, held_pixels):
    monkeypatch.setattr(camera, "MAX_HELD_PIXELS", held_pixels)
    source, shares = write(tmp_path / "in.mp4", [drive[0]] * 96 + list(drive), 12), []
    result = replay_video(source, 20.0, model=probe, stop=1, progress=lambda done, total: shares.append(done / total))
    assert result["frames"] == 12
    assert (result["horizon"]["pitch_deg"], result["horizon"]["yaw_deg"]) == pytest.approx((2.5, -3), abs=0.7)
    assert shares == sorted(shares)
    assert 0.9 < shares[-1] <= 1


def test_one_given_angle_is_kept_and_the_other_is_found(tmp_path, probe, drive):
    horizon = replay_video(write(tmp_path / "in.mp4", drive, 12), 20.0, CameraFacts(pitch=0.0), model=probe)["horizon"]
    assert (horizon["pitch_deg"], horizon["yaw_deg"]) == (0, pytest.approx(-3, abs=0.7))


@pytest.mark.parametrize("seconds", [9, 30, 300])
def test_a_bounded_number_of_moments_is_spread_through_any_video(tmp_path, seconds):
    with VideoReader(write(tmp_path / "in.mp4", flat(0) * (10 * seconds), 10)) as video:
        times = [before.time for before, _ in sample_pairs(video)]
    assert MOMENTS / 2 <= len(times) <= MOMENTS
    assert np.diff([0, *times, seconds]).max() < seconds / 10


@pytest.mark.parametrize("scene", ["black", "parked", "reversing"])
def test_with_no_forward_driving_it_names_the_options_that_supply_the_horizon(tmp_path, probe, drive, scene):
    noisy = np.clip(drive[0] + np.random.default_rng(0).normal(0, 5, drive[:20].shape), 0, 255).astype(np.uint8)
    source = write(tmp_path / "in.mp4", {"black": flat(0) * 20, "parked": noisy, "reversing": drive[::-1]}[scene], 12)
    with pytest.raises(InputError, match=r"in\.mp4 .*horizon.*--pitch-deg and --yaw-deg$"):
        replay_video(source, 20.0, model=probe, video_out=tmp_path / "out.mp4")
    assert not (tmp_path / "out.mp4").exists()


def test_ctrl_c_keeps_the_video_so_far(tmp_path, probe):
    def interrupt(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    source = write(tmp_path / "in.mp4", flat(*range(100)), 20)
    with pytest.raises(KeyboardInterrupt):
        replay_video(source, 20.0, LEVEL, model=probe, video_out=tmp_path / "out.mp4", progress=interrupt)
    assert 40 < len(times_of(tmp_path / "out.mp4")) < 60


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 0.5}, "--from 0.5 is past the end of .*in.mp4, which lasts 0.15 s"),
        ({"start": 0.1, "stop": 0.1}, "--to 0.1 must be later"),
        ({"start": 0.01, "stop": 0.02}, "no frame between --from 0.01 and --to 0.02"),
        ({"video_out": "in.mp4"}, "is the video being replayed"),
        ({"video_out": "mine.mp4"}, "mine.mp4 exists"),
        ({"model": "mine.mp4"}, "mine.mp4 .*not an ONNX model"),
        ({"tuning": Tuning(alpha=math.nan)}, "alpha must be from 0 to 2"),
    ],
)
def test_bad_options_are_named_and_touch_no_file(tmp_path, probe, options, message):
    source = write(tmp_path / "in.mp4", flat(9, 9, 9), 20)
    (tmp_path / "mine.mp4").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = {name: tmp_path / value if isinstance(value, str) else value for name, value in options.items()}
    with pytest.raises(InputError, match=message):
        replay_video(source, 20.0, LEVEL, **{"model": probe, "video_out": tmp_path / "out.mp4", **options})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--video", "a.mp4", "--against", "b.onnx"], "--against does not go with --video"),
        (["--speed-kmh", "nan"], "--speed-kmh"),
        (["--speed-kmh", 90, "--fov-deg", 180], "--fov-deg"),
        (["--speed-kmh", 90, "--set", "beta=1"], "no setting 'beta', only alpha"),
        (["--speed-kmh", 90, "--set", "alpha"], "--set alpha should be a valid number"),
        (["--speed-kmh", 90], "clip.mp4 does not exist"),
    ],
)
def test_the_command_ends_with_a_line_that_names_the_cause(splatpilot, arguments, message):
    done = splatpilot("replay", "clip.mp4", *arguments)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert message in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("clip", "frames", "vanishing_point", "row", "lane"),
    [("solidWhiteRight", 221, (480, 305), 400, (350, 630)), ("test_video", 38, (640, 420), 520, (520, 810))],
)
def test_the_command_draws_a_path_in_the_lane_of_a_real_clip(
    splatpilot, shared_data, tmp_path, clip, frames, vanishing_point, row, lane
):
    source = shared_data / "dashcam" / f"{clip}.mp4"
    done = splatpilot("replay", source, "--speed-kmh", 100, "--provider", "cpu", "--video", "out.mp4", "--json")
    assert done.returncode == 0
    assert re.fullmatch(r"(replay: \d+%.*\n)*", done.stderr)  # a busy machine shows progress
    result = json.loads(done.stdout)
    assert (result["frames"], result["invalid_plans"], result["provider"]) == (frames, 0, "cpu")
    assert (result["horizon"]["x_px"], result["horizon"]["y_px"]) == pytest.approx(vanishing_point, abs=5)
    with VideoReader(tmp_path / "out.mp4") as video:
        rows = np.array([frame.rgb()[row] for frame in video.frames()], int)
    ribbon = (rows[..., 1] > rows[..., 0] + 40) & (rows[..., 1] > rows[..., 2] + 15)
    assert len(ribbon) == frames
    assert ribbon.sum(axis=1).min() > 100
    assert not ribbon[:, : lane[0]].any()
    assert not ribbon[:, lane[1] :].any()


def test_a_short_clip_is_opened_once(tmp_path, probe, monkeypatch):
    source, opened = write(tmp_path / "in.mp4", [np.zeros((54, 96, 3), np.uint8)] * 5, 10), []
    inspect = VideoReader._inspect
    monkeypatch.setattr(VideoReader, "_inspect", lambda video: opened.append(video.path) or inspect(video))
    assert (replay_video(source, 20.0, LEVEL, model=probe)["frames"], opened) == (5, [source])
