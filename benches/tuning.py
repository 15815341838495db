"""Tunes real models, and then times the results from outside, beside the plain runtimes.

    pip install ".[onnxruntime,openvino,litert]"
    python benches/tuning.py models MODEL ... [--on DEVICE=BACKEND ...]   the winner against each back end alone
    python benches/tuning.py third MODEL ...                              two threads with a third of the weights
    python benches/tuning.py machine MODEL ... [--on DEVICE=BACKEND ...]  predictions for models never seen

`benches/make_models.py` makes models, each with its inputs in a `.npz` beside it. The plain runtimes are called as a
user would call them. Everything is loaded into this process, and takes turns in a shuffled order.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from running import Action, plain

import opplace
from opplace.runner.inputs import sample
from opplace.runner.manifest import read_manifest

ROUNDS = 25
RANDOM_CUTS = 10
# The seconds after each turn, in which a runtime's threads stop spinning.
PAUSE = 0.06


def race(candidates: Mapping[str, Action], rounds: int = ROUNDS) -> dict[str, float]:
    """The milliseconds of each: the lower quartile of its turns, since other work on a machine only ever adds time.

    A turn is one run to warm up, and then the median of about 30 ms of runs.
    """
    times: dict[str, list[float]] = {name: [] for name in candidates}
    for _ in range(rounds):
        for name in random.sample(list(candidates), len(candidates)):
            candidates[name]()
            own: list[float] = []
            while sum(own) < 30:
                started = time.perf_counter()
                candidates[name]()
                own.append(1e3 * (time.perf_counter() - started))
            times[name].append(median(own))
            time.sleep(PAUSE)
    return {name: sorted(each)[len(each) // 4] for name, each in times.items()}


def given_inputs(model: Path) -> Path | None:
    return next((path for path in [model.with_suffix(".npz")] if path.is_file()), None)


def inputs_of(model: Path, folder: Path) -> dict[str, Any]:
    if path := given_inputs(model):
        return dict(np.load(path))
    rng = np.random.default_rng(0)
    return {name: sample(rng, name, ty) for name, ty in read_manifest(folder).inputs.items()}


def running(folder: Path, inputs: dict[str, Any]) -> Action:
    runner = opplace.load(folder)
    return lambda: runner.run(inputs)


def assumed(folder: Path) -> dict[str, Any]:
    """The sizes, trips and branches that a folder was tuned for, as keywords."""
    keywords = {"dim": "dims", "shape": "shapes", "trips": "trips", "probability": "probabilities"}
    settings: dict[str, Any] = {}
    for kind, name, value in read_manifest(folder).assume:
        settings.setdefault(keywords[kind], {})[name] = value
    return settings


def random_cut_errors(
    model: Path, tuning: opplace.Tuning, devices: list[str], scratch: Path
) -> list[tuple[float, float]]:
    """Each plan changes its device at one to four places among the ops, which are picked without a look at them.

    It gives two errors for each: that of its time, and that of its time over the winner's, which is timed beside it.
    The second is free of the changes in the machine's speed since the tuning.
    """
    assert tuning.plan is not None
    names = [op.name for op in tuning.plan.ops]
    inputs = inputs_of(model, tuning.folder)
    winner = running(tuning.folder, inputs)
    errors: list[tuple[float, float]] = []
    for seed in range(5 * RANDOM_CUTS):
        rng = random.Random(seed)
        places = rng.sample(range(1, len(names)), rng.randint(1, 4))
        order = rng.sample(devices, 2)
        pins = {name: order[sum(place <= position for place in places) % 2] for position, name in enumerate(names)}
        scenario = {"graph": str(model.absolute()), "constraints": {"pin": pins}}
        try:
            pieces = opplace.split(scenario, scratch / "cut", tuning.cost_model, **assumed(tuning.folder))
            action = running(pieces.folder, inputs)
        except opplace.Error:
            # These pins part ops that have to stay together.
            continue
        times = race({"cut": action, "winner": winner}, 5)
        ratio = pieces.plan.cost / 1e3 / times["cut"]
        errors.append((ratio - 1, ratio / (tuning.plan.cost / 1e3 / times["winner"]) - 1))
        if len(errors) == RANDOM_CUTS:
            break
    return errors


def within(limit: float, errors: Iterable[float]) -> str:
    hits = [abs(error) <= limit for error in errors]
    return f"{sum(hits)} of {len(hits)}"


def bench_models(models: list[Path], on: dict[str, str], scratch: Path, has_cuts: bool) -> None:
    cut_headings = "Cuts within 10% | Beside the winner | Worst"
    print(f"| Model | Winner | Tuned in | Its time | Against the best alone | Prediction | {cut_headings} |")
    print("|---|---|" + "---:|" * 7)
    all_errors = []
    for model in models:
        started = time.perf_counter()
        tuning = opplace.tune(model, scratch / "tuned", on=on, inputs=given_inputs(model), fresh=True)
        seconds = time.perf_counter() - started
        inputs = inputs_of(model, tuning.folder)
        # A back end that computes something else is no rival.
        failed = [each for each in tuning.candidates if each.name.endswith("alone") and each.failure]
        sound = {device: backend for device, backend in on.items() if all(device not in each.name for each in failed)}
        candidates = {device: plain(model, backend, inputs) for device, backend in sound.items()}
        times = race({**candidates, "": running(tuning.folder, inputs)})
        del candidates
        tuned = times.pop("")
        winner = tuning.candidates[0]
        error = (winner.predicted or 0) / 1e3 / tuned - 1
        cells = [model.name, winner.name, f"{seconds:.0f} s", f"{tuned:.3g} ms", f"{tuned / min(times.values()):.3f}"]
        cells.append(f"{error:+.1%}")
        errors = random_cut_errors(model, tuning, list(on), scratch) if has_cuts and len(sound) > 1 else []
        all_errors += errors
        if errors:
            own, beside = zip(*errors, strict=True)
            cells += [within(0.1, own), within(0.1, beside), f"{max(beside, key=abs):+.0%}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    if all_errors:
        own, beside = zip(*all_errors, strict=True)
        print(f"\nRandom cuts within 10%: {within(0.1, own)}, and beside the winner {within(0.1, beside)}")


def bench_third(models: list[Path], scratch: Path) -> None:
    print("| Model | Winner | One thread | Tuned | Gain | Prediction |")
    print("|---|---|---:|---:|---:|---:|")
    for model in models:
        weights = sum(device.weights for device in opplace.place(model, "server").devices)
        on = {"CPU": "cpu,threads=1", "WIDE": "cpu,threads=2"}
        limit = {"devices.WIDE.memory": round(weights / 3)}
        tuning = opplace.tune(model, scratch / "tuned", on=on, set=limit, inputs=given_inputs(model), fresh=True)
        inputs = inputs_of(model, tuning.folder)
        times = race({"one": plain(model, on["CPU"], inputs), "tuned": running(tuning.folder, inputs)})
        winner = tuning.candidates[0]
        error = (winner.predicted or 0) / 1e3 / times["tuned"] - 1
        figures = (
            f"{times['one']:.3g} ms | {times['tuned']:.3g} ms | {times['one'] / times['tuned']:.2f}x | {error:+.1%}"
        )
        print(f"| {model.name} | {winner.name} | {figures} |", flush=True)


def sizes_from_a_run(model: Path, inputs: dict[str, Any], scratch: Path) -> dict[str, Any]:
    """Only sizes are taken from it, and no time."""
    if model.suffix != ".onnx":
        return {}
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(scratch / "profile")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    session.run(None, inputs)
    return {"shapes": {name: array.shape for name, array in inputs.items()}, "shapes_from": session.end_profiling()}


def bench_machine(models: list[Path], on: dict[str, str], scratch: Path, cost_model: Path | None) -> None:
    if cost_model is None:
        started = time.perf_counter()
        cost_model = opplace.tune(output=scratch / "machine", on=on, fresh=True).cost_model
        print(f"Measured in {time.perf_counter() - started:.0f} s\n")
    print(f"| Model | {' | '.join(f'{device} | Error' for device in on)} |")
    print("|---|" + "---:|---:|" * len(on))
    errors = []
    for model in models:
        if not given_inputs(model):
            # Its manifest has the types of the inputs.
            opplace.split(model, scratch / "whole", cost_model)
        inputs = inputs_of(model, scratch / "whole")
        times = race({device: plain(model, backend, inputs) for device, backend in on.items()}, 7)
        sizes = sizes_from_a_run(model, inputs, scratch)
        cells = []
        for device in on:
            scenario = {"graph": str(model.absolute()), "constraints": {"pin": {"*": device}}}
            errors.append(opplace.place(scenario, cost_model, **sizes).cost / 1e3 / times[device] - 1)
            cells.append(f"{times[device]:.3g} ms | {errors[-1]:+.0%}")
        print(f"| {model.name} | {' | '.join(cells)} |", flush=True)
    for limit in (0.2, 0.1):
        print(f"\nWithin {limit:.0%}: {within(limit, errors)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["models", "third", "machine"])
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--on", action="append", metavar="DEVICE=BACKEND")
    parser.add_argument("--cost-model", type=Path, help="for `machine`: one that was measured before")
    parser.add_argument("--no-cuts", action="store_true", help="for `models`: leaves out the random cuts")
    arguments = parser.parse_args()
    pairs = arguments.on or ["CPU=cpu,threads=1", "OPENVINO=openvino,threads=1"]
    on = dict(pair.split("=", 1) for pair in pairs)
    with tempfile.TemporaryDirectory() as folder:
        if arguments.benchmark == "models":
            bench_models(arguments.models, on, Path(folder), not arguments.no_cuts)
        elif arguments.benchmark == "third":
            bench_third(arguments.models, Path(folder))
        else:
            bench_machine(arguments.models, on, Path(folder), arguments.cost_model)


if __name__ == "__main__":
    main()
