"""The families of traffic scene: where each happens, and what the other road users do."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splatpilot.sim.actors import Role
from splatpilot.sim.boxes import NOSE
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.kinds import KINDS, Kind
from splatpilot.sim.roads.vehicles import draw_vehicle
from splatpilot.sim.traffic import routes
from splatpilot.sim.traffic.bodies import roadworks
from splatpilot.sim.traffic.cast import FIRST_TICK, TIMES, Cast, eased, travelled
from splatpilot.sim.traffic.place import LATEST_START, Setting
from splatpilot.sim.traffic.routes import PASSING_M, Route

TOP_SPEED = 39.0  # m/s


class Script(NamedTuple):
    route: Route
    speed: float  # at the start
    cruise: float  # what the human would keep on an empty road


class Family(NamedTuple):
    setting: Callable[[Chance], Setting]
    script: Callable[[Chance, Cast], Script]  # also fills the cast


def _with_lanes(kind: Kind, fits: Callable[[int, int], bool]) -> Kind:
    return replace(kind, lanes={lanes: share for lanes, share in kind.lanes.items() if fits(*lanes)})


def _any_road(chance: Chance, shares: dict[str, float], lanes: int = 1, hardest_bend: float = 1.2) -> Setting:
    kind = _with_lanes(KINDS[chance.pick(shares)], lambda ours, _: ours >= lanes)
    speed = min(chance.uniform(*kind.speeds) * chance.uniform(1, 1.15), TOP_SPEED)
    return Setting(kind, speed, chance.uniform(0.05, hardest_bend))


def _crossroads(lanes: dict[tuple[int, int], float], widths: tuple[float, float] = (3.0, 3.9)) -> Setting:
    return Setting(replace(KINDS["town"], lanes=lanes, lane_widths=widths, divided=0), 11.0, parking=False)


def _set_off(chance: Chance, cast: Cast, slowest: float = 0.75) -> tuple[Script, float]:
    """A drive along the lane at a speed that suits the road, and where our car's nose starts."""
    start, speed = chance.uniform(0, LATEST_START), cast.place.speed * chance.uniform(slowest, 1.0)
    return Script(routes.along_lane(chance, cast.place, start), speed, speed), start + NOSE


def _bystanders(chance: Chance, cast: Cast, nose: float, speed: float, spare: float = 0.0, busy: float = 0.5) -> None:
    """Those who are in nobody's way. They keep out of our lane, and out of the lane `spare`."""
    layout = cast.place.layout
    for lane in (*layout.lanes, *layout.oncoming, *layout.sides[1].carriageway):
        if lane not in (0, spare) and chance.odds(busy):
            pace = speed * chance.uniform(0.7, 1.2) if lane in layout.lanes else -cast.place.speed
            ahead = chance.uniform(-5, 40) + max(speed - pace, 0) * chance.uniform(0, 5)
            cast.queue(nose + ahead, lane, pace, int(chance.integers(1, 4)), (0.8 * abs(pace) + 3, 3 * abs(pace) + 6))
    for _ in range(chance.poisson(1.5 * layout.built_up)):
        side, role = layout.sides[chance.integers(2)], Role.CYCLIST if chance.odds(0.2) else Role.PEDESTRIAN
        pace = chance.sign() * (chance.uniform(3, 5) if role is Role.CYCLIST else chance.choice([0, 1.3]))
        s, t = nose + chance.uniform(5, 25 + 5 * speed), side.edge + side.sign * chance.uniform(0.7, 2.2)
        cast.add(cast.model(role), s + travelled(pace), t, facing=chance.uniform(-np.pi, np.pi))


def _pedestrians_setting(chance: Chance) -> Setting:
    if chance.odds(0.3):
        return _crossroads({(1, 1): 2, (2, 2): 1, (2, 3): 0.5})
    return _any_road(chance, {"town": 4, "unmarked": 1}, hardest_bend=0.8)._replace(speed=12.0, parking=False)


def _pedestrians(chance: Chance, cast: Cast) -> Script:
    """People step out from the edge of the road, timed to meet a car that does not slow."""
    script, nose = _set_off(chance, cast, slowest=0.45)
    meeting = chance.uniform(2.5, 5.5)
    crossing = nose + script.speed * meeting
    for number in range(chance.pick({1: 4, 2: 2, 3: 1})):
        side, role = cast.place.layout.sides[chance.odds(0.4)], Role.CYCLIST if chance.odds(0.12) else Role.PEDESTRIAN
        pace = chance.uniform(2, 3.5) if role is Role.CYCLIST else chance.uniform(0.8, 1.9)
        waiting = abs(side.edge) + chance.uniform(0.7, 2.0)
        past_middle = pace * (TIMES - meeting) + chance.uniform(-0.6, 1.0) + (number > 0) * chance.normal(0, 1.5)
        t = -side.sign * np.maximum(past_middle, -waiting)
        cast.add(cast.model(role), crossing + number * chance.uniform(0.7, 1.5), t, facing=-side.sign * np.pi / 2)
    _bystanders(chance, cast, nose, script.speed, busy=0.25)
    return script


