"""Measures the logger and exact replay, and prints the figures beside their targets. Run it on an idle machine."""

import argparse
import json
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from splatpilot.hardware.virtual import VirtualSensor
from splatpilot.runtime.log import layout
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import TOPICS
from splatpilot.runtime.namespace import Namespace
from splatpilot.runtime.settings import Log
from splatpilot.runtime.supervisor import supervise
from splatpilot.runtime.wire import encode
from splatpilot.sim.drive_world import install, run_vehicle
from splatpilot.sim.faults import LOGGER_FAULTS, NAMES
from splatpilot.sim.faults.trial import process_named
from splatpilot.sim.replay.exact import ExactReplay, replay_exactly
from splatpilot.sim.rig import steady_path
from splatpilot.sim.sources.own import OwnRoute

PARTS = ("replay", "cost", "kills", "long", "faults")
SIZE, NOISE = (1280, 720), 4.0  # of the pictures whose cost is measured; grey levels
TIME_AT = slice(16, 24)  # in an encoded message: after the segment table and the root pointer


def show(name: str, value: object, target: str = "", met: bool = True) -> None:
    shown = f"{value:.3g}" if isinstance(value, float) else str(value)
    print(f"{name:62}{shown:>8}  {target}{'  MISSED' * (not met)}", flush=True)


def drive(seconds: float, *options: object) -> dict:
    command = [sys.executable, "-m", "splatpilot", "drive", "--sim", "--json", "--provider", "cpu", "--screen-port", 0]
    done = subprocess.run(list(map(str, [*command, "--seconds", seconds, *options])), capture_output=True, check=True)
    return json.loads(done.stdout)


def replay(route: Path) -> None:
    for name, from_plans, least in (("", False, 10), (" from the recorded plans", True, 40)):
        summary = replay_exactly(OwnRoute(route), from_plans=from_plans)
        speed = summary["times_real_time"]
        show(f"replay{name}: times real time", speed, f"at least {least}", speed >= least)
        show(f"replay{name}: identical", summary["identical"], "True", summary["identical"])


@contextmanager
def graph_at_720p(source: Path, route: Path, seconds: float) -> Iterator[None]:
    """The real processes. The camera shows the source's road, enlarged and with a sensor's noise."""
    rng, stop, settings = np.random.default_rng(0), threading.Event(), install("TOYOTA_RAV4", 0)
    pictures = [
        (cv2.resize(shot.rgb(), SIZE) + NOISE * rng.standard_normal((*SIZE[::-1], 1), np.float32))
        .clip(0, 255)
        .astype(np.uint8)
        for shot in OwnRoute(source).frames(5, 8)
    ]
    settings = replace(settings, camera=settings.camera.resized(*SIZE), log=Log(route), provider="cpu")

    def film(sensor: VirtualSensor) -> None:
        start = time.monotonic()
        for count, picture in enumerate(cycle(pictures)):
            if stop.wait(start + count / 20 - time.monotonic()):
                return
            sensor.show(picture)

    with Namespace() as namespace:
        namespace.spawn(
            "vehicle", run_vehicle, settings.platform, steady_path(25, seconds=seconds + 60), 1.8, 0, seconds
        )
        namespace.spawn("supervisor", supervise, settings)
        camera = threading.Thread(target=film, args=(VirtualSensor(),))
        camera.start()
        try:
            while not (route / "0000" / layout.VIDEO).exists():
                time.sleep(0.1)
            yield
        finally:
            stop.set()
            camera.join()


def cost(source: Path, route: Path, seconds: float = 20.0) -> None:
    with graph_at_720p(source, route, seconds):
        time.sleep(1)
        logger = process_named("logger")

        def used() -> np.ndarray:
            return np.array([sum(logger.cpu_times()[:2]), sum(file.stat().st_size for file in route.glob("*/*"))])

        before = used()
        time.sleep(seconds)
        cores, rate = (used() - before) / seconds
    show("logging at 1280x720: cores", float(cores), "at most 0.25", cores <= 0.25)
    show("logging at 1280x720: MB a minute", float(rate * 60e-6), "at most 100", rate * 60e-6 <= 100)
    show(
        "logging at 1280x720: pictures kept a second",
        len(OwnRoute(route).read("frame", 2, seconds)) / (seconds - 2),
        "20",
    )


