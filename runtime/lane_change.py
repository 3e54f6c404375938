"""A lane change: a smooth glide from the path that the car follows to the one beside it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from splatpilot.calib.arrays import Floats

SIDES = {"change_left": 1, "change_right": -1}
DURATION = 5.5  # s: over 3.6 m, that is 0.7 m/s^2 and 1.3 m/s^3 at most
MAX_UNCERTAINTY = 0.4  # m, of the next lane's place
WIDTHS = (2.3, 5.0)  # m between two paths, outside which the policy must be mistaken
LOOK_S = 1.0  # for that lane, which one picture may fail to show
LOST = 1.2  # m from the glide
NEARLY_THERE = 0.35  # of the width: from here on, the new path is plainly the nearest


class Change(StrEnum):
    none = ""
    changing = "changing"
    done = "done"
    abandoned = "abandoned"
    no_lane = "no lane"


class Reading(NamedTuple):
    offset: float
    uncertainty: float


class Glide:
    """The offset with the least jerk that comes to rest at zero, DURATION after `start`."""

    def __init__(self, start: float, offset: float = 0.0, drift: float = 0.0) -> None:
        self.start = start
        share = Polynomial([0, 1 / DURATION])
        curve = (1 - share) ** 3 * (
            offset * (1 + 3 * share + 6 * share**2) + drift * DURATION * share * (1 + 3 * share)
        )
        self._curves = curve, curve.deriv(1), curve.deriv(2)

    def at(self, t: float | Floats, derivative: int = 0) -> Floats:
        """Before the start, it coasts."""
        elapsed = t - self.start
        coasted = np.minimum(elapsed, 0) * self._curves[1](0) * (derivative == 0)
        return np.asarray(self._curves[derivative](np.clip(elapsed, 0, DURATION)) + coasted)


class LaneChanger:
    """A command that is held makes one change, within LOOK_S or not at all.

    If it is dropped, the car glides back unless it would cross half way first.
    """

    def __init__(self, delay: float) -> None:
        self.state = Change.none
        self.glide: Glide | None = None
        self._delay = delay
        self._command = "follow"  # the one that began the change
        self._last_command = "follow"
        self._look_until: float | None = None
        self._span = 0.0  # m from the old path to the new, positive left
        self._returning = self._arrived = self._completes = False

    def step(self, command: str, readings: Mapping[str, Reading], drift: float, t: float, in_control: bool) -> Reading:
        """The offset from the path that the car is heading for. `glide` says what that offset should be."""
        if command != self._last_command and self.glide is None:
            self.state, self._look_until = Change.none, t + LOOK_S if command in SIDES else None
        if self._look_until is not None:
            self._begin(command, readings, drift, t)
            if self.glide or t >= self._look_until:
                self.state, self._look_until = Change.changing if self.glide else Change.no_lane, None
        self._last_command = command
        if self.glide is None:
            return readings["follow"]

        if command != self._command and not (self._returning or self._arrived):
            back = Glide(t, float(self.glide.at(t)) + self._span, float(self.glide.at(t, 1)))
            if (back.at(t + np.linspace(0, DURATION, 20)) / self._span).max() < 0.5:
                self.glide, self._returning, self._completes = back, True, False
        reading = readings["follow" if self._arrived else self._command]
        nearly_there = not self._returning and self.glide.at(t) / -self._span < NEARLY_THERE
        if nearly_there and reading.uncertainty > MAX_UNCERTAINTY:
            reading, self._arrived = readings["follow"], True
        if reading.uncertainty > MAX_UNCERTAINTY:  # the glide is then the better guess
            reading = reading._replace(offset=float(self.glide.at(t)))
        elif self._returning:
            reading = reading._replace(offset=reading.offset + self._span)
        elif not self._arrived and reading.offset / -self._span < NEARLY_THERE:
            reading, self._arrived = readings["follow"], True

        # A policy that has lost track of the lanes must not lead the car across one after another.
        if in_control and abs(reading.offset - self.glide.at(t)) > LOST:
            reading, self._arrived, self._returning = readings["follow"], True, False
            if abs(reading.offset - self.glide.at(t)) > LOST:
                self.glide, self._completes = self._glide_from(reading, drift, t), False
        if not in_control:  # someone else is steering, so plan afresh from wherever they take the car
            self.glide = self._glide_from(reading, drift, t)
        if t > self.glide.start + DURATION or (not in_control and (self._arrived or command != self._command)):
            self._end(Change.done if self._completes else Change.abandoned)
        return reading

    def interrupt(self) -> None:
        """End any change. A command that is still held does not begin another."""
        if self.glide or self._look_until is not None:
            self._look_until = None
            self._end(Change.abandoned)

    def _end(self, state: Change) -> None:
        self.glide, self.state = None, state if self._last_command == self._command else Change.none

    def _begin(self, command: str, readings: Mapping[str, Reading], drift: float, t: float) -> None:
        here, there = readings["follow"], readings[command]
        self._command, span = command, here.offset - there.offset
        if there.uncertainty > MAX_UNCERTAINTY or not WIDTHS[0] < span * SIDES[command] < WIDTHS[1]:
            return
        self.glide = self._glide_from(there, drift, t)
        self._span, self._returning, self._arrived, self._completes = span, False, False, True

    def _glide_from(self, reading: Reading, drift: float, t: float) -> Glide:
        return Glide(t + self._delay, reading.offset + drift * self._delay, drift)
