"""A replay on the driver's screen, through the command and in Chromium."""

import json
import re
import signal
import subprocess
import sys

import pytest
from made_route import MadeRoute, dazzled_policy
from playwright.sync_api import expect
from websockets import CloseCode, ConnectionClosed
from websockets.sync.client import connect

from splatpilot.sim.sources.own import save

pytestmark = pytest.mark.real_time

PATIENCE_S = 30
NAME = "<b>drive"
ROAD = "() => document.getElementById('road').getContext('2d').getImageData(5, 5, 1, 1).data[0]"


def test_it_is_marked_and_can_be_played_paused_and_sought(page, tmp_path):
    save(MadeRoute(20, lambda time: 10 * time, car_state={"speed": lambda time: 10 + time}), tmp_path / NAME)
    model = dazzled_policy(tmp_path / "a.onnx", 0)
    command = [sys.executable, "-m", "splatpilot", "replay", tmp_path / NAME, "--model", model, "--screen", "--json"]
    with subprocess.Popen([*command, "--from", "2"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        try:
            page.goto(url := re.search(r"http://\S+", run.stderr.readline())[0])
            clock, play = page.locator("#clock"), page.locator("#play")
            expect(page.locator("#replay-band")).to_contain_text(f"Replay{NAME}No car", use_inner_text=False)
            expect(page.locator("#replay-band")).to_be_visible()
            expect(clock).to_have_text("0:02.0 / 0:19.9")

            page.locator("#timeline").fill("10")
            expect(page.locator("#speed")).to_have_text("72")
            page.keyboard.press("ArrowRight")
            expect(page.locator("#speed")).to_have_text("90")
            assert page.evaluate(ROAD) == pytest.approx(150, abs=4)
            expect(clock).to_contain_text("0:15.0")

            play.click()
            expect(clock).not_to_contain_text("0:15.0")
            page.keyboard.press("Space")
            expect(play).to_have_accessible_name("Play")
            paused_at = clock.text_content()
            page.wait_for_timeout(300)
            assert clock.text_content() == paused_at

            page.locator("#timeline").fill("19.5")
            expect(clock).to_contain_text("0:19.5")
            play.click()
            expect(clock).to_contain_text("0:19.9 /")
            expect(play).to_have_accessible_name("Play")

            with connect(f"ws{url[4:]}/live", origin=url, proxy=None) as viewer:
                viewer.send("seek nan")
                with pytest.raises(ConnectionClosed) as closed:
                    viewer.recv(PATIENCE_S)
            assert closed.value.rcvd.code == CloseCode.POLICY_VIOLATION

            run.send_signal(signal.SIGINT)
            out, errors = run.communicate(timeout=PATIENCE_S)
        finally:
            run.kill()
    assert (run.returncode, errors, json.loads(out)["frames"] > 5) == (0, "", True)
    expect(page.locator("#lost")).to_contain_text("The replay has stopped")
