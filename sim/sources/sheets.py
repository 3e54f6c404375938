"""CSV files as people and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from splatpilot.calib.errors import InputError

DELIMITERS = ",;\t|"
HEADER_LINES = 50  # within which the header must come


class Header(NamedTuple):
    line: int  # counted from 1
    delimiter: str
    names: list[str]  # in lower case, with words joined by "_"


def plain_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.casefold()))


def find_header(lines: Iterable[str], wanted: Callable[[list[str]], bool]) -> Header | None:
    """The first line that some delimiter splits into the wanted names. Titles and notes may stand above it."""
    for number, line in enumerate(itertools.islice(lines, HEADER_LINES), 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:10_000].strip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])
            if wanted(names := [plain_name(cell) for cell in cells]):
                return Header(number, delimiter, names)
    return None


def rows_below(path: Path, header: Header, lines: Iterable[str], before: int) -> Iterator[tuple[int, list[str]]]:
    """The cells of lines that follow line `before`, with their numbers. Empty rows and repeated headers are skipped."""
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True)
    key = next(index for index, name in enumerate(header.names) if name)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            cells += [""] * (len(header.names) - len(cells))
            again = not cells[key][:1].isdigit() and plain_name(cells[key]) == header.names[key]
            if any(cells) and not cells[0].startswith("#") and not again:
                yield before + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path} line {before + reader.line_num}: {error}") from error


def text_lines(data: bytes) -> io.StringIO:
    """Only digits and English names matter, so text in another encoding need not be understood."""
    return io.StringIO(data.decode("utf-8-sig", "replace"), newline=None)
