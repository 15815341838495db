"""`tune` on small models and real runtimes. No test depends on which of two sound candidates is quicker."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
from conftest import fails, parse, python, tflite

import opplace
from opplace.runner.measuring.outputs import difference

TWO = {"CPU": "cpu,threads=1", "WIDE": "cpu,threads=2"}
X = {"x": np.random.default_rng(0).standard_normal((8, 64), np.float32)}
OF_A_SEQUENCE = "join (seq(float[4]) x) => (float[n] y) { y = ConcatFromSequence<axis = 0>(x) }"
# Python runs this as it starts. It spoils the sessions that have so many threads.
SABOTAGE = """
import functools, os, signal, time
import onnxruntime

@functools.cache
def products(path):
    import onnx
    return sum(node.op_type == "MatMul" for node in onnx.load(path).graph.node)

def spoiled(original):
    def run(self, *arguments, **keywords):
        results = original(self, *arguments, **keywords)
        if self.get_session_options().intra_op_num_threads == {threads}:
            {fault}
        return results
    return run

onnxruntime.InferenceSession.run = spoiled(onnxruntime.InferenceSession.run)
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def sabotage(fault, folder, monkeypatch, threads=2):
    (folder / "hooks").mkdir()
    (folder / "hooks/sitecustomize.py").write_text(SABOTAGE.format(fault=fault, threads=threads))
    monkeypatch.setenv("PYTHONPATH", str(folder / "hooks"))


def wave_of(x):
    return np.tanh(np.cos(np.exp(np.sin(x)))) * np.sin(x)


def test_the_command_finds_the_back_ends_and_writes_what_load_runs(wave):
    onnx.save(wave, "wave.onnx")
    np.savez("inputs.npz", **X)
    flags = ["--inputs", "inputs.npz", "--python", sys.executable, "--budget", "20s", "--json"]
    report = json.loads(python("-m", "opplace", "tune", "wave.onnx", "-o", "tuned", *flags).stdout)
    winner, *others = report["candidates"]
    assert {"CPU alone", "OPENVINO alone"} <= {each["name"] for each in report["candidates"]}
    assert winner["winner"] and report["measured"] == winner["measured"] and report["cost"] == winner["predicted"]
    # The costs are scaled to these very times, so this holds however the machine's speed changes.
    alone = [each for each in report["candidates"] if each["name"].endswith("alone") and each["measured"]]
    assert all(each["predicted"] == pytest.approx(each["measured"], rel=0.05) for each in alone), alone
    assert all(winner["measured"] <= each["measured"] for each in others if each["name"].endswith("alone"))
    np.testing.assert_allclose(opplace.load("tuned").run(X)["y"], wave_of(X["x"]), atol=1e-4)
    assert opplace.place("wave.onnx", "tuned/cost-model.yaml", dims={"batch": 8}).cost <= report["cost"] * 1.001
    assert "total" in python("tuned/run.py", "--runs=2").stdout


def test_a_device_that_is_quicker_gets_what_fits(tmp_path, monkeypatch):
    """One thread is made to take 5 ms for each product of a piece, which is a thousand times too long."""
    steps = "".join(f"p{i} = MatMul(t{i}, w{i})\nt{i + 1} = Tanh(p{i})\n" for i in range(6))
    model = parse(f"chain (float[1, 128] t0) => (float[1, 128] t6) {{ {steps} }}")
    weights = np.random.default_rng(0).standard_normal((6, 128, 128), np.float32) / 10
    model.graph.initializer.extend(onnx.numpy_helper.from_array(each, f"w{i}") for i, each in enumerate(weights))
    sabotage("time.sleep(products(self._model_path) / 200)", tmp_path, monkeypatch, threads=1)
    tuning = opplace.tune(model, "tuned", on=TWO, set={"devices.WIDE.memory": "210 kB"}, budget=30)
    assert [op.device for op in tuning.plan.ops if op.op == "onnx.MatMul"].count("WIDE") == 3, tuning
    assert next(each for each in tuning.candidates if each.name == "WIDE alone").failure
    expected = x = np.ones((1, 128), np.float32)
    for each in weights:
        expected = np.tanh(expected @ each)
    np.testing.assert_allclose(tuning.load().run({"t0": x})["t6"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("os.abort()", "crashed with signal: 6"),
        ("time.sleep(600)", "it hung"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "runs out of memory"),
        ("raise MemoryError", "MemoryError|out of memory|cannot run it"),
        ("results = [each + 1 for each in results]", "computes something else: its output `y`"),
    ],
)
def test_a_faulty_back_end_costs_one_candidate(fault, words, wave, tmp_path, monkeypatch):
    sabotage(fault, tmp_path, monkeypatch)
    tuning = opplace.tune(wave, "tuned", on=TWO, inputs=X, budget=10)
    winner, faulty = tuning.candidates
    assert winner.name == "CPU alone" and faulty.measured is None
    assert any(each in faulty.failure for each in words.split("|")) and faulty.failure in str(tuning)
    assert {op.device for op in opplace.place(wave, tuning.cost_model, dims={"batch": 8}).ops} == {"CPU"}


