"""Time the importers against the usual readers, and measure seeks and memory in long openpilot routes."""

import argparse
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import can
import numpy as np
import zstandard

from splatpilot import open_route
from splatpilot.sim.sources.openpilot.columns import Structs, message_bounds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "fakes"))
from comma_device import SCHEMA, event, structs

FRAMES = 100_000  # in each CAN log
RNG = np.random.default_rng(0)


def cpu_seconds(work):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(2))


def minute(hz):
    """At 100 Hz about a real rlog: 60,000 events, 240,000 CAN frames and 45 MB, most of it of no use to us."""
    frames = [{"address": address, "dat": RNG.bytes(8), "src": address % 3} for address in range(40)]
    tick = event(0, "can", frames) + event(0, "carState", {"vEgo": 20.0}) + event(0, "carControl", {"enabled": True})
    noise = [RNG.bytes(50).hex() * 8 for _ in range(4 * hz)]
    others = [event(0, "novelty", text) for text in noise]
    ticks = (tick + b"".join(others[each] for each in RNG.integers(len(others), size=7)) for _ in range(60 * hz))
    data = b"".join(ticks)
    stamps = Structs.roots(data, message_bounds(data)[0], SCHEMA.Event.schema).start
    words = np.frombuffer(data, np.int64).copy()
    words[stamps] += np.linspace(0, 60e9, len(stamps), endpoint=False).astype(np.int64)
    return words, stamps


def write_route(folder, hz, minutes):
    words, stamps = minute(hz)
    for number in range(minutes):
        (folder / str(number)).mkdir(parents=True)
        (folder / str(number) / "rlog.zst").write_bytes(zstandard.compress(words.tobytes(), 1))
        words[stamps] += 60 * 10**9
    return folder


def read_all(path):
    route = open_route(path)
    return sum(len(rows) for piece in route.pieces(route.topics) for rows in piece.values())


def read_event_by_event(path):
    """As a script on openpilot's LogReader does, for the CAN frames and the speed alone."""
    rows = []
    for each in SCHEMA.Event.read_multiple_bytes(zstandard.decompress(path.read_bytes())):
        if (which := each.which()) == "can":
            stamp = each.logMonoTime
            rows += [(stamp, frame.address, frame.dat, frame.src) for frame in each.can]
        elif which == "carState":
            rows.append((each.logMonoTime, each.carState.as_struct(structs.CarState).vEgo))


def compare(title, path, theirs):
    ours, usual = cpu_seconds(lambda: read_all(path)), cpu_seconds(lambda: theirs(path))
    print(f"{title:24} {ours:5.2f} s against {usual:5.2f} s: {usual / ours:4.1f} times as fast (aim: 2)")


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hour = write_route(folder / "hour", 100, 60)
        compare("openpilot rlog, a minute", hour / "0" / "rlog.zst", read_event_by_event)
        for suffix in (".log", ".asc", ".blf", ".csv", ".trc"):
            with can.Logger(path := folder / f"bus{suffix}") as logger:
                for index in range(FRAMES):
                    logger(can.Message(index / 2000, index % 99, is_extended_id=False, channel=0, data=RNG.bytes(8)))
            compare(f"{FRAMES:,} frames, {suffix}", path, lambda path: list(can.LogReader(path)))

        route, slowest = open_route(hour), 0.0
        for start in (2000, 659, 3300, 1381):
            began = time.process_time()
            route.read("car_state", start, start + 1)
            slowest = max(slowest, time.process_time() - began)
        print(f"slowest seek in an hour of rlogs: {slowest:.2f} s (target: under 0.5)")

        for hours in (1, 10):
            path = write_route(folder / f"{hours} h", 2, 60 * hours)
            tracemalloc.start()
            rows = read_all(path)
            print(
                f"{hours:2} h, {rows:,} rows: {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB at most (target: flat)"
            )
            tracemalloc.stop()


if __name__ == "__main__":
    main()
