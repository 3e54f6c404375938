"""Whether our car touches another road user's box, or standing splats."""

import math
from typing import NamedTuple

import numba
import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.sim.actors import Role
from splatpilot.sim.boxes import HALF_WIDTH, NOSE, TAIL, clearance, our_box, seen_from
from splatpilot.sim.scene import Scene
from splatpilot.sim.splats import Splats

SILL, ROOF = 0.35, 1.5  # m above the road
REACH = 3.5  # m within which a splat could touch
SOLID = 0.5  # the summed opacity of the splats that are centred in our car, from which it has hit something


class Contact(NamedTuple):
    moving: bool  # another road user
    side: int  # for a road user -1 if it ran into us from behind; for standing splats -1 if on the right; else 1


class Collisions:
    def __init__(self, scene: Scene) -> None:
        actors, solid = scene.actors, Splats.join([part.splats for part in scene.parts if part.solid])
        moving = actors.roles < Role.OBSTACLE
        self._times, self._tracks, self._boxes = actors.times, actors.tracks[moving], actors.boxes[moving]
        self._splats = np.column_stack([solid.means, solid.opacities])
        self._splats = self._splats[np.argsort(self._splats[:, 0])]
        self._xs = self._splats[:, 0].copy()

    def touching(self, pose: Floats, time: float, margin: float = 0.0) -> Contact | None:
        """For a car at this [4, 4] vehicle-to-world pose. For road users, its nose is `margin` metres longer."""
        if side := _road_user(self._times, self._tracks, self._boxes, pose, time, float(margin)):
            return Contact(True, side)
        side = _standing(self._xs, self._splats, pose)
        return Contact(False, side) if side else None


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _road_user(times: Floats, tracks: Floats, boxes: Floats, pose: Floats, time: float, margin: float) -> int:
    x, y = pose[0, 3] + margin / 2 * pose[0, 0], pose[1, 3] + margin / 2 * pose[1, 0]
    x, y, yaw, length, width = our_box(x, y, math.atan2(pose[1, 0], pose[0, 0]))
    ours = x, y, yaw, length + margin / 2, width
    after = min(max(int(np.searchsorted(times, time)), 1), len(times) - 1)
    share = min(max((time - times[after - 1]) / (times[after] - times[after - 1]), 0.0), 1.0)
    for n in range(len(boxes)):
        state = tracks[n, after - 1] + share * (tracks[n, after] - tracks[n, after - 1])
        theirs = state[0], state[1], state[3], boxes[n, 0], boxes[n, 1]
        if clearance(ours, theirs) < 0:
            return -1 if seen_from(ours, theirs)[0] < 0 and math.cos(theirs[2] - ours[2]) > 0.5 else 1
    return 0


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _standing(xs: Floats, splats: Floats, pose: Floats) -> int:
    opacity = leftness = 0.0
    for n in range(np.searchsorted(xs, pose[0, 3] - REACH), np.searchsorted(xs, pose[0, 3] + REACH)):
        dx, dy, dz = splats[n, 0] - pose[0, 3], splats[n, 1] - pose[1, 3], splats[n, 2] - pose[2, 3]
        ahead = dx * pose[0, 0] + dy * pose[1, 0] + dz * pose[2, 0]
        left = dx * pose[0, 1] + dy * pose[1, 1] + dz * pose[2, 1]
        up = dx * pose[0, 2] + dy * pose[1, 2] + dz * pose[2, 2]
        if -TAIL < ahead < NOSE and abs(left) < HALF_WIDTH and SILL < up < ROOF:
            opacity, leftness = opacity + splats[n, 3], leftness + left * splats[n, 3]
    return 0 if opacity < SOLID else 1 if leftness > 0 else -1
