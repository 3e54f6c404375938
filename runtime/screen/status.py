"""What the screen may claim, from the newest messages and their ages. It reads no clock."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from splatpilot.hardware.car import CarState
from splatpilot.runtime.log.notice import trouble
from splatpilot.runtime.messages import Alert, Assist, Command, Level, Message, Picture, Planned, SendCan
from splatpilot.runtime.problems import AT_ONCE, RESTART, Problem
from splatpilot.runtime.screen.ribbon import ribbon_edges
from splatpilot.runtime.settings import Settings

MAX_AGES = {"command": 0.15, "sendcan": 0.15, "car_state": 0.15, "plan": 0.25}  # s
BOOKMARKED_S = 2.0  # for which a bookmark is confirmed, and no other is taken
SILENT = Problem("Assist has stopped", RESTART, AT_ONCE)


class Key(NamedTuple):
    cap: str
    label: str
    deed: str  # for `Settings.press_key`


KEYS = (
    Key("E", "Engage", "engage"),
    Key("C", "Cancel", "cancel"),
    Key("S", "Brake", "brake"),
    Key("A", "Nudge left", "nudge_left"),
    Key("D", "Nudge right", "nudge_right"),
    Key("Z", "Blink left", "blinker_left"),
    Key("X", "Blink right", "blinker_right"),
    Key("H", "Hands off", "hands"),
)


def status(settings: Settings, newest: Mapping[str, Message], now: float) -> dict[str, object]:
    """Plain values, for JSON. Whatever rests on a stale message is left out."""
    fresh: dict[str, Any] = {
        topic: newest[topic].body
        for topic, max_age in MAX_AGES.items()
        if topic in newest and now - newest[topic].time <= max_age
    }
    command: Command | None = fresh.get("command")
    sent: SendCan | None = fresh.get("sendcan")
    if command and sent:
        state, alert = _state(command, sent), max(command.alert, sent.alarm, key=lambda alert: alert.level.rank)
    elif "command" in newest and "sendcan" in newest:
        state, alert = "off", SILENT.alarm() if settings.may_steer else SILENT.tell(Level.notice)
    else:
        state, alert = "starting", sent.alarm if sent else Alert()
    return {
        "state": state,
        "steering": bool(command and sent and command.assist.active and sent.steering),
        "alert": None if alert.level is Level.none else alert._asdict(),
        "collision": bool(command and command.collision is not Level.none),
        "car": _car(fresh.get("car_state")),
        "path": _path(settings, fresh.get("plan")),
        "platform": settings.platform,
        "keys": [key._asdict() for key in KEYS] if settings.press_key else [],
        "recording": _recording(newest, now) if settings.log else None,
    }


def just_bookmarked(newest: Mapping[str, Message], now: float) -> bool:
    return "bookmark" in newest and now - newest["bookmark"].time < BOOKMARKED_S


def _recording(newest: Mapping[str, Message], now: float) -> str:
    if "recording" not in newest or trouble(newest["recording"], now):
        return "off"
    return "bookmarked" if just_bookmarked(newest, now) else "on"


def _state(command: Command, sent: SendCan) -> str:
    """Controls says what it means to do, but only the car process knows what reaches the wheel."""
    if not command.assist.active:
        return command.assist
    if command.yielding and sent.engaged and command.assist is Assist.overridden:
        return "yielding"
    if not sent.steering:
        return Assist.off
    return command.manoeuvre if command.assist is Assist.engaged and command.manoeuvre != "follow" else command.assist


def _car(car: CarState | None) -> dict[str, object] | None:
    if car is None or not car.can_valid or not math.isfinite(car.speed + car.steering_angle):
        return None
    return {name: getattr(car, name) for name in ("speed", "steering_angle", "blinker", "blind_left", "blind_right")}


def _path(settings: Settings, planned: Planned | None) -> Any:
    """Pairs of left and right points, in shares of the picture's width and height."""
    if planned is None or planned.picture is not Picture.clear:
        return []
    camera = settings.camera
    return np.round(ribbon_edges(camera, planned.plan.path) / (camera.width, camera.height), 4).tolist()
