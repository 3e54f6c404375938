"""Makes a car follow a curvature, whether its steering takes a torque, an angle or the curvature itself."""

from abc import ABC, abstractmethod
from collections import deque
from typing import ClassVar

from splatpilot.hardware.car import CarState
from splatpilot.hardware.handling import Control, Handling
from splatpilot.runtime.correction import MIN_SPEED

TICK = 0.01  # s
MAX_ACCELERATION = 3.0  # m/s^2
MAX_JERK = 5.0  # m/s^3
LAG_S = 0.21  # beyond opendbc's delay: the model's run, the smoothing, and the rack's and tyres' lag
EASE_IN_S = 0.6  # from the curvature that the car has to the plan's, on taking over
SHORTFALL, SATURATED_S = 0.3, 0.5  # a car at its limit is saturated once it is this many m/s^2 short for this long


def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


def response_time(handling: Handling) -> float:
    """Seconds from a picture reaching the runtime until the car acts on its plan."""
    return handling.delay + LAG_S


class Controller(ABC):
    """Holds the plan to the limits on acceleration and jerk. A subclass finds the effort that follows it."""

    SMOOTHING_S: ClassVar[float]  # turns the plan's 20 Hz steps into a target that has a usable rate

    def __init__(self, handling: Handling) -> None:
        self._handling = handling
        self.rest(CarState(speed=0.0))

    @property
    def saturated(self) -> bool:
        """The plan has been asking for more than the car gives."""
        return self._short_s > SATURATED_S

    def rest(self, car: CarState) -> None:
        """Track the car while someone else steers, so that taking over causes no step."""
        self.curvature = self._target = self._taken_over = car.curvature
        self._eased = self._short_s = 0.0

    def step(self, wanted: float, car: CarState, authority: float = 1.0) -> float:
        """This tick's effort. As `authority` falls from 1 to 0, so does the force on the wheel."""
        to_acceleration = max(car.speed, MIN_SPEED) ** 2
        most = MAX_ACCELERATION / to_acceleration
        self._eased = min(self._eased + TICK / EASE_IN_S, 1.0)
        eased = clip(self._taken_over + self._eased * (clip(wanted, most) - self._taken_over), most)
        self.curvature += clip(eased - self.curvature, MAX_JERK * TICK / to_acceleration)
        rate = (self.curvature - self._target) / self.SMOOTHING_S
        self._target += rate * TICK

        effort = self._follow(self._target, rate, car, authority)
        short = (abs(wanted) - abs(car.curvature)) * to_acceleration > SHORTFALL
        at_limit = abs(wanted) > most or self._at_limit(car)
        self._short_s = self._short_s + TICK if short and at_limit and not car.driver_push else 0.0
        return effort

    @abstractmethod
    def _follow(self, target: float, rate: float, car: CarState, authority: float) -> float:
        """The effort for a curvature that changes at `rate`."""

    @abstractmethod
    def _at_limit(self, car: CarState) -> bool:
        """Whether the car is giving all that it will."""


class ServoController(Controller):
    """For a car that closes the loop itself, on a steering-wheel angle or a curvature."""

    SMOOTHING_S = 0.28
    LEAD_S, LEAD_PER_SPEED = 0.03, 0.01  # the faster a car goes, the further it lags behind its wheel

    def step(self, wanted: float, car: CarState, authority: float = 1.0) -> float:
        if car.driver_push:  # the servo has let go, and must start again from wherever the driver leaves the wheel
            self.rest(car)
        return super().step(wanted, car, authority)

    def _follow(self, target: float, rate: float, car: CarState, authority: float) -> float:
        # Undoing more than the smoothing would take the effort past the limits.
        ahead = target + rate * min(self.LEAD_S + self.LEAD_PER_SPEED * car.speed, self.SMOOTHING_S - TICK)
        curvature = car.curvature + authority * (ahead - car.curvature)  # asked to stay put, a servo makes no force
        by_angle = self._handling.control is Control.angle
        return curvature * self._handling.angle_per_curvature(car.speed) if by_angle else curvature

    def _at_limit(self, car: CarState) -> bool:
        """A servo does not say, so the sign is a wheel that stays well short of the target."""
        return (abs(self._target) - abs(car.curvature)) * car.speed**2 > SHORTFALL


