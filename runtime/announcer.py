"""Chooses what to play. It raises the alarm by itself if controls falls silent while assist steers."""

import math

from splatpilot.runtime.engagement import MAX_ALARM_S, MIN_ALARM_S
from splatpilot.runtime.messages import Command, Level, Message
from splatpilot.runtime.tones import Cue, Tone, duration

SILENCE_S = 0.15
WARN_EVERY_S = 1.6
QUIETEST_ALARM = 0.4


class Announcer:
    def __init__(self) -> None:
        self._steering: bool | None = None  # unknown after a restart
        self._alarm_until = self._busy_until = self._warned_at = -math.inf

    def step(self, newest: Message | None, now: float) -> Cue | None:
        """The sound to start now, in place of any that is playing."""
        if newest is None:
            return None
        command: Command = newest.body
        alert, silent = command.alert, now - newest.time > SILENCE_S
        if silent and (command.assist.active or alert.level is Level.alarm) and now - newest.time < MAX_ALARM_S:
            self._alarm_until = now + MIN_ALARM_S
        steering = command.assist.active and not command.yielding
        changed, self._steering = self._steering == (not steering), steering
        if changed and steering:
            self._alarm_until = -math.inf

        if now < self._alarm_until:
            return self._alarm(1.0, now)
        if silent:
            return None
        if alert.level is Level.alarm:
            return self._alarm(alert.urgency, now)
        if changed:
            self._busy_until, self._warned_at = -math.inf, now - WARN_EVERY_S + duration(Tone.disengage)
            return Cue(Tone.engage if steering else Tone.disengage)
        if Level.warning in (alert.level, command.collision) and now - self._warned_at >= WARN_EVERY_S:
            self._busy_until, self._warned_at = -math.inf, now
            return Cue(Tone.warning)
        return None

    def _alarm(self, urgency: float, now: float) -> Cue | None:
        if now < self._busy_until:
            return None
        self._busy_until = now + duration(Tone.alarm)
        return Cue(Tone.alarm, QUIETEST_ALARM + (1 - QUIETEST_ALARM) * urgency)
