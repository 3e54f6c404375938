import json
import shlex

import numpy as np
import pytest
from array_route import ArrayRoute, drive_tables
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from splatpilot import InputError
from splatpilot.cli import app
from splatpilot.sim.logs.condition import Condition
from splatpilot.sim.logs.find import Query, find, search
from splatpilot.sim.logs.importing import import_route
from splatpilot.sim.sources.tables import table
from splatpilot.sim.workers import worker_pool

DRIVE = drive_tables()
VALUES = {
    "a": np.array([-2.0, 0.5, 3.0, np.nan]),
    "b.c": np.array([1, 0, 1, 1], bool),
    "t": np.array(["off", "x", "", "x"]),
}


def hits(piece_s=3, tables=DRIVE, **query):
    found, _ = search(ArrayRoute(piece_s, "TOYOTA_RAV4", **tables), Query(**query))
    return [(round(hit.start, 1), round(hit.stop, 1)) for hit in found]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a>1", [2]),
        (" abs(a) * 2 - 1 >= 3 ", [0, 2]),
        ("-2 < a <= 3 ** 1 / 1", [1, 2]),
        ("not b.c or isnan(a)", [1, 3]),
        ("b.c == true and a < 0", [0]),
        ("t == off or t == 'x' and b.c", [0, 3]),
        ("b.c", [0, 2, 3]),
    ],
)
def test_conditions(text, rows):
    assert np.flatnonzero(Condition(text).holds(VALUES)).tolist() == rows


@pytest.mark.parametrize(
    "text",
    ["", "a >", "a = 1", "1 > 0", "print(a)", "a[0]", "abs(a).real", "a in t", "t > 1", "t", "(" * 300, "a" * 401],
)
def test_what_is_no_condition_is_refused(text):
    with pytest.raises(InputError, match=r"^--where"):
        Condition(text).holds(VALUES)


@given(
    st.lists(st.sampled_from([*"at()<>+-*/.,' 9\0", "b.c", "==", "**", " and ", " not ", "abs", "1e999"]), max_size=9)
)
def test_any_text_gives_a_verdict_for_each_row_or_a_message(parts):
    try:
        condition = Condition("".join(parts))
        verdicts = condition.holds({name: VALUES.get(name, VALUES["a"]) for name in condition.signals})
    except InputError:
        return
    assert (verdicts.shape, verdicts.dtype) == ((4,), bool)


@given(st.floats(0.3, 12))
def test_stretches_do_not_depend_on_where_pieces_end(piece_s):
    assert hits(piece_s, where="offset > 0.5") == [(0.6, 2.6), (6.9, 8.9)]
    assert hits(piece_s, where="plan.offset > 0.5 and assist == engaged and speed > 19") == [(1, 2.7), (6.9, 7)]


def test_by_event_by_words_and_by_both():
    assert hits(kinds=["disengagement", "bookmark"]) == [(4, 4), (6, 6), (8, 8)]
    assert hits(text="CAMERA") == [(7, 9), (8, 8)]
    assert hits(kinds=["alert"], text="brake") == []
    assert hits(kinds=["disengagement"], where="offset > 0") == [(8, 8)]
    assert hits(kinds=["engagement", "override"], min_seconds=1) == [(1, 4), (5, 8)]


def test_by_a_decoded_can_signal():
    assert hits(where="can0.STEER_ANGLE_SENSOR.STEER_ANGLE >= 285")[:2] == [(1.9, 2), (3.9, 4)]


def test_a_signal_says_nothing_of_the_time_after_it_stopped():
    tables = DRIVE | {"plan": DRIVE["plan"][:31]}
    assert hits(tables=tables, where="offset > 0.9 and speed > 0") == [(1.2, 2.5)]


def test_a_slow_signal_gives_one_stretch():
    assert hits(60, {"gps": table(np.arange(0, 100, 5), speed=3.0)}, where="speed > 2") == [(0, 95)]


def test_a_folder_is_searched_past_what_cannot_be_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("splatpilot.sim.logs.find.worker_pool", lambda: worker_pool("fork"))  # quicker to start
    run = CliRunner().invoke
    name = "drives/it's $(mine)"
    import_route(ArrayRoute(**DRIVE), tmp_path / name)
    (tmp_path / "drives/bad.mp4").write_text("no video")
    (tmp_path / "drives/bus.log").write_text("(1.0) can0 123#00\n")
    found = json.loads(run(app, ["log", "find", "drives", "--where", "braking", "--json"]).stdout)
    (hit,) = found["hits"]
    assert shlex.split(hit["command"]) == ["splatpilot", "log", "view", name, "--at", "4.00"]
    assert [one["source"] for one in found["unreadable"] + found["lacking"]] == ["drives/bad.mp4", "drives/bus.log"]
    assert run(app, [*shlex.split(hit["command"])[1:], "--out", "hit.rrd"]).exit_code == 0
    with pytest.raises(InputError, match="has a signal sped"):
        find(tmp_path / name, Query(where="sped > 3"))
    with pytest.raises(InputError, match="say what to find"):
        find(tmp_path / name, Query())
