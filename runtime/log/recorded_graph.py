"""Graphs on simulated time that give all that a route holds, as a real-time one does."""

from collections.abc import Sequence

from splatpilot.runtime.log.memory import Rememberer
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import TOPICS, Message
from splatpilot.runtime.nodes import Node
from splatpilot.runtime.stepped import SteppedGraph


class RememberingGraph(SteppedGraph):
    """Also publishes the memories of its nodes, which must be new."""

    def __init__(self, nodes: Sequence[Node], origin: float = 0.0) -> None:
        super().__init__(nodes)
        processes: dict[str, list[Node]] = {}
        for node in nodes:
            if node.writes != "view":  # which a replay reads back
                processes.setdefault(TOPICS[node.writes].writer, []).append(node)
        self._rememberers = [Rememberer(own, origin) for own in processes.values()]

    def publish(self, topic: str, body: object, now: float) -> dict[str, Message]:
        made: dict[str, Message] = {}
        for rememberer in self._rememberers:
            if rememberer.due(now):
                made |= super().publish(rememberer.topic, rememberer.memory(self.newest), now)
        return made | super().publish(topic, body, now)


class RecordedGraph(RememberingGraph):
    """Give it new nodes, as in `rig.graph = RecordedGraph(rig.graph.nodes, writer)`."""

    def __init__(self, nodes: Sequence[Node], writer: RouteWriter) -> None:
        super().__init__(nodes)
        self._writer = writer

    def publish(self, topic: str, body: object, now: float) -> dict[str, Message]:
        made = super().publish(topic, body, now)
        for message in made.values():
            self._writer.write(message)
        return made
