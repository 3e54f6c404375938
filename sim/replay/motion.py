"""What the recorded car did: its state, how it turned, and who steered it."""

import math

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.hardware.car import CarState
from splatpilot.runtime.correction import MIN_SPEED
from splatpilot.sim.logs.events import ACTIVE
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import columns, latest_before

MOTION_TOPICS = ("car_state", "pose", "imu", "gps", "command")
AHEAD_S, BEHIND_S = 2.0, 30.0  # kept around the time that was last asked for
FIT_S = 60.0  # read at least, so that a short span finds the same sensor offset as a long one
MAX_STEP = 0.5  # s between two rows, beyond which the turning in between is unknown
SMOOTHING_S = 0.3
LANE_CHANGE_S = 5.0  # after the blinker, which may end long before the manoeuvre
CHORD_S, MIN_FIT_S = 2.0, 15.0  # of the GPS track: for one bearing, and for an offset


class Motion:
    """Holds a minute or two of the route at a time, so the times that are asked for must not run backwards."""

    def __init__(self, route: Route, start: float, stop: float) -> None:
        margin = max(FIT_S - (min(stop, route.seconds) - start), 0.0) / 2
        topics = [topic for topic in MOTION_TOPICS if topic in route.topics]
        self._pieces = route.pieces(topics, max(start - margin, 0.0), stop + margin)
        self._tables: dict[str, Table] = {}
        self._until = -math.inf
        self._heading: Floats = np.zeros((2, 0))  # times, and angles that are positive to the left
        self.turning_from: str | None = None  # the sensor
        self._reach(start)

    def car(self, now: float) -> CarState:
        self._reach(now)
        if (rows := self._tables.get("car_state")) is None:
            return CarState(0.0)
        row = _newest(rows, now)
        known = {name: row[name].item() for name in CarState._fields if name in columns(rows)}
        return CarState(**known)._replace(speed=float(np.interp(now, rows["time"], rows["speed"])))

    def turned(self, since: float, now: float) -> float:
        """Radians to the left between two times, or NaN if that was not recorded."""
        self._reach(now)
        times, angles = self._heading
        first, last = np.searchsorted(times, [since, now])
        if first == 0 or last == len(times) or np.diff(times[first - 1 : last + 1]).max() > MAX_STEP * 1.01:
            return math.nan
        return float(np.interp(now, times, angles) - np.interp(since, times, angles))

    def curvature(self, now: float) -> float:
        metres = SMOOTHING_S * max(self.car(now).speed, MIN_SPEED)
        return self.turned(now - SMOOTHING_S / 2, now + SMOOTHING_S / 2) / metres

    def changing_lane(self, now: float) -> bool | None:
        """Whether the blinker is on or lately was. None if the route does not say."""
        self._reach(now)
        if (rows := self._tables.get("car_state")) is None or "blinker" not in columns(rows):
            return None
        first, last = np.searchsorted(rows["time"], [now - LANE_CHANGE_S, now], "right")
        return bool(rows["blinker"][first:last].any())

    def assisted(self, now: float) -> bool:
        """Whether the route says that an assist, ours or another, was steering."""
        self._reach(now)
        rows = self._tables.get("command")
        return rows is not None and "assist" in columns(rows) and str(_newest(rows, now)["assist"]) in ACTIVE

    def _reach(self, now: float) -> None:
        while self._until < now + AHEAD_S:
            if (piece := next(self._pieces, None)) is None:
                self._until = math.inf
                return
            for topic, rows in piece.items():
                if len(rows := rows[np.isfinite(rows["speed"])] if topic == "car_state" else rows):
                    old = self._tables.get(topic, rows[:0])
                    kept = max(int(np.searchsorted(old["time"], now - BEHIND_S)) - 1, 0)
                    self._tables[topic] = np.concatenate([old[kept:], rows])
                    self._until = max(self._until, rows["time"][-1])
            self.turning_from, self._heading = _heading(self._tables)


def _newest(rows: Table, now: float) -> np.void:
    row: np.void = rows[max(int(latest_before(rows, now)), 0)]
    return row


def _heading(tables: dict[str, Table]) -> tuple[str | None, Floats]:
    """From the best sensor that was logged often enough. A gyro or a steering angle has an offset; GPS removes it."""
    dense = {
        name: rows for name, rows in tables.items() if len(rows) > 1 and np.median(np.diff(rows["time"])) < MAX_STEP
    }
    if (rows := dense.get("pose")) is not None:
        ahead = rows["matrix"][:, :3, 2]
        return "poses", _extended(rows["time"], np.unwrap(np.arctan2(ahead[:, 1], ahead[:, 0])))
    if (rows := dense.get("imu")) is not None and "turn_rate" in columns(rows):
        sensor, rate, per_offset = "gyro", rows["turn_rate"][:, 2], np.ones(len(rows))
    elif (rows := dense.get("car_state")) is not None and "curvature" in columns(rows):
        sensor, rate, per_offset = "steering angle", rows["curvature"] * rows["speed"], rows["speed"]
    else:
        return None, np.zeros((2, 0))
    times, rate, per_offset = (column[np.isfinite(rate)] for column in (rows["time"], rate, per_offset))
    if len(times) < 2:
        return None, np.zeros((2, 0))
    angles, drift = _integral(times, rate), _integral(times, per_offset)
    if "gps" in tables and (offset := _offset(times, angles, drift, tables["gps"])) is not None:
        sensor, angles = f"{sensor} and GPS", angles - offset * drift
    return sensor, _extended(times, angles)


def _integral(times: Floats, rates: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(np.diff(times) * (rates[1:] + rates[:-1]) / 2)])


def _extended(times: Floats, angles: Floats) -> Floats:
    """Carried on for a moment at both ends, as a route's first and last pictures may lie outside its rows."""
    early, late = (np.polyfit(times[end] - times[end].mean(), angles[end], 1)[0] for end in (slice(4), slice(-4, None)))
    return np.array(
        [
            [times[0] - MAX_STEP, *times, times[-1] + MAX_STEP],
            [angles[0] - early * MAX_STEP, *angles, angles[-1] + late * MAX_STEP],
        ]
    )


def _offset(times: Floats, angles: Floats, drift: Floats, gps: Table) -> float | None:
    """How much of `drift` the angles gain on the bearing of the GPS track. None if the track is too short to tell."""
    at = np.arange(max(gps["time"][0], times[0]), min(gps["time"][-1], times[-1]), CHORD_S)
    north, east = (np.interp(at, gps["time"], gps[name]) * 111_200 for name in ("latitude_deg", "longitude_deg"))
    chords = np.diff(east) * math.cos(math.radians(gps["latitude_deg"][0])) + 1j * np.diff(north)
    moving = (np.abs(chords) > MIN_SPEED * CHORD_S) & (np.diff(np.searchsorted(gps["time"], at)) > 0)
    if moving.sum() * CHORD_S < MIN_FIT_S:
        return None
    middles = at[1:][moving] - CHORD_S / 2
    gained = np.unwrap(np.interp(middles, times, angles) - np.angle(chords[moving]))
    drifted, gaps = np.interp(middles, times, drift), np.searchsorted(times[1:][np.diff(times) > MAX_STEP], middles)
    # The median of the slopes between pairs shrugs off a jump in the track.
    first, second = np.nonzero((drifted[:, None] < drifted) & (gaps[:, None] == gaps))
    slopes = (gained[second] - gained[first]) / (drifted[second] - drifted[first])
    return float(np.median(slopes)) if len(slopes) else None
