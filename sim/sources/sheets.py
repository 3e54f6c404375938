"""CSV files as people and spreadsheets save them."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

DELIMITERS = ",;\t|"
HEADER_LINES = 50  # within which the header must come
MAX_LINE = 10_000  # characters that count
NOTE = re.compile(r"```|#(?![A-Z/0#]+[!?]?$)")  # but not a spreadsheet's #VALUE!


class Header(NamedTuple):
    line: int  # counted from 1
    delimiter: str
    names: list[str]


def plain_name(cell: str) -> str:
    """In lower case, and without spaces or punctuation."""
    return re.sub(r"[\W_]", "", cell.casefold())


def text_lines(data: bytes) -> io.StringIO:
    """Only digits and English names matter, so a title in another encoding need not be understood."""
    return io.StringIO(data.decode("utf-8-sig", "replace"), newline=None)


def find_header(lines: Iterable[str], wanted: Callable[[list[str]], bool]) -> Header | None:
    """The first line that some delimiter splits into the wanted names. Titles and notes may stand above it."""
    for number, line in enumerate(itertools.islice(lines, HEADER_LINES), 1):
        for delimiter in DELIMITERS:
            if wanted(names := [plain_name(cell) for cell in _cells(line, delimiter)]):
                return Header(number, delimiter, names)
    return None


def rows_below(header: Header, lines: Iterable[str], before: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells. Empty rows, notes and repeats of the header are left out."""
    reader, width = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True), len(header.names)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * (width - len(row))
            if cells[0][:1].isdigit() or _is_row(cells[:width], header):
                yield before + reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"a quote is never closed, or a cell is too long ({error})") from error


def _is_row(cells: list[str], header: Header) -> bool:
    return any(cells) and not NOTE.match(cells[0]) and list(map(plain_name, cells)) != header.names


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:MAX_LINE]], delimiter=delimiter, skipinitialspace=True), [])
