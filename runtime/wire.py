"""Messages to and from Cap'n Proto. The annotations in messages.py say how each field travels."""

from collections.abc import Callable
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints

import capnp
import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.runtime.messages import TOPICS, Message, Read

SCHEMA = capnp.load(str(Path(__file__).with_name("messages.capnp")))


class Codec(NamedTuple):
    pack: Callable[[Any], Any]  # to what pycapnp builds from
    unpack: Callable[[Any], Any]  # from what pycapnp reads


def encode(message: Message) -> bytes:
    built = SCHEMA.Message.new_message(
        time=message.time,
        seq=message.seq,
        reads=_codec(tuple[Read, ...]).pack(message.reads),
        published=message.published,
        **{camel_case(message.topic): _codec(TOPICS[message.topic].body).pack(message.body)},
    )
    return _in_one_piece(built)


def encode_record(record: Any) -> bytes:
    """Any named tuple that the schema has a struct for."""
    kind: Any = type(record)
    return _in_one_piece(getattr(SCHEMA, kind.__name__).new_message(**_codec(kind).pack(record)))


def decode(data: bytes) -> Message:
    with SCHEMA.Message.from_bytes(data) as reader:
        field = reader.which()
        topic = TOPIC_OF_FIELD[field]
        body = _codec(TOPICS[topic].body).unpack(getattr(reader, field))
        reads = _codec(tuple[Read, ...]).unpack(reader.reads)
        return Message(topic, body, reader.time, reader.seq, reads, reader.published)


def stamps(data: bytes) -> tuple[float, float, int]:
    """An encoded message's `published`, `time` and `seq`."""
    with SCHEMA.Message.from_bytes(data) as reader:
        return reader.published, reader.time, reader.seq


def first_difference(one: Any, other: Any) -> tuple[str, str, str]:
    """The name of the first field in which two bodies differ, and its two values as text."""
    for name, hint in get_type_hints(type(one)).items():
        values = getattr(one, name), getattr(other, name)
        if repr(_codec(hint).pack(values[0])) != repr(_codec(hint).pack(values[1])):
            if hint in (Floats, Pixels):
                return name, str(values[0].tolist()), str(values[1].tolist())
            if get_origin(hint) is None and get_type_hints(hint):
                inner, before, after = first_difference(*values)
                return inner if name == "plan" else f"{name}_{inner}", before, after
            return name, str(values[0]), str(values[1])
    return "bits", "", ""  # of a NaN


@cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


TOPIC_OF_FIELD = {camel_case(topic): topic for topic in TOPICS}


def _in_one_piece(built: Any) -> bytes:
    """With one segment there are no far pointers, which the log's bulk reader does not follow."""
    data: bytes = built.to_bytes()
    return bytes(built.copy(num_first_segment_words=len(data) // 8).to_bytes()) if data[0] else data


@cache
def _codec(kind: Any) -> Codec:
    if kind in (bool, int, float, str, bytes):
        return Codec(kind, kind)
    if kind in (Floats, Pixels):
        return Codec(
            lambda array: {"dtype": array.dtype.str, "shape": list(array.shape), "data": array.tobytes()},
            lambda reader: np.frombuffer(reader.data, reader.dtype).reshape(tuple(reader.shape)),
        )
    if get_origin(kind) is tuple:
        item = _codec(get_args(kind)[0])
        return Codec(lambda items: list(map(item.pack, items)), lambda reader: tuple(map(item.unpack, reader)))
    if issubclass(kind, StrEnum):
        members = {camel_case(member.value): member for member in kind}
        return Codec(lambda member: camel_case(member.value), lambda reader: members[str(reader)])
    fields = [(name, camel_case(name), _codec(hint)) for name, hint in get_type_hints(kind).items()]
    return Codec(
        lambda record: {on_wire: codec.pack(getattr(record, name)) for name, on_wire, codec in fields},
        lambda reader: kind(*[codec.unpack(getattr(reader, on_wire)) for _, on_wire, codec in fields]),
    )
