"""The virtual car by itself, spoken to in frames that these tests pack."""

import math

import numpy as np
import pytest
from opendbc.can import CANPacker
from opendbc.car.car_helpers import interfaces
from opendbc.car.vehicle_model import VehicleModel

from splatpilot.hardware.car import Car, CarState
from splatpilot.hardware.devices import CanFrame
from splatpilot.sim.car import chassis as physics
from splatpilot.sim.car.chassis import Chassis
from splatpilot.sim.car.driver import Action, Deed
from splatpilot.sim.car.ecus import Ecus
from splatpilot.sim.car.safety import Safety, compiled_safety
from splatpilot.sim.car.toyota import RAV4
from splatpilot.sim.car.vehicle import MAKES, Vehicle
from splatpilot.sim.drive_world import install
from splatpilot.sim.rig import steady_path

PARAMS = interfaces["TOYOTA_RAV4"].get_non_essential_params("TOYOTA_RAV4")


def held(torque, speed=20.0, roll=0.0, seconds=6.0):
    chassis = Chassis(PARAMS, 1.8, np.random.default_rng(0))
    for tick in range(round(seconds * 100)):
        chassis.step(torque * min(tick / 300, 1), 0.0, speed, roll, 0.0)
    return chassis


def steer(packer, torque):
    signals = {"STEER_TORQUE_CMD": torque, "STEER_REQUEST": 1, "SET_ME_1": 1}
    return [CanFrame(*packer.make_can_msg("STEERING_LKA", 0, signals))]


def cruise(packer, on):
    return [CanFrame(*packer.make_can_msg("PCM_CRUISE", 0, {"CRUISE_ACTIVE": on, "GAS_RELEASED": 1}))]


def test_gain_friction_and_delay_are_each_15_percent_off_either_way():
    nominal = (2.0857, 0.1334 * 2.0857, 0.12)
    cars = [Chassis(PARAMS, 1.8, np.random.default_rng(seed)) for seed in range(40)]
    shares = {tuple(np.round(np.divide((car.gain, car.friction, car.delay), nominal), 2)) for car in cars}
    assert len(shares) == 8
    assert {share for triple in shares for share in triple} == {0.85, 1.15}


def test_a_nominal_car_turns_as_opendbc_says(monkeypatch):
    monkeypatch.setattr(physics, "MISMATCH", 0.0)
    monkeypatch.setattr(physics, "TYRE_MISMATCH", 0.0)
    chassis = held(1.0)
    assert chassis.acceleration == pytest.approx(PARAMS.maxLateralAccel, rel=0.05)
    assert chassis.yaw_rate == pytest.approx(VehicleModel(PARAMS).yaw_rate(chassis.wheel_angle, 20.0, 0.0), rel=0.01)
    assert chassis.y > 0


def test_friction_swallows_a_small_torque():
    chassis = held(0.08)
    assert 0 < chassis.acceleration < 0.3 * 0.08 * chassis.gain


def test_the_wheel_moves_only_after_the_delay():
    chassis, ticks = Chassis(PARAMS, 1.8, np.random.default_rng(0)), 0
    while chassis.wheel_angle == 0:
        chassis.step(1.0, 0.0, 20.0, 0.0, 0.0)
        ticks += 1
    assert (ticks - 1) / 100 == pytest.approx(chassis.delay, abs=0.005)


def test_camber_pulls_the_car_downhill():
    assert held(0.0, roll=0.03).y < -0.5


def test_the_steering_ecu_ignores_a_bad_checksum_and_faults_when_starved():
    ecus, packer = Ecus(RAV4, np.random.default_rng(0)), CANPacker(RAV4.dbc)
    ecus.listen(steer(packer, 150), Action(), 0.01)
    ecus.listen([frame._replace(data=frame.data[:-1] + b"\0") for frame in steer(packer, 300)], Action(), 0.02)
    assert ecus.effort == 0.1
    ecus.listen([], Action(), 0.2)
    assert ecus.effort is None
    ecus.listen([], Action(), 1.0)
    ecus.listen(steer(packer, 150), Action(), 1.01)
    assert ecus.effort is None


