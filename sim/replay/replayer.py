"""An open recording with its camera and policy, which can be played from any point, again and again."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.runtime.log.recorded_graph import RememberingGraph
from splatpilot.runtime.messages import Message
from splatpilot.runtime.nodes import ModelNode, Node
from splatpilot.runtime.policy import Policy
from splatpilot.runtime.realtime import car_nodes_for, controls_for
from splatpilot.runtime.stepped import SteppedGraph
from splatpilot.sim.replay.camera import find_mount
from splatpilot.sim.replay.closed_loop import closed_loop, drawn_camera
from splatpilot.sim.replay.motion import Motion
from splatpilot.sim.replay.open_loop import bus_inputs, camera_inputs, has_whole_bus, open_loop
from splatpilot.sim.replay.options import Options, new_pilot, settings_for
from splatpilot.sim.replay.own import own_replay
from splatpilot.sim.replay.pictures import Picture, read_ahead, thinned
from splatpilot.sim.sources import open_route
from splatpilot.sim.sources.own import OwnRoute
from splatpilot.sim.sources.route import Route

LISTEN_S = 2.0  # of CAN before the start, in which the car nodes get to know the car


def open_source(source: Path, options: Options) -> Route:
    route = open_route(source, options.speed, options.facts.fov)
    if not route.topics:
        raise InputError(f"{source} is empty or damaged: nothing in it can be read")
    if options.start >= route.seconds and options.start:
        raise InputError(f"--from {options.start:g} is past the end of {source}, which lasts {route.seconds:.2f} s")
    if route.camera and not {"car_state", "can"} & set(route.topics):
        raise InputError(f"{source} does not record the car's speed: give --speed-kmh")
    return route


class Replayer:
    """`searched` is called with the share of the route that the search for the horizon has covered."""

    def __init__(self, source: Path, options: Options, searched: Callable[[float], None] = lambda _: None) -> None:
        route = self.route = open_source(source, options)
        self.own = own_replay(route, options)
        with ThreadPoolExecutor(1) as thread:
            policy = thread.submit(lambda: self.own.policy if self.own else _policy_for(route, options))
            self.mount = route.camera and find_mount(route, options, lambda at: searched(at / route.seconds))
            self.policy = policy.result()
        self.options, self.settings = options, settings_for(route, self.mount and self.mount.camera, options)
        known_bus = "can" in route.topics and bool(self.settings.platform) and not options.closed_loop
        self.on_bus = known_bus and (
            bool(self.own) or "car_state" not in route.topics or has_whole_bus(route, options.start)
        )
        if self.mount and not self.on_bus and "car_state" not in route.topics:
            raise InputError(f"{source} does not record the car's speed, except perhaps in its CAN frames")
        if options.closed_loop and not self.mount:
            raise InputError(f"--closed-loop needs pictures, and {source} has none")

    @property
    def camera(self) -> Camera:
        """Of the frames among the messages."""
        return drawn_camera(self.settings.camera) if self.options.closed_loop else self.settings.camera

    def messages(
        self, start: float, stop: float, to_show: bool = False, to_keep: bool = False
    ) -> Generator[Message, None, None]:
        """In order of time. Closed-loop frames are redrawn only if `to_show`, and memories made only if `to_keep`."""
        if self.own:
            yield from self.own.shown(start, stop)
            return
        assert self.policy is not None
        route, settings = self.route, self.settings

        def graph_of(nodes: list[Node]) -> SteppedGraph:
            return RememberingGraph(nodes, start) if to_keep else SteppedGraph(nodes)

        if self.options.closed_loop:
            pilot, motion = new_pilot(settings, self.policy), Motion(route, start, stop)
            with closing(read_ahead(self._pictures(start, stop))) as pictures:
                graph = graph_of([ModelNode(pilot)])
                yield from closed_loop(graph, pilot, pictures, motion, redraw_frames=to_show or to_keep)
            return

        with ExitStack() as stack:
            nodes, inputs = list[Node](), []
            if self.on_bus:
                reader, writer = car_nodes_for(settings)
                nodes += [reader, controls_for(settings), writer]
                inputs.append(bus_inputs(route, max(start - LISTEN_S, 0.0), stop))
            if self.mount:
                pilot, car = new_pilot(settings, self.policy), None if self.on_bus else Motion(route, start, stop).car
                nodes.append(ModelNode(pilot))
                inputs.append(stack.enter_context(closing(camera_inputs(pilot, self._pictures(start, stop), car))))
            yield from (message for message in open_loop(graph_of(nodes), *inputs) if message.time >= start)

    def _pictures(self, start: float, stop: float) -> Iterator[Picture]:
        held = self.mount.held if self.mount else ()
        shots = (shot for shot in held if start <= shot.time < stop) if held else self.route.frames(start, stop)
        return thinned((shot.time, shot.rgb()) for shot in shots)


def _policy_for(route: Route, options: Options) -> Policy:
    if not options.model and isinstance(route, OwnRoute) and route.header.model_sha256:
        return Policy(route.model(), options.provider)
    return Policy(options.model, options.provider)