@pytest.mark.parametrize(
    ("expected", "found", "is_same"),
    [
        (np.uint8([0, 1, 1, 0]), np.uint8([1, 0, 0, 1]), False),
        (np.uint8([0, 200, 90, 7]), np.uint8([1, 198, 90, 7]), True),
        (np.float32([1, np.nan]), np.float32([1, np.inf]), False),
        (np.float32([1, -np.inf]), np.float32([1, np.inf]), False),
        (np.float32([1, -np.inf, np.nan]), np.float32([1, -3e38, np.nan]), True),
    ],
)
def test_outputs_may_differ_only_as_rounding_makes_them(expected, found, is_same):
    assert (difference({"y": expected}, {"y": found}, is_quantized=True).share == 0) == is_same


def test_a_back_end_that_is_not_installed_costs_one_candidate(wave):
    tuning = opplace.tune(wave, "tuned", on={"CPU": "cpu", "GPU": "cuda"}, inputs=X, budget=10)
    assert "onnxruntime-gpu" in tuning.candidates[1].failure


def test_a_lost_back_end_is_named_when_nothing_fits_and_can_be_tried_again(wave):
    lost = {"on": {"CPU": "cpu", "GPU": "cuda"}, "inputs": X, "budget": 10}
    no_room = {"devices.CPU.memory": "2 kB"}
    fails("no_verdict", "onnxruntime-gpu", call=lambda: opplace.tune(wave, "tuned", set=no_room, **lost))
    first = opplace.tune(wave, "first", **lost)
    second = opplace.tune(wave, "second", first.cost_model, on={"GPU": "cpu,threads=1"}, inputs=X, budget=10)
    assert next(each for each in second.candidates if each.name == "GPU alone").failure is None


def test_only_a_like_tuning_replaces_what_was_measured(wave):
    tuning = opplace.tune(wave, "tuned", on={"CPU": "cpu"}, inputs=X, budget=5)
    measured = tuning.cost_model.read_text()
    opplace.split(wave, "tuned", tuning.cost_model, dims={"batch": 2})
    fails("bad_input", "tuning of a model", call=lambda: opplace.tune(output="tuned", on={"CPU": "cpu"}))
    assert tuning.cost_model.read_text() == measured


def test_kernels_are_measured_once_for_a_model_and_its_sizes(wave):
    def is_reused(**settings):
        return "not measured again" in str(opplace.tune(wave, "tuned", on={"CPU": "cpu"}, **settings))

    assert [is_reused(inputs=X), is_reused(inputs=X), is_reused(inputs=X, fresh=True)] == [False, True, False]
    assert not is_reused(dims={"batch": 2})


def test_several_sizes_are_timed_and_the_plan_takes_each(wave):
    tuning = opplace.tune(wave, "tuned", on=TWO, inputs=X, dims={"batch": [1, 32]}, budget=10)
    assert [each["dims"] for each in json.loads(tuning.to_json())["sizes"]] == [{"batch": 1}, {"batch": 32}]
    assert tuning.load().run({"x": X["x"][:3]})["y"].shape == (3, 64)


