import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatpilot.runtime.lane_change import DURATION, Glide, LaneChanger, Reading

WIDTH = 3.6


def readings(y, lane_on_left=True, flips_at=0.72):
    """What the policy says `y` m left of a lane's middle: nonsense wherever training gives it no label."""
    share = y / WIDTH
    nearest = y - WIDTH * round(share) if abs(share - round(share)) < 0.4 or flips_at < 0.72 else 9.0
    left = y - WIDTH * (math.floor(share - flips_at) + 2)
    return {"follow": Reading(nearest, 0.05), "change_left": Reading(left, 0.1 if lane_on_left else 0.9)}


def drive(held_for, lapse=math.nan, gap=math.nan, blind=math.nan, **road):
    """A car that follows the glide perfectly. Returns where it was, and the states that it went through."""
    changer, y, places, states = LaneChanger(delay=0.2), 0.0, [], []
    for t in np.arange(0, 14, 0.05):
        drift = (places[-1] - places[-2]) / 0.05 if len(places) > 1 else 0.0
        command = "change_left" if t < held_for and not abs(t - lapse) < 0.05 else "follow"
        seen = dict.fromkeys(readings(y), Reading(-1.0, 0.9)) if abs(t - blind) < 0.2 else readings(y, **road)
        if abs(t - gap) < 0.05:
            changer.interrupt()
        offset, _ = changer.step(command, seen, drift, t, True)
        y += (float(changer.glide.at(t + 0.05)) if changer.glide else 0.0) - offset
        places.append(y)
        if [changer.state] != states[-1:]:
            states.append(changer.state)
    return np.array(places), states


@given(st.floats(-4, 4), st.floats(-1, 1))
def test_a_glide_starts_where_the_car_is_and_ends_at_rest(offset, drift):
    glide = Glide(10.0, offset, drift)
    assert [glide.at(10.0, n) for n in range(3)] == pytest.approx([offset, drift, 0], abs=1e-9)
    assert [glide.at(11 + DURATION, n) for n in range(3)] == pytest.approx([0, 0, 0], abs=1e-9)


def test_a_held_command_makes_one_change():
    places, states = drive(held_for=12)
    assert places[-1] == pytest.approx(WIDTH)
    assert states == ["changing", "done", ""]


@given(st.floats(0.1, 7))
def test_a_dropped_command_ends_smoothly_in_one_lane_or_the_other(held_for):
    places, _ = drive(held_for)
    ends = [0] if held_for < 1.8 else [WIDTH] if held_for > 2.3 else [0, WIDTH]
    assert min(abs(places[-1] - end) for end in ends) < 1e-6
    assert np.abs(np.diff(places, 2)).max() / 0.05**2 < 2


@given(st.floats(0.05, 0.7))
def test_a_policy_that_looks_to_the_next_lane_too_soon_never_crosses_two(flips_at):
    places, _ = drive(held_for=14, flips_at=flips_at)
    assert places.max() < WIDTH + 0.5  # the tyres stay inside the new lane
    assert places[-1] == pytest.approx(WIDTH * round(places[-1] / WIDTH), abs=1e-6)


@pytest.mark.parametrize(("gap", "lanes", "state"), [(1.0, 0, "abandoned"), (4.5, 1, "abandoned"), (7.0, 1, "done")])
def test_a_gap_in_the_pictures_does_not_begin_a_second_change(gap, lanes, state):
    places, states = drive(held_for=14, gap=gap)
    assert (places[-1], states) == (pytest.approx(lanes * WIDTH), ["changing", state])


def test_a_command_that_lapses_is_not_reported_done():
    places, states = drive(held_for=14, lapse=0.5)
    assert (places[-1], states) == (pytest.approx(0, abs=1e-6), ["changing", "abandoned"])


def test_a_blind_moment_leaves_the_glide_alone():
    assert drive(held_for=14, blind=2.4)[0] == pytest.approx(drive(held_for=14)[0])


def test_no_change_begins_where_the_policy_sees_no_lane():
    places, states = drive(held_for=5, lane_on_left=False)
    assert not places.any()
    assert states == ["", "no lane", ""]


@pytest.mark.parametrize(("seen_from", "state"), [(0.8, "changing"), (1.2, "no lane")])
def test_it_looks_for_the_lane_for_a_moment_and_never_starts_later(seen_from, state):
    changer = LaneChanger(delay=0.2)
    for t in np.arange(0, 1.5, 0.05):
        changer.step("change_left", readings(0, lane_on_left=t > seen_from), 0, t, True)
    assert changer.state == state


def test_a_driver_who_takes_over_and_drops_the_command_ends_the_change():
    changer = LaneChanger(delay=0.2)
    changer.step("change_left", readings(0), 0, 0.0, True)
    changer.step("follow", readings(0.3), 0, 0.05, False)
    assert (changer.state, changer.glide) == ("", None)
