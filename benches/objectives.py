"""Measures the objectives other than latency: on the workloads of Tarnawski et al., and beside HEFT.

    python benches/objectives.py [WORKLOAD.json ...]

A workload is solved for its latency if its path has `latency` in it, and otherwise for its max-load.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import OPPLACE

FAMILIES = ["chain", "residual", "transformer", "moe", "nas", "training", "tangle"]


def place(path: Path, *flags: str) -> tuple[dict[str, Any], float]:
    """The placement, and the seconds that the whole process took."""
    started = time.perf_counter()
    output = subprocess.run([OPPLACE, "place", path, "--json", *flags], capture_output=True, check=True).stdout
    return json.loads(output), time.perf_counter() - started


def workload(path: Path) -> str:
    flags = ["--objective", "latency"] if "latency" in str(path) else []
    cells = []
    for placement, seconds in (place(path, "--contiguous", *flags), place(path, *flags)):
        bound = "proved" if placement["optimal"] else f"{placement['lower_bound']:.4f}"
        cells += [f"{placement['cost']:.4f}", bound, f"{seconds:.2f} s"]
    return f"| {path.stem} | {' | '.join(cells)} |"


def beside_heft(scratch: Path, *flags: str) -> None:
    print("| Family | Makespan by HEFT's | Worst | Gap | Longest |\n|---|---:|---:|---:|---:|")
    means = []
    for family in FAMILIES:
        runs = []
        for seed in range(3):
            subprocess.run([OPPLACE, "generate", family, "--ops=300", f"--seed={seed}", "-o", scratch], check=True)
            runs.append(place(scratch, "--objective", "makespan", *flags))
        ratios = [placement["cost"] / placement["baselines"]["heft"] for placement, _ in runs]
        gap = statistics.mean(1 - placement["lower_bound"] / placement["cost"] for placement, _ in runs)
        means.append(statistics.geometric_mean(ratios))
        print(f"| {family} | {means[-1]:.3f} | {max(ratios):.3f} | {gap:.1%} | {max(run[1] for run in runs):.1f} s |")
    print(f"| all | {statistics.geometric_mean(means):.3f} | | | |")


def main() -> None:
    if sys.argv[1:]:
        print("| Workload | Contiguous | Bound | Time | Free | Bound | Time |\n|---" + "|---:" * 6 + "|")
        for path in sys.argv[1:]:
            print(workload(Path(path)), flush=True)
    else:
        with tempfile.TemporaryDirectory() as folder:
            beside_heft(Path(folder) / "graph.json")
            print("\nWith links that queue:\n")
            beside_heft(Path(folder) / "graph.json", *(f"--set=links.{link}.concurrent=false" for link in (0, 1)))


if __name__ == "__main__":
    main()