def test_inputs_are_asked_for_where_their_values_change_the_work():
    model = parse("""pick (float[100] x) => (float[n] y) <float zero = {0}> {
        keep = Greater(x, zero)
        kept = Compress(x, keep)
        y = Exp(kept)
    }""")
    fails("bad_input", "cannot be made up", "`x`", call=lambda: opplace.tune(model, "tuned", on={"CPU": "cpu"}))
    x = np.arange(-69, 31, dtype=np.float32)
    tuning = opplace.tune(model, "tuned", on={"CPU": "cpu"}, inputs={"x": x}, budget=10)
    assert ["shape", "kept", "30xf32"] in json.loads((tuning.folder / "manifest.json").read_text())["assume"]


def test_a_tflite_is_tuned(tmp_path):
    model = tflite(
        tmp_path / "model.tflite",
        """func.func @main(%x: tensor<1x64xf32>) -> tensor<1x64xf32> {
          %0 = "tfl.exp"(%x) : (tensor<1x64xf32>) -> tensor<1x64xf32>
          %1 = "tfl.tanh"(%0) : (tensor<1x64xf32>) -> tensor<1x64xf32>
          return %1 : tensor<1x64xf32>
        }""",
    )
    runner = opplace.tune(model, "tuned", on={"CPU": "cpu", "OV": "openvino"}, budget=15).load()
    (result,) = runner.run(dict.fromkeys(runner.inputs, X["x"][:1])).values()
    np.testing.assert_allclose(result, np.tanh(np.exp(X["x"][:1])), atol=1e-4)


def test_ctrl_c_keeps_the_best_so_far(wave, tmp_path, monkeypatch):
    sabotage("open('hanging', 'w').close(); time.sleep(600)", tmp_path, monkeypatch)
    onnx.save(wave, "wave.onnx")
    flags = ["--dim=batch=8", "--on=CPU=cpu,threads=1", "--on=WIDE=cpu,threads=2", f"--python={sys.executable}"]
    line = [sys.executable, "-m", "opplace", "tune", "wave.onnx", "-o", "tuned", "--budget=10min", *flags]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "hanging").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "best so far" in process.communicate()[0] and process.returncode == 0
    assert opplace.load("tuned").backends == {"CPU": "cpu,threads=1"}


def test_what_a_killed_run_has_left_is_cleared_by_the_next(wave, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    onnx.save(wave, "wave.onnx")
    line = ["-m", "opplace", "tune", "wave.onnx", "-o", "tuned", "--dim=batch=8", "--on=CPU=cpu", "--budget=3s"]
    with subprocess.Popen([sys.executable, *line]) as process:
        while not list(tmp_path.glob("temporary/opplace-*/lock")) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert list(tmp_path.glob("temporary/opplace-*"))
    python(*line, f"--python={sys.executable}")
    assert not list(tmp_path.glob("temporary/opplace-*"))


def test_bad_arguments_are_refused_and_nothing_is_written(wave, tmp_path):
    def refused(*words, **settings):
        fails("bad_input", *words, call=lambda: opplace.tune(wave, "tuned", **{"on": {"CPU": "cpu"}, **settings}))

    refused("`batch`", "inputs")
    refused("no input `z`", inputs={**X, "z": X["x"]})
    refused("no input `arr_0`", inputs={"arr_0": X["x"]})
    refused("has the shape [8, 3]", inputs={"x": X["x"][:, :3]})
    refused("float32", inputs={"x": np.ones((8, 64), np.int32)})
    fails("bad_input", "no tensor", call=lambda: opplace.tune(parse(OF_A_SEQUENCE), "tuned", on={"CPU": "cpu"}))
    refused("instance", inputs=X, on={"CPU": "cpu", "GPU:1": "cuda"})
    refused("no-python", inputs=X, python="no-python")
    refused("links", inputs=X, on=TWO, set={"links.0.latency": "1 ms"})
    assert not (tmp_path / "tuned").exists()
