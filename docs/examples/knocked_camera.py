"""Records the drive of docs/investigation.md: the driver steers, and the camera has been knocked aside."""

import math
import sys
from dataclasses import replace
from pathlib import Path

from splatpilot.runtime.log.header import Header
from splatpilot.runtime.log.recorded_graph import RecordedGraph
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.nodes import ModelNode, WarpNode
from splatpilot.runtime.policy import Policy
from splatpilot.runtime.realtime import car_nodes_for, controls_for, pilot_for
from splatpilot.sim.drive_world import install
from splatpilot.sim.rig import Eyes, Rig
from splatpilot.sim.roads import generate_road

SEED, SECONDS, KNOCK = 0, 15, math.radians(-3)

settings, policy = replace(install("TOYOTA_RAV4", SEED), provider="cpu"), Policy(provider="cpu")
scene, knocked = generate_road("highway", SEED, SECONDS), replace(settings.camera, yaw=settings.camera.yaw + KNOCK)
rig = Rig(scene.path, settings.platform, SEED, eyes=Eyes(scene, knocked, policy))
rig.vehicle.driver.eager = False
route = Path(sys.argv[1])
route.mkdir(parents=True)
with RouteWriter(route, Header.of(settings), policy.path) as writer:
    pilot, (car_in, car_out) = pilot_for(settings), car_nodes_for(settings)
    rig.graph = RecordedGraph([WarpNode(pilot), ModelNode(pilot), car_in, controls_for(settings), car_out], writer)
    rig.run(SECONDS)
