"""Records the regression route anew. Run `make regression-route` after a change that is meant to alter driving."""

import shutil
import tempfile
from pathlib import Path

from splatpilot.runtime.log.header import Header, Setup, model_hash
from splatpilot.runtime.log.recorded_graph import RecordedGraph
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.nodes import WarpNode
from splatpilot.runtime.policy import Policy
from splatpilot.sim.car.driver import Deed
from splatpilot.sim.drive_world import install
from splatpilot.sim.rig import CAMERA_AHEAD_M, Eyes, Rig
from splatpilot.sim.roads import generate_road

ROUTE = Path(__file__).with_name("regression")
SEED, CAMERA_DELAY = 0, 0.03
SCRIPT = [(None, 1.5), (Deed.engage, 2.0), (Deed.nudge_left, 1.0), (Deed.open_door, 0.7), (Deed.brake, 0.3)]


class CoarseWarp:
    """Views with a quarter of the pixels and 16 levels, which take a seventh of the room."""

    reads, writes = WarpNode.reads, WarpNode.writes

    def __init__(self, warp: WarpNode) -> None:
        self._warp = warp

    def step(self, inputs, now):
        view = self._warp.step(inputs, now)
        return view._replace(pixels=(view.pixels[::2, ::2] & 0xF0 | 8).repeat(2, axis=0).repeat(2, axis=1))


def record(path: Path) -> None:
    """With no video, and no copy of the bundled policy."""
    settings, policy, scene = install("TOYOTA_RAV4", SEED), Policy(provider="cpu"), generate_road("country", SEED, 10)
    rig = Rig(scene.path, settings.platform, SEED, eyes=Eyes(scene, settings.camera, policy), camera_delay=CAMERA_DELAY)
    setup = Setup.of(settings).model_copy(update={"camera_ahead_m": CAMERA_AHEAD_M, "camera_delay": CAMERA_DELAY})
    header = Header(car=settings.platform, setup=setup, model_sha256=model_hash(policy.path))
    with RouteWriter(path, header) as writer:
        warp, *others = rig.graph.nodes
        rig.graph = RecordedGraph([CoarseWarp(warp), *others], writer)
        rig.vehicle.driver.eager = False
        for deed, seconds in SCRIPT:
            if deed:
                rig.vehicle.driver.do(deed)
            rig.run(seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder))
        shutil.copytree(Path(folder, "0000"), ROUTE / "0000", dirs_exist_ok=True)
    print(f"{ROUTE}: {sum(file.stat().st_size for file in ROUTE.glob('*/*')) / 1e3:.0f} kB")
