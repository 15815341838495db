"""A scenario as an integer program, for the solvers that the benchmarks measure against.

It covers what `opplace generate` and `opplace annotate` write as JSON for a float graph without bodies. The program is
exact for latency where one device has a launch or a cap. Otherwise it leaves out only what makes a placement dearer, so
its bound holds: activations, weights that ops share, the order that the subgraphs of several devices must agree on, and
under makespan, queues on links and all launches but those that follow a transfer.
"""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

Terms = list[tuple[int, float]]
Hop = tuple[str, str]
# It reads the outputs and makes the inputs, on the host.
CALLER = ""


@dataclass
class Column:
    most: float
    is_integer: bool
    # A time or a size, which a solver of integers has to scale. All other columns count something.
    is_amount: bool = False


@dataclass
class Row:
    terms: Terms
    least: float
    most: float


@dataclass
class Task:
    """An op on one device, which it has to itself if `is_there` is one."""

    start: int
    time: float
    is_there: int


@dataclass
class Program:
    columns: list[Column] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    objective: Terms = field(default_factory=list)
    # For each op, the column of each device that it can run on.
    on: dict[str, dict[str, int]] = field(default_factory=dict)
    tasks: dict[str, list[Task]] = field(default_factory=lambda: defaultdict(list))

    def column(self, most: float = 1, *, is_integer: bool = False, is_amount: bool = False) -> int:
        self.columns.append(Column(most, is_integer, is_amount))
        return len(self.columns) - 1

    def require(self, terms: Terms, least: float = -math.inf, most: float = math.inf) -> None:
        self.rows.append(Row(terms, least, most))


def megabytes_per_second(text: str) -> float:
    """Which is also bytes per microsecond."""
    return float(text.removesuffix(" MB/s"))


def size_of(tensor_type: str) -> float:
    *sizes, element = tensor_type.removeprefix("tensor<").removesuffix(">").split("x")
    return math.prod(map(int, sizes)) * math.ceil(int(re.sub(r"\D", "", element)) / 8)


