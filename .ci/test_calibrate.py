"""Calibrating from real profiles, and the whole loop through a real runtime. No test here depends on a time."""

import gzip
import json
import re
import statistics
import subprocess
import sys
from collections import defaultdict

import numpy as np
import onnx
import onnx_models
import pytest
from conftest import FAULTS, MINILM_DIMS, MODELS, ONNX_MODELS, SHARED, opplace, place

PROFILES = SHARED / "models/profiles"
SQUEEZENET, MOBILENET = SHARED / "models/onnx/light_squeezenet.onnx", MODELS / "mobilenet_v2_int8_ptq.tflite"
TWO_BACK_ENDS = """
devices:
  CPU: {host: true, ops: [{match: "*", cost: 1 us}]}
  WIDE: {launch: 500 us, ops: [{match: [onnx.Softmax, onnx.MaxPool], supported: false}, {match: "*", cost: 1 us}]}
links: [{between: [CPU, WIDE]}]
"""


def calibrate(model, profile, folder, statuses=(0,)):
    flags = ["-c", "server", "--profile", f"CPU={profile}", "-o", folder / "mine.yaml"]
    return opplace("calibrate", model, *flags, statuses=statuses)


def test_host_cost_is_the_sum_of_the_medians(minilm, tmp_path):
    assert "100.0%" in calibrate(minilm, PROFILES / "minilm_ort_noopt.json", tmp_path).stdout
    times = defaultdict(list)
    for event in json.loads((PROFILES / "minilm_ort_noopt.json").read_text()):
        times[event["name"].removesuffix("_kernel_time")].append(event["dur"])
    ours = place(minilm, "-c", tmp_path / "mine.yaml", *MINILM_DIMS)
    assert ours["baselines"]["host"] == pytest.approx(
        sum(statistics.median(times[op["name"]]) for op in ours["ops"]), rel=1e-3
    )


@pytest.mark.parametrize(
    ("model", "profile", "total"),
    [
        (MOBILENET, "mobilenet_v2_int8_ptq_litert_builtin.txt", 42_732),
        (MODELS / "conformer_f32.tflite", "torchaudio_conformer.builtin-profile.tsv", None),
    ],
)
def test_litert_profiles_are_matched_whole(model, profile, total, tmp_path):
    result = calibrate(model, PROFILES / profile, tmp_path)
    assert "100.0%" in result.stdout and result.stderr == ""
    total = total or sum(float(line.split("\t")[4]) for line in (PROFILES / profile).read_text().splitlines()[1:])
    assert place(model, "-c", tmp_path / "mine.yaml")["baselines"]["host"] == pytest.approx(total, rel=5e-3)


def test_an_optimised_profile_gives_kernels_that_add_up_to_it(tmp_path):
    result = calibrate(SQUEEZENET, PROFILES / "squeezenet_ort_opt.json", tmp_path)
    assert "100.0%" in result.stdout and result.stderr == ""
    times = defaultdict(list)
    for event in json.loads((PROFILES / "squeezenet_ort_opt.json").read_text()):
        if event["cat"] == "Node":
            times[event["name"]].append(event["dur"])
    ours = place(SQUEEZENET, "-c", tmp_path / "mine.yaml", "--set", "devices.GPU.max_subgraphs=0")
    assert ours["cost"] == pytest.approx(sum(map(statistics.median, times.values())), rel=5e-3)
    kinds = {op["name"]: op["op"] for op in ours["ops"]}
    assert (
        sum([kinds[name] for name in each["ops"]][-2:] == ["onnx.Conv", "onnx.Relu"] for each in ours["kernels"]) == 26
    )


def test_a_delegates_rows_are_matched(tmp_path):
    result = calibrate(MOBILENET, PROFILES / "mobilenet_v2_int8_ptq_litert_delegate.txt", tmp_path)
    assert float(re.search(r"([\d.]+)%", result.stdout)[1]) > 95 and result.stderr == ""


def test_functions_that_the_runtime_spells_out_are_matched(tmp_path):
    model = FAULTS / "inlined.onnx"
    (given,) = onnx.load(model).graph.input
    inputs = {given.name: np.ones([each.dim_value for each in given.type.tensor_type.shape.dim], "float32")}
    for optimize in (False, True):
        assert "100.0%" in calibrate(model, onnx_models.profile(model, inputs, tmp_path, optimize), tmp_path).stdout


