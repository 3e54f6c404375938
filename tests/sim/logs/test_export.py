import csv
import json
from base64 import b64decode

import can
import cv2
import numpy as np
import pytest
from array_route import ArrayRoute, can_table, drive_tables
from mcap.reader import make_reader

from splatpilot import InputError
from splatpilot.hardware.video import VideoReader
from splatpilot.sim.logs import output
from splatpilot.sim.logs.export import Selection, export
from splatpilot.sim.logs.tables import Span
from splatpilot.sim.sources import open_route
from splatpilot.sim.sources.tables import table

DRIVE = drive_tables()
VIN = b"1HGCM82633A004352"
PRIVATE = Selection(private=True)


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def messages_of(path):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    topics = {}
    with path.open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            content = json.loads(message.data, parse_constant=refuse)
            assert list(json.loads(schema.data)["properties"]) == list(content)
            topics.setdefault(channel.topic, []).append((schema.name, message.log_time / 1e9, content))
    return topics


def frames_kept(tmp_path, frames, car=None, selection=None):
    """The addresses that an export keeps, besides one that is harmless."""
    route = ArrayRoute(1, car, can=can_table([*frames, (5, 0, 0x25, bytes(8))]))
    out = tmp_path / f"{len(list(tmp_path.iterdir()))}.log"
    export(route, out, selection)
    return [message.arbitration_id for message in can.LogReader(out)][:-1]


def iso_tp(address, payload, prefix=b""):
    size = 7 - len(prefix)
    rest = [
        bytes([0x21 + index]) + payload[at : at + size] for index, at in enumerate(range(size - 1, len(payload), size))
    ]
    parts = [bytes([0x10, len(payload)]) + payload[: size - 1], *rest]
    return [(0.99 + index / 100, 0, address, prefix + part) for index, part in enumerate(parts)]


def test_mcap_holds_signals_decoded_can_pictures_and_events(tmp_path):
    plans = DRIVE["plan"].copy()
    plans["offset"][140] = np.nan
    export(ArrayRoute(car="TOYOTA_RAV4", **DRIVE | {"plan": plans}), tmp_path / "a.mcap", Selection(Span(7, 7.5)))
    topics = messages_of(tmp_path / "a.mcap")
    assert [len(topics[name]) for name in ("/car_state", "/can", "/camera")] == [50, 50, 10]
    assert topics["/can"][1][1:] == (
        7.01,
        {"time": 7.01, "bus": 0, "address": 0x25, "length": 8, "data": "0065" + "00" * 6},
    )
    assert topics["/can0/STEER_ANGLE_SENSOR"][0][2]["STEER_ANGLE"] == 150
    assert topics["/plan"][0][2]["offset"] is None
    schema, _, picture = topics["/camera"][1]
    assert (schema, picture["timestamp"]) == ("foxglove.CompressedImage", {"sec": 7, "nsec": 50_000_000})
    assert cv2.imdecode(np.frombuffer(b64decode(picture["data"]), np.uint8), cv2.IMREAD_COLOR).shape == (180, 320, 3)
    assert (4, "The camera is covered") in [(one["level"], one["message"]) for *_, one in topics["/events"]]


def test_csv_is_one_topic_or_a_folder_of_all(tmp_path):
    route = ArrayRoute(3, "TOYOTA_RAV4", **DRIVE)
    export(route, tmp_path / "a.csv")
    assert [float(row["steering_angle"]) for row in rows_of(tmp_path / "a.csv")] == DRIVE["car_state"][
        "steering_angle"
    ].tolist()
    export(route, tmp_path / "b.csv", Selection(Span(1, 2), ["can0.STEER_ANGLE_SENSOR"]))
    assert [float(row["STEER_ANGLE"]) for row in rows_of(tmp_path / "b.csv")] == [
        1.5 * tick for tick in range(100, 200)
    ]
    export(route, tmp_path / "all")
    assert {path.stem for path in (tmp_path / "all").iterdir()} == {*DRIVE, "can0.STEER_ANGLE_SENSOR"}
    assert rows_of(tmp_path / "all/plan.csv")[0]["path_8_0"] == "40.0"


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    words = ["=1+1", "@SUM(A1)", "-2", "\t=3", "1/2", 'Said "stop",\nthen', ""]
    route = ArrayRoute(command=table(range(7), alert_what=words), can=can_table([(0, 0, 0x2E4, b"\x00\x1e\x10")]))
    export(route, tmp_path / "out")
    assert [row["alert_what"] for row in rows_of(tmp_path / "out/command.csv")] == [
        f"'{one}" for one in words[:5]
    ] + words[5:]
    assert list(rows_of(tmp_path / "out/can.csv")[0].values()) == ["0.0", "0", "0x2E4", "3", "0x001E10"]


