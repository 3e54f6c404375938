import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatpilot.runtime.album import Album


def ages(times, album):
    pasts = (album.past(np.array(time), time) for time in times)
    return [None if past is None else time - past for time, past in zip(times, pasts, strict=True)]


@given(st.floats(10, 30), st.integers(0, 100))
def test_the_past_picture_is_chosen_by_age_at_any_rate(rate, seed):
    times = np.random.default_rng(seed).uniform(0.8, 1.2, 60).cumsum() / rate
    found = ages(times, Album(0.5))
    assert found[0] is None
    late = [age for time, age in zip(times, found, strict=True) if time > times[0] + 0.5]
    assert late == pytest.approx([0.5] * len(late), abs=0.6 / rate)


@pytest.mark.parametrize("jump", [0.55, -0.05])
def test_a_gap_or_time_running_backwards_empties_it(jump):
    times = np.arange(20) / 20
    found = ages([*times, *(times + times[-1] + jump)], Album(0.5))
    assert (found[19], found[-1]) == pytest.approx((0.5, 0.5))
    assert found[20:27] == [None] * 7
