"""Mixed plans on real second back ends give the whole model's outputs, with every node where the plan has it."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from conftest import FAULTS, MODELS

import opplace
from opplace.runner.backends.interface import DeviceTensor
from opplace.runner.backends.onnxruntime.session import OrtTensor

WEBGPU = "WebGpuExecutionProvider"
# WebGPU has kernels for these. A product's bias is then across a cut from it, which a fusion could hide.
HEAVY = ["onnx.MatMul", "onnx.Conv", "onnx.Softmax", "onnx.Erf", "onnx.Relu"]
MINILM_DIMS = {"batch_size": 1, "sequence_length": 16}


def offloading(kinds, **device):
    return {
        "devices": {
            "CPU": {"host": True, "ops": [{"match": "*", "cost": 100}]},
            "GPU": {"ops": [{"match": kinds, "cost": 1}], **device},
        },
        "links": [{"between": ["CPU", "GPU"]}],
    }


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 17]> {graph}')


def sentence(length):
    tokens = np.random.default_rng(0).integers(1000, 2000, (1, length))
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def assert_same_outputs(runner, model, inputs):
    whole = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    outputs = runner.run(inputs)
    for output, expected in zip(whole.get_outputs(), whole.run(None, inputs), strict=True):
        np.testing.assert_allclose(outputs[output.name], expected, atol=2e-3 * np.abs(expected).max())


@pytest.fixture
def sessions(monkeypatch):
    """Each session that is opened, made to write a profile. That is a second witness beside the runner's own check."""
    opened, original = [], onnxruntime.InferenceSession

    def open_session(model, options=None, **rest):
        if options is None:
            return original(model, **rest)
        options.enable_profiling, options.profile_file_prefix = True, f"session{len(opened)}"
        opened.append(original(model, options, **rest))
        return opened[-1]

    monkeypatch.setattr(onnxruntime, "InferenceSession", open_session)
    return opened


def assert_nodes_ran_as_planned(sessions, plan):
    ran_on = {}
    for session in sessions:
        with open(session.end_profiling()) as profile:
            nodes = [event for event in json.load(profile) if event["cat"] == "Node"]
        ran_on |= {node["name"].removesuffix("_kernel_time"): node["args"]["provider"] for node in nodes}
    # Fusion within one provider renames some nodes.
    seen = [op for op in plan.ops if op.name in ran_on]
    assert [op.name for op in seen if (ran_on[op.name] == WEBGPU) != (op.device != "CPU")] == []
    offloaded = [op for op in plan.ops if op.device != "CPU"]
    assert len([op for op in seen if op.device != "CPU"]) >= len(offloaded) / 2 > 0


