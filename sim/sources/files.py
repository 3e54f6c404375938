"""Careful access to files from strangers."""

import bz2
import gzip
import re
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import BinaryIO

import zstandard

from splatpilot.calib.errors import InputError

MAX_TEXT_BYTES = 64 << 20  # of a text file that is read whole
MAX_GROWTH = 100  # times, on unpacking
FREE_GROWTH = 16 << 20  # bytes that any file may unpack to
ZSTD_BITE = 1024  # bytes, which cannot unpack to more than 32 MB
CHUNK = 1 << 20


def natural(path: Path) -> list[str | int]:
    """A sort key that puts 9 before 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.casefold()))]


def listing(folder: Path) -> list[Path]:
    """What a folder holds, in natural order, without hidden files such as those that macOS leaves on cards."""
    entries = folder.iterdir() if folder.is_dir() else ()
    return sorted((entry for entry in entries if not entry.name.startswith(".")), key=natural)


def read_small(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not a regular file" if path.exists() else f"{path} is missing")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than {MAX_TEXT_BYTES >> 20} MB, the limit for this kind of file")
    return path.read_bytes()


def read_lines(path: Path) -> list[str]:
    return read_small(path).decode("utf-8-sig", "replace").rstrip().splitlines()


def check_growth(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > FREE_GROWTH + MAX_GROWTH * packed:
        raise InputError(f"{path} unpacks to more than {MAX_GROWTH} times its size, which no real recording does")


class Unpacked:
    """The bytes of a plain, gzip, bz2 or zstd file in chunks, up to its end or to a cut."""

    def __init__(self, path: Path) -> None:
        self.path, self.cut, self.total = path, False, 0

    def __iter__(self) -> Generator[bytes, None, None]:
        with self.path.open("rb") as file:
            self.total = 0
            try:
                for chunk in _chunks(file):
                    self.total += len(chunk)
                    check_growth(self.path, file.tell(), self.total)
                    yield chunk
            except (EOFError, OSError, zlib.error, zstandard.ZstdError):
                self.cut = True

    def head(self, size: int) -> bytes:
        head = bytearray()
        for chunk in self:
            head += chunk[:size]
            if len(head) >= size:
                break
        return bytes(head[:size])


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    magic = file.read(4)
    file.seek(0)
    if magic == zstandard.FRAME_HEADER:
        return _zstd_chunks(file)
    if magic.startswith((b"BZh", b"\x1f\x8b")):
        stream = bz2.BZ2File(file) if magic.startswith(b"BZh") else gzip.GzipFile(fileobj=file)
        return iter(lambda: stream.read1(CHUNK), b"")  # `read` would drop what it had when it met a cut
    return iter(lambda: file.read(CHUNK), b"")


def _zstd_chunks(file: BinaryIO) -> Iterator[bytes]:
    """zstandard's stream reader does not tell a cut from the end."""
    decompressor = zstandard.ZstdDecompressor()
    frame = decompressor.decompressobj()
    while bite := (frame.eof and frame.unused_data) or file.read(ZSTD_BITE):
        if frame.eof:
            frame = decompressor.decompressobj()
        if chunk := frame.decompress(bite):
            yield chunk
    if not frame.eof:
        raise EOFError
