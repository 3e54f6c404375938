"""Tells the driver when a drive is not being recorded. That never refuses or ends assist."""

import math

from splatpilot.runtime.messages import Alert, Level, Message

MAX_AGE = 2.0  # s
SHOW_S, EVERY_S = 5.0, 60.0
SILENT = "The logger has stopped"


def trouble(recording: Message, now: float) -> str:
    return SILENT if now - recording.time > MAX_AGE else str(recording.body.trouble)


class RecordingNotice:
    def __init__(self) -> None:
        self._since = math.inf

    def step(self, recording: Message | None, now: float) -> Alert:
        what = trouble(recording, now) if recording else ""
        self._since = min(self._since, now) if what else math.inf
        if what and (now - self._since) % EVERY_S < SHOW_S:
            return Alert(what, "This drive is not being recorded", Level.notice)
        return Alert()
