"""The records of KITTI's GPS and IMU unit."""

import math
from pathlib import Path

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import rotation, transform
from splatpilot.sim.sources.files import listing, read_lines
from splatpilot.sim.sources.images import read_times, rows_of
from splatpilot.sim.sources.kitti.calibration import read_numbers
from splatpilot.sim.sources.poses import curvature_of
from splatpilot.sim.sources.tables import Piece, interpolate, table

EARTH_RADIUS = 6_378_137.0  # m, as in KITTI's own tools
OXTS_COLUMNS = 30
LATITUDE, LONGITUDE, ALTITUDE, ROLL, PITCH, YAW, FORWARD_SPEED, YAW_RATE = 0, 1, 2, 3, 4, 5, 8, 22
ACCELERATION, TURN_RATE = slice(11, 14), slice(17, 20)


def read_oxts(drive: Path) -> tuple[Floats, Floats]:
    """Their times, and their numbers."""
    for folder in listing(drive):
        files = [file for file in listing(folder / "data") if file.suffix == ".txt"]
        if files and (listed := folder / "timestamps.txt").is_file() and "velo" not in folder.name:
            times = read_times(listed)
            records = [read_numbers([" ".join(read_lines(file))], OXTS_COLUMNS, str(file))[0] for file in files]
            return times[rows_of(files, len(times), listed)], np.array(records)
    return np.zeros(0), np.zeros((0, OXTS_COLUMNS))


def oxts_tables(times: Floats, oxts: Floats) -> Piece:
    if not len(oxts):
        return {}
    times = np.where(np.arange(len(times)) == np.searchsorted(times, 0.0) - 1, 0.0, times)  # holds at the first frame
    speed = oxts[:, FORWARD_SPEED]
    place = {"latitude_deg": oxts[:, LATITUDE], "longitude_deg": oxts[:, LONGITUDE], "altitude": oxts[:, ALTITUDE]}
    return {
        "car_state": table(times, speed=speed, curvature=curvature_of(oxts[:, YAW_RATE], speed)),
        "imu": table(times, acceleration=oxts[:, ACCELERATION], turn_rate=oxts[:, TURN_RATE]),
        "gps": table(times, **place, speed=np.abs(speed)),
    }


def imu_poses(times: Floats, oxts_times: Floats, oxts: Floats) -> Floats:
    """In a frame with x east, y north and z up. The first and the last frame may lie just outside the records."""
    north, east = np.radians(oxts[:, [LATITUDE, LONGITUDE]] - oxts[0, [LATITUDE, LONGITUDE]]).T * EARTH_RADIUS
    east *= math.cos(math.radians(oxts[0, LATITUDE]))
    path = np.column_stack([east, north, oxts[:, ALTITUDE], np.unwrap(oxts[:, YAW]), oxts[:, PITCH], oxts[:, ROLL]])
    if len(path) > 1:
        oxts_times, path = (
            np.pad(rows.T, [(0, 0)] * (rows.ndim - 1) + [(1, 1)], "reflect", reflect_type="odd").T
            for rows in (oxts_times, path)
        )
    moved = interpolate(times, oxts_times, path)
    return transform(rotation(*moved[:, 3:].T), moved[:, :3])