def _across_traffic(chance: Chance, cast: Cast, route: Route) -> Script:
    """Oncoming traffic reaches the junction as a car that does not wait would cross its lane."""
    layout, cruise = cast.place.layout, chance.uniform(8, 11)
    speed = min(cruise, route.speed_limits(cruise)[route.start]) * chance.uniform(0.75, 0.97)
    later = chance.uniform(-0.2, 0.4) if chance.odds(0.85) else chance.uniform(6, 9)
    for _ in range(chance.pick({1: 3, 2: 1})):
        lane, role = chance.choice(layout.oncoming), Role.CYCLIST if chance.odds(0.1) else Role.VEHICLE
        point = np.argmax(route.t > lane - 1.2)
        pace = chance.uniform(4, 6.5) if role is Role.CYCLIST else chance.uniform(7, 12)
        arrival = route.distance[point] / speed + later
        cast.add(cast.model(role), route.s[point] + 2 - pace * (TIMES - arrival), lane + chance.uniform(-0.2, 0.2))
        later += chance.uniform(1.3, 2.2)
    for lane in layout.lanes[:-1]:
        cast.queue(route.s[route.start] + chance.uniform(0, 25), lane, cruise, int(chance.integers(3)), (8, 25))
    for _ in range(chance.poisson(1.0)):
        s, side = cast.place.junction[1] + chance.uniform(2, 20), layout.sides[chance.integers(2)]
        t = side.edge + side.sign * chance.uniform(0.7, 2)
        cast.add(cast.model(Role.PEDESTRIAN), s, t, facing=chance.uniform(-np.pi, np.pi))
    return Script(route, speed, cruise)


def _left_turn(chance: Chance, cast: Cast) -> Script:
    return _across_traffic(chance, cast, routes.turn_across(cast.place, chance.uniform(4, 15)))


def _u_turn(chance: Chance, cast: Cast) -> Script:
    return _across_traffic(chance, cast, routes.u_turn(cast.place, chance.uniform(2, 8)))


def _detour_setting(chance: Chance) -> Setting:
    kind = _with_lanes(KINDS["town" if chance.odds(0.7) else "country"], lambda ours, theirs: ours + theirs > 1)
    return Setting(replace(kind, lane_widths=(3.1, 3.9)), 9.0, chance.uniform(0.05, 0.4))


def _block_lane(chance: Chance, cast: Cast, s: float) -> None:
    if chance.odds(0.6):
        cast.add_obstacle(roadworks(chance, 60, cast.place.layout.lane_width / 2 - 0.5).rows, s, 0.0)
        return
    for _ in range(5):
        rows = draw_vehicle(chance, lit=False, may_be_lorry=True).rows
        cast.add_obstacle(rows, s, chance.uniform(-0.15, 0.15))
        s += float(np.ptp(rows[:, 0])) + chance.uniform(1, 3)


def _detour(chance: Chance, cast: Cast) -> Script:
    """Our lane is blocked. The next one has oncoming traffic to wait for, or slow traffic to join."""
    (lane, speed, _), nose = _set_off(chance, cast, slowest=0.55)
    layout, blocked = cast.place.layout, nose + PASSING_M + chance.uniform(6, 18)
    beside = [t for t in (*layout.lanes, *layout.oncoming) if 0 < abs(t) < 1.5 * layout.lane_width]
    across = beside[chance.integers(len(beside))]
    route = routes.passing(cast.place, lane, across, blocked - NOSE - 1)
    speed = min(speed, route.speed_limits(speed)[route.start])
    _block_lane(chance, cast, blocked)
    if chance.odds(0.85):
        meeting = blocked - chance.uniform(2, 10)
        pace = -chance.uniform(7, 12) if across in layout.oncoming else chance.uniform(0, 2)
        cast.queue(meeting + 6 * (pace >= 0) + pace * ((pace < 0) * (nose - meeting) / speed), across, pace, 1, (0, 0))
    _bystanders(chance, cast, nose, speed, spare=across)
    return Script(route, speed, 8.0)


def _crawling(chance: Chance, cast: Cast) -> Script:
    """Stop and go, with queues on every side."""
    (route, _, _), nose = _set_off(chance, cast)
    layout, speed = cast.place.layout, chance.uniform(2, 5)
    for lane in layout.lanes:
        pause = eased(chance.uniform(-0.5, 3), chance.uniform(1.5, 3)) - eased(chance.uniform(4.5, 9), 3)
        speeds = np.maximum(speed * chance.uniform(0.7, 1.1) * (1 - chance.uniform(0.6, 1.3) * pause), 0)
        if abs(lane) < 1.5 * layout.lane_width:
            tail = nose + (chance.uniform(-3, 4) if lane else 2.5 + speed * chance.uniform(0.8, 1.8))
            cast.queue(tail, lane, speeds, 4 if lane else 2, (2, 5))
    for lane in layout.oncoming[:1]:
        cast.queue(nose + chance.uniform(0, 20), lane, -chance.uniform(2, 9), 4, (4, 14))
    return Script(route, speed, 9.0)


