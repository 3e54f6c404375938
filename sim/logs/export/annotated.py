"""A recording's video with its logged plan, speed, state and alert drawn on it."""

import math
from pathlib import Path

import numpy as np

from splatpilot.calib.arrays import Pixels
from splatpilot.calib.camera import Camera
from splatpilot.calib.errors import InputError
from splatpilot.hardware.video import VideoWriter
from splatpilot.runtime.messages import Level
from splatpilot.sim.logs.moments import Moment, moments
from splatpilot.sim.logs.tables import Span, pieces
from splatpilot.sim.overlay import AMBER, RED, WHITE, draw_footer, draw_plan
from splatpilot.sim.progress import Progress
from splatpilot.sim.sources.route import Route

ALERT_COLOURS = {Level.warning: AMBER, Level.alarm: RED}
USUAL_FPS = 20.0


def write_mp4(route: Route, out: Path, span: Span, progress: Progress) -> int:
    """Each picture keeps its time, so a gap shows as a still."""
    if not (camera := route.camera):
        raise InputError(f"{route.path} has no pictures")
    if not (opening := next(pieces(route, ["frame"], span), None)):
        return 0
    times, count = opening["frame"]["time"], 0
    period = float(np.median(np.diff(times))) if len(times) > 1 else 0.0
    with VideoWriter(out, camera.width, camera.height, 1 / period if period else USUAL_FPS) as writer:
        for moment in moments(route, span, progress):
            writer.write(annotate(moment, camera), moment.shot.time - times[0])
            count += 1
    return count


def annotate(moment: Moment, camera: Camera) -> Pixels:
    speed, command = moment.car.get("speed", math.nan), moment.command
    words = [f"{moment.shot.time:.2f} s"]
    if moment.plan and math.isfinite(speed):
        picture = draw_plan(moment.shot.rgb(), camera, moment.plan, speed)
    else:
        picture = np.array(moment.shot.rgb(), order="C")
        words += [f"{speed * 3.6:.0f} km/h"] * math.isfinite(speed)
    if "steering_angle" in moment.car:
        words.append(f"wheel {math.degrees(moment.car['steering_angle']):+z.0f}°")
    if "assist" in command:
        words.append(f"assist {command['assist']}".replace("_", " "))
    lines = [("   ".join(words), WHITE)]
    if alert := ": ".join(filter(None, (command.get("alert_what"), command.get("alert_action")))):
        lines.insert(0, (alert, ALERT_COLOURS.get(command["alert_level"], WHITE)))
    draw_footer(picture, lines)
    return picture
