"""The real nodes steering each virtual car through opendbc's safety code, on simulated time and with no pictures."""

import numpy as np
import pytest

from splatpilot.runtime.messages import Assist
from splatpilot.sim.car.driver import Deed
from splatpilot.sim.car.vehicle import MAKES
from splatpilot.sim.rig import Rig, steady_path
from splatpilot.sim.roads import KINDS, generate_road

WEAKEST_SEED = 1  # less gain than opendbc says, and more friction and delay
STRONGEST_SEED = 0  # more of all three


@pytest.mark.parametrize(("platform", "speed"), list(zip(MAKES, (8, 36, 14, 30, 20, 11), strict=True)))
def test_each_car_takes_a_hard_bend_with_a_late_camera(platform, speed):
    rig = Rig(steady_path(speed, -1.5), platform, noise=1.0, camera_delay=0.13)
    record, truth = rig.run(9), rig.vehicle.truth
    assert record.steering[350:].all()
    assert truth.max_offset < 0.5
    assert truth.safety_blocked == 0


@pytest.mark.parametrize("kind", KINDS)
def test_the_weakest_rav4_holds_every_kind_of_road(kind):
    rig = Rig(generate_road(kind, 1, 25).path, seed=WEAKEST_SEED, noise=1.0)
    rig.run(25)
    truth = rig.vehicle.truth
    assert truth.engaged_s > 23
    assert (truth.departures, truth.safety_blocked) == (0, 0)
    assert truth.offset_seconds / truth.engaged_s < 0.2


@pytest.mark.parametrize(
    ("platform", "kmh", "delay"),
    [("TOYOTA_RAV4", 30, 0.2), ("TOYOTA_RAV4", 140, 0.1), ("NISSAN_XTRAIL", 60, 0.3)],
)
def test_engaging_off_centre_is_gentle_and_nothing_weaves(platform, kmh, delay):
    rig = Rig(steady_path(kmh / 3.6), platform, WEAKEST_SEED, steering_delay=delay)
    driver = rig.vehicle.driver
    rig.vehicle.shift(0.5)
    driver.eager, driver.let_go_s = False, 0.01
    driver.do(Deed.hands_off)
    assert rig.run(6).offset[-1] > 0.4  # the wind may have added to it
    driver.do(Deed.engage)
    record = rig.run(10)
    assert record.steering[10:].all()
    assert np.abs(np.diff(record.acceleration[::10])).max() * 10 < 1.5
    assert record.offset.min() > -0.1
    assert abs(record.offset[-1]) < 0.2
    assert record.acceleration[600:].std() < 0.08


@pytest.mark.parametrize("kmh", [30, 140])
def test_a_long_steering_delay_does_not_make_it_weave(kmh):
    record = Rig(steady_path(kmh / 3.6), steering_delay=0.4, noise=0.5).run(12)[400:]
    assert record.steering.all()
    assert record.acceleration.std() < 0.15


@pytest.mark.parametrize("kmh", [30, 140])
def test_a_strong_slow_motor_does_not_ring_in_a_hard_bend(kmh):
    record = Rig(steady_path(kmh / 3.6, 1.5, bend_at=2), seed=STRONGEST_SEED, noise=1.0).run(11)[700:]
    assert record.acceleration.std() < 0.3  # ringing gives about 1


def test_it_settles_in_the_middle_of_a_long_bend():
    record = Rig(steady_path(36, -1.5), seed=WEAKEST_SEED).run(20)
    assert abs(record.offset[-400:].mean()) < 0.1


@pytest.mark.parametrize(("platform", "speed"), [("TOYOTA_RAV4", 8), ("TOYOTA_RAV4", 25), ("NISSAN_XTRAIL", 25)])
def test_assist_takes_over_in_the_middle_of_a_hard_bend(platform, speed):
    rig = Rig(steady_path(speed, 1.5, bend_at=0.5), platform, WEAKEST_SEED)
    rig.vehicle.driver.eager = False
    assert not rig.run(4).steering.any()
    rig.vehicle.driver.do(Deed.engage)
    record = rig.run(5)
    assert record.steering[120:].all()
    assert np.abs(record.offset - record.offset[0]).max() < 0.5


@pytest.mark.parametrize("platform", MAKES)
def test_on_each_car_the_driver_wins_and_a_refusal_cancels_the_cruise_control(platform):
    rig = Rig(steady_path(12, 0.6, bend_at=-2), platform)
    driver, chassis, ecus = rig.vehicle.driver, rig.vehicle.chassis, rig.vehicle.ecus
    driver.eager = False
    rig.run(1.2)
    driver.do(Deed.engage)
    rig.run(1.5)
    assert chassis.motor_torque > 0.1
    for _ in range(3):
        driver.do(Deed.nudge_right)
        rig.run(0.2)
    assert rig.command.assist is Assist.overridden
    assert chassis.motor_torque == 0
    rig.run(0.7)
    assert chassis.motor_torque > 0.1

    driver.do(Deed.brake)
    assert not rig.run(0.7).steering[12:].any()  # the slowest car reports its brake at 10 Hz
    driver.do(Deed.open_door)
    rig.run(0.2)
    driver.do(Deed.engage)
    record = rig.run(0.6)
    assert record.cruise_on[0]
    assert not record.steering.any()
    assert (ecus.cruise_on, ecus.alarm, rig.vehicle.truth.safety_blocked) == (False, True, 0)


@pytest.mark.parametrize("platform", MAKES)
def test_on_each_car_a_nudge_never_seems_to_go_the_other_way(platform):
    rig, seen = Rig(steady_path(20), platform), set()
    rig.vehicle.driver.let_go_s = 0.01
    rig.run(1.1)
    rig.vehicle.driver.do(Deed.engage)
    for tick in range(180):
        if tick % 60 == 5:
            rig.vehicle.driver.do(Deed.nudge_left)
        rig.step()
        seen.add(rig.graph.newest["car_state"].body.driver_push)
    assert seen == {0, 1}


def test_without_the_correction_the_car_leaves_the_road_and_the_driver_rescues_it():
    rig = Rig(steady_path(25, 1.0, bend_at=2), alpha=0.0)
    record = rig.run(14)
    assert rig.vehicle.truth.departures >= 1
    assert 2 < np.abs(record.offset).max() < 4
    assert rig.vehicle.truth.safety_blocked == 0