@pytest.mark.parametrize("profile", sorted(PROFILES.iterdir()), ids=lambda path: path.stem)
def test_a_profile_of_another_model_is_refused(profile, tmp_path):
    others = [
        *(each for each in ONNX_MODELS if each != SQUEEZENET),
        MODELS / "mobilenet_v2_uint8.tflite",
        MODELS / "resnet8_f32.tflite",
    ]
    for model in others:
        assert "profile" in calibrate(model, profile, tmp_path, statuses=[2]).stderr
        assert not (tmp_path / "mine.yaml").exists()


def test_profiles_that_cannot_be_true_are_refused(minilm, tmp_path):
    (tmp_path / "webgpu.json").write_bytes(gzip.decompress((FAULTS / "minilm.webgpu.json.gz").read_bytes()))
    assert "not the times of their kernels" in calibrate(minilm, tmp_path / "webgpu.json", tmp_path, [2]).stderr
    refusal = calibrate(MODELS / "conformer_f32.tflite", FAULTS / "profile_thousands_points.tsv", tmp_path, [2])
    assert "between thousands" in refusal.stderr and not (tmp_path / "mine.yaml").exists()


def test_a_profile_with_bodies_is_taken_though_their_nodes_share_names(tmp_path):
    model, inputs = tmp_path / "flow.onnx", {"x": np.ones((3, 6), "float32"), "flag": np.array(True)}
    onnx.save(onnx_models.parse(onnx_models.CONTROL_FLOW), model)
    calibrate(model, onnx_models.profile(model, inputs, tmp_path), tmp_path)
    assert "{match: onnx.Sigmoid, when:" in (tmp_path / "mine.yaml").read_text()


def test_a_quantized_model_has_to_be_profiled_with_its_integer_kernels(tmp_path):
    model, inputs = onnx_models.quantized_cnn(tmp_path, "QDQ"), {"x": np.ones((1, 3, 16, 16), "float32")}
    assert "ran in floats" in calibrate(model, onnx_models.profile(model, inputs, tmp_path), tmp_path, [2]).stderr
    assert calibrate(model, onnx_models.profile(model, inputs, tmp_path, optimize=True), tmp_path).stderr == ""


@pytest.mark.parametrize("optimize", [False, True])
def test_sizes_from_the_data_are_matched_whole(optimize, piper, tmp_path):
    result = calibrate(piper, onnx_models.profile(piper, onnx_models.piper_inputs(), tmp_path, optimize), tmp_path)
    assert result.stderr == "", result.stdout


def test_the_runners_timings_are_fitted(tmp_path):
    (tmp_path / "base.yaml").write_text(TWO_BACK_ENDS)
    name = onnx.load(SQUEEZENET).graph.node[39].input[0]
    profile = onnx_models.profile(SQUEEZENET, {name: np.ones((1, 3, 224, 224), "float32")}, tmp_path)
    flags = [
        "-c",
        tmp_path / "base.yaml",
        f"--profile=CPU={profile}",
        f"--profile=WIDE={profile}",
        "-o",
        tmp_path / "mine.json",
    ]
    opplace("calibrate", SQUEEZENET, *flags)
    opplace("split", SQUEEZENET, "-c", tmp_path / "mine.json", "--solver", "greedy", "-o", tmp_path / "pieces")
    runner = [sys.executable, tmp_path / "pieces/run.py", "--on", "WIDE=cpu,threads=2", "--runs", "5"]
    subprocess.run([*runner, "--timings", tmp_path / "timings.json"], check=True)
    opplace("calibrate", SQUEEZENET, *flags, "--timings", tmp_path / "timings.json")
    fitted, timings = (json.loads((tmp_path / name).read_text()) for name in ("mine.json", "timings.json"))
    assert len(fitted["links"]) == 2 and all("launch" in device for device in fitted["devices"].values())
    # The fit keeps the total. The probes, one for each device, are in it but not in the placement.
    ours = place(SQUEEZENET, "-c", tmp_path / "mine.json", "--solver", "greedy")
    launches = sum(float(device["launch"].split()[0]) for device in fitted["devices"].values())
    predicted = sum(subgraph["cost"] for subgraph in ours["subgraphs"]) + launches
    assert predicted == pytest.approx(sum(piece["time"] for piece in timings["pieces"]), rel=2e-3)
