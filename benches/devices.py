"""Measures the solvers on several like devices that are short of memory, and prints Markdown tables.

    cargo build --release
    pip install highspy ortools
    python benches/devices.py gaps "minilm.onnx --dim batch_size=1 --dim sequence_length=128" inception.onnx
    python benches/devices.py peers "minilm.onnx --dim batch_size=1 --dim sequence_length=128" inception.onnx
    python benches/devices.py experts
    python benches/devices.py tpus

A model is one argument, with its flags. The run fails if any bound is above any answer.
"""

import argparse
import json
import math
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import OPPLACE

HERE = Path(__file__).parent
OBJECTIVES = ["latency", "throughput", "makespan"]
# The GPUs together hold this many times the weights.
ROOM = 1.1
# The default time limit, which the peers get too, on as many threads as a search uses.
SECONDS = 10
THREADS = 2
# CP-SAT's times are rounded to a hundredth of a microsecond each.
ROUNDING = 1e-3


def output(*command: object) -> str:
    return subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def place(*arguments: object) -> dict[str, Any]:
    """The placement, with the seconds that the whole process took and the gap that it left."""
    started = time.perf_counter()
    placement = json.loads(output(OPPLACE, "place", *arguments, "--json"))
    return dict(placement, wall=time.perf_counter() - started, gap=1 - placement["lower_bound"] / placement["cost"])


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    row(*cells)
    row("---", *["---:"] * (len(cells) - 1))


def on_gpus(model: str, count: int, scratch: Path, *, counts_activations: bool) -> Path:
    """The model as a scenario on `server`, whose links queue."""
    path = scratch / "scenario.json"
    flags = [*shlex.split(model), "-c", "server", "--set", f"devices.GPU.count={count}"]
    output(OPPLACE, "annotate", *flags, "-o", path)
    scenario = json.loads(path.read_text())
    weights = sum(op.get("weights", 0) for op in scenario["graph"]["ops"])
    gpu = scenario["cost_model"]["devices"]["GPU"]
    gpu.update(memory=int(ROOM * weights / count), count_activations=counts_activations)
    path.write_text(json.dumps(scenario))
    return path


def gaps(models: list[str], counts: list[int], scratch: Path) -> None:
    header("Model", "GPUs", *(f"{name}{suffix}" for suffix in ["", ", with activations"] for name in OBJECTIVES))
    for model in models:
        for count in counts:
            cells = []
            for counts_activations in [False, True]:
                scenario = on_gpus(model, count, scratch, counts_activations=counts_activations)
                cells += [f"{place(scenario, '--objective', objective)['gap']:.1%}" for objective in OBJECTIVES]
            row(Path(shlex.split(model)[0]).stem, count, *cells)


def peer(scenario: Path, objective: str, solver: str) -> tuple[float, float]:
    """A peer's answer and bound. The answer is what its devices cost at best, as opplace finds with them pinned."""
    flags = ["--solver", solver, "--objective", objective, "--time-limit", SECONDS, "--threads", THREADS]
    theirs = json.loads(output(sys.executable, HERE / "peer.py", scenario, *flags))
    if theirs["devices"] is None:
        return math.inf, theirs["lower_bound"]
    pinned = json.loads(scenario.read_text())
    places = {op["name"]: f"op{place}" for place, op in enumerate(pinned["graph"]["ops"])}
    # A pin takes its name for a glob, so the ops get names that hold none.
    for op in pinned["graph"]["ops"]:
        op.update(name=places[op["name"]], inputs=[places.get(name, name) for name in op["inputs"]])
    pinned["graph"]["outputs"] = [places[name] for name in pinned["graph"]["outputs"]]
    pinned["constraints"] = {"pin": {places[op]: device for op, device in theirs["devices"].items()}}
    path = scenario.with_name("pinned.json")
    path.write_text(json.dumps(pinned))
    try:
        return place(path, "--objective", objective, "--time-limit", 2)["cost"], theirs["lower_bound"]
    except subprocess.CalledProcessError:
        return math.inf, theirs["lower_bound"]