class TorqueController(Controller):
    """Feedforward and friction, with PI feedback on where the wheel will be once the torque already sent has acted.

    The sum is in m/s^2. Terms per radian of steering wheel matter at low speed, where the wheel has far to go.
    """

    SMOOTHING_S = 0.21
    LEAD_S, LEAD_PER_RAD = 0.035, 0.15  # on the target's rate, against the rack's damping and stiction
    PROPORTIONAL, PROPORTIONAL_PER_RAD = 0.55, 4.0  # with more, a strong, slow motor rings in a hard bend
    INTEGRAL, INTEGRAL_PER_RAD = 1.6, 2.0  # 1/s
    MAX_INTEGRAL = 0.9  # m/s^2: friction, camber, and a motor that is weaker than opendbc says
    RACK_S, RACK_PER_RAD = 0.03, 0.65  # the lag from torque to wheel
    TRUST = 0.6  # in the predicted move, since friction swallows part of any change in torque
    LIMITED = 0.1  # the car's rate limit counts as binding when it holds back this share of full torque

    # Friction is met from the way that the target has been moving: meeting it from the error would weave.
    FRICTION_TRAVEL = 0.002  # rad of steering wheel over which that direction changes
    FRICTION_MET = 0.5

    def rest(self, car: CarState) -> None:
        super().rest(car)
        self._integral = self._direction = self._torque = 0.0
        self._undelayed = deque([0.0], maxlen=round(self._handling.delay / TICK) + 1)

    def _follow(self, target: float, rate: float, car: CarState, authority: float) -> float:
        handling, speed = self._handling, max(car.speed, MIN_SPEED)
        to_acceleration, to_angle = speed**2, handling.angle_per_curvature(speed)
        radians = to_angle / to_acceleration  # of steering wheel for each m/s^2

        error = (target - car.curvature) * to_acceleration - self._on_its_way(car.effort, radians)
        proportional = error * (self.PROPORTIONAL + self.PROPORTIONAL_PER_RAD * radians)
        limited = abs(self._torque - car.effort) > self.LIMITED or self._at_limit(car)
        limited |= abs(rate) * to_acceleration > MAX_JERK / 2  # no car keeps up with such a target
        learning = not limited or error * self._torque < 0
        if car.hands_on or car.driver_push:  # the error may be what the driver wants
            learning = error * self._integral < 0
        if learning:
            gain = self.INTEGRAL + self.INTEGRAL_PER_RAD * radians
            self._integral = clip(self._integral + gain * error * TICK, self.MAX_INTEGRAL)
        feedforward = (target + rate * (self.LEAD_S + self.LEAD_PER_RAD * radians)) * to_acceleration

        travel = rate * TICK * to_angle / self.FRICTION_TRAVEL
        self._direction = (self._direction + travel) / (1 + abs(travel))

        torque = (feedforward + proportional + self._integral) / handling.torque_gain + self._friction
        self._torque = authority * clip(torque, 1.0)
        return self._torque

    @property
    def _friction(self) -> float:
        return self._handling.friction * self.FRICTION_MET * self._direction

    def _on_its_way(self, sent: float, radians: float) -> float:
        """The m/s^2 that torque already sent has yet to add: a model rack with no delay, less its own past (Smith)."""
        handling, rack = self._handling, self._undelayed
        push = (sent - self._friction) * handling.torque_gain
        rack.append(rack[-1] + (push - rack[-1]) * TICK / (self.RACK_S + self.RACK_PER_RAD * radians))
        return self.TRUST * (rack[-1] - rack[0])

    def _at_limit(self, car: CarState) -> bool:
        return abs(self._torque) == 1


def controller_for(handling: Handling) -> Controller:
    return TorqueController(handling) if handling.control is Control.torque else ServoController(handling)
