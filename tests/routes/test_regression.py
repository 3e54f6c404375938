"""Today's code and bundled policy against a recorded drive. `make regression-route` accepts a change."""

from pathlib import Path

from splatpilot.runtime.policy import BUNDLED
from splatpilot.sim.logs.diff import Rules, diff
from splatpilot.sim.replay.exact import replay_exactly
from splatpilot.sim.sources.own import OwnRoute

ROUTE = Path(__file__).with_name("regression")
RULES = Rules(tolerances={"*.effort": 1e-3})  # on another processor the torque may round to the next of its 1500 steps


def test_the_recorded_drive_comes_out_the_same(tmp_path):
    route = OwnRoute(ROUTE)
    assert {"ready", "engaged", "overridden", "handing_back", "off"} == set(route.read("command")["assist"])
    summary = replay_exactly(route, model=BUNDLED, out=tmp_path / "today")
    assert (summary["gap"], summary["messages_checked"]) == (None, 3 * len(route.read("command")) + summary["frames"])
    assert diff(route, OwnRoute(tmp_path / "today"), RULES).differences == [], "if meant, run `make regression-route`"


def test_it_would_notice_a_small_change(tmp_path):
    route = OwnRoute(ROUTE)
    replay_exactly(route, stop=2.5, model=BUNDLED, changes={"alpha": 0.95}, out=tmp_path / "changed")
    found = {difference.signal for difference in diff(route, OwnRoute(tmp_path / "changed"), RULES).differences}
    assert {"plan.curvature", "command.effort"} <= found
