"""The traffic benchmark as a page: its tables, a film for each family, and films of the worst clips."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from splatpilot.calib.arrays import Floats, Pixels
from splatpilot.calib.camera import Camera
from splatpilot.hardware.video import VideoWriter
from splatpilot.runtime.plan import Plan
from splatpilot.sim.evaluation.benchmark import AGAINST, POLICY, Results, by_family
from splatpilot.sim.evaluation.clip import Episode, Event, Trace
from splatpilot.sim.evaluation.metrics import intervals, scores
from splatpilot.sim.evaluation.traffic import TrafficSuite
from splatpilot.sim.overlay import GREEN, RED, WHITE, draw_footer, draw_plan
from splatpilot.sim.progress import Progress
from splatpilot.sim.workers import in_parallel

COLUMNS = ("CR", "DCR", "SCR", "DR", "PDR", "HDR", "ADD", "long_jerk", "lat_jerk", "progress")
WORST = 6  # clips that get a film
FILM_HZ, LINGER_S = 10, 1.0
CAMERA = Camera.from_fov(560, 260, math.radians(85))
ENDINGS = {
    None: "no event",
    Event.DYNAMIC_COLLISION: "hit a road user",
    Event.STATIC_COLLISION: "hit an obstacle",
    Event.POSITION: "left the path",
    Event.HEADING: "turned off the path",
}


def write_report(folder: Path, suites: Mapping[str, TrafficSuite], results: Results, advance: Progress) -> Path:
    """In each film the policy is on the right, and the one that it is held against on the left."""
    names = {driver: suite.policy().path.stem for driver, suite in reversed(list(suites.items()))}
    if len(set(names.values())) < len(names):
        names = {driver: f"{name} ({driver})" for driver, name in names.items()}
    seeds, ours = suites[POLICY].seeds, results[POLICY]

    def telling(clip: int) -> tuple[bool, bool]:
        differ = (ours[clip].event is None) != (results.get(AGAINST, ours)[clip].event is None)
        return differ, results["constant speed"][clip].event is not None

    families = dict.fromkeys(trace.family for trace in ours)
    typical = [max((n for n, trace in enumerate(ours) if trace.family == name), key=telling) for name in families]
    worst = sorted(range(len(ours)), key=lambda clip: _badness(ours[clip]), reverse=True)[:WORST]
    labelled = {name: suites[driver] for driver, name in names.items()}
    in_parallel(partial(_film, folder, labelled), [seeds[clip] for clip in {*typical, *worst}], advance)

    def figure(clip: int) -> str:
        endings = "; ".join(f"{name}: {ENDINGS[results[driver][clip].event]}" for driver, name in names.items())
        title = f"{ours[clip].family.replace('_', ' ')}, seed {seeds[clip]}"
        video = f'<video src="{seeds[clip]}.mp4" controls muted loop preload="metadata"></video>'
        return f"<figure>{video}<figcaption><b>{escape(title)}.</b> {escape(endings)}</figcaption></figure>"

    family_rows = {
        f"{family.replace('_', ' ')}: {name}": by_family(results[driver])[family]
        for family in by_family(ours)
        for driver, name in names.items()
    }
    page = Template(files(__package__).joinpath("report.html").read_text()).substitute(
        clips=len(ours),
        first_seed=seeds[0],
        overall=_table({names.get(driver, driver): traces for driver, traces in results.items()}),
        families=_table(family_rows),
        typical="\n".join(map(figure, typical)),
        worst="\n".join(map(figure, worst)),
    )
    (folder / "index.html").write_text(page)
    return folder / "index.html"


def _badness(trace: Trace) -> tuple[bool, float]:
    """Events by their speed, and then the other clips by how far they strayed."""
    return (True, float(trace.speed[-1])) if trace.event else (False, float(np.abs(trace.offset).max()))


def _table(rows: Mapping[str, Sequence[Trace]]) -> str:
    lines = ["<tr><th></th>" + "".join(f"<th>{name.replace('_', ' ')}</th>" for name in COLUMNS) + "</tr>"]
    for title, traces in rows.items():
        scored = {name: values for name, values in scores(traces).items() if name in COLUMNS}
        cells = (
            f"<td>{scored[name].mean():.3f}<small>{low:.3f} to {high:.3f}</small></td>"
            for name, (low, high) in intervals(scored).items()
        )
        lines.append(f"<tr><th>{escape(title)}</th>{''.join(cells)}</tr>")
    return "\n".join(["<table>", *lines, "</table>"])


def _film(folder: Path, suites: Mapping[str, TrafficSuite], seed: int) -> None:
    films = [_frames(name, suite, seed) for name, suite in suites.items()]
    with VideoWriter(folder / f"{seed}.mp4", CAMERA.width * len(films), CAMERA.height, FILM_HZ) as video:
        for frame in range(max(map(len, films)) + round(LINGER_S * FILM_HZ)):
            video.write(np.hstack([film[min(frame, len(film) - 1)] for film in films]))


def _frames(name: str, suite: TrafficSuite, seed: int) -> list[Pixels]:
    moments: list[tuple[Episode, Plan, float, float, Floats]] = []

    def watch(episode: Episode, plan: Plan) -> None:
        if episode.now * FILM_HZ >= len(moments) - 1e-6:
            moments.append((episode, plan, episode.speed, episode.time, episode.pose))

    event, frames = suite.drive(seed, watch).event, []
    for episode, plan, speed, time, pose in moments:  # afterwards, since a scene keeps one camera ready at a time
        (picture,) = episode.scene.render(CAMERA, [pose], [time], threads=1)
        frames.append(draw_plan(picture, CAMERA, plan, speed, f"pedals {plan.acceleration:+z.1f} m/s²"))
        ending = [(ENDINGS[event], RED if event else GREEN)] if len(frames) == len(moments) else []
        draw_footer(frames[-1], [*ending, (name, WHITE)])
    return frames
