"""Turns the estimated offset and drift into the correction of `curvature = steer - alpha * correction`."""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.runtime.lane_change import Glide
from splatpilot.runtime.tracker import NOISE_PERIOD, Tracker

OMEGA = 1.7  # rad/s: the offset decays like a critically damped spring of this frequency
MAX_PHASE = 0.4  # rad of that spring that a delay may cover: a longer one gets a softer spring, or it would weave
MIN_SPEED = 5.0  # m/s: curvature is acceleration over speed squared, so it needs a floor
MAX_GAP = 0.5  # s between pictures, beyond which the past says nothing


class Sighting(NamedTuple):
    """One picture's word on where the car is. All are positive to the left."""

    time: float
    offset: float  # m
    drift: float  # m/s
    speed: float
    uncertainty: float
    acceleration: float | None = None  # m/s^2 that the measured steering gives, beyond what the road's bend takes


class Corrector:
    """A spring that holds the car to the human's path, or to a glide towards it, acting across the delay."""

    def __init__(self, alpha: float, delay: float) -> None:
        self.alpha, self.delay = alpha, delay
        self._omega = OMEGA / max(OMEGA * delay / MAX_PHASE, 1.0)
        self._forget()

    def _forget(self) -> None:
        self._tracker = Tracker()
        self._last: Sighting | None = None
        self._rested = False  # at the last picture, someone else steered
        self._takeover: Glide | None = None
        self._glide: Glide | None = None
        self._asked: deque[tuple[float, float]] = deque()  # when, and the sideways acceleration

    def is_gap(self, t: float) -> bool:
        """Whether a picture at `t` is cut off from those before it."""
        return self._last is None or not 0 <= t - self._last.time <= MAX_GAP

    def step(self, seen: Sighting, in_control: bool, lane_change: Glide | None = None) -> float:
        """The sideways acceleration to take away from the steer's, in m/s^2."""
        t = seen.time
        if self.is_gap(t):
            self._forget()
        self._track(seen)
        if not in_control:
            self._asked.clear()
        held_to = t + (t - self._last.time) / 2 if self._last else t  # half way to the next picture
        offset, drift = self._carry(*self._tracker.place, t - self.delay, held_to)

        # Alone, the spring would jerk a car that it takes over off centre.
        if lane_change or not in_control:
            self._takeover = None
        elif self._rested or (self._takeover and self._tracker.jumped):
            self._takeover = Glide(held_to + self.delay, offset)
        self._last, self._rested, self._glide = seen, not in_control, lane_change or self._takeover

        aim, aim_drift, aim_acceleration = (float(self._aim(held_to + self.delay, order)) for order in range(3))
        spring = self._omega**2 * (offset - aim) + 2 * self._omega * (drift - aim_drift)
        correction = spring + self._tracker.pull - aim_acceleration
        if in_control:
            self._asked.append((t, -self.alpha * correction))
        while len(self._asked) > 1 and self._asked[1][0] <= t - self.delay:
            self._asked.popleft()
        return correction

    def offsets_after(self, t: float, seconds: Floats) -> Floats:
        """Where the car is meant to be, so long after the picture at `t` that was just stepped."""
        offset, drift = (value - self._aim(t, order) for order, value in enumerate(self._tracker.place))
        decay = (offset + (drift + self._omega * offset) * seconds) * np.exp(-self._omega * seconds)
        return np.asarray(self._aim(t + seconds) + decay)

    def _aim(self, t: float | Floats, derivative: int = 0) -> float | Floats:
        return self._glide.at(t, derivative) if self._glide else 0.0

    def _track(self, seen: Sighting) -> None:
        """The car's steering is measured, or else known because we asked for it. With neither, nothing is learned."""
        last, tracker = self._last, self._tracker
        elapsed = seen.time - last.time if last else NOISE_PERIOD
        if last and last.acceleration is not None and seen.acceleration is not None:
            tracker.move((last.acceleration + seen.acceleration) / 2, elapsed)
        elif last and not self._rested:
            _, gained = self._carry(0.0, 0.0, last.time - self.delay, seen.time - self.delay)
            tracker.move(gained / elapsed - tracker.pull if elapsed else 0.0, elapsed)
        else:
            tracker.lose_place()
        tracker.see(seen.offset, seen.drift, seen.speed, seen.uncertainty, elapsed)

    def _carry(self, offset: float, drift: float, since: float, until: float) -> tuple[float, float]:
        """Offset and drift once all that was asked for in that span has acted. Before we steered, the car coasts."""
        offset += drift * (until - since)
        for (start, asked), (end, _) in pairwise([*self._asked, (math.inf, 0.0)]):
            end = min(end, until)
            held = max(end - max(start, since), 0.0)
            gained = (asked + self._tracker.pull) * held
            offset, drift = offset + gained * (until - end + held / 2), drift + gained
        return offset, drift
