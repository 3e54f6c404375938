import json
import shutil
from types import SimpleNamespace

import pytest
from fake_panda import fake_usb
from installation import installed

from splatpilot.runtime import doctor
from splatpilot.runtime.config import Config
from splatpilot.runtime.doctor import Verdict

pytestmark = pytest.mark.real_time


def test_a_sound_installation_passes_and_the_panda_is_left_alone(splatpilot, tmp_path):
    with installed(tmp_path) as rig:
        result = splatpilot("doctor", "--json", env=rig.env)
    checks = json.loads(result.stdout)["checks"]
    assert {checks[name]["verdict"] for name in ("settings", "car", "mount", "adapter", "sound", "gpu")} == {"ok"}
    assert checks["car"]["found"] == "TOYOTA_RAV4, in shadow mode"
    assert "mjpeg 320x180" in checks["camera"]["found"]  # its verdict depends on the rate, and so on the load here
    assert "red panda" in checks["adapter"]["found"]
    assert "d9ed70b8" in checks["adapter"]["found"]
    assert rig.card.heard.max() > 10_000
    assert rig.panda.writes == []


def test_each_missing_part_comes_with_its_fix(splatpilot, tmp_path):
    with installed(tmp_path) as rig:
        rig.settings.write_text(f'format = 1\ncamera.device = "{tmp_path}/absent"')
        rig.panda.versions = bytes(8)
        rig.card.unplug()
        (tmp_path / "state").write_text("a file")
        result = splatpilot("doctor", env=rig.env)
    lines = result.stdout.splitlines()
    for verdict, name, fix in [
        ("failed", "car", "car identify"),
        ("warning", "mount", "camera.fov_deg"),
        ("failed", "camera", "plug the camera in"),
        ("failed", "adapter", "flash the firmware at commit d9ed70b8"),
        ("failed", "sound", "plug a speaker in"),
        ("failed", "permissions", "folder that you may write in"),
    ]:
        index = [line.split()[:2] for line in lines].index([verdict, name])
        assert fix in lines[index + 1].partition("fix: ")[2]
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)


def test_with_bad_settings_no_device_is_tried(tmp_path):
    (tmp_path / "settings.toml").write_text("format = 1\n[camera]\nfps = 30")
    [(name, finding)] = doctor.examine(tmp_path / "settings.toml")
    assert (name, finding.verdict) == ("settings", Verdict.failed)
    assert "camera.fps: unknown key" in finding.found


@pytest.mark.parametrize(("lacking", "fix"), [("harness", "OBD-C"), ("ignition", "turn the car on")])
def test_a_panda_that_is_not_in_a_running_car_gets_a_warning(lacking, fix):
    with fake_usb() as hub:
        setattr(hub.devices[0], lacking, 0)
        finding = doctor.check_panda(Config(format=1))
    assert (finding.verdict, fix in finding.fix) == (Verdict.warning, True)


@pytest.mark.parametrize(("megabytes", "verdict"), [(64, Verdict.failed), (500, Verdict.warning), (5000, Verdict.ok)])
def test_free_space_is_judged(monkeypatch, megabytes, verdict):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=megabytes * 1e6))
    assert doctor.check_disk(Config(format=1)).verdict is verdict
