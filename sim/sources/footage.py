"""A video whose frames are timed by a log."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.hardware.video import VideoReader
from splatpilot.sim.sources.route import Shot


class Footage(NamedTuple):
    path: Path
    stored: Floats  # each frame's time by the file
    times: Floats  # and by the log, which may stop short

    def since(self, origin: float) -> Self:
        return self._replace(times=np.round(self.times - origin, 9))

    def frames(self, camera: Camera, start: float, stop: float) -> Iterator[Shot]:
        first, last = np.searchsorted(self.times, [max(start, 0.0), stop])
        if first >= last:
            return
        with VideoReader(self.path) as video:
            for frame in video.frames(float(self.stored[first])):
                if (index := np.searchsorted(self.stored, frame.time - 1e-5)) >= last:
                    return
                yield frame.shown(float(self.times[index]), camera.width, camera.height)
