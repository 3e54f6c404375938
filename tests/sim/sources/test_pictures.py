"""Plain videos and folders of pictures, and finding them among other things."""

import os
import struct
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from splatpilot import InputError, find_routes, open_route


def write_video(path, times, rotation=0):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", 10, {"g": "12", "bf": "2"}, width=48, height=32)
        stream.codec_context.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(np.full((32, 48, 3), index % 250, np.uint8))
            frame.pts, frame.time_base = round(1000 * time), Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def write_picture(path, level=0, size=(64, 48), **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (level, 0, 0)).save(path, **options)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_variable_frame_rate_keeps_its_times_in_tables_and_pictures(tmp_path, name):
    times = np.cumsum([0, *np.random.default_rng(0).integers(30, 900, 199)]) / 1000
    route = open_route(write_video(tmp_path / name, times), speed=20, fov=np.pi / 2)
    assert route.read("frame")["time"] == pytest.approx(times)
    assert len(list(route.pieces(["frame"]))) == 2
    for start in (0.5, 61, 85):
        wanted = pytest.approx(times[(times >= start) & (times < start + 3)])
        assert route.read("frame", start, start + 3)["time"] == wanted
        assert [shot.time for shot in route.frames(start, start + 3)] == wanted
    state = route.read("car_state")
    assert np.trapezoid(state["speed"], state["time"]) == pytest.approx(20 * route.seconds)
    assert (route.camera.fx, route.lens_known, route.mount_known) == (pytest.approx(24), False, False)


def test_a_cut_transport_stream_gives_what_it_has(tmp_path):
    path = write_video(tmp_path / "a.ts", np.arange(60) / 10)
    assert not open_route(path).truncated
    os.truncate(path, path.stat().st_size // 2 | 1)
    route = open_route(path)
    assert route.truncated
    assert 20 < len(list(route.frames())) < 40


def test_a_rotated_video_has_an_upright_camera(tmp_path):
    route = open_route(write_video(tmp_path / "a.mp4", [0, 0.1, 0.2], rotation=90))
    assert (route.camera.width, route.camera.height, next(route.frames()).rgb().shape) == (32, 48, (48, 32, 3))
    with pytest.raises(InputError, match="no topic 'car_state', only frame"):
        route.read("car_state")


def test_pictures_come_in_natural_order_at_their_commonest_size(tmp_path):
    for level, name in enumerate(["Shot1.PNG", "shot2.bmp", "shot10.png"]):
        write_picture(tmp_path / name, 50 * level, size=(64, 48) if level else (65, 49))
    (tmp_path / "._shot1.png").write_bytes(b"from macOS")
    (tmp_path / "times.txt").write_text("10\r\n10.25\r\n11\r\n")
    (tmp_path / "speed.csv").write_text("t;km/h\n0;36\n")
    route = open_route(tmp_path)
    assert [(shot.time, shot.rgb()[47, 63, 0]) for shot in route.frames()] == [(0, 0), (0.25, 50), (1, 100)]
    assert route.read("car_state")["speed"] == pytest.approx(10)
    assert next(route.frames(0.5)).grey(8, 6).shape == (6, 8)


def test_turned_and_deep_pictures_look_as_in_a_viewer(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    write_picture(tmp_path / "1.jpg", size=(48, 64), exif=exif)
    Image.fromarray(np.full((48, 64), 0x8000, np.uint16)).save(tmp_path / "2.png")
    first, second = (shot.rgb() for shot in open_route(tmp_path).frames())
    assert first.shape == (48, 64, 3)
    assert (second == 128).all()


def test_a_picture_of_another_shape_or_a_cut_one_is_named(tmp_path):
    for index in range(4):
        write_picture(tmp_path / f"{index}.bmp", size=(64, 48) if index else (48, 64))
    os.truncate(tmp_path / "1.bmp", 2000)
    shots = list(open_route(tmp_path).frames())
    with pytest.raises(InputError, match=r"0\.bmp is 48x64 pixels"):
        shots[0].rgb()
    with pytest.raises(InputError, match=r"1\.bmp is cut off"):
        shots[1].rgb()


@pytest.mark.parametrize("side", [9000, 12_000, 100_000])
def test_a_huge_picture_is_refused_by_its_header(tmp_path, side):
    write_picture(path := tmp_path / "1.png")
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">LL", side, side)
    data[29:33] = struct.pack(">L", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="a side may have up to 8192"):
        open_route(tmp_path)


def test_a_search_lists_recordings_broken_or_not_and_nothing_else(tmp_path):
    for name in ("album/1.jpg", "album/2.jpg", "card/a.jpg", "card/b.jpg", "cover.png"):
        write_picture(tmp_path / name)
    write_video(tmp_path / "card/clip10.MP4", [0, 0.1])
    texts = {"card/clip9.mp4": "broken", "card/clip9.csv": "t,kmh\n", "build.log": "ok\n", "bus.log": "(1.0) c 1#\n"}
    for name, text in {**texts, "x/y--0/rlog.bz2": "broken", "x/y--0/dcamera.hevc": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    os.mkfifo(tmp_path / "pipe.log")
    (tmp_path / "x/up").symlink_to(tmp_path / "x/up")
    found = [str(path.relative_to(tmp_path)) for path in find_routes(tmp_path)]
    assert found == ["bus.log", "album", "card/clip9.mp4", "card/clip10.MP4", "x"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nowhere", "does not exist"),
        ("empty", "holds no recording"),
        ("pipe", "not a regular file"),
        ("a.csv", "open the video"),
    ],
)
def test_what_is_no_recording_is_called_so(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "a.csv").write_text("t,kmh\n0,1\n")
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        open_route(tmp_path / name)
