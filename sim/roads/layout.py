"""A road's cross-section and its turnings.

Places across the road are `t` metres from the middle of the driven lane, positive towards the road's centre.
"""

from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

import numpy as np

from splatpilot.calib.arrays import Floats, Mask
from splatpilot.sim.roads.alignment import Alignment
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.kinds import Kind

NEAR_SIDE, FAR_SIDE = -1, 1


class Surface(IntEnum):
    ROAD = 0
    SHOULDER = auto()
    GUTTER = auto()
    KERB = auto()
    PAVEMENT = auto()
    GRAVEL = auto()
    VERGE = auto()


@dataclass(frozen=True)
class Line:
    t: float
    width: float
    yellow: bool = False
    dashed: bool = False
    edge: int = 0  # the side of the road that it bounds, if any


@dataclass
class Side:
    """What lies beyond one edge of the lanes."""

    sign: int
    edge: float
    strips: list[tuple[Surface, float]] = field(default_factory=list)  # outwards, with widths
    kerb: float | None = None
    parking: float | None = None  # where parked cars stand
    clear: float = 0.0  # the nearest place for a barrier or a pole
    carriageway: tuple[float, ...] = ()  # the lanes of a second one

    @property
    def reach(self) -> float:
        return self.edge + self.sign * sum(width for _, width in self.strips)

    def add(self, surface: Surface, width: float) -> float:
        """Add a strip, and return its middle."""
        self.strips.append((surface, width))
        return self.reach - self.sign * width / 2


@dataclass(frozen=True)
class Turning:
    """A lane that peels off from one side (or joins it, when `length` is negative), or a side street."""

    side: Side
    start: float
    length: float  # m over which it gets one width away
    width: float
    square: bool = False

    @property
    def reach(self) -> float:
        """Metres either way from its start, beyond which it covers nothing."""
        return 5 * abs(self.length) + 10

    def outer_edge(self, s: Floats) -> Floats:
        """Metres out from the road's edge, and negative where the turning is not."""
        progress = (s - self.start) / self.length
        return np.where((progress > 0) & (progress < 4.5), self.width * progress * (0.7 + 0.3 * progress), -1e3)

    def covers(self, s: Floats, t: Floats, margin: float | Floats = 0.0) -> Mask:
        out = (t - self.side.edge) * self.side.sign
        if self.square:
            flare = 3 * np.exp(-np.abs(out) / 2)
            return np.asarray((out > -0.2) & (np.abs(s - self.start) < self.width / 2 + flare + margin))
        outer = self.outer_edge(s)
        return (out > -0.2) & (out < outer + margin) & (out > outer - self.width - margin)


@dataclass(frozen=True)
class Layout:
    lane_width: float
    lanes: tuple[float, ...]  # the middles of those that go our way
    oncoming: tuple[float, ...]
    lines: tuple[Line, ...]
    sides: tuple[Side, Side]
    turnings: tuple[Turning, ...]
    built_up: bool
    hand: int  # 1 where traffic keeps right, -1 where it keeps left

    @property
    def exits(self) -> tuple[float, ...]:
        """Where a lane peels off right beside the driven one."""
        beside = (turning for turning in self.turnings if abs(turning.side.edge) < self.lane_width)
        return tuple(turning.start for turning in beside if turning.length > 0 and not turning.square)


def draw_layout(
    chance: Chance, kind: Kind, alignment: Alignment, exit_at: float | None = None, innermost: bool = False
) -> Layout:
    """The driven lane is any, or the one beside the exit, or the `innermost`."""
    ours, theirs = chance.pick(kind.lanes)
    width = chance.uniform(*kind.lane_widths) + (chance.uniform(0, 0.5) if ours + theirs == 1 else 0)
    driven = ours - 1 if innermost else chance.integers(ours) if exit_at is None else 0
    middles = (np.arange(ours + theirs) - driven) * width
    built_up, hand = chance.odds(kind.built_up), 1 if chance.odds(0.7) else -1
    near, far = Side(NEAR_SIDE, middles[0] - width / 2), Side(FAR_SIDE, middles[-1] + width / 2)
    lines = _lines(chance, middles[1:] - width / 2, ours, (near, far), built_up) if kind.painted else []

    for side in (near, far):
        edge_painted = any(line.edge == side.sign for line in lines)
        if built_up:
            _kerbside(chance, side, edge_painted)
        else:
            _open_side(chance, side, kind, edge_painted)
    if not theirs and chance.odds(kind.divided):
        far.add(chance.pick({Surface.VERGE: 2, Surface.GRAVEL: 1, Surface.SHOULDER: 1}), chance.uniform(1.5, 8))
        far.carriageway = tuple(far.add(Surface.ROAD, width) for _ in range(max(ours, 2)))
        lines += [Line(t + width / 2, 0.2, dashed=True) for t in far.carriageway[:-1]]

    turnings = _turnings(chance.fork(), kind, alignment, (near, far), built_up, hand)
    if exit_at is not None:
        turnings = (_branch(chance, kind, near, exit_at, float(alignment.speed[0])),)
    return Layout(
        width, tuple(middles[:ours]), tuple(middles[ours:]), tuple(lines), (near, far), turnings, built_up, hand
    )


