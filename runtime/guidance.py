"""The one composition that the car, the rollouts and the evaluation drive: `steer - alpha * correction`."""

from math import nan

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.runtime.correction import MAX_GAP, MIN_SPEED, Corrector, Sighting
from splatpilot.runtime.lane_change import SIDES, LaneChanger, Reading
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.policy import Description, Estimate

STEER_LEAD = 0.17  # s: steer is the arc to a point 0.5 s ahead, which has the road's curvature at a third of that
SLOWEST_CLOCK = 0.05


class Guidance:
    """Turns a policy's estimates into plans. `delay` is the time in seconds from a picture to the wheels acting."""

    def __init__(self, description: Description, alpha: float, delay: float) -> None:
        self._commands, self._path_step = description.commands, description.path_step_m
        self._corrector, self._changer = Corrector(alpha, delay), LaneChanger(delay)
        self._last_time, self._lost = -np.inf, 0.0

    def step(
        self,
        estimate: Estimate,
        speed: float,
        t: float,
        command: str = "follow",
        in_control: bool = True,
        sideslip: float = 0.0,
        acceleration: float | None = None,
    ) -> Plan:
        """`estimate` is of one picture, so its fields lack their first axis."""
        steer, offsets, heading, uncertainties, bend, pedal, danger = (output.tolist() for output in estimate)
        if not np.isfinite([steer, *offsets, heading, *uncertainties, *bend, pedal, danger]).all():
            return Plan(nan, nan, nan, nan, nan, nan, np.full((len(bend) + 1, 2), nan), acceleration=nan, danger=nan)
        (t, period), speed, corrector = self._clock(t, speed), max(speed, MIN_SPEED), self._corrector
        if corrector.is_gap(t):
            self._changer.interrupt()

        drift = speed * (heading + sideslip)
        readings = dict(zip(self._commands, map(Reading, offsets, uncertainties), strict=True))
        if command not in SIDES:  # in a turn or a detour, the path to follow is the one that the command leads to
            readings["follow"], command = readings[command], "follow"
        offset, uncertainty = self._changer.step(command, readings, drift, t, in_control)

        beyond_bend = None if acceleration is None or speed == MIN_SPEED else acceleration - steer * speed**2
        seen, glide = Sighting(t, offset, drift, speed, uncertainty, beyond_bend), self._changer.glide
        correction = corrector.step(seen, in_control, glide) / speed**2

        step = self._path_step
        path = _path_ahead(bend, step, corrector.offsets_after(t, np.arange(len(bend) + 1) * step / speed), heading)
        if glide:
            offset, heading = offset - float(glide.at(t)), heading - float(glide.at(t, 1)) / speed
            uncertainty = min(readings[name].uncertainty for name in ("follow", *SIDES))  # on a line, either lane does
        steer += _tightening(bend, step, speed, corrector.delay + period / 2)
        curvature, change = steer - corrector.alpha * correction, self._changer.state.value
        return Plan(curvature, steer, correction, offset, heading, uncertainty, path, change, pedal, danger)

    def _clock(self, t: float, speed: float) -> tuple[float, float]:
        """The correction's time, and how much has passed since the last picture.

        A car that crawls goes the same way as one at MIN_SPEED, only later, so for it this clock runs slow.
        """
        elapsed, self._last_time = t - self._last_time, t
        if not 0 <= elapsed <= MAX_GAP:
            return t - self._lost, 0.0
        rate = min(max(speed / MIN_SPEED, SLOWEST_CLOCK), 1.0)
        self._lost += (1 - rate) * elapsed
        return t - self._lost, rate * elapsed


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
