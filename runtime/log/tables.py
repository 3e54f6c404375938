"""A segment's topics as NumPy tables, with the columns that sim/sources/route.py promises."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splatpilot.runtime.log.bulk import Structs
from splatpilot.runtime.log.layout import Rows
from splatpilot.runtime.log.segment import Block, structs
from splatpilot.runtime.messages import TOPICS, Frame, Memory, View

Columns = Iterable[tuple[str, NDArray[Any]]]

MAX_CAN_BYTES = 64
PER_TICK = {"adapter": "can", "steering": "sendcan"}  # what those two topics hold besides their frames
UNTABLED = (Frame, View, Memory)


def from_messages(topic: str) -> bool:
    return topic in PER_TICK or (topic in TOPICS and TOPICS[topic].body not in UNTABLED)


def table(blocks: list[Block], topic: str) -> NDArray[np.void]:
    source = PER_TICK.get(topic, topic)
    if any(
        chunk.rows
        for index, _ in blocks
        for name, chunk in zip(index.topics, index.chunks, strict=True)
        if name == topic
    ):
        parts = [_join(rows.columns) for rows in structs(blocks, topic, "Rows").records(Rows)]
        return np.concatenate(parts)
    if not from_messages(topic):
        return np.zeros(0, [("time", float)])
    roots, kind = structs(blocks, source, "Message"), TOPICS[source].body
    times, bodies = roots.numbers("time"), roots.struct(source, kind.__name__)
    if topic in PER_TICK.values():
        return _join(_can_columns(times, bodies))
    columns = [(name.removeprefix(f"{topic}_"), values) for name, values in bodies.columns(kind)]
    return _join([("time", times), *columns])


def _can_columns(times: NDArray[Any], bodies: Structs) -> Iterator[tuple[str, NDArray[Any]]]:
    frames, counts = bodies.lists("frames", "CanFrame")
    starts, lengths = frames.spans("data")
    lengths = np.minimum(lengths, MAX_CAN_BYTES).astype(np.uint8)
    data, octets = np.zeros((len(frames), MAX_CAN_BYTES), np.uint8), np.frombuffer(frames.buffer, np.uint8)
    for place in range(lengths.max(initial=0)):
        data[:, place] = octets.take(starts + place, mode="clip") * (place < lengths)
    yield "time", np.repeat(times, counts)
    yield from ((name, frames.numbers(name)) for name in ("bus", "address"))
    yield from (("length", lengths), ("data", data))


def _join(columns: Columns) -> NDArray[np.void]:
    named = dict(columns)
    if (
        "time" not in named
        or named["time"].ndim != 1
        or any(len(part) != len(named["time"]) for part in named.values())
    ):
        raise ValueError("a table's columns do not match its times")
    joined = np.empty(len(named["time"]), [(name, values.dtype, values.shape[1:]) for name, values in named.items()])
    for name, values in named.items():
        joined[name] = values
    return joined