def _lines(chance: Chance, borders: Floats, ours: int, sides: tuple[Side, Side], built_up: bool) -> list[Line]:
    width, yellow_centre = chance.uniform(0.1, 0.2), chance.odds(0.4)
    lines = []
    for number, t in enumerate(borders, 1):
        if number != ours:
            lines.append(Line(t, width, dashed=chance.odds(0.93)))
        elif chance.odds(0.25):
            lines += [Line(t + shift, 0.11, yellow_centre, dashed=chance.odds(0.2)) for shift in (-0.12, 0.12)]
        else:
            lines.append(Line(t, width, yellow_centre, dashed=chance.odds(0.6)))
    if chance.odds(0.5 if built_up else 0.88) or not lines:
        width *= chance.uniform(1, 1.4)
        for side in sides:
            yellow = (yellow_centre and side.sign == FAR_SIDE and len(borders) < ours) or chance.odds(0.05)
            if chance.odds(0.93):
                lines.append(Line(side.edge, width, yellow, dashed=chance.odds(0.06), edge=side.sign))
    return lines


def _kerbside(chance: Chance, side: Side, edge_painted: bool) -> None:
    if edge_painted:
        side.add(Surface.SHOULDER, chance.log_uniform(0.2, 1.6))
    bay = chance.pick({"none": 5, "in the street": 2 if edge_painted else 0, "paved": 1.5, "on the kerb": 1.5})
    if bay == "paved":
        side.add(Surface.GUTTER, 0.25)
    if bay in ("in the street", "paved"):
        side.parking = side.add(Surface.PAVEMENT if bay == "paved" else Surface.ROAD, chance.uniform(2.0, 2.5))
    elif chance.odds(0.4):
        side.add(Surface.GUTTER, chance.uniform(0.15, 0.35))
    side.kerb = side.add(Surface.KERB, chance.uniform(0.12, 0.28))
    side.clear = side.reach + side.sign * 0.4
    if bay == "on the kerb":
        side.parking = side.add(Surface.PAVEMENT, 2.1)
        side.clear = side.reach
    if chance.odds(0.45):
        side.add(Surface.VERGE, chance.log_uniform(0.8, 6))
    if chance.odds(0.75):
        side.add(Surface.PAVEMENT, chance.uniform(1.3, 3.5))


def _open_side(chance: Chance, side: Side, kind: Kind, edge_painted: bool) -> None:
    if edge_painted:
        surface = Surface.SHOULDER if chance.odds(0.55) else Surface.ROAD
        side.add(surface, chance.uniform(0.5, 3.3) if kind.divided else chance.log_uniform(0.2, 1.8))
    if kind.paved and chance.odds(0.45):
        side.add(Surface.GRAVEL, chance.log_uniform(0.25, 1.8))
    side.clear = side.reach + side.sign * chance.uniform(0.3, 1.0)


def _turnings(
    chance: Chance, kind: Kind, alignment: Alignment, sides: tuple[Side, Side], built_up: bool, hand: int
) -> tuple[Turning, ...]:
    turnings = []
    speed = float(alignment.speed[0])
    fast = bool(kind.divided) and not built_up
    for start, end in chance.stretches(10, alignment.s[-1], 12 * speed, 35 * speed):
        s = chance.uniform(start, (start + end) / 2)
        side = sides[0] if fast and chance.odds(0.85) else sides[chance.integers(2)]
        if side.carriageway:
            continue
        nearby = np.abs(alignment.s - s) < 5 * speed
        # With no paint, a branch that runs straight on while the road bends away would be the road.
        unclear = not kind.painted and (alignment.curvature[nearby] * side.sign * hand * speed**2).min() < -0.3
        if unclear or (not fast and chance.odds(0.75 if built_up else 0.4)):
            turnings.append(Turning(side, s, 1.0, chance.uniform(4, 8), square=True))
        else:
            branch = _branch(chance, kind, side, s, speed)
            turnings.append(branch if chance.odds(0.7) else replace(branch, length=-branch.length))
    return tuple(turnings)


def _branch(chance: Chance, kind: Kind, side: Side, start: float, speed: float) -> Turning:
    length = speed * (chance.uniform(1.2, 3) if kind.painted else chance.uniform(0.5, 0.9))
    return Turning(side, start, length, chance.uniform(3.5, 4.5) if kind.painted else chance.uniform(2.4, 3))
