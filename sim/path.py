"""The path that a human drove through a scene, by distance along it."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from splatpilot.calib.arrays import Floats, between_columns
from splatpilot.calib.camera import rotation, transform

SEARCH_M = 15.0  # how far `locate` looks from its first guess


class Waypoint(NamedTuple):
    """The human's state at one distance, or at an array of them. World z is up; angles follow ISO 8855."""

    time: Floats
    x: Floats
    y: Floats
    z: Floats
    heading: Floats  # unwrapped
    curvature: Floats
    speed: Floats
    pitch: Floats
    roll: Floats

    def pose(self, offset: ArrayLike = 0.0, heading_error: ArrayLike = 0.0) -> Floats:
        """[..., 4, 4] vehicle-to-world matrices for a car `offset` m to the left, turned `heading_error` left."""
        on_path = rotation(self.heading, self.pitch, self.roll)
        position = np.stack([self.x, self.y, self.z], axis=-1) + np.asarray(offset)[..., None] * on_path[..., 1]
        return transform(on_path @ rotation(heading_error), position)


class Timing(NamedTuple):
    """The drive at rising times. Waypoints alone cannot say how long a car stood."""

    time: Floats
    s: Floats
    speed: Floats


class HumanPath:
    """Waypoints at rising distances `s`. The drive starts at s = 0 and time 0, and the path reaches a little behind.

    `route` lists the distances at which the route command changes, each with the new command. It starts as follow.
    """

    def __init__(
        self, s: Floats, waypoints: Waypoint, timing: Timing | None = None, route: Sequence[tuple[float, str]] = ()
    ) -> None:
        self.s, self.waypoints, self.route = s, waypoints, tuple(route)
        self.timing = timing or Timing(waypoints.time, s, waypoints.speed)
        self._table = np.array(waypoints)
        self._index = np.arange(len(s), dtype=float)

    def at(self, s: ArrayLike) -> Waypoint:
        return Waypoint(*between_columns(self._table, np.interp(np.asarray(s, float), self.s, self._index)))

    def distance_at(self, time: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(time, float), self.timing.time, self.timing.s))

    def speed_at(self, time: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(time, float), self.timing.time, self.timing.speed))

    def command_at(self, s: float) -> str:
        passed = bisect_right(self.route, s, key=lambda change: change[0])
        return self.route[passed - 1][1] if passed else "follow"

    def locate(self, x: float, y: float, near: float) -> tuple[float, float]:
        """The distance along the path that is nearest to a point, and how far left of the path the point is."""
        path = self.waypoints
        start, stop = np.searchsorted(self.s, (near - SEARCH_M, near + SEARCH_M))
        start = min(start, len(self.s) - 1)
        nearest = start + np.hypot(path.x[start : stop + 1] - x, path.y[start : stop + 1] - y).argmin()
        relative = complex(x - path.x[nearest], y - path.y[nearest]) * np.exp(-1j * path.heading[nearest])
        along = relative.real / (1 - path.curvature[nearest] * relative.imag)
        return float(self.s[nearest] + along), float(relative.imag - path.curvature[nearest] * along**2 / 2)

    def pose(self, s: ArrayLike, offset: ArrayLike = 0.0, heading_error: ArrayLike = 0.0) -> Floats:
        """As `Waypoint.pose`, at `s`."""
        s, offset, heading_error = np.broadcast_arrays(np.asarray(s), np.asarray(offset), np.asarray(heading_error))
        return self.at(s).pose(offset, heading_error)

    def displacement(self, s: Floats, ahead: Floats) -> Floats:
        """How far left of its tangent at `s` the path lies, `ahead` metres further on."""
        here, there = self.at(s), self.at(s + ahead)
        return np.asarray((there.y - here.y) * np.cos(here.heading) - (there.x - here.x) * np.sin(here.heading))

    def gap(self, other: "HumanPath", s: ArrayLike) -> Floats:
        """How far left of this path another lies at `s`. Their waypoints must be abreast, one for one."""
        ours, theirs = self.waypoints, other.waypoints
        left = (theirs.y - ours.y) * np.cos(ours.heading) - (theirs.x - ours.x) * np.sin(ours.heading)
        return np.asarray(np.interp(np.asarray(s, float), self.s, left))
