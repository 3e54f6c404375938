"""How a car answers its steering, as opendbc has it."""

from enum import StrEnum
from typing import Any, NamedTuple, Self

from opendbc.car.interfaces import get_torque_params
from opendbc.car.lateral import ISO_LATERAL_ACCEL

MIN_SPEED = 3.0  # m/s: tyre slip is undefined at rest


class Control(StrEnum):
    """What a car's steering takes as its effort. All are positive to the left."""

    torque = "torque"  # from -1 to 1
    angle = "angle"  # radians of steering wheel
    curvature = "curvature"  # 1/m


class Handling(NamedTuple):
    """A bicycle model and its steering motor. The axles' distances are from the centre of gravity."""

    mass: float  # kg
    inertia: float  # kg m^2
    front: float  # m
    rear: float  # m
    front_stiffness: float  # N/rad
    rear_stiffness: float  # N/rad
    steer_ratio: float
    control: Control
    torque_gain: float  # m/s^2 per full torque; like the friction, NaN unless torque is the control
    friction: float  # as a share of full torque
    delay: float  # s
    max_acceleration: float  # m/s^2: the hardest bend that opendbc has seen it hold

    @classmethod
    def from_params(cls, params: Any) -> Self:
        motor = get_torque_params()[params.carFingerprint]  # `params` has it only for cars that openpilot tunes so
        return cls(
            mass=params.mass,
            inertia=params.rotationalInertia,
            front=params.centerToFront,
            rear=params.wheelbase - params.centerToFront,
            front_stiffness=params.tireStiffnessFront,
            rear_stiffness=params.tireStiffnessRear,
            steer_ratio=params.steerRatio,
            control=Control.curvature if params.brand == "ford" else Control(str(params.steerControlType)),
            torque_gain=motor["LAT_ACCEL_FACTOR"],
            friction=motor["FRICTION"],
            delay=params.steerActuatorDelay,
            max_acceleration=min(params.maxLateralAccel, ISO_LATERAL_ACCEL),
        )

    def angle_per_curvature(self, speed: float) -> float:
        """Radians of steering wheel for each 1/m of a steady bend."""
        wheelbase = self.front + self.rear
        understeer = self.mass / wheelbase * (self.rear / self.front_stiffness - self.front / self.rear_stiffness)
        return self.steer_ratio * (wheelbase + understeer * speed**2)


class SideslipObserver:
    """Follows the angle from the car's nose to the way that a point on it moves.

    The steady-state formula would be simpler, but at motorway speed it runs ahead of the tyres and the car weaves.
    """

    def __init__(self, handling: Handling, ahead_of_rear_axle: float) -> None:
        self._handling, self._ahead = handling, ahead_of_rear_axle - handling.rear
        self.acceleration = 0.0  # m/s^2 that the tyres give
        self._sideways = self._yaw_rate = 0.0

    def step(self, steering_angle: float, speed: float, dt: float) -> float:
        car, speed = self._handling, max(speed, MIN_SPEED)
        front_slip = steering_angle / car.steer_ratio - (self._sideways + car.front * self._yaw_rate) / speed
        front_force = car.front_stiffness * front_slip
        rear_force = car.rear_stiffness * (car.rear * self._yaw_rate - self._sideways) / speed
        self.acceleration = (front_force + rear_force) / car.mass
        self._sideways += (self.acceleration - speed * self._yaw_rate) * dt
        self._yaw_rate += (car.front * front_force - car.rear * rear_force) / car.inertia * dt
        return (self._sideways + self._ahead * self._yaw_rate) / speed