def _congestion(chance: Chance, cast: Cast) -> Script:
    """We come up to the end of a queue, or to a cyclist whom there is no passing."""
    script, nose = _set_off(chance, cast)
    closing = min(script.speed, chance.uniform(5, 14))
    pace, gap = script.speed - closing, closing**2 / chance.uniform(2.6, 5.5) + 0.8 * script.speed + 4
    if 2.5 < pace < 7 and chance.odds(0.4):
        cast.add(cast.model(Role.CYCLIST), nose + gap + travelled(pace), chance.uniform(-0.8, 0.3))
    else:
        cast.queue(nose + gap, 0.0, pace, 2, (2 + 0.7 * pace, 4 + 1.2 * pace))
    for lane in cast.place.layout.lanes:
        if lane and chance.odds(0.6):
            tail = nose + gap * chance.uniform(0.4, 1.3)
            cast.queue(tail, lane, pace + chance.uniform(0, 2), 3, (2 + 0.7 * pace, 4 + 1.2 * pace))
    return script


def _cut_in(chance: Chance, cast: Cast) -> Script:
    script, nose = _set_off(chance, cast)
    layout, model = cast.place.layout, cast.model()
    beside = [t for t in layout.lanes if 0 < abs(t) < 1.5 * layout.lane_width]
    lane, begins = beside[chance.integers(len(beside))], chance.uniform(0.3, 3)
    closing = chance.uniform(2, min(7, 0.5 * script.speed))
    gap = closing * (begins + chance.uniform(1.7, 3)) + chance.uniform(1.5, 4)
    speeds = script.speed - closing - chance.uniform(0, 0.25) * closing * eased(begins + 2, 2)
    t = lane + (chance.uniform(-0.3, 0.3) - lane) * eased(begins, chance.uniform(2.2, 3.8))
    cast.add(model, nose + gap + model.box[0] + travelled(speeds), t)
    _bystanders(chance, cast, nose, script.speed, spare=lane)
    return script


def _lead_braking(chance: Chance, cast: Cast) -> Script:
    script, nose = _set_off(chance, cast)
    braked = chance.uniform(3, 7) * travelled(eased(chance.uniform(0.5, 3.5), 0.4))
    speeds = script.speed - np.minimum(braked - braked[FIRST_TICK], min(script.speed, chance.uniform(7, 18)))
    cast.queue(nose + 3 + script.speed * chance.uniform(0.9, 2.2), 0.0, speeds, 1, (0, 0))
    _bystanders(chance, cast, nose, script.speed)
    return script


def _cruising(chance: Chance, cast: Cast) -> Script:
    """Mostly nothing happens, which a policy must also learn. Now and then the lane is blocked, with no way round."""
    script, nose = _set_off(chance, cast, slowest=0.6)
    speed = script.speed
    if speed < 14 and chance.odds(0.12):
        _block_lane(chance, cast, nose + speed * chance.uniform(3.5, 6))
    elif chance.odds(0.55):
        speeds = speed * chance.uniform(0.97, 1.08) + chance.uniform(0, 0.4) * chance.waves(TIMES / 15)
        cast.queue(nose + speed * chance.log_uniform(0.9, 3.5), 0.0, speeds, 1, (0, 0))
    _bystanders(chance, cast, nose, speed, busy=0.7)
    return script


PAVED: dict[str, float] = {"town": 1, "country": 1, "highway": 1}
EVERY_KIND = {**PAVED, "unmarked": 0.4, "dirt": 0.2}

FAMILIES = {
    "pedestrians": Family(_pedestrians_setting, _pedestrians),
    "left_turn": Family(lambda _: _crossroads({(1, 1): 3, (2, 2): 2, (2, 1): 1}), _left_turn),
    "detour": Family(_detour_setting, _detour),
    "crawling": Family(lambda chance: _any_road(chance, PAVED, lanes=2)._replace(speed=11.0), _crawling),
    "congestion": Family(lambda chance: _any_road(chance, {**PAVED, "town": 2}), _congestion),
    "u_turn": Family(lambda _: _crossroads({(2, 3): 1, (3, 3): 1, (1, 3): 0.5}, (3.5, 4.0)), _u_turn),
    "cut_in": Family(lambda chance: _any_road(chance, PAVED, lanes=2), _cut_in),
    "lead_braking": Family(lambda chance: _any_road(chance, EVERY_KIND), _lead_braking),
}
CRUISING = Family(lambda chance: _any_road(chance, EVERY_KIND, hardest_bend=2.2), _cruising)  # never benchmarked
