"""Vector's binary log. python-can's reader would unpack a container of any size, and never leave an object of none."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import Unpacked, check_growth
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import CAN_BYTES, can_table

OBJECT = struct.Struct("<4s4xLL")  # signature, size, type
CONTAINER, CLASSIC, FD, FD_64 = 10, (1, 86), 100, 101  # types
CONTAINER_DATA = 32  # bytes into the object
MAX_OBJECT = 32 << 20  # bytes, also when unpacked. Containers have 128 kB.
MAX_PADDING = 8
TEN_MICROSECONDS = 1  # the unit of an object's time, or else it is nanoseconds


def read_blf(source: Unpacked) -> Iterator[Table]:
    for data, starts in _objects(source, _contents(source)):
        yield _frames(np.frombuffer(data, np.uint8), np.array(starts, int))


def _contents(source: Unpacked) -> Iterator[bytes]:
    """What the containers hold. An object may begin in one and end in the next."""
    head, unpacked, size = source.head(24), 0, source.path.stat().st_size
    for data, starts in _objects(source, source, int.from_bytes(head[4:8], "little"), even_cut=True):
        for start in starts:
            _, length, kind = OBJECT.unpack_from(data, start)
            content = data[start + CONTAINER_DATA * (kind == CONTAINER) : start + length]
            if kind == CONTAINER and data[start + OBJECT.size : start + OBJECT.size + 2] != bytes(2):
                try:
                    content = zlib.decompressobj().decompress(content, MAX_OBJECT)
                except zlib.error:
                    source.cut = True
                    return
            if len(content) == MAX_OBJECT:
                raise InputError(f"{source.path} has a container that unpacks to more than {MAX_OBJECT >> 20} MB")
            check_growth(source.path, size, unpacked := unpacked + len(content))
            yield content
    source.cut |= source.total < int.from_bytes(head[16:24], "little")  # the size that the header gives


def _objects(
    source: Unpacked, chunks: Iterable[bytes], at: int = 0, even_cut: bool = False
) -> Iterator[tuple[bytes, list[int]]]:
    """Bytes, and where the objects in them start, beginning `at` bytes into the chunks."""
    data = b""
    for chunk in chunks:
        data, at = data[at:] + chunk, max(at - len(data), 0)
        starts, damaged = [], False
        while at + MAX_PADDING + OBJECT.size <= len(data):
            start = data.find(b"LOBJ", at, at + MAX_PADDING)
            size = OBJECT.unpack_from(data, start)[1] if start >= 0 else 0
            damaged = not OBJECT.size <= size <= MAX_OBJECT
            if damaged or start + size > len(data):
                break
            starts.append(start)
            at = start + size
        yield data, starts
        if damaged:
            break
    source.cut |= any(data[at:])
    if even_cut and 0 <= (start := data.find(b"LOBJ", at, at + MAX_PADDING)) < len(data) - CONTAINER_DATA:
        yield data, [start]


def _frames(data: NDArray[np.uint8], starts: NDArray[Any]) -> Table:
    def field(places: NDArray[Any], size: int) -> NDArray[Any]:
        return np.asarray(data.take(places[:, None] + np.arange(size), mode="clip").view(f"<u{size}")[:, 0], np.int64)

    starts = starts[np.isin(field(starts + 12, 4), [*CLASSIC, FD, FD_64])]
    kind, body, end = field(starts + 12, 4), starts + field(starts + 4, 2), starts + field(starts + 8, 4)
    fd, fd_64 = kind == FD, kind == FD_64
    remote = np.where(fd_64, field(body + 12, 1) & 0x10, field(body + 2, 1) & 0x80) > 0
    length = np.select([fd, fd_64], [field(body + 14, 1), field(body + 2, 1)], np.minimum(field(body + 3, 1), 8))
    length = np.minimum(length, CAN_BYTES)
    first, byte = body + np.select([fd, fd_64], [20, 40], 8), np.arange(length.max(initial=0))
    payload = data.take(first[:, None] + byte, mode="clip") * (byte < np.minimum(length, end - first)[:, None])
    time = field(starts + 24, 8) / np.where(field(starts + 16, 4) == TEN_MICROSECONDS, 1e5, 1e9)
    columns = (time, field(body, 1), field(body + 4, 4) & 0x1FFF_FFFF, length, payload)
    return can_table(*(column[~remote] for column in columns))
