"""Steps the nodes over a recording that has no schedule of ours to follow. Nothing that they say changes it."""

import heapq
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Pixels
from splatpilot.hardware.car import CarState
from splatpilot.hardware.devices import SENT, CanFrame
from splatpilot.runtime.lateral import TICK
from splatpilot.runtime.messages import Can, Frame, Health, Message, Sound
from splatpilot.runtime.nodes import ModelNode, WarpNode
from splatpilot.runtime.pilot import Pilot
from splatpilot.runtime.plan import Plan
from splatpilot.runtime.stepped import SteppedGraph
from splatpilot.sim.replay.instants import instants
from splatpilot.sim.replay.pictures import Picture, read_ahead, thinned
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import by_time

STATUS_TICKS = 10
HARNESS_BUSES = (0, 2)  # the car's side, and its camera's
MAX_SILENT_TICKS = 300  # the nodes have long noticed by then, so the rest of a silence is skipped
WHOLE_S = 0.1  # a whole log of a car's buses has frames in every stretch this long

Input = tuple[float, str, object]  # a time, a topic and a body


def open_loop(graph: SteppedGraph, *inputs: Iterable[Input]) -> Iterator[Message]:
    """Each of `inputs` is in order of time."""
    for now, topic, body in heapq.merge(*inputs, key=itemgetter(0)):
        yield from graph.publish(topic, body, now).values()


def camera_inputs(
    pilot: Pilot, pictures: Iterable[Picture], car: Callable[[float], CarState] | None
) -> Generator[Input, None, None]:
    """Frames and views, with the state of a `car` that no node decodes. Close this before the pictures' source."""
    graph = SteppedGraph([WarpNode(pilot)])
    warped = (
        (now, rgb, graph.publish("frame", Frame(rgb), now)["view"].body if due else None) for now, rgb, due in pictures
    )
    with closing(read_ahead(warped)) as ready:
        for now, rgb, view in ready:
            yield now, "frame", Frame(rgb)
            if car:
                yield now, "car_state", car(now)
            if view:
                yield now, "view", view


def bus_inputs(route: Route, start: float, stop: float) -> Iterator[Input]:
    """The car's frames in ticks, on a device that is in good health."""
    last: int | None = None
    for tick, timed in itertools.groupby(_frames(route, start, stop), itemgetter(0)):
        for due in (*(() if last is None else range(last + 1, tick)[:MAX_SILENT_TICKS]), tick):
            if due % STATUS_TICKS == 0:
                yield from ((due * TICK, "health", Health()), (due * TICK, "sound", Sound()))
            yield due * TICK, "can", Can(tuple(frame for _, frame in timed) if due == tick else ())
        last = tick


def has_whole_bus(route: Route, start: float) -> bool:
    """openpilot's small logs keep only a sample of the frames, which no car node could follow."""
    times = next((piece["can"]["time"] for piece in route.pieces(["can"], start) if len(piece["can"])), np.zeros(0))
    return len(times) > 1 and len(np.unique(times // WHOLE_S)) > max(float(np.ptp(times)) / WHOLE_S / 2, 2)


def _frames(route: Route, start: float, stop: float) -> Iterator[tuple[int, CanFrame]]:
    for piece in route.pieces(["can"], start, stop):
        rows = _received(piece["can"])
        ticks, data, width = np.ceil(rows["time"] / TICK).astype(int), rows["data"].tobytes(), rows["data"].shape[1]
        columns = (column.tolist() for column in (ticks, rows["address"], rows["length"], rows["bus"]))
        for at, tick, address, length, bus in zip(itertools.count(0, width), *columns):
            yield tick, CanFrame(address, data[at : at + length], bus)


def _received(rows: Table) -> Table:
    """A device that stood in for one of the car's units, as openpilot did for cameras, logged only its own echoes.

    Those go on both sides of the harness, as the unit's frames would have.
    """
    heard = rows[rows["bus"] < SENT]
    stand_ins = rows[(rows["bus"] == SENT) & ~np.isin(rows["address"], heard["address"])]
    copies = np.concatenate([stand_ins, stand_ins])
    copies["bus"] = np.repeat(HARNESS_BUSES, len(stand_ins))
    return by_time(np.concatenate([heard, copies]))


class Step(NamedTuple):
    time: float
    rgb: Pixels
    plan: Plan  # the newest
    fresh: bool  # whether the plan was made from this picture


def run_nodes(pilot: Pilot, pictures: Iterable[tuple[float, Pixels]], speed: float) -> Generator[Step, None, None]:
    """A step for each timed picture, in a car at a steady speed in which assist never steers.

    `pictures` is read and warped in another thread, so close the result before their source.
    """
    with closing(camera_inputs(pilot, thinned(pictures), lambda _: CarState(speed))) as inputs:
        for instant in instants(open_loop(SteppedGraph([ModelNode(pilot)]), inputs)):
            planned = instant.newest["plan"].body
            assert instant.rgb is not None
            yield Step(instant.time, instant.rgb, planned.plan, fresh=planned.frame_time == instant.time)
