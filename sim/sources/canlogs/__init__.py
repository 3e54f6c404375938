"""Logs of a CAN bus alone."""

import itertools
import math
import tempfile
import threading
import weakref
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zstandard

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.canlogs.formats import Format
from splatpilot.sim.sources.files import Unpacked
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import CAN, PIECE, Piece, by_time, checked_seconds, merged

BLOCK = 100_000  # frames, about: a minute of a busy bus
IN_MEMORY = 4 << 20  # bytes


class Block(NamedTuple):
    first: float  # s
    last: float
    offset: int
    size: int


class CanRoute(Route):
    """These formats have no index and do not say how long they last. So opening reads the file, and keeps its frames
    packed in a temporary one, from which any moment comes back at once.
    """

    kind, topics = "can", ("can",)

    def __init__(self, path: Path, format: Format) -> None:
        self.path, self._blocks, self._lock = path, list[Block](), threading.Lock()
        self._store = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._store.close)
        for _ in Unpacked(path):  # a bomb shows far sooner when it is only unpacked
            pass
        source, lowest_bus, latest = Unpacked(path), 255, -math.inf
        for rows in _gathered(format.read(source)):
            first, last = rows["time"][[0, -1]].tolist()
            if first < latest - PIECE:
                raise InputError(f"{path} goes back in time from {latest:.3f} s to {first:.3f} s; split it there")
            latest, lowest_bus = max(latest, last), min(lowest_bus, int(rows["bus"].min()))
            packed = zstandard.compress(rows.view(np.uint8).data, 1)
            self._blocks.append(Block(first, last, self._store.tell(), len(packed)))
            self._store.write(packed)
        if not self._blocks:
            raise InputError(f"{path} holds no CAN frames" + ", or is cut off before the first" * source.cut)
        self._origin, self._first_bus = min(block.first for block in self._blocks), min(format.first_bus, lowest_bus)
        self.seconds, self.truncated = checked_seconds(path, round(latest - self._origin, 6)), source.cut

    def pieces(self, topics: Collection[str], start: float = 0.0, stop: float = math.inf) -> Iterator[Piece]:
        margin = 1e-5  # for rounding
        span = (self._origin + start - margin, self._origin + stop + margin)
        blocks = [block for block in self._blocks if block.last >= span[0] and block.first < span[1]]
        firsts = [block.first - self._origin - margin for block in blocks[1:]]
        settled = np.minimum.accumulate([math.inf, *firsts[::-1]])[::-1]
        pieces = ({"can": self._unpack(block)} if "can" in topics else {} for block in blocks)
        return merged(zip(pieces, settled, strict=False), start, stop)

    def _unpack(self, block: Block) -> Table:
        with self._lock:
            self._store.seek(block.offset)
            packed = self._store.read(block.size)
        rows = np.frombuffer(bytearray(zstandard.decompress(packed)), CAN)
        rows["time"] = np.round(rows["time"] - self._origin, 6)  # a time since 1970 has no finer digits
        rows["bus"] -= self._first_bus
        return rows


def _gathered(tables: Iterator[Table]) -> Iterator[Table]:
    waiting, count = [], 0
    for rows in itertools.chain(tables, [None]):
        if rows is not None and len(rows):
            waiting.append(rows)
            count += len(rows)
        if count >= BLOCK or (count and rows is None):
            yield by_time(np.concatenate(waiting))
            waiting, count = [], 0
