"""Rigid bodies that move through a scene on recorded tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from splatpilot.calib.arrays import Floats, Ints, between_columns
from splatpilot.calib.camera import rotation, transform
from splatpilot.sim.splats import Splats


class Role(IntEnum):
    VEHICLE = 0
    CYCLIST = 1
    PEDESTRIAN = 2
    OBSTACLE = 3  # only a box: its splats are among the scene's standing ones
    TRIM = 4  # only splats, such as brake lamps, which stay far underground while they are dark


@dataclass(frozen=True)
class Actors:
    bodies: Sequence[Splats]
    times: Floats  # [T], rising
    tracks: Floats  # [B, T, 6]: x, y, z, yaw, pitch, roll
    boxes: Floats  # [B, 2]: half the length and half the width, about each body's origin
    roles: Ints  # [B]

    @classmethod
    def of(cls, bodies: Sequence[Splats], times: Floats, tracks: Floats) -> Self:
        """Vehicles, each in the box that holds its splats."""
        boxes = np.array([np.abs(body.means[:, :2]).max(axis=0) for body in bodies], float).reshape(-1, 2)
        return cls(bodies, times, tracks, boxes, np.full(len(bodies), Role.VEHICLE))

    def none(self) -> "Actors":
        """The same span of time, with the road to ourselves."""
        return Actors.of([], self.times, self.tracks[:0])

    def states(self, times: Floats) -> Floats:
        """[N, B, 6], as `tracks`."""
        return between_columns(self.tracks, np.interp(times, self.times, np.arange(len(self.times)))).swapaxes(0, 1)

    def poses(self, times: Floats) -> Floats:
        """[N, B, 4, 4] body-to-world matrices."""
        states = self.states(times)
        return transform(rotation(states[..., 3], states[..., 4], states[..., 5]), states[..., :3])