def test_python_can_reads_a_candump_back(tmp_path):
    frames = [(0.5, 0, 0x25, b"\1\0"), (0.75, 2, 0x1234567, b""), (1.25, 1, 0x50, bytes(range(24)))]
    export(ArrayRoute(can=can_table(frames), sendcan=can_table([(1, 0, 0x2E4, b"\7")])), tmp_path / "a.log")
    read = [
        (one.timestamp, int(one.channel[3:]), one.arbitration_id, one.data) for one in can.LogReader(tmp_path / "a.log")
    ]
    assert read == sorted([*frames, (1, 128, 0x2E4, b"\7")])


def test_the_video_shows_the_plan_and_the_alert(tmp_path):
    export(ArrayRoute(**DRIVE), tmp_path / "a.mp4", Selection(Span(6.5, 7.5)))
    with VideoReader(tmp_path / "a.mp4") as video:
        times, pictures = zip(*((frame.time, frame.rgb().astype(int)) for frame in video.frames()), strict=True)
    assert times == pytest.approx(np.arange(20) / 20)
    assert all(picture[125, 160, 1] > picture[125, 160, 0] + 40 for picture in pictures)
    red = [(picture[140:, :, 0] > picture[140:, :, 1] + 50).sum() > 20 for picture in pictures]
    assert red == [False] * 10 + [True] * 10


def test_position_is_left_out_unless_asked_for(tmp_path):
    gps = table([1], latitude_deg=[48.137154], longitude_deg=[11.576124], altitude=[520.0], speed=[3.0])
    route = ArrayRoute(gps=gps, pose=table([1], matrix=[np.eye(4)]), car_state=DRIVE["car_state"][:200])
    assert export(route, tmp_path / "a.mcap")["left_out"] == {"gps": 1, "pose": 1}
    assert list(messages_of(tmp_path / "a.mcap")) == ["/car_state"]
    export(route, tmp_path / "a")
    assert [path.name for path in (tmp_path / "a").iterdir()] == ["car_state.csv"]
    with pytest.raises(InputError, match="--keep-private"):
        export(route, tmp_path / "a.csv", Selection(topics=["gps"]))
    export(route, tmp_path / "b.mcap", PRIVATE)
    assert messages_of(tmp_path / "b.mcap")["/fix"][0][2]["latitude"] == 48.137154


@pytest.mark.parametrize(
    ("car", "frames"),
    [
        (None, iso_tp(0x7E8, b"\x49\x02\x01" + VIN)),
        ("HONDA_CIVIC", iso_tp(0x18DAF110, b"\x62\xf1\x90" + VIN)),
        ("TOYOTA_RAV4", iso_tp(0x758, b"\x62\xf1\x90" + VIN, prefix=b"\x05")),
        ("CHEVROLET_VOLT", iso_tp(0x64B, b"\x5a\x90" + VIN)),
        (None, iso_tp(0x612, b"\x62\xf1\x90" + VIN, prefix=b"\xf1") + [(2, 0, 0x612, bytes([n])) for n in range(99)]),
        (None, [(1, 0, 0x7EC, b"\x00\x14\x62\xf1\x90" + VIN + bytes(2))]),
        ("TOYOTA_RAV4", [(1, 0, 0x580, VIN[:8]), (1, 130, 0x581, VIN[8:16]), (1, 0, 0x582, VIN[16:])]),
        (None, [(1, 0, 0x582, VIN[16:]), (1, 0, 0x32A, bytes(range(8))), (1, 0, 0x18FEF300, bytes(8))]),
        ("CHEVROLET_VOLT", [(1, 0, 0x32A, bytes(8)), (1, 0, 0x514, bytes(8))]),
        ("FORD_F_150_MK14", [(1, 0, 0x462, bytes(8)), (1, 0, 0x40A, bytes(8))]),
        ("FORD_F_150_MK14", [(1, 0, charging, bytes(8)) for charging in (0x306, 0x3F3, 0x3F4, 0x21E, 0x47E)]),
        ("CHEVROLET_VOLT", [(1, 3, 0x102AA097, bytes(8)), (1, 3, 0x10EC8040, bytes(8))]),
        (None, [(1, 0, 0x380, bytes(7))]),
        ("VOLKSWAGEN_GOLF_MK7", [(1, 0, 0x6B4, bytes(8)), (1, 0, 0x378, bytes(8))]),
        ("TESLA_MODEL_3", [(1, 0, 0x3D8, bytes(8)), (1, 0, 0x4F, bytes(8))]),
        (
            "MAZDA_CX5",
            [(1, 0, 0x5F1, b"\1" + VIN[:7]), (1.1, 0, 0x5F1, b"\2" + VIN[7:14]), (1.2, 0, 0x5F1, b"\3" + VIN[14:])],
        ),
    ],
)
def test_can_frames_with_a_vin_or_a_position_are_left_out_unless_asked_for(tmp_path, car, frames):
    assert frames_kept(tmp_path, frames, car) == []
    assert frames_kept(tmp_path, frames, car, Selection(Span(1.005))) == []
    assert len(frames_kept(tmp_path, frames, car, PRIVATE)) == len(frames)


