"""Warnings that change nothing about who steers: drifting, a bend that is too sharp, and a collision ahead."""

import math

import numpy as np

from splatpilot.hardware.car import CarState
from splatpilot.hardware.handling import Handling
from splatpilot.runtime.messages import Alert, Level
from splatpilot.runtime.plan import Plan

CONFIRM_S, SHOW_S = 0.2, 1.5

MIN_DRIFT_SPEED = 50 / 3.6  # m/s
LANE_ROOM = 0.9  # m each side of a car in a usual lane
DRIFT_AHEAD_S = 0.5
DELIBERATE_S = 3.0  # after the blinker or the brake
BEND_AHEAD_S = 2.0
LEAST_LIMIT = 2.0  # m/s^2: cars that opendbc rates lower often give more, so up to this only saturation counts

MIN_COLLISION_SPEED = 20 / 3.6  # m/s
SURE_OF_LANE = 0.2  # m of uncertainty, below which an offset shows that the car is leaving its lane
FIRM_BRAKING = 1.0  # m/s^2: a wish to brake counts in full from this
URGENT, URGENCY_MEMORY_S = 0.67, 0.2  # of that share times the odds of an impact, averaged over about so long

DRIFTING = Alert("Drifting out of the lane", "Steer back", Level.warning)
SHARP_BEND = Alert("This bend is too sharp for assist", "Help to steer, or slow down", Level.warning)
COLLISION = Alert("Collision ahead", "Brake", Level.warning)


class Steady:
    """Ignores a condition's flickers, and holds its alert for long enough to be read."""

    def __init__(self, alert: Alert, confirm_s: float = CONFIRM_S) -> None:
        self._alert, self._confirm_s, self._since, self._until = alert, confirm_s, math.inf, -math.inf

    def step(self, present: bool, now: float) -> Alert:
        self._since = min(self._since, now) if present else math.inf
        if now - self._since >= self._confirm_s:
            self._until = now + SHOW_S
        return self._alert if now < self._until else Alert()


class DriftWarning:
    def __init__(self) -> None:
        self._steady, self._deliberate_at = Steady(DRIFTING), -math.inf

    def step(self, car: CarState, plan: Plan | None, active: bool, now: float) -> Alert:
        if car.blinker or car.braking:
            self._deliberate_at = now
        watching = not active and car.can_valid and car.speed >= MIN_DRIFT_SPEED
        drifting = False
        if plan and watching and now - self._deliberate_at > DELIBERATE_S:
            drift = car.drift(plan.heading)
            drifting = drift * plan.offset > 0 and abs(plan.offset + drift * DRIFT_AHEAD_S) > LANE_ROOM
        return self._steady.step(drifting, now)


class BendWarning:
    def __init__(self, handling: Handling) -> None:
        self._steady, self._limit = Steady(SHARP_BEND), max(handling.max_acceleration, LEAST_LIMIT)

    def step(self, car: CarState, plan: Plan | None, steering: bool, saturated: bool, now: float) -> Alert:
        too_sharp = False
        if plan and steering and not car.driver_push:
            # The arc through the planned path a little way ahead sees a bend before the steering does.
            aside = float(np.interp(car.speed * BEND_AHEAD_S, *plan.path.T))
            asked = max(2 * abs(aside) / BEND_AHEAD_S**2, abs(plan.curvature) * car.speed**2)
            too_sharp = saturated or asked > self._limit
        return self._steady.step(too_sharp, now)


class CollisionWarning:
    """The policy would brake and expects an impact otherwise, and the driver does not brake.

    Either sign alone is too often wrong, but they are seldom wrong together. It is only shown, unless it `sounds`.
    """

    def __init__(self, sounds: bool = False) -> None:
        alert = COLLISION if sounds else COLLISION._replace(level=Level.notice)
        self._steady = Steady(alert, confirm_s=0.0)  # the average has done that
        self._urgency, self._last, self._crossed_at = 0.0, -math.inf, -math.inf

    def step(self, car: CarState, plan: Plan | None, now: float) -> Alert:
        # The odds are for a car that keeps its lane. From one that does not, the next lane's cars seem to cut in.
        if plan and abs(plan.offset) > LANE_ROOM and plan.uncertainty < SURE_OF_LANE:
            self._crossed_at = now
        in_lane = now - self._crossed_at > DELIBERATE_S
        watching = in_lane and car.can_valid and car.speed >= MIN_COLLISION_SPEED and not car.braking
        urgency = plan.danger * min(max(-plan.acceleration / FIRM_BRAKING, 0), 1) if plan and watching else 0.0
        elapsed = min(now - self._last, CONFIRM_S)
        self._urgency += (urgency - self._urgency) * (1 - math.exp(-elapsed / URGENCY_MEMORY_S))
        self._last = now
        return self._steady.step(self._urgency > URGENT, now)
