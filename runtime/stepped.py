"""Runs nodes in one process on simulated time, for replay and tests."""

from collections.abc import Sequence

from splatpilot.runtime.messages import Message
from splatpilot.runtime.nodes import Node, step


class SteppedGraph:
    """Any of the nodes, listed in the order in which data flows through them. Steps take no time.

    graph = SteppedGraph([WarpNode(pilot), ModelNode(pilot)])
    graph.publish("car_state", CarState(speed=25.0), t)
    plan = graph.publish("frame", Frame(rgb), t)["plan"].body.plan
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = nodes
        self.newest: dict[str, Message] = {}

    def publish(self, topic: str, body: object, now: float) -> dict[str, Message]:
        """Put a message in from outside. Returns it and all that it sets off, by topic."""
        made = {topic: Message(topic, body, now, self._next_seq(topic))}
        self.newest[topic] = made[topic]
        for node in self.nodes:
            if node.reads[0] in made:
                made[node.writes] = self.newest[node.writes] = step(node, self.newest, now, self._next_seq(node.writes))
        return made

    def _next_seq(self, topic: str) -> int:
        return self.newest[topic].seq + 1 if topic in self.newest else 0
