"""Writes a route."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from splatpilot.calib.arrays import Pixels
from splatpilot.hardware.new_file import new_file
from splatpilot.runtime.log import layout
from splatpilot.runtime.log.header import Header, model_hash
from splatpilot.runtime.log.layout import BLOCK_S, SEGMENT_S
from splatpilot.runtime.log.segment_writer import SegmentWriter
from splatpilot.runtime.log.video import to_yuv
from splatpilot.runtime.messages import SEQS_PER_LIFE, Message
from splatpilot.runtime.wire import encode


class RouteWriter:
    """Give it things roughly in order of time, and messages in order of publication.

    with RouteWriter(path, Header.of(settings), model=policy.path) as route:
        for message in graph.publish("frame", Frame(rgb), t).values():
            route.write(message)

    It adds to a route that is there already, and overwrites nothing. Minutes count from `origin`, or else from the
    first thing written. With `durable`, every block goes through to the disk, on another thread. Leaving the `with`
    block by an error leaves the route truncated.
    """

    def __init__(
        self, path: Path, header: Header, model: Path | None = None, origin: float | None = None, durable: bool = False
    ) -> None:
        self.path, self._header, self._origin = path, header, origin
        self._syncer = ThreadPoolExecutor(1) if durable else None
        self._segment: SegmentWriter | None = None
        self._ends = self._due = -math.inf  # of the segment, and of its block
        self._last: dict[str, tuple[int, float]] = {}  # each topic's sequence number and time
        self._active = False
        path.mkdir(parents=True, exist_ok=True)
        if model:
            self._keep(model)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.close(whole=error is None)

    def write(self, message: Message) -> None:
        """A `frame` goes into the video, which a header with no camera leaves out."""
        if message.topic == "frame":
            if self._header.camera:
                self.write_picture(message.body.rgb, message.time)
            return
        self.write_encoded(message.topic, encode(message), message.time, message.seq)
        if message.topic == "command":
            self.note_assist(message.body.assist.active)

    def write_encoded(self, topic: str, data: bytes, time: float, seq: int) -> None:
        block = self._segment_at(time).block
        block.messages[topic].append(data)
        block.order.append(topic)
        block.precious |= topic == "bookmark"
        last_seq, last_time = self._last.get(topic, (seq - 1, time))
        if seq != last_seq + 1 and seq % SEQS_PER_LIFE:
            block.lost_since = min(block.lost_since, last_time)
        self._last[topic] = seq, time

    def note_assist(self, active: bool) -> None:
        """After an encoded command. A disengagement makes its segment precious."""
        if self._segment and self._active and not active:
            self._segment.block.precious = True
        self._active = active

    def write_picture(self, rgb: Pixels, time: float) -> None:
        self.write_yuv(to_yuv(rgb), time)

    def write_yuv(self, yuv: Pixels, time: float) -> None:
        self._segment_at(time).film(yuv, time)

    def write_rows(self, topic: str, rows: NDArray[np.void]) -> None:
        """Part of a table that is not made of messages. It needs a `time` column, and should span under a second."""
        if len(rows):
            block = self._segment_at(float(rows["time"][0])).block
            block.rows[topic].append(rows)
            block.stop = max(block.stop, float(rows["time"][-1]))

    def flush(self, now: float) -> None:
        """Write the block in hand if it is due, though nothing has come to end it."""
        if self._segment and now >= self._due:
            self._segment.flush()

    def close(self, whole: bool = True) -> None:
        segment, self._segment, self._ends = self._segment, None, -math.inf
        try:
            if segment:
                segment.close(whole)
        finally:
            if self._syncer:
                self._syncer.shutdown()

    def _keep(self, model: Path) -> None:
        self._header = self._header.model_copy(update={"model_sha256": model_hash(model)})
        kept = self.path / layout.MODEL
        if not kept.exists():
            partial = kept.with_suffix(".part")
            partial.unlink(missing_ok=True)
            with new_file(partial) as file:
                file.write(model.read_bytes())
                file.flush()
                if self._syncer:
                    os.fsync(file.fileno())
            partial.rename(kept)

    def _segment_at(self, time: float) -> SegmentWriter:
        if self._segment is None or time >= self._ends:
            origin = self._origin = time if self._origin is None else self._origin
            self._ends = origin + SEGMENT_S * (max(time - origin, 0) // SEGMENT_S + 1)
            number = max((int(folder.name) + 1 for folder in layout.segment_folders(self.path)), default=0)
            if old := self._segment:
                old.flush()
            self._due = time
            # The new one opens first, so that a route that is cut at any moment has an unclosed segment to show it.
            self._segment = SegmentWriter(self.path / f"{number:04}", self._header, self._syncer)
            if old:
                old.close(whole=True)
        self.flush(time)
        block = self._segment.block
        if block.start == math.inf:  # things that come late must not bring it forward, or blocks would be too many
            self._due = max(time, self._due) + BLOCK_S
        block.start, block.stop = min(block.start, time), max(block.stop, time)
        return self._segment
