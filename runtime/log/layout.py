"""The names and framing of a route's files.

A segment's log is a run of zstd frames, so `zstd -d` turns it into plain Cap'n Proto. Our own notes lie between them in
skippable frames: the header, an index before each block, and a summary if the segment was closed.
"""

import re
import struct
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field

from splatpilot.calib.arrays import Floats
from splatpilot.runtime.log.header import Record

LOG, VIDEO, MODEL = "log.zst", "road.h264", "model.onnx"
SEGMENT_NAME = re.compile(r"[0-9]{4,6}")
SEGMENT_S = 60.0
BLOCK_S = 0.5  # a block is whole or lost, and must reach the disk within a second of its first message
FRAME_ROW = [("time", "<f8"), ("offset", "<i8"), ("size", "<i8"), ("key", "?")]

NOTE = struct.Struct("<II")  # its kind, and its length
LENGTH = struct.Struct("<I")  # ends each note, so that the last can be found from the end of the file
FIRST_LETTER = ord("A")

Count = Annotated[int, Field(ge=0)]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,63}$")]
Time = Annotated[float, Field(ge=-1e10, le=1e10)]


class Note(IntEnum):
    header = 0x184D2A50  # the first of zstd's numbers for frames to skip
    index = 0x184D2A51
    summary = 0x184D2A52

    def holding(self, record: Record) -> bytes:
        text = record.model_dump_json().encode()
        return NOTE.pack(self, len(text) + LENGTH.size) + text + LENGTH.pack(len(text))


class Chunk(NamedTuple):
    """One topic's share of a block: a zstd frame."""

    stored: Count  # bytes
    size: Count  # bytes, once decompressed
    rows: bool = False  # `Rows`, and not `Message`s


class Summary(Record, frozen=True):
    start: Time
    stop: Time  # of the last message
    topics: tuple[Name, ...] = ()
    video_bytes: Count = 0
    precious: bool = False  # it holds a bookmark or a disengagement
    gaps: tuple[tuple[Time, Time], ...] = ()  # in which messages were lost


class Index(Summary, frozen=True):
    chunks: tuple[Chunk, ...] = ()  # one for each topic
    order: str = ""  # in which the messages were published: a letter each, with A for the first topic


class Column(NamedTuple):
    name: str
    values: Floats


class Rows(NamedTuple):
    columns: tuple[Column, ...]


def summarise(parts: Iterable[Summary]) -> Summary | None:
    if not (parts := list(parts)):
        return None
    return Summary(
        start=min(part.start for part in parts),
        stop=max(part.stop for part in parts),
        topics=tuple(dict.fromkeys(topic for part in parts for topic in part.topics)),
        video_bytes=max(part.video_bytes for part in parts),
        precious=any(part.precious for part in parts),
        gaps=tuple(gap for part in parts for gap in part.gaps),
    )


def segment_folders(route: Path) -> list[Path]:
    found = [path for path in route.iterdir() if SEGMENT_NAME.fullmatch(path.name)]
    return sorted((path for path in found if path.is_dir() and not path.is_symlink()), key=lambda path: int(path.name))
