"""The built-in cost models, against ONNX Runtime's list of ops and on models that they once placed wrongly."""

import json
import re

import onnx
import onnx_models
import pytest
from conftest import FAULTS, MODELS, ROOT, opplace, place
from onnxruntime.capi import _pybind_state


def devices(*arguments):
    return [op["device"].split(":")[0] for op in place(*arguments)["ops"]]


def test_server_names_only_real_ops():
    known = {f"onnx.{schema.name}" for schema in onnx.defs.get_all_schemas_with_history()}
    known |= {f"onnx.{schema.domain}.{schema.name}" for schema in _pybind_state.get_all_operator_schema()}
    named = set(re.findall(r"onnx\.[\w.]*\w(?![\w.*])", (ROOT / "cost_models/server.yaml").read_text()))
    assert len(named) > 200 and named <= known


@pytest.mark.parametrize(
    "model, cost_model, expected",
    [
        ("rank_five.json", "phone", ["GPU", "CPU", "CPU", "CPU", "GPU"]),
        ("gpu_gather_2d_ids.tflite", "phone", ["CPU"]),
        ("gpu_shrink_slice.tflite", "phone", ["CPU"]),
        ("gpu_softmax_beta.tflite", "phone", ["CPU"]),
        ("composites.mlir", "phone", ["GPU"] * 160),
        ("tile.json", "coral", ["TPU"] * 3),
        ("coral_stride2.tflite", "coral", ["CPU"]),
        ("mean.json", "coral", ["TPU", "CPU", "TPU"]),
        ("qlinearconv.onnx", "server", ["CPU"]),
        ("loop.onnx", "server", ["GPU"] * 4),
        ("custom_calls.mlir", "cloud-tpu", ["TPU"] * 4),
    ],
)
def test_accelerator_can_run_what_its_runtime_does(model, cost_model, expected, tmp_path):
    def can_run(ops):
        for op in ops:
            yield next((device for device in op["cost"] if device != "CPU"), "CPU")
            for body in [op["body"]] if "body" in op else op.get("branches", []):
                yield from can_run(body["ops"])

    opplace("annotate", FAULTS / model, "-c", cost_model, "-o", tmp_path / "priced.json")
    assert list(can_run(json.loads((tmp_path / "priced.json").read_text())["graph"]["ops"])) == expected


def test_loop_stays_on_the_gpu():
    assert place(FAULTS / "loop.onnx", "-c", "server")["cost"] == pytest.approx(7000, rel=0.1)


def test_piper_is_not_cut_at_each_shape(piper, tmp_path):
    profile = onnx_models.profile(piper, onnx_models.piper_inputs(), tmp_path, runs=1)
    plan = place(piper, "-c", "server", "--shapes-from", profile, "--solver", "greedy")
    assert len(plan["subgraphs"]) < 10


def test_rule_on_the_opset_holds_in_a_placed_program(tmp_path):
    rule = "devices.GPU.ops=[{match: onnx.Resize, when: opset >= 19, supported: false}]"
    assert set(devices(FAULTS / "resize_18.onnx", "-c", "server", "--set", rule)) == {"GPU"}
    assert devices(FAULTS / "resize_19.onnx", "-c", "server", "--set", rule)[1::2] == ["CPU", "CPU"]
    for opset, status in [(18, 0), (19, 1)]:
        placed = tmp_path / f"{opset}.mlir"
        opplace("place", FAULTS / f"resize_{opset}.onnx", "-c", "server", "-o", placed)
        opplace("verify", placed, "-c", "server", "--set", rule, statuses=(status,))


@pytest.mark.parametrize("command", ["place", "explain", "compare", "annotate", "split"])
def test_compiled_model_is_refused(command, tmp_path):
    context = onnx_models.parse("main (float[4] x) => (float[4] y) { y = com.microsoft.EPContext(x) }")
    onnx.save(context, tmp_path / "context.onnx")
    flags = ["-o", tmp_path / "pieces"] if command == "split" else []
    for model in (MODELS / "deeplabv3_mnv2_uint8_edgetpu.tflite", tmp_path / "context.onnx"):
        assert "already compiled" in opplace(command, model, "-c", "coral", *flags, statuses=(2,)).stderr
