"""Parsers for SavvyCAN's CSV and python-can's, also after a trip through a spreadsheet."""

import binascii
import operator
import re
from decimal import Decimal
from functools import partial

import numpy as np

from splatpilot.sim.sources.canlogs.lines import Parser
from splatpilot.sim.sources.canlogs.messages import frames_of
from splatpilot.sim.sources.canlogs.text_logs import columns_of, hex_numbers
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.sheets import Header, rows_below

SAVVY = {"timestamp", "id", "len", "d1"}
PYTHON_CAN = ["timestamp", "arbitrationid", "extended", "remote", "error", "dlc", "data"]
PYTHON_CAN_LINE = re.compile(r"(?m)^([\d.]+),(\w+),[01],0,0,(\d+),(\S*)$")
SAVVY_STARTS = (
    ["timestamp", "id", "extended", "bus", "len", "d1"],
    ["timestamp", "id", "extended", "dir", "bus", "len", "d1"],
)
SAVVY_LINE = re.compile(r"(?m)^(-?\d+),(\w+),\w+,(?:[RT]x,)?(\d+),(\d+),?([\w,]*)$")
WHOLE = re.compile(r"[-+]?(\d+([.,]0{1,2})?|[1-9]\d{0,2}(([,.' \xa0\u202f])\d{3})(\4\d{3})+)")
ROUNDED = re.compile(r"\d[.,]\d+E[-+]\d\d?", re.IGNORECASE)


def _with_unit_dropped(names: list[str]) -> list[str]:
    return [re.sub("(?<=^timestamp)(us|\u03bcs|microseconds)$", "", name) for name in names]


def is_header(names: list[str]) -> bool:
    return SAVVY.issubset(_with_unit_dropped(names)) or set(PYTHON_CAN).issubset(names)


def parser(header: Header) -> Parser:
    if set(PYTHON_CAN).issubset(header.names):
        return partial(_python_can, header)
    return partial(_savvy, header._replace(names=_with_unit_dropped(header.names)))


def _savvy(header: Header, text: str) -> Table:
    if any(header.names[: len(start)] == start for start in SAVVY_STARTS) and (rows := _as_written(text)) is not None:
        return rows
    place = {name: index for index, name in enumerate(header.names)}
    times, buses, addresses, payloads = [], [], [], []
    for _, cells in rows_below(header, text.split("\n")):
        times.append(_whole(cells[place["timestamp"]], "time in microseconds") / 1e6)
        buses.append(_whole(cells[place["bus"]], "bus") if "bus" in place else 0)
        addresses.append(_hex(cells[place["id"]], "ID"))
        length = _whole(cells[place["len"]], "length")
        columns = [place.get(f"d{byte + 1}", place["d1"] + byte) for byte in range(min(length, 65))]
        if length < 0 or any(column >= len(cells) or not cells[column] for column in columns):
            raise ValueError("it has fewer bytes than its length says")
        payloads.append(bytes(_hex(cells[column], "byte") for column in columns))
    return frames_of(times, buses, addresses, payloads)


def _as_written(text: str) -> Table | None:
    """The quick way, for lines just as SavvyCAN writes them."""
    rows = SAVVY_LINE.findall(text)
    if not rows or len(rows) != text.count("\n"):
        return None
    times, addresses, buses, lengths, rests = columns_of(rows, 5)
    counts = list(map(int, lengths))
    try:
        payloads = [
            bytes.fromhex(rest[: 3 * count].replace(",", " ")) for rest, count in zip(rests, counts, strict=True)
        ]
        numbers = hex_numbers(addresses)
    except ValueError:
        return None
    if list(map(len, payloads)) != counts:
        return None
    return frames_of(np.fromiter(map(float, times), float) / 1e6, list(map(int, buses)), numbers, payloads)


def _python_can(header: Header, text: str) -> Table:
    rows = PYTHON_CAN_LINE.findall(text) if header.names == PYTHON_CAN else []
    if not rows or len(rows) != text.count("\n"):
        named = (dict(zip(header.names, cells, strict=False)) for _, cells in rows_below(header, text.split("\n")))
        rows = [
            (_unrounded(row["timestamp"], "time").replace(",", "."), row["arbitrationid"], row["dlc"], row["data"])
            for row in named
            if "1" not in (row["remote"], row["error"])
        ]
    times, addresses, lengths, texts = columns_of(rows, 4)
    payloads = [binascii.a2b_base64(text, strict_mode=True) for text in texts]
    sizes = {length: min(_whole(length, "length"), 8) for length in set(lengths)}
    if any(map(operator.lt, map(len, payloads), map(sizes.__getitem__, lengths))):
        raise ValueError("it has fewer bytes than its length says")
    return frames_of(list(map(float, times)), 0, hex_numbers(addresses), payloads)


def _unrounded(cell: str, what: str) -> str:
    if ROUNDED.fullmatch(cell) and (what != "time" or "+" in cell):
        raise ValueError(f"a spreadsheet has turned its {what} into {cell}; import that column as text")
    return cell


def _whole(cell: str, what: str) -> int:
    if cell.isdecimal():
        return int(cell)
    if ROUNDED.fullmatch(cell) and (number := Decimal(cell.replace(",", "."))).as_tuple().exponent == 0:
        return int(number)  # every digit is still there
    if not WHOLE.fullmatch(_unrounded(cell, what)):
        raise ValueError(f"its {what} should be a whole number")
    return int(re.sub(r"[.,]0{1,2}$|[^-\d]", "", cell))


def _hex(cell: str, what: str) -> int:
    try:
        return int(cell, 16)
    except ValueError:
        _unrounded(cell, what)
        raise ValueError(f"its {what} should be hexadecimal") from None
