"""Joins the exact replay of our own routes to the rest."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.runtime.messages import Frame, Message
from splatpilot.runtime.nodes import ModelNode, Node
from splatpilot.runtime.policy import Policy
from splatpilot.sim.replay.exact import ExactReplay, Tally
from splatpilot.sim.replay.options import Options, new_pilot, recorded_settings
from splatpilot.sim.sources.own import OwnRoute
from splatpilot.sim.sources.route import Route


class OwnReplay(ExactReplay):
    """`tap` sees the messages that `run` goes through. A route without CAN, which a replay wrote, has only a model."""

    tap: Callable[[Message], None] | None = None

    def node_makers(self) -> dict[str, Callable[[], Sequence[Node]]]:
        if "can" in self.route.stored_topics:
            return super().node_makers()
        if (policy := self.policy) is None:
            raise InputError(f"{self.route.path} has no CAN, so with --logged-plans there is nothing to replay")
        return {"model": lambda: [ModelNode(new_pilot(self.setup.settings(), policy))]}

    def messages(
        self, start: float = 0.0, stop: float = math.inf, tally: Tally | None = None, everything: bool = True
    ) -> Iterator[Message]:
        messages = super().messages(start, stop, tally, everything)
        return map(self._tapped, messages) if self.tap else messages

    def shown(self, start: float, stop: float) -> Iterator[Message]:
        """With the recorded pictures, and times that count from the route's start."""
        frames = (Message("frame", Frame(shot.rgb()), shot.time, 0) for shot in self.route.frames(start, stop))
        messages = map(self._from_the_start, self.messages(start, stop, everything=False))
        return heapq.merge(frames, messages, key=attrgetter("time"))

    def _from_the_start(self, message: Message) -> Message:
        return message._replace(time=message.time - self.route.origin)

    def _tapped(self, message: Message) -> Message:
        assert self.tap is not None
        self.tap(self._from_the_start(message))
        return message


def own_replay(route: Route, options: Options) -> OwnReplay | None:
    """None unless our nodes made the route, and the views that it holds are the ones that the options ask for."""
    if not isinstance(route, OwnRoute) or recorded_settings(route) is None:
        if options.logged_plans:
            raise InputError(f"--logged-plans needs a route that one of our own drives recorded, not {route.path}")
        return None
    if options.closed_loop or options.tuning.mount:
        return None
    provider = "cpu" if options.provider == "auto" else options.provider  # only there are the bits promised
    replay = OwnReplay(route, options.model, options.tuning.settings, options.logged_plans, provider)
    if options.model and replay.policy and not holds_views(route, replay.policy.description.view):
        return None
    return replay


def holds_views(route: Route, view: Camera) -> bool:
    """Whether it has the model's input without loss, for a model that takes this `view`."""
    if not isinstance(route, OwnRoute) or "view" not in route.stored_topics:
        return False
    with suppress(InputError):
        return Policy(route.model(), "cpu").description.view == view
    first = next(route.messages(topics=["view"]), None)  # without its model, the size is all that there is to go by
    return first is not None and first.body.pixels.shape[:2] == (view.height, view.width)
