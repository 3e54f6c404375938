import os
import re
import subprocess
import sys
from collections import Counter

import pytest
from array_route import ArrayRoute, can_table, drive_tables

from splatpilot import InputError
from splatpilot.sim.logs.tables import Span
from splatpilot.sim.logs.view import around, view, viewer
from splatpilot.sim.logs.view.viewer import private_home

ROUTE = ArrayRoute(1, "TOYOTA_RAV4", **drive_tables())


def test_a_recording_holds_everything_on_one_timeline_with_a_layout(tmp_path):
    view(ROUTE, Span(6.5, 8.5), out=tmp_path / "a.rrd")
    from rerun.chunk import RrdReader

    reader, rows = RrdReader(tmp_path / "a.rrd"), Counter()
    for chunk in reader.stream():
        if not chunk.is_static:
            assert chunk.timeline_names == ["time"]
            rows[chunk.entity_path] += chunk.num_rows
    assert [rows[name] for name in ("/camera", "/camera/path", "/path", "/plan/offset")] == [40] * 4
    assert [rows[name] for name in ("/car_state/speed", "/track/car", "/can0/STEER_ANGLE_SENSOR")] == [200] * 3
    assert rows["/events"] == 3
    (blueprint,) = reader.blueprints()
    layout = "".join(str(chunk.to_record_batch().columns) for chunk in reader.stream(store=blueprint))
    assert all(f'"{name}"' in layout for name in ("Camera", "Plan", "Events", "Speed, m/s", "STEER_ANGLE_SENSOR"))
    assert "Effort" not in layout


@pytest.mark.parametrize("private", [False, True])
def test_a_file_has_the_vin_only_if_asked(tmp_path, private):
    route = ArrayRoute(car="TOYOTA_RAV4", can=can_table([(1, 0, 0x580, b"1HGCM826"), (1, 0, 0x123, bytes(8))]))
    view(route, out=tmp_path / "a.rrd", private=private)
    from rerun.chunk import RrdReader

    entities = {chunk.entity_path for chunk in RrdReader(tmp_path / "a.rrd").stream()}
    assert ("/can0/VIN_PART_1" in entities, "/can0/0x123" in entities) == (private, True)


def test_the_viewer_is_bound_to_loopback_and_its_failure_is_reported(tmp_path, monkeypatch):
    program = tmp_path / "rerun"
    program.write_text('#!/bin/sh\necho "$@" | cat - "$XDG_CONFIG_HOME/rerun/analytics.json" > "$0.saw"\nexit 1\n')
    program.chmod(0o700)
    monkeypatch.setattr(viewer, "files", lambda _: tmp_path)
    monkeypatch.setenv("DISPLAY", "none")
    with pytest.raises(InputError, match="viewer failed"):
        view(ROUTE, Span(0, 0.1))
    assert re.match(r'(?s)--bind 127.0.0.1 .*\.rrd.*"analytics_enabled": false', (tmp_path / "rerun.saw").read_text())


def test_rerun_finds_its_analytics_off_and_the_environment_comes_back():
    before = dict(os.environ)
    with private_home() as home:
        ask = "import rerun_bindings; print(rerun_bindings.analytics_allowed())"
        assert subprocess.check_output([sys.executable, "-c", ask], text=True) == "False\n"
    assert dict(os.environ) == before
    assert not home.exists()


def test_what_cannot_be_shown_is_named(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(InputError, match=r"no display.*--out"):
        view(ROUTE)
    with pytest.raises(InputError, match=r"ends at 10.0 s, before --at 12"):
        view(ROUTE, around(12), 12)
