"""Turns the graph's newest messages and frame into an update for the page."""

import json
import math
import time
from typing import NamedTuple

import cv2

from splatpilot.calib.arrays import Pixels
from splatpilot.runtime.ipc import FrameSubscriber
from splatpilot.runtime.ports import Ports
from splatpilot.runtime.screen.status import MAX_AGES, status
from splatpilot.runtime.settings import Settings

SHOWN = (*MAX_AGES, "recording")
MAX_PICTURE_AGE = 0.3  # s
MAX_WIDTH = 960  # pixels
QUALITY = 80


class Still(NamedTuple):
    jpeg: bytes = b""
    brightness: float | None = None  # of the sky, 0 to 1
    time: float = -math.inf


class Feed:
    def __init__(self, settings: Settings, ports: Ports) -> None:
        self._settings, self._ports = settings, ports
        self._frames, self._still = FrameSubscriber(), Still()
        ports.subscribe(*SHOWN)

    def keep_up(self) -> None:
        """A reader that the writer has lapped misses the newest message too, so this must run with no viewer."""
        for topic in SHOWN:
            self._ports.receive(topic)

    def update(self) -> bytes:
        """All viewers share one encoding of a frame."""
        if frame := self._frames.receive(0.0):
            still = still_of(frame.body.rgb, frame.time)
            if self._frames.intact():
                self._still = still
        self.keep_up()
        now = time.monotonic()
        still = self._still if now - self._still.time <= MAX_PICTURE_AGE else Still()
        return encoded(status(self._settings, self._ports.newest, now), still)


def encoded(shown: dict[str, object], still: Still) -> bytes:
    """A line of JSON, and then a JPEG unless the camera has stopped."""
    return json.dumps(shown | {"brightness": still.brightness}).encode() + b"\n" + still.jpeg


def still_of(rgb: Pixels, taken: float) -> Still:
    shrink = 1 / math.ceil(rgb.shape[1] / MAX_WIDTH)  # by a whole number, which is the quick case
    small = cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(small, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
    sky = small[: len(small) // 3 + 1 : 8, ::8]  # headlights and exposure keep the road bright at night
    return Still(jpeg.tobytes(), float(sky.mean()) / 255, taken)
