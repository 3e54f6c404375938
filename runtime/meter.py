"""Measures a running graph from outside: its messages, and its processes."""

import time
from collections import Counter
from contextlib import suppress

import numpy as np
import psutil

from splatpilot.runtime.ipc import Subscriber
from splatpilot.runtime.messages import LIVES_PER_GRAPH, SEQS_PER_LIFE, Assist, Command, Level, Message
from splatpilot.runtime.problems import SHADOW, STARTING

SAMPLE_EVERY_S = 1.0
WARM_UP_S = 30.0  # until then, memory grows as the queues' pages are first touched


def describe(command: Command) -> str:
    return f"assist {command.assist.replace('_', ' ')}" + (f": {command.alert.what}" if command.alert.what else "")


class Spread:
    """Durations, counted to the nearest 10 microseconds or three figures, so that hours of them take no more room."""

    def __init__(self) -> None:
        self.last_ms: float | None = None
        self._counts: Counter[float] = Counter()

    def add(self, seconds: float) -> None:
        self.last_ms = round(seconds * 1e3, 2) if seconds < 0.1 else float(f"{seconds * 1e3:.3g}")
        self._counts[self.last_ms] += 1

    def summary(self) -> dict[str, float | None]:
        shares = {"median": 50, "p99": 99, "max": 100}
        if not self._counts:
            return dict.fromkeys(shares)
        values, counts = np.array(list(self._counts.items())).T
        return {
            name: float(np.percentile(values, share, weights=counts, method="inverted_cdf"))
            for name, share in shares.items()
        }


class Meter:
    """Make it as the supervisor starts, and `update` it a few times a second. All but memory counts from ready."""

    def __init__(self, supervisor: int, started: float) -> None:
        self.command = Command(Assist.off, STARTING.tell(Level.notice))
        self.provider: str | None = None
        self.latency, self._period = Spread(), Spread()
        self._started = self._sampled_at = started
        self._commands, self._sent = Subscriber("command"), Subscriber("sendcan")
        self._plans = Subscriber("plan", conflate=True)
        self._recordings, self._unrecorded = Subscriber("recording"), ""
        self._ready: float | None = None
        self._last_tick: float | None = None
        self._acted_on = self._cpu_s = self._cpu_over_s = 0.0
        self._alerts: Counter[Level] = Counter()
        self._peak_memory = self._memory = self._warm_memory = 0
        self.follow(supervisor)

    def follow(self, supervisor: int) -> None:
        self._supervisor = psutil.Process(supervisor)
        self._last_cpu: tuple[float, float] | None = None  # when, and CPU seconds

    def update(self) -> None:
        if planned := self._plans.receive():
            self.provider = planned.body.provider
        for message in self._recordings.drain():
            restarted = message.seq // SEQS_PER_LIFE % LIVES_PER_GRAPH
            self._unrecorded = (
                message.body.trouble or self._unrecorded or ("The logger was restarted" if restarted else "")
            )
        for message in self._commands.drain():
            self._note_command(message)
        for message in self._sent.drain():
            self._note_tick(message)
        with suppress(psutil.Error):  # one is being restarted; the next sample will do
            self._sample_processes()

    def summary(self) -> dict[str, object]:
        """What could not be measured, as when assist never steered, is None."""
        return {
            "alarms": self._alerts[Level.alarm],
            "warnings": self._alerts[Level.warning],
            "frame_to_can_ms": self.latency.summary(),
            "control_period_ms": self._period.summary(),
            "cpu_cores": round(self._cpu_s / self._cpu_over_s, 3) if self._cpu_over_s else None,
            "memory_mb": round(self._peak_memory / 1e6) or None,
            "memory_growth_mb": round((self._memory - self._warm_memory) / 1e6, 1) if self._warm_memory else None,
            "ready_s": self._ready and round(self._ready - self._started, 2),
            "provider": self.provider,
            "recording_trouble": self._unrecorded or None,
        }

    def _note_command(self, message: Message) -> None:
        before, self.command = self.command, message.body
        if self.command.alert.level is not before.alert.level:
            self._alerts[self.command.alert.level] += 1
        watching = self.command.alert.what == SHADOW.what and self.provider  # as ready as shadow mode gets
        if self._ready is None and (self.command.assist is not Assist.off or watching):
            self._ready = message.published

    def _note_tick(self, message: Message) -> None:
        if self._ready is not None and message.published >= self._ready:
            if self._last_tick is not None:
                self._period.add(message.published - self._last_tick)
            self._last_tick = message.published
        frame_time = message.body.frame_time
        if frame_time > self._acted_on > 0:  # the plan that is waiting when steering begins says nothing of speed
            self.latency.add(message.published - frame_time)
        self._acted_on = frame_time

    def _sample_processes(self) -> None:
        now = time.monotonic()
        if now - self._sampled_at < SAMPLE_EVERY_S:
            return
        self._sampled_at = now
        processes = [self._supervisor, *self._supervisor.children()]
        times = [process.cpu_times() for process in processes]
        if self._ready is not None:
            used = sum(cpu.user + cpu.system + cpu.children_user + cpu.children_system for cpu in times)
            then, before = self._last_cpu or (now, used)
            self._cpu_s += used - before
            self._cpu_over_s += now - then
            self._last_cpu = (now, used)
        self._memory = sum(process.memory_full_info().pss for process in processes)
        self._peak_memory = max(self._peak_memory, self._memory)
        if not self._warm_memory and now - self._started > WARM_UP_S:
            self._warm_memory = self._memory
