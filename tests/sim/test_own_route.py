"""Writing a route and reading it back, whole and damaged."""

import math
import shutil

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from splatpilot import Camera, InputError
from splatpilot.hardware.car import CarState
from splatpilot.hardware.devices import AdapterStatus, CanFrame
from splatpilot.runtime.log import layout
from splatpilot.runtime.log.header import Header, Setup
from splatpilot.runtime.log.layout import Chunk, Index, Note
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import Alert, Assist, Bookmark, Can, Command, Level, Message, Planned, Read, View
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.wire import SCHEMA, encode
from splatpilot.sim.sources.own import OwnRoute, recognises, save

CAMERA = Camera.from_fov(65, 36, 1.0)
SETUP = Setup(platform="TOYOTA_RAV4", camera=CAMERA, camera_ahead_m=1.8, camera_delay=0.03)
HEADER = Header(car=SETUP.platform, camera=CAMERA, setup=SETUP)
ORIGIN, HZ, SECONDS = 1000.0, 4, 130


def drive():
    rng = np.random.default_rng(0)
    for seq in range(SECONDS * HZ):
        now = ORIGIN + seq / HZ
        frames = tuple(CanFrame(0x100 + n, rng.bytes([0, 8, 64][n]), n) for n in range(seq % 4))
        alert = Alert("Café", "Stop", Level.alarm) if seq == 300 else Alert()
        bodies = {
            "view": View(rng.integers(0, 256, (64 if seq == 3 else 2, 64, 3), np.uint8), now),
            "plan": Planned(Plan(math.nan, *rng.random(5), rng.random((3, 2))), now - 0.125, "cpu"),
            "can": Can(frames, AdapterStatus(ignition=seq > 1)),
            "car_state": CarState(seq / 10, blinker=-1, braking=seq % 2 == 1),
            "command": Command(Assist.handing_back, alert),
        }
        for topic in sorted(bodies, key=lambda _: rng.random()):
            yield Message(topic, bodies[topic], now, seq, (Read("can", seq),) * (seq % 3), now + 0.001)
    yield Message("bookmark", Bookmark(), now, 0)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("routes") / "route"
    with RouteWriter(path, HEADER) as writer:
        for message in drive():
            writer.write(message)
            if message.topic == "view":
                writer.write_picture(np.full((36, 65, 3), message.seq % 25 * 10, np.uint8), message.time)
    return path


@pytest.fixture
def copy(path, tmp_path):
    return shutil.copytree(path, tmp_path / "copy")


def test_messages_come_back_bit_for_bit_and_in_order(path):
    route = OwnRoute(path)
    assert list(map(encode, route.messages())) == list(map(encode, drive()))
    assert [message.seq for message in route.messages(59.5, 60.5, ["can"])] == [238, 239, 240, 241]
    assert (route.header, route.truncated, route.gaps, route.seconds) == (HEADER, False, [], SECONDS - 1 / HZ)
    assert [folder.name for folder in sorted(path.iterdir())] == ["0000", "0001", "0002"]


def test_ordinary_zstd_and_capnp_read_a_log(path):
    with (path / "0002" / layout.LOG).open("rb") as file:
        plain = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True).read()
    assert sum(1 for _ in SCHEMA.Message.read_multiple_bytes(plain)) > 10 * HZ * 5


def test_topics_are_tables(path):
    route = OwnRoute(path)
    sent = [(m.time - ORIGIN, *frame) for m in drive() if m.topic == "can" for frame in m.body.frames]
    can = route.read("can")
    assert [(r["time"], r["address"], r["data"][: r["length"]].tobytes(), r["bus"]) for r in can] == sent
    assert not can["data"][can["length"] == 8, 8:].any()
    assert route.read("car_state", 1, 1.5)[["speed", "blinker", "braking"]].tolist() == [(0.4, -1, 0), (0.5, -1, 1)]
    assert route.read("command")[["assist", "alert_what", "alert_level"]][300].item() == (
        "handing_back",
        "Café",
        "alarm",
    )
    plan = route.read("plan")
    assert plan["path"].shape == (SECONDS * HZ, 3, 2)
    assert (plan["time"] - plan["frame_time"] == 0.125).all()
    assert route.read("adapter")["ignition"][:3].tolist() == [False, False, True]
    assert route.read("bookmark").tolist() == [(route.seconds, "screen")]


def test_pictures_keep_their_times_from_any_point(path):
    shots = list(OwnRoute(path).frames(58.6, 61))
    assert [shot.time * HZ for shot in shots] == list(range(235, 244))
    for shot in shots:
        assert shot.rgb().shape == (36, 65, 3)
        assert shot.rgb().mean() == pytest.approx(shot.time * HZ % 25 * 10, abs=3)


