"""The logger process. It only ever polls, so nothing waits for it."""

import errno
import math
import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from splatpilot.calib.arrays import Pixels
from splatpilot.runtime.ipc import FRAME_BUFFERS, FrameSubscriber, poll_only
from splatpilot.runtime.log.header import Header
from splatpilot.runtime.log.quota import Quota
from splatpilot.runtime.log.video import to_yuv
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import TOPICS, Recording
from splatpilot.runtime.policy import BUNDLED
from splatpilot.runtime.ports import Ports
from splatpilot.runtime.settings import Settings
from splatpilot.runtime.wire import decode, stamps

TURN_S = 0.05
PICTURES_PER_TURN = 2  # so that an overloaded logger loses pictures, and keeps up with the messages
NICENESS = 5
UNDER_WAY_S = 5.0  # a drive that fails to start has ended by then, and leaves no route
RETRY_S = SWEEP_S = 10.0
DISK_FULL = "The disk is full"
FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Heard(NamedTuple):
    published: float
    time: float
    seq: int
    topic: str
    data: bytes


def run_logger(settings: Settings, ports: Ports) -> Iterator[None]:
    os.nice(NICENESS)
    frames, reported = FrameSubscriber(conflate=False), -math.inf
    with poll_only(), closing(Recorder(settings, ports.origin)) as recorder:

        def listen() -> None:
            now = time.monotonic()
            for topic, tap in ports.taps.items():
                recorder.heard += [Heard(*stamps(data), topic, data) for data in tap.drain_encoded()]
            recorder.record(now)

        while True:
            try:
                yield
            except GeneratorExit:
                listen()
                raise
            began = time.monotonic()
            recorder.pictures.extend(islice(_pictures(frames), PICTURES_PER_TURN))
            listen()
            if began - reported >= 1 / TOPICS["recording"].hz:
                ports.publish(ports.stamp("recording", Recording(recorder.trouble)))
                reported = began
            time.sleep(max(began + TURN_S - time.monotonic(), 0))


def _pictures(frames: FrameSubscriber) -> Iterator[tuple[Pixels, float]]:
    """Copies of the frames that are waiting, but for those that the camera has overwritten."""
    while frame := frames.receive(0.0):
        yuv = to_yuv(frame.body.rgb) if frames.intact() else None
        if yuv is not None and frames.intact():
            yield yuv, frame.time


class Recorder:
    """Writes what it is given. While the disk fails it drops that, says why in `trouble`, and tries again."""

    def __init__(self, settings: Settings, origin: float) -> None:
        assert settings.log
        self.heard: list[Heard] = []
        self.pictures: deque[tuple[Pixels, float]] = deque(maxlen=FRAME_BUFFERS)
        self.trouble = ""
        self._settings, self._log, self._origin = settings, settings.log, origin
        self._writer: RouteWriter | None = None
        self._quota: Quota | None = None
        self._sweeper = ThreadPoolExecutor(1)
        self._sweep: Future[None] | None = None
        self._retry_at = self._sweep_at = -math.inf
        self._under_way = False

    def record(self, now: float) -> None:
        """`now` is from before the queues were read. Whatever an older message read is then in hand too."""
        self._under_way = self._under_way or now - self._origin > UNDER_WAY_S or self._all_have_started()
        if not self._under_way:
            return
        due = sorted(heard for heard in self.heard if heard.published < now)
        self.heard = [heard for heard in self.heard if heard.published >= now]
        try:
            if now >= self._retry_at:
                self._make_room(now)
                self._write(due, now)
        except OSError as error:
            self.trouble = DISK_FULL if error.errno in FULL else f"The disk has failed: {error.strerror}"
            self._retry_at = now + RETRY_S
            self.close(whole=False)
        self.pictures.clear()

    def close(self, whole: bool = True) -> None:
        writer, self._writer = self._writer, None
        if writer:
            with suppress(OSError):  # the route will say that it is truncated
                writer.close(whole)

    def _all_have_started(self) -> bool:
        return {"plan", "sendcan"} <= {heard.topic for heard in self.heard}

    def _make_room(self, now: float) -> None:
        if self._log.quota_bytes is None or now < self._sweep_at:
            return
        self._sweep_at = now + SWEEP_S
        self._quota = self._quota or Quota(self._log.route, self._log.quota_bytes)
        if self._sweep is None or self._sweep.done():
            self._sweep = self._sweeper.submit(self._quota.sweep)  # should it fail, the reserve still holds
        if not self._quota.has_room():
            raise OSError(errno.ENOSPC, DISK_FULL)

    def _write(self, due: list[Heard], now: float) -> None:
        writer = self._writer = self._writer or self._open()
        for heard in due:
            while self.pictures and self.pictures[0][1] <= heard.time:
                writer.write_yuv(*self.pictures.popleft())
            writer.write_encoded(heard.topic, heard.data, heard.time, heard.seq)
            if heard.topic == "command":
                writer.note_assist(decode(heard.data).body.assist.active)
        for picture in self.pictures:
            writer.write_yuv(*picture)
        writer.flush(now)
        self.trouble = ""

    def _open(self) -> RouteWriter:
        route = self._log.route
        date = datetime.fromtimestamp(time.time() - time.monotonic() + self._origin).astimezone()
        header = Header.of(self._settings, date=date, owner=self._quota.owner(route) if self._quota else "")
        return RouteWriter(route, header, self._settings.model or BUNDLED, self._origin, durable=True)
