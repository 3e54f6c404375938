"""The speed, and perhaps the position, of a car whose pictures come with no log."""

import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.errors import InputError
from splatpilot.sim.sources.canlogs.formats import is_can_log
from splatpilot.sim.sources.files import listing
from splatpilot.sim.sources.gpx import read_gpx
from splatpilot.sim.sources.poses import EARTH_RADIUS
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.speed_csv import Samples, read_speed_csv
from splatpilot.sim.sources.tables import Piece, between, since, table

HZ = 20  # of the rows handed out, however few the file has
REACH = 2.0  # s for which the first and the last speed hold outside the file's span
MAX_SPEED = 120.0  # m/s
SUFFIXES = (".csv", ".tsv", ".gpx")  # the first wins

log = logging.getLogger(__name__)


class Track(NamedTuple):
    speeds: Table
    places: Table | None
    seconds: float  # of the pictures

    @property
    def topics(self) -> tuple[str, ...]:
        return ("car_state",) if self.places is None else ("car_state", "gps")

    def piece(self, start: float, stop: float) -> Piece:
        known = self.speeds["time"]
        ticks = np.arange(math.floor(start * HZ), math.ceil(min(stop, self.seconds) * HZ) + 1)
        times = np.unique(np.minimum(ticks / HZ, self.seconds))
        times = times[(times >= known[0] - REACH) & (times <= known[-1] + REACH)]
        tables = {"car_state": table(times, speed=np.interp(times, known, self.speeds["speed"]))}
        if self.places is not None:
            tables["gps"] = between(self.places, 0.0, self.seconds + REACH).copy()
        return {topic: between(rows, start, stop) for topic, rows in tables.items()}


def track_for(path: Path) -> Path | None:
    """The file named like a video or a folder of pictures, or else a `speed.csv` that can belong to no other."""
    entries = listing(path.parent)
    candidates = [entry for entry in entries if entry.stem.casefold() in (path.stem.casefold(), path.name.casefold())]
    if path.is_dir() or sum(entry.suffix.lower() == path.suffix.lower() for entry in entries) == 1:
        entries = listing(path) if path.is_dir() else entries
        candidates += [entry for entry in entries if entry.stem.casefold() in ("speed", "track")]
    files = (file for suffix in SUFFIXES for file in candidates if file.suffix.lower() == suffix)
    return next((file for file in files if file.is_file() and not is_can_log(file)), None)


def read_track(file: Path | None, speed: float | None, seconds: float, created: float | None = None) -> Track | None:
    """A steady `speed` that the user gave comes before the file. `created` is when the pictures say they began."""
    if speed is not None:
        return Track(table([0.0, seconds], speed=[speed, speed]), None, seconds)
    if file is None:
        return None
    samples = read_gpx(file) if file.suffix.lower() == ".gpx" else read_speed_csv(file, seconds)
    rows = since(_origin(file, samples, seconds, created), samples.rows)
    placed = rows[np.isfinite(rows["latitude_deg"]) & np.isfinite(rows["longitude_deg"])]
    if (np.abs(placed["latitude_deg"]) > 90).any() or (np.abs(placed["longitude_deg"]) > 360).any():
        raise InputError(f"{file} has a latitude or longitude that is not in degrees")
    measured = rows[np.isfinite(rows["speed"])]
    speeds = _averaged(measured["time"], measured["speed"]) if 2 * len(measured) > len(placed) else _travelled(placed)
    if not len(speeds):
        raise InputError(f"{file} holds no speed, nor two timed positions")
    if (fastest := speeds[np.abs(speeds["speed"]).argmax()])["speed"] ** 2 > MAX_SPEED**2:
        raise InputError(f"{file} gives {3.6 * fastest['speed']:.0f} km/h at {fastest['time']:g} s, which no car does")
    placed["speed"] = np.interp(placed["time"], speeds["time"], speeds["speed"])
    return Track(speeds, placed if len(placed) else None, seconds)


def _origin(file: Path, samples: Samples, seconds: float, created: float | None) -> float:
    """The time of the first picture on the file's clock."""
    if not len(samples.rows):
        raise InputError(f"{file} holds no timed speed or position")
    first, last = samples.rows["time"][[0, -1]]
    if first < seconds and last >= 0:
        return 0.0
    if samples.universal and created is not None and first - REACH <= created < last:
        return created
    if last - first > 1.1 * seconds + REACH:
        log.warning("%s lasts longer than its pictures; its first row is taken to be at the first picture", file)
    return float(first)


def _averaged(times: Floats, speeds: Floats) -> Table:
    distinct, index = np.unique(times, return_inverse=True)
    return table(distinct, speed=np.bincount(index, speeds) / np.bincount(index))


def _travelled(places: Table) -> Table:
    """The mean speed from each position to the next, at the time between them."""
    places = places[np.unique(places["time"], return_index=True)[1]]
    times, latitude = places["time"], np.radians(places["latitude_deg"])
    east = np.diff(np.unwrap(np.radians(places["longitude_deg"]))) * np.cos(latitude[1:])
    speeds = EARTH_RADIUS * np.hypot(east, np.diff(latitude)) / np.diff(times)
    return table(
        np.r_[times[:-1][:1], (times[1:] + times[:-1]) / 2, times[1:][-1:]],
        speed=np.r_[speeds[:1], speeds, speeds[-1:]],
    )
