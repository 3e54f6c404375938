import numpy as np
import pytest

from splatpilot.runtime.guidance import Guidance
from splatpilot.runtime.policy import Description, Estimate
from splatpilot.sim.view import COMMANDS, VIEW

DESCRIPTION = Description(view=VIEW, path_step_m=5, commands=COMMANDS, trained_by="nobody")


def estimate(offsets, heading=0.0):
    return Estimate(*map(np.array, (0.0, offsets, heading, [0.05] * len(COMMANDS), np.zeros(10), 0.0, 0.0)))


def way_back(speed, pause=0.0):
    """The offset every 5 m, from 0.5 m beside a straight path. The car stands for `pause` seconds after 5 m."""
    guidance, offset, heading, places = Guidance(DESCRIPTION, 1.0, 0.0), 0.5, 0.0, [(0.0, 0.5)]
    for step in range(round(20 * (30 / speed + pause))):
        moving = speed * (not 0 <= step / 20 - 5 / speed < pause)
        heading += guidance.step(estimate([offset] * len(COMMANDS), heading), moving, step / 20).curvature * moving / 20
        offset += heading * moving / 20
        places.append((places[-1][0] + moving / 20, offset))
    return np.interp([5, 10, 15, 25], *np.transpose(places))


@pytest.mark.parametrize(("speed", "pause"), [(1.0, 0.0), (2.5, 0.0), (2.5, 4.0)])
def test_a_car_that_crawls_or_waits_takes_the_path_of_one_at_18_kmh(speed, pause):
    assert way_back(speed, pause) == pytest.approx(way_back(5.0), abs=0.04)
    assert abs(way_back(speed, pause)[-1]) < 0.02


def test_in_a_turn_the_offset_is_from_that_commands_path():
    offsets = np.arange(len(COMMANDS)) / 10
    for command in ("follow", "turn_right", "pass_left"):
        assert (
            Guidance(DESCRIPTION, 1.0, 0.2).step(estimate(offsets), 5, 0, command).offset
            == offsets[COMMANDS.index(command)]
        )
