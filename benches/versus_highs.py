"""Times the whole `opplace place FILE.json --json` process beside HiGHS's solve alone, and prints a Markdown table.

    cargo build --release
    pip install highspy
    python benches/versus_highs.py [SUITE...] [--seeds 10]

The run fails if either solver's bound is above the other's answer.
"""

import argparse
import json
import math
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import OPPLACE

HERE = Path(__file__).parent
FAMILIES = ["transformer", "nas", "training"]
TPU_MEMORY = "devices.TPU={memory: 0.25 * total_weights, count_activations: false}"
GPU_MEMORY = "devices.GPU={memory: 0.2 * total_weights, count_activations: false}"
LAUNCH = "devices.TPU.launch=300 us"
LIMITS = {
    "memory on one": [TPU_MEMORY],
    "memory on two": [TPU_MEMORY, GPU_MEMORY],
    "launch": [LAUNCH],
    "cap of 2": ["devices.TPU.max_subgraphs=2"],
    "cap of 3": ["devices.TPU.max_subgraphs=3"],
    "memory and launch": [TPU_MEMORY, GPU_MEMORY, LAUNCH],
    "all": [TPU_MEMORY, GPU_MEMORY, LAUNCH, "devices.TPU.max_subgraphs=3"],
}
REPEATS = 5


@dataclass(frozen=True)
class Case:
    family: str
    ops: int
    gap: float
    limits: str = "none"


SUITES = {
    "exact": [Case(family, 5000, 0.0) for family in FAMILIES],
    "limits": [Case(family, 1000, 0.001, limits) for limits in LIMITS for family in FAMILIES],
    "wide": [Case("tangle", 3000, 0.001)],
}


def run(command: list[Any]) -> tuple[bytes, float]:
    started = time.perf_counter()
    output = subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE).stdout
    return output, time.perf_counter() - started


def measure(case: Case, seed: int, opplace: Path, peer: list[str], folder: Path) -> tuple[float, float, float]:
    """Our seconds, the peer's seconds, and the gap that we proved."""
    scenario = folder / "scenario.json"
    settings = [part for setting in LIMITS.get(case.limits, []) for part in ("--set", setting)]
    run([opplace, "generate", case.family, "--ops", case.ops, "--seed", seed, *settings, "-o", scenario])
    runs = [run([opplace, "place", scenario, "--json"]) for _ in range(REPEATS)]
    ours, theirs = json.loads(runs[0][0]), json.loads(run([*peer, scenario, "--gap", case.gap])[0])
    if max(ours["lower_bound"], theirs["lower_bound"]) > min(ours["cost"], theirs["cost"] or math.inf) * (1 + 1e-6):
        sys.exit(f"{case}, seed {seed}: we have {ours['lower_bound']} to {ours['cost']}, but the peer disagrees")
    return statistics.median(seconds for _, seconds in runs), theirs["seconds"], 1 - ours["lower_bound"] / ours["cost"]


def rows(cases: list[Case], seeds: int, opplace: Path, peer: list[str]) -> Iterator[list[str]]:
    yield ["Family", "Ops", "Limits", "opplace", "HiGHS", "Ratio", "Least ratio", "Widest gap"]
    yield ["---", "---:", "---", *["---:"] * 5]
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            results = [measure(case, seed, opplace, peer, Path(folder)) for seed in range(1, seeds + 1)]
            ours, theirs, gaps = zip(*results, strict=True)
            ratios = [b / a for a, b in zip(ours, theirs, strict=True)]
            times = [f"{1e3 * statistics.median(ours):.1f} ms", f"{statistics.median(theirs):.1f} s"]
            speedups = [f"{statistics.median(ratios):.0f}", f"{min(ratios):.0f}"]
            yield [case.family, str(case.ops), case.limits, *times, *speedups, f"{max(gaps):.3%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--opplace", type=Path, default=Path(OPPLACE))
    parser.add_argument(
        "--peer",
        type=shlex.split,
        default=[sys.executable, str(HERE / "peer.py")],
        help="another command with the arguments and output of peer.py",
    )
    arguments = parser.parse_args()
    cases = [case for suite in arguments.suites for case in SUITES[suite]]
    for row in rows(cases, arguments.seeds, arguments.opplace, arguments.peer):
        print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