def test_one_segment_opens_alone_and_a_missing_one_is_a_gap(copy):
    assert recognises(copy / "0001")
    assert not recognises(copy.parent)
    assert OwnRoute(copy / "0001").read("car_state")[["time", "speed"]][0].item() == (0, 24)
    shutil.rmtree(copy / "0001")
    assert OwnRoute(copy).gaps == [(59.75, 120)]


@pytest.mark.parametrize("name", [layout.LOG, layout.VIDEO])
def test_a_cut_file_gives_all_before_the_cut_and_the_other_segments(path, copy, name):
    whole = (path / "0001" / name).read_bytes()
    for cut in [0, 5, len(whole) - 1, *np.random.default_rng(0).integers(len(whole), size=5)]:
        (copy / "0001" / name).write_bytes(whole[:cut])
        route = OwnRoute(copy)
        times = route.read("frame")["time"]
        assert route.truncated
        assert ((times < 60).sum(), (times >= 120).sum()) == (60 * HZ, 10 * HZ)
        kept = times[(times >= 60) & (times < 120)]
        assert kept.tolist() == [60 + n / HZ for n in range(len(kept))] == [s.time for s in route.frames(60, 120)]
        if name == layout.LOG:  # every block that was begun, but for the one that was cut
            assert len(kept) / HZ >= (whole[:cut].count(b'"order"') - 1) * layout.BLOCK_S
        else:
            assert len(kept) / HZ >= 60 * cut / len(whole) - 3


def test_things_that_come_late_do_not_multiply_the_blocks(tmp_path):
    with RouteWriter(tmp_path, HEADER) as writer:
        for seq in range(1200):
            writer.write(Message("bookmark", Bookmark(), seq / 100 - seq % 2, seq))
    assert (tmp_path / "0000" / layout.LOG).read_bytes().count(b'"order"') <= 12 / layout.BLOCK_S + 1


def forge(folder, plain, size=None, topic="can", header=HEADER):
    stored = zstandard.compress(plain)
    index = Index(start=0, stop=1, topics=(topic,), chunks=(Chunk(len(stored), size or len(plain)),), order="A")
    (folder / layout.LOG).write_bytes(Note.header.holding(header) + Note.index.holding(index) + stored)


@pytest.mark.parametrize(("size", "cause"), [(2**40, "more than the 512 MB"), (100, "not the size that it claims")])
def test_a_bomb_is_refused(tmp_path, size, cause):
    forge(tmp_path, bytes(10**6), size)
    with pytest.raises(InputError, match=cause):
        OwnRoute(tmp_path).read("can")


def test_a_later_format_is_named(tmp_path):
    forge(tmp_path, b"", header=Header(format=2))
    with pytest.raises(InputError, match="has route format 2"):
        OwnRoute(tmp_path)


SAMPLES = {message.topic: encode(message) for message in drive() if message.seq == 7}


@pytest.mark.parametrize("topic", ["can", "plan", "command"])
@given(changes=st.dictionaries(st.integers(0, 1000), st.integers(0, 255), min_size=1, max_size=8))
def test_a_malformed_message_is_read_or_refused_in_one_line(tmp_path_factory, topic, changes):
    plain, folder = bytearray(SAMPLES[topic]), tmp_path_factory.getbasetemp() / topic
    for place, value in changes.items():
        plain[place % len(plain)] = value
    folder.mkdir(exist_ok=True)
    forge(folder, bytes(plain), topic=topic)
    try:
        found = len(list(OwnRoute(folder).messages())) + len(OwnRoute(folder).read(topic))
    except InputError as error:
        found = str(error)
    assert isinstance(found, int) or found.startswith(f"{folder / layout.LOG} is damaged: ")


def test_links_are_not_followed(path, copy):
    for name in (layout.LOG, layout.VIDEO):
        (copy / "0002" / name).unlink()
        (copy / "0002" / name).symlink_to(path / "0002" / name)
    assert OwnRoute(copy).seconds < 120


def test_any_recording_can_be_saved_with_some_of_its_topics(path, tmp_path):
    source = OwnRoute(path)
    save(source, tmp_path / "saved", ["can", "command", "adapter", "bookmark", "frame"])
    saved = OwnRoute(tmp_path / "saved")
    assert (saved.topics, saved.car, saved.header.setup) == (
        ("adapter", "bookmark", "can", "command", "frame"),
        SETUP.platform,
        None,
    )
    for topic in saved.topics:
        np.testing.assert_array_equal(saved.read(topic), source.read(topic))
    assert list(saved.messages()) == []
