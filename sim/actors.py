"""Rigid bodies that move through a scene on recorded tracks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splatpilot.calib.arrays import Floats, between_columns
from splatpilot.calib.camera import rotation, transform
from splatpilot.sim.splats import Splats


@dataclass(frozen=True)
class Actors:
    bodies: Sequence[Splats]
    times: Floats  # [T], rising
    tracks: Floats  # [B, T, 6]: x, y, z, yaw, pitch, roll

    def none(self) -> "Actors":
        """The same span of time, with the road to ourselves."""
        return Actors([], self.times, self.tracks[:0])

    def poses(self, times: Floats) -> Floats:
        """[N, B, 4, 4] body-to-world matrices."""
        index = np.interp(times, self.times, np.arange(len(self.times)))
        states = between_columns(self.tracks, index).swapaxes(0, 1)
        return transform(rotation(states[..., 3], states[..., 4], states[..., 5]), states[..., :3])
