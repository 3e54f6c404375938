import json

import numpy as np
import pytest
from array_route import ArrayRoute, drive_tables
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from splatpilot.cli import app
from splatpilot.cli.log import EventKind
from splatpilot.cli.log_text import print_events
from splatpilot.sim.logs.dbc import signals_of
from splatpilot.sim.logs.events import KINDS, Event, events_in
from splatpilot.sim.logs.info import summarise
from splatpilot.sim.sources import open_route
from splatpilot.sim.sources.tables import table

DRIVE = drive_tables()
COVERED = "The camera is covered"


def rounded(events):
    return [(event.kind, round(event.start, 2), round(event.stop, 2), event.text) for event in events]


def without(tables, start, stop):
    return {topic: rows[(rows["time"] < start) | (rows["time"] >= stop)] for topic, rows in tables.items()}


@given(st.floats(0.3, 12))
def test_events_and_distance_do_not_depend_on_where_pieces_end(piece_s):
    summary = summarise(ArrayRoute(piece_s, **DRIVE))
    assert rounded(summary.events) == [
        ("engagement", 1, 4, ""),
        ("override", 2, 2.5, ""),
        ("disengagement", 4, 4, "The driver braked"),
        ("engagement", 5, 8, ""),
        ("bookmark", 6, 6, ""),
        ("alert", 7, 9, COVERED),
        ("disengagement", 8, 8, COVERED),
    ]
    assert summary.distance == pytest.approx(20 * 9.99)
    assert summary.rows["can"] == 1000


def test_a_gap_adds_no_distance_and_no_engaged_time():
    summary = summarise(ArrayRoute(2, **without(DRIVE, 5.5, 7.5)))
    assert summary.distance == pytest.approx(20 * (9.99 - 2.01))
    assert rounded(summary.events)[3:] == [
        ("engagement", 5, 5.49, ""),
        ("gap", 5.49, 7.5, "No car_state, command, frame, plan"),
        ("engagement", 7.5, 8, ""),
        ("alert", 7.5, 9, COVERED),
        ("disengagement", 8, 8, COVERED),
    ]


def test_a_recording_that_ends_engaged_has_no_disengagement_and_a_camera_that_stops_leaves_a_gap():
    tables = without(DRIVE, 3.5, 10) | {"frame": DRIVE["frame"][:21]}
    events = rounded(events_in(ArrayRoute(**tables)))
    assert events == [("gap", 1, 3.49, "No frame"), ("engagement", 1, 3.49, ""), ("override", 2, 2.5, "")]


def test_the_car_process_has_alarms_of_its_own():
    times = np.arange(30) / 10
    alarms = table(times, alarm_what=np.where(times >= 2, "Assist has stopped", ""), alarm_level="alarm")
    assert events_in(ArrayRoute(1, steering=alarms)) == [Event("alert", 2, 2.9, "Assist has stopped", "alarm")]


def test_a_collision_warning_is_found_beside_another_alert():
    times = np.arange(30) / 10
    collision = np.where((times >= 1) & (times < 2), "notice", "none")
    commands = table(times, alert_what="Hold the wheel", alert_level="warning", collision=collision)
    assert events_in(ArrayRoute(1, command=commands))[1:] == [Event("alert", 1, 2, "Collision ahead", "notice")]


def test_distance_is_known_only_from_what_was_measured():
    times = np.arange(0, 101, 10.0)
    assert summarise(ArrayRoute(frame=table(times))).distance is None
    assert summarise(ArrayRoute(car_state=table(times, speed=np.nan))).distance is None
    assert summarise(ArrayRoute(car_state=table(times, speed=0.0))).distance == 0
    assert summarise(ArrayRoute(gps=table(times, speed=3.0))).distance == 300
    assert summarise(ArrayRoute(car_state=table(times, speed=3.0, can_valid=times <= 50))).distance == 150
    poses = np.tile(np.eye(4), (len(times), 1, 1))
    poses[:, :2, 3] = np.outer(times, [3, 4])
    assert summarise(ArrayRoute(pose=table(times, matrix=poses))).distance == 500


def test_signals_include_decoded_can():
    signals = signals_of(ArrayRoute(car="TOYOTA_RAV4", **DRIVE))
    assert "STEER_ANGLE" in signals["can0.STEER_ANGLE_SENSOR"]
    assert "path_8_1" in signals["plan"]


def test_the_command_line_offers_every_kind_of_event():
    assert tuple(EventKind) == KINDS


def test_a_recording_cannot_send_the_terminal_control_codes(capsys):
    print_events(
        {"seconds": 1, "camera": None, "truncated": False, "rows": {}}, [Event("alert", 0, 1, "\x1b[2Jgone", "alarm")]
    )
    assert "?[2Jgone" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "frames", "can_frames", "metres"),
    [
        ("kitti-raw", 144, 0, 172.6),
        ("kitti-odometry", 51, 0, 59.9),
        ("comma2k19", 0, 135_468, 1003.8),
        ("dashcam/test_video.mp4", 38, 0, None),
        ("can/kona-obd-isotp.csv", 0, 1845, None),
    ],
)
def test_real_recordings(shared_data, name, frames, can_frames, metres):
    summary = summarise(open_route(shared_data / name))
    assert (summary.rows.get("frame", 0), summary.rows.get("can", 0)) == (frames, can_frames)
    assert summary.distance == (metres and pytest.approx(metres, rel=0.002))


def test_info_of_the_openpilot_minute(shared_data):
    info = json.loads(CliRunner().invoke(app, ["log", "info", str(shared_data / "openpilot"), "--json"]).stdout)
    assert (info["frames"], info["car"], info["truncated"]) == (1200, "TOYOTA_COROLLA_TSS2", False)
    assert info["distance_m"] == pytest.approx(1511, abs=1)
    assert [len(info[key]) for key in ("engagements", "disengagements", "overrides")] == [1, 0, 2]
    assert pytest.approx(info["alerts"][-1], abs=0.01) == {
        "start_s": 49.506,
        "stop_s": 55.406,
        "text": "Changing Lanes",
        "level": "notice",
    }
