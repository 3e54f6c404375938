"""The speed and memory of stage 3's rollouts on all cores, and the time that the policy file takes for a frame."""

import argparse
import time
from pathlib import Path

import numpy as np
import psutil
import torch

from splatpilot.runtime.policy import Policy
from splatpilot.sim.roads import FIRST_TRAINING_SEED
from splatpilot.training.checkpoint import Checkpoint, new_network
from splatpilot.training.cluster import Workers
from splatpilot.training.recipe import Recipe
from splatpilot.training.rollouts import roll_out


def frame_ms(model):
    policy, times = Policy(model, "cpu"), []
    view = policy.description.view
    for picture in np.random.default_rng(0).integers(256, size=(300, 1, view.height, view.width, 3), dtype=np.uint8):
        began = time.perf_counter()
        policy(picture, np.array([20.0]))
        times.append(time.perf_counter() - began)
    return f"{policy.path.stat().st_size / 1e6:.1f} MB (target 10), {1e3 * np.median(times):.2f} ms a frame (target 3)"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, help="Untrained clips end early, which makes them dearer per step.")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--jobs", type=int, default=24)
    arguments = parser.parse_args()
    print(f"policy: {frame_ms(arguments.model)}")

    recipe = Recipe.load(None)
    network = Checkpoint.load(arguments.checkpoint).network() if arguments.checkpoint else new_network(recipe)
    shared, peak = (recipe, "cpu", network.requires_grad_(False).to(memory_format=torch.channels_last)), 0

    def weigh(done, total):
        nonlocal peak
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        peak = max(peak, sum(process.memory_full_info().pss for process in family)) if done % 8 == 0 else peak

    with Workers() as workers:
        first = FIRST_TRAINING_SEED
        workers.results(workers.start(roll_out, range(first, first + psutil.cpu_count()), *shared))
        began = time.perf_counter()
        tables = workers.results(workers.start(roll_out, range(first, first + arguments.jobs), *shared), weigh)
        rate = sum(len(table.speed) for table in tables) / (time.perf_counter() - began)
    print(f"rollouts: {rate:.0f} steps a second (target 1000), in {peak / 1e9:.1f} GB (target 6)")


if __name__ == "__main__":
    main()
