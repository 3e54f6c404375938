"""Writes a Rerun recording: pictures, the planned path, signals, decoded CAN and events."""

import math
from itertools import chain
from pathlib import Path
from uuid import uuid4

import cv2
import numpy as np
import rerun as rr

from splatpilot.calib.arrays import Floats
from splatpilot.calib.camera import Camera
from splatpilot.runtime.messages import Assist, Level
from splatpilot.runtime.screen.ribbon import ribbon_edges
from splatpilot.sim.logs.dbc import decoded, undescribed
from splatpilot.sim.logs.events import Event, EventFinder, Pace
from splatpilot.sim.logs.moments import moments
from splatpilot.sim.logs.privacy import Censor
from splatpilot.sim.logs.tables import CAN_TOPICS, Span, changed, flattened, is_text, jpeg, pieces
from splatpilot.sim.logs.view.layout import layout
from splatpilot.sim.logs.view.viewer import TIMELINE
from splatpilot.sim.overlay import AMBER, BLUE, GREEN, GREY, RED, WHITE
from splatpilot.sim.progress import Progress, quietly
from splatpilot.sim.sources.route import Route, Table
from splatpilot.sim.sources.tables import Column, columns

PICTURE_WIDTH = 960  # at most
MAX_ELEMENTS = 3  # of an array that is plotted
LOG_LEVELS = {str(Level.warning): "WARN", str(Level.alarm): "ERROR"}
SERIES_COLOURS = {  # of those that share a plot
    **dict.fromkeys(("plan/curvature", "plan/offset"), GREEN),
    **dict.fromkeys(("command/curvature", "command/effort"), AMBER),
    **dict.fromkeys(("car_state/curvature", "car_state/effort", "plan/uncertainty"), BLUE),
}
ASSIST_COLOURS = {
    Assist.off: GREY,
    Assist.ready: BLUE,
    Assist.engaged: GREEN,
    Assist.overridden: AMBER,
    Assist.handing_back: RED,
}


def write_recording(route: Route, out: Path, span: Span, private: bool, progress: Progress) -> None:
    censor = Censor(route, span, private, False, route.topics)
    with rr.RecordingStream("splatpilot", recording_id=uuid4()) as stream:
        stream.save(out)
        stream.set_log_time_enabled(False)
        stream.set_log_tick_enabled(False)
        stream.send_recording_name(route.path.name)
        scribe, finder, track = (
            _Scribe(stream),
            EventFinder(route, span),
            _Track(by_pose=private and "pose" in route.topics),
        )
        for piece in map(censor, pieces(route, route.topics, span, quietly if route.camera else progress)):
            finder.read(piece)
            for topic in piece.keys() - {*CAN_TOPICS, "frame"}:
                scribe.signals(topic, piece[topic])
            for name, table in chain(decoded(piece, route.car), undescribed(piece, route.car)):
                scribe.can_message(name, table)
            if "plan" in piece:
                scribe.paths(piece["plan"])
            if track.topic in piece:
                scribe.track(*track.follow(piece[track.topic]))
            stream.flush()
        for event in finder.finish():
            scribe.event(event)
        if route.camera:
            scribe.pictures(route, route.camera, span, progress)
        stream.send_blueprint(layout(scribe.entities))


