"""Our topics from openpilot's events."""

import re

import numpy as np

from splatpilot.runtime.messages import Assist, Level
from splatpilot.sim.sources.cars import curvature_column
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import Piece, interpolate, latest, table

LEVELS = np.array([Level.notice, Level.warning, Level.alarm], str)  # by openpilot's alertStatus
PROGRESS = re.compile(r": \d+%$")  # which would make a hundred alerts of one


def topics_of(events: Piece, platform: str | None) -> Piece:
    return {
        "can": events["can"],
        "sendcan": events["sendcan"],
        "car_state": _car_state(events["carState"], platform),
        "command": _command(events),
        "imu": _imu(events["accelerometer"], events["gyroscope"]),
        "gps": _gps(max(events["gpsLocationExternal"], events["gpsLocation"], key=len)),
    }


def _without(rows: Table, column: str) -> dict[str, Table]:
    return {name: rows[name] for name in rows.dtype.names or () if name != column}


def _car_state(states: Table, platform: str | None) -> Table:
    curvature = curvature_column(platform, states["steering_angle"], states["speed"])
    return table(**_without(states, "cruise_ready"), **curvature)


def _command(events: Piece) -> Table:
    control = events["carControl"]
    state = latest(events["carState"], control["time"])
    alert = latest(events["selfdriveState" if len(events["selfdriveState"]) else "controlsState"], control["time"])
    assist = np.select(
        [control["engaged"] & (state["driver_push"] != 0), control["engaged"], state["cruise_ready"]],
        [Assist.overridden.value, Assist.engaged.value, Assist.ready.value],
        Assist.off.value,
    )
    texts, index = np.unique(alert["what"], return_inverse=True)
    return table(
        control["time"],
        assist=assist,
        alert_what=np.array([PROGRESS.sub("", text) for text in texts], texts.dtype)[index],
        alert_action=alert["action"],
        alert_level=np.where(alert["what"] == "", Level.none.value, LEVELS.take(alert["status"], mode="clip")),
        curvature=control["curvature"],
    )


def _imu(accelerometer: Table, gyroscope: Table) -> Table:
    felt, turned = (rows[np.isfinite(rows["vector"]).all(axis=1)] for rows in (accelerometer, gyroscope))
    times = (felt if len(felt) else turned)["time"]
    return table(
        times,
        acceleration=interpolate(times, felt["time"], felt["vector"]),
        turn_rate=interpolate(times, turned["time"], turned["vector"]),
    )


def _gps(locations: Table) -> Table:
    return table(**_without(locations[locations["fix"]], "fix"))