def test_the_safety_code_refuses_and_counts():
    safety, packer = Safety(compiled_safety(), PARAMS), CANPacker(RAV4.dbc)
    assert not safety.admit(steer(packer, 10), 0.01)  # cruise is off
    safety.watch(cruise(packer, True), 0.02)
    assert safety.admit(steer(packer, 15), 0.03)
    assert not safety.admit(steer(packer, 31), 0.04)  # too quick a rise
    assert safety.blocked == 2
    assert not Safety(compiled_safety(), PARAMS).admit(steer(packer, 10), 0.05), "each car has its own state"

    safety.watch(cruise(packer, False), 0.1)
    assert not safety.admit(steer(packer, 10), 0.12)
    assert safety.blocked == 2, "that frame was in flight"
    assert not safety.admit(steer(packer, 10), 0.13)
    assert safety.blocked == 3


def test_a_servo_holds_the_angle_that_it_is_asked_for_and_lets_go():
    chassis = Chassis(
        interfaces["NISSAN_XTRAIL"].get_non_essential_params("NISSAN_XTRAIL"), 1.8, np.random.default_rng(0)
    )
    for request, angle in ((0.15, 0.15), (None, 0.0)):
        for _ in range(300):
            chassis.step(request, 0.0, 25.0, 0.0, 0.0)
        assert chassis.wheel_angle == pytest.approx(angle, abs=0.002 if request else 0.04)


@pytest.mark.parametrize("platform", MAKES)
def test_opendbc_reads_what_happens_in_each_car(platform):
    vehicle, car = Vehicle(platform, steady_path(20, 1.0, bend_at=-2), 1.8, 0), Car(platform, 1.8)

    def after(seconds, *deeds):
        for deed in deeds:
            vehicle.driver.do(deed)
        return [car.read(vehicle.step([]), vehicle.truth.time) for _ in range(round(100 * seconds))][-1]

    state = after(1.2)
    assert (state.speed, state.steering_angle) == pytest.approx((20, vehicle.chassis.wheel_angle), rel=0.02)
    motion = dict.fromkeys(("speed", "steering_angle", "curvature", "sideslip", "acceleration"), 0)
    assert state._replace(**motion) == CarState(**motion, driver_push=1)

    state = after(0.15, Deed.blinker_right, Deed.open_door, Deed.unbuckle, Deed.neutral, Deed.blind_left, Deed.engage)
    assert (state.blinker, state.door_open, state.belt_off, state.in_drive) == (-1, True, True, False)
    assert (state.blind_left, state.blind_right) == (platform in ("TOYOTA_COROLLA_TSS2", "HYUNDAI_SONATA"), False)
    assert (state.cruise_on, vehicle.controls_allowed) == (True, True)

    vehicle.ecus.fail_steering()
    state = after(0.15, Deed.brake)
    assert (state.braking, state.cruise_on, vehicle.controls_allowed) == (True, False, False)
    assert state.steering_fault == (platform != "NISSAN_XTRAIL")


@pytest.mark.parametrize("platform", ["TOYOTA_RAV4", "NISSAN_XTRAIL"])
@pytest.mark.parametrize("hands", [Deed.hands_on, Deed.hands_off])
def test_resting_hands_are_felt_but_do_not_count_as_steering(platform, hands):
    vehicle, car = Vehicle(platform, steady_path(20), 1.8, 0), Car(platform, 1.8)
    vehicle.driver.do(hands)
    vehicle.driver.do(Deed.engage)
    states = [car.read(vehicle.step([]), vehicle.truth.time) for _ in range(420)][120:]
    assert any(state.hands_on for state in states) == (hands is Deed.hands_on)
    assert not any(state.driver_push for state in states)


def test_the_seed_chooses_the_camera():
    cameras = [install("TOYOTA_RAV4", seed).camera for seed in range(50)]
    assert cameras[3] == install("TOYOTA_RAV4", 3).camera
    fields_of_view = [math.degrees(2 * math.atan(camera.cx / camera.fx)) for camera in cameras]
    assert 55 <= min(fields_of_view) < 60 < 95 < max(fields_of_view) <= 100
    assert all(1.1 <= camera.height_m <= 1.7 and camera.pitch and camera.yaw and camera.roll for camera in cameras)
