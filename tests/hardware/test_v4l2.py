"""The driver and FFmpeg's V4L2 input, in a process whose ioctls reach a fake camera."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from fake_camera import FakeCamera, preload
from hypothesis import given
from hypothesis import strategies as st

from splatpilot.calib.errors import InputError
from splatpilot.hardware.v4l2 import Capture, Pacer, V4l2Camera

pytestmark = pytest.mark.real_time

WIDTH, HEIGHT = 320, 180
RED, GREEN, BLUE = (200, 40, 30), (30, 190, 60), (20, 50, 210)

READER = """
import json, sys
from pathlib import Path
from splatpilot.hardware import v4l2

for line in sys.stdin:
    try:
        answer = eval(line)
    except v4l2.InputError as error:
        answer = str(error)
    print(json.dumps(answer), flush=True)
"""


class Reader:
    def __init__(self, process):
        self._process = process

    def ask(self, expression):
        print(expression, file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def open(self, path, encoding="mjpeg", width=WIDTH, hz=30):
        """None, or why not."""
        capture = f"v4l2.Capture(Path('{path}'), '{encoding}', {width}, {HEIGHT}, {hz}, focus=5)"
        return self.ask(f"(camera := v4l2.V4l2Camera({capture})) and None")

    def read(self):
        """The colour of the last row, which a cut-off frame would lack."""
        return self.ask(f"None if (rgb := camera.read()) is None else rgb[{HEIGHT - 1}, {WIDTH - 8}].tolist()")

    def next_picture(self):
        return next(colour for _ in range(300) if (colour := self.read()))

    def drain(self):
        while self.read():
            pass


@pytest.fixture(scope="module")
def reader():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", READER], env=os.environ | preload(), **pipes) as process:
        yield Reader(process)


def plain(colour):
    return np.full((HEIGHT, WIDTH, 3), colour, np.uint8)


def near(colour):
    return pytest.approx(colour, abs=4)


@pytest.mark.parametrize(("encoding", "hz"), [("mjpeg", 60), ("yuyv", 15)])
def test_pictures_arrive_in_rgb_with_focus_fixed_and_exposure_capped(reader, tmp_path, encoding, hz):
    with FakeCamera(tmp_path / "video0", plain(RED), encoding, hz) as camera:
        assert reader.open(camera.path, encoding, hz=hz) is None
        assert reader.next_picture() == near(RED)
    state = camera.state
    assert (state.autofocus, state.focus, state.exposure_mode, state.exposure_may_slow_frames) == (0, 5, 3, 0)


def test_a_camera_without_those_controls_works_too(reader, tmp_path):
    with FakeCamera(tmp_path / "video0", plain(RED), has_controls=False) as camera:
        assert reader.open(camera.path) is None
        assert reader.next_picture() == near(RED)


@pytest.fixture
def paused(reader, tmp_path, request):
    """An open camera that makes frames only when told to."""
    encoding = getattr(request, "param", "mjpeg")
    with FakeCamera(tmp_path / "video0", plain(RED), encoding) as camera:
        assert reader.open(camera.path, encoding) is None
    reader.drain()
    return camera


def test_only_the_newest_waiting_frame_is_given(reader, paused):
    frames = [paused.encode(plain(colour)) for colour in (RED, RED, GREEN, BLUE)]
    seen = []
    while not seen:  # a stalled test is rightly given none of them
        for frame in frames:
            paused.expose(frame)
        seen = list(iter(reader.read, None))
    assert seen == [near(BLUE)]


def test_after_an_absence_the_backlog_is_dropped(reader, paused):
    paused.expose(paused.encode(plain(GREEN)))
    time.sleep(0.3)
    assert reader.read() is None


@pytest.mark.parametrize("paused", ["mjpeg", "yuyv"], indirect=True)
def test_a_damaged_frame_is_skipped(reader, paused):
    whole = paused.encode(np.random.default_rng(0).integers(100, 140, (HEIGHT, WIDTH, 3), np.uint8))
    for damaged in (whole[: len(whole) // 2], b"\xff" * 100):
        paused.expose(damaged)
        assert reader.read() is None
    paused.expose(whole)
    assert reader.read()


def test_unplugging_and_replugging_is_survived(reader, tmp_path):
    with FakeCamera(tmp_path / "video0", plain(RED)) as camera:
        reader.open(camera.path)
        assert reader.next_picture() == near(RED)
        camera.unplug()
        assert [reader.read(), reader.read()] == [None, None]
        camera.picture = plain(GREEN)
        camera.plug_in()
        assert reader.next_picture() == near(GREEN)
    assert camera.state.autofocus == 0


@pytest.mark.parametrize(
    ("hz", "asked", "cause"),
    [
        (30, {"width": 640}, "gives mjpeg 320x180 at 30 Hz, not mjpeg 640x180"),
        (10, {}, "gives mjpeg 320x180 at 10 Hz"),
        (30, {"encoding": "yuyv"}, "not yuyv 320x180"),
    ],
)
def test_a_mode_that_the_camera_lacks_is_refused(reader, tmp_path, hz, asked, cause):
    with FakeCamera(tmp_path / "video0", plain(RED), hz=hz) as camera:
        assert cause in reader.open(camera.path, **asked)


@pytest.mark.parametrize(("name", "fix"), [("absent", "plug the camera in"), ("file", "/dev/v4l/by-id")])
def test_what_is_no_camera_gets_one_line(tmp_path, name, fix):
    (tmp_path / "file").write_text("words")
    with pytest.raises(InputError, match=f"cannot open .*{name}.*{fix}"):
        V4l2Camera(Capture(tmp_path / name, "mjpeg", WIDTH, HEIGHT, 30))


@given(st.integers(15, 60), st.integers(0, 1000))
def test_every_rate_reaches_the_graph_at_about_20_hz(hz, seed):
    pacer = Pacer()
    arrivals = np.arange(0, 30, 1 / hz)
    arrivals += np.random.default_rng(seed).uniform(0, 0.004, len(arrivals))
    given = [now for now in arrivals if pacer.admits(now)]
    assert len(given) / 30 == pytest.approx(min(hz, 20), rel=0.03)
    assert np.diff(given).max() < 0.1


def test_a_gap_is_not_made_up_for_with_a_burst():
    pacer = Pacer()
    assert sum(map(pacer.admits, [0.0, *np.arange(5, 5.5, 1 / 60)])) <= 12
