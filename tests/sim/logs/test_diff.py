import json
import shutil

import numpy as np
import pytest
from array_route import ArrayRoute, can_table, drive_tables
from hypothesis import given
from hypothesis import strategies as st
from opendbc.can import CANPacker
from typer.testing import CliRunner

from splatpilot import InputError
from splatpilot.cli import app
from splatpilot.sim.logs.diff import Rules, diff, parse_tolerance
from splatpilot.sim.logs.tables import Span
from splatpilot.sim.sources.tables import table

DRIVE = drive_tables()
EXACT = Rules(exact=True)
del DRIVE["frame"]


def changed(topic, column, rows, value):
    copy = DRIVE[topic].copy()
    copy[column][rows] = value
    return DRIVE | {topic: copy}


def differences(tables, rules=None, base=DRIVE, **options):
    found = diff(ArrayRoute(3, "TOYOTA_RAV4", **base), ArrayRoute(7, **tables), rules, **options).differences
    return {one.signal if one.kind == "values" else f"{one.signal} {one.kind}": one for one in found}


def test_it_tells_which_signal_from_when_and_by_how_much():
    found = differences(changed("car_state", "speed", slice(250, 900), np.linspace(20.5, 22, 650)))
    assert list(found) == ["car_state.speed"]
    assert list(vars(found["car_state.speed"]).values())[2:] == [2.5, 8.99, 650, 2.0, 8.99, "20", "20.5"]


def test_tolerances_are_by_signal_and_exact_has_none():
    nearly = changed("car_state", "speed", 5, np.nextafter(20, 21))
    assert not differences(nearly)
    assert differences(nearly, EXACT)["car_state.speed"].b == "20.000000000000004"
    assert not differences(changed("car_state", "speed", 5, 20 + 5e-5))
    bent = changed("plan", "curvature", 5, 0.001 + 5e-5)
    assert list(differences(bent)) == ["plan.curvature"]
    assert not differences(bent, Rules(tolerances=dict([parse_tolerance("plan=1e-4")])))


def test_a_nan_differs_from_a_number_but_not_from_a_nan():
    broken = changed("plan", "path", (40, 3, 1), np.nan)
    found = differences(broken, Rules(tolerances={"*": 1e300}))["plan.path"]
    assert (found.start, found.largest, found.b) == (2.02, None, "nan")
    assert not differences(broken, EXACT, base=broken)


def test_text_flags_topics_columns_and_pictures_all_count():
    assert differences(changed("command", "assist", 150, "off"))["command.assist"].a == "engaged"
    assert list(differences(changed("car_state", "braking", 0, True))) == ["car_state.braking"]
    other = {**DRIVE, "bookmark": table([6.0], why=["x"]), "gps": table([1.0], speed=[2.0])}
    del other["plan"]
    assert list(differences(other)) == ["plan only in A", "gps only in B", "bookmark.why only in B"]
    grey, greyer, bright = (ArrayRoute(shade=shade, frame=table([0, 1])) for shade in (90, 91, 120))
    assert diff(grey, greyer, EXACT).same
    assert [one.largest for one in diff(grey, bright).differences] == [30]


@given(st.floats(0.5, 11), st.floats(0.5, 11), st.sets(st.integers(0, 299), max_size=5), st.floats(-9e-7, 9e-7))
def test_just_the_missing_frames_are_found_wherever_pieces_end(piece_a, piece_b, lost, shift):
    frames = can_table([(1 + row // 3 / 10, 0, row % 3, bytes([row % 251])) for row in range(300)])
    others = np.delete(frames, list(lost))
    others["time"] += shift
    found = diff(ArrayRoute(piece_a, can=frames), ArrayRoute(piece_b, can=others)).differences
    expected = [("only in A", len(lost), frames["time"][min(lost)])] if lost else []
    assert [(one.kind, one.rows, one.start) for one in found] == expected


def test_a_frame_that_is_repeated_within_a_tick_counts():
    once = {"can": can_table([(0, 0, 1, b"a")])}
    assert list(differences({"can": np.repeat(once["can"], 2)}, base=once)) == ["can only in B"]


def test_can_frames_differ_by_signal():
    def sent(**values):
        address, data, bus = CANPacker("toyota_new_mc_pt_generated").make_can_msg("STEERING_LKA", 0, values)
        return {"sendcan": can_table([(1, bus, address, data)])}

    base, torque = sent(STEER_TORQUE_CMD=100), "sendcan0.STEERING_LKA.STEER_TORQUE_CMD"
    assert {name: one.largest for name, one in differences(sent(STEER_TORQUE_CMD=93), base=base).items()} == {torque: 7}
    assert not differences(sent(STEER_TORQUE_CMD=101), base=base)
    assert list(differences(sent(STEER_TORQUE_CMD=101), EXACT, base)) == [torque]
    assert list(differences(sent(STEER_TORQUE_CMD=100, STEER_REQUEST=1), base=base)) == [
        "sendcan0.STEERING_LKA.STEER_REQUEST"
    ]
    damaged = sent(STEER_TORQUE_CMD=100)
    damaged["sendcan"]["data"][0, 4] ^= 1
    assert list(differences(damaged, Rules(only=["sendcan"]), base)) == ["sendcan0.STEERING_LKA.data"]


def test_a_part_can_be_compared_but_not_nothing():
    other = changed("car_state", "speed", 500, 0)
    assert not differences(other, Rules(only=["plan", "can"]))
    assert not differences(other, Rules(ignore=["*.speed"]))
    assert not differences(other, span=Span(0, 5))
    assert differences(other, Rules(only=["car_state.sp*"]), span=Span(5, 6))
    for rules in Rules(only=["plan", "sped"]), Rules(ignore=["*"]), Rules(tolerances={"sped": 1}):
        with pytest.raises(InputError, match=r"sped|nothing to compare"):
            differences(other, rules)


def test_the_status_says_same_different_or_not_compared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, data in {"a.log": "01", "c.log": "02"}.items():
        (tmp_path / name).write_text(f"(1.0) can0 123#00\n(1.5) can0 123#{data}\n")
    shutil.copy(tmp_path / "a.log", tmp_path / "b.log")
    run = CliRunner().invoke
    same, different, failed = (run(app, ["log", "diff", "a.log", name, "--json"]) for name in ("b.log", "c.log", "d"))
    assert (same.exit_code, different.exit_code, failed.exit_code) == (0, 1, 2)
    assert json.loads(same.stdout)["same"]
    assert json.loads(different.stdout)["differences"][0]["start"] == 0.5
    assert failed.stderr == "splatpilot: d does not exist\n"
