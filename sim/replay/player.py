"""Plays a replay on the driver's screen, at the recording's pace, with pause and seek."""

import asyncio
import math
import re
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from splatpilot.calib.errors import InputError
from splatpilot.runtime.screen.feed import Still, encoded, still_of
from splatpilot.runtime.screen.server import Server
from splatpilot.runtime.screen.status import status
from splatpilot.runtime.settings import Settings
from splatpilot.sim.replay.instants import Instant, instants
from splatpilot.sim.replay.options import Options
from splatpilot.sim.replay.replayer import Replayer

ORDER = re.compile(r"play|pause|seek [0-9]{1,6}(\.[0-9]{1,6})?")
MAX_WAIT = 0.5  # s: a gap in the recording passes in this time
LAST_S = 0.2  # a seek stops this short of the end, so that it finds a picture

Instants = Callable[[float], Generator[Instant, None, None]]  # from a time on


class Player:
    """`run` does the playing, and other threads call the rest. It begins paused, so that nothing is missed."""

    def __init__(self, instants_from: Instants, start: float, stop: float) -> None:
        self.start, self.stop = start, stop
        self.instant: Instant | None = None
        self.frames, self.played_s = 0, 0.0
        self.playing = False
        self._instants_from, self._changed = instants_from, threading.Condition()
        self._seek_to: float | None = start
        self._heading_for: float | None = start  # until that seek has arrived
        self._ended = self._closed = False

    @property
    def position(self) -> float:
        target, instant = self._heading_for, self.instant
        return target if target is not None else instant.time if instant else self.start

    @property
    def seeking(self) -> bool:
        return self._heading_for is not None

    def obey(self, order: str) -> None:
        verb, _, seconds = order.partition(" ")
        with self._changed:
            if verb == "seek" or (verb == "play" and self._ended):
                self._seek_to = self._heading_for = max(min(float(seconds or 0), self.stop - LAST_S), self.start)
                self._ended = False
            if verb != "seek":
                self.playing = verb == "play"
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(self._disturbed)
                start, self._seek_to = self._seek_to, None
            if self._closed or start is None:
                return
            with closing(self._instants_from(start)) as coming:
                self._play(coming)

    def _disturbed(self) -> bool:
        return self._closed or self._seek_to is not None

    def _play(self, coming: Generator[Instant, None, None]) -> None:
        last, due = None, -math.inf
        for instant in coming:
            with self._changed:
                if last is not None:
                    due = max(due + min(instant.time - last, MAX_WAIT), time.monotonic())
                    self._changed.wait_for(self._disturbed, due - time.monotonic())
                    self._changed.wait_for(lambda: self.playing or self._disturbed())
                if self._disturbed():
                    return
                self.played_s += 0.0 if last is None else instant.time - last
                self.instant, self._heading_for, last = instant, None, instant.time
                self.frames += instant.rgb is not None
        with self._changed:
            if not self._disturbed():
                self.playing, self._ended, self._heading_for = False, True, None


def page_update(player: Player, settings: Settings, name: str) -> bytes:
    """What the live screen would have shown, with where the replay stands."""
    now, rgb, newest = player.instant or Instant(player.start, None, {})
    shown = status(settings, newest, max((message.time for message in newest.values()), default=now))
    if ghost := newest.get("ghost"):
        state = "ghost" if ghost.body.steering else "watching"
        shown |= {"state": state, "steering": ghost.body.steering, "note": ghost.body.describe().capitalize()}
    elif "command" not in newest:
        shown["state"] = "watching"
    span = {"start": player.start, "stop": player.stop, "time": player.position}
    shown["replay"] = {"name": name, "playing": player.playing, "seeking": player.seeking, **span}
    return encoded(shown, Still() if rgb is None else still_of(rgb, now))


def watch(source: Path, options: Options, port: int = 0) -> dict[str, object]:
    """Serve the page until Ctrl-C."""
    replayer = Replayer(source, options)
    if not (replayer.mount or replayer.on_bus):
        raise InputError(f"--screen has nothing to show: {source} has no pictures, and no CAN of a known car")

    def instants_from(start: float) -> Generator[Instant, None, None]:
        with closing(replayer.messages(start, options.stop, to_show=True)) as messages:
            yield from instants(messages)

    began, name = time.perf_counter(), Path(source).resolve().name
    player = Player(instants_from, options.start, min(options.stop, replayer.route.seconds))
    settings = replace(replayer.settings, camera=replayer.camera)
    server = Server(lambda: page_update(player, settings, name), ORDER.fullmatch, player.obey, "replay")

    async def serve(thread: ThreadPoolExecutor) -> None:
        playing = asyncio.wrap_future(thread.submit(player.run))
        done, _ = await asyncio.wait([playing, asyncio.create_task(server.run(port))], return_when="FIRST_COMPLETED")
        done.pop().result()

    with ThreadPoolExecutor(1) as thread, closing(player), suppress(KeyboardInterrupt):
        asyncio.run(serve(thread))
    return {"frames": player.frames, "times_real_time": player.played_s / (time.perf_counter() - began)}
