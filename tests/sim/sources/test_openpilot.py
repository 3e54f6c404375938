import bz2
import gzip
import math
import shutil

import numpy as np
import pytest
import zstandard
from comma_device import BOOT, SCHEMA, brightness, event, frame_time, segment_events, write_segment
from hypothesis import given, settings
from hypothesis import strategies as st

from splatpilot import InputError, find_routes, open_route
from splatpilot.hardware.car import handling_of
from splatpilot.sim.sources.openpilot.events import read_log

NAME = "0000010a--a51155e496"


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Segments of 2 s, each stored in another way. Number 2 is missing."""
    folder = tmp_path_factory.mktemp("drive")
    ids = write_segment(folder / f"{NAME}--0", 0, dropped=(7, 8, 25), log="rlog.zst", video="fcamera.hevc")
    ids += write_segment(folder / f"{NAME}--1", 1, dropped=(40,), log="rlog.bz2", video="narrow_road.hevc")
    ids += write_segment(folder / f"{NAME}--3", 3, log="qlog", video="qcamera.ts", size=(96, 60))
    ids += write_segment(folder / f"{NAME}--10", 10, dropped=(411,), video="fcamera.hevc")
    return folder, ids


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="module")
def events():
    return list(segment_events(1, 2, []))


def test_each_frame_has_its_time_from_the_log(drive):
    folder, ids = drive
    route = open_route(folder)
    shots = list(route.frames())
    assert [shot.time for shot in shots] == pytest.approx([frame_time(each) for each in ids], abs=1e-6)
    assert [shot.time for shot in shots] == route.read("frame")["time"].tolist()
    assert [shot.rgb().mean() for shot in shots] == pytest.approx([brightness(each) for each in ids], abs=3)
    assert {shot.rgb().shape for shot in shots} == {(120, 192, 3)}
    assert (route.kind, route.car, route.truncated) == ("openpilot", "TOYOTA_RAV4", False)
    assert route.seconds == pytest.approx(21.99, abs=0.01)


@pytest.mark.parametrize("start", [0.33, 1.3, 1.99, 4.5, 7.12, 20.6, 30])
def test_a_seek_gives_what_reading_from_the_start_gives(drive, start):
    folder, ids = drive
    route, wanted = open_route(folder), [each for each in ids if start <= frame_time(each) < start + 0.5]
    shots = list(route.frames(start, start + 0.5))
    assert [shot.rgb().mean() for shot in shots] == pytest.approx([brightness(each) for each in wanted], abs=3)
    can = route.read("can")
    assert (route.read("can", start, start + 0.5) == can[(can["time"] >= start) & (can["time"] < start + 0.5)]).all()


def test_the_camera_comes_from_the_device_and_its_calibration(drive):
    route = open_route(drive[0], fov=1.0)
    camera = route.camera
    assert route.lens_known
    assert route.mount_known
    assert (camera.width, camera.cx, camera.fx) == pytest.approx((192, 96, 2648 * 192 / 1928))
    assert (camera.pitch, camera.yaw, camera.height_m) == pytest.approx((0.03, -0.02, 1.4))


@pytest.mark.parametrize(
    ("device", "sensor", "size", "focal"),
    [
        (1, 0, (192, 144), 910 * 192 / 1164),
        (7, 0, (192, 120), 1141.5 * 192 / 1344),
        (6, 3, (192, 120), 1141.5 * 192 / 1344),
        (6, 0, (1344, 760), 1141.5),
        (99, 0, (192, 120), 96 / math.tan(0.5)),
    ],
)
def test_the_lens_goes_by_size_then_sensor_then_device(tmp_path, device, sensor, size, focal):
    write_segment(tmp_path, seconds=1, dropped=range(8, 20), video="qcamera.ts", size=size, device=device)
    with (tmp_path / "rlog").open("ab") as log:
        log.write(event(0.5, "roadCameraState", {"sensor": sensor}))
    route = open_route(tmp_path, fov=1.0)
    assert (route.camera.fx, route.lens_known) == (pytest.approx(focal), device != 99)


def test_events_become_our_topics(drive):
    route = open_route(drive[0])
    state, command, can = (route.read(topic) for topic in ("car_state", "command", "can"))
    assert (len(state), len(can)) == (800, 1600)
    assert state["speed"] == pytest.approx(20 + state["time"])
    assert state["curvature"][0] == pytest.approx(math.radians(5) / handling_of(route.car).angle_per_curvature(20))
    assert command["assist"][[49, 50, 100, 150]].tolist() == ["ready", "engaged", "overridden", "engaged"]
    assert command[["alert_what", "alert_level"]][149:151].tolist() == [("", "none"), ("TAKE CONTROL", "alarm")]
    assert command["curvature"][0] == -0.25
    assert can[["bus", "address", "length"]][-2:].tolist() == [(0, 0x25, 3), (2, 9, 0)]
    assert bytes(can["data"][-2]) == (2199).to_bytes(3) + bytes(61)


def test_an_unknown_car_without_video_still_gives_its_state(tmp_path):
    write_segment(tmp_path, car="DELOREAN")
    route = open_route(tmp_path)
    assert (route.car, route.camera, list(route.frames())) == (None, None, [])
    assert "curvature" not in route.read("car_state").dtype.names


def test_events_out_of_order_come_back_in_order_even_across_segments(tmp_path):
    times = np.random.default_rng(0).permutation(40).reshape(2, 20) / 100 + [[0.0], [0.3]]
    for number, row in enumerate(np.sort(times, axis=1)[:, ::-1]):
        (tmp_path / f"{NAME}--{number}--rlog").write_bytes(
            b"".join(event(t, "carState", {"vEgo": t}) for t in row.tolist())
        )
    assert open_route(tmp_path).read("car_state")["speed"] == pytest.approx(np.sort(times, axis=None))


@pytest.mark.parametrize(
    ("folder", "start"),
    [
        (f"a2a0ccea32023010|{NAME}--{{}}", ""),
        ("a2a0ccea32023010/2023-07-27--13-01-19/{}", ""),
        ("", f"a2a0ccea32023010_{NAME}--{{}}--"),
        ("minute {}", ""),
    ],
)
def test_segments_are_found_however_they_lie(tmp_path, folder, start):
    for number in (9, 10):
        write_segment(tmp_path / folder.format(number), number, seconds=1, start=start.format(number))
    speeds = open_route(tmp_path).read("car_state")["speed"]
    assert speeds == pytest.approx(29 + np.arange(200) / 100)


def test_a_segment_or_a_log_opens_alone(drive, tmp_path):
    segment = drive[0] / f"{NAME}--1"
    renamed = shutil.copy(segment / "rlog.bz2", tmp_path / "from a friend")
    for path, frames in ((segment, 39), (segment / "rlog.bz2", 39), (renamed, 0)):
        route = open_route(path)
        assert (route.read("car_state")["time"][0], len(list(route.frames()))) == (0.0, frames)


def test_routes_that_share_a_folder_stay_apart(tmp_path):
    for name, number in ((NAME, 0), (NAME, 1), ("0000010b--ffffffffff", 0)):
        write_segment(tmp_path / f"{name}--{number}", number, seconds=1)
    assert [len(open_route(path).read("car_state")) for path in find_routes(tmp_path)] == [200, 100]
    with pytest.raises(InputError, match=f"several recordings; name one: {NAME}, 0000010b"):
        open_route(tmp_path)


@settings(max_examples=20)
@given(share=st.floats(0, 0.999), packed=st.booleans())
def test_a_cut_log_gives_all_before_the_cut_and_the_other_segments_whole(scratch, events, share, packed):
    folder = scratch / "cut"
    if not folder.exists():
        for number in (0, 1, 2):
            write_segment(folder / f"{NAME}--{number}", number)
    packer = zstandard.ZstdCompressor().compressobj()
    parts = (
        [packer.compress(each) + packer.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK) for each in events]
        if packed
        else events
    )
    ends = np.cumsum([len(part) for part in parts])
    cut = int(share * ends[-1]) | 1  # in a plain log, a cut between two events cannot be seen
    (folder / f"{NAME}--1" / "rlog").write_bytes(b"".join(parts)[:cut])

    whole = SCHEMA.Event.read_multiple_bytes(b"".join(events[: np.searchsorted(ends, cut, "right")]))
    kept = sum(each.which() == "carState" for each in whole)
    route = open_route(folder)
    ticks = np.round(100 * route.read("car_state")["time"]).tolist()
    assert ticks == [*range(200 + kept), *range(400, 600)]
    assert route.truncated


def test_a_cut_bz2_log_gives_its_whole_blocks(tmp_path):
    packed = bz2.compress(b"".join(segment_events(0, 10, [])), compresslevel=1)
    (tmp_path / "rlog.bz2").write_bytes(packed[:-20])
    route = open_route(tmp_path)
    assert route.truncated
    assert 5 < route.seconds < 9.99


@pytest.mark.parametrize("video", ["fcamera.hevc", "qcamera.ts"])
def test_a_cut_video_gives_its_whole_frames(tmp_path, video):
    ids = write_segment(tmp_path, video=video)
    data = (tmp_path / video).read_bytes()
    (tmp_path / video).write_bytes(data[: len(data) * 5 // 6 | 1])
    route = open_route(tmp_path)
    levels = [shot.rgb().mean() for shot in route.frames()]
    assert route.truncated
    assert 10 < len(levels) == len(route.read("frame")) < 40
    assert levels == pytest.approx([brightness(each) for each in ids[: len(levels)]], abs=3)


FRAME = st.fixed_dictionaries(
    {"address": st.integers(0, 2**32 - 1), "dat": st.binary(max_size=64), "src": st.integers(0, 255)}
)


@given(ticks=st.lists(st.tuples(st.lists(FRAME, max_size=5), st.integers(1, 40)), max_size=5))
def test_columns_hold_what_pycapnp_wrote(scratch, ticks):
    path = scratch / "written"
    path.write_bytes(b"".join(event(time, "can", frames, words) for time, (frames, words) in enumerate(ticks)))
    events, cut = read_log(path)
    read = [
        (time - BOOT, bus, address, bytes(data[:length])) for time, bus, address, length, data in events["can"].tolist()
    ]
    assert read == [
        (time, each["src"], each["address"], each["dat"]) for time, (frames, _) in enumerate(ticks) for each in frames
    ]
    assert not cut


@given(damage=st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), min_size=1, max_size=30))
def test_damage_never_crashes_the_reader(scratch, events, damage):
    data = bytearray(b"".join(events[:40]))
    for place, value in damage:
        data[place] = value
    (path := scratch / "qlog").write_bytes(data)
    try:
        route = open_route(path)
    except InputError:
        return
    for topic in route.topics:
        assert (np.diff(route.read(topic)["time"]) >= 0).all()


@pytest.mark.parametrize("pack", [zstandard.compress, gzip.compress, bz2.compress])
def test_a_bomb_is_refused(tmp_path, pack):
    (tmp_path / "rlog.zst").write_bytes(pack(event(0, "novelty", "x" * (1 << 20))) * 4000)
    with pytest.raises(InputError, match="unpacks to more than 100 times"):
        open_route(tmp_path)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>", zstandard.compress(bytes(1 << 24))], ids=len)
def test_what_is_no_log_is_called_so(tmp_path, content):
    (tmp_path / "rlog.zst").write_bytes(content)
    with pytest.raises(InputError, match="nothing can be read of its openpilot log"):
        open_route(tmp_path)
