"""Draws a plan on the picture that it was made from."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.runtime.screen.ribbon import ribbon_edges

if TYPE_CHECKING:
    from splatpilot.runtime.plan import Plan

Colour = tuple[int, int, int]
GREEN, BLUE, AMBER, RED = (60, 230, 150), (90, 180, 255), (255, 185, 70), (255, 95, 85)
WHITE, GREY = (245, 245, 245), (110, 115, 120)

RIBBON_OPACITY = 110  # of 255, at its near end
GAUGE_RANGE = 2.0  # m/s^2 to either side
LAYOUT_WIDTH, LAYOUT_HEIGHT = 640, 300  # the smallest picture that holds the panels unscaled
SUBPIXEL_BITS = 4
FONT = cv2.FontFace("sans")


def draw_plan(rgb: Pixels, camera: Camera, plan: "Plan", speed: float, caption: str = "") -> Pixels:
    """A copy of `rgb` with the planned path on the road, and gauges of the lateral acceleration that is asked for.

    The correction's gauge shows what it adds, `curvature - steer`, so the first two bars sum to the third.
    """
    picture = np.array(rgb, order="C")
    height, width = picture.shape[:2]
    _draw_ribbon(picture, ribbon_edges(camera.resized(width, height), np.asarray(plan.path, float)))

    pen = _Pen(picture)
    pen.shade(8, 8, 250, 88)
    pen.text(f"{speed * 3.6:.0f} km/h", 16, 25, WHITE)
    pen.text("m/s²", 242, 25, WHITE, align_right=True)
    gauges = [
        ("steer", plan.steer, BLUE),
        ("correction", plan.curvature - plan.steer, AMBER),
        ("sum", plan.curvature, GREEN),
    ]
    for row, (name, curvature, colour) in enumerate(gauges):
        _draw_gauge(pen, 40 + 18 * row, name, curvature * speed * speed, colour)
    if caption:
        pen.shade(8, 92, 24 + pen.text_width(caption), 114)
        pen.text(caption, 16, 107, WHITE)
    return picture


def draw_footer(picture: Pixels, lines: Sequence[tuple[str, Colour]]) -> None:
    """Write lines in the picture's bottom left corner."""
    pen = _Pen(picture)
    for row, (text, colour) in enumerate(lines, -len(lines)):
        top = max(pen.bottom - 4 + 26 * row, 0)
        pen.shade(8, top, 24 + pen.text_width(text), top + 22)
        pen.text(text, 16, top + 15, colour)


def _draw_ribbon(picture: Pixels, edges: Floats) -> None:
    if len(edges) < 2:
        return
    size = picture.shape[1::-1]
    left, top = corner = np.clip(edges.min(axis=(0, 1)) - 2, 0, size).astype(int)
    right, bottom = np.clip(edges.max(axis=(0, 1)) + 3, 0, size).astype(int)
    region = picture[top:bottom, left:right]
    if not region.size:
        return
    points = np.round((edges - corner - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    sides = [points[:, 0].copy(), points[::-1, 1].copy()]
    painted = region.copy()
    cv2.fillPoly(painted, [np.concatenate(sides)], GREEN, cv2.LINE_AA, SUBPIXEL_BITS)
    cv2.addWeighted(painted, RIBBON_OPACITY / 255, region, 1 - RIBBON_OPACITY / 255, 0, region)
    cv2.polylines(region, sides, False, GREEN, max(1, round(size[0] / LAYOUT_WIDTH)), cv2.LINE_AA, SUBPIXEL_BITS)


def _draw_gauge(pen: "_Pen", y: float, name: str, acceleration: float, colour: Colour) -> None:
    """A bar that grows from the middle towards the side that the car is steered to."""
    middle, reach = 142, 56
    pen.text(name, 16, y + 4, colour)
    pen.box(middle - reach, y - 1, middle + reach, y + 1, GREY)
    if math.isfinite(acceleration):
        tip = middle - reach * max(-1.0, min(1.0, acceleration / GAUGE_RANGE))
        pen.box(min(middle, tip), y - 5, max(middle, tip), y + 5, colour)
        pen.text(f"{acceleration:+z.2f}" if abs(acceleration) < 10 else "over", 242, y + 4, WHITE, align_right=True)
    else:
        pen.text("none", 242, y + 4, RED, align_right=True)
    pen.box(middle - 0.5, y - 7, middle + 0.5, y + 7, WHITE)


class _Pen:
    """Draws in the units of the layout, whatever the picture's size."""

    def __init__(self, picture: Pixels) -> None:
        height, width = picture.shape[:2]
        scale = max(min(width / LAYOUT_WIDTH, height / LAYOUT_HEIGHT), 0.1)
        self._picture, self._scale, self._font_size = picture, scale, round(12 * scale)
        self.bottom = height / scale

    def _region(self, *corners: float) -> Pixels:
        left, top, right, bottom = (round(value * self._scale) for value in corners)
        return self._picture[top : max(bottom, top + 1), left : max(right, left + 1)]

    def shade(self, left: float, top: float, right: float, bottom: float) -> None:
        self._region(left, top, right, bottom)[:] >>= 2

    def box(self, left: float, top: float, right: float, bottom: float, colour: Colour) -> None:
        self._region(left, top, right, bottom)[:] = colour

    def text_width(self, text: str) -> float:
        return cv2.getTextSize((0, 0), text, (0, 0), FONT, self._font_size, 500)[2] / self._scale

    def text(self, text: str, x: float, baseline: float, colour: Colour, align_right: bool = False) -> None:
        x -= self.text_width(text) if align_right else 0
        origin = (round(x * self._scale), round(baseline * self._scale))
        cv2.putText(self._picture, text, origin, colour, FONT, self._font_size, 500)
