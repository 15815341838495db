"""Sets `opplace.load` beside the plain runtimes, and `opplace.place` beside the command.

    pip install ".[onnxruntime,openvino,litert]" onnx
    python benches/running.py MODEL.onnx|MODEL.tflite ... [--dim NAME=N ...]

Every back end has one thread, so that none spins while another runs. Each round loads everything anew, since where its
weights land in memory changes a session's speed. Within a round the candidates take turns, in a shuffled order.
"""

import argparse
import functools
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from common import OPPLACE

import opplace
from opplace.runner.backends.onnxruntime.providers import import_onnxruntime
from opplace.runner.backends.openvino import import_openvino
from opplace.runner.inputs import sample
from opplace.runner.manifest import read_manifest

ROUNDS = 7
TURNS = 30
Action = Callable[[], Any]


def race(candidates: Mapping[str, Action], turns: int = TURNS) -> dict[str, float]:
    """The median milliseconds of each."""
    times: dict[str, list[float]] = {name: [] for name in candidates}
    for _ in range(turns):
        for name in random.sample(list(candidates), len(candidates)):
            started = time.perf_counter()
            candidates[name]()
            times[name].append(1e3 * (time.perf_counter() - started))
    return {name: median(each) for name, each in times.items()}


def offloading(*kinds: str) -> dict[str, Any]:
    host = {"host": True, "ops": [{"match": "*", "cost": 100}]}
    return {
        "devices": {"CPU": host, "GPU": {"ops": [{"match": kinds, "cost": 1}]}},
        "links": [{"between": ["CPU", "GPU"]}],
    }


def plain(model: Path, backend: str, inputs: dict[str, Any]) -> Action:
    """What a user would write. `backend` is `cpu` or `openvino`, and may have its `threads`."""
    threads = int(backend.partition("threads=")[2] or 0)
    if backend.startswith("openvino"):
        settings = {"INFERENCE_NUM_THREADS": threads, "EXECUTION_MODE_HINT": "ACCURACY"}
        return functools.partial(import_openvino().Core().compile_model(model, "CPU", settings), inputs)
    if model.suffix == ".onnx":
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        return functools.partial(onnxruntime.InferenceSession(model, options).run, None, inputs)
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(model), num_threads=threads or 1)
    interpreter.allocate_tensors()
    given = [each["index"] for each in interpreter.get_input_details()]
    wanted = [each["index"] for each in interpreter.get_output_details()]

    def run() -> Any:
        for index, value in zip(given, inputs.values(), strict=True):
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in wanted]

    return run


def inputs_of(pieces: opplace.Pieces) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    return {name: sample(rng, name, ty) for name, ty in read_manifest(pieces.folder).inputs.items()}


def one_back_end(model: Path, pieces: opplace.Pieces) -> None:
    """A second plain session shows how far two equal things differ on this machine."""
    inputs = inputs_of(pieces)
    for backend in ("cpu", "openvino"):
        rounds = []
        for _ in range(ROUNDS):
            runner = pieces.load(dict.fromkeys(["CPU", "GPU"], f"{backend},threads=1"))
            ours = functools.partial(runner.run, inputs)
            rounds.append(
                race(
                    {"ours": ours, **{name: plain(model, f"{backend},threads=1", inputs) for name in ("plain", "twin")}}
                )
            )
        ratios = [each["ours"] / each["plain"] for each in rounds]
        noise = max(abs(each["twin"] / each["plain"] - 1) for each in rounds)
        plain_time = median(each["plain"] for each in rounds)
        figures = f"{plain_time:.1f} ms | {median(ratios):.3f} | {max(ratios):.3f} | {noise:.1%}"
        print(f"| {model.name} | {backend} | {figures} |")


def extra_pieces(model: Path, pieces: opplace.Pieces) -> None:
    """The two devices differ only in an option that changes nothing, so the whole model is a fair measure."""
    inputs = inputs_of(pieces)
    count = len(read_manifest(pieces.folder).pieces)
    for backend, other in [("cpu", "fallback=on"), ("openvino", "PERF_COUNT=NO")]:
        rounds = []
        for _ in range(ROUNDS):
            whole = pieces.load(dict.fromkeys(["CPU", "GPU"], f"{backend},threads=1"))
            cut = pieces.load({"CPU": f"{backend},threads=1", "GPU": f"{backend},threads=1,{other}"})
            assert (whole.handover, cut.handover) == ("original", "pieces")
            times = race({"whole": functools.partial(whole.run, inputs), "cut": functools.partial(cut.run, inputs)})
            rounds.append(1e3 * (times["cut"] - times["whole"]) / (count - 1))
        print(f"| {model.name} | {backend} | {count} | {median(rounds):.0f} us | {max(rounds):.0f} us |")


def tiny_model(folder: Path) -> Path:
    """Its ops take no time, so all that a piece costs is its hand-over."""
    import onnx

    nodes = "\n".join(f"t{number + 1} = {'Sin' if number % 2 else 'Relu'}(t{number})" for number in range(100))
    graph = f'<ir_version: 10, opset_import: ["" : 17]> tiny (float[4] t0) => (float[4] t100) {{ {nodes} }}'
    onnx.save(onnx.parser.parse_model(graph), folder / "tiny.onnx")
    return folder / "tiny.onnx"


def placing(model: Path, dims: dict[str, int]) -> None:
    command = [
        str(OPPLACE),
        "place",
        str(model),
        "-c",
        "server",
        *(f"--dim={name}={size}" for name, size in dims.items()),
    ]
    candidates = {
        "python": lambda: repr(opplace.place(model, "server", dims=dims)),
        "command": lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL),
    }
    rounds = [race(candidates) for _ in range(ROUNDS)]
    ours, theirs = (median(each[name] for each in rounds) for name in candidates)
    worst = max(each["python"] / each["command"] for each in rounds)
    print(f"| {model.name} | {ours:.1f} ms | {theirs:.1f} ms | {worst:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--dim", action="append", default=[], help="an open dimension of the first model")
    arguments = parser.parse_args()
    dims: dict[Path, dict[str, int]] = {model: {} for model in arguments.models}
    dims[arguments.models[0]] = {name: int(size) for name, size in (each.split("=") for each in arguments.dim)}

    print("| Model | From Python | The command | Worst ratio |\n|---|---:|---:|---:|")
    for model in arguments.models:
        placing(model, dims[model])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        costs = offloading("onnx.Softmax", "class:pool", "class:depthwise", "onnx.Sin")
        splits = {
            model: opplace.split(model, folder / str(number), costs, dims=dims[model])
            for number, model in enumerate(dims)
        }
        print("\n| Model | Back end | Plain | Ratio | Worst round | Noise |\n|---|---|---:|---:|---:|---:|")
        for model, pieces in splits.items():
            one_back_end(model, pieces)
        tiny = tiny_model(folder)
        print("\n| Model | Back end | Pieces | Each extra piece | Worst round |\n|---|---|---:|---:|---:|")
        for model, pieces in {tiny: opplace.split(tiny, folder / "tiny", costs), **splits}.items():
            extra_pieces(model, pieces)


if __name__ == "__main__":
    main()