class _Scribe:
    def __init__(self, stream: rr.RecordingStream) -> None:
        self._stream = stream
        self.entities: set[str] = set()
        states = rr.StateConfiguration(values=list(map(str, ASSIST_COLOURS)), colors=list(ASSIST_COLOURS.values()))
        stream.log("command/assist", states, static=True)
        for entity, colour in SERIES_COLOURS.items():
            stream.log(entity, rr.SeriesLines(colors=colour), static=True)

    def signals(self, topic: str, table: Table) -> None:
        small = [name for name in columns(table) if math.prod(table.dtype[name].shape) <= MAX_ELEMENTS]
        for name, column in flattened(table[["time", *small]]).items():
            if is_text(column) or column.dtype == bool:
                rows = changed(column)
                states = np.where(column[rows], name, "") if column.dtype == bool else column[rows]
                self._send(f"{topic}/{name}", table["time"][rows], rr.StateChange.columns(state=states.tolist()))
            else:
                self._send(f"{topic}/{name}", table["time"], rr.Scalars.columns(scalars=column.astype(float)))

    def can_message(self, name: str, table: Table) -> None:
        entity, signals = name.replace(".", "/"), columns(table)
        if entity not in self.entities:
            self._stream.log(entity, rr.SeriesLines(names=signals), static=True)
        values = np.column_stack([table[signal] for signal in signals])
        self._send(entity, table["time"], rr.Scalars.columns(scalars=values))

    def paths(self, plans: Table) -> None:
        strips = [_from_above(path[np.isfinite(path).all(axis=1)]) for path in plans["path"]]
        self._stream.log("path", rr.LineStrips2D.from_fields(colors=[GREEN], radii=[-2.0]), static=True)
        self._send("path", plans["time"], rr.LineStrips2D.columns(strips=strips))

    def track(self, times: Column, places: Floats) -> None:
        if not len(times):
            return
        points = _from_above(places)
        self._stream.log(f"track/{times[0]:.0f}", rr.LineStrips2D([points], colors=GREY, radii=-1.5), static=True)
        self._stream.log("track/car", rr.Points2D.from_fields(colors=[WHITE], radii=[-5.0]), static=True)
        self._send("track/car", times, rr.Points2D.columns(positions=points))

    def event(self, event: Event) -> None:
        lasting = f" for {event.stop - event.start:.2f} s" if event.stop > event.start else ""
        words = ": ".join(filter(None, (f"{event.start:.1f} s", event.kind + lasting, event.text)))
        self._log("events", event.start, rr.TextLog(words, level=LOG_LEVELS.get(event.level, "INFO")))

    def pictures(self, route: Route, camera: Camera, span: Span, progress: Progress) -> None:
        width = min(camera.width, PICTURE_WIDTH)
        camera = camera.resized(width, max(round(camera.height * width / camera.width), 1))
        for shot, plan, *_ in moments(route, span, progress):
            small = np.asarray(cv2.resize(shot.rgb(), (camera.width, camera.height)), np.uint8)
            self._log("camera", shot.time, rr.EncodedImage(contents=jpeg(small), media_type="image/jpeg"))
            if "plan" in route.topics:
                edges = ribbon_edges(camera, np.asarray(plan.path if plan else np.zeros((0, 2)), float))
                seen = [side[(side[:, 1] <= camera.height)] for side in edges.swapaxes(0, 1)]
                self._log("camera/path", shot.time, rr.LineStrips2D(seen, colors=GREEN, radii=-1.5))

    def _send(self, entity: str, times: Column, components: rr.ComponentColumnList) -> None:
        self.entities.add(entity)
        self._stream.send_columns(entity, [rr.TimeColumn(TIMELINE, duration=np.array(times))], components)

    def _log(self, entity: str, time: float, content: rr.AsComponents) -> None:
        self.entities.add(entity)
        self._stream.set_time(TIMELINE, duration=time)
        self._stream.log(entity, content)


def _from_above(points: Floats) -> Floats:
    """Forward is up the screen, and left is left."""
    return -points[:, 1::-1]


class _Track:
    """Where the car went: by its poses, or else by reckoning from its speed and steering."""

    def __init__(self, by_pose: bool) -> None:
        self.topic = "pose" if by_pose else "car_state"
        self._pace, self._heading, self._place = Pace(), 0.0, 0j

    def follow(self, table: Table) -> tuple[Column, Floats]:
        if self.topic == "pose":
            return table["time"], table["matrix"][:, :2, 3]
        if not {"speed", "curvature"} <= set(columns(table)):
            return np.zeros(0), np.zeros((0, 2))
        before, joined = self._pace.advance(table["time"])
        steps = np.nan_to_num(table["speed"] * (table["time"] - before) * joined)
        headings = self._heading + np.cumsum(np.nan_to_num(table["curvature"]) * steps)
        places = self._place + np.cumsum(steps * np.exp(1j * headings))
        self._heading, self._place = headings[-1], places[-1]
        return table["time"], np.column_stack([places.real, places.imag])
