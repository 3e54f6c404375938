"""Controls' checks and driver features, on made-up car states and plans."""

import math
from dataclasses import replace

import numpy as np
import pytest

from splatpilot.hardware.car import CarState, handling_of
from splatpilot.runtime import blinker, cautions, problems
from splatpilot.runtime.announcer import Announcer
from splatpilot.runtime.messages import Alert, Assist, Health, Level, Message, Picture, Planned, SendCan, Sound
from splatpilot.runtime.nodes import ControlsNode
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.stepped import SteppedGraph
from splatpilot.runtime.tones import Cue, Tone

HANDLING = handling_of("TOYOTA_RAV4")
AHEAD = np.arange(0.0, 80, 5)
STRAIGHT = Plan(1e-4, 0, 0, 0, 0, 0.05, np.column_stack([AHEAD, 0 * AHEAD]))


class Controls:
    def __init__(self, **options):
        self.graph, self.ticks = SteppedGraph([ControlsNode(HANDLING, **options)]), 0
        self.run(0.1, cruise_on=False)

    def run(self, seconds=0.01, plan=STRAIGHT, picture=Picture.clear, others=None, **car):
        """Returns the last command. A message that is None is not sent."""
        state = CarState(**{"speed": 25.0, "cruise_on": True} | car)
        for _ in range(round(seconds * 100)):
            self.ticks += 1
            now = self.ticks / 100
            bodies = {"health": Health(), "sound": Sound(), "sendcan": SendCan((), False, 0.0)} | (others or {})
            for topic, body in (bodies | {"plan": plan and Planned(plan, now, "cpu", picture)}).items():
                if body is not None:
                    self.graph.publish(topic, body, now)
            command = self.graph.publish("car_state", state, now)["command"].body
        return command


def engaged(**options):
    controls = Controls(**options)
    assert controls.run(0.1).assist is Assist.engaged
    return controls


TROUBLES = {  # what goes wrong, and the seconds until the alarm and until steering ends
    problems.NO_CAN: ({"can_valid": False}, 0, 0),
    problems.STEERING_FAULT: ({"steering_fault": True}, 0, 0),
    problems.WRONG_GEAR: ({"in_drive": False}, 0, 0),
    problems.CAR_TOO_SLOW: ({"too_slow": True}, 0, 0),
    problems.BAD_PLAN: ({"plan": replace(STRAIGHT, curvature=math.nan)}, 0, 0.6),
    problems.STALE_PLAN: ({"plan": None}, 0.22, 0.82),
    problems.COVERED: ({"picture": Picture.covered}, 0.3, 0.9),
    problems.FROZEN: ({"picture": Picture.frozen}, 0.3, 0.9),
    problems.UNSURE: ({"plan": replace(STRAIGHT, uncertainty=0.45)}, 0.3, 0.9),
    problems.restarted("model"): ({"others": {"health": Health(lost="model")}}, 0, 0.6),
    problems.restarted("screen"): ({"others": {"health": Health(lost="screen")}}, 0, 2.6),
    problems.NO_SOUND: ({"others": {"sound": Sound(works=False)}}, 0, 2.6),
    problems.NO_SUPERVISOR: ({"others": {"health": None}}, 0.5, 3.1),
    problems.DOOR_OPEN: ({"door_open": True}, 0, 8.6),
    problems.BELT_OFF: ({"belt_off": True}, 0, 8.6),
    problems.TOO_HOT: ({"others": {"health": Health(celsius=95)}}, 0, 8.6),
    problems.TOO_SLOW: ({"speed": 4.0}, 0, 8.6),
}


@pytest.mark.parametrize("problem", TROUBLES, ids=lambda problem: problem.what)
def test_each_problem_ends_assist_in_its_own_way_and_then_refuses_it(problem):
    (trouble, alarm_s, release_s), controls = TROUBLES[problem], engaged()
    commands = [controls.run(**trouble) for _ in range(round(release_s * 100) + 3)]
    alarm = next(tick for tick, command in enumerate(commands) if command.alert.level is Level.alarm)
    assert alarm == pytest.approx(alarm_s * 100, abs=1)
    assert sum(command.authority > 0 for command in commands) == pytest.approx(release_s * 100, abs=1)
    assert {command.alert.what for command in commands[alarm:]} == {problem.what}

    controls.run(2.1, cruise_on=False, **trouble)
    command = controls.run(**trouble)
    assert (command.assist, command.alert.what) == (Assist.off, problem.what)


