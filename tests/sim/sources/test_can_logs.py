import gzip
import sqlite3
import struct
import zlib

import can
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from splatpilot import InputError, open_route
from splatpilot.sim.sources import canlogs

CLASSIC = st.binary(max_size=8)
PAYLOADS = CLASSIC | st.sampled_from([12, 32, 64]).flatmap(lambda size: st.binary(min_size=size, max_size=size))
SAVVY = "Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8\n"


def frames(payloads=PAYLOADS):
    frame = st.tuples(st.integers(0, 2), st.integers(0, 0x1FFFFFFF), payloads)
    return st.lists(frame, min_size=1, max_size=8).map(lambda rows: [(i / 8, *row) for i, row in enumerate(rows)])


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("can")


def write(path, rows, extras=()):
    with can.Logger(path) as logger:
        for time, bus, address, data in rows:
            fields = {"arbitration_id": address, "is_extended_id": address > 0x7FF, "is_fd": len(data) > 8}
            logger(can.Message(1.7e9 + time, channel=bus, data=data, **fields))
        for extra in extras:
            logger(can.Message(1.7e9 + 9, channel=0, arbitration_id=5, **{extra: True}))
    return path


def read(path):
    rows = open_route(path).read("can").tolist()
    return [(time, bus, address, bytes(data[:length])) for time, bus, address, length, data in rows]


@pytest.mark.parametrize("name", ["a.asc", "a.blf", "a.log", "a.csv", "a.trc", "a.asc.gz"])
@settings(max_examples=15)
@given(data=st.data())
def test_what_python_can_wrote_comes_back_under_any_name(scratch, name, data):
    rows = data.draw(frames(CLASSIC if name == "a.trc" else PAYLOADS))  # its TRC writer has no CAN FD
    path = write(scratch / name, rows, extras=["is_remote_frame", "is_error_frame"] * data.draw(st.booleans())).rename(
        scratch / "recording"
    )
    assert read(path) == [(time, 0 if name == "a.csv" else bus, *rest) for time, bus, *rest in rows]


def test_a_database_is_read_and_left_as_it_was(tmp_path):
    path = tmp_path / "a #1?.db"
    with can.SqliteWriter(path) as writer:
        for index in range(3):
            writer(can.Message(index, arbitration_id=7, data=[index], is_remote_frame=index == 1))
    before = path.read_bytes()
    assert read(path) == [(0, 0, 7, b"\0"), (2, 0, 7, b"\2")]
    assert path.read_bytes() == before


def test_a_database_cannot_run_an_endless_view(tmp_path):
    database = sqlite3.connect(tmp_path / "a.db")
    database.execute(
        "CREATE VIEW messages AS WITH RECURSIVE n(ts) AS (SELECT 1 UNION SELECT ts+1 FROM n) SELECT * FROM n"
    )
    database.close()
    with pytest.raises(InputError, match="without python-can's table"):
        open_route(tmp_path / "a.db")


