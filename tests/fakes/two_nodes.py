"""Trains stage 1 on a cluster of two local Ray nodes, and kills the first worker that takes a job."""

import json
import os
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

from splatpilot.sim.progress import quietly
from splatpilot.training import jobs
from splatpilot.training.cluster import Workers, private_ray
from splatpilot.training.recipe import Recipe
from splatpilot.training.train import train

RECIPE, FOLDER = map(Path, sys.argv[1:])


def watch_or_die(*arguments):
    from splatpilot.training.jobs import watch

    try:
        (FOLDER / "killed").touch(exist_ok=False)
        os.kill(os.getpid(), signal.SIGKILL)
    except FileExistsError:
        return watch(*arguments)


with private_ray() as home:
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"temp_dir": str(home)})
    try:
        cluster.add_node(**node)
        jobs.watch, workers = watch_or_die, Workers(address=cluster.address)
        result = train(Recipe.load(RECIPE), FOLDER, workers, lambda _: nullcontext(quietly), until="perception")
        said = {"nodes": len(cluster.list_all_nodes()), "killed": int((FOLDER / "killed").exists())}
        print(json.dumps(said | {"resumed_at_round": result["perception"]["resumed_at_round"]}))
    finally:
        cluster.shutdown()
