import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splatpilot.hardware.car import CarState, handling_of
from splatpilot.runtime.lateral import controller_for

TORQUE, ANGLE, CURVATURE = map(handling_of, ("TOYOTA_RAV4", "NISSAN_XTRAIL", "FORD_F_150_MK14"))
each_control = pytest.mark.parametrize("handling", [TORQUE, ANGLE, CURVATURE], ids=lambda handling: handling.control)


def hold(controller, wanted, car, seconds, authority=1.0, hands_on=False):
    """The last effort, on a car that does not move."""
    for _ in range(round(100 * seconds)):
        car = car._replace(effort=controller.step(wanted, car._replace(hands_on=hands_on), authority))
    return car.effort


@each_control
@given(st.floats(5, 45), st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_any_plan_is_held_to_the_limits_on_acceleration_and_jerk(handling, speed, plans):
    controller, before = controller_for(handling), 0.0
    most = {"torque": 1, "angle": 3 / speed**2 * handling.angle_per_curvature(speed), "curvature": 3 / speed**2}
    for wanted in plans:
        for _ in range(80):
            assert abs(controller.step(wanted, CarState(speed))) <= most[handling.control] + 1e-9
            acceleration = controller.curvature * speed**2
            assert abs(acceleration) <= 3 + 1e-9
            assert abs(acceleration - before) <= 5 * 0.01 + 1e-9
            before = acceleration


@pytest.mark.parametrize("speed", [5.0, 20.0, 45.0])
def test_the_effort_of_a_servo_keeps_to_the_jerk_limit_too(speed):
    controller = controller_for(CURVATURE)
    efforts = [controller.step((-1) ** (tick // 90), CarState(speed)) for tick in range(400)]
    assert np.abs(np.diff(efforts)).max() * speed**2 * 100 <= 5 + 1e-9


def test_a_servo_is_asked_for_the_plan_in_its_own_units():
    car = CarState(20.0, curvature=0.002)
    assert hold(controller_for(CURVATURE), 0.002, car, 4) == pytest.approx(0.002, rel=1e-3)
    assert hold(controller_for(ANGLE), 0.002, car, 4) == pytest.approx(0.002 * ANGLE.angle_per_curvature(20), rel=1e-3)


def test_with_no_authority_there_is_no_force_on_the_wheel():
    car = CarState(20.0, curvature=0.001)
    assert hold(controller_for(TORQUE), 0.003, car, 1, authority=0.0) == 0
    assert hold(controller_for(CURVATURE), 0.003, car, 1, authority=0.0) == 0.001


def test_a_long_time_at_full_torque_winds_nothing_up():
    controller = controller_for(TORQUE)
    assert hold(controller, 0.005, CarState(20.0, curvature=0.002), 30) == 1
    assert abs(hold(controller, 0.0, CarState(20.0), 3)) < 0.2


def test_it_does_not_push_ever_harder_against_a_hand_on_the_wheel():
    held, free = (controller_for(TORQUE) for _ in range(2))
    car = CarState(20.0, curvature=0.0005)
    assert hold(held, 0.0, car, 3, hands_on=True) == pytest.approx(hold(held, 0.0, car, 10, hands_on=True), abs=1e-3)
    assert hold(free, 0.0, car, 13) < 3 * hold(held, 0.0, car, 1, hands_on=True) < 0


@each_control
def test_it_is_saturated_only_once_the_car_has_fallen_short_for_a_while(handling):
    controller, car = controller_for(handling), CarState(20.0, curvature=0.004)
    controller.rest(car)
    hold(controller, 0.004, car, 2)
    hold(controller, 0.007, car, 0.4)
    assert not controller.saturated
    hold(controller, 0.007, car, 1)
    assert controller.saturated
    hold(controller, 0.007, car._replace(driver_push=1), 0.01)
    assert not controller.saturated


@each_control
def test_it_takes_over_from_the_curvature_that_the_car_has(handling):
    controller, car = controller_for(handling), CarState(20.0, curvature=0.003)
    controller.rest(car)
    assert controller.step(0.0, car) > 0
    assert controller.curvature == pytest.approx(0.003, rel=0.02)


def test_torque_that_is_still_on_its_way_is_not_asked_for_twice():
    prompt, late = (controller_for(TORQUE._replace(delay=delay)) for delay in (0.0, 0.4))
    assert hold(late, 0.001, CarState(20.0), 0.6) < 0.8 * hold(prompt, 0.001, CarState(20.0), 0.6)