@given(
    rows=frames(),
    delimiter=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", "\ufeff", "Trip to work\n\n"]),
    case=st.sampled_from([str, str.lower, str.upper]),
    byte=st.sampled_from(["{:02X}", "{:X}", '"0x{:02X}"']),
)
def test_savvycan_reads_the_same_however_it_was_saved(scratch, rows, delimiter, end, title, case, byte):
    lines = [SAVVY.strip().split(",")]
    for time, bus, address, data in rows:
        lines.append(
            [round(5e6 + 1e6 * time), f"{address:08X}", "false", "Rx", bus, len(data), *map(byte.format, data), ""]
        )
    text = title + "".join(delimiter.join(map(str, line)) + end for line in lines)
    (scratch / "savvy.csv").write_bytes(case(text).encode())
    assert read(scratch / "savvy.csv") == rows


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("7.25444E+09,7DF,false,Rx,0,1,02", "turned its time in microseconds into 7.25444E"),
        ("2,7.00E+00,false,Rx,0,1,02", "turned its ID into 7.00E"),
        ("2.125,7DF,false,Rx,0,1,02", "whole number"),
        ("2,7DF,false,Rx,0,3,02", "fewer bytes"),
        ("2,7DF,false,Rx,300,1,02", "bus must be from 0 to 255"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.csv").write_text(f"{SAVVY}1,7DF,false,Rx,0,1,02\n{line}\n")
    with pytest.raises(InputError, match=f"a.csv line 3 .*{cause}"):
        open_route(tmp_path / "a.csv")


def test_asc_in_decimal_with_times_from_event_to_event(tmp_path):
    head = "date Thu Nov 9 20:36:33 2023\nbase dec  timestamps relative\n"
    (tmp_path / "a.asc").write_text(head + "1.0 1 16 Rx d 1 10\n0.25 1 ErrorFrame\n0.25 2 17x Rx d 2 255 0\n")
    assert read(tmp_path / "a.asc") == [(0, 0, 16, b"\x0a"), (0.5, 1, 17, b"\xff\0")]


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.3", "2.0"])
def test_older_trc_reads_as_python_can_reads_it(tmp_path, version):
    line = {
        "1.0": "  {0})  {0}500  0300  2  0A 0{0}",
        "1.1": "  {0})  {0}500.5  Rx  0300  2  0A 0{0} ",
        "1.3": "  {0})  {0}500.5 1  Rx  0300 -  2  0A 0{0}",
        "2.0": "  {0}  {0}500.5 DT  0300 Rx 2  0A 0{0}",
    }[version]
    head = f";$FILEVERSION={version}\n" * (version != "1.0") + ";$COLUMNS=N,O,T,I,d,l,D\n" * (version == "2.0")
    (tmp_path / "a.trc").write_text(f"{head};   Message Number\n{line.format(1)}\n{line.format(2)}\n")
    assert [bytes(message.data) for message in can.LogReader(tmp_path / "a.trc")] == [b"\n\1", b"\n\2"]
    assert read(tmp_path / "a.trc") == [(0, 0, 0x300, b"\n\1"), (1, 0, 0x300, b"\n\2")]


def test_interfaces_never_share_a_bus(tmp_path):
    (tmp_path / "a.log").write_text("(1.0) can1 001#\n(2.0) vcan1 002#AA\n(3.0) can1 003#R\n(4.0) can1 004#BB")
    assert read(tmp_path / "a.log") == [(0, 1, 1, b""), (1, 0, 2, b"\xaa"), (3, 1, 4, b"\xbb")]


@pytest.mark.parametrize("name", ["a.asc", "a.blf", "a.log", "a.csv", "a.trc", "a.log.gz"])
def test_a_cut_log_gives_only_whole_frames(tmp_path, name):
    rng = np.random.default_rng(0)
    rows = [(index / 8, 0, 0x25, rng.bytes(8)) for index in range(200)]
    data = write(tmp_path / name, rows).read_bytes()
    for cut in range(len(data) // 2, len(data) // 2 + 70, 3):
        (tmp_path / name).write_bytes(data[:cut])
        kept = read(tmp_path / name)
        assert len(kept) > 70
        assert kept == rows[: len(kept)]
    (tmp_path / name).write_bytes(data[: data.rfind(b"\n", 0, cut) - 3])
    assert open_route(tmp_path / name).truncated


def test_a_long_log_comes_in_ordered_pieces_from_any_moment(tmp_path, monkeypatch):
    monkeypatch.setattr(canlogs, "BLOCK", 1000)
    ticks = np.arange(40_000) + np.tile([0, 300], 20_000)  # one bus is written late
    (tmp_path / "a.log").write_text("".join(f"({1.7e9 + tick / 100:.6f}) can0 025#{tick:08X}\n" for tick in ticks))
    route = open_route(tmp_path / "a.log")
    pieces = [piece["can"]["time"] for piece in route.pieces(["can"])]
    assert len(pieces) > 3
    assert np.concatenate(pieces) == pytest.approx(np.sort(ticks) / 100)
    assert route.read("can", 250, 250.05)["time"].tolist() == [250, 250.01, 250.02, 250.03, 250.04]


@pytest.mark.parametrize("name", ["b.asc", "b.blf", "b.log", "b.csv", "b.trc"])
@settings(max_examples=20)
@given(damage=st.lists(st.tuples(st.integers(1, 300), st.integers(0, 255)), min_size=1, max_size=5))
def test_damage_never_crashes_the_reader(scratch, name, damage):
    path = write(scratch / name, [(index, 0, index, bytes(range(index))) for index in range(8)])
    data = bytearray(path.read_bytes())
    for place, value in damage:
        data[-place % len(data)] = value
    path.write_bytes(data)
    try:
        times = open_route(path).read("can")["time"]
    except InputError:
        return
    assert times[0] == 0
    assert (np.diff(times) >= 0).all()


def blf(content):
    packed = zlib.compress(content)
    return struct.pack("<4sL136x4sHHLLH6xL4x", b"LOGG", 144, b"LOBJ", 16, 1, 32 + len(packed), 10, 2, 0) + packed


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: blf(bytes(33 << 20)), "container that unpacks to more than 32 MB"),
        (lambda: blf(struct.pack("<4sHHLL32x", b"LOBJ", 32, 1, 0, 1)), "holds no CAN frames"),
        (lambda: b"(1.0) can0 001#\n" + b" " * (1 << 20), "a line of more than"),
        (
            lambda: (
                gzip.compress(b"(1.0) can0 001#\n")
                + gzip.compress((b"(1.0) can0 001#" + b"00" * 64 + b"\n") * 8000) * 9999
            ),
            "100 times its size",
        ),
    ],
)
def test_a_bomb_is_refused(tmp_path, make, cause):
    (tmp_path / "bomb").write_bytes(make())
    with pytest.raises(InputError, match=cause):
        open_route(tmp_path / "bomb")
