"""`tune` on real models. No test here depends on a time."""

import json

import numpy as np
import onnx_models
import openvino
import pytest
from ai_edge_litert.interpreter import Interpreter
from conftest import MODELS
from test_back_ends import assert_nodes_ran_as_planned, assert_same_outputs, sentence, sessions  # noqa: F401

import opplace


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_plan_from_measured_costs_has_every_node_on_webgpu_that_it_says(minilm, sessions):  # noqa: F811
    inputs = sentence(16)
    tuning = opplace.tune(minilm, "tuned", on={"CPU": "cpu", "GPU": "webgpu"}, inputs=inputs)
    assert all(each.failure is None for each in tuning.candidates), tuning
    # The software device never wins, so it is given all that it was seen to take.
    shapes = {name: array.shape for name, array in inputs.items()}
    pieces = opplace.split(minilm, "pieces", tuning.cost_model, shapes=shapes, set={"devices.CPU.scale": 1e6})
    assert sum(op.device == "GPU" for op in pieces.plan.ops) > 300
    assert_same_outputs(pieces.load(), minilm, inputs)
    assert_nodes_ran_as_planned(sessions, pieces.plan)


def test_a_voice_gets_its_sizes_from_the_inputs(piper):
    inputs = onnx_models.piper_inputs(20)
    tuning = opplace.tune(piper, "tuned", on={"CPU": "cpu"}, inputs=inputs)
    assert not tuning.plan.at_least and tuning.plan.caveats == []
    assert_same_outputs(tuning.load(), piper, inputs)
    assert "onnx.Conv, " in tuning.cost_model.read_text().partition("fuses:")[2]


def test_a_back_end_is_dropped_only_for_other_results():
    """On some processors, OpenVINO gets this model wrong."""
    model = MODELS / "resnet8_int8.tflite"
    interpreter = Interpreter(str(model))
    (given,) = interpreter.get_input_details()
    x = np.random.default_rng(0).integers(-128, 127, given["shape"]).astype(np.int8)
    interpreter.allocate_tensors()
    interpreter.set_tensor(given["index"], x)
    interpreter.invoke()
    true = interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).astype(int)
    steps = np.abs(openvino.compile_model(str(model), "CPU")(x)[0] - true).max()

    tuning = opplace.tune(model, "tuned", on={"CPU": "cpu", "OV": "openvino"}, inputs={given["name"]: x})
    dropped = [each.name for each in tuning.candidates if "something else" in (each.failure or "")]
    if steps <= 1:
        assert dropped == []
    elif steps > 128:
        assert dropped == ["OV alone"]
    else:
        pytest.skip("OpenVINO is neither plainly right nor plainly wrong on this processor")


def test_the_machines_cost_model_prices_a_model_in_full(minilm):
    tuning = opplace.tune(output="machine", on={"CPU": "cpu"}, budget=15)
    (device,) = json.loads(tuning.to_json())["devices"]
    assert device["models"] and device["failure"] is None
    plan = opplace.place(minilm, tuning.cost_model, dims={"batch_size": 1, "sequence_length": 128})
    assert not plan.at_least and np.isfinite(plan.cost) and opplace.verify(plan, tuning.cost_model)
