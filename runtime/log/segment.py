"""Reads one segment of a route. A block that is cut or fails its checksum is left out, and `truncated` says so."""

import json
import math
import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import zstandard
from pydantic import ValidationError

from splatpilot.calib.errors import InputError
from splatpilot.runtime.log import layout
from splatpilot.runtime.log.bulk import DAMAGE, Structs
from splatpilot.runtime.log.header import FORMAT_VERSION, Header, is_plain_file
from splatpilot.runtime.log.layout import FIRST_LETTER, LENGTH, NOTE, Index, Note, Summary
from splatpilot.runtime.messages import TOPICS, Message, Read

MAX_NOTE_BYTES = 2**18
MAX_BLOCKS = 1000
MAX_MESSAGES = 30_000  # of one topic
MAX_BYTES = 512 * 2**20  # once decompressed
BLOCKS_AT_ONCE = 8  # when making messages: enough to pay for NumPy's overhead, and few enough to start at once


class Block(NamedTuple):
    notes: Index
    plain: dict[str, bytes]  # by topic


class Segment:
    """Times are those of the messages. Opening a closed segment reads only its two ends."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.log, self.video = folder, folder / layout.LOG, folder / layout.VIDEO
        self.summary: Summary | None = None  # None if nothing in it can be read
        self.truncated = True
        self.video_bytes = self.video.stat().st_size if is_plain_file(self.video) else 0
        if self.header() is None:
            return
        closing = self._closing_summary()
        self.summary = closing or layout.summarise(index for index, _ in self._indexes())
        self.truncated = closing is None or self.video_bytes < closing.video_bytes

    def header(self) -> Header | None:
        if not is_plain_file(self.log):
            return None
        with self.log.open("rb") as file:
            text = _note(file, Note.header)
        if text is None:
            return None
        try:
            version = json.loads(text)["format"]
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        if version != FORMAT_VERSION:
            raise InputError(f"{self.log} has route format {version!r:.20}; this release reads format {FORMAT_VERSION}")
        try:
            return Header.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"{self.log} has a bad header: {'.'.join(map(str, first['loc']))}: {first['msg']}"
            ) from error

    def blocks(self, topics: Collection[str], start: float = -math.inf, stop: float = math.inf) -> Iterator[Block]:
        """Those that may hold something from `start` to `stop`."""
        decompressor = zstandard.ZstdDecompressor()
        with self.log.open("rb") as file:
            for index, at in list(self._indexes()):
                if index.stop < start or index.start >= stop:
                    continue
                try:
                    plain = dict(self._unpack(file, index, at, topics, decompressor))
                except zstandard.ZstdError:
                    self.truncated = True
                else:
                    yield Block(index, plain)

    def messages(self, topics: Collection[str], start: float = -math.inf, stop: float = math.inf) -> Iterator[Message]:
        """In order of publication, by whole blocks: so some lie up to half a second outside `start` and `stop`."""
        blocks = self.blocks([topic for topic in topics if topic in TOPICS and topic != "frame"], start, stop)
        while batch := list(islice(blocks, BLOCKS_AT_ONCE)):
            order: list[str] = []
            with self.decoding():
                for block in batch:
                    names = [block.notes.topics[ord(letter) - FIRST_LETTER] for letter in block.notes.order]
                    order += [topic for topic in names if topic in block.plain]
                counts = Counter(order)
                queues = {topic: _messages(topic, structs(batch, topic, "Message"))[::-1] for topic in counts}
                if any(len(queues[topic]) != count for topic, count in counts.items()):
                    raise ValueError("its index miscounts its messages")
            yield from [queues[topic].pop() for topic in order]

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """For what has passed its checksum, and so was written wrongly rather than cut."""
        try:
            yield
        except DAMAGE as error:
            raise InputError(f"{self.log} is damaged: {error}") from error

    def _unpack(
        self, file: BinaryIO, index: Index, at: int, topics: Collection[str], decompressor: zstandard.ZstdDecompressor
    ) -> Iterator[tuple[str, bytes]]:
        for topic, chunk in zip(index.topics, index.chunks, strict=True):
            if topic in topics:
                stored = os.pread(file.fileno(), chunk.stored, at)
                if zstandard.frame_content_size(stored) != chunk.size:
                    raise InputError(f"{self.log} is damaged: a block is not the size that it claims")
                yield topic, decompressor.decompress(stored)
            at += chunk.stored

    def _closing_summary(self) -> Summary | None:
        with self.log.open("rb") as file:
            end = file.seek(-LENGTH.size, os.SEEK_END)
            at = end - LENGTH.unpack(file.read(LENGTH.size))[0] - NOTE.size
            file.seek(max(at, 0))
            try:
                return Summary.model_validate_json(_note(file, Note.summary) or b"")
            except ValidationError:
                return None

    def _indexes(self) -> Iterator[tuple[Index, int]]:
        """Of the whole blocks, each with the place of its first chunk."""
        size, total = self.log.stat().st_size, 0
        with self.log.open("rb", buffering=0) as file:
            _note(file, Note.header)
            for _ in range(MAX_BLOCKS + 1):
                before = file.tell()
                try:
                    index = Index.model_validate_json(_note(file, Note.index) or b"")
                except ValidationError:
                    file.seek(before)
                    self.truncated |= _note(file, Note.summary) is None
                    return
                at = file.tell()
                end = at + sum(chunk.stored for chunk in index.chunks)
                if end > size or len(index.chunks) != len(index.topics):
                    self.truncated = True
                    return
                total += sum(max(chunk.size, chunk.stored) for chunk in index.chunks)
                if total > MAX_BYTES:
                    raise InputError(f"{self.log} holds more than the {MAX_BYTES >> 20} MB that a segment may")
                yield index, at
                file.seek(end)
        raise InputError(f"{self.log} has more than the {MAX_BLOCKS} blocks that a segment may")


def structs(blocks: list[Block], topic: str, name: str) -> Structs:
    return Structs.roots(b"".join(block.plain.get(topic, b"") for block in blocks), name, MAX_MESSAGES)


def _messages(topic: str, roots: Structs) -> list[Message]:
    kinds = {topic: TOPICS[topic].body, "time": float, "seq": int, "reads": tuple[Read, ...], "published": float}
    if not np.isfinite(roots.numbers("time")).all():
        raise ValueError("a message has no time")
    return list(map(Message, [topic] * len(roots), *(roots.values(field, kind) for field, kind in kinds.items())))


def _note(file: BinaryIO, kind: Note) -> bytes | None:
    """The text of the note that comes next, if it is whole and of this kind."""
    head = file.read(NOTE.size)
    if len(head) < NOTE.size:
        return None
    found, length = NOTE.unpack(head)
    if found != kind or length > MAX_NOTE_BYTES:
        return None
    text = file.read(length)
    return text[: -LENGTH.size] if len(text) == length else None
