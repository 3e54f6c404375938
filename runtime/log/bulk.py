"""Reads thousands of Cap'n Proto messages at once, a field at a time, with NumPy.

pycapnp takes a microsecond or two for each field of each message, which makes minutes of an hour's drive. This follows
https://capnproto.org/encoding.html, and takes every offset from the schema. Damaged data raises one of `DAMAGE`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from itertools import pairwise
from typing import Any, Self, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.runtime.wire import SCHEMA, camel_case

DAMAGE = (ValueError, IndexError, TypeError)
MAX_TEXT_BYTES = 256
MAX_RECORDS = 2_000_000  # in one read; three saturated CAN buses carry 800,000 frames a minute

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Structs:
    """Structs of one kind. A field that lies past a struct's end is younger than its writer, and reads as zero."""

    buffer: bytes
    name: str  # in the schema
    at: Indices  # words into the buffer
    data_words: Indices
    pointers: Indices

    @classmethod
    def roots(cls, buffer: bytes, name: str, most: int) -> Self:
        """Of messages that lie end to end, each in one segment."""
        halves, starts, at = memoryview(buffer).cast("I"), list[int](), 0
        while at < len(halves):
            if halves[at] or len(starts) == most:
                raise ValueError("its messages are too many, or in pieces")
            starts.append(at // 2 + 1)
            at += 2 + 2 * halves[at + 1]
        where = np.array(starts, np.int64)
        return cls._pointed_to(buffer, name, where, np.frombuffer(buffer, "<i8")[where])

    @classmethod
    def _pointed_to(cls, buffer: bytes, name: str, where: Indices, pointer: Indices) -> Self:
        return cls(buffer, name, _target(where, pointer), pointer >> 32 & 0xFFFF, pointer >> 48 & 0xFFFF)

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, chosen: Any) -> "Structs":
        return Structs(self.buffer, self.name, self.at[chosen], self.data_words[chosen], self.pointers[chosen])

    def numbers(self, field: str) -> NDArray[Any]:
        offset, kind = _slot(self.name, field)
        if kind == "bool":
            return np.asarray(self._data(np.dtype("u1"), offset // 8) >> offset % 8 & 1, bool)
        return self._data(np.dtype("uint16" if kind == "enum" else kind), offset)

    def struct(self, field: str, name: str) -> "Structs":
        return self._pointed_to(self.buffer, name, *self._pointer(field))

    def lists(self, field: str, name: str) -> tuple["Structs", Indices]:
        """The items of all the lists, and how many each has."""
        where, pointer = self._pointer(field)
        tagged = _target(where, pointer) * (pointer != 0)
        tag = np.frombuffer(self.buffer, "<i8")[tagged] * (pointer != 0)
        counts = (tag & 0xFFFFFFFF) >> 2
        if counts.sum() > min(len(self.buffer) // 8, MAX_RECORDS):
            raise ValueError("its lists are too long")
        data_words, pointers = (np.repeat(tag >> shift & 0xFFFF, counts) for shift in (32, 48))
        place = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        at = np.repeat(tagged + 1, counts) + place * (data_words + pointers)
        return Structs(self.buffer, name, at, data_words, pointers), counts

    def spans(self, field: str, item_bytes: int = 1) -> tuple[Indices, Indices]:
        """Where each list of numbers or bytes starts in the buffer, and its length in bytes."""
        where, pointer = self._pointer(field)
        starts, lengths = _target(where, pointer) * 8 * (pointer != 0), (pointer >> 35 & 0x1FFFFFFF) * item_bytes
        if lengths.sum() > len(self.buffer) or (starts < 0).any() or (starts + lengths > len(self.buffer)).any():
            raise ValueError("its data lies outside it")
        return starts, lengths

    def blobs(self, field: str, item_bytes: int = 1) -> list[bytes]:
        buffer, (starts, lengths) = self.buffer, self.spans(field, item_bytes)
        return [buffer[start:stop] for start, stop in zip(starts.tolist(), (starts + lengths).tolist(), strict=True)]

    def values(self, field: str, kind: Any) -> list[Any]:
        """A field of each struct, as the type that messages.py gives it."""
        if kind in (bool, int, float):
            return list(self.numbers(field).tolist())
        if kind is bytes:
            return self.blobs(field)
        if kind is str:
            blobs = self.blobs(field)
            texts = {blob: blob[:-1][:MAX_TEXT_BYTES].decode(errors="replace") for blob in set(blobs)}
            return list(map(texts.__getitem__, blobs))
        if kind in (Floats, Pixels):
            arrays = self.struct(field, "Array")
            parts = zip(arrays.blobs("data"), arrays.values("dtype", str), arrays.blobs("shape", 4), strict=True)
            return [np.frombuffer(data, dtype).reshape(memoryview(shape).cast("I")) for data, dtype, shape in parts]
        if get_origin(kind) is tuple:
            item = get_args(kind)[0]
            structs, counts = self.lists(field, item.__name__)
            items = tuple(structs.records(item))
            return [items[start:stop] for start, stop in pairwise([0, *counts.cumsum().tolist()])]
        if issubclass(kind, StrEnum):
            return list(map(_members(kind).__getitem__, self.numbers(field).tolist()))
        return self.struct(field, kind.__name__).records(kind)

    def records(self, kind: Any) -> list[Any]:
        fields = [self.values(name, hint) for name, hint in _hints(kind).items()]
        if issubclass(kind, tuple):  # as `_make` does, but with no Python call for each
            return list(map(tuple.__new__, [kind] * len(self), zip(*fields, strict=True)))
        return list(map(kind, *fields))

    def columns(self, kind: Any, prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
        """Every field but lists. The names of nested ones are joined by "_"."""
        for name, hint in _hints(kind).items():
            if hint in (bool, int, float):
                yield prefix + name, self.numbers(name)
            elif hint in (Floats, Pixels):
                yield prefix + name, np.array(self.values(name, hint))
            elif hint is bytes or get_origin(hint) is tuple:
                continue
            elif issubclass(hint, StrEnum):
                yield prefix + name, np.array([member.value for member in _members(hint)])[self.numbers(name)]
            elif hint is str:
                yield prefix + name, np.array(self.values(name, str), str)
            else:
                yield from self.struct(name, hint.__name__).columns(hint, f"{prefix}{name}_")

    def _data(self, dtype: np.dtype[Any], offset: int) -> NDArray[Any]:
        per_word = 8 // dtype.itemsize
        present = offset < self.data_words * per_word
        found = np.frombuffer(self.buffer, dtype)[(self.at * per_word + offset) * present]
        return np.where(present, found, dtype.type(0))

    def _pointer(self, field: str) -> tuple[Indices, Indices]:
        offset, _ = _slot(self.name, field)
        present = offset < self.pointers
        where = (self.at + self.data_words + offset) * present
        return where, np.frombuffer(self.buffer, "<i8")[where] * present


def _target(where: Indices, pointer: Indices) -> Indices:
    return where + 1 + (pointer.astype(np.int32) >> 2)


@cache
def _slot(struct: str, field: str) -> tuple[int, str]:
    slot = getattr(SCHEMA, struct).schema.fields[camel_case(field)].proto.slot
    return slot.offset, str(slot.type.which())


@cache
def _members(kind: Any) -> list[Any]:
    numbers = getattr(SCHEMA, kind.__name__).schema.enumerants
    return sorted(kind, key=lambda member: numbers[camel_case(member.value)])


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)
