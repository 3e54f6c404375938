"""Exact replay of routes that were recorded on simulated time. tests/sim/test_drive.py has the real-time ones."""

import json
import shutil
from dataclasses import replace

import numpy as np
import onnx
import pytest

from splatpilot import InputError
from splatpilot.hardware.car import LISTEN_TICKS, Car
from splatpilot.hardware.devices import CanFrame
from splatpilot.hardware.identify.identity import Identity
from splatpilot.runtime import lateral
from splatpilot.runtime.log import writer as writer_module
from splatpilot.runtime.log.header import Header, Setup
from splatpilot.runtime.log.recorded_graph import RecordedGraph
from splatpilot.runtime.log.state import NodeState
from splatpilot.runtime.log.writer import RouteWriter
from splatpilot.runtime.messages import MEMORY_S, Memory, View
from splatpilot.runtime.nodes import ModelNode
from splatpilot.runtime.policy import BUNDLED, DESCRIPTION_KEY, VERSION_KEY, Description, Policy
from splatpilot.runtime.realtime import pilot_for
from splatpilot.sim.car.driver import Deed
from splatpilot.sim.car.vehicle import MAKES
from splatpilot.sim.drive_world import install
from splatpilot.sim.replay import exact
from splatpilot.sim.replay.exact import ExactReplay, replay_exactly
from splatpilot.sim.rig import CAMERA_AHEAD_M, Eyes, Rig, steady_path
from splatpilot.sim.sources.own import OwnRoute
from splatpilot.sim.true_policy import VIEW


def header_for(platform="TOYOTA_RAV4", camera=VIEW):
    flags = {"may_steer": True, "mount_calibrated": True, "lane_change": True}
    return Header(
        setup=Setup(platform=platform, camera=camera, camera_ahead_m=CAMERA_AHEAD_M, camera_delay=0.03, **flags)
    )


