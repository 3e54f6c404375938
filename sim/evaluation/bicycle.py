"""A kinematic bicycle that does as it is told, late and within the runtime's limits."""

import math
from collections import deque

from splatpilot.calib.arrays import Floats
from splatpilot.runtime.lateral import MAX_ACCELERATION, MAX_JERK

TICK_HZ = 60  # which every picture rate divides
DEAD_TIME, LAG = 0.1, 0.1  # s from a picture to the wheels or the brakes, and then for them to follow
TIGHTEST = 0.25  # 1/m, at full lock
HARDEST_BRAKING, BRISKEST, TOP_SPEED = 6.0, 3.0, 45.0  # m/s^2, m/s
CRAWL = 3.0  # m/s, below which the wheel turns no faster
FOLLOWED = 1 - math.exp(-1 / (LAG * TICK_HZ))


class Bicycle:
    """`pull` is a steady sideways one, in m/s^2."""

    def __init__(self, pose: Floats, speed: float, curvature: float, pull: float) -> None:
        self.x, self.y, self.yaw = float(pose[0, 3]), float(pose[1, 3]), math.atan2(pose[1, 0], pose[0, 0])
        self.speed, self.curvature, self.pull = speed, curvature, pull
        self._asked, self._acceleration = curvature, 0.0
        self._on_the_way = deque([(curvature, 0.0)] * round(DEAD_TIME * TICK_HZ))

    def tick(self, curvature: float, acceleration: float) -> None:
        """A curvature that is not a number holds the wheel, and such an acceleration coasts."""
        floored = max(self.speed, CRAWL)
        if math.isfinite(curvature):
            most, step = min(MAX_ACCELERATION / floored**2, TIGHTEST), MAX_JERK / TICK_HZ / floored**2
            self._asked = min(max(curvature, -most, self._asked - step), most, self._asked + step)
        pedal = min(max(acceleration, -HARDEST_BRAKING), BRISKEST) if math.isfinite(acceleration) else 0.0
        self._on_the_way.append((self._asked, pedal))
        steered, pedal = self._on_the_way.popleft()
        self.curvature += (steered - self.curvature) * FOLLOWED
        self._acceleration += (pedal - self._acceleration) * FOLLOWED
        self.speed = min(max(self.speed + self._acceleration / TICK_HZ, 0.0), TOP_SPEED)

        distance = self.speed / TICK_HZ
        turn = (self.curvature + self.pull / floored**2) * distance
        self.x += distance * math.cos(self.yaw + turn / 2)
        self.y += distance * math.sin(self.yaw + turn / 2)
        self.yaw += turn
