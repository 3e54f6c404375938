"""The viewer's layout, with only those panels for which the recording has something."""

import re
from collections.abc import Collection
from itertools import groupby

import rerun.blueprint as rrb
from rerun.blueprint.encodings import TextLogColumn, TimelineColumn

from splatpilot.sim.logs.view.viewer import TIMELINE

PLOTS = {
    "Speed, m/s": ["car_state/speed"],
    "Curvature, 1/m": ["plan/curvature", "command/curvature", "car_state/curvature"],
    "Offset, m": ["plan/offset", "plan/uncertainty"],
    "Effort": ["command/effort", "car_state/effort"],
    "Steering wheel, rad": ["car_state/steering_angle"],
}
STATES = ["command/assist", "command/alert_what", "car_state/cruise_on"]
PATH_BOUNDS = rrb.VisualBounds2D(x_range=[-8, 8], y_range=[-60, 4])  # m

Panel = rrb.View | rrb.Container


def layout(entities: Collection[str]) -> rrb.Blueprint:
    def present(names: list[str]) -> list[str]:
        return [f"+ /{name}" for name in names if name in entities]

    def beside(*panels: tuple[str, float, Panel]) -> list[tuple[float, Panel]]:
        return [(share, panel) for entity, share, panel in panels if entity in entities]

    top = beside(
        ("camera", 5, rrb.Spatial2DView(name="Camera", origin="camera")),
        ("path", 1, rrb.Spatial2DView(name="Plan", origin="path", visual_bounds=PATH_BOUNDS)),
        ("track/car", 1.5, rrb.Spatial2DView(name="Track", origin="track")),
    )
    middle = beside(("events", 1, _events()))
    if buses := _can_tabs(entities):
        middle.append((1, rrb.Tabs(*buses, name="CAN")))
    signals: list[tuple[float, Panel]] = [
        (1, rrb.TimeSeriesView(name=name, contents=shown)) for name, names in PLOTS.items() if (shown := present(names))
    ]
    if shown := present(STATES):
        signals.insert(0, (0.5 * len(shown), rrb.StateTimelineView(name="States", contents=shown)))
    left = _stack([(1, _row(top)), (1, _row(middle))])
    return rrb.Blueprint(
        _row([(3, left), (2, _stack(signals))]) or _events(),
        rrb.BlueprintPanel(state="collapsed"),
        rrb.SelectionPanel(state="collapsed"),
        rrb.TimePanel(state="collapsed", timeline=TIMELINE),
    )


def _events() -> Panel:
    shown = [TextLogColumn("LogLevel"), TextLogColumn("Body")]
    return rrb.TextLogView(
        name="Events",
        origin="events",
        columns=rrb.TextLogColumns(timeline_columns=[TimelineColumn(TIMELINE, visible=False)], text_log_columns=shown),
    )


def _can_tabs(entities: Collection[str]) -> list[Panel]:
    messages = [entity.split("/") for entity in entities if re.fullmatch(r"(send)?can\d+/\w+", entity)]
    messages.sort(
        key=lambda message: (message[0], not re.search("STEER|LKA", message[1]), "0x" in message[1], message[1])
    )
    return [
        rrb.Tabs(*(rrb.TimeSeriesView(name=name, origin=f"{bus}/{name}") for _, name in group), name=bus)
        for bus, group in groupby(messages, key=lambda message: message[0])
    ]


def _row(panels: Collection[tuple[float, Panel | None]]) -> Panel | None:
    shares, shown = _filled(panels)
    return rrb.Horizontal(*shown, column_shares=shares) if shown else None


def _stack(panels: Collection[tuple[float, Panel | None]]) -> Panel | None:
    shares, shown = _filled(panels)
    return rrb.Vertical(*shown, row_shares=shares) if shown else None


def _filled(panels: Collection[tuple[float, Panel | None]]) -> tuple[list[float], list[Panel]]:
    return [share for share, panel in panels if panel], [panel for _, panel in panels if panel]
