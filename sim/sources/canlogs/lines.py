"""Feeds a text log to its parser, many lines at a time."""

import codecs
import io
from collections.abc import Callable, Iterator

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import Unpacked
from splatpilot.sim.sources.route import Table

BLOCK = 256 << 10  # characters
MAX_LINE = 1 << 16
FAULTS = (ValueError, LookupError, OverflowError)  # by which a parser rejects a line

Parser = Callable[[str], Table]


def read_by_lines(parse: Parser, skipped: int, source: Unpacked) -> Iterator[Table]:
    """All but the first `skipped` lines. A last one that lacks its line end and makes no sense was cut."""
    before, rows = 0, None
    for text in _blocks(source):
        if before < skipped:
            *head, text = text.split("\n", skipped - before)
            before += len(head)
            if before < skipped:
                continue
        try:
            earlier, rows = rows, parse(text)
        except FAULTS as error:
            if text.endswith("\n"):
                raise InputError(f"{source.path} {_blame(parse, text, before) or error}") from error
            source.cut = True
            return
        if not text.endswith("\n") and len(rows) and (source.cut or _is_shortened(rows[0], earlier)):
            source.cut = True
            return
        before += text.count("\n")
        yield rows


def _blocks(source: Unpacked) -> Iterator[str]:
    """Whole lines, and then whatever follows the last line end."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("replace"), translate=True)
    rest = ""
    for chunk in source:
        for start in range(0, len(chunk), BLOCK):
            lines, end, rest = (rest + decoder.decode(chunk[start : start + BLOCK])).rpartition("\n")
            if len(rest) > MAX_LINE:
                raise InputError(f"{source.path} has a line of more than {MAX_LINE:,} characters")
            if end:
                yield lines + end
    if rest := rest + decoder.decode(b"", final=True):
        yield rest


def _blame(parse: Parser, text: str, before: int) -> str | None:
    for number, line in enumerate(text.split("\n"), before + 1):
        try:
            parse(line + "\n")
        except FAULTS as error:
            return f"line {number} is no CAN frame: {error}: {line.strip()[:80]!r}"
    return None


def _is_shortened(frame: Table, earlier: Table | None) -> bool:
    if earlier is None:
        return False
    alike = earlier[(earlier["address"] == frame["address"]) & (earlier["bus"] == frame["bus"])]
    return len(alike) > 0 and bool(frame["length"] < alike["length"].min())
