from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatpilot.runtime.correction import OMEGA, Corrector, Sighting
from splatpilot.runtime.tracker import MAX_PULL


def sighting(t, offset, drift=0.0, acceleration=None):
    return Sighting(t, offset, drift, 25.0, 0.05, acceleration)


def offsets(delay=0.2, rate=20, start=0.5, pull=0.0, bias=0.0, seconds=20, believed_delay=None, watched=0):
    """A point that slides sideways under the correction, sampled at 60 Hz.

    For the first `watched` seconds a driver holds it still, and its steering is then measured throughout.
    """
    corrector = Corrector(1.0, delay if believed_delay is None else believed_delay)
    steering = -pull if watched else 0.0
    offset, drift, history, pending = start, 0.0, [], deque([steering] * round(60 * delay))
    for tick in range(-60 * watched, 60 * seconds):
        if tick % (60 // rate) == 0:
            seen = sighting(tick / 60, offset, drift + bias, steering if watched else None)
            correction = corrector.step(seen, in_control=tick >= 0)
        pending.append(-correction if tick >= 0 else -pull)
        steering = pending.popleft()
        drift += (steering + pull) / 60
        offset += drift / 60
        history.append(offset)
    return np.array(history[60 * watched :])


def test_one_picture_gives_the_spring_formula():
    expected = OMEGA**2 * 0.4 + 2 * OMEGA * 0.2
    assert Corrector(1.0, 0.0).step(sighting(0.0, 0.4, 0.2), True) == pytest.approx(expected)


@pytest.mark.parametrize(("delay", "seconds"), [(0.0, 6), (0.2, 6), (0.5, 7)])
def test_an_offset_dies_away_without_overshoot(delay, seconds):
    history = offsets(delay)
    assert history.min() > -0.01
    assert np.abs(history[seconds * 60 :]).max() < 0.02


def test_a_long_delay_weaves_unless_it_is_predicted():
    assert np.abs(offsets(0.5, believed_delay=0.0)[6 * 60 :]).max() > 0.1


@pytest.mark.parametrize("pull", [-0.25, 0.1])
def test_a_steady_pull_leaves_no_offset(pull):
    assert np.abs(offsets(pull=pull)[8 * 60 :]).max() < 0.01


def test_a_camera_that_is_turned_a_little_leaves_no_offset():
    assert np.abs(offsets(bias=0.1, seconds=30)[25 * 60 :]).max() < 0.01


def test_the_rate_of_pictures_hardly_matters():
    assert np.abs(offsets(rate=10, pull=0.2) - offsets(rate=30, pull=0.2)).max() < 0.01


@pytest.mark.parametrize("delay", [0.3, 0.65])
@pytest.mark.parametrize("pull", [-0.28, 0.28])
def test_a_pull_that_the_driver_held_does_not_spoil_the_takeover(delay, pull):
    history = offsets(delay, pull=pull, watched=6)
    assert -0.02 < history.min() < history.max() < 0.52
    assert np.abs(np.diff(history[::6], 3)).max() * 1000 < 0.5  # m/s^3


def held(corrector, seconds, in_control, start=0.0):
    """The lasting part of the correction after sitting 0.5 m left."""
    for step in range(20 * seconds):
        corrector.step(sighting(start + step / 20, 0.5), in_control)
    corrector.step(sighting(start + seconds - 0.05, 0.5), False)
    return corrector._tracker.pull


def test_the_pull_is_bounded_and_rests_while_unmeasured_steering_is_someone_elses():
    assert held(Corrector(1, 0.2), 30, in_control=False) == pytest.approx(0, abs=1e-4)
    corrector = Corrector(1, 0.2)
    assert held(corrector, 30, in_control=True) == pytest.approx(MAX_PULL)
    assert held(corrector, 5, in_control=False, start=30) == pytest.approx(MAX_PULL, abs=1e-4)


def test_crossing_into_another_lane_teaches_nothing():
    corrector = Corrector(1, 0.0)
    for t in np.arange(0, 6.01, 0.05):
        correction = corrector.step(sighting(t, (0.6 * t + 1.8) % 3.6 - 1.8, 0.6, acceleration=0.0), False)
    assert correction == pytest.approx((2 * OMEGA + OMEGA**2 * 0.025) * 0.6, abs=0.01)  # half a period on


def test_a_covered_lens_teaches_nothing():
    corrector = Corrector(1, 0.2)
    for t in np.arange(0, 20, 0.05):
        corrector.step(Sighting(t, 0.3, 0.4, 25.0, 0.48, acceleration=0.5), False)
    assert corrector.step(sighting(20.0, 0.0), False) == pytest.approx(0, abs=1e-4)


def test_one_stray_picture_counts_for_little_and_for_less_if_the_policy_doubts_it():
    def answer(uncertainty):
        corrector = Corrector(1, 0.2)
        for t in np.arange(0, 3, 0.05):
            corrector.step(sighting(t, 0.0), True)
        return corrector.step(sighting(3.0, 0.5)._replace(uncertainty=uncertainty), True)

    assert 0 < answer(0.35) < answer(0.05) / 2 < OMEGA**2 * 0.5 / 3


@pytest.mark.parametrize("resumed", [3.0, 60.0])
def test_a_gap_or_time_running_backwards_forgets_the_past(resumed):
    corrector, seen = Corrector(1, 0.2), sighting(resumed, 0.1)
    held(corrector, 10, in_control=True)
    assert corrector.step(seen, True) == pytest.approx(Corrector(1, 0.2).step(seen, True))


SIDEWAYS = st.floats(-2, 2)


@given(st.lists(st.tuples(SIDEWAYS, SIDEWAYS, SIDEWAYS, st.floats(0, 0.7), st.booleans(), st.booleans()), max_size=40))
def test_it_is_symmetric_and_bounded(steps):
    plain, mirrored, t = Corrector(1, 0.3), Corrector(1, 0.3), 0.0
    for offset, drift, steering, elapsed, in_control, measured in steps:
        t += elapsed
        left, right = (
            corrector.step(sighting(t, side * offset, side * drift, side * steering if measured else None), in_control)
            for side, corrector in ((1, plain), (-1, mirrored))
        )
        assert left == -right
        assert abs(left) < 30


def test_taking_over_on_a_line_stays_gentle_when_the_other_lane_becomes_the_nearer():
    corrector = Corrector(1, 0.2)
    corrector.step(sighting(0.0, 1.75), False)
    asked = [corrector.step(sighting(step / 20, 1.75 if step < 4 else -1.8), True) for step in range(1, 10)]
    assert np.abs(asked).max() < 0.5


def test_taking_over_from_a_driver_starts_gently():
    corrector = Corrector(1, 0.2)
    assert corrector.step(sighting(0.0, 0.5), False) == pytest.approx(0.5 * OMEGA**2)
    asked = [corrector.step(sighting(step / 20, 0.5), True) for step in range(1, 30)]
    assert abs(asked[0]) < 1e-5 < asked[-1]
    assert np.abs(np.diff(asked)).max() * 20 < 1
