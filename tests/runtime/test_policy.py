import ctypes.util
import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from splatpilot import Camera, InputError, Pilot
from splatpilot.runtime.policy import BUNDLED, DESCRIPTION_KEY, VERSION_KEY, Policy

HAS_GPU = ctypes.util.find_library("cuda") is not None
GPU_TOLERANCE = {"steer": 1e-6, "offset": 1e-3, "heading": 1e-5, "uncertainty": 1e-3, "bend": 1e-4}
GPU_TOLERANCE |= {"acceleration": 1e-2, "danger": 1e-3}


def with_metadata(**changes):
    model = onnx.load(BUNDLED)
    helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | changes)
    return model.SerializeToString()


def stranger(metadata):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "other", [x], [y])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    model.metadata_props.extend(metadata)
    return model.SerializeToString()


def test_the_bundled_policy_is_small_and_describes_itself():
    assert BUNDLED.stat().st_size <= 10e6
    assert b".py" not in BUNDLED.read_bytes()[:200_000]
    description = Policy().description
    assert description.trained_by.startswith("splatpilot train")
    assert description.commands[:3] == ("follow", "change_left", "change_right")
    assert description.past_s == 0.5


def test_a_policy_of_format_1_steers_and_never_brakes_or_warns(tmp_path):
    answers = {"steer": [0.01], "offset": [[0.0]], "heading": [0.0], "uncertainty": [[0.1]], "bend": [[0.05, 0.1]]}
    constants = [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in answers.items()]
    inputs = [
        helper.make_tensor_value_info("picture", onnx.TensorProto.UINT8, [1, 64, 192, 3]),
        helper.make_tensor_value_info("speed", onnx.TensorProto.FLOAT, [1]),
    ]
    outputs = [helper.make_tensor_value_info(each.name, each.data_type, each.dims) for each in constants]
    graph = helper.make_graph([], "old", inputs, outputs, constants)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    view = {"width": 192, "height": 64, "fx": 160.0, "fy": 160.0, "cx": 96.0, "cy": 14.0, "height_m": 1.3}
    description = {"view": view, "path_step_m": 5.0, "commands": ["follow"], "trained_by": "hand"}
    helper.set_model_props(model, {VERSION_KEY: "1", DESCRIPTION_KEY: json.dumps(description)})
    onnx.save(model, tmp_path / "old.onnx")
    plan = Pilot(Camera(**view), tmp_path / "old.onnx").step(np.zeros((64, 192, 3), np.uint8), 20.0, 0.0)
    assert (plan.curvature, plan.acceleration, plan.danger) == pytest.approx((0.01, 0, 0))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "does not exist"),
        (lambda: b"", "is empty"),
        (lambda: BUNDLED.read_bytes()[:500_000], "cut off"),
        (lambda: BUNDLED.read_bytes()[:-3], "cut off"),
        (lambda: b"ply\nformat ascii 1.0\n", "not an ONNX model"),
        (lambda: stranger([]), "not a splatpilot policy"),
        (lambda: stranger(onnx.load(BUNDLED).metadata_props), "does not run as a policy"),
        (lambda: with_metadata(**{VERSION_KEY: "99"}), "format '99'"),
        (lambda: with_metadata(**{DESCRIPTION_KEY: "{}"}), "bad metadata: view"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, capfd, content, cause):
    path = tmp_path / "policy.onnx"
    if content:
        path.write_bytes(content())
    with pytest.raises(InputError, match=cause) as raised:
        Policy(path)
    assert str(path) in str(raised.value)
    assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(HAS_GPU, reason="needs a machine with no GPU")
@pytest.mark.parametrize("gpu", ["cuda", "tensorrt"])
def test_asking_for_a_missing_gpu_is_an_error(gpu):
    assert Policy().provider == "cpu"
    with pytest.raises(InputError, match=f"cannot use {gpu}"):
        Policy(provider=gpu)


@pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
def test_the_gpu_agrees_with_the_cpu():
    from splatpilot.training.examples import road_examples

    gpu, cpu = Policy(), Policy(provider="cpu")
    assert gpu.provider != "cpu"
    for seed in range(5):
        examples = road_examples(seed, 16)
        theirs, ours = gpu(examples.picture, examples.speed), cpu(examples.picture, examples.speed)
        for name, tolerance in GPU_TOLERANCE.items():
            assert getattr(theirs, name) == pytest.approx(getattr(ours, name), abs=tolerance)