def peers(models: list[str], counts: list[int], scratch: Path) -> None:
    header("Model", "GPUs", "Objective", "Answer", "HiGHS", "CP-SAT", "Bound", "HiGHS", "CP-SAT")
    for model in models:
        for count in counts:
            scenario = on_gpus(model, count, scratch, counts_activations=False)
            for objective in OBJECTIVES:
                # The peers stop at no gap either.
                ours = place(scenario, "--objective", objective, "--gap", 0)
                results = [(ours["cost"], ours["lower_bound"])]
                results += [peer(scenario, objective, solver) for solver in ["highs", "cp-sat"]]
                answers, bounds = zip(*results, strict=True)
                if max(bounds) > min(answers) * (1 + ROUNDING):
                    sys.exit(f"{model} on {count}, {objective}: the answers are {answers}, but the bounds {bounds}")
                cells = [f"{figure:.1f}" if math.isfinite(figure) else "none" for figure in [*answers, *bounds]]
                row(Path(shlex.split(model)[0]).stem, count, objective, *cells)


def experts_scenario(cards: int, seed: int, spread: float) -> dict[str, Any]:
    """48 layers, each a small op and a large one, on cards that hold a third to nine tenths of them."""
    rng = random.Random(seed)
    ops: list[dict[str, Any]] = []
    for layer in range(48):
        for name, mebibytes, flops in [("attention", 28, 1e8), ("experts", 933, 2e8)]:
            weights = int(mebibytes * 2**20 * rng.uniform(1 - spread, 1 + spread))
            before = ops[-1]["name"] if ops else "x"
            op = {"name": f"{name}{layer}", "op": "tfl.fully_connected", "inputs": [before]}
            ops.append(op | {"type": "tensor<1x2048xf16>", "weights": weights, "flops": flops})
    gpu = {"count": cards, "memory": int(rng.uniform(0.33, 0.9) * sum(op["weights"] for op in ops) / cards)}
    graph = {"inputs": [{"name": "x", "type": "tensor<1x2048xf16>"}], "ops": ops, "outputs": [ops[-1]["name"]]}
    return {"cost_model": {"extends": "server", "devices": {"GPU": gpu}}, "graph": graph}


def experts(seeds: int, scratch: Path) -> None:
    header("Weights", "Cards", "Widest gap", "Longest")
    for spread, name in [(0.0, "alike"), (0.01, "within 1%")]:
        for cards in [2, 3, 4]:
            results = []
            for seed in range(1, seeds + 1):
                (scratch / "experts.json").write_text(json.dumps(experts_scenario(cards, seed, spread)))
                results.append(place(scratch / "experts.json"))
            row(name, cards, f"{max(r['gap'] for r in results):.2%}", f"{max(r['wall'] for r in results):.2f} s")


def tpus(seeds: int, scratch: Path) -> None:
    """A transformer on TPUs that hold 60% of its weights, behind links that queue."""
    header("Ops", "TPUs", "Activations", "Throughput by its bound", "By the latency plan's", "By the contiguous plan's")
    path = scratch / "tpus.json"
    for ops, count, counts_activations in [(3000, 8, False), (3000, 62, False), (3000, 62, True), (30000, 62, True)]:
        ratios = []
        for seed in range(1, seeds + 1):
            memory = f"memory: 0.6 * total_weights / {count}, count_activations: {str(counts_activations).lower()}"
            settings = [
                f"devices.TPU={{count: {count}, {memory}}}",
                "links.0.concurrent=false",
                "links.1.concurrent=false",
            ]
            flags = [part for setting in settings for part in ("--set", setting)]
            output(OPPLACE, "generate", "transformer", "--ops", ops, "--seed", seed, *flags, "-o", path)
            ours = place(path, "--objective", "throughput")
            saved = scratch / "latency.json"
            saved.write_text(output(OPPLACE, "place", path, "--json", "--time-limit", 2))
            scoring = ["--objective", "throughput", "--solver", "greedy", "--placement", saved, "--json"]
            regrets = json.loads(output(OPPLACE, "compare", path, *scoring))["regrets"]
            contiguous = place(path, "--objective", "throughput", "--contiguous")["cost"]
            ratios.append([ours["cost"] / other for other in [ours["lower_bound"], regrets[-1]["cost"], contiguous]])
        worst = [f"{max(column):.2f}" for column in zip(*ratios, strict=True)]
        row(ops, count, "counted" if counts_activations else "no", *worst)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", choices=["gaps", "peers", "experts", "tpus"])
    parser.add_argument("models", nargs="*")
    parser.add_argument("--gpus", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.suite in ("gaps", "peers"):
            (gaps if arguments.suite == "gaps" else peers)(arguments.models, arguments.gpus, Path(folder))
        else:
            (experts if arguments.suite == "experts" else tpus)(arguments.seeds, Path(folder))


if __name__ == "__main__":
    main()