def kills(source: Path, route: Path, count: int) -> None:
    rng, losses, truncated = np.random.default_rng(0), [], 0
    with graph_at_720p(source, route, 3 * count):
        for _ in range(count):
            time.sleep(rng.uniform(1, 2))
            process_named("logger").kill()
            killed, segments = time.monotonic(), layout.segment_folders(route)  # not yet its successor's
            newest = OwnRoute(segments[-1])
            opened = newest if "can" in newest.topics else OwnRoute(segments[-2])  # a minute had only just begun
            last = min(opened.read("can")["time"].max(initial=0), max((s.time for s in opened.frames()), default=0))
            losses.append(killed - opened.origin - last)
            truncated += newest.truncated and OwnRoute(route).truncated
    show(f"{count} kills: routes that open and say truncated", truncated, str(count), truncated == count)
    show(f"{count} kills: the most seconds lost", float(max(losses)), "at most 1", max(losses) <= 1)


def lengthen(source: Path, route: Path, minutes: int) -> None:
    """The source's first minute, after copies of its messages at earlier times. Those have no pictures or views."""
    minute = OwnRoute(source / "0000")
    topics = [topic for topic in TOPICS if topic != "view"]
    messages = [(message, bytearray(encode(message))) for message in minute.messages(topics=topics)]
    origin = minute.origin - layout.SEGMENT_S * (minutes - 1)
    with RouteWriter(route, minute.header, minute.model(), origin) as writer:
        for earlier in layout.SEGMENT_S * np.arange(minutes - 1, 0, -1):
            times = np.array([message.time for message, _ in messages]) - earlier
            for (message, data), moment, stamp in zip(messages, times.tolist(), times.view("V8").tolist(), strict=True):
                data[TIME_AT] = stamp
                writer.write_encoded(message.topic, bytes(data), moment, message.seq)
    last = route / f"{len(layout.segment_folders(route)):04}"
    last.mkdir()
    for name in (layout.LOG, layout.VIDEO):
        shutil.copy(source / "0000" / name, last / name)


def use(path: Path, whole: bool) -> tuple[float, float]:
    """The seconds to read a route's tables, and the peak MB of that and of a replay."""
    began, route = time.perf_counter(), OwnRoute(path)
    for _ in route.pieces(["can", "car_state", "command"]):
        pass
    seconds = time.perf_counter() - began
    for _ in ExactReplay(route, from_plans=True).messages(0.0 if whole else route.seconds - 180, everything=False):
        pass
    peak_kb = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]  # getrusage counts the parent's
    return seconds, int(peak_kb) / 1e3


def long(source: Path, folder: Path, lengths: list[int], whole: bool) -> None:
    peaks = []
    for hours in lengths:
        lengthen(source, path := folder / f"{hours}h", 60 * hours)
        slowest = 0.0
        for back in np.random.default_rng(0).uniform(5, 50, 10):
            began, route = time.perf_counter(), OwnRoute(path)
            next(route.frames(route.seconds - back)).rgb()
            next(message for message in ExactReplay(route).messages(route.seconds - back) if message.topic == "plan")
            slowest = max(slowest, time.perf_counter() - began)
        show(f"{hours} h: s to open, seek, and get a picture and a new plan", slowest, "under 0.5", slowest < 0.5)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            seconds, peak = fresh.submit(use, path, whole).result()
        peaks.append(peak)
        show(f"{hours} h: s to read can, car_state and command", seconds)
        show(f"{hours} h: peak MB", peak, "does not grow", peak < 1.05 * peaks[0])


def faults(folder: Path, names: list[str]) -> None:
    for name in names:
        summary = drive(12, "--fault", f"{name}@5", "--out", folder / name)
        replayed = replay_exactly(OwnRoute(folder / name))
        if name in LOGGER_FAULTS:
            told = not replayed["identical"] or replayed["truncated"]
            show(f"{name}: the loss is reported", told, "True", told)
            show(f"{name}: assist ends", summary["assist"], "engaged", summary["assist"] == "engaged")
        else:
            show(f"{name}: identical", replayed["identical"], "True", replayed["identical"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--route", type=Path, help="a minute from `drive --sim --out`")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--hours", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--whole", action="store_true", help="replay all of the long routes, not their last 3 minutes")
    parser.add_argument("--faults", nargs="+", choices=NAMES, default=NAMES, metavar="NAME")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = given.route or folder / "source"
        if not given.route and set(given.only) != {"faults"}:
            latency = drive(60, "--out", source)["frame_to_can_ms"]
            show("frame to CAN while recording: median and p99, ms", f"{latency['median']:.0f}, {latency['p99']:.0f}")
        parts = {
            "replay": lambda: replay(source),
            "cost": lambda: cost(source, folder / "cost"),
            "kills": lambda: kills(source, folder / "kills", given.kills),
            "long": lambda: long(source, folder, given.hours, given.whole),
            "faults": lambda: faults(folder, given.faults),
        }
        for part in given.only:
            parts[part]()


if __name__ == "__main__":
    main()
