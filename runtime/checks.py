"""Finds the problems: in the car, in the device, and in the plans."""

import math
from collections.abc import Iterator

from splatpilot.hardware.car import CarState
from splatpilot.runtime import problems
from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.runtime.lateral import TICK
from splatpilot.runtime.messages import Health, Level, Picture, Planned, SendCan, Sound
from splatpilot.runtime.pilot import Plan
from splatpilot.runtime.problems import Problem

MAX_CELSIUS = 90.0
MAX_PLAN_AGE = 0.22  # s since its frame
MAX_BLIND_S = 0.3  # a wiper or a patch of glare passes in less
MAX_UNCERTAINTY = 0.42  # m: a useless picture gives 0.4 to 0.5
LASTING_UNCERTAINTY = 0.35  # m: hard stretches of road pass this for a moment
MAX_DOUBT = 0.03  # m s above that
SETTLE_S = 0.5  # of good plans after a bad spell, so that readiness does not flicker


def car_problems(car: CarState) -> list[Problem]:
    found = {
        problems.NO_CAN: not car.can_valid,
        problems.STEERING_FAULT: car.steering_fault,
        problems.WRONG_GEAR: not car.in_drive,
        problems.CAR_TOO_SLOW: car.too_slow,
        problems.BRAKING: car.braking,
        problems.DOOR_OPEN: car.door_open,
        problems.BELT_OFF: car.belt_off,
        problems.TOO_SLOW: car.speed < MIN_SPEED,
    }
    return [problem for problem, present in found.items() if present]


def device_problems(sent: SendCan | None, health: Health | None, sound: Sound | None) -> Iterator[Problem]:
    """Each argument is None if its process has not been heard from lately."""
    if sent is None:
        yield problems.STARTING
    elif sent.alarm.level is Level.alarm:
        yield Problem(sent.alarm.what, "Wait a moment", problems.AT_ONCE)
    if health is None:
        yield problems.NO_SUPERVISOR
    elif health.lost:
        yield problems.restarted(health.lost)
    elif health.celsius >= MAX_CELSIUS:
        yield problems.TOO_HOT
    if sound is None or not sound.works:
        yield problems.NO_SOUND


class PlanWatch:
    """Keeps the last plan that was fit to follow."""

    def __init__(self) -> None:
        self.last_good: Planned | None = None
        self.fresh: Plan | None = None  # that plan, while there is no problem
        self.problem: Problem | None = problems.NO_PLAN
        self._blind_until, self._doubt = -math.inf, 0.0

    def step(self, planned: Planned | None, now: float) -> None:
        if planned is None:
            return
        flaw = problems.STALE_PLAN if now - planned.frame_time > MAX_PLAN_AGE else self._flaw(planned)
        if flaw is None:
            self.last_good = planned
            if now >= self._blind_until:
                self.problem = None
        elif flaw in (problems.STALE_PLAN, problems.BAD_PLAN):
            self.problem = flaw
        elif self.problem or not self.last_good or now - self.last_good.frame_time > MAX_BLIND_S:
            self.problem, self._blind_until = flaw, now + SETTLE_S
        self.fresh = self.last_good.plan if self.last_good and not self.problem else None

    def _flaw(self, planned: Planned) -> Problem | None:
        plan = planned.plan
        if not math.isfinite(plan.curvature + plan.offset + plan.heading + plan.uncertainty):
            return problems.BAD_PLAN
        if planned.picture is not Picture.clear:
            return problems.COVERED if planned.picture is Picture.covered else problems.FROZEN
        self._doubt = min(max(self._doubt + (plan.uncertainty - LASTING_UNCERTAINTY) * TICK, 0.0), 1.5 * MAX_DOUBT)
        return problems.UNSURE if plan.uncertainty > MAX_UNCERTAINTY or self._doubt > MAX_DOUBT else None
