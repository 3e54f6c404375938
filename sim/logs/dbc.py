"""CAN frames as named signals, by opendbc's descriptions. Its own parser takes one frame at a time, and this arrays."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from opendbc.can.dbc import DBC
from opendbc.car.car_helpers import interfaces
from opendbc.car.values import PLATFORMS as CONFIGS

from splatpilot.hardware.devices import REFUSED, SENT
from splatpilot.hardware.platforms import PLATFORMS, car_params
from splatpilot.sim.logs.tables import CAN_TOPICS, WHOLE, flattened, pieces
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import Column, Piece, columns, table

RADAR_BUS = 1
MAX_SHORT_ADDRESS = 0x7FF
ADDRESS_BITS = 2**29 - 1  # a DBC marks an extended address by a bit above these


def messages_in(name: str) -> dict[int, Any]:
    return {address & ADDRESS_BITS: message for address, message in DBC(name).msgs.items()}


@cache
def messages_on(car: str | None, bus: int) -> dict[int, Any]:
    """opendbc's messages by address. An unknown car has none."""
    if car is None or car not in PLATFORMS or not (by_bus := _files_by_bus(car)):
        return {}
    return messages_in(by_bus.get(bus % (REFUSED - SENT), by_bus[min(by_bus)]))


@cache
def _files_by_bus(car: str) -> dict[int, str]:
    files = {parser.bus: parser.dbc_name for parser in interfaces[car](car_params(car)).can_parsers.values()}
    radar = CONFIGS[car].config.dbc_dict.get("radar")
    return ({RADAR_BUS: radar} if radar else {}) | files


def message_ids(frames: Table) -> Column:
    return np.asarray(frames["bus"].astype(np.int64) << 32 | frames["address"].astype(np.int64))


def by_message(frames: Table) -> Iterator[tuple[int, int, Column]]:
    """Each bus and address, with the indices of its frames."""
    ids = message_ids(frames)
    order = np.argsort(ids, kind="stable")
    distinct, starts = np.unique(ids[order], return_index=True)
    for both, rows in zip(distinct.tolist(), np.split(order, starts[1:]), strict=False):
        bus, address = divmod(both, 2**32)
        yield bus, address, rows


def message_name(topic: str, car: str | None, bus: int, address: int) -> str:
    """Such as `can0.WHEEL_SPEEDS`, or `can1.0x2E4` where opendbc knows none."""
    message = messages_on(car, bus).get(address)
    return f"{topic}{bus}.{message.name if message else f'0x{address:X}'}"


def values_of(signal: Any, data: Column) -> Column:
    raw, shift = np.zeros(len(data), np.uint64), -(signal.lsb % 8)
    onward = 1 if signal.is_little_endian else -1
    for byte in range(signal.lsb // 8, min(signal.msb // 8, data.shape[1] - 1) + onward, onward):
        bits = data[:, byte].astype(np.uint64)
        raw |= bits << shift if shift > 0 else bits >> -shift
        shift += 8
    spare = max(64 - signal.size, 0)
    at_top: Column = raw << spare
    steps = (at_top.view(np.int64) if signal.is_signed else at_top) >> spare
    return np.asarray(steps * float(signal.factor) + signal.offset)


def decode(message: Any, frames: Table) -> Table:
    data = np.ascontiguousarray(frames["data"])
    signals = {name: values_of(signal, data) for name, signal in message.sigs.items() if name != "time"}
    return table(frames["time"], **signals)


def decoded(piece: Piece, car: str | None, only: set[str] | None = None) -> Iterator[tuple[str, Table]]:
    """A table of signals for each message that opendbc describes. A frame that is too short is not that message."""
    for topic in CAN_TOPICS:
        for bus, address, rows in by_message(piece[topic]) if topic in piece else ():
            message, name = messages_on(car, bus).get(address), message_name(topic, car, bus, address)
            if message and message.sigs and (only is None or name in only):
                rows = rows[piece[topic]["length"][rows] >= message.size]
                if len(rows):
                    yield name, decode(message, piece[topic][rows])


def undescribed(piece: Piece, car: str | None) -> Iterator[tuple[str, Table]]:
    """A table with a column for each byte, for each of the other messages."""
    for topic in piece.keys() & CAN_TOPICS:
        for bus, address, rows in by_message(piece[topic]):
            if address not in messages_on(car, bus) and (length := piece[topic]["length"][rows].max()):
                frames = piece[topic][rows]
                octets = {f"byte_{place}": frames["data"][:, place] for place in range(length)}
                yield message_name(topic, car, bus, address), table(frames["time"], **octets)


def signals_of(route: Route, progress: Progress = quietly) -> dict[str, list[str]]:
    """The columns of each topic and of each CAN message that can be decoded."""
    names = {}
    for piece in pieces(route, route.topics, WHOLE, progress):
        for name, rows in [*piece.items(), *decoded(piece, route.car)]:
            if name not in CAN_TOPICS and columns(rows):
                names[name] = list(flattened(rows))
    return names
