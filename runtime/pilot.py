"""Pictures in, curvature out: `steer - alpha * correction`."""

from math import isfinite
from pathlib import Path

import numpy as np

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.calib.warp import Warp
from splatpilot.runtime.album import Album
from splatpilot.runtime.guidance import Guidance
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.policy import Estimate, Policy

AHEAD = 0.6  # the slope of 31 degrees to either side, beyond which a view says little of the lane
MIN_COVERAGE = 0.2  # of that part of the policy's view; it was trained on 0.3 and up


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
        description = self.policy.description
        self.warp = Warp(camera, description.view)
        ahead = np.abs(description.view.slope_at(np.arange(description.view.width) + 0.5)) < AHEAD
        if (coverage := self.warp.seen[:, ahead].mean()) < MIN_COVERAGE:
            raise InputError(f"the camera sees only {coverage:.0%} of the way ahead: check its angles and focal length")
        self.album, self._guidance = Album(description.past_s), Guidance(description, alpha, delay)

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

        past, speed = self.album.past(view, t), max(speed, 0.0)
        told = np.array([description.commands.index(command)])
        outputs = self.policy(view[None], np.array([speed]), (view if past is None else past)[None], told)
        estimate = Estimate(*(output[0] for output in outputs))
        if past is None:  # nothing can be said yet of how others move
            estimate = estimate._replace(acceleration=0 * estimate.acceleration, danger=0 * estimate.danger)
        return self._guidance.step(estimate, speed, t, command, in_control, sideslip, acceleration)
