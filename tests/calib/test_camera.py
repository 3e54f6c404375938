import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatpilot import Camera, InputError
from splatpilot.calib.warp import Warp

LENS = {"width": 640, "height": 360, "fx": 500.0, "fy": 500.0, "cx": 320.0, "cy": 180.0}
VIEW = Camera(192, 64, 160.0, 160.0, 96.0, 14.0, height_m=1.3)
angles = st.floats(-0.06, 0.06)
cameras = st.builds(
    lambda size, fov, **mount: Camera(**vars(Camera.from_fov(*size, fov)) | mount),
    st.sampled_from([(640, 360), (1281, 721), (1920, 1080), (527, 330)]),
    st.floats(1.0, 1.8),
    height_m=st.floats(1.1, 2.0),
    pitch=angles,
    yaw=angles,
    roll=angles,
    left_m=st.floats(-0.3, 0.3),
    distortion=st.sampled_from([None, (-0.27, 0.05, 0, 0, 0)]),
)


@pytest.mark.parametrize(
    ("mount", "point", "pixel"),
    [
        ({}, (10, 1, 0), (270, 241)),
        ({"left_m": 1.0}, (10, 1, 0), (320, 241)),
        ({"pitch": math.atan(0.1)}, (1e9, 0, 0), (320, 130)),  # nose down lifts the horizon
        ({"yaw": math.atan(0.1)}, (1e9, 0, 0), (370, 180)),  # looking left moves the road right
        ({"roll": math.pi / 2}, (10, 1, 1.22), (320, 230)),  # right side down puts the left at the bottom
    ],
)
def test_mount_signs(mount, point, pixel):
    assert Camera(**LENS, **mount).project(np.array([point], float))[0] == pytest.approx(pixel, abs=1e-3)


def test_points_that_the_lens_cannot_see_are_nan():
    barrel = Camera(**LENS, distortion=(-0.3, 0, 0, 0))
    assert np.isnan(barrel.project(np.array([[-5.0, 0, 0], [10, 18, 1.22]]))).all()


@pytest.mark.parametrize(
    "wrong", [{"width": 0}, {"height": 1e9}, {"fx": -1}, {"cy": math.nan}, {"pitch": 5}, {"distortion": (1, 2)}]
)
def test_a_bad_camera_names_the_field(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        Camera(**LENS | wrong)


@given(cameras, st.floats(7, 11), st.floats(-1.5, 1.5))
def test_every_camera_puts_a_mark_on_the_road_in_the_same_place(camera, ahead, left):
    around = np.linspace(0, 2 * np.pi, 40)
    outline = np.column_stack([ahead + 0.5 * np.cos(around), left + 0.25 * np.sin(around), 0 * around])
    picture = np.zeros((camera.height, camera.width), np.uint8)
    cv2.fillPoly(picture, [np.round(16 * (camera.project(outline) - 0.5)).astype(np.int32)], 255, shift=4)

    view = Warp(camera, VIEW)(picture)[..., 0].astype(float)
    middle = [np.average(axis + 0.5, weights=view) for axis in np.indices(view.shape)[::-1]]
    assert middle == pytest.approx(VIEW.project(np.array([[ahead, left, 0.0]]))[0], abs=0.5)


def test_what_a_narrow_camera_misses_is_black():
    warp = Warp(Camera.from_fov(640, 360, math.radians(40)), VIEW)
    view = warp(np.full((360, 640, 3), 200, np.uint8))
    assert set(np.unique(view)) == {0, 200}
    assert (view[:, :30] == 0).all()
    assert np.mean(view == 200) == pytest.approx(warp.seen.mean())


def test_a_picture_of_the_wrong_size_or_type_is_refused():
    warp = Warp(Camera(**LENS), VIEW)
    for picture in (np.zeros((640, 360, 3), np.uint8), np.zeros((360, 640, 3)), np.zeros((360, 640, 4), np.uint8)):
        with pytest.raises(InputError, match="must be uint8 of shape"):
            warp(picture)


def test_a_camera_that_faces_away_is_refused():
    with pytest.raises(InputError, match="does not face the road"):
        Warp(Camera(**LENS, yaw=3.0), VIEW)


def test_numpy_numbers_become_plain_ones():
    camera = Camera(np.uint8(200), np.uint16(640), np.float32(500), 500, 100, 320)
    assert (camera.width * camera.height, type(camera.fx)) == (128_000, float)


def test_a_field_of_view_in_degrees_is_refused():
    with pytest.raises(InputError, match="radians"):
        Camera.from_fov(640, 360, 65)
