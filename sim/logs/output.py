"""Outputs that appear whole or not at all, and the extra that some of them need."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from splatpilot.calib.errors import InputError
from splatpilot.hardware.new_file import require_new


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or a folder. It becomes `out`, which must be new or an empty folder."""
    require_new(out)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        beside = TemporaryDirectory(prefix=".unfinished-", dir=out.parent)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from error
    with beside as folder:
        draft = Path(folder, out.name)
        yield draft
        if draft.is_file():
            out.touch(exist_ok=False)  # renaming would replace a file that has appeared since
        draft.rename(out)


def require_extra(module: str, purpose: str) -> None:
    if not find_spec(module):
        raise InputError(f"{purpose} needs {module}: run `make setup`, or pip install 'splatpilot[logs]'")
