"""Writes one segment of a route, a block at a time."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import zstandard
from numpy.typing import NDArray

from splatpilot.calib.arrays import Pixels
from splatpilot.hardware.new_file import new_file
from splatpilot.runtime.log import layout
from splatpilot.runtime.log.header import Header
from splatpilot.runtime.log.layout import FIRST_LETTER, Chunk, Column, Index, Note, Rows, Summary
from splatpilot.runtime.log.video import Encoder
from splatpilot.runtime.wire import encode_record


class OpenBlock:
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


class SegmentWriter:
    def __init__(self, folder: Path, header: Header, syncer: ThreadPoolExecutor | None) -> None:
        folder.mkdir()
        self.block, self._folder, self._syncer = OpenBlock(), folder, syncer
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
        block, self.block = self.block, OpenBlock()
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
            self._synced = self._syncer.submit(_write_through, [*files, self._folder / layout.LOG], folders)


def _write_through(files: Iterable[Path], folders: Iterable[Path]) -> None:
    for path in files:
        _fsync(path)
    for path in folders:
        with suppress(OSError):  # not every file system can
            _fsync(path)


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
