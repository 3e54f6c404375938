"""A graph on simulated time that leaves a route, as a real-time one does."""

from collections import Counter
from collections.abc import Sequence

from splatpilot.runtime.log.memory import Rememberer
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import TOPICS, Message
from splatpilot.runtime.nodes import Node
from splatpilot.runtime.stepped import SteppedGraph


class RecordedGraph(SteppedGraph):
    """Give it new nodes, as in `rig.graph = RecordedGraph(rig.graph.nodes, writer)`."""

    def __init__(self, nodes: Sequence[Node], writer: RouteWriter) -> None:
        super().__init__(nodes)
        processes: dict[str, list[Node]] = {}
        for node in nodes:
            if node.writes != "view":  # which a replay reads back
                processes.setdefault(TOPICS[node.writes].writer, []).append(node)
        self._writer, self._rememberers = writer, [Rememberer(own) for own in processes.values()]
        self._memories: Counter[str] = Counter()

    def publish(self, topic: str, body: object, now: float) -> dict[str, Message]:
        for rememberer in self._rememberers:
            if rememberer.due(now):
                seq = self._memories[rememberer.topic]
                self._writer.write(Message(rememberer.topic, rememberer.memory(self.newest), now, seq))
                self._memories[rememberer.topic] += 1
        made = super().publish(topic, body, now)
        for message in made.values():
            self._writer.write(message)
        return made
