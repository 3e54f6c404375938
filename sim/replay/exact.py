"""Replays one of our own drives exactly: the recorded schedule, with every output recomputed."""

import gc
import heapq
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

from pydantic import ValidationError

from splatpilot.calib.errors import InputError
from splatpilot.runtime.log.header import Setup
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import MEMORY_S, TOPICS, Frame, Memory, Message
from splatpilot.runtime.nodes import Node
from splatpilot.runtime.policy import Policy
from splatpilot.runtime.realtime import NODES
from splatpilot.runtime.repeater import Repeater
from splatpilot.runtime.wire import first_difference
from splatpilot.sim.faults.model import PoisonablePolicy, PoisonedOnCue
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.own import OwnRoute
from splatpilot.sim.workers import worker_pool

OUTPUTS = ("plan", "car_state", "command", "sendcan")
MEMORIES = [topic for topic in TOPICS if TOPICS[topic].body is Memory]
SLACK_S = 0.2  # by which a memory may be late, and an input older than the step that reads it
MESSAGE_OBJECTS = 100_000  # more than are read at once; they die young, so collecting sooner finds nothing
LEAST_PIECE_S, MOST_PIECE_S = 10.0, 60.0  # of the work of one core


@dataclass
class Tally:
    frames: int = 0
    checked: int = 0  # messages that were recomputed
    differing: int = 0
    first_difference: dict[str, object] | None = None
    gap: str | None = None
    misfit: bool = False  # the nodes' recorded state does not fit today's code
    truncated: bool = False

    def add(self, later: "Tally") -> None:
        self.frames += later.frames
        self.checked += later.checked
        self.differing += later.differing
        self.first_difference = self.first_difference or later.first_difference
        self.gap, self.misfit = self.gap or later.gap, self.misfit or later.misfit
        self.truncated |= later.truncated


