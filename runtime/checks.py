"""Finds the problems: in the car, in the device, and in the plans."""

import math
from collections.abc import Iterator

from splatpilot.hardware.car import CarState
from splatpilot.runtime import problems
from splatpilot.runtime.correction import MAX_GAP, MIN_SPEED
from splatpilot.runtime.lateral import TICK
from splatpilot.runtime.messages import Health, Level, Picture, Planned, SendCan, Sound
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.problems import Problem

MAX_CELSIUS = 90.0
MAX_PLAN_AGE = 0.22  # s since its frame
MAX_BLIND_S = 0.3  # a wiper or a patch of glare passes in less
MAX_UNCERTAINTY = 0.42  # m: a useless picture gives 0.4 to 0.5
LASTING_UNCERTAINTY = 0.35  # m: hard stretches of road pass this for a moment
MAX_DOUBT = 0.03  # m s above that
SURE = 0.3  # m: a plan that is less sure may stray from the last sure one only as a road could
STRAY, STRAY_PER_S = 0.4, 1.0  # m/s^2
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


class MountWatch:
    """A camera that is turned shows a car that drifts aside and never gets there."""

    MEMORY_S, MAX_FALSE_DRIFT = 3.0, 0.65  # m/s: 1.3 degrees at 100 km/h; tight bends give up to 0.4
    MAX_UNCERTAINTY = MAX_STEP = 0.25  # m: between two lanes, the offset goes from one to the other in such steps

    def __init__(self) -> None:
        self.problem: Problem | None = None
        self._last: Planned | None = None
        self._false_drift = 0.0

    def step(self, car: CarState, planned: Planned | None) -> None:
        last, self._last = self._last, planned
        if last is None or planned is None or planned.plan.change != last.plan.change:
            return
        plan, elapsed = planned.plan, planned.frame_time - last.frame_time
        moved = plan.offset - last.plan.offset
        sure = max(plan.uncertainty, last.plan.uncertainty) < self.MAX_UNCERTAINTY and abs(moved) < self.MAX_STEP
        if sure and 0 < elapsed <= MAX_GAP and car.can_valid:
            drift = car.drift(plan.heading)
            self._false_drift += ((drift - self._false_drift) * elapsed - moved) / self.MEMORY_S
            limit = self.MAX_FALSE_DRIFT * (0.6 if self.problem else 1)
            self.problem = problems.KNOCKED if abs(self._false_drift) > limit else None


class PlanWatch:
    """Keeps the last plan that was fit to follow."""

    def __init__(self) -> None:
        self.last_good: Planned | None = None
        self.fresh: Plan | None = None  # that plan, while there is no problem
        self.sighted: Plan | None = None  # the newest, if it is sound and on time, however unsure it is of the lane
        self.problem: Problem | None = problems.NO_PLAN
        self._last_sure: Planned | None = None
        self._blind_until, self._doubt = -math.inf, 0.0

    def step(self, planned: Planned | None, speed: float, now: float) -> None:
        if planned is None:
            return
        flaw = problems.STALE_PLAN if now - planned.frame_time > MAX_PLAN_AGE else self._flaw(planned, speed)
        self.sighted = planned.plan if flaw in (None, problems.UNSURE) else None
        if flaw is None:
            self.last_good = planned
            if planned.plan.uncertainty < SURE:
                self._last_sure = planned
            if now >= self._blind_until:
                self.problem = None
        elif flaw in (problems.STALE_PLAN, problems.BAD_PLAN):
            self.problem = flaw
        elif self.problem or not self.last_good or now - self.last_good.frame_time > MAX_BLIND_S:
            self.problem, self._blind_until = flaw, now + SETTLE_S
            if self._last_sure and now - self._last_sure.frame_time < MAX_BLIND_S + SETTLE_S:
                self.last_good = self._last_sure  # the doubtful ones since were probably wrong too
        self.fresh = self.last_good.plan if self.last_good and not self.problem else None

    def _flaw(self, planned: Planned, speed: float) -> Problem | None:
        plan = planned.plan
        if not math.isfinite(plan.curvature + plan.offset + plan.heading + plan.uncertainty):
            return problems.BAD_PLAN
        if planned.picture is not Picture.clear:
            return problems.COVERED if planned.picture is Picture.covered else problems.FROZEN
        self._doubt = min(max(self._doubt + (plan.uncertainty - LASTING_UNCERTAINTY) * TICK, 0.0), 1.5 * MAX_DOUBT)
        unsure = plan.uncertainty > MAX_UNCERTAINTY or self._doubt > MAX_DOUBT
        if (sure := self._last_sure) and plan.uncertainty >= SURE:
            strayed = abs(plan.curvature - sure.plan.curvature) * speed**2
            unsure |= strayed > STRAY + STRAY_PER_S * (planned.frame_time - sure.frame_time)
        return problems.UNSURE if unsure else None
