"""What the blinker means: assist yields the wheel or, if the owner has chosen so, changes lane on a nudge."""

import math

from splatpilot.hardware.car import CarState
from splatpilot.runtime.lane_change import SIDES, Change
from splatpilot.runtime.lateral import TICK
from splatpilot.runtime.messages import Alert, Assist, Level
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.problems import FADE_S

RESUME_AFTER_S, RESUME_BY_S = FADE_S + 0.1, 4.0  # after the blinker; in between, once the car runs along its lane
CROSSING, BETWEEN_LANES = 0.4, 1.0  # m/s sideways, and m aside
MIN_CHANGE_SPEED = 50 / 3.6  # m/s: below this, a blinker and a pull on the wheel are more likely a turn
MAX_CHANGE_S = 10.0
REFUSAL_S = 2.0

MANOEUVRES = {0: "follow"} | {side: command for command, side in SIDES.items()}
YIELDING = Alert("Assist is paused by the blinker", "You are steering", Level.notice)
OFFER = Alert("Ready to change lane", "Check that it is free, then nudge the wheel", Level.notice)
CHANGING = Alert("Changing lane", "Steer against it to stop", Level.notice)
BLIND_SPOT = Alert("No lane change: a vehicle is in the blind spot", "Wait until it has passed", Level.warning)
NO_LANE = Alert("No lane change: assist sees no lane there", "Steer yourself if there is one", Level.warning)
UNFINISHED = Alert("The lane change did not finish", "Check your position in the lane", Level.warning)


class Blinker:
    def __init__(self, lane_change: bool) -> None:
        self.yielding, self.authority, self.alert = False, 1.0, Alert()
        self._lane_change = lane_change
        self._side = 0  # of the lane change under way
        self._used = 0  # the blinker that has had its one lane change
        self._last_push = 0
        self._refusal = Alert()
        self._began = self._refused_at = self._signalled_at = -math.inf

    @property
    def manoeuvre(self) -> str:
        return MANOEUVRES[self._side]

    def step(self, car: CarState, plan: Plan | None, assist: Assist, now: float) -> None:
        may_change = self._lane_change and car.speed >= MIN_CHANGE_SPEED and not self.yielding
        if car.blinker != self._used:
            self._used = 0
        if plan is None or assist not in (Assist.engaged, Assist.overridden):
            self._side = 0
        elif self._side:
            self._continue_change(car, plan, now)
        elif may_change and car.blinker and not self._used and car.driver_push == car.blinker != self._last_push:
            self._begin_change(car, now)
        self._last_push = car.driver_push

        if car.blinker and not may_change and not self._side:
            self._signalled_at = now
        crossing = self.yielding and (plan is None or _crossing(car, plan))
        self.yielding = now - self._signalled_at < (RESUME_BY_S if crossing else RESUME_AFTER_S)
        self.authority = max(self.authority - TICK / FADE_S, 0.0) if self.yielding else 1.0
        if self.yielding and not assist.active:  # if it engages with the blinker on, there is nothing to fade
            self.authority = 0.0
        self.alert = self._alert(car, now)

    def _begin_change(self, car: CarState, now: float) -> None:
        if _occupied(car, car.blinker):
            self._refuse(BLIND_SPOT, now)
        else:
            self._side = self._used = car.blinker
            self._began, self._refused_at = now, -math.inf

    def _continue_change(self, car: CarState, plan: Plan, now: float) -> None:
        """A blinker that ends by itself after three flashes does not stop it."""
        if _occupied(car, self._side):
            self._refuse(BLIND_SPOT, now)
        elif plan.change == Change.no_lane:
            self._refuse(NO_LANE, now)
        elif plan.change == Change.abandoned or now - self._began > MAX_CHANGE_S:
            self._refuse(UNFINISHED, now)
        elif plan.change == Change.done or -self._side in (car.driver_push, car.blinker):
            self._side = 0

    def _refuse(self, alert: Alert, now: float) -> None:
        self._side, self._refusal, self._refused_at = 0, alert, now

    def _alert(self, car: CarState, now: float) -> Alert:
        if self.yielding:
            return YIELDING
        if now - self._refused_at < REFUSAL_S:
            return self._refusal
        if self._side:
            return CHANGING
        return OFFER if car.blinker and not self._used else Alert()


def _crossing(car: CarState, plan: Plan) -> bool:
    return abs(car.drift(plan.heading)) > CROSSING or abs(plan.offset) > BETWEEN_LANES


def _occupied(car: CarState, side: int) -> bool:
    return car.blind_left if side > 0 else car.blind_right