def test_an_uncalibrated_mount_refuses_it():
    assert Controls(mount_calibrated=False).run().alert == problems.UNCALIBRATED.tell(Level.warning)


def test_a_turned_camera_ends_assist_and_refuses_it_until_it_is_put_right():
    controls, turned = engaged(), replace(STRAIGHT, heading=math.radians(2))
    assert controls.run(4.3, turned).alert == problems.KNOCKED.alarm()
    assert controls.run(3, turned, cruise_on=False).alert == problems.KNOCKED.tell(Level.notice)
    assert controls.run(3.5, cruise_on=False).assist is Assist.ready


def test_a_car_that_really_crosses_lanes_does_not_blame_the_camera():
    controls = Controls()
    for t in np.arange(0, 9, 0.01):
        crossing = replace(
            STRAIGHT, offset=np.interp(1.5 * t % 3.6, [0, 1.7, 1.9, 3.6], [0, 1.7, -1.7, 0]), heading=1.5 / 25
        )
        assert controls.run(plan=crossing, cruise_on=False).assist is Assist.ready


def test_a_device_without_a_thermometer_may_steer():
    assert engaged().run(1, others={"health": Health(celsius=math.nan)}).assist is Assist.engaged


def test_a_passing_wiper_is_ridden_out_on_the_last_good_plan():
    controls = engaged()
    before = controls.run(2)
    during = controls.run(0.25, replace(STRAIGHT, curvature=0.01), Picture.covered)
    assert (during.assist, during.curvature) == (Assist.engaged, before.curvature)
    assert controls.run(1).assist is Assist.engaged


def test_a_hard_stretch_of_road_is_driven_through_but_lasting_doubt_hands_back():
    controls, doubtful = engaged(), replace(STRAIGHT, curvature=0.0007, uncertainty=0.39)
    for _ in range(3):
        during = controls.run(0.7, doubtful)
        assert (during.assist, during.curvature) == (Assist.engaged, pytest.approx(0.0007))
        controls.run(0.5)
    assert controls.run(1.1, doubtful).alert == problems.UNSURE.alarm()


def test_doubtful_plans_that_swing_about_are_not_followed():
    controls, rng = engaged(), np.random.default_rng(0)
    before = controls.run(2).curvature
    for _ in range(7):
        wild = replace(STRAIGHT, curvature=rng.choice([-1, 1]) * rng.uniform(1, 4) / 25**2, uncertainty=0.36)
        command = controls.run(0.05, wild)
        assert command.curvature == before
    assert command.alert.what == problems.UNSURE.what


def test_readiness_does_not_flicker_with_the_picture():
    controls = Controls()
    controls.run(0.5, picture=Picture.covered, cruise_on=False)
    assert controls.run(0.3, cruise_on=False).assist is Assist.off
    assert controls.run(0.3, cruise_on=False).assist is Assist.ready


def test_hands_off_escalates_to_a_lock_out_that_ends():
    controls = engaged()
    levels = [controls.run(seconds, hands_on=False).alert.level for seconds in (14.5, 1, 10)]
    assert levels == [Level.none, Level.notice, Level.warning]
    assert controls.run().alert == Alert()  # one touch
    assert controls.run(35.5, hands_on=False).assist is Assist.handing_back
    assert controls.run(driver_push=1).assist is Assist.off
    controls.run(3, cruise_on=False)
    assert controls.run().alert == problems.locked_out(5).tell(Level.warning)
    controls.ticks += 300 * 100
    assert controls.run(cruise_on=False).assist is Assist.ready


