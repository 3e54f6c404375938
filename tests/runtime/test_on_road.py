"""`drive` without --sim, in real time, with a fake behind each real driver."""

import os
from dataclasses import replace
from unittest import mock

import pytest
from installation import driving, installed, rav4

from splatpilot.hardware.platforms import safety_mode
from splatpilot.runtime import config, on_road
from splatpilot.sim.replay.exact import replay_exactly
from splatpilot.sim.sources.own import OwnRoute

pytestmark = pytest.mark.real_time

SAFETY_MODE = 0xDC


def owner(panda, camera, steer):
    """Is sent each status line. Once the drive is under way, pulls both plugs, and stops it when it has recovered."""
    for _ in range(2):
        while "90 km/h" not in (yield):
            pass
    panda.unplug()
    camera.unplug()
    while " 0 km/h" not in (yield):
        pass
    camera.plug_in()
    panda.plug_in()
    while "90 km/h" not in (yield) or camera.state.autofocus or camera.state.taken < 10:
        pass
    assert panda.relay_open == steer
    raise KeyboardInterrupt


@pytest.mark.parametrize("steer", [False, True])
def test_a_drive_outlives_unplugging_and_transmits_only_if_told_to(tmp_path, steer):
    with installed(tmp_path) as rig, driving(rav4(200), rig.panda), mock.patch.dict(os.environ, rig.env):
        rig.settings.write_text(rig.settings.read_text() + "assist.steer = true" * steer)
        next(script := owner(rig.panda, rig.camera, steer))
        summary = on_road.drive(replace(config.load(None), screen_port=None), 120, script.send)

    assert (summary["mode"], summary["interrupted"]) == ("steering" if steer else "shadow", True)
    assert 0 < summary["distance_m"] < 25 * summary["seconds"]
    assert summary["provider"]  # so pictures reached the model
    route = OwnRoute(summary["route"])
    assert (route.path.parent, route.header.setup.may_steer) == (tmp_path / "state/splatpilot/routes", steer)
    assert replay_exactly(route, from_plans=True)["identical"]
    modes = [write[1:] for write in rig.panda.writes if write[0] == SAFETY_MODE]
    assert set(modes) - {(0, 0)} == ({safety_mode("TOYOTA_RAV4")} if steer else set())
    assert modes[-1] == (0, 0)
    assert (bool(rig.panda.transmitted), rig.panda.refused) == (steer, [])


def test_a_missing_panda_ends_the_drive_with_one_line(splatpilot, tmp_path):
    with installed(tmp_path) as rig:
        rig.panda.unplug()
        result = splatpilot("drive", "--screen-port", 0, env=rig.env)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == "splatpilot: no panda is plugged in: check its USB cable"
    assert "Traceback" not in result.stderr
    assert not (tmp_path / "state").exists()  # or a service that keeps failing would push good routes out
