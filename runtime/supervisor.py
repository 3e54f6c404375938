"""Starts the graph's processes, and restarts any that dies or hangs."""

import fcntl
import gc
import math
import mmap
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Generator, Mapping
from contextlib import closing
from multiprocessing.connection import wait
from pathlib import Path
from typing import NamedTuple, cast

from splatpilot.calib.errors import InputError
from splatpilot.runtime.ipc import Publisher, Subscriber, poll_only
from splatpilot.runtime.messages import LIVES_PER_GRAPH, TOPICS, Health
from splatpilot.runtime.namespace import end_with_parent, queue_folder
from splatpilot.runtime.ports import Ports
from splatpilot.runtime.realtime import PROCESSES
from splatpilot.runtime.scheduling import ask_for_slice
from splatpilot.runtime.settings import Settings

WATCH_S = 0.1
MOURN_S = 0.5  # how long a death is reported
RESTART_S = 0.5  # the least time between two starts of a process

# Forked processes share one import of the libraries, which saves memory and makes a restart take milliseconds.
FORK = multiprocessing.get_context("fork")


class Graph(NamedTuple):
    """What all the processes inherit."""

    settings: Settings
    lock: int
    first_life: int
    origin: float
    taps: Mapping[str, Subscriber]


class Worker:
    """One process, through all its lives."""

    def __init__(self, name: str, graph: Graph, publishers: Mapping[str, Publisher]) -> None:
        self.name, self._graph, self._publishers = name, graph, publishers
        self.vital = PROCESSES[name].vital
        self.dead_at = -math.inf  # when it was last seen dead
        self._life = 0
        self._pulse = memoryview(mmap.mmap(-1, 8)).cast("d")  # when it last went round its loop; 0 while it starts
        self._errors, self._report = FORK.Pipe(duplex=False)

    def start(self) -> None:
        self._pulse[0], self._started = 0.0, time.monotonic()
        self.process = FORK.Process(target=self._run, args=(os.getpid(),))
        self.process.start()

    def watch(self) -> None:
        now, pulse = time.monotonic(), self._pulse[0]
        if self.process.is_alive():
            if pulse and now - pulse > PROCESSES[self.name].hang_s:
                self.process.kill()
            return
        self.dead_at = now
        error = self._errors.recv() if self._errors.poll() else None
        if self.vital and not pulse and not self._life:  # it has never worked, so trying again would not help
            raise error or ChildProcessError(f"the {self.name} process failed to start")
        if now - self._started > RESTART_S:
            print(f"splatpilot: restarting the {self.name} process{f': {error}' if error else ''}", file=sys.stderr)
            self._life += 1
            self.process.close()
            self.start()

    def _run(self, supervisor: int) -> None:
        process, graph, end = PROCESSES[self.name], self._graph, math.inf

        def begin_farewell(*_: object) -> None:
            nonlocal end
            end = min(end, time.monotonic() + process.farewell_s)

        signal.signal(signal.SIGTERM, begin_farewell if process.farewell_s else signal.SIG_DFL)
        end_with_parent(supervisor)
        Path("/proc/self/comm").write_text(f"pilot-{self.name}")
        ask_for_slice(process.slice_s)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the supervisor only polls
        if not process.vital:
            os.close(graph.lock)  # stuck on a disk, it would keep the next graph waiting
        try:
            ports = Ports(self._publishers, graph.first_life + self._life, graph.origin, graph.taps)
            for _ in process.loop(graph.settings, ports):
                if not self._pulse[0]:
                    gc.freeze()  # a full collection of what start-up made would take several ticks
                self._pulse[0] = time.monotonic()
                if self._pulse[0] > end:
                    return
        except InputError as error:
            self._report.send(error)


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        # Every process inherits this lock, so a new supervisor waits until the last of the old graph has let go.
        lock = os.open(queue_folder(), os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
        with (queue_folder() / "wire_graphs").open("ab") as tally:  # so that no two lives share their numbers
            first_life = tally.tell() * LIVES_PER_GRAPH
            tally.write(b"|")

        # A queue loses its readers when a writer opens it, so the writers are opened once and inherited.
        # So are the logger's readers, which therefore miss nothing while it starts or restarts.
        queues = {topic: Publisher(topic) for topic in TOPICS if topic != "frame"}
        taps = {topic: Subscriber(topic) for topic in queues if settings.log}
        graph = Graph(settings, lock, first_life, time.monotonic(), taps)

        def publishers(writer: str) -> dict[str, Publisher]:
            return {topic: queue for topic, queue in queues.items() if TOPICS[topic].writer == writer}

        self.workers = [Worker(name, graph, publishers(name)) for name in PROCESSES if PROCESSES[name].wanted(settings)]
        self._ports, self._read_temperature = Ports(publishers("supervisor"), first_life), settings.read_temperature

    def run(self) -> Generator[None, None, None]:
        """Yields after each look at the processes, and stops them when closed."""
        gc.freeze()  # or the collector would touch, and so copy, every shared page
        try:
            for worker in self.workers:
                worker.start()
            while True:
                self._rest()
                for worker in self.workers:
                    worker.watch()
                self._report()
                yield
        finally:
            for process in FORK.active_children():
                process.terminate()
            deadline = time.monotonic() + max(process.farewell_s for process in PROCESSES.values()) + 3 * WATCH_S
            for process in FORK.active_children():
                process.join(max(deadline - time.monotonic(), 0))
                process.kill()

    def _rest(self) -> None:
        """A death cuts this short, so that a dead sound process is back before its alarm is overdue."""
        living = {process.sentinel: process for process in FORK.active_children()}
        for ended in wait(living, WATCH_S):
            living[cast(int, ended)].join()

    def _report(self) -> None:
        last = max((worker for worker in self.workers if worker.vital), key=lambda worker: worker.dead_at)
        celsius = self._read_temperature()
        lost = last.name if time.monotonic() - last.dead_at < MOURN_S else ""
        self._ports.publish(self._ports.stamp("health", Health(math.nan if celsius is None else celsius, lost)))


def supervise(settings: Settings) -> None:
    """Run the graph until SIGTERM. Start this with `Namespace.spawn`."""
    signal.signal(signal.SIGTERM, _leave)
    with poll_only(), closing(Supervisor(settings).run()) as rounds:
        for _ in rounds:
            pass


def _leave(*_: object) -> None:
    # A dying parent sends one for each of its threads, and a second would break off the stopping of the processes.
    signal.signal(signal.SIGTERM, lambda *_: None)
    sys.exit()
