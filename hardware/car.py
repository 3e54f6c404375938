"""A car as the runtime sees it, through opendbc: CAN frames to state, and steering to CAN frames."""

import logging
import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from opendbc.car import DT_CTRL, structs
from opendbc.car.car_helpers import interfaces
from opendbc.car.carlog import carlog
from opendbc.car.honda.values import STEER_THRESHOLD as HONDA_PUSH
from opendbc.car.hyundai.values import CarControllerParams as HyundaiLimits

from splatpilot.hardware.devices import CanFrame
from splatpilot.hardware.handling import Control, Handling, SideslipObserver
from splatpilot.hardware.platforms import Equipment, car_params, standing_of

carlog.setLevel(logging.ERROR)  # it warns of every message not yet seen, which `can_valid` already says

LISTEN_TICKS = 100  # with traffic, before we know how this car is equipped
DRIVE = structs.CarState.GearShifter.drive
STANDSTILL = 0.3  # m/s
PUSH_TICKS = 20  # for which a push lasts: once assist gives way, the driver has no need to push as hard
TOUCH = 0.5  # the share of a push that shows a hand on the wheel
PUSH = {  # the driver's torque, in each make's own units, from which opendbc says that the driver steers
    "body": 1,
    "chrysler": 120,
    "ford": 1,
    "gm": 1,
    "honda": 1200,
    "mazda": 15,
    "nissan": 1,
    "psa": 5,
    "rivian": 1,
    "subaru": 80,
    "tesla": 1,
    "toyota": 100,
    "volkswagen": 80,
}


class CarState(NamedTuple):
    """Angles are in radians and positive to the left. The defaults describe a sound car with its cruise control off."""

    speed: float  # m/s
    steering_angle: float = 0.0  # at the steering wheel
    curvature: float = 0.0  # 1/m: what that angle gives on a level road
    sideslip: float = 0.0  # from the car's nose to the direction in which the camera moves
    effort: float = 0.0  # what we last sent, after the car's limits
    can_valid: bool = True
    cruise_on: bool = False
    braking: bool = False
    driver_push: int = 0  # 1 while the driver steers left, -1 right, and 0 with hands light or off
    steering_fault: bool = False
    in_drive: bool = True  # in a forward gear
    door_open: bool = False
    belt_off: bool = False
    too_slow: bool = False  # for this car to steer
    blinker: int = 0  # 1 left, -1 right
    blind_left: bool = False  # the car's blind-spot monitor sees something
    blind_right: bool = False
    hands_on: bool = True  # a lighter touch than `driver_push`; resting hands show only now and then
    acceleration: float = math.nan  # m/s^2 sideways that the steering gives on a level road, with the tyres' lag

    def drift(self, heading: float) -> float:
        """The m/s at which it moves to the left of a path, when its nose points `heading` to the left of that."""
        return self.speed * (heading + self.sideslip)


def handling_of(platform: str, equipment: Equipment | None = None) -> Handling:
    return Handling.from_params(car_params(platform, equipment))


