from dataclasses import replace

import cv2
import numpy as np
import pytest

from splatpilot import Camera
from splatpilot.calib.camera import rotation
from splatpilot.calib.warp import MovedWarp, Warp

VIEW = Camera(256, 128, 300, 300, 128, 24)
PLAIN = replace(Camera.from_fov(1281, 721, 1.2), pitch=0.04, yaw=-0.03, roll=0.02, height_m=1.6, left_m=0.2)
CAMERAS = [PLAIN, replace(PLAIN, distortion=(-0.25, 0.05, 0, 0)), PLAIN.resized(426, 240)]


def spot_at(camera, point):
    rows, columns = np.indices((camera.height, camera.width)) + 0.5
    x, y = camera.project(np.array([point]))[0]
    return (255 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (camera.width / 200) ** 2)).astype(np.uint8)


def centre_of(view):
    moments = cv2.moments(view[..., 0])
    return moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5


@pytest.mark.parametrize("camera", CAMERAS)
def test_unmoved_it_is_the_plain_warp(camera):
    noise = np.random.default_rng(0).integers(0, 255, (18, 32, 3), np.uint8)
    picture = cv2.resize(noise, (camera.width, camera.height))
    assert np.abs(MovedWarp(camera, VIEW)(picture).astype(int) - Warp(camera, VIEW)(picture)).max() <= 1


@pytest.mark.parametrize("camera", CAMERAS)
@pytest.mark.parametrize(("left", "turn"), [(0.8, 0.0), (0.0, 0.05), (-0.6, 0.03)])
def test_the_road_moves_with_the_car_and_the_sky_only_turns(camera, left, turn):
    for point in ([12.0, 1.0, 0.0], [1e6, 5e4, 3e4]):
        from_there = rotation(turn).T @ (np.array(point) - [0, left, 0])
        unmoved = centre_of(Warp(camera, VIEW)(spot_at(camera, point)))
        expected = unmoved + np.diff(VIEW.project(np.array([point, from_there])), axis=0)[0]
        assert centre_of(MovedWarp(camera, VIEW)(spot_at(camera, point), left, turn)) == pytest.approx(
            expected, abs=0.3
        )


def test_the_black_border_does_not_tell_where_the_car_is():
    narrow = Camera.from_fov(320, 180, 0.6)
    warp, white = MovedWarp(narrow, VIEW), np.full((180, 320, 3), 255, np.uint8)
    assert 0.3 < warp.seen.mean() < 0.9
    assert np.array_equal(warp(white, 1.0, 0.05), Warp(narrow, VIEW)(white))