def test_other_can_frames_stay(tmp_path):
    frames = [(1, 0, 0xAA, b"9A9B9A9C"), (2, 0, 0x7E8, b"\x03\x41\x0d\x50"), (3, 0, 0x32A, b"\1"), (4, 0, 0x123, b"\1")]
    assert frames_kept(tmp_path, frames, "TOYOTA_RAV4") == [0xAA, 0x7E8, 0x32A, 0x123]
    assert frames_kept(tmp_path, frames, "TOYOTA_RAV4", Selection(known_can=True)) == [0xAA]


def test_an_export_is_whole_or_absent_and_overwrites_nothing(tmp_path):
    class Damaged(ArrayRoute):
        def pieces(self, topics, *span):
            yield next(super().pieces(topics, *span))
            if "car_state" in topics:
                raise InputError("damaged")

    for name in "a.csv", "a", "a.mcap", "a.mp4":
        with pytest.raises(InputError, match="damaged"):
            export(Damaged(0.1, **DRIVE), tmp_path / name)
    assert not list(tmp_path.iterdir())
    (tmp_path / "mine.csv").write_text("mine")
    for out in tmp_path / "mine.csv", tmp_path:
        with pytest.raises(InputError, match="exists already"):
            export(ArrayRoute(**DRIVE), out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "selection", "cause"),
    [
        ("a.xls", Selection(), "no known ending"),
        ("a.log", Selection(), "nothing to export as candump"),
        ("a.mp4", Selection(), "has no pictures"),
        ("a.csv", Selection(Span(11)), "ends at 10.0 s"),
        ("a.csv", Selection(Span(2, 1)), "must come after"),
        ("a.csv", Selection(topics=["plan"]), "has no topic plan"),
        ("a.csv", Selection(topics=["car_state", "command"]), "holds one topic"),
        ("a.mcap", Selection(), r"needs mcap.*splatpilot\[logs\]"),
    ],
)
def test_what_cannot_be_exported_is_named(tmp_path, monkeypatch, name, selection, cause):
    monkeypatch.setattr(output, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=cause):
        export(ArrayRoute(car_state=DRIVE["car_state"], command=DRIVE["command"]), tmp_path / name, selection)
    assert not list(tmp_path.iterdir())


def test_a_real_cars_vin_is_in_no_export(shared_data, tmp_path):
    route, span = open_route(shared_data / "comma2k19"), Span(0, 3)
    frames = route.read("can", *span)
    vin = frames["data"][frames["address"] == 0x581][0, :8].tobytes()
    assert vin.isalnum()
    for private in True, False:
        folder = tmp_path / str(private)
        for name in "a.log", "csv", "a.mcap":
            export(route, folder / name, Selection(span, private=private))
        texts = [
            (folder / "a.log").read_text(),
            (folder / "csv/can.csv").read_text(),
            str(messages_of(folder / "a.mcap")),
        ]
        assert [vin.hex().upper() in text for text in texts] == [private] * 3
        assert ("VIN" in texts[2], "latitude" in texts[2], any(folder.glob("csv/*VIN*"))) == (private,) * 3
