"""Repeats a recorded run: each node steps at its recorded times, on the recomputed inputs that it read then."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

import capnp

from splatpilot.runtime.log.memory import Rememberer
from splatpilot.runtime.messages import SEQS_PER_LIFE, TOPICS, Memory, Message, View
from splatpilot.runtime.nodes import ModelNode, Node
from splatpilot.runtime.wire import decode, encode

RECENT = 1000  # messages of each topic; a process that lags further behind has been restarted
RECENT_VIEWS = 64  # that the model read: more than the oldest that any policy looks back to


class Life:
    """One process's nodes, from its start or from one of its memories."""

    def __init__(self, nodes: Sequence[Node], number: int) -> None:
        self.nodes, self.number = {node.writes: node for node in nodes}, number
        self.next_seqs = dict.fromkeys(self.nodes, number * SEQS_PER_LIFE)
        self.rememberer, self.restored = Rememberer(nodes), False


class Repeater:
    """Give it the messages in order of publication, from any point. `makers` give new nodes for each process.

    It takes a process up at its start or at its next memory, and again after a gap.
    """

    def __init__(self, makers: Mapping[str, Callable[[], Sequence[Node]]], topics: Sequence[str]) -> None:
        self.gap = ""  # the first message that was needed and missing
        self.misfit = False  # a memory did not fit today's nodes, so new ones took over
        self._makers, self._topics = makers, frozenset(topics)
        self._lives: dict[str, Life] = {}
        self._recent: defaultdict[str, OrderedDict[int, Message]] = defaultdict(OrderedDict)
        self._views: deque[View] = deque(maxlen=RECENT_VIEWS)  # of plans in an unbroken row
        self._last_plan = -1

    def repeat(self, message: Message) -> Message | None:
        """The message as today's nodes make it, which is the same object if they agree. None if they cannot tell."""
        repeated: Message | None = message
        if message.topic == "plan":
            self._note_view(message)
        if message.topic in self._topics:
            repeated = self._step(message)
        elif type(message.body) is Memory:
            self._recall(message)
            return message
        recent = self._recent[message.topic]
        recent[message.seq] = repeated or message
        if len(recent) > (2 if message.topic == "view" else RECENT):
            recent.popitem(last=False)
        return repeated

    def remember(self, message: Message) -> Message:
        """A memory of the repeated nodes, in place of the recorded one that has just been given."""
        if (life := self._life_of(message)) is None:
            return message
        at_hand = {old.topic: self._recent[old.topic].get(old.seq, old) for old in _at_hand(message.body)}
        return message._replace(body=life.rememberer.memory(at_hand))

    def _note_view(self, plan: Message) -> None:
        """Pictures are too large for a memory, so the model gets its last ones back from the record."""
        view = self._recent["view"].get(dict(plan.reads).get("view", -1))
        if view is None or plan.seq != self._last_plan + 1:
            self._views.clear()
        self._views.extend([view.body] if view else [])
        self._last_plan = plan.seq

    def _life_of(self, message: Message) -> Life | None:
        life = self._lives.get(TOPICS[message.topic].writer)
        return life if life and life.number == message.seq // SEQS_PER_LIFE else None

    def _begin(self, message: Message) -> Life:
        process = TOPICS[message.topic].writer
        self._lives[process] = Life(self._makers[process](), message.seq // SEQS_PER_LIFE)
        return self._lives[process]

    def _step(self, message: Message) -> Message | None:
        topic, body, now, seq, reads, published = message
        life = self._life_of(message) or (None if seq % SEQS_PER_LIFE else self._begin(message))
        if life is None:
            return None
        if life.next_seqs[topic] != seq:
            self._lose(topic, life.next_seqs[topic], topic)
            return None
        inputs = {}
        for source, number in reads:
            if (found := self._recent[source].get(number)) is None:
                self._lose(source, number, topic)
                return None
            inputs[source] = found
        life.next_seqs[topic] += 1
        try:
            made = life.nodes[topic].step(inputs, now)
        except Exception:
            if not life.restored:
                raise
            made = self._start_afresh(message, life.next_seqs).nodes[topic].step(inputs, now)
        if topic != "plan" and made == body:
            return message
        repeated = Message(topic, made, now, seq, reads, published)
        return message if body is not None and encode(repeated) == encode(message) else repeated

    def _lose(self, topic: str, seq: int, by: str) -> None:
        self.gap = self.gap or f"message {seq} of {topic}"
        del self._lives[TOPICS[by].writer]

    def _recall(self, message: Message) -> None:
        if TOPICS[message.topic].writer not in self._makers or self._life_of(message):
            return
        life = self._begin(message)
        for old in _at_hand(message.body):
            self._recent[old.topic].setdefault(old.seq, old)
            if old.topic in life.next_seqs:
                life.next_seqs[old.topic] = old.seq + 1
        try:
            life.rememberer.state.restore(message.body.nodes)
            life.restored = True
        except Exception:  # it may come from any release, or be damaged
            life = self._start_afresh(message, life.next_seqs)
        if isinstance(model := life.nodes.get("plan"), ModelNode):
            views = list(self._views) if self._last_plan + 1 == life.next_seqs["plan"] else []
            if not model.catch_up(views, len(views) == life.next_seqs["plan"] % SEQS_PER_LIFE):
                del self._lives[TOPICS["plan"].writer]  # until its next memory

    def _start_afresh(self, message: Message, next_seqs: dict[str, int]) -> Life:
        life, self.misfit = self._begin(message), True
        life.next_seqs = next_seqs
        return life


def _at_hand(memory: Memory) -> list[Message]:
    try:
        return [decode(encoded.message) for encoded in memory.newest]
    except (capnp.KjException, ValueError, TypeError, KeyError):  # what needs them will show as a gap
        return []