class Builder:
    """With `is_tight`, each tensor and reader has a variable for each pair of devices, which suits a linear relaxation.
    Otherwise each hop is implied by its two ends, which suits propagation."""

    def __init__(self, scenario: dict[str, Any], objective: str, *, is_tight: bool) -> None:
        self.program = Program()
        self.is_tight = is_tight
        graph = scenario["graph"]
        self.ops = graph["ops"]
        self.devices: dict[str, dict[str, Any]] = {}
        self.instances: dict[str, list[str]] = {}
        for kind, spec in scenario["cost_model"]["devices"].items():
            self.instances[kind] = [f"{kind}:{k}" for k in range(spec["count"])] if "count" in spec else [kind]
            self.devices.update(dict.fromkeys(self.instances[kind], spec))
        self.host = next(device for device, spec in self.devices.items() if spec.get("host"))
        self.links: dict[Hop, dict[str, Any]] = {}
        for link in scenario["cost_model"]["links"]:
            first, second = (self.instances.get(end, [end]) for end in link["between"])
            self.links.update({hop: link for a in first for b in second for hop in [(a, b), (b, a)]})
        self.sizes = {tensor["name"]: size_of(tensor["type"]) for tensor in graph["inputs"] + self.ops}
        self.readers: dict[str, set[str]] = defaultdict(set)
        for op in [*self.ops, {"name": CALLER, "inputs": graph["outputs"]}]:
            for tensor in op["inputs"]:
                self.readers[tensor].add(op["name"])

        self.latency: Terms = []
        self.loads: dict[str, Terms] = defaultdict(list)
        self.costs = {op["name"]: self.on_instances(op["cost"]) for op in self.ops} | {CALLER: {self.host: 0.0}}
        for name in self.costs:
            self.choose(name)
        for device, spec in self.devices.items():
            if "memory" in spec:
                self.limit_memory(device, spec)
            if "launch" in spec or "max_subgraphs" in spec:
                self.count_subgraphs(device, spec)
        if objective != "makespan":
            for tensor in self.sizes:
                self.route(tensor)
        self.program.objective = self.latency if objective == "latency" else [(self.greatest(objective), 1)]

    def on_instances(self, costs: dict[str, float]) -> dict[str, float]:
        return {device: cost for kind, cost in costs.items() for device in self.instances[kind]}

    def charge(self, column: int, time: float, *devices: str) -> None:
        self.latency.append((column, time))
        for device in devices:
            self.loads[device].append((column, time))

    def choose(self, op: str) -> None:
        on = self.program.on[op] = {device: self.program.column(is_integer=True) for device in self.costs[op]}
        self.program.require([(column, 1) for column in on.values()], 1, 1)
        for device, column in on.items():
            self.charge(column, self.costs[op][device], device)

    def hops(self, source: str, target: str) -> list[Hop]:
        if source == target:
            return []
        return [(source, target)] if (source, target) in self.links else [(source, self.host), (self.host, target)]

    def time(self, hop: Hop, tensor: str) -> float:
        link = self.links[hop]
        return float(link.get("latency", 0) + self.sizes[tensor] / megabytes_per_second(link["bandwidth"]))

    def route(self, tensor: str) -> None:
        program = self.program
        producer = program.on.get(tensor, program.on[CALLER])
        taken: dict[Hop, int] = {}

        def is_taken(hop: Hop) -> int:
            if hop not in taken:
                taken[hop] = program.column()
                self.charge(taken[hop], self.time(hop, tensor), *(end for end in hop if end != self.host))
            return taken[hop]

        for reader in (program.on[name] for name in sorted(self.readers[tensor])):
            pairs = [(source, target) for source in producer for target in reader]
            if not self.is_tight:
                for source, target in pairs:
                    for hop in self.hops(source, target):
                        program.require([(is_taken(hop), 1), (producer[source], -1), (reader[target], -1)], least=-1)
                continue
            joint = {pair: program.column() for pair in pairs}
            for side, ends in enumerate([producer, reader]):
                for device, column in ends.items():
                    program.require(
                        [(column, -1), *((c, 1) for pair, c in joint.items() if pair[side] == device)], 0, 0
                    )
            needs: dict[Hop, Terms] = defaultdict(list)
            for pair, column in joint.items():
                for hop in self.hops(*pair):
                    needs[hop].append((column, -1))
            for hop, terms in needs.items():
                program.require([(is_taken(hop), 1), *terms], least=0)

    def is_on(self, op: str, device: str, factor: float) -> Terms:
        on = self.program.on[op]
        return [(on[device], factor)] if device in on else []

    def limit_memory(self, device: str, spec: dict[str, Any]) -> None:
        unit = 1000
        held = [t for op in self.ops if "weights" in op for t in self.is_on(op["name"], device, op["weights"] / unit)]
        if "spill" in spec:
            spilled = self.program.column(sum(size for _, size in held), is_amount=True)
            self.charge(spilled, unit / megabytes_per_second(spec["spill"]), device)
            held.append((spilled, -1))
        self.program.require(held, most=spec["memory"] / unit)

    def count_subgraphs(self, device: str, spec: dict[str, Any]) -> None:
        """Each op's level is at least the number of times that any path to it has entered the device."""
        program = self.program
        count = program.column(spec.get("max_subgraphs", len(self.ops)), is_integer=True)
        self.charge(count, spec.get("launch", 0), device)
        level = {op["name"]: program.column(len(self.ops)) for op in self.ops}
        for op in self.ops:
            own = level[op["name"]]
            here = self.is_on(op["name"], device, -1)
            program.require([(count, 1), (own, -1)], least=0)
            program.require([(own, 1), *here], least=0)
            for before in sorted(set(op["inputs"]) & level.keys()):
                rise: Terms = [(own, 1), (level[before], -1)]
                program.require(rise, least=0)
                program.require([*rise, *here, *self.is_on(before, device, 1)], least=0)

    def greatest(self, objective: str) -> int:
        """A column that is at least every load, and under makespan, the end of the schedule."""
        longest = sum(max(costs.values()) for costs in self.costs.values())
        longest += sum(2 * max(self.time(hop, tensor) for hop in self.links) for tensor in self.sizes)
        greatest = self.program.column(longest, is_amount=True)
        for load in self.loads.values():
            self.program.require([(greatest, -1), *load], most=0)
        if objective == "makespan":
            starts = {op["name"]: self.program.column(longest, is_amount=True) for op in self.ops}
            self.schedule(starts | {CALLER: greatest})
        return greatest

    def schedule(self, starts: dict[str, int]) -> None:
        program = self.program
        for op in self.ops:
            for device, column in program.on[op["name"]].items():
                program.tasks[device].append(Task(starts[op["name"]], self.costs[op["name"]][device], column))
        for tensor in self.sizes:
            producer = tensor if tensor in program.on else CALLER
            end: Terms = []
            if producer != CALLER:
                end = [
                    (starts[producer], -1),
                    *((c, -self.costs[producer][d]) for d, c in program.on[producer].items()),
                ]
            for reader in sorted(self.readers[tensor]):
                program.require([(starts[reader], 1), *end], least=0)
                for source, is_source in program.on[producer].items():
                    # The wait for each device of the reader, which holds only if the producer is on this one.
                    waits: Terms = []
                    for target, is_target in program.on[reader].items():
                        travel = sum(self.time(hop, tensor) for hop in self.hops(source, target))
                        launch = self.devices[target].get("launch", 0) if target != source and reader != CALLER else 0
                        waits.append((is_target, -(travel + launch)))
                    most = max(-wait for _, wait in waits)
                    program.require([(starts[reader], 1), *end, *waits, (is_source, -most)], least=-most)
