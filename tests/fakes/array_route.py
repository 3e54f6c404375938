"""A recording made of arrays, which hands them out in pieces of any length."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from splatpilot import Camera
from splatpilot.sim.sources.route import Route
from splatpilot.sim.sources.tables import table


def can_table(frames):
    """From (time, bus, address, bytes)."""
    time, bus, address, data = zip(*sorted(frames, key=lambda frame: frame[0]), strict=True)
    padded = [np.frombuffer(one.ljust(64, b"\0"), np.uint8) for one in data]
    lengths = np.uint8([len(one) for one in data])
    return table(time, bus=np.uint8(bus), address=np.uint32(address), length=lengths, data=padded)


class FlatShot(NamedTuple):
    time: float
    shade: int
    size: tuple[int, int] = (180, 320)

    def rgb(self):
        return np.full((*self.size, 3), self.shade, np.uint8)

    def grey(self, width, height):
        return cv2.resize(self.rgb()[..., 0], (width, height))


class ArrayRoute(Route):
    kind = "splatpilot"

    def __init__(self, piece_s=60.0, car=None, shade=90, **tables):
        self.path, self.car, self.tables, self.topics = Path("made"), car, tables, tuple(tables)
        self.seconds = max(float(rows["time"].max(initial=0)) for rows in tables.values())
        self.camera = Camera.from_fov(320, 180, 1.0) if "frame" in tables else None
        self._piece_s, self._shade = piece_s, shade

    def pieces(self, topics, start=0.0, stop=math.inf):
        for index in range(int(self.seconds / self._piece_s) + 2):
            span = max(start, index * self._piece_s), min(stop, (index + 1) * self._piece_s)
            yield {
                topic: self.tables[topic][slice(*np.searchsorted(self.tables[topic]["time"], span))] for topic in topics
            }

    def frames(self, start=0.0, stop=math.inf):
        times = self.tables["frame"]["time"].tolist() if self.camera else []
        return (FlatShot(time, self._shade) for time in times if start <= time < stop)


def drive_tables():
    """Ten seconds at 20 m/s. Engaged from 1 to 4 s, when the driver brakes, and from 5 to 8 s, when it gives up."""
    ticks, frames = np.arange(1000) / 100, np.arange(200) / 20

    def during(start, stop):
        return (start <= ticks) & (ticks < stop)

    states = [during(2, 2.5), during(7, 8), during(1, 4) | during(5, 7)]
    alarm = during(7, 9)
    ahead = np.linspace(0, 40, 9)
    numbers = dict.fromkeys(("curvature", "steer", "correction", "heading", "uncertainty"), 0.001)
    return {
        "frame": table(frames),
        "car_state": table(
            ticks,
            speed=20.0,
            steering_angle=np.sin(ticks) / 10,
            curvature=0.001,
            braking=during(4, 4.5),
            cruise_on=during(1, 4) | during(5, 8),
        ),
        "plan": table(
            frames + 0.02,
            frame_time=frames,
            **numbers,
            offset=np.sin(frames),
            path=[np.column_stack([ahead, ahead**2 / 2000])] * 200,
        ),
        "command": table(
            ticks + 0.001,
            assist=np.select(states, ["overridden", "handing_back", "engaged"], "ready"),
            alert_what=np.where(alarm, "The camera is covered", ""),
            alert_action=np.where(alarm, "Take the wheel now", ""),
            alert_level=np.where(alarm, "alarm", "none"),
        ),
        "can": can_table(
            [(time, 0, 0x25, bytes([0, tick % 200, 0, 0, 0, 0, 0, 0])) for tick, time in enumerate(ticks)]
        ),
        "bookmark": table([6.0]),
    }
