"""Pictures in, curvature out: `steer - alpha * correction`."""

from dataclasses import dataclass
from math import isfinite, nan
from pathlib import Path

import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.calib.warp import Warp
from splatpilot.runtime.correction import MIN_SPEED, Corrector, Sighting
from splatpilot.runtime.lane_change import LaneChanger, Reading
from splatpilot.runtime.policy import Policy

MIN_COVERAGE = 0.2  # of the policy's view; it was trained on 0.3 and up
STEER_LEAD = 0.17  # s: steer is the arc to a point 0.5 s ahead, which has the road's curvature at a third of that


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


class Pilot:
    """Drives from one camera. `delay` is the time in seconds from a picture to the wheels acting on it."""

    def __init__(
        self,
        camera: Camera,
        model: str | Path | Policy | None = None,
        *,
        alpha: float = 1.0,
        delay: float = 0.2,
        provider: str = "auto",
    ) -> None:
        if not 0 <= alpha <= 2:
            raise InputError(f"alpha must be from 0 to 2, not {alpha}")
        if not 0 <= delay <= 1:
            raise InputError(f"delay must be from 0 to 1 s, not {delay}")
        self.alpha, self.delay = alpha, delay
        self.policy = model if isinstance(model, Policy) else Policy(model, provider)
        self.warp = Warp(camera, self.policy.description.view)
        if self.warp.coverage < MIN_COVERAGE:
            raise InputError(
                f"the camera sees only {self.warp.coverage:.0%} of the policy's view: check its angles and focal length"
            )
        self._corrector, self._changer = Corrector(alpha, delay), LaneChanger(delay)

    @property
    def provider(self) -> str:
        """Where the network really runs: tensorrt, cuda or cpu."""
        return self.policy.provider

    def step(
        self,
        rgb: Pixels,
        speed: float,
        t: float,
        command: str = "follow",
        in_control: bool = True,
        *,
        sideslip: float = 0.0,
        acceleration: float | None = None,
    ) -> Plan:
        """Plan from a picture taken at `t` seconds and `speed` m/s.

        `sideslip` is the angle from the car's nose to the direction in which the camera moves, in radians.
        `acceleration` is the sideways one that the steering wheel's angle gives on a level road, in m/s^2.
        """
        return self.step_view(
            self.warp(rgb), speed, t, command, in_control, sideslip=sideslip, acceleration=acceleration
        )

    def step_view(
        self,
        view: Pixels,
        speed: float,
        t: float,
        command: str = "follow",
        in_control: bool = True,
        *,
        sideslip: float = 0.0,
        acceleration: float | None = None,
    ) -> Plan:
        """As `step`, for a picture that has been through `warp`."""
        description = self.policy.description
        if command not in description.commands:
            raise InputError(f"this policy knows no command {command!r}, only {', '.join(description.commands)}")
        speed, t, sideslip = float(speed), float(t), float(sideslip)  # NumPy's small types would overflow
        if not isfinite(speed + t + sideslip):
            raise InputError(f"speed, time and sideslip must be finite, not {speed}, {t} and {sideslip}")
        if acceleration is not None and not isfinite(acceleration := float(acceleration)):
            raise InputError(f"acceleration must be finite or None, not {acceleration}")

        speed = max(speed, MIN_SPEED)
        outputs = [output[0] for output in self.policy(view[None], np.array([speed]))]
        steer, offsets, heading, uncertainties, bend = (output.tolist() for output in outputs)
        if not np.isfinite(np.hstack(outputs)).all():
            return Plan(nan, nan, nan, nan, nan, nan, np.full((len(bend) + 1, 2), nan))
        if self._corrector.is_gap(t):
            self._changer.interrupt()

        drift = speed * (heading + sideslip)
        readings = dict(zip(description.commands, map(Reading, offsets, uncertainties), strict=True))
        offset, uncertainty = self._changer.step(command, readings, drift, t, in_control)

        beyond_bend = None if acceleration is None or speed == MIN_SPEED else acceleration - steer * speed**2
        seen, glide = Sighting(t, offset, drift, speed, uncertainty, beyond_bend), self._changer.glide
        correction = self._corrector.step(seen, in_control, glide) / speed**2

        step = description.path_step_m
        path = _path_ahead(
            bend, step, self._corrector.offsets_after(t, np.arange(len(bend) + 1) * step / speed), heading
        )
        if glide:
            offset, heading = offset - float(glide.at(t)), heading - float(glide.at(t, 1)) / speed
            uncertainty = min(uncertainties)  # on a line, the road is clear if either lane is
        steer += _tightening(bend, step, speed, self.delay)
        curvature = steer - self.alpha * correction
        return Plan(curvature, steer, correction, offset, heading, uncertainty, path, self._changer.state.value)


def _tightening(bend: list[float], step: float, speed: float, delay: float) -> float:
    """The curvature that the road gains between where steer looks and where the car will be after the delay."""
    ahead = speed * np.array([STEER_LEAD, max(delay, STEER_LEAD)])
    here, there = np.interp(ahead, (np.arange(len(bend)) + 0.5) * step, np.diff(bend, prepend=0.0) / step)
    return float(there - here)


def _path_ahead(bend: list[float], step: float, offsets: Floats, heading: float) -> Floats:
    """Points at `offsets` from the human's path, in the frame of a car that is at the first of them."""
    directions = np.array([0.0, *bend])
    chords = np.exp(0.5j * (directions[:-1] + directions[1:])) * step
    points = np.concatenate([[0], chords.cumsum()]) + 1j * offsets * np.exp(1j * directions)
    points = (points - points[0]) * np.exp(-1j * heading)
    return np.column_stack([points.real, points.imag])
