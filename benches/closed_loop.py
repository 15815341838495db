"""Profiles, calibrates, splits and runs ONNX models on two back ends, and sets predicted beside measured times.

    cargo build --release
    pip install numpy onnxruntime
    python benches/closed_loop.py PROFILED.onnx [--others OTHER.onnx...]

The back ends are those of two_back_ends.yaml. Open dimensions are 1, and 128 after the first. Each round calibrates
from the profiles and the earlier rounds' timings, splits, and only then runs, so no prediction has seen its own
measurement. The table has the medians over the rounds, since a shared machine changes its speed from one process to
the next.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

HERE = Path(__file__).parent
THREADS = {"CPU": 1, "WIDE": 2}
PROFILED_RUNS = 20
PROFILES = 3
ROUNDS = 10


def run(*command: Any) -> str:
    return subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def inputs_of(model: Path) -> dict[str, Any]:
    def ones(shape: list[Any], type: str) -> Any:
        sizes = [size if isinstance(size, int) else 128 if axis else 1 for axis, size in enumerate(shape)]
        return np.ones(sizes, "float32" if type == "tensor(float)" else "int64")

    return {each.name: ones(each.shape, each.type) for each in ort.InferenceSession(str(model)).get_inputs()}


def shape_flags(model: Path) -> list[str]:
    return [f"--shape={name}={'x'.join(map(str, value.shape))}" for name, value in inputs_of(model).items()]


def profile(model: Path, threads: int, prefix: Path) -> Any:
    options, inputs = ort.SessionOptions(), inputs_of(model)
    options.enable_profiling, options.profile_file_prefix, options.intra_op_num_threads = True, str(prefix), threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(str(model), options)
    for _ in range(PROFILED_RUNS):
        session.run(None, inputs)
    return session.end_profiling()


def split_and_run(opplace: Path, model: Path, folder: Path, *flags: Any) -> tuple[int, float, float]:
    """The number of pieces, and their predicted and measured milliseconds."""
    run(opplace, "split", model, "-c", folder / "costs.yaml", *shape_flags(model), "-o", folder / "pieces")
    backends = [f"--on={device}=cpu,threads={threads}" for device, threads in THREADS.items()]
    _, *pieces, _, total, _ = run(sys.executable, folder / "pieces/run.py", *backends, "--runs=20", *flags).splitlines()
    predicted, measured = map(float, total.split()[1::2])
    return len(pieces), predicted, measured


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--others", type=Path, nargs="*", default=[])
    parser.add_argument("--opplace", type=Path, default=HERE.parent / "target/release/opplace")
    arguments = parser.parse_args()
    opplace, model = arguments.opplace, arguments.model
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        devices = [*THREADS.items()] * PROFILES
        profiles = [f"--profile={device}={profile(model, threads, folder / device)}" for device, threads in devices]
        calibrate = [
            opplace,
            "calibrate",
            model,
            "-c",
            HERE / "two_back_ends.yaml",
            *profiles,
            "-o",
            folder / "costs.yaml",
        ]
        results: dict[Path, list[tuple[int, float, float]]] = {each: [] for each in [model, *arguments.others]}
        for number in range(ROUNDS):
            report, timings = run(*calibrate), f"--timings={folder}/timings{number}.json"
            for each, rounds in results.items():
                rounds.append(split_and_run(opplace, each, folder, *[timings] * (each == model)))
            calibrate.append(timings)
    print(report)
    print("| Model | Profiled | Pieces | Predicted | Measured | Error | Single rounds |")
    print("|---|---|---:|---:|---:|---:|---:|")
    for each, rounds in results.items():
        # The first round had no timings to go by.
        pieces, predicted, measured = np.median(rounds[1:], axis=0)
        errors = [ahead / after - 1 for _, ahead, after in rounds[1:]]
        times = f"{predicted:.1f} ms | {measured:.1f} ms | {predicted / measured - 1:+.0%}"
        spread = f"{min(errors):+.0%} to {max(errors):+.0%}"
        print(f"| {each.name} | {'yes' if each == model else 'no'} | {pieces:.0f} | {times} | {spread} |")


if __name__ == "__main__":
    main()
