"""Tells the formats of CAN logs apart by their content."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from splatpilot.sim.sources.canlogs import csv_logs, text_logs
from splatpilot.sim.sources.canlogs.blf import read_blf
from splatpilot.sim.sources.canlogs.lines import read_by_lines
from splatpilot.sim.sources.canlogs.messages import read_mf4, read_sqlite
from splatpilot.sim.sources.files import Unpacked
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.sheets import find_header, text_lines

HEAD = 16 << 10  # bytes


class Format(NamedTuple):
    read: Callable[[Unpacked], Iterator[Table]]
    first_bus: int = 0  # what it calls our bus 0


BINARY = {
    b"LOGG": Format(read_blf, first_bus=1),
    b"SQLite format 3": Format(read_sqlite),
    b"MDF     ": Format(read_mf4),
    b"UnFinMF ": Format(read_mf4),
}


def format_of(path: Path) -> Format | None:
    data = Unpacked(path).head(HEAD)
    if binary := next((format for magic, format in BINARY.items() if data.startswith(magic)), None):
        return binary
    if b"\0" in data[:64]:
        return None
    head = text_lines(data).read()
    if header := find_header(head.split("\n"), csv_logs.is_header):
        return Format(partial(read_by_lines, csv_logs.parser(header), header.line))
    if text_logs.CANDUMP_START.search(head):
        return Format(partial(read_by_lines, text_logs.Candump(), 0))
    if re.search(r"(?im)^(base +(hex|dec)\b|begin triggerblock)", head):
        return Format(partial(read_by_lines, text_logs.Asc(head), 0), first_bus=1)
    if re.search(r"(?m)\A(;.*\n)*(;\$FILEVERSION|;.*\n *\d+\) +\d)", head):
        return Format(partial(read_by_lines, text_logs.Trc(head), 0), first_bus=1)
    return None


def is_can_log(path: Path) -> bool:
    return format_of(path) is not None