def test_assist_yields_to_the_blinker_and_resumes_once_the_car_runs_along_a_lane():
    controls, crossing = engaged(), replace(STRAIGHT, heading=0.04)
    assert controls.run(0.3, blinker=1).authority == pytest.approx(0.5)
    command = controls.run(0.4, blinker=1, driver_push=1)
    assert (command.assist, command.authority, command.alert) == (Assist.overridden, 0, blinker.YIELDING)
    assert command.manoeuvre == "follow"
    assert controls.run(2, crossing).authority == 0
    resumed = controls.run(plan=replace(STRAIGHT, curvature=0.002), curvature=-0.001)
    assert (resumed.assist, resumed.authority) == (Assist.engaged, 1)
    assert abs(resumed.curvature) < 1e-4  # from where the car was, not from the plan


def test_assist_does_not_resume_between_two_lanes():
    controls = engaged()
    controls.run(1, blinker=1)
    assert controls.run(2, replace(STRAIGHT, offset=1.6)).authority == 0
    assert controls.run(plan=replace(STRAIGHT, offset=-0.9)).authority == 1


def test_doubt_on_the_line_is_no_alarm_while_the_driver_changes_lane_unless_it_lasts():
    controls, unsure = engaged(), replace(STRAIGHT, uncertainty=0.5)
    controls.run(1, blinker=1)
    command = controls.run(1.5, unsure)
    assert (command.alert, command.authority) == (blinker.YIELDING, 0)
    assert controls.run(1).assist is Assist.engaged
    controls.run(1, blinker=1)
    assert controls.run(4.1, unsure).alert.what == problems.UNSURE.what


def test_engaging_with_the_blinker_on_does_not_steer():
    controls = Controls()
    controls.run(cruise_on=False, blinker=-1)
    command = controls.run(blinker=-1)
    assert (command.assist, command.authority) == (Assist.overridden, 0)


def changing(side=1):
    controls = engaged(lane_change=True)
    offered = controls.run(1, blinker=side)
    assert (offered.manoeuvre, offered.authority, offered.alert) == ("follow", 1, blinker.OFFER)
    assert controls.run(0.2, blinker=side, driver_push=side).manoeuvre == blinker.MANOEUVRES[side]
    return controls


@pytest.mark.parametrize(("side", "manoeuvre"), [(1, "change_left"), (-1, "change_right")])
def test_a_blinker_and_a_nudge_make_one_lane_change(side, manoeuvre):
    controls = changing(side)
    assert controls.run(4, blinker=side).manoeuvre == manoeuvre
    assert controls.run(plan=replace(STRAIGHT, change="done"), blinker=side).manoeuvre == "follow"
    assert controls.run(0.2, blinker=side, driver_push=side).manoeuvre == "follow"


def test_a_lane_change_outlasts_three_flashes():
    assert changing().run(3).manoeuvre == "change_left"


@pytest.mark.parametrize(
    ("event", "alert"),
    [
        ({"driver_push": -1}, Alert()),
        ({"blinker": -1}, blinker.OFFER),
        ({"blind_left": True}, blinker.BLIND_SPOT),
        ({"plan": replace(STRAIGHT, change="no lane")}, blinker.NO_LANE),
        ({"plan": replace(STRAIGHT, change="abandoned")}, blinker.UNFINISHED),
        ({"seconds": 10}, blinker.UNFINISHED),
        ({"door_open": True}, problems.DOOR_OPEN.alarm()),
    ],
)
def test_what_stops_a_lane_change(event, alert):
    command = changing().run(**{"seconds": 0.02} | event)
    assert (command.manoeuvre, command.alert.what) == ("follow", alert.what)


def test_a_blind_spot_refuses_a_lane_change_and_it_does_not_start_later_by_itself():
    controls = engaged(lane_change=True)
    controls.run(blinker=-1)
    command = controls.run(0.2, blinker=-1, driver_push=-1, blind_right=True)
    assert (command.manoeuvre, command.alert) == ("follow", blinker.BLIND_SPOT)
    assert controls.run(0.2, blinker=-1, driver_push=-1).manoeuvre == "follow"
    controls.run(blinker=-1)
    assert controls.run(blinker=-1, driver_push=-1, blind_left=True).manoeuvre == "change_right"


