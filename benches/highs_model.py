"""A scenario as a mixed-integer program for HiGHS, the peer that the benchmarks measure against.

The formulation is the tight one: a joint variable for each tensor, reader and pair of devices. It covers what
`opplace generate` writes as JSON. Subgraphs are counted per device, which is exact where one device has `launch` or
`max_subgraphs`.

    python highs_model.py SCENARIO.json [--gap 0.001]
"""

import argparse
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import highspy

Terms = Iterable[tuple[int, float]]
Hop = tuple[str, str]
CALLER = ""


def megabytes_per_second(text: str) -> float:
    """Which is also bytes per microsecond."""
    return float(text.removesuffix(" MB/s"))


class Program:
    def __init__(self, scenario: dict[str, Any]) -> None:
        self.highs = highspy.Highs()  # type: ignore[no-untyped-call]
        self.highs.setOptionValue("output_flag", False)
        kinds, graph = scenario["cost_model"]["devices"], scenario["graph"]
        self.instances = {
            kind: [f"{kind}:{k}" for k in range(spec["count"])] if "count" in spec else [kind]
            for kind, spec in kinds.items()
        }
        self.host = next(kind for kind, spec in kinds.items() if spec.get("host"))
        self.links: dict[Hop, dict[str, Any]] = {}
        for link in scenario["cost_model"]["links"]:
            a, b = link["between"]
            self.links[a, b] = self.links[b, a] = link
        self.ops = graph["ops"]
        self.on = {op["name"]: self.choose(op["cost"]) for op in self.ops}
        self.on[CALLER] = self.choose({self.host: 0})
        readers: dict[str, set[str]] = defaultdict(set)
        for op in [*self.ops, {"name": CALLER, "inputs": graph["outputs"]}]:
            for tensor in op["inputs"]:
                readers[tensor].add(op["name"])
        for tensor in graph["inputs"] + self.ops:
            size = 4 * int(tensor["type"].removeprefix("tensor<").removesuffix("xf32>"))
            self.route(self.on.get(tensor["name"], self.on[CALLER]), sorted(readers[tensor["name"]]), size)
        for kind, spec in kinds.items():
            for device in self.instances[kind]:
                if "memory" in spec:
                    self.limit_memory(device, spec)
                if "launch" in spec or "max_subgraphs" in spec:
                    self.count_subgraphs(device, spec)

    def column(self, cost: float = 0, most: float = 1, *, integer: bool = False) -> int:
        index: int = self.highs.getNumCol()
        self.highs.addCol(cost, 0, most, 0, [], [])
        if integer:
            self.highs.changeColIntegrality(index, highspy.HighsVarType.kInteger)
        return index

    def require(self, terms: Terms, least: float = -math.inf, most: float = math.inf) -> None:
        columns, factors = zip(*terms, strict=True)
        self.highs.addRow(least, most, len(columns), list(columns), list(factors))

    def choose(self, costs: dict[str, float]) -> dict[str, int]:
        on = {each: self.column(cost, integer=True) for kind, cost in costs.items() for each in self.instances[kind]}
        self.require(((column, 1) for column in on.values()), 1, 1)
        return on

    def hops(self, source: str, target: str) -> list[Hop]:
        if source == target:
            return []
        return [(source, target)] if (source, target) in self.links else [(source, self.host), (self.host, target)]

    def route(self, producer: dict[str, int], readers: list[str], size: int) -> None:
        taken: dict[Hop, int] = {}
        for reader in (self.on[name] for name in readers):
            pairs = {(source, target): self.column() for source in producer for target in reader}
            for side, ends in enumerate([producer, reader]):
                for device, column in ends.items():
                    self.require([(column, -1), *((c, 1) for pair, c in pairs.items() if pair[side] == device)], 0, 0)
            needs: dict[Hop, list[int]] = defaultdict(list)
            for pair, column in pairs.items():
                for hop in self.hops(*pair):
                    needs[hop].append(column)
            for hop, columns in needs.items():
                if hop not in taken:
                    link = self.links[hop]
                    taken[hop] = self.column(link.get("latency", 0) + size / megabytes_per_second(link["bandwidth"]))
                self.require([(taken[hop], 1), *((column, -1) for column in columns)], least=0)

    def is_on(self, op: str, device: str, factor: float) -> list[tuple[int, float]]:
        return [(self.on[op][device], factor)] if device in self.on[op] else []

    def limit_memory(self, device: str, spec: dict[str, Any]) -> None:
        unit = 1000
        held = [t for op in self.ops if "weights" in op for t in self.is_on(op["name"], device, op["weights"] / unit)]
        if "spill" in spec:
            held.append((self.column(unit / megabytes_per_second(spec["spill"]), math.inf), -1))
        self.require(held, most=spec["memory"] / unit)

    def count_subgraphs(self, device: str, spec: dict[str, Any]) -> None:
        """Each op's level is at least the number of times that any path to it has entered the device."""
        count = self.column(spec.get("launch", 0), spec.get("max_subgraphs", len(self.ops)), integer=True)
        level = {op["name"]: self.column(most=math.inf) for op in self.ops}
        for op in self.ops:
            own, here = level[op["name"]], self.is_on(op["name"], device, -1)
            self.require([(count, 1), (own, -1)], least=0)
            self.require([(own, 1), *here], least=0)
            for before in sorted(set(op["inputs"]) & level.keys()):
                rise: list[tuple[int, float]] = [(own, 1), (level[before], -1)]
                self.require(rise, least=0)
                self.require([*rise, *here, *self.is_on(before, device, 1)], least=0)

    def solve(self, gap: float, time_limit: float) -> dict[str, float]:
        """The seconds are those of the solve alone, on one thread."""
        self.highs.setOptionValue("threads", 1)
        self.highs.setOptionValue("mip_rel_gap", gap)
        self.highs.setOptionValue("time_limit", time_limit)
        started = time.process_time()
        self.highs.run()
        seconds, info = time.process_time() - started, self.highs.getInfo()
        return {"cost": info.objective_function_value, "lower_bound": info.mip_dual_bound, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("--gap", type=float, default=0.0)
    parser.add_argument("--time-limit", type=float, default=60.0)
    arguments = parser.parse_args()
    print(json.dumps(Program(json.loads(arguments.scenario.read_text())).solve(arguments.gap, arguments.time_limit)))


if __name__ == "__main__":
    main()
