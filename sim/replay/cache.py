"""Arrays that took long to make, kept between runs under a digest of all that they were made from."""

import fcntl
import hashlib
import io
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

import splatpilot

FORMAT = 1
SUFFIX = ".npy.zst"
KEEP_FREE = 2 * 10**9  # bytes of the disk


def digest(*facts: object) -> str:
    return hashlib.sha256(repr((FORMAT, facts)).encode()).hexdigest()


def stamps(files: Iterable[Path]) -> str:
    """Changes whenever one of the files does. The change time catches an edit that keeps size and date."""
    return digest([(str(file), (s := file.stat()).st_size, s.st_mtime_ns, s.st_ctime_ns) for file in sorted(files)])


@cache
def code(parts: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    """Changes with the source of these parts of splatpilot, so that an edit needs no new version number."""
    roots = [Path(splatpilot.__file__).parent / part for part in parts]
    files = sorted(file for root in roots for file in ([root] if root.is_file() else root.rglob("*.py")))
    return digest([file.read_bytes() for file in files], [version(library) for library in libraries])


@dataclass(frozen=True)
class Cache:
    """Several processes may share one. A missing or damaged entry is simply made again."""

    folder: Path
    max_bytes: float
    began: float  # what has been used since then stays: evicting it would leave a long hunt with no hits at all

    def array(self, key: str, make: Callable[[], NDArray[Any]], *, trim: bool = True) -> NDArray[Any]:
        """Without `trim`, which lists the whole folder, call `trim()` at the end."""
        path = self.folder / f"{key}{SUFFIX}"
        with suppress(OSError, ValueError, zstandard.ZstdError):
            kept: NDArray[Any] = np.load(io.BytesIO(zstandard.decompress(path.read_bytes())))
            os.utime(path)
            return kept
        np.save(raw := io.BytesIO(), made := make())
        packed = zstandard.ZstdCompressor(1, write_checksum=True).compress(raw.getbuffer())
        with suppress(OSError), self._locked():  # a full disk only costs time
            if not trim or self._make_room(len(packed)):
                (partial := self.folder / "partial").write_bytes(packed)
                partial.replace(path)
        return made

    def trim(self) -> None:
        with self._locked():
            (self.folder / "partial").unlink(missing_ok=True)
            self._make_room(0)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (self.folder / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _make_room(self, size: int) -> bool:
        """Remove the entries that have gone unused for longest. Returns whether `size` more bytes fit."""
        entries = sorted((path.stat().st_mtime, path.stat().st_size, path) for path in self.folder.glob(f"*{SUFFIX}"))
        excess = sum(entry[1] for entry in entries) + size - self.max_bytes
        for used, freed, path in entries:
            if excess <= 0 or (size and used >= self.began):
                break
            path.unlink(missing_ok=True)
            excess -= freed
        return excess <= 0 and shutil.disk_usage(self.folder).free > size + KEEP_FREE