class Answers(Policy):
    """Numbers each view, and gives the answer that the rig's stand-in gave to it."""

    def __init__(self, rig):
        self.description, self.provider, self.path = rig.stand_in.description, rig.stand_in.provider, BUNDLED
        self._given, self._stand_in = [], rig.stand_in
        self.recording = True

    def __call__(self, views, speeds, *others):
        if self.recording:
            views[0, 0, 0, 0] = len(self._given)
            self._given.append(self._stand_in(views, speeds))
        return self._given[views[0, 0, 0, 0]]


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Eight seconds in two segments, which end in the middle of a lane change."""
    path, rig = tmp_path_factory.mktemp("exact") / "route", Rig(steady_path(25, 0.5, 1), noise=1.0, lane_change=True)
    answers = rig.graph.nodes[1]._pilot.policy = Answers(rig)
    with pytest.MonkeyPatch.context() as patch, RouteWriter(path, header_for(), BUNDLED, origin=0.0) as writer:
        patch.setattr(writer_module, "SEGMENT_S", 2 * MEMORY_S)
        rig.graph = RecordedGraph(rig.graph.nodes, writer)
        rig.run(3.5)
        for deed, seconds in ((Deed.blinker_left, 0.7), (Deed.nudge_left, 3.7)):
            rig.vehicle.driver.do(deed)
            rig.run(seconds)
    answers.recording = False
    assert OwnRoute(path).read("plan", 5.9, 6.1)["change"].tolist() == ["changing"] * 4
    return path, answers


def replay(drive, path=None, *span, out=None, **options):
    replayer = ExactReplay(OwnRoute(path or drive[0]), **options)
    replayer.policy = drive[1]
    return replayer.run(*span, out=out)


def rewritten(drive, path, change):
    """Its last four seconds."""
    with RouteWriter(path, header_for(), BUNDLED) as writer:
        for message in filter(None, map(change, OwnRoute(drive[0]).messages(3.9))):
            writer.write(message)
    return path


@pytest.mark.parametrize("start", [3.9, 6.3])
def test_it_is_identical_from_any_point(drive, start):
    summary, route = replay(drive, None, start), OwnRoute(drive[0])
    assert summary["identical"], summary
    assert summary["frames"] == len(route.read("plan", start))
    assert summary["messages_checked"] == summary["frames"] + 3 * len(route.read("command", start))


def test_pieces_on_several_cores_check_every_message(drive, monkeypatch):
    monkeypatch.setattr(exact, "LEAST_PIECE_S", 3)
    summary = replay(drive)
    assert (summary["identical"], summary["messages_checked"]) == (True, 158 + 3 * 790)


def test_it_is_identical_after_the_first_segment_has_gone(drive, tmp_path):
    shutil.copytree(drive[0], tmp_path / "route", ignore=shutil.ignore_patterns("0000"))
    summary = replay(drive, tmp_path / "route")
    assert (summary["identical"], summary["messages_checked"] > 3 * 380) == (True, True)


@pytest.mark.parametrize("platform", MAKES)
def test_each_car_is_taken_up_in_mid_drive(platform, tmp_path):
    rig = Rig(steady_path(20, 1.0, -2), platform, lane_change=True)
    with RouteWriter(tmp_path, header_for(platform)) as writer:
        rig.graph = RecordedGraph(rig.graph.nodes, writer)
        rig.vehicle.driver.eager = False
        rig.run(1.3)
        rig.vehicle.driver.do(Deed.engage)
        assert rig.run(1.2).steering[-60:].all()
    assert replay_exactly(OwnRoute(tmp_path), 2.1, from_plans=True)["identical"]


def test_a_car_that_found_more_equipment_is_restored_with_it():
    car, other = Car("TOYOTA_RAV4_TSS2", CAMERA_AHEAD_M), Car("TOYOTA_RAV4_TSS2", CAMERA_AHEAD_M)
    state, restored = NodeState([car]), NodeState([other])
    blind_spot = [CanFrame(0x3F6, bytes([255] * 8), 0)]
    for tick in range(LISTEN_TICKS + 2):
        car.read(blind_spot, tick / 100)
    restored.restore(state.capture())
    assert restored.capture() == state.capture()
    assert other.read([], 1.1).blind_left


def test_a_changed_setting_holds_from_any_point_and_its_route_replays(drive, tmp_path):
    summary = replay(drive, None, 6.3, 6.5, out=tmp_path / "part", changes={"alpha": 0.9})
    assert (summary["identical"], summary["first_difference"]["time"]) == (False, pytest.approx(6.3, abs=0.05))
    replay(drive, None, 2.3, 4.5, out=tmp_path / "changed", changes={"alpha": 0.9})
    assert OwnRoute(tmp_path / "changed").header.setup.alpha == 0.9
    assert replay(drive, tmp_path / "changed", 1.8)["identical"]


def test_a_changed_gain_is_noticed(drive, monkeypatch):
    monkeypatch.setattr(lateral, "MAX_JERK", lateral.MAX_JERK / 100)
    summary = replay_exactly(OwnRoute(drive[0]), 6.3, from_plans=True)
    assert (summary["identical"], summary["first_difference"]["signal"].split(".")[0]) in [
        (False, topic) for topic in ("car_state", "command")
    ]


def test_one_changed_weight_is_noticed(tmp_path):
    policy = Policy(provider="cpu")
    view = policy.description.view
    rig = Rig(steady_path(25), lane_change=True, eyes=Eyes(None, VIEW, policy))
    with RouteWriter(tmp_path / "route", header_for(), policy.path) as writer:
        graph = RecordedGraph(rig.graph.nodes, writer)
        for step in range(3):
            pixels = np.random.default_rng(step).integers(0, 256, (view.height, view.width, 3), np.uint8)
            graph.publish("view", View(pixels, step / 20), step / 20)
    network = onnx.load(BUNDLED)
    first = next(node for node in network.graph.node if node.op_type == "Conv")
    tensor = next(tensor for tensor in network.graph.initializer if tensor.name == first.input[1])
    weights = onnx.numpy_helper.to_array(tensor).copy()
    weights.flat[0] += 0.01
    tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    onnx.save(network, tmp_path / "changed.onnx")

    route = OwnRoute(tmp_path / "route")
    assert route.model() == tmp_path / "route" / "model.onnx"
    assert replay_exactly(route)["identical"]
    assert replay_exactly(route, model=tmp_path / "changed.onnx")["first_difference"]["signal"].startswith("plan.")


@pytest.mark.parametrize(("topic", "seq"), [("can", 560), ("command", 560), ("view", 112)])
def test_a_gap_is_never_identical_and_the_replay_goes_on_after_it(drive, tmp_path, topic, seq):
    rewritten(drive, tmp_path, lambda message: None if (message.topic, message.seq) == (topic, seq) else message)
    summary = replay(drive, tmp_path, 0, 2.3)
    assert (summary["identical"], summary["messages_differing"], bool(summary["gap"])) == (False, 0, True)
    assert replay(drive, tmp_path, 2.1, 2.3)["identical"]


@pytest.mark.parametrize(
    ("old", "new"), [(b":Engagement", b":Gone"), (b'["enum",', b'["list",'), (b'"_integral":', b'"_integral":"a","b":')]
)
def test_state_that_no_longer_fits_still_replays(drive, tmp_path, old, new):
    def age(message):
        aged = isinstance(message.body, Memory)
        return (
            message._replace(body=message.body._replace(nodes=message.body.nodes.replace(old, new)))
            if aged
            else message
        )

    summary = replay(drive, rewritten(drive, tmp_path, age), 2.12, 2.52)
    assert (summary["identical"], summary["state_fits"], summary["frames"]) == (False, False, 8)


@pytest.mark.parametrize(
    "name", ["subprocess:Popen", "splatpilot.runtime.namespace:Child", "splatpilot.runtime.nodes:step"]
)
def test_state_cannot_bring_in_other_classes_or_functions(name):
    state = NodeState([Rig(steady_path(25)).controls])
    (tree,) = json.loads(state.capture())
    with pytest.raises(ValueError, match="it names"):
        state.restore(json.dumps([tree | {"_lateral": {"@": name}}]).encode())


def test_the_header_keeps_the_cars_equipment_but_not_its_vin():
    car = Identity(platform="TOYOTA_RAV4", vin="JTMRFREV0HD000001", fingerprint={0: {0x25: 8}})
    text = Header.of(replace(install("TOYOTA_RAV4", 0), equipment=car)).model_dump_json()
    assert car.vin not in text
    assert Header.model_validate_json(text).setup.settings().equipment.fingerprint == car.fingerprint


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": 9}, "lasts 7.9 s"),
        ({"changes": {"gain": 1}}, "no setting called 'gain'"),
        ({"changes": {"alpha": "x"}}, "alpha: "),
    ],
)
def test_bad_input_is_named(drive, options, cause):
    with pytest.raises(InputError, match=cause):
        replay_exactly(OwnRoute(drive[0]), **options)


LOOKS_BACK = """
<ir_version: 10, opset_import: ["": 18]>
policy (uint8[N, 8, 8, 3] picture, uint8[N, 8, 8, 3] past, float[N] speed, int64[N] command)
    => (float[N] steer, float[N, 1] offset, float[N] heading, float[N, 1] uncertainty, float[N, 1] bend,
        float[N] acceleration, float[N] danger)
