"""Parsers for candump, Vector ASC and PEAK TRC. Common lines are matched in bulk, and python-can gets the others."""

import io
import itertools
import re
from collections.abc import Sequence

import can
import numpy as np

from splatpilot.sim.sources.canlogs.messages import MAX_ADDRESS, frames_of, table_of
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import by_time

CANDUMP_START = re.compile(r"(?m)^ *\(\d+\.?\d*\) +\S+ +[0-9A-Fa-f]+#")
CANDUMP = re.compile(r"(?m)^ *\(([\d.]+)\) +(\S+) +(\w+)#(?:#\w)?(\w*)(?: [RTrt])? *$|^(.*\S.*)")
ASC = re.compile(r"(?m)^[ \t]*(\d+\.\d+)[ \t]+(\d+)[ \t]+([0-9A-Fa-f]+)x?[ \t]+[RT]x[ \t]+d ([0-8])(.*)|^(.+)")
ASC_TIME = re.compile(r"(?m)^[ \t]*(\d+\.\d+)(?=\s)")
TRC_1_COLUMNS = {"1.1": "N,O,d,I,l,D", "1.3": "N,O,B,d,I,R,l,D"}  # later versions name theirs
TRC_CELLS = {"N": r"\d+\)?", "O": r"([\d.]+)", "T": "DT", "B": r"(\d+)", "I": r"(\w+)", "d": "[RT]x", "R": "-"}
TRC_CELLS |= dict.fromkeys("lL", "([0-8])")
ERROR_FLAG = MAX_ADDRESS + 1


def hex_numbers(texts: Sequence[str]) -> list[int]:
    known = {text: int(text, 16) for text in set(texts)}
    return list(map(known.__getitem__, texts))


def columns_of(rows: list[tuple[str, ...]], count: int) -> list[tuple[str, ...]]:
    return list(zip(*rows, strict=True)) or [()] * count


class Candump:
    def __init__(self) -> None:
        self._buses: dict[str, int] = {}

    def __call__(self, text: str) -> Table:
        rows = [row for row in CANDUMP.findall(text) if row[3][:1] not in ("R", "r") and not row[4].startswith("#")]
        times, names, addresses, payloads, others = columns_of(rows, 5)
        if any(others):
            raise ValueError("candump writes (seconds) interface ID#data")
        for name in dict.fromkeys(names):
            self._number(name)
        numbers = np.array(hex_numbers(addresses), int)
        errors = numbers & ERROR_FLAG > 0
        return frames_of(
            np.fromiter(map(float, times), float)[~errors],
            np.fromiter(map(self._buses.__getitem__, names), int)[~errors],
            numbers[~errors],
            list(map(bytes.fromhex, itertools.compress(payloads, (~errors).tolist()))),
        )

    def _number(self, name: str) -> None:
        """can1 is bus 1, unless another interface already is."""
        if name not in self._buses:
            choices = itertools.chain([can.util.channel2int(name) or 0], range(256))
            free = (bus for bus in choices if bus < 256 and bus not in self._buses.values())
            self._buses[name] = next(free, 256)


class Asc:
    def __init__(self, head: str) -> None:
        self._base = "dec" if re.search(r"(?im)^base +dec", head) else "hex"
        self._relative, self._time = bool(re.search(r"(?im)^base.*timestamps +relative", head)), 0.0

    def __call__(self, text: str) -> Table:
        if self._relative:  # each to the event before, which python-can overlooks
            text = ASC_TIME.sub(self._absolute, text)
        if self._base == "dec":
            return self._by_python_can(text)
        rows = ASC.findall(text)
        others = "\n".join(row[5] for row in rows if row[5])
        times, buses, addresses, lengths, rests, _ = columns_of([row for row in rows if row[0]], 6)
        counts = list(map(int, lengths))
        try:
            payloads = [bytes.fromhex(rest[: 3 * count]) for rest, count in zip(rests, counts, strict=True)]
        except ValueError:  # other spacing
            payloads = [
                bytes.fromhex(" ".join(rest.split()[:count])) for rest, count in zip(rests, counts, strict=True)
            ]
        if list(map(len, payloads)) != counts:
            raise ValueError("it has fewer bytes than its length says")
        plain = frames_of(list(map(float, times)), list(map(int, buses)), hex_numbers(addresses), payloads)
        return by_time(np.concatenate([plain, self._by_python_can(others)])) if others else plain

    def _absolute(self, match: re.Match[str]) -> str:
        self._time += float(match[1])
        return f"{self._time:.6f}"

    def _by_python_can(self, text: str) -> Table:
        """It counts buses from 0, and takes the line after the header for a part of it."""
        messages = list(can.ASCReader(io.StringIO(f"internal events logged\n{text}"), self._base))
        return table_of(_whole(messages), added_to_bus=1)


class Trc:
    def __init__(self, head: str) -> None:
        settings = dict(re.findall(r"(?m)^;\$(FILEVERSION|COLUMNS)=(\S+)", head))
        self._settings = "".join(f";${name}={value}\n" for name, value in settings.items())
        columns = settings.get("COLUMNS") or TRC_1_COLUMNS.get(settings.get("FILEVERSION", ""), "")
        self._line = None
        if re.fullmatch("N,O,(T,)?(B,)?(I,d|d,I),(R,)?[lL],D", columns):
            cells = [TRC_CELLS[letter] for letter in columns.split(",")[:-1]]
            cells[1] += "" if "B" in columns else "()"
            self._line = re.compile(f"(?m)^ *{' +'.join(cells)}( [ 0-9A-F]*|)$")

    def __call__(self, text: str) -> Table:
        lines = [line for line in text.split("\n") if line.strip()[:1] not in ("", ";")]
        if not lines:
            return table_of([])
        text = "\n".join(lines)
        if self._line and len(rows := self._line.findall(text)) == len(lines):
            times, buses, addresses, lengths, rests = columns_of(rows, 5)
            payloads = list(map(bytes.fromhex, rests))
            if list(map(len, payloads)) == list(map(int, lengths)):
                seconds = np.fromiter(map(float, times), float) / 1000
                return frames_of(seconds, [int(bus or 1) for bus in buses], hex_numbers(addresses), payloads)
        return table_of(_whole(list(can.TRCReader(io.StringIO(self._settings + text)))))


def _whole(messages: list[can.Message]) -> list[can.Message]:
    if any(
        len(message.data) < min(message.dlc, 64 if message.is_fd else 8) and not message.is_remote_frame
        for message in messages
    ):
        raise ValueError("it has fewer bytes than its length says")
    return messages
