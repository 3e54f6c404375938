"""Where a traffic scene happens: a stretch of road, or a crossroads.

Everything is laid out in the main road's frame: `s` along it, and `t` across it towards its centre. So one script
serves where traffic keeps right and where it keeps left.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splatpilot.calib.arrays import Floats, Mask
from splatpilot.sim.actors import Role
from splatpilot.sim.roads.alignment import BEHIND, STEP, Alignment, draw_alignment
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.detail import lay
from splatpilot.sim.roads.ground import draw_ground, draw_palette
from splatpilot.sim.roads.kinds import KINDS, Kind
from splatpilot.sim.roads.land import Land
from splatpilot.sim.roads.layout import Layout, Surface, draw_layout
from splatpilot.sim.roads.paint import Paint
from splatpilot.sim.roads.scenery import draw_scenery
from splatpilot.sim.roads.shadows import light_ground
from splatpilot.sim.roads.sketch import COLOUR, Sketch
from splatpilot.sim.roads.sky import draw_weather
from splatpilot.sim.scene import Part
from splatpilot.sim.traffic import bodies

LATEST_START = 30.0  # m along a stretch of road
SIGHT = 120.0  # m of road beyond where a drive can end
JUNCTION = 60.0  # m along the main road, to the middle of the lane that a turn across it leads into
SIDE_STREET = replace(KINDS["town"], lane_widths=(3.0, 3.8), lanes={(1, 1): 1})
SIDE_BEHIND = 20.0  # m along the side street at which it meets the driven lane
MAP_STEP = 1.0  # m


class Setting(NamedTuple):
    """What a family of scenes needs of its place."""

    kind: Kind
    speed: float
    hardest_bend: float = 0.0  # m/s^2 at that speed. With none, it is a crossroads
    parking: bool = True


class Place:
    def __init__(self, chance: Chance, setting: Setting) -> None:
        self.speed, self.kind = setting.speed, setting.kind
        self._palette = draw_palette(chance.fork(), self.kind)
        self.weather = draw_weather(chance.fork(), self._palette[Surface.VERGE])
        self.side_street: Layout | None = None
        lands = [self._stretch(chance, setting)] if setting.hardest_bend else self._crossroads(chance)
        self.land, self.layout = lands[0], lands[0].layout
        if not setting.parking:  # parked cars would hide those who step out
            for side in (side for land in lands for side in land.layout.sides):
                side.parking = None
        self.parts = [part for land in lands for part in self._furnish(chance.fork(), land, lands)]
        self.map_points = np.concatenate([_map_points(land) for land in lands])

        night, roomy = self.weather.night, self.layout.lane_width > 3.2
        self.models = {
            Role.VEHICLE: [bodies.vehicle(chance, night, roomy) for _ in range(7)],
            Role.CYCLIST: [bodies.cyclist(chance, night) for _ in range(2)],
            Role.PEDESTRIAN: [bodies.pedestrian(chance) for _ in range(6)],
        }

    @property
    def junction(self) -> tuple[float, float]:
        """Where the side street's roadway begins and ends along the main road."""
        assert self.side_street
        near, far = self.side_street.sides
        return JUNCTION - far.edge, JUNCTION - near.edge

    def _stretch(self, chance: Chance, setting: Setting) -> Land:
        speeds, seconds = (self.speed, self.speed), 10 + LATEST_START / self.speed
        line = draw_alignment(chance.fork(), speeds, self.kind.steepest, seconds, setting.hardest_bend)
        land = Land(chance.fork(), line, draw_layout(chance.fork(), self.kind, line))
        return land.between(-10, LATEST_START + 9 * self.speed + SIGHT)

    def _crossroads(self, chance: Chance) -> list[Land]:
        line = _straight(0.0, 0.0, 0.0, JUNCTION + SIGHT + 40, self.speed)
        layout = replace(draw_layout(chance.fork(), self.kind, line, innermost=True), turnings=())
        across = _straight(JUNCTION, -layout.hand * SIDE_BEHIND, layout.hand * np.pi / 2, SIGHT + 20, self.speed)
        self.side_street = replace(draw_layout(chance.fork(), SIDE_STREET, across), turnings=(), hand=layout.hand)
        lands = [Land(chance.fork(), line, layout), Land(chance.fork(), across, self.side_street)]
        for land in lands:
            land.crossfall = 0.0
        return lands

    def _furnish(self, chance: Chance, land: Land, lands: Sequence[Land]) -> list[Part]:
        main, palette, night = land is self.land, self._palette, self.weather.night
        paint = Paint(chance.fork(), land, palette[Surface.ROAD], night)
        ground = draw_ground(chance.fork(), self.kind, land, palette, paint)
        scenery = draw_scenery(chance.fork(), land, palette, night)
        if self.side_street:
            if main:
                self._paint_junction(chance, ground.rows, paint.white)
            ground = Sketch(ground.rows[self._owns(ground.rows, main, 0.0)])
            scenery = Sketch(scenery.rows[self._owns(scenery.rows, main, 0.3)])
        light_ground(ground, scenery, land, self.weather)
        return lay(ground, scenery, land)

    def _owns(self, rows: Floats, main: bool, margin: float) -> Mask:
        """Each road keeps what is nearer to it than to the other, and the main road keeps the junction's ground."""
        assert self.side_street
        s, t = rows[:, :2].T
        from_own = _beyond(self.layout if main else self.side_street, t)
        from_other = _beyond(self.side_street, JUNCTION - s) if main else _beyond(self.layout, s - SIDE_BEHIND)
        if main and not margin:
            return from_own <= np.maximum(from_other, 0.2)
        return (from_own < from_other) & (from_other > margin)

    def _paint_junction(self, chance: Chance, rows: Floats, white: Floats) -> None:
        """No lines run through it. There is a stop line before it, and a crossing beyond."""
        (s, t), (start, end), layout = rows[:, :2].T, self.junction, self.layout
        on_road, back = _beyond(layout, t) < 0.2, chance.uniform(1, 4)
        inside = on_road & (s > start - back) & (s < end + 4)
        rows[inside, COLOUR] = self._palette[Surface.ROAD] * np.exp(chance.normal(0, 0.025, (inside.sum(), 1)))
        stop_line = (np.abs(s - start + back) < 0.3) & (t < layout.lane_width / 2)
        crossing = (np.abs(s - end - 2.2) < 1.4) & (t % 1.4 < 0.7)
        rows[on_road & (stop_line | crossing), COLOUR] = 0.65 * white


def _beyond(layout: Layout, t: Floats) -> Floats:
    near, far = layout.sides
    return np.asarray(np.maximum(near.edge - t, t - far.edge))


def _straight(x: float, y: float, heading: float, length: float, speed: float) -> Alignment:
    s = np.arange(-BEHIND, length, STEP)
    flat = np.zeros_like(s)
    east, north = x + s * np.cos(heading), y + s * np.sin(heading)
    return Alignment(s, east, north, flat, flat + heading, flat, flat, flat, flat + speed)


def _map_points(land: Land) -> Floats:
    layout, s = land.layout, np.arange(land.start, land.end, MAP_STEP)
    middles = np.array([*layout.lanes, *layout.oncoming])
    features = (middles, middles[1:] - layout.lane_width / 2, [side.edge for side in layout.sides])
    return np.concatenate(
        [
            np.column_stack([land.place(s, np.full_like(s, t))[0][:, :2], np.full_like(s, feature)])
            for feature, lines in enumerate(features)
            for t in lines
        ]
    )
