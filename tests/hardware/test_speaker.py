import time
from contextlib import closing

import numpy as np
import pytest
from fake_sound import FakeSoundCard

from splatpilot.hardware.speaker import RealSpeaker

pytestmark = pytest.mark.real_time


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def card(tmp_path, monkeypatch):
    with FakeSoundCard(tmp_path) as card:
        monkeypatch.setenv("ALSA_CONFIG_PATH", card.environment["ALSA_CONFIG_PATH"])
        yield card


def test_a_sound_arrives_sample_for_sample_and_replaces_the_one_before(card):
    ramp = np.arange(1, 2500, dtype=np.int16)
    with closing(RealSpeaker()) as speaker:
        assert not speaker.works()
        until(speaker.works)
        speaker.play(np.full(600 * 48_000, -7, np.int16))
        until(lambda: -7 in card.heard)
        speaker.play(ramp)
        until(lambda: ramp[-1] in card.heard and card.heard[-1] == 0)
    assert np.array_equal(card.heard[card.heard > 0], ramp)


def test_an_output_that_comes_late_or_stalls_is_noticed(card):
    card.unplug()
    with closing(RealSpeaker()) as speaker:
        until(lambda: "no output" in speaker.trouble)
        assert not speaker.works()
        card.plug_in()
        until(speaker.works)
        card.stalled = True
        until(lambda: not speaker.works())
        card.stalled = False
        until(speaker.works)


def test_an_output_that_leads_nowhere_does_not_count(card):
    card.configure("pcm.default { type null }")
    with closing(RealSpeaker()) as speaker:
        until(lambda: "throws samples away" in speaker.trouble)
        assert not speaker.works()


def test_the_default_output_is_not_used_in_place_of_a_named_one(card):
    with closing(RealSpeaker("USB Audio")) as speaker:
        until(lambda: "USB Audio" in speaker.trouble)
        assert not speaker.works()
