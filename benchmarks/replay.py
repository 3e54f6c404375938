"""Time `splatpilot replay` on the given videos, or on one made from a generated road, and a hunt through copies."""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from splatpilot import Camera
from splatpilot.hardware.video import VideoWriter
from splatpilot.runtime.policy import BUNDLED
from splatpilot.sim.roads import generate_road

SECONDS, FPS = 10, 25
TARGET = 5  # times real time, for plans only
COPIES = 12


def generated_video(path):
    camera = replace(Camera.from_fov(1280, 720, math.radians(60)), pitch=math.radians(2), yaw=math.radians(-1))
    print("Rendering a highway with pitch 2 and yaw -1 degrees", file=sys.stderr)
    scene = generate_road("highway", 0, SECONDS)
    with VideoWriter(path, camera.width, camera.height, FPS) as writer:
        for times in np.arange(SECONDS * FPS).reshape(SECONDS, FPS) / FPS:
            for picture in scene.render(camera, scene.path.pose(scene.path.distance_at(times)), times):
                writer.write(picture)
    return path


def start(source, options):
    command = [sys.executable, "-m", "splatpilot", "replay", source, "--speed-kmh", "100", "--json", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE)


def replay(source, options):
    """One run in a new process, so that nothing is warm. `process_s` adds Python's start and its imports."""
    began = time.perf_counter()
    with start(source, options) as process:
        return json.load(process.stdout) | {"process_s": time.perf_counter() - began}


def time_video(video, folder, runs):
    drawn = folder / "drawn.mp4"
    kinds = {f"plans only (target {TARGET})": [], "with --video": ["--video", drawn], "closed loop": ["--closed-loop"]}
    for title, options in kinds.items():
        results = []
        for _ in range(runs):
            results.append(replay(video, options))
            drawn.unlink(missing_ok=True)
        speeds, last = [result["times_real_time"] for result in results], results[-1]
        print(
            f"{video.name}, {title}: {statistics.median(speeds):.1f} times real time"
            f" ({min(speeds):.1f} to {max(speeds):.1f}),"
            f" {statistics.median(result['process_s'] for result in results):.2f} s with start-up;"
            f" {last['frames']} frames on {last['provider']},"
            f" pitch {last['horizon']['pitch_deg']:.2f}, yaw {last['horizon']['yaw_deg']:.2f} degrees"
        )


def against_bundled(folder, name):
    """The same network in a file of its own, which the cache must take for another."""
    model = onnx.load(BUNDLED)
    model.doc_string = name
    onnx.save(model, folder / f"{name}.onnx")
    return ["--model", folder / f"{name}.onnx", "--against", BUNDLED]


def time_hunt(video, folder):
    drives, cache = folder / "drives", folder / "cache"
    os.environ["XDG_CACHE_HOME"] = str(cache)
    drives.mkdir()
    for number in range(COPIES):
        shutil.copy(video, drives / f"{number}{video.suffix}")

    def hunt(title, options):
        result = replay(drives, options)
        print(
            f"hunt, {title}: {result['times_real_time']:.0f} times real time; of {result['segments']} segments"
            f" {result['decoded']} decoded and {result['resumed']} resumed"
        )
        return result

    first, second = against_bundled(folder, "first"), against_bundled(folder, "second")
    minutes = hunt("first run", first)["seconds"] / 60
    hunt("with a new model", second)
    hunt("repeated", second)
    print(f"hunt, cache: {sum(file.stat().st_size for file in cache.rglob('*.zst')) / 1e6 / minutes:.0f} MB a minute")

    shutil.rmtree(cache)
    with start(drives, first) as process:
        while process.poll() is None and len(list(cache.glob("*/views/*.zst"))) < COPIES * 2 // 3:
            time.sleep(0.05)
        process.kill()
    hunt("after a kill at two thirds", first)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        videos = arguments.videos or [generated_video(folder / "highway.mp4")]
        for video in videos:
            time_video(video, folder, arguments.runs)
        time_hunt(videos[0], folder)


if __name__ == "__main__":
    main()
