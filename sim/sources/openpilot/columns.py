"""Reads one field of many Cap'n Proto messages at once, as a NumPy column.

pycapnp takes microseconds for each value, and a minute of CAN has a million. The schema still says where fields lie.
A pointer that leads out of its own message reads as null.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

STRUCT, LIST, FAR = 0, 1, 2  # kinds of pointer
BYTES, FOUR_BYTES, STRUCTS = 2, 4, 7  # kinds of list
MAX_SEGMENTS = 512  # of a message, as in Cap'n Proto's own reader
MAX_MESSAGE_WORDS = 1 << 22


def message_bounds(data: bytes) -> tuple[Ints, bool]:
    """The word at which each whole message begins, then the one after the last; and whether nonsense follows."""
    ints = memoryview(data)[: len(data) // 8 * 8].cast("I")
    bounds, at, total, broken = [0], 0, len(ints) // 2, False
    while at < total:
        more = ints[2 * at]
        size = sum(ints[2 * at + 1 : 2 * at + 2 + min(more, MAX_SEGMENTS)]) if more else ints[2 * at + 1]
        broken = more >= MAX_SEGMENTS or not 0 < size <= MAX_MESSAGE_WORDS
        at += (more + 3) // 2 + size
        if broken or at > total:
            break
        bounds.append(at)
    return np.array(bounds), broken


@dataclass(frozen=True)
class Structs:
    """Structs of one type. Positions and sizes are in words, and a null struct has no size."""

    words: Ints
    schema: Any
    first: Ints  # of each one's message
    end: Ints
    start: Ints
    data_words: Ints
    pointers: Ints

    @classmethod
    def roots(cls, data: bytes, bounds: Ints, schema: Any) -> Self:
        words, first = np.frombuffer(data, "<i8", len(data) // 8), bounds[:-1]
        root = first + ((words[first] & 0xFFFFFFFF) + 3) // 2
        holder = cls(words, None, first, bounds[1:], root, np.zeros_like(root), np.ones_like(root))
        return holder._structs(0, schema)

    def __len__(self) -> int:
        return len(self.start)

    def where(self, chosen: NDArray[Any]) -> Self:
        names = ("first", "end", "start", "data_words", "pointers")
        return replace(self, **{name: getattr(self, name)[chosen] for name in names})

    @property
    def present(self) -> NDArray[np.bool_]:
        return self.start > 0

    def holds(self, name: str) -> NDArray[np.bool_]:
        """Whether the union is set to this field."""
        tag = self._numbers(np.dtype("u2"), self.schema.node.struct.discriminantOffset)
        return np.asarray(tag == self.schema.fields[name].proto.discriminantValue)

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A column of numbers, flags or enums' numbers."""
        slot = self.schema.fields[name].proto.slot
        kind = str(slot.type.which())
        if kind == "bool":
            bits = self._numbers(np.dtype("u1"), slot.offset // 8) >> slot.offset % 8 & 1
            return np.asarray(bits != slot.defaultValue.bool)
        values = self._numbers(np.dtype("uint16" if kind == "enum" else kind), slot.offset)
        return _doubles(values) if kind == "float32" else values

    def struct(self, name: str, schema: Any = None) -> Self:
        """`schema` is that of a field which is declared as AnyPointer."""
        return self._structs(self._slot(name), schema or self.schema.fields[name].schema)

    def items(self, name: str) -> tuple[Self, Ints]:
        """The structs of all the lists, and for each the index of its owner."""
        start, size = self._list(name, STRUCTS)
        tag = np.where(start > 0, self.words[start], 0)
        count, data_words, pointers = (tag & 0xFFFFFFFF) >> 2, tag >> 32 & 0xFFFF, tag >> 48 & 0xFFFF
        count[count * np.maximum(data_words + pointers, 1) > size] = 0
        owner = np.repeat(np.arange(len(self)), count)
        place = np.arange(len(owner)) - (np.cumsum(count) - count)[owner]
        lists = replace(self, start=start + 1, data_words=data_words, pointers=pointers).where(owner)
        starts = lists.start + place * (lists.data_words + lists.pointers)
        return replace(lists, schema=self.schema.fields[name].schema.elementType, start=starts), owner

    def blobs(self, name: str, most: int) -> tuple[NDArray[np.uint8], Ints]:
        """Data or Text as rows of up to `most` bytes, padded with zeros, and their lengths."""
        start, length = self._list(name, BYTES)
        length = np.minimum(length, most)
        padded = (int(length.max(initial=1)) + 7) // 8
        rows = self.words.take(start[:, None] + np.arange(padded), mode="clip").view(np.uint8)
        rows[np.arange(8 * padded) >= length[:, None]] = 0
        return rows, length

    def texts(self, name: str, most: int) -> NDArray[np.str_]:
        rows, _ = self.blobs(name, most)
        distinct, index = np.unique(rows.view(f"S{rows.shape[1]}")[:, 0], return_inverse=True)
        return np.array([text.decode(errors="replace") for text in distinct], f"U{most}")[index]

    def floats(self, name: str, count: int) -> NDArray[np.float64]:
        """The first `count` values of each List(Float32). NaN where there are fewer."""
        start, length = self._list(name, FOUR_BYTES)
        values = self.words.view("<f4").take(2 * start[:, None] + np.arange(count), mode="clip")
        return np.where(np.arange(count) < length[:, None], _doubles(values), np.nan)

    def _slot(self, name: str) -> int:
        return int(self.schema.fields[name].proto.slot.offset)

    def _numbers(self, dtype: np.dtype[Any], offset: int) -> NDArray[Any]:
        """A struct from an older schema ends early, and the fields that it lacks read as zero."""
        per_word = 8 // dtype.itemsize
        values = self.words.view(dtype).take(self.start * per_word + offset, mode="clip")
        return np.where(offset < self.data_words * per_word, values, 0)

    def _structs(self, slot: int, schema: Any) -> Self:
        start, pointer = self._follow(slot)
        data_words, pointers = pointer >> 32 & 0xFFFF, pointer >> 48 & 0xFFFF
        good = (pointer != 0) & (pointer & 3 == STRUCT) & self._inside(start, data_words + pointers)
        return replace(self, schema=schema, start=start * good, data_words=data_words * good, pointers=pointers * good)

    def _list(self, name: str, kind: int) -> tuple[Ints, Ints]:
        start, pointer = self._follow(self._slot(name))
        count = pointer >> 35 & 0x1FFFFFFF
        size = {BYTES: (count + 7) // 8, FOUR_BYTES: (count + 1) // 2, STRUCTS: count + 1}[kind]
        good = (pointer & 3 == LIST) & (pointer >> 32 & 7 == kind) & self._inside(start, size)
        return start * good, count * good

    def _inside(self, start: Ints, size: Ints | int) -> NDArray[np.bool_]:
        return (start > self.first) & (start + size <= self.end)

    def _follow(self, slot: int) -> tuple[Ints, Ints]:
        """Where each pointer leads, and the word that describes what lies there."""
        at = self.start + self.data_words + slot
        pointer = np.where(slot < self.pointers, self.words.take(at, mode="clip"), 0)
        start = _near(at, pointer)
        if (far := pointer & 3 == FAR).any():
            start[far], pointer[far] = self.where(far)._land(pointer[far])
        return start, pointer

    def _land(self, far: Ints) -> tuple[Ints, Ints]:
        """A far pointer leads to a pad: a plain pointer, or else a second far one and then a description."""
        pad, double = self._in_segment(far), far >> 2 & 1
        landed = self.words.take(pad, mode="clip")
        start = np.where(double, self._in_segment(landed * double), _near(pad, landed))
        return start, self.words.take(pad + double, mode="clip") * self._inside(pad, 1 + double)

    def _in_segment(self, far: Ints) -> Ints:
        ints, segment = self.words.view("<u4"), far >> 32 & 0xFFFFFFFF
        more = ints[2 * self.first]
        segment[missing := segment > more] = 0
        start = self.first + (more + 3) // 2 + ((far & 0xFFFFFFFF) >> 3)
        for earlier in range(int(segment.max(initial=0))):
            start += ints.take(2 * self.first + 1 + earlier, mode="clip") * (earlier < segment)
        return np.asarray(start * ~missing)


def _near(at: Ints, pointer: Ints) -> Ints:
    return at + 1 + (pointer.astype(np.int32) >> 2)


def _doubles(singles: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return singles.astype(np.float64)
