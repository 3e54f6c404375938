"""Writes a route."""

import hashlib
import math
import os
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
import zstandard
from numpy.typing import NDArray

from splatpilot.calib.arrays import Pixels
from splatpilot.hardware.new_file import new_file
from splatpilot.runtime.log import layout
from splatpilot.runtime.log.header import Header
from splatpilot.runtime.log.layout import BLOCK_S, FIRST_LETTER, SEGMENT_S, Chunk, Column, Index, Note, Rows, Summary
from splatpilot.runtime.log.video import Encoder, to_yuv
from splatpilot.runtime.messages import SEQS_PER_LIFE, Message
from splatpilot.runtime.wire import encode, encode_record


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
        self._segment: _Segment | None = None
        self._ends = -math.inf
        self._last: dict[str, tuple[int, float]] = {}  # each topic's sequence number and time
        self._active = False
        path.mkdir(parents=True, exist_ok=True)
        if model:
            self._keep(model.read_bytes())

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

    def flush(self, now: float = math.inf) -> None:
        """Write the block in hand if it is due, though nothing has come to end it."""
        if self._segment and now >= self._segment.block.start + BLOCK_S:
            self._segment.flush()

    def close(self, whole: bool = True) -> None:
        segment, self._segment, self._ends = self._segment, None, -math.inf
        try:
            if segment:
                segment.close(whole)
        finally:
            if self._syncer:
                self._syncer.shutdown()

    def _keep(self, model: bytes) -> None:
        self._header = self._header.model_copy(update={"model_sha256": hashlib.sha256(model).hexdigest()})
        kept = self.path / layout.MODEL
        if not kept.exists():
            partial = kept.with_suffix(".part")
            partial.unlink(missing_ok=True)
            with new_file(partial) as file:
                file.write(model)
                file.flush()
                if self._syncer:
                    os.fsync(file.fileno())
            partial.rename(kept)

    def _segment_at(self, time: float) -> "_Segment":
        if self._segment is None or time >= self._ends:
            origin = self._origin = time if self._origin is None else self._origin
            self._ends = origin + SEGMENT_S * (max(time - origin, 0) // SEGMENT_S + 1)
            number = max((int(folder.name) + 1 for folder in layout.segment_folders(self.path)), default=0)
            if old := self._segment:
                old.flush()
            # The new one opens first, so that a route that is cut at any moment has an unclosed segment to show it.
            self._segment = _Segment(self.path / f"{number:04}", self._header, self._syncer)
            if old:
                old.close(whole=True)
        self.flush(time)
        block = self._segment.block
        block.start, block.stop = min(block.start, time), max(block.stop, time)
        return self._segment


class _Block:
    def __init__(self) -> None:
        self.start, self.stop, self.lost_since, self.precious = math.inf, -math.inf, math.inf, False
        self.messages: defaultdict[str, list[bytes]] = defaultdict(list)
        self.rows: defaultdict[str, list[NDArray[np.void]]] = defaultdict(list)
        self.order: list[str] = []

    def pack(self, compressor: zstandard.ZstdCompressor, video_bytes: int) -> tuple[Index, bytes]:
        plain = {topic: b"".join(messages) for topic, messages in self.messages.items()}
        for topic, parts in self.rows.items():
            table = np.concatenate(parts)
            plain[topic] = encode_record(Rows(tuple(Column(name, table[name]) for name in table.dtype.names or ())))
        stored = {topic: compressor.compress(data) for topic, data in plain.items()}
        letters = {topic: chr(FIRST_LETTER + number) for number, topic in enumerate(plain)}
        index = Index(
            start=self.start,
            stop=self.stop,
            topics=tuple(plain),
            video_bytes=video_bytes,
            precious=self.precious,
            gaps=((self.lost_since, self.stop),) if self.lost_since < math.inf else (),
            chunks=tuple(Chunk(len(stored[topic]), len(plain[topic]), topic in self.rows) for topic in plain),
            order="".join(map(letters.__getitem__, self.order)),
        )
        return index, b"".join([Note.index.holding(index), *stored.values()])


class _Segment:
    def __init__(self, folder: Path, header: Header, syncer: ThreadPoolExecutor | None) -> None:
        folder.mkdir()
        self.block, self._folder, self._syncer = _Block(), folder, syncer
        self._compressor = zstandard.ZstdCompressor(write_checksum=True)
        self._indexes: list[Summary] = []
        self._encoder: Encoder | None = None
        self._synced: Future[None] | None = None
        self._files = ExitStack()
        try:
            with new_file(folder / layout.LOG) as file:
                file.write(Note.header.holding(header))
        except OSError:  # or each try on a full disk would leave a segment that nobody can claim
            folder.rmdir()
            raise
        self._log = self._files.enter_context((folder / layout.LOG).open("ab"))
        self._video = self._files.enter_context((folder / layout.VIDEO).open("xb")) if header.camera else None
        self._sync(folder, folder.parent, folder.parent.parent)  # or a power cut could take the new names

    def film(self, yuv: Pixels, time: float) -> None:
        if self._video is None:
            raise ValueError("a route with pictures needs a camera in its header")
        self._encoder = self._encoder or Encoder(yuv)
        data, key = self._encoder.encode(yuv)
        self.block.rows["frame"].append(np.array([(time, self._video.tell(), len(data), key)], layout.FRAME_ROW))
        self._video.write(data)

    def flush(self) -> None:
        block, self.block = self.block, _Block()
        if not block.messages and not block.rows:
            return
        if self._video:
            self._video.flush()
        index, data = block.pack(self._compressor, self._video.tell() if self._video else 0)
        self._log.write(data)
        self._log.flush()
        self._indexes.append(index)
        self._sync()

    def close(self, whole: bool) -> None:
        with self._files:
            self.flush()
            if whole and (summary := layout.summarise(self._indexes)):
                self._log.write(Note.summary.holding(summary))
        self._sync()

    def _sync(self, *folders: Path) -> None:
        if self._syncer is None:
            return
        if self._synced and self._synced.done():
            self._synced.result()  # a disk's errors may show only here
        if self._synced is None or self._synced.running() or self._synced.done():  # one that is waiting will do
            files = [self._folder / layout.VIDEO] if self._video else []
            self._synced = self._syncer.submit(_write_through, [*files, self._folder / layout.LOG, *folders])


def _write_through(paths: list[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
