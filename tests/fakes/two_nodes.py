"""Trains on a cluster of two local Ray nodes, and kills a worker in stage 1 and another in the rollouts."""

import json
import os
import pkgutil
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

from splatpilot.sim.progress import quietly
from splatpilot.training import jobs, rad, train
from splatpilot.training.cluster import Workers, private_ray
from splatpilot.training.recipe import Recipe

RECIPE, FOLDER = map(Path, sys.argv[1:])


def deadly_once(module, name):
    def job(*arguments):
        try:
            (FOLDER / f"{name}.killed").touch(exist_ok=False)
            os.kill(os.getpid(), signal.SIGKILL)
        except FileExistsError:
            return pkgutil.resolve_name(f"splatpilot.training.{module}:{name}")(*arguments)

    return job


with private_ray() as home:
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"temp_dir": str(home)})
    try:
        cluster.add_node(**node)
        jobs.watch, rad.roll_out = deadly_once("jobs", "watch"), deadly_once("rollouts", "roll_out")
        train.POLICIES.clear()  # exporting is slow, and tested elsewhere
        workers = Workers(address=cluster.address)
        result = train.train(Recipe.load(RECIPE), FOLDER, workers, lambda _: nullcontext(quietly))
        said = {"nodes": len(cluster.list_all_nodes()), "killed": sorted(path.stem for path in FOLDER.glob("*.killed"))}
        print(json.dumps(said | {"resumed_at_round": result["perception"]["resumed_at_round"]}))
    finally:
        cluster.shutdown()
