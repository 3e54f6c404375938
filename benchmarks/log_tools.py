"""Time the `log` commands and take their peak memory, on the given recordings or on made-up drives of two lengths."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from splatpilot.sim.logs.importing import import_route
from splatpilot.sim.sources import open_route
from splatpilot.sim.sources.route import Route
from splatpilot.sim.sources.tables import can_table, spans, table

MAX_GROWTH = 1.25  # of peak memory, from the shortest drive to the longest


class MadeUpDrive(Route):
    """Car state, commands and one CAN message at 100 Hz, with a disengagement every five minutes, and no video."""

    kind, car, topics = "splatpilot", "TOYOTA_RAV4", ("car_state", "command", "can")

    def __init__(self, hours):
        self.path, self.seconds = Path("made up"), hours * 3600

    def pieces(self, topics, start=0.0, stop=math.inf):
        for first, last in spans(start, min(stop, self.seconds), self.seconds):
            times = np.arange(round(first * 100), round(last * 100)) / 100
            data = np.random.default_rng(round(first)).integers(0, 256, (len(times), 8), np.uint8)
            yield {
                "car_state": table(times, speed=25 + 6 * np.sin(times / 50), steering_angle=np.sin(times) / 20),
                "command": table(times, assist=np.where(times % 300 < 290, "engaged", "ready"), effort=np.sin(times)),
                "can": can_table(times, 0, 0x25, 8, data),
            }


def commands(source, seconds, out):
    return {
        "info": ["info", source],
        "find --event": ["find", source, "--event", "disengagement"],
        "find --where": ["find", source, "--where", "speed > 30"],
        "diff": ["diff", source, source],
        "export candump": ["export", source, "--out", out / "can.log"],
        "export 10 s, MCAP": ["export", source, "--from", max(seconds - 10, 0), "--out", out / "end.mcap"],
        "view --at": ["view", source, "--at", seconds / 2, "--out", out / "middle.rrd"],
    }


def measure(arguments):
    """Wall seconds with Python's start, CPU seconds, and peak MB."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "splatpilot", "log", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    return None if status else (time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path)
    parser.add_argument("--hours", nargs="+", type=float, default=[0.1, 1])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sources, first_peaks = list(arguments.sources), {}
        for hours in () if sources else arguments.hours:
            sources.append(Path(folder, f"{hours:g} h"))
            import_route(MadeUpDrive(hours), sources[-1])
        for index, source in enumerate(sources):
            seconds = open_route(source).seconds
            print(f"{source.name}, {seconds:.0f} s")
            for title, command in commands(source, seconds, Path(folder, str(index))).items():
                if figures := measure(command):
                    wall, cpu, peak = figures
                    growth = f"{peak / first_peaks.setdefault(title, peak):.2f} times the first (target {MAX_GROWTH})"
                    shown = f", {growth}" if index and not arguments.sources else ""
                    print(f"  {title:<18} {wall:6.1f} s, {cpu:6.1f} s of CPU, {peak:4.0f} MB{shown}", flush=True)
                else:
                    print(f"  {title:<18} failed")


if __name__ == "__main__":
    main()
