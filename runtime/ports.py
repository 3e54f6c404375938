"""How a real-time process reaches the topics."""

import time
from collections.abc import Mapping

from splatpilot.runtime.ipc import Publisher, Subscriber
from splatpilot.runtime.log.memory import Rememberer
from splatpilot.runtime.messages import SEQS_PER_LIFE, Message
from splatpilot.runtime.nodes import Node, step


class Ports:
    """One process's ends of the topics, and the newest message that it has of each.

    `origin` is when the graph started. `taps` have been open since then, and outlive the process that reads them.
    """

    def __init__(
        self,
        publishers: Mapping[str, Publisher],
        life: int,
        origin: float = 0.0,
        taps: Mapping[str, Subscriber] | None = None,
    ) -> None:
        self.origin, self.taps = origin, taps or {}
        self.newest: dict[str, Message] = {}
        self._publishers, self._seqs = publishers, dict.fromkeys(publishers, life * SEQS_PER_LIFE)
        self._subscribers: dict[str, Subscriber] = {}

    def subscribe(self, *topics: str) -> None:
        self._subscribers |= {topic: Subscriber(topic, conflate=True) for topic in topics}

    def receive(self, topic: str, timeout: float = 0.0) -> Message | None:
        if message := self._subscribers[topic].receive(timeout):
            self.newest[topic] = message
        return message

    def step(self, node: Node) -> Message:
        for topic in node.reads[1:]:
            if topic not in self._publishers:
                self.receive(topic)
        return step(node, self.newest, time.monotonic(), self._seqs[node.writes])

    def stamp(self, topic: str, body: object) -> Message:
        return Message(topic, body, time.monotonic(), self._seqs[topic])

    def publish(self, message: Message) -> None:
        self._publishers[message.topic].send(message)
        self.newest[message.topic] = message
        self._seqs[message.topic] += 1

    def remember(self, rememberer: Rememberer) -> None:
        """Call it once a turn's outputs are out, in the time that the process would sleep."""
        if self.taps and rememberer.due(time.monotonic()):
            self.publish(self.stamp(rememberer.topic, rememberer.memory(self.newest)))
