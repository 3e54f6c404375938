"""What the pilot makes of one picture."""

from dataclasses import dataclass

from splatpilot.calib.arrays import Floats


@dataclass(frozen=True)
class Plan:
    """What to drive. Everything is positive to the left, and NaN throughout if the network gave any NaN."""

    curvature: float  # 1/m: steer - alpha * correction
    steer: float  # 1/m
    correction: float  # 1/m
    offset: float  # m from where a human would drive
    heading: float  # rad from the way a human would head
    uncertainty: float  # m: the expected error of `offset`
    path: Floats  # [K, 2] m: where the car is planned to go, in the vehicle frame
    change: str = ""  # how a lane change stands: "changing", "done", "abandoned" or "no lane"
    acceleration: float = 0.0  # m/s^2 that the policy would ask of the pedals; 0 until it has seen enough to tell
    danger: float = 0.0  # the odds that a driver who holds their speed hits something within 4 s; 0 likewise