@pytest.mark.parametrize(
    "car", [{"driver_push": 1}, {"blinker": 1, "driver_push": -1}, {"blinker": 1, "driver_push": 1, "speed": 10.0}]
)
def test_what_does_not_start_a_lane_change(car):
    assert engaged(lane_change=True).run(0.5, **car).manoeuvre == "follow"


DRIFT = replace(STRAIGHT, offset=0.7, heading=0.025)


@pytest.mark.parametrize("may_steer", [True, False])
def test_drifting_is_warned_of_while_not_engaged(may_steer):
    assert Controls(may_steer=may_steer).run(0.3, DRIFT, cruise_on=False).alert == cautions.DRIFTING


@pytest.mark.parametrize(
    "innocent",
    [
        {"blinker": 1},
        {"speed": 10.0, "plan": replace(DRIFT, heading=0.06)},
        {"plan": replace(DRIFT, offset=1.5, heading=-0.01)},
        {"plan": replace(DRIFT, uncertainty=0.5)},
        {"cruise_on": True},
        {"seconds": 0.1},
    ],
)
def test_what_is_not_drifting(innocent):
    command = Controls().run(**{"seconds": 1, "plan": DRIFT, "cruise_on": False} | innocent)
    assert command.alert != cautions.DRIFTING


@pytest.mark.parametrize(("acceleration", "alert"), [(1.6, Alert()), (-2.8, cautions.SHARP_BEND)])
def test_a_bend_that_is_too_sharp_is_warned_of_before_the_steering_meets_it(acceleration, alert):
    path = np.column_stack([AHEAD, acceleration / 2 * (AHEAD / 25) ** 2])
    command = engaged().run(0.3, replace(STRAIGHT, path=path))
    assert (command.assist, command.alert) == (Assist.engaged, alert)


def test_a_car_that_gives_less_than_it_should_is_warned_of():
    assert engaged().run(3, replace(STRAIGHT, curvature=1.9 / 25**2)).alert == cautions.SHARP_BEND


def test_shadow_mode_neither_engages_nor_nags():
    command = Controls(may_steer=False).run(1)
    assert (command.assist, command.authority, command.alert) == (Assist.off, 0, problems.SHADOW.tell(Level.notice))


@pytest.mark.parametrize(("sounds", "level"), [(False, Level.notice), (True, Level.warning)])
def test_a_policy_that_would_brake_hard_warns_and_sounds_only_if_asked(sounds, level):
    controls, urgent = engaged(collision_sound=sounds), replace(STRAIGHT, acceleration=-5.0, danger=0.95)
    assert controls.run(0.1, plan=urgent).collision is controls.run(0.5).collision is Level.none  # a bad picture or two
    for harmless in ({"acceleration": -0.3}, {"acceleration": 2.0}, {"danger": 0.3}):
        assert controls.run(2, plan=replace(urgent, **harmless)).collision is Level.none
    command = controls.run(0.4, plan=urgent)
    assert (command.collision, command.alert, command.assist) == (level, Alert(), Assist.engaged)
    cue = Announcer().step(Message("command", command, 0.0, 0), 0.0)
    assert cue == (Cue(Tone.warning) if sounds else None)

    command = controls.run(0.1, plan=urgent, door_open=True)
    assert (command.collision, command.alert.what) == (level, problems.DOOR_OPEN.what)
    assert Controls().run(0.5, plan=urgent, cruise_on=False).collision is Level.notice
    hidden_lane = replace(urgent, uncertainty=0.9, offset=1.2)  # as by a lorry close ahead
    assert Controls().run(2, plan=hidden_lane).collision is Level.notice
    crossing = Controls()
    crossing.run(0.1, plan=replace(STRAIGHT, offset=-1.2), cruise_on=False)
    assert [crossing.run(2, plan=urgent, cruise_on=False).collision for _ in range(2)] == [Level.none, Level.notice]
    for quiet in ({"braking": True}, {"speed": 5.2}, {"picture": Picture.covered}):
        assert Controls().run(0.5, plan=urgent, cruise_on=False, **quiet).collision is Level.none
