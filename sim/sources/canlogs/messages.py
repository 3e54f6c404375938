"""Tables from python-can's messages, and the formats that are read as such."""

import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec

import can
import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import Unpacked
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import CAN_BYTES, can_table

BATCH = 10_000  # messages
MAX_ADDRESS = 0x1FFF_FFFF


def frames_of(time: ArrayLike, bus: ArrayLike, address: ArrayLike, payloads: Sequence[bytes | bytearray]) -> Table:
    lengths = np.fromiter(map(len, payloads), int, len(payloads))
    for name, values, most in (("ID", address, MAX_ADDRESS), ("bus", bus, 255), ("length", lengths, CAN_BYTES)):
        if np.min(values, initial=0) < 0 or np.max(values, initial=0) > most:
            raise ValueError(f"its {name} must be from 0 to {most}")
    if not np.isfinite(time).all():
        raise ValueError("it has no time")
    data = np.zeros((len(lengths), lengths.max(initial=0)), np.uint8)
    data[np.arange(data.shape[1]) < lengths[:, None]] = np.frombuffer(b"".join(payloads), np.uint8)
    return can_table(time, bus, address, lengths, data)


def table_of(messages: Iterable[can.Message], added_to_bus: int = 0) -> Table:
    """Remote and error frames carry no data, and are left out."""
    kept = [message for message in messages if not message.is_remote_frame and not message.is_error_frame]
    return frames_of(
        [message.timestamp for message in kept],
        [(can.util.channel2int(message.channel) or 0) + added_to_bus for message in kept],
        [message.arbitration_id for message in kept],
        [message.data for message in kept],
    )


def read_sqlite(source: Unpacked) -> Iterator[Table]:
    """python-can's own reader would open the file for writing, and run a view that is called `messages`."""
    try:
        with closing(sqlite3.connect(f"{source.path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 1 << 16)
            kind = database.execute("SELECT type FROM sqlite_master WHERE name = 'messages' AND rootpage").fetchone()
            if kind != ("table",):
                raise InputError(f"{source.path} is a database without python-can's table `messages`")
            rows = database.execute("SELECT ts, arbitration_id, data FROM messages WHERE NOT remote AND NOT error")
            while batch := rows.fetchmany(BATCH):
                times, addresses, payloads = zip(*batch, strict=True)
                yield frames_of(times, 0, addresses, payloads)
    except InputError:
        raise
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise InputError(f"{source.path} cannot be read as python-can's database: {error}") from error


def read_mf4(source: Unpacked) -> Iterator[Table]:
    if not find_spec("asammdf"):
        raise InputError(f"{source.path} is an MDF file, which needs `pip install asammdf`")
    try:
        with source.path.open("rb") as file, can.MF4Reader(file) as reader:
            messages = iter(reader)
            while batch := list(itertools.islice(messages, BATCH)):
                yield table_of(batch)
    except Exception as error:  # asammdf has no error class that covers a damaged file
        raise InputError(f"{source.path} cannot be read as an MDF file: {error}") from error
