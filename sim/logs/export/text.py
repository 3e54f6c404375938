"""CSV tables, and CAN logs as `candump -L` writes them."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from splatpilot.hardware.devices import SENT
from splatpilot.sim.logs.dbc import MAX_SHORT_ADDRESS
from splatpilot.sim.logs.tables import CAN_TOPICS, flattened, is_text, payloads
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import Column, Piece

MAX_CLASSIC_BYTES = 8


def write_csv(out: Path, pieces: Iterable[Piece], lone_file: bool) -> int:
    """A folder with a file for each topic, or one file if the pieces hold a single topic. Returns the rows written."""
    count = 0
    if not lone_file:
        out.mkdir()
    for piece in pieces:
        for topic, table in piece.items():
            cells = {"time": table["time"].tolist()} | (_can_cells(table) if topic in CAN_TOPICS else _cells(table))
            with (out if lone_file else out / f"{quote(topic, safe='')}.csv").open(
                "a", newline="", encoding="utf-8"
            ) as file:
                writer = csv.writer(file)
                if not file.tell():
                    writer.writerow(map(_as_text, cells))
                writer.writerows(zip(*cells.values(), strict=True))
            count += len(table)
    return count


def _cells(table: Table) -> dict[str, list[Any]]:
    return {name: _plain(column) for name, column in flattened(table).items()}


def _plain(column: Column) -> list[Any]:
    if is_text(column):
        return list(map(_as_text, column.tolist()))
    return list((column.astype(int) if column.dtype == bool else column).tolist())


def _as_text(text: str) -> str:
    """A spreadsheet takes what does not begin with a letter for a formula, a number or a date."""
    return text if not text or text[0].isalpha() else f"'{text}"


def _can_cells(frames: Table) -> dict[str, list[Any]]:
    """The prefix keeps a spreadsheet from reading 2E4 as 20000."""
    return {
        "bus": frames["bus"].tolist(),
        "address": [f"0x{address:X}" for address in frames["address"].tolist()],
        "length": frames["length"].tolist(),
        "data": [f"0x{digits}" if digits else "" for digits in payloads(frames)],
    }


def write_candump(out: Path, pieces: Iterable[Piece]) -> int:
    """What we sent goes on the bus number that a panda gives its echo, unless that echo was recorded too."""
    count = 0
    with out.open("w", encoding="ascii") as file:
        for piece in filter(None, pieces):
            frames = _on_the_wire(piece)
            heads = (frames[name].tolist() for name in ("time", "bus", "address", "length"))
            file.writelines(
                f"({time:.6f}) can{bus} {address:0{8 if address > MAX_SHORT_ADDRESS else 3}X}"
                f"{'##0' if length > MAX_CLASSIC_BYTES else '#'}{digits}\n"
                for time, bus, address, length, digits in zip(*heads, payloads(frames), strict=True)
            )
            count += len(frames)
    return count


def _on_the_wire(piece: Piece) -> Table:
    tables = [piece["can"]] if "can" in piece else []
    if "sendcan" in piece and not any((table["bus"] >= SENT).any() for table in tables):
        tables.append(piece["sendcan"].copy())
        tables[-1]["bus"] += SENT
    frames = np.concatenate(tables)
    return frames[np.argsort(frames["time"], kind="stable")]