@pytest.mark.parametrize(("host", "handover"), [("cpu", "layer rules"), ("cpu,optimize=off", "pieces")])
def test_minilm_on_webgpu_and_the_cpu(host, handover, minilm, sessions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pieces = opplace.split(minilm, "pieces", offloading(HEAVY, backend="webgpu"), dims=MINILM_DIMS)
    runner = pieces.load({"CPU": host})
    assert runner.handover == handover and len(pieces.plan.subgraphs) > 50
    for length in (16, 5):
        assert_same_outputs(runner, minilm, sentence(length))
    assert_nodes_ran_as_planned(sessions, pieces.plan)


@pytest.mark.parametrize(
    "on", [{"GPU": "openvino"}, {"GPU": "cpu", "CPU": "openvino"}, {"GPU": "webgpu", "CPU": "openvino"}], ids=str
)
def test_minilm_with_openvino(on, minilm, tmp_path):
    runner = opplace.split(minilm, tmp_path, offloading(HEAVY), dims=MINILM_DIMS).load(on)
    for length in (16, 5):
        assert_same_outputs(runner, minilm, sentence(length))


@pytest.mark.parametrize("kinds", [["onnx.MatMul"], ["onnx.Add"]])
def test_layer_rules_let_no_fusion_cross_a_cut(kinds, sessions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse("""dense (float[2, 2] x) => (float[2, 2] y) <float[2, 2] w = {1, 2, 3, 4}, float[2] b = {5, 6}> {
        product = MatMul(x, w)
        y = Add(product, b)
    }""")
    pieces = opplace.split(model, "pieces", offloading(kinds))
    runner = pieces.load({"GPU": "webgpu"})
    assert runner.handover == "layer rules"
    assert runner.run({"x": np.eye(2, dtype="float32")})["y"].tolist() == [[6, 8], [8, 10]]
    assert_nodes_ran_as_planned(sessions, pieces.plan)


def test_threads_share_webgpu(tmp_path):
    model = parse("turns (float[64] x) => (float[64] y) { a = Sin(x)  b = Abs(a)  c = Sin(b)  y = Neg(c) }")
    pieces = opplace.split(model, tmp_path, offloading(["onnx.Sin"]))

    def serve(host):
        runner = pieces.load({"GPU": "webgpu", "CPU": host})
        return [runner.run({"x": np.full(64, step, "float32")})["y"][0] for step in range(50)]

    with ThreadPoolExecutor(4) as threads:
        for results in threads.map(serve, ["cpu", "cpu,optimize=off"] * 2):
            np.testing.assert_allclose(results, -np.sin(np.abs(np.sin(np.arange(50)))), atol=1e-3)


def test_an_op_that_webgpu_lacks_is_an_error(tmp_path):
    model = parse("""lacking (float[2, 2] x) => (float y) { a = Sin(x)  d = Det(a)  y = Neg(d) }""")
    pieces = opplace.split(model, tmp_path, offloading(["onnx.Sin", "onnx.Det"]))
    with pytest.raises(opplace.Error, match=r"leaves these ops to the CPU: `Det_1 \(Det\)`\n"):
        pieces.load({"GPU": "webgpu"})
    assert_same_outputs(
        pieces.load({"GPU": "webgpu,fallback=on"}), model.SerializeToString(), {"x": np.eye(2, dtype="f")}
    )


@pytest.mark.parametrize(
    "graph",
    [
        "(int64[4] x) => (float[4] y) <float like = {1}> { a = CastLike(x, like)  y = Sin(a) }",
        """(double[4] x, float[4] f) => (double[1, 4] y, float[4] s) <int64[2] square = {2, 2}, int64[2] row = {1, 4}> {
            a = Reshape(x, square)  y = Reshape(a, row)  s = Sin(f)
        }""",
    ],
    ids=["expanded", "fused"],
)
def test_a_stray_is_found_under_the_name_that_the_runtime_gives_it(graph, tmp_path):
    pieces = opplace.split(parse(f"renamed {graph}"), tmp_path, offloading("*"))
    with pytest.raises(opplace.Error, match="leaves these ops to the CPU"):
        pieces.load({"GPU": "webgpu"})


def test_a_plugin_that_finds_no_device_is_not_called_missing(tmp_path, monkeypatch):
    pieces = opplace.split(parse("one (float[4] x) => (float[4] y) { y = Sin(x) }"), tmp_path, offloading("*"))
    # This is all that the runtime lists on a machine without a GPU, even with the plugin registered.
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(opplace.Error, match="its plugin is installed, but finds no device"):
        pieces.load({"GPU": "webgpu"})


def test_a_second_card_that_is_not_there_is_an_error(tmp_path):
    model = parse("two (float[4] x) => (float[4] y) { a = Sin(x)  y = Cos(a) }")
    onnx.save(model, tmp_path / "two.onnx")
    scenario = {"graph": str(tmp_path / "two.onnx"), "constraints": {"pin": {"Sin_0": "GPU:0", "Cos_1": "GPU:1"}}}
    pieces = opplace.split(scenario, tmp_path / "pieces", offloading("*", count=2))
    with pytest.raises(opplace.Error, match="GPU:1 cannot run on `webgpu`: .* no device 1"):
        pieces.load({"GPU": "webgpu"})
    assert pieces.load({"GPU": "webgpu,device_id=0"}).handover == "original"


@pytest.fixture
def downloads(monkeypatch):
    """The shape of each tensor that is copied from the device."""
    shapes, to_host = [], OrtTensor.to_host
    monkeypatch.setattr(OrtTensor, "to_host", lambda self: shapes.append(list(self.shape)) or to_host(self))
    return shapes


def test_a_tensor_stays_on_the_device_between_its_pieces(downloads, tmp_path):
    model = parse("""skip (float[64, 64] x) => (float[64, 64] y) {
        large = Sin(x)
        small = ReduceMax <axes = [0]> (large)
        size = Abs(small)
        y = Mul(large, size)
    }""")
    pieces = opplace.split(model, tmp_path, offloading(["onnx.Sin", "onnx.ReduceMax", "onnx.Mul"]))
    x = np.random.default_rng(0).random((64, 64), "float32")
    assert_same_outputs(pieces.load({"GPU": "webgpu", "CPU": "openvino"}), model.SerializeToString(), {"x": x})
    assert downloads == [[1, 64], [64, 64]]

    script = [sys.executable, tmp_path / "run.py", "--on=GPU=webgpu", "--runs=3", "--timings", tmp_path / "t.json"]
    subprocess.run(script, check=True)
    timings = json.loads((tmp_path / "t.json").read_text())
    assert sorted(hop["bytes"] for hop in timings["transfers"]) == [4, 4, 256, 256, 16384, 16384]
    assert timings["hidden_copies"] == timings["stand_ins"] == []


@pytest.mark.parametrize("host", ["cpu", "openvino"])
def test_a_pinned_cache_never_leaves_the_device(host, downloads, tmp_path):
    model = parse("""step (float[1, 4] x, float[n, 4] past) => (float[1, 4] y, float[m, 4] present) {
        present = Concat <axis = 0> (past, x)
        largest = ReduceMax <axes = [0]> (present)
        y = Abs(largest)
    }""")
    onnx.save(model, tmp_path / "step.onnx")
    scenario = {"graph": str(tmp_path / "step.onnx"), "constraints": {"pin": {"past": "GPU", "present": "GPU"}}}
    pieces = opplace.split(scenario, tmp_path / "pieces", offloading(["onnx.Concat", "onnx.ReduceMax"]), dims={"n": 8})
    runner = pieces.load({"GPU": "webgpu", "CPU": host})
    cache = np.zeros((1, 4), "float32")
    for step in (2, 3, 1):
        outputs = runner.run({"x": np.full((1, 4), step, "float32"), "past": cache})
        cache = outputs["present"]
    assert isinstance(cache, DeviceTensor) and all(shape == [1, 4] for shape in downloads)
    assert outputs["y"].tolist() == [[3] * 4] and np.asarray(cache)[:, 0].tolist() == [0, 2, 3, 1]


@pytest.mark.parametrize("backend", ["webgpu", "openvino"])
def test_a_convolutional_net_and_a_voice(backend, piper, tmp_path):
    cnn = onnx_models.small_cnn()
    image = {"x": np.random.default_rng(0).random((1, 3, 16, 16), "float32")}
    runner = opplace.split(cnn, tmp_path / "cnn", offloading(HEAVY)).load({"GPU": backend})
    assert_same_outputs(runner, cnn.SerializeToString(), image)
    profile = onnx_models.profile(piper, onnx_models.piper_inputs(), tmp_path, runs=1)
    pieces = opplace.split(
        piper, tmp_path / "piper", offloading(["onnx.ConvTranspose", "onnx.MatMul"]), shapes_from=profile
    )
    assert_same_outputs(pieces.load({"GPU": backend}), piper, onnx_models.piper_inputs(phonemes=11))


@pytest.mark.parametrize("name", ["resnet8_f32", "mobilenet_v2_uint8"])
def test_a_tflite_is_put_together_again_from_its_pieces(name, tmp_path):
    model = MODELS / f"{name}.tflite"
    pieces = opplace.split(model, tmp_path, offloading("class:conv"))
    assert (tmp_path / "original.rest").stat().st_size < 0.15 * model.stat().st_size
    whole = Interpreter(str(model))
    whole.allocate_tensors()
    (image,), (output,) = whole.get_input_details(), whole.get_output_details()
    x = np.random.default_rng(0).integers(0, 200, image["shape"]).astype(image["dtype"])
    whole.set_tensor(image["index"], x)
    whole.invoke()
    for backend, handover in [("cpu", "original"), ("cpu,threads=2", "pieces")]:
        runner = pieces.load({"GPU": backend})
        assert runner.handover == handover
        np.testing.assert_allclose(
            runner.run({image["name"]: x})[output["name"]], whole.get_tensor(output["index"]), atol=1e-5
        )


def run_script(folder, *flags):
    return subprocess.run([sys.executable, folder / "run.py", *flags], capture_output=True, text=True)


def test_warming_up_leaves_no_variable_behind(tmp_path):
    runner = opplace.split(FAULTS / "stateful.tflite", tmp_path, "phone").load()
    inputs = dict(np.load(FAULTS / "stateful.npz"))
    (first,), (second,) = runner.run(inputs).values(), runner.run(inputs).values()
    runner.warm_up(inputs)
    (again,) = runner.run(inputs).values()
    run_script(tmp_path, "--runs=1", "--inputs", FAULTS / "stateful.npz", "--outputs", tmp_path / "out.npz")
    (saved,) = np.load(tmp_path / "out.npz").values()
    assert first.tolist() == again.tolist() == saved.tolist() != second.tolist()


def test_the_script_runs_bfloat16_and_refuses_an_idle_delegate(tmp_path):
    opplace.split(FAULTS / "bf16_io.onnx", tmp_path / "bf16", "server")
    assert "total" in run_script(tmp_path / "bf16").stdout
    subprocess.run(["cc", "-shared", "-fPIC", FAULTS / "idle_delegate.c", "-o", tmp_path / "idle.so"], check=True)
    opplace.split(MODELS / "mobilenet_v2_uint8.tflite", tmp_path / "coral", "coral")
    refused = run_script(tmp_path / "coral", f"--on=TPU={tmp_path}/idle.so")
    assert refused.returncode == 1 and "takes none of this piece's ops" in refused.stderr
