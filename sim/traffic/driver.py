"""The human who demonstrates a traffic scene: they choose the speed along a route.

They know only what was in sight REACTION seconds ago, expect it to go on as it was, and never brake harder than
FIRMEST. So a scene that they get through hides no hazard from a driver who is as quick and brakes harder.
"""

import math

import numba
import numpy as np

from splatpilot.calib.arrays import Floats
from splatpilot.sim.boxes import Box, clearance, our_box, seen_from
from splatpilot.sim.path import Timing
from splatpilot.sim.traffic.cast import FIRST_TICK, TICK, TIMES, travelled
from splatpilot.sim.traffic.routes import Route

REACTION = 0.5  # s
HALF_SIGHT, SIGHT_M = math.radians(45), 110.0
MEMORY = 1.0  # s for which something that is lost from sight still counts
BRISKEST, USUAL_BRAKING, FIRMEST = 1.5, 2.0, 4.0  # m/s^2
MAX_JERK, PEDAL_LAG = 5.0, 0.15  # m/s^3, s
STANDING_GAP, HEADWAY = 2.5, 0.9  # m, s
NEARER_M = 1.5  # that they wait to the track of a car than they would stand behind one
BERTH, CROSSING_BERTH = 0.3, 0.6  # m aside, within which something is in the way
VEERING_S, MAX_VEER = 1.8, 2.2  # s and m for which a sideways move is expected to go on
AFTER_S, BEFORE_S = 0.6, 2.5  # that they leave after something has crossed, and before it comes
SAFE_M = 0.25  # of clearance, without which a scene is thrown away

kernel = numba.njit(cache=True, fastmath=True)


def demonstrate(route: Route, speed: float, cruise: float, boxes: Floats) -> Timing | None:
    """The drive from `speed` among the [T, B, 5] boxes, or None if it comes too near to any."""
    points = np.column_stack([route.s, route.t, route.yaw, route.distance, route.speed_limits(cruise)])
    speeds, nearest = _drive(points, speed, boxes)
    return Timing(TIMES, travelled(speeds), speeds) if nearest > SAFE_M else None


@kernel  # type: ignore[untyped-decorator]
def _drive(points: Floats, speed: float, boxes: Floats) -> tuple[Floats, float]:
    speeds, last_seen = np.full(len(TIMES), speed), np.full(boxes.shape[1], -1e9)
    distances, late = points[:, 3].copy(), round(REACTION / TICK)
    places = speed * TIMES
    acceleration, nearest = 0.0, 1e9
    for tick in range(FIRST_TICK, len(TIMES) - 1):
        here, speed = places[tick], speeds[tick]
        point = min(np.searchsorted(distances, here), len(points) - 1)
        eye = points[min(np.searchsorted(distances, places[tick - late]), len(points) - 1)]
        limit = points[min(np.searchsorted(distances, here + 0.8 * speed), len(points) - 1), 4]
        wanted = min(BRISKEST * (1 - (speed / limit) ** 4), 2 * (limit - speed))
        for agent in range(boxes.shape[1]):
            ours = our_box(points[point, 0], points[point, 1], points[point, 2])
            nearest = min(nearest, clearance(ours, _box(boxes[tick, agent])))
            if _in_sight(eye, boxes[tick - late], agent):
                last_seen[agent] = TIMES[tick]
            if TIMES[tick] - last_seen[agent] <= MEMORY:
                gap, pace, slowing = _in_the_way(points[point:], here, speed, boxes[: tick - late + 1, agent])
                wanted = min(wanted, _following(speed, gap, pace, slowing))
        change = (max(wanted, -FIRMEST) - acceleration) * (1 - math.exp(-TICK / PEDAL_LAG))
        acceleration = max(acceleration + min(max(change, -MAX_JERK * TICK), MAX_JERK * TICK), -speed / 0.4)
        speeds[tick + 1] = speed + acceleration * TICK
        places[tick + 1] = here + (speed + speeds[tick + 1]) * TICK / 2
    return speeds, nearest


@kernel  # type: ignore[untyped-decorator]
def _box(row: Floats) -> Box:
    return row[0], row[1], row[2], row[3], row[4]


