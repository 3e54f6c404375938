"""One log file of openpilot's as tables, with times on the device's clock."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import capnp
import numpy as np
from numpy.typing import NDArray
from opendbc.car import structs

from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.files import Unpacked
from splatpilot.sim.sources.openpilot.columns import Structs, message_bounds
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import CAN_BYTES, Piece, by_time, can_table, table

SCHEMA = capnp.load(str(Path(__file__).with_name("events.capnp")))
BATCH = 4 << 20  # bytes
MAX_BYTES = 1 << 30  # of one log, unpacked
MAX_EVENTS = 2_000_000
MAX_TABLE_BYTES = 256 << 20  # 3 million CAN frames
MAX_TEXT = 64  # bytes
OPENING = 16  # events
HEADS = (64 << 10, 1 << 20, 40 << 20)  # bytes in which to look for them: the first may be huge
STRAY = 10.0  # s from its neighbours, at which an event says nothing of when they happened
CALIBRATED = 1
GEARS = structs.CarState.GearShifter.schema.enumerants
FORWARD_GEARS = [GEARS[gear] for gear in ("drive", "sport", "low", "brake", "eco", "manumatic")]

Columns = dict[str, NDArray[Any]]


class Opening(NamedTuple):
    """What a log's first events say."""

    begin: float  # s
    drive: float | None  # when the drive began, which each of its segments repeats


class Log(NamedTuple):
    tables: Piece  # by the event's name
    cut: bool


