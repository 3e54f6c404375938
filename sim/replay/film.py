"""Writes a replay as a video, with the plan drawn on each picture."""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np

from splatpilot.calib.camera import Camera
from splatpilot.hardware.video import VideoWriter
from splatpilot.runtime.messages import TOPICS, Level
from splatpilot.sim.overlay import AMBER, RED, WHITE, Colour, draw_footer, draw_plan
from splatpilot.sim.replay.instants import Instant

RATE_FROM = 9  # pictures


def film(path: Path, camera: Camera, instants: Iterable[Instant]) -> None:
    """Every picture keeps its timing."""
    pictured = ((now, rgb, newest) for now, rgb, newest in instants if rgb is not None)
    if not (opening := list(islice(pictured, RATE_FROM))):
        return
    periods = np.diff([now for now, _, _ in opening])
    fps = 1 / float(np.clip(np.median(periods), 1e-3, 1.0)) if len(periods) else TOPICS["frame"].hz
    with VideoWriter(path, camera.width, camera.height, fps) as video:
        for now, rgb, newest in chain(opening, pictured):
            if "plan" in newest and "car_state" in newest:
                picture = draw_plan(
                    rgb, camera, newest["plan"].body.plan, newest["car_state"].body.speed, f"{now:.1f} s"
                )
            else:
                picture = np.array(rgb)
            lines: list[tuple[str, Colour]] = []
            if ghost := newest.get("ghost"):
                lines.append((f"Closed loop: {ghost.body.describe()}", AMBER if ghost.body.lately_put_back else WHITE))
            elif (command := newest.get("command")) and (alert := command.body.alert).level is not Level.none:
                lines.append((alert.what, {Level.notice: WHITE, Level.warning: AMBER, Level.alarm: RED}[alert.level]))
            draw_footer(picture, lines)
            video.write(picture, now - opening[0][0])