@kernel  # type: ignore[untyped-decorator]
def _in_sight(eye: Floats, boxes: Floats, agent: int) -> bool:
    """Whether its middle is in the field of view, and behind nothing as wide as a car."""
    ahead, aside, _, _ = seen_from((eye[0], eye[1], eye[2], 0.0, 0.0), _box(boxes[agent]))
    distance, bearing = math.hypot(ahead, aside), math.atan2(aside, ahead)
    if distance > SIGHT_M or abs(bearing) > HALF_SIGHT:
        return False
    ray = (eye[0] + boxes[agent, 0]) / 2, (eye[1] + boxes[agent, 1]) / 2, eye[2] + bearing, distance / 2, 0.0
    for other in range(len(boxes)):
        if other != agent and boxes[other, 4] > 0.6 and clearance(ray, _box(boxes[other])) < 0:
            return False
    return True


@kernel  # type: ignore[untyped-decorator]
def _in_the_way(points: Floats, here: float, speed: float, history: Floats) -> tuple[float, float, float]:
    """How far we can go before an agent is in the way, and its speed and braking along our route."""
    velocity = (history[-1, :2] - history[-2, :2]) / TICK
    pace = math.hypot(velocity[0], velocity[1])
    x, y = history[-1, 0] + velocity[0] * REACTION, history[-1, 1] + velocity[1] * REACTION
    box = x, y, history[-1, 2], history[-1, 3], history[-1, 4]
    if pace > 0.3 and math.cos(box[2] - points[0, 2]) < 0.7:
        return _crossing(points, here, speed, box, pace) + NEARER_M * (box[4] > 0.6), 0.0, 0.0

    before = (history[-2, :2] - history[-3, :2]) / TICK
    slowing = max(math.hypot(before[0], before[1]) - pace, 0.0) / TICK
    veer = min(max(velocity[1] * VEERING_S, -MAX_VEER), MAX_VEER)
    swept = x, y + veer / 2, math.pi * round(box[2] / math.pi), box[3], box[4] + abs(veer) / 2
    for point in points[: int(2 * SIGHT_M)]:
        along, across, length, width = seen_from(swept, our_box(point[0], point[1], point[2]))
        if abs(along) < length and abs(across) < width + BERTH:
            return point[3] - here - (length - abs(along)) % 0.5, max(pace - slowing * REACTION, 0.0), slowing
    return 1e3, 0.0, 0.0


@kernel  # type: ignore[untyped-decorator]
def _crossing(points: Floats, here: float, speed: float, box: Box, pace: float) -> float:
    """The distance to where our route enters the track of something that would be on it when we are."""
    entry = -1.0
    for point in points[: int(2 * SIGHT_M)]:
        along, across, length, width = seen_from(box, our_box(point[0], point[1], point[2]))
        if abs(across) < width + CROSSING_BERTH * (abs(math.sin(point[2] - box[2])) > 0.1) and along > -length:
            distance = point[3] - here
            entry = distance if entry < 0 else entry
            soonest, latest = distance / max(speed + 1.5, 3.0), distance / max(speed - 1.5, 2.0)
            if (along + length) / pace + AFTER_S > soonest and (along - length) / pace - BEFORE_S < latest:
                return entry
    return 1e3


@kernel  # type: ignore[untyped-decorator]
def _following(speed: float, gap: float, pace: float, slowing: float) -> float:
    """The intelligent driver model, kept near to the braking that is really needed."""
    closing, room = speed - pace, max(gap - 0.6 * STANDING_GAP, 0.1)
    needed = slowing + max(closing, 0.0) ** 2 / (2 * room)
    if slowing and pace * max(closing, 0.0) <= 2 * room * slowing:  # it stops before we could match its speed
        needed = speed**2 / (2 * room + pace**2 / slowing)
    kept = STANDING_GAP + HEADWAY * speed
    liked = max(kept + speed * closing / (2 * math.sqrt(BRISKEST * USUAL_BRAKING)), STANDING_GAP)
    wanted = max(BRISKEST * (1 - (liked / max(gap, 0.1)) ** 2), -1.2 * needed - 0.2 - 1.2 * max(1 - gap / kept, 0.0))
    return min(wanted, -1.05 * needed + 3 * max(1.5 - needed, 0.0))
