"""Makes the messages from which a replay can take a process up."""

from collections.abc import Mapping, Sequence

from splatpilot.runtime.log.state import NodeState
from splatpilot.runtime.messages import MEMORY_S, TOPICS, Encoded, Memory, Message
from splatpilot.runtime.nodes import Node
from splatpilot.runtime.wire import encode

FRESH_EACH_STEP = ("frame", "view", "can")


class Rememberer:
    """For one process's nodes, while they are new. Memories fall due from `origin`, as the log's segments do."""

    def __init__(self, nodes: Sequence[Node], origin: float = 0.0) -> None:
        self.topic = f"{TOPICS[nodes[0].writes].writer}_memory"
        self.state, self._origin = NodeState(nodes), origin
        used = (topic for node in nodes for topic in (*node.reads, node.writes))
        self.kept = [topic for topic in dict.fromkeys(used) if topic not in FRESH_EACH_STEP]
        self._period: float | None = None

    def due(self, now: float) -> bool:
        before, self._period = self._period, (now - self._origin) // MEMORY_S
        return before != self._period

    def memory(self, newest: Mapping[str, Message]) -> Memory:
        at_hand = tuple(Encoded(encode(newest[topic])) for topic in self.kept if topic in newest)
        return Memory(self.state.capture(), at_hand)
