"""The lens, mount and frame times of a comma device's road camera."""

from dataclasses import replace

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.sim.sources.route import Table
from splatpilot.sim.sources.tables import Piece

PERIOD = 0.05  # s
MAX_ANGLE = 0.5  # rad: openpilot refuses far smaller ones
HEIGHTS = (0.3, 4.0)  # m

EON = Camera(1164, 874, 910, 910, 582, 437)
THREE = Camera(1928, 1208, 2648, 2648, 964, 604)
FOUR = Camera(1344, 760, 1141.5, 1141.5, 672, 380)
BY_SIZE = {(lens.width, lens.height): lens for lens in (EON, THREE, FOUR)}
BY_SENSOR = {1: THREE, 2: THREE, 3: FOUR}  # AR0231, OX03C10, OS04C10
BY_DEVICE = {1: EON, 4: THREE, 5: THREE, 6: THREE, 7: FOUR}  # neo, tici, pc, tizi, mici


def lens_of(width: int, height: int, events: Piece) -> Camera | None:
    """For pictures of this size, which may be scaled down. One kind of device has had several sensors."""
    candidates = [
        BY_SIZE.get((width, height)),
        *(BY_SENSOR.get(sensor) for sensor in events["roadCameraState"]["sensor"][:1]),
        *(BY_DEVICE.get(device) for device in events["initData"]["device"][:1]),
    ]
    return next((lens.resized(width, height) for lens in candidates if lens), None)


def mounted(lens: Camera, calibrations: Table) -> Camera | None:
    """By the last finished calibration, if there is one."""
    done = calibrations[calibrations["done"] & (np.abs(calibrations["angles"]) < MAX_ANGLE).all(axis=1)]
    if not len(done):
        return None
    (roll, pitch, yaw), height = done[-1]["angles"], done[-1]["height"]
    height = height if HEIGHTS[0] < height < HEIGHTS[1] else lens.height_m
    return replace(lens, roll=-roll, pitch=pitch, yaw=yaw, height_m=height)


def logged_frames(entries: Table) -> Table:
    """One entry for each frame that a segment's log places in the segment's own video, in that video's order."""
    entries = entries[entries["taken"] > 0]
    if len(entries):
        segments, counts = np.unique(entries["segment"], return_counts=True)
        entries = entries[entries["segment"] == segments[counts.argmax()]]
    return entries[np.unique(entries["index"], return_index=True)[1]]


def frame_times(count: int, logged: Table) -> Floats:
    """A frame that the log leaves out falls evenly between its neighbours."""
    index, known = np.arange(count), logged["index"].astype(int)
    beyond = index - np.clip(index, known[0], known[-1])
    return np.asarray(np.interp(index, known, logged["taken"]) + PERIOD * beyond)
