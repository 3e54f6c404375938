"""Stage 1's labels, laid out on the bird's-eye view's polar grid: rays across the picture, and rings along them."""

import math

import numba
import numpy as np

from splatpilot.calib.arrays import Floats, Mask
from splatpilot.sim.actors import Role
from splatpilot.sim.scene import MAP_FEATURES, Scene
from splatpilot.sim.view import VIEW

RAYS, MAP_RAYS = VIEW.width // 4, VIEW.width // 8
RING_EDGES = np.geomspace(6.0, 80.0, 9)  # m ahead
RINGS = len(RING_EDGES) - 1
RAY_EDGES = VIEW.slope_at(np.linspace(0, VIEW.width, RAYS + 1))
FURTHEST = 100.0  # m
GLANCE = 0.1  # s over which speeds are measured

# Of the first road user that a ray meets. `aside` is from the human's path, and NaN where the route leaves the lane.
# Speeds are along and across that path, or else our car. `rays` counts those that meet the same one.
AGENT_LABELS = ("role", "ahead", "aside", "forward", "sideways", "acceleration", "facing", "rays")
NOBODY = -1.0


def agent_labels(scene: Scene, poses: Floats, times: Floats, s: Floats, seen: Mask) -> Floats:
    """[N, RAYS, AGENT_LABELS] for a car at `poses`, `s` along the path, whose camera covers the `seen` rays."""
    actors, path = scene.actors, scene.path
    real = actors.roles != Role.TRIM
    before, now, after = (actors.states(times + step)[:, real] for step in (-GLANCE, 0, GLANCE))
    velocity, earlier = (after - now)[..., :2] / GLANCE, (now - before)[..., :2] / GLANCE
    acceleration = (np.linalg.norm(velocity, axis=-1) - np.linalg.norm(earlier, axis=-1)) / GLANCE
    fixed = np.broadcast_to(np.column_stack([actors.boxes, actors.roles])[real], (*acceleration.shape, 3))
    agents = np.ascontiguousarray(np.dstack([now[..., [0, 1, 3]], fixed, velocity, acceleration]))
    line = np.column_stack([path.waypoints.x, path.waypoints.y, path.waypoints.heading])
    last_change = max((at for at, _ in path.route), default=-np.inf)
    first = np.where(s > last_change, np.searchsorted(path.s, s), -1)
    return np.asarray(_cast_rays(_planar(poses), agents, line, first, RAY_EDGES, seen))


def map_labels(scene: Scene, poses: Floats) -> Mask:
    """[N, RINGS, MAP_RAYS, MAP_FEATURES]: which cells each kind of line runs through."""
    return np.asarray(_mark_cells(_planar(poses), scene.map_points, RAY_EDGES[:: RAYS // MAP_RAYS].copy(), RING_EDGES))


def _planar(poses: Floats) -> Floats:
    return np.column_stack([poses[:, 0, 3], poses[:, 1, 3], np.arctan2(poses[:, 1, 0], poses[:, 0, 0])])


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _turned(x: float, y: float, angle: float) -> tuple[float, float]:
    """A vector, in axes that are turned by `angle`."""
    return x * math.cos(angle) + y * math.sin(angle), y * math.cos(angle) - x * math.sin(angle)


@numba.njit(cache=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _cast_rays(poses: Floats, agents: Floats, line: Floats, first: Floats, edges: Floats, seen: Mask) -> Floats:
    labels = np.zeros((len(poses), RAYS, len(AGENT_LABELS)), np.float32)
    labels[:, :, 0], labels[:, :, 1] = NOBODY, FURTHEST
    for n, (x, y, yaw) in enumerate(poses):
        met = np.full(RAYS, -1)
        for number, (ax, ay, facing, length, width, role, vx, vy, acceleration) in enumerate(agents[n]):
            ahead, left = _turned(ax - x, ay - y, yaw)
            low, high = math.inf, -math.inf
            for along, across in ((length, width), (length, -width), (-length, width), (-length, -width)):
                dx, dy = _turned(along, across, yaw - facing)
                slope = -(left + dy) / max(ahead + dx, 0.3)
                low, high = min(low, slope), max(high, slope)
            origin = _turned(x - ax, y - ay, facing)
            for ray in range(RAYS):
                start, end = max(low, edges[ray]), min(high, edges[ray + 1])
                if not seen[ray] or end - start < 0.35 * min(high - low, edges[ray + 1] - edges[ray]):
                    continue
                slope = (start + end) / 2
                along, across = _turned(1.0, -slope, facing - yaw)
                hit = max(
                    (-math.copysign(length, along) - origin[0]) / along,
                    (-math.copysign(width, across) - origin[1]) / across,
                )
                if 1 < hit < labels[n, ray, 1]:
                    dx, dy = _turned(hit, -slope * hit, -yaw)
                    aside, heading = _beside(line, first[n], x + dx, y + dy) if first[n] >= 0 else (math.nan, yaw)
                    forward, sideways = _turned(vx, vy, heading)
                    labels[n, ray, :7] = role, hit, aside, forward, sideways, acceleration, math.cos(facing - heading)
                    met[ray] = number
        for ray in range(RAYS):
            labels[n, ray, 7] = (met == met[ray]).sum()
    return labels


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _beside(line: Floats, point: int, x: float, y: float) -> tuple[float, float]:
    """How far left of a line with points about half a metre apart a place is, and the line's heading there."""
    for _ in range(5):
        along, across = _turned(x - line[point, 0], y - line[point, 1], line[point, 2])
        point = min(max(point + round(2 * along), 0), len(line) - 1)
    return across, line[point, 2]


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _mark_cells(poses: Floats, points: Floats, rays: Floats, rings: Floats) -> Mask:
    cells = np.zeros((len(poses), RINGS, MAP_RAYS, len(MAP_FEATURES)), np.bool_)
    for n, (x, y, yaw) in enumerate(poses):
        for px, py, feature in points:
            ahead, left = _turned(px - x, py - y, yaw)
            if rings[0] < ahead < rings[-1] and rays[0] < -left / ahead < rays[-1]:
                ring, ray = np.searchsorted(rings, ahead) - 1, np.searchsorted(rays, -left / ahead) - 1
                cells[n, ring, ray, int(feature)] = True
    return cells
