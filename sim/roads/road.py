"""One road from a seed. A long one is drawn a stretch at a time, so that it need never be in memory whole."""

import numpy as np

from splatpilot.calib.errors import InputError
from splatpilot.sim.dashcam import Look
from splatpilot.sim.roads import human
from splatpilot.sim.roads.alignment import draw_alignment
from splatpilot.sim.roads.chance import Chance
from splatpilot.sim.roads.detail import lay
from splatpilot.sim.roads.ground import draw_ground, draw_palette
from splatpilot.sim.roads.kinds import KINDS
from splatpilot.sim.roads.land import Land
from splatpilot.sim.roads.layout import Surface, draw_layout
from splatpilot.sim.roads.paint import Paint
from splatpilot.sim.roads.scenery import draw_scenery
from splatpilot.sim.roads.shadows import light_ground
from splatpilot.sim.roads.sky import draw_weather
from splatpilot.sim.roads.traffic import Traffic
from splatpilot.sim.roads.vehicles import PAINTS
from splatpilot.sim.scene import Part, Scene

MAX_SECONDS = 600.0  # of a road that is one scene
MAX_DRIVE_S = 7200.0  # further from the origin, float32 would shake the splats by centimetres
STRETCH_S = 40.0
SEAM_M = 1.5  # that two stretches share, so that no crack shows


class Road:
    def __init__(
        self,
        kind: str,
        seed: int,
        seconds: float,
        speed: float | None = None,
        hardest_bend: float = 1.5,
        exit_at: float | None = None,
    ) -> None:
        if kind not in KINDS:
            raise InputError(f"unknown road kind {kind!r}: choose from {', '.join(KINDS)}")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"a seed must be a whole number from 0 up, not {seed!r}")
        if not 0 < seconds <= MAX_DRIVE_S:
            raise InputError(f"a drive on a generated road lasts up to {MAX_DRIVE_S:.0f} s, not {seconds}")
        if speed is not None and not 5 <= speed <= 45:
            raise InputError(f"speed must be from 5 to 45 m/s, not {speed}")
        if not 0 < hardest_bend <= 4:
            raise InputError(f"hardest_bend must be above 0 and at most 4 m/s^2, not {hardest_bend}")

        chance, self._style = Chance(seed, list(KINDS).index(kind)), KINDS[kind]
        speeds = self._style.speeds if speed is None else (speed, speed)
        alignment = draw_alignment(chance.fork(), speeds, self._style.steepest, seconds, hardest_bend)
        self._land = land = Land(chance.fork(), alignment, draw_layout(chance.fork(), self._style, alignment, exit_at))
        self.path, self._beside = human.drives(chance.seed(), land)
        self._palette = draw_palette(chance.fork(), self._style)
        self._weather = draw_weather(chance.fork(), self._palette[Surface.VERGE])
        self._seeds = [chance.seed() for _ in ("paint", "ground", "scenery")]
        self._traffic = Traffic(chance.fork(), self._style, land, self.path, seconds, self._weather.night)
        self._look = draw_look(chance.fork())

        stretches = 1 if seconds <= MAX_SECONDS else round(seconds / STRETCH_S)
        self._times = np.linspace(0, seconds, stretches + 1)
        self.borders = [land.start, *self.path.distance_at(self._times[1:-1]).tolist(), land.end]  # of the stretches
        self._drawn: dict[int, list[Part]] = {}

    def scene(self, stretch: int = 0) -> Scene:
        """All that can be seen from one stretch, which takes in the next."""
        numbers = range(len(self.borders) - 1)[stretch : stretch + 2]
        self._drawn = {number: self._drawn.get(number) or self._draw(number) for number in numbers}
        parts = [part for drawn in self._drawn.values() for part in drawn]
        actors = self._traffic.during(*self._times[stretch : stretch + 2])
        return Scene(parts, self.path, self._beside, self._land.layout.exits, actors, self._weather, self._look)

    def _draw(self, stretch: int) -> list[Part]:
        start, end = self.borders[stretch : stretch + 2]
        land, palette, night = (
            self._land.between(start, min(end + SEAM_M, self._land.end)),
            self._palette,
            self._weather.night,
        )
        for_paint, for_ground, for_scenery = (Chance(seed + stretch) for seed in self._seeds)
        paint = Paint(for_paint, land, palette[Surface.ROAD], night)
        ground = draw_ground(for_ground, self._style, land, palette, paint)
        scenery = draw_scenery(for_scenery, land, palette, night)
        light_ground(ground, scenery, land, self._weather)
        return lay(ground, scenery, land)


def draw_look(chance: Chance) -> Look:
    red, green, blue = 0.6 * chance.shade(chance.pick(PAINTS))
    return Look(
        exposure=chance.uniform(0.3, 0.6),
        vignette=chance.uniform(0, 0.6),
        noise=chance.uniform(0.002, 0.015),
        bonnet_slope=chance.uniform(0.19, 0.4) if chance.odds(0.5) else np.inf,
        bonnet_colour=(red, green, blue),
    )