class Car:
    """Call `read` and then `write` once every 10 ms: opendbc's filters and rate limits count calls, not time."""

    def __init__(self, platform: str, camera_ahead_m: float, equipment: Equipment | None = None) -> None:
        self.handling = handling_of(platform, equipment)
        self._platform, self._equipment = platform, equipment
        self._may_steer = standing_of(platform, equipment).may_steer
        self._sideslip = SideslipObserver(self.handling, camera_ahead_m)
        self._interface = interfaces[platform](car_params(platform, equipment))
        self._touch = TOUCH * _push(self._interface.CP)
        self._listening, self._unsupported = LISTEN_TICKS, False
        self._heard: dict[tuple[int, int], CanFrame] = {}
        self._effort, self._push, self._unpushed = 0.0, 0, 0

    def read(self, frames: Sequence[CanFrame], now: float) -> CarState:
        if self._listening and frames:
            self._listen(frames, now)
        state = self._interface.update([(round(now * 1e9), frames)])
        speed, angle = state.vEgo, math.radians(state.steeringAngleDeg)
        pressed, torque, gear = state.steeringPressed, state.steeringTorque, state.gearShifter
        self._follow_push(pressed, torque)
        return CarState(
            speed=speed,
            steering_angle=angle,
            curvature=angle / self.handling.angle_per_curvature(speed),
            sideslip=self._sideslip.step(angle, speed, DT_CTRL),
            effort=self._effort,
            can_valid=state.canValid and not state.canTimeout and not self._listening,
            cruise_on=state.cruiseState.enabled,
            braking=state.brakePressed or state.regenBraking,
            driver_push=self._push,
            steering_fault=self._unsupported or _steering_refuses(state),
            in_drive=gear.raw == DRIVE or gear in self._interface.DRIVABLE_GEARS,
            door_open=state.doorOpen,
            belt_off=state.seatbeltUnlatched,
            too_slow=speed < max(self._interface.CP.minSteerSpeed, STANDSTILL),
            blinker=state.leftBlinker - state.rightBlinker,
            blind_left=state.leftBlindspot,
            blind_right=state.rightBlindspot,
            hands_on=pressed or abs(torque) > self._touch,
            acceleration=self._sideslip.acceleration,
        )

    def write(
        self, effort: float | None, now: float, *, ready: bool, cancel: bool, alarm: bool = False
    ) -> tuple[CanFrame, ...]:
        """This tick's frames. An effort of None lets go of the wheel; `ready` and `alarm` show on the cluster."""
        if not self._may_steer:
            return ()
        enabled, effort = effort is not None, self._give_way(effort)
        control = _control(enabled, effort is not None, ready, cancel, alarm).as_builder()
        field, scale = ACTUATORS[self.handling.control]
        if effort is not None:
            setattr(control.actuators, field, float(effort * scale))
        applied, frames = self._interface.apply(control.as_reader(), round(now * 1e9))
        self._effort = getattr(applied, field) / scale
        return tuple(CanFrame(*frame) for frame in frames)

    def _follow_push(self, pressed: bool, torque: float) -> None:
        """Some makes still say that the driver steers just after the torque has gone, when its sign is noise."""
        self._unpushed = 0 if pressed else min(self._unpushed + 1, PUSH_TICKS)
        if pressed and (abs(torque) > self._touch or not self._push):
            self._push = 1 if torque > 0 else -1
        elif not pressed and (self._unpushed == PUSH_TICKS or self.handling.control is not Control.torque):
            self._push = 0  # at once for a servo, which gives no help meanwhile

    def _give_way(self, effort: float | None) -> float | None:
        """Torque may help the driver, who then feels it take the load. A servo would resist any move, so it lets go."""
        if effort is None or not self._push:
            return effort
        if self.handling.control is Control.torque:
            return effort if effort * self._push > 0 else 0.0
        return None

    def _listen(self, frames: Sequence[CanFrame], now: float) -> None:
        """opendbc learns a car's options from the messages on its buses, and needs a new interface to read them."""
        self._heard |= {(frame.bus, frame.address): frame for frame in frames}
        self._listening -= 1
        self.equip(now)

    def equip(self, now: float) -> None:
        """Once it has listened for long enough, take the interface that fits what it heard."""
        if self._listening:
            return
        heard = list(self._heard.values())
        expected, params = self._interface.CP.to_dict(), car_params(self._platform, self._equipment, heard)
        # The panda is already in the mode for the car that we expected, and would misjudge any other.
        other_mode = params.to_dict()["safetyConfigs"] != expected["safetyConfigs"]
        self._unsupported = self._may_steer and (other_mode or params.dashcamOnly)
        if params.to_dict() != expected:
            self._interface = interfaces[self._platform](params)
            self._interface.update([])  # its first update only finds out which messages it reads
            self._interface.update([(round(now * 1e9), heard)])


ACTUATORS = {  # opendbc's field for each kind of effort, and its value for an effort of 1
    Control.torque: ("torque", 1.0),
    Control.angle: ("steeringAngleDeg", math.degrees(1)),
    Control.curvature: ("curvature", -1.0),
}


@cache
def _control(enabled: bool, steering: bool, ready: bool, cancel: bool, alarm: bool) -> Any:
    """All but the effort. Copying this is several times quicker than setting its fields in each tick."""
    control = structs.CarControl(enabled=enabled, latActive=steering)
    control.hudControl.lanesVisible = enabled
    control.hudControl.leftLaneVisible = control.hudControl.rightLaneVisible = ready
    control.hudControl.visualAlert = "steerRequired" if alarm else "none"
    control.cruiseControl.cancel = cancel
    return control.as_reader()


def _push(params: Any) -> float:
    if params.brand == "hyundai":
        return float(HyundaiLimits(params).STEER_THRESHOLD)
    return float(HONDA_PUSH.get(params.carFingerprint, PUSH[params.brand]))


def _steering_refuses(state: Any) -> bool:
    """A fault, a sensor that is not ready, or the car's own lane assist in the way."""
    fault = state.steerFaultTemporary or state.steerFaultPermanent or state.steeringDisengage
    return bool(fault or state.vehicleSensorsInvalid or state.invalidLkasSetting or state.stockLkas)