@dataclass
class ExactReplay:
    """`changes` replace fields of the route's `Setup`. With `from_plans` the model's outputs are read back."""

    route: OwnRoute
    model: Path | None = None
    changes: Mapping[str, object] = field(default_factory=dict)
    from_plans: bool = False
    provider: str = "cpu"

    def __post_init__(self) -> None:
        if (recorded := self.route.header.setup) is None:
            raise InputError(f"{self.route.path} was not recorded by a drive, so it cannot be replayed exactly")
        if self.from_plans and (self.model or "alpha" in self.changes):
            raise InputError("another model or alpha changes the plans, so the replay cannot start from them")
        for name in self.changes.keys() - Setup.model_fields.keys():
            raise InputError(f"there is no setting called {name!r}: choose from {', '.join(Setup.model_fields)}")
        try:
            self.setup = Setup.model_validate(dict(recorded) | dict(self.changes))
        except ValidationError as error:
            raise InputError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from error
        self.policy: Policy | None = None
        if not self.from_plans:
            poisoned = self.route.header.policy_class == PoisonablePolicy.__name__
            self.policy = (PoisonedOnCue if poisoned else Policy)(self.model or self.route.model(), self.provider)

    def node_makers(self) -> dict[str, Callable[[], Sequence[Node]]]:
        """For each process that is to be repeated."""
        settings = self.setup.settings(open_policy=lambda *_: self.policy)
        return {name: partial(make, settings) for name, make in NODES.items() if self.policy or name != "model"}

    def messages(
        self, start: float = 0.0, stop: float = math.inf, tally: Tally | None = None, everything: bool = True
    ) -> Iterator[Message]:
        """The route's messages with the outputs recomputed. Those that cannot be, as in a gap, come as recorded.

        Without `everything`, memories are not made anew, and views that the model does not need are not read.
        """
        tally, origin = tally or Tally(), self.route.origin
        makers = self.node_makers()
        outputs = [topic for topic in OUTPUTS if TOPICS[topic].writer in makers]
        repeater = Repeater(makers, outputs)
        topics = [topic for topic in TOPICS if topic != "view" or self.policy or everything]

        for recorded in self.route.blocks_of_messages(self._lead_in(start), stop, topics):
            topic, moment = recorded.topic, recorded.time - origin
            if topic in ("view", "plan"):
                self._prepare_policy(recorded)
            if moment >= stop + SLACK_S:
                break
            message = repeater.repeat(recorded)
            if not start <= moment < stop:
                continue
            tally.frames += topic == "plan"
            if message is None:
                if moment > MEMORY_S + SLACK_S + self._past_s:  # a route may begin between two memories
                    tally.gap = tally.gap or f"at {moment:.2f} s it lacks {repeater.gap or 'the state of its nodes'}"
            elif topic in outputs:
                tally.checked += 1
                if message is not recorded:
                    tally.differing += 1
                    tally.first_difference = tally.first_difference or _difference(recorded, message, moment)
            elif everything and topic in MEMORIES:
                message = repeater.remember(recorded)
            yield message or recorded
        tally.misfit, tally.truncated = repeater.misfit, self.route.truncated

    def run(
        self, start: float = 0.0, stop: float = math.inf, out: Path | None = None, progress: Progress = quietly
    ) -> dict[str, object]:
        began, end = time.perf_counter(), min(stop, self.route.seconds)
        if not 0 <= start < end:
            raise InputError(f"{self.route.path} lasts {self.route.seconds:.1f} s: it has nothing from {start:g} s on")
        tally = Tally()
        if out:
            self._write(out, self.messages(start, stop, tally), start, stop, progress)
        elif not self._check_in_parallel(start, stop, tally, progress):
            tally = Tally()
            for message in self.messages(start, stop, tally, everything=False):
                if message.topic == "health":
                    progress(message.time - self.route.origin - start, end - start)
        for opens, closes in self.route.gaps:
            if opens < stop and closes > start:
                tally.gap = tally.gap or f"it lacks messages from {opens:.2f} to {closes:.2f} s"
        return {
            "frames": tally.frames,
            "seconds": round(end - start, 2),
            "times_real_time": round((end - start) / (time.perf_counter() - began), 1),
            "identical": bool(tally.checked) and not (tally.differing or tally.gap or tally.misfit),
            "messages_checked": tally.checked,
            "messages_differing": tally.differing,
            "first_difference": tally.first_difference,
            "gap": tally.gap,
            "state_fits": not tally.misfit,
            "truncated": tally.truncated,
        }

    @property
    def _past_s(self) -> float:
        return self.policy.description.past_s if self.policy else 0.0

    def _lead_in(self, start: float) -> float:
        """From where to read, so as to meet each process's last memory before `start`, and the views before that."""
        earliest = start - MEMORY_S - SLACK_S
        last = {message.topic: message.time for message in self.route.messages(earliest, start, MEMORIES)}
        memory = min(last.values()) - self.route.origin if len(last) == len(MEMORIES) else earliest
        return memory - SLACK_S - self._past_s

    def _prepare_policy(self, recorded: Message) -> None:
        if self.policy is None:
            return
        view = self.policy.description.view
        if recorded.topic == "view" and recorded.body.pixels.shape != (view.height, view.width, 3):
            raise InputError(f"{self.policy.path} takes another view than the one that {self.route.path} holds")
        if recorded.topic == "plan" and isinstance(self.policy, PoisonedOnCue):
            self.policy.cued |= math.isnan(recorded.body.plan.steer)

    def _check_in_parallel(self, start: float, stop: float, tally: Tally, progress: Progress) -> bool:
        """True if pieces that each began from the recorded state all agreed. A difference would carry on past one."""
        cores, seconds = len(os.sched_getaffinity(0)), min(stop, self.route.seconds) - start
        count = min(cores * math.ceil(seconds / cores / MOST_PIECE_S), int(seconds / LEAST_PIECE_S))
        alone = multiprocessing.parent_process() is None and self.provider == "cpu"
        if min(cores, count) < 2 or self.model or self.changes or not alone:
            return False
        inner = (start + seconds * number / count for number in range(1, count))
        edges = [start, *(round(edge / MEMORY_S) * MEMORY_S + SLACK_S for edge in inner), stop]  # just after memories
        _REPLAYS[id(self)] = self
        try:
            with worker_pool("fork") as pool:
                for done, piece in enumerate(pool.map(partial(_check, id(self)), pairwise(edges)), 1):
                    if piece.differing or piece.misfit:
                        return False
                    tally.add(piece)
                    progress(seconds * done / count, seconds)
        finally:
            del _REPLAYS[id(self)]
        return True

    def _write(self, out: Path, messages: Iterator[Message], start: float, stop: float, progress: Progress) -> None:
        route = self.route
        header = route.header.model_copy(update={"setup": self.setup, "owner": ""})
        with RouteWriter(out, header, self.policy.path if self.policy else None) as writer:
            frames = (
                Message("frame", Frame(shot.rgb()), shot.time + route.origin, 0) for shot in route.frames(start, stop)
            )
            for message in heapq.merge(messages, frames, key=lambda message: message.time):
                writer.write(message)
                if message.topic == "health":
                    progress(message.time - route.origin - start, min(stop, route.seconds) - start)


def replay_exactly(
    route: OwnRoute,
    start: float = 0.0,
    stop: float = math.inf,
    model: Path | None = None,
    changes: Mapping[str, object] | None = None,
    from_plans: bool = False,
    out: Path | None = None,
    progress: Progress = quietly,
) -> dict[str, object]:
    return ExactReplay(route, model, changes or {}, from_plans).run(start, stop, out, progress)


_REPLAYS: dict[int, ExactReplay] = {}  # forked workers find theirs here, with its model loaded


def _check(replay: int, span: tuple[float, float]) -> Tally:
    gc.freeze()  # or the collector would touch, and so copy, every page shared with the parent
    gc.set_threshold(MESSAGE_OBJECTS)
    tally = Tally()
    for _ in _REPLAYS[replay].messages(*span, tally, everything=False):
        if tally.differing:
            break
    return tally


def _difference(recorded: Message, repeated: Message, moment: float) -> dict[str, object]:
    name, before, after = first_difference(recorded.body, repeated.body)
    return {"time": round(moment, 3), "signal": f"{recorded.topic}.{name}", "recorded": before, "replayed": after}