def read_opening(path: Path) -> Opening | None:
    """None if the file holds no events."""
    for size in HEADS:
        data = Unpacked(path).head(size)
        bounds, broken = message_bounds(data)
        if broken or len(data) < size or len(bounds) > OPENING + 1:
            break
    events = Structs.roots(data, bounds[: 2 * OPENING], SCHEMA.Event.schema)
    events = events.where(events.present & (events.pointers == 1) & (events.data_words >= 2))
    times, initial = events["logMonoTime"] / 1e9, events.holds("initData")
    if not len(times):
        return None
    first = np.sort(times[~initial][:OPENING]) if not initial.all() else times
    begin = first[first >= first[len(first) // 2] - STRAY][0]
    return Opening(float(begin), float(times[initial][0]) if initial.any() else None)


def read_log(path: Path) -> Log:
    source, parts, count, size = Unpacked(path), defaultdict[str, list[Table]](list), 0, 0
    for events in _batches(source):
        count += len(events)
        for name, convert in CONVERTERS.items():
            parts[name].append(convert(events.where(events.holds(name) & events.present), name))
            size += parts[name][-1].nbytes
        if count > MAX_EVENTS or size > MAX_TABLE_BYTES:
            limits = f"{MAX_EVENTS:,} events or {MAX_TABLE_BYTES >> 20} MB of rows"
            raise InputError(f"{path} holds more than {limits}, the limit for a segment")
    return Log({name: by_time(np.concatenate(tables)) for name, tables in parts.items()}, source.cut)


def _batches(source: Unpacked) -> Iterator[Structs]:
    """At least one, even of an empty file."""
    waiting, total, ended = bytearray(), 0, False
    with closing(iter(source)) as chunks:
        while not ended:
            wanted = len(waiting) + BATCH
            while len(waiting) < wanted and (chunk := next(chunks, b"")):
                waiting += chunk
            data = bytes(waiting)
            bounds, broken = message_bounds(data)
            del waiting[: 8 * bounds[-1]]
            if (total := total + 8 * bounds[-1]) > MAX_BYTES:
                raise InputError(f"{source.path} unpacks to more than {MAX_BYTES >> 30} GB, the limit for a segment")
            ended = broken or len(data) < wanted
            yield Structs.roots(data, bounds, SCHEMA.Event.schema)
    source.cut |= bool(waiting)


def _can(events: Structs, name: str) -> Table:
    frames, event = events.items(name)
    data, length = frames.blobs("dat", CAN_BYTES)
    return can_table(events["logMonoTime"][event] / 1e9, frames["src"], frames["address"], length, data)


def _rows(columns: Callable[[Structs], Columns], events: Structs, name: str, schema: Any = None) -> Table:
    body = events.struct(name, schema)
    return table(events["logMonoTime"][body.present] / 1e9, **columns(body.where(body.present)))


def _car_state(state: Structs) -> Columns:
    cruise = state.struct("cruiseState")
    return {
        "speed": state["vEgo"],
        "steering_angle": np.radians(state["steeringAngleDeg"]),
        "can_valid": state["canValid"] & ~state["canTimeout"],
        "cruise_on": cruise["enabled"],
        "cruise_ready": cruise["available"],
        "braking": state["brakePressed"] | state["regenBraking"],
        "driver_push": state["steeringPressed"] * np.where(state["steeringTorque"] > 0, 1, -1),
        "steering_fault": state["steerFaultTemporary"] | state["steerFaultPermanent"],
        "in_drive": np.isin(state["gearShifter"], FORWARD_GEARS),
        "door_open": state["doorOpen"],
        "belt_off": state["seatbeltUnlatched"],
        "blinker": state["leftBlinker"].astype(int) - state["rightBlinker"],
        "blind_left": state["leftBlindspot"],
        "blind_right": state["rightBlindspot"],
    }


def _car_control(control: Structs) -> Columns:
    return {
        "engaged": control["enabled"] | control["latActive"],
        "curvature": 0.0 - control.struct("actuators")["curvature"],  # openpilot's is positive to the right
    }


def _alert(state: Structs) -> Columns:
    texts = {"what": state.texts("alertText1", MAX_TEXT), "action": state.texts("alertText2", MAX_TEXT)}
    return {**texts, "status": state["alertStatus"]}


def _encode_index(index: Structs) -> Columns:
    exposed = np.where(index["timestampEof"], index["timestampEof"], index["timestampSof"])
    return {"segment": index["segmentNum"], "index": index["segmentId"], "taken": exposed / 1e9}


def _calibration(calibration: Structs) -> Columns:
    return {
        "done": (calibration["calStatus"] == CALIBRATED) | (calibration["oldStatus"] == CALIBRATED),
        "angles": calibration.floats("rpyCalib", 3),
        "height": calibration.floats("height", 1)[:, 0],
    }


def _location(location: Structs) -> Columns:
    return {
        "latitude_deg": location["latitude"],
        "longitude_deg": location["longitude"],
        "altitude": location["altitude"],
        "speed": location["speed"],
        "fix": location["hasFix"] | (location["flags"] & 1 > 0),  # old logs have only the flag
    }


def _vector(field: str, sensor: Structs) -> Columns:
    """The chip's axes are up, left and backward."""
    values = sensor.struct(field).floats("v", 3)[:, ::-1] * (-1, 1, 1)
    return {"vector": np.where(sensor.holds(field)[:, None], values, np.nan)}


CONVERTERS: dict[str, Callable[[Structs, str], Table]] = {
    "can": _can,
    "sendcan": _can,
    "initData": partial(_rows, lambda start: {"device": start["deviceType"]}),
    "roadCameraState": partial(_rows, lambda camera: {"sensor": camera["sensor"]}),
    "carParams": partial(
        _rows, lambda params: {"name": params.texts("carFingerprint", MAX_TEXT)}, schema=structs.CarParams.schema
    ),
    "carState": partial(_rows, _car_state, schema=structs.CarState.schema),
    "carControl": partial(_rows, _car_control, schema=structs.CarControl.schema),
    "selfdriveState": partial(_rows, _alert),
    "controlsState": partial(_rows, _alert),
    "roadEncodeIdx": partial(_rows, _encode_index),
    "qRoadEncodeIdx": partial(_rows, _encode_index),
    "liveCalibration": partial(_rows, _calibration),
    "gpsLocation": partial(_rows, _location),
    "gpsLocationExternal": partial(_rows, _location),
    "accelerometer": partial(_rows, partial(_vector, "acceleration")),
    "gyroscope": partial(_rows, partial(_vector, "turnRate")),
}
