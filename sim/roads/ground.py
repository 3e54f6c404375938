"""The ground as one layer of flat splats.

Splats are drawn in order of distance, so paint laid over asphalt would sink into it. Here nothing lies over anything:
the ground is cut into columns along the road, and each painted line is a column of its own.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from splatpilot.calib.arrays import Floats, Ints
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.kinds import Kind
from splatpilot.sim.roads.land import Land
from splatpilot.sim.roads.layout import Layout, Surface, Turning
from splatpilot.sim.roads.paint import Paint
from splatpilot.sim.roads.sketch import FLAT, OVERLAP, Sketch

REACH = 90.0  # m of ground on each side
GRASS, STRAW, SOIL, SAND, SNOW = (
    (0.27, 0.38, 0.16),
    (0.62, 0.55, 0.35),
    (0.36, 0.28, 0.2),
    (0.7, 0.61, 0.47),
    (0.85, 0.87, 0.92),
)


@dataclass(frozen=True)
class Tiles:
    s: Floats
    t: Floats
    length: Floats
    width: Floats
    line: Ints  # the painted line that the tile is part of, or -1


def draw_palette(chance: Chance, kind: Kind) -> Floats:
    """A colour for each `Surface`."""
    verge = chance.shade(chance.pick({GRASS: 6, STRAW: 2, SOIL: 1, SAND: 0.6, SNOW: 0.3}), 0.22, 0.1)
    if kind.paved:
        road = chance.shade(np.full(3, chance.uniform(0.2, 0.62)), 0, 0.03)
    else:
        road = chance.shade(chance.pick({SAND: 2, SOIL: 1, (0.55, 0.53, 0.5): 1, (0.55, 0.36, 0.25): 0.5}), 0.12, 0.04)
    while not kind.painted and abs(np.log(road.mean() / verge.mean())) < 0.2:  # a road that nobody could see
        verge = verge * 0.9 if verge.mean() < road.mean() else verge * 1.1
    stone = chance.shade(np.full(3, chance.uniform(0.35, 0.72)), 0, 0.03)
    pavement = chance.shade(stone if chance.odds(0.75) else (0.52, 0.36, 0.3), 0.2, 0.04)
    gravel = chance.shade((verge + SAND) / 2, 0.2, 0.04)
    return np.array(
        [road, chance.shade(road, 0.25, 0.03), chance.shade(stone, 0.2, 0.02), stone, pavement, gravel, verge]
    )


def draw_ground(chance: Chance, kind: Kind, land: Land, palette: Floats, paint: Paint) -> Sketch:
    layout = land.layout
    row = float(np.clip(land.alignment.speed[0] / 36, 0.5, 0.8))
    tiles = _tiles(chance, land, row)
    s, t = tiles.s, tiles.t

    borders, surfaces = _strips(layout)
    ragged = chance.uniform(0.05, 0.22) if not kind.paved else chance.uniform(0, 0.02 if layout.built_up else 0.1)
    surface = surfaces[np.searchsorted(borders, t + ragged * chance.noise(s / chance.uniform(1.5, 6), t))]
    colour = palette[surface].astype(np.float32)
    _vary_verges(chance, land, s, t, colour, surface)
    beside_turning = np.zeros(len(s), bool)
    keep = np.ones(len(s), bool)
    for turning in layout.turnings:
        (near,) = np.nonzero(np.abs(s - turning.start) < turning.reach)
        covered = near[turning.covers(s[near], t[near])]
        colour[covered], beside_turning[covered] = palette[Surface.ROAD], True
        if not turning.square:
            keep[near[turning.covers(s[near], t[near], -tiles.width[near])]] = False
            keep[near[(t[near] - turning.side.edge) * turning.side.sign < 0.4]] = True

    grain = chance.log_uniform(0.008, 0.05) * (1 if kind.paved else 2)
    rough = np.where((surface >= Surface.GRAVEL) & ~beside_turning, chance.uniform(0.04, 0.22), grain)
    texture = chance.standard_normal(len(s), np.float32) + chance.noise(s / 4, t / 1.2) + chance.noise(s / 25, t / 4)
    colour *= np.exp(rough * texture)[:, None]
    (road,) = np.nonzero(surface <= Surface.SHOULDER)
    colour[road] = _wear(chance, kind, land, s[road], t[road], colour[road], palette)
    paint.apply(s, t, tiles.line, beside_turning, colour)

    sketch = Sketch()
    sketch.add((s[keep], t[keep], 0), (0.75 * tiles.length[keep], OVERLAP * tiles.width[keep], FLAT), colour[keep])
    for turning in layout.turnings:
        if not turning.square:
            _branch(chance, sketch, turning, row, palette[Surface.ROAD], paint.white if kind.painted else None)
    return sketch


def _strips(layout: Layout) -> tuple[Floats, Ints]:
    """The borders between surfaces in order of `t`, and the surfaces around them."""
    near, far = layout.sides
    strips = [*reversed(near.strips), (Surface.ROAD, far.edge - near.edge), *far.strips]
    borders = near.reach + np.cumsum([0.0, *(width for _, width in strips)])
    return borders, np.array([Surface.VERGE, *(surface for surface, _ in strips), Surface.VERGE])


def _columns(layout: Layout) -> tuple[Floats, Floats]:
    """Middles and widths. Columns are narrow beside paint and edges, and widen with distance from the driven lane."""
    paint = np.array([line.t + side * line.width / 2 for line in layout.lines for side in (-1, 1)])
    borders = [t for t in _strips(layout)[0] if not len(paint) or np.abs(paint - t).min() > 0.11]
    cuts = [-REACH]
    for start, end in pairwise(sorted([-REACH, *paint, *borders, REACH])):
        t = np.linspace(start, end, 200)
        from_border = np.minimum(t - start if start > -REACH else np.inf, end - t if end < REACH else np.inf)
        wanted = np.minimum(0.12 + 0.015 * np.abs(t) + 0.45 * from_border, 0.28 + 0.012 * t**2 / (1 + np.abs(t) / 18))
        count = np.concatenate([[0], np.cumsum(np.diff(t) / wanted[1:])])
        painted = any(start < line.t < end for line in layout.lines)
        cuts += list(np.interp(np.linspace(0, count[-1], 2 if painted else max(round(count[-1]), 1) + 1)[1:], count, t))
    edges = np.array(cuts)
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges)


def _tiles(chance: Chance, land: Land, row: float) -> Tiles:
    middles, widths = _columns(land.layout)
    line = np.full(len(middles), -1)
    for number, painted in enumerate(land.layout.lines):
        line[np.abs(middles - painted.t).argmin()] = number
    lengths = np.where(line >= 0, 0.6, 1.0) * row * np.maximum(1, np.abs(middles) / 5)
    counts = ((land.end - land.start) / lengths).astype(int)
    column = np.repeat(np.arange(len(middles)), counts)
    along = np.arange(len(column)) - np.repeat(np.cumsum(counts) - counts, counts)
    # Without a stagger, which neighbour is drawn on top would flip with the camera's heading, and give it away.
    stagger = chance.random(len(middles))[column] + chance.uniform(-0.12, 0.12, len(column))
    return Tiles(
        land.start + (along + stagger) * lengths[column], middles[column], lengths[column], widths[column], line[column]
    )


def _vary_verges(chance: Chance, land: Land, s: Floats, t: Floats, colour: Floats, surface: Ints) -> None:
    """Bare and dry patches, fields, and drives that cross the verge."""
    (verge,) = np.nonzero(surface == Surface.VERGE)
    s, t = s[verge], t[verge]
    for length, width, most in ((chance.uniform(4, 20), chance.uniform(1, 4), 0.5), (90.0, 25.0, 0.7)):
        other = chance.shade(chance.pick({GRASS: 2, STRAW: 1, SOIL: 1}))
        share = np.clip(1.5 * chance.noise(s / length, t / width), 0, 1) * chance.uniform(0, most)
        colour[verge] += share[:, None] * (other - colour[verge])
    if land.layout.built_up:
        drives = chance.noise(s / 6, np.sign(t) * 9) > chance.uniform(0.5, 1.6)
        colour[verge[drives]] = chance.shade((0.5, 0.49, 0.47))


def _wear(chance: Chance, kind: Kind, land: Land, s: Floats, t: Floats, colour: Floats, palette: Floats) -> Floats:
    """Wheel tracks, streaks, resurfacing, repairs and tar seams."""
    layout = land.layout
    from_middle = np.abs((t / layout.lane_width + 0.5) % 1 - 0.5) * layout.lane_width
    tracks = np.exp(-(((from_middle - 0.8) / 0.35) ** 2)) * (1 + 0.5 * chance.noise(s / 30, t / 3))
    tone = tracks * (chance.normal(0, 0.06) if kind.paved else chance.sign() * chance.uniform(0.05, 0.25))
    tone += chance.uniform(0, 0.07) * chance.noise(s / 40, t / 0.35)
    if kind.paved:
        tone += chance.normal(0, 0.2) * (chance.noise(s / 120) > 0.6)
        tone += chance.normal(0, 0.12) * (t > layout.lane_width * chance.uniform(-0.6, 0.6)) * chance.odds(0.3)
        for _ in range(chance.poisson(0.8)):
            across = chance.uniform(-3, 3) + chance.uniform(0, 0.3) * chance.noise(s / 12)
            tone -= chance.uniform(-0.1, 0.5) * (np.abs(t - across) < 0.11) * (chance.noise(s / 50) > 0)
        cell_s, cell_t = np.floor(s / chance.uniform(2, 14)), np.floor(t / chance.uniform(0.7, 2.5) + chance.random())
        repaired = chance.noise(cell_s * 3, cell_t * 3) > chance.uniform(0.9, 2.5)
        tone += repaired * 0.25 * chance.noise(cell_s * 3, cell_t * 3)
    elif not layout.oncoming and chance.odds(0.5):
        weeds = np.exp(-((t / 0.35) ** 2)) * np.clip(0.7 + chance.noise(s / 15), 0, 1)
        colour = colour + weeds[:, None] * (palette[Surface.VERGE] - colour)
    return np.asarray(colour * np.exp(tone)[:, None])


def _branch(chance: Chance, sketch: Sketch, turning: Turning, row: float, road: Floats, paint: Floats | None) -> None:
    """A lane that peels off, in columns of its own."""
    s = turning.start + np.sign(turning.length) * np.arange(row, 4.5 * abs(turning.length), row)[:, None]
    inwards = np.linspace(0, turning.width, round(turning.width / 0.2))
    s = s + row * chance.uniform(-0.4, 0.4, len(inwards))
    out = turning.outer_edge(s) - inwards
    colour = road * np.exp(chance.normal(0, 0.02, (*s.shape, 1)) + chance.normal(0, 0.08))
    if paint is not None:
        colour[:, [1, -2]] = 0.8 * paint
    shown = out > 0.3
    t = turning.side.edge + turning.side.sign * out[shown]
    sketch.add((s[shown], t, 0), (0.75 * row, 0.14, FLAT), colour[shown])