<float nothing = {0}, int64[1] last = {1}, int64[3] pixels = {1, 2, 3}>
{
    before = Cast <to = 1> (past)
    acceleration = ReduceMean <keepdims = 0> (before, pixels)
    steer = Mul(speed, nothing)
    heading = Identity(steer)
    danger = Identity(steer)
    offset = Unsqueeze(steer, last)
    uncertainty = Identity(offset)
    bend = Identity(offset)
}
"""


def test_a_policy_that_looks_back_replays_identically_from_any_point(tmp_path):
    network = onnx.parser.parse_model(LOOKS_BACK)
    description = Description(view=VIEW, path_step_m=5, commands=("follow",), trained_by="nothing", past_s=0.5)
    onnx.helper.set_model_props(network, {VERSION_KEY: "2", DESCRIPTION_KEY: description.model_dump_json()})
    onnx.save(network, model := tmp_path / "back.onnx")
    header = Header(setup=header_for().setup.model_copy(update={"lane_change": False}))
    with RouteWriter(tmp_path / "route", header, model, origin=0.0) as writer:
        graph = RecordedGraph([ModelNode(pilot_for(header.setup.settings(model=model)))], writer)
        for step in range(140):
            graph.publish("view", View(np.full((8, 8, 3), step, np.uint8), step / 20), step / 20)
    route = OwnRoute(tmp_path / "route")
    assert route.read("plan")["acceleration"][[5, 100]].tolist() == [0, 90]
    for start in (0.0, 4.1, 5.9):
        assert replay_exactly(route, start)["identical"]
