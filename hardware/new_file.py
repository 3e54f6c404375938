"""Writes a file that must not exist yet, and leaves none behind if writing fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from splatpilot.calib.errors import InputError


def require_new(path: Path) -> None:
    """Refuse an output path that holds something already."""
    if path.is_symlink() or (path.exists() and (not path.is_dir() or any(path.iterdir()))):
        raise InputError(f"{path} exists already; choose another name or remove it")


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    file = path.open("xb")
    try:
        with file:
            yield file
    except BaseException:
        path.unlink()
        raise
