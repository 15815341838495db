"""Runs every command on graphs of awkward shapes, at one size and at ten times that.

    python benches/growth.py [--ops 10000] [--only REGEX]

It needs `pip install onnx` and a release build. Times are those of the processor, for the whole process.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import OPPLACE
from onnx import TensorProto, helper, save

# Each op as its name and its inputs. `x` is the graph's input, and the last op gives its output.
Graph = list[tuple[str, list[str]]]

SHAPES: dict[str, Callable[[int], Graph]] = {
    "chain": lambda ops: [(f"n{k}", [f"n{k - 1}" if k else "x"]) for k in range(ops)],
    "readers": lambda ops: [("hub", ["x"]), *((f"n{k}", ["hub", f"n{k - 1}" if k else "x"]) for k in range(ops))],
    "inputs": lambda ops: [*SHAPES["chain"](ops), ("all", [f"n{k}" for k in range(ops)])],
    "fan": lambda ops: [
        ("hub", ["x"]),
        *((f"n{k}", ["hub"]) for k in range(ops)),
        ("all", [f"n{k}" for k in range(ops)]),
    ],
}
TYPE = "tensor<1x4096xf32>"
MEMORY_CAP = 4 << 30
SEARCH = "--time-limit 1s"
TAC = "-tfl-target-annotation=device-specs=GPU -tfl-raise-target-subgraphs"
TAC += " -tfl-get-alternative-subgraph=device-specs=GPU -tfl-compute-cost -tfl-pick-subgraphs -inline -cse"
TPU = "-tf-tpu-cluster-formation -tf-mark-ops-for-outside-compilation -tf-extract-outside-compilation"
TPU += " -tf-device-cluster-outlining -tf-launch-to-device-attribute"
# Later commands read what earlier ones write.
COMMANDS = [
    "place g.json -o placed.mlir",
    "verify placed.mlir -c g.json --original g.json",
    "annotate g.json -o g.yaml",
    "place g.yaml --json",
    "place g.json --html page.html --dot graph.dot",
    "explain g.json",
    "compare g.json --solver auto,greedy --html page.html",
    "place pinned.json",
    f"place g.json --set devices.GPU={{launch:100,max_subgraphs:3,memory:1e6}} {SEARCH}",
    f"explain g.json --set devices.GPU.launch=100 {SEARCH}",
    f"place g.json --objective energy --trade-off {SEARCH}",
    f"place g.json --objective makespan --trace trace.json {SEARCH}",
    f"place g.json --objective throughput {SEARCH}",
    f"place g.json --objective throughput --contiguous {SEARCH}",
    f"place workload.json {SEARCH}",
    f"place workload.json --objective latency {SEARCH}",
    f"place lite.mlir -c phone {SEARCH}",
    f"opt lite.mlir {TAC}",
    "translate lite.mlir -input-mlir -device-specs=GPU -o g.tflite",
    f"split g.tflite -c phone -o lite {SEARCH}",
    f"split g.onnx -c server -o onnx {SEARCH}",
    "calibrate g.onnx -c server --profile CPU=profile.json -o mine.yaml",
    f"place g.onnx -c mine.yaml {SEARCH}",
    "calibrate sizes.onnx -c server --profile CPU=profile.json -o sizes.yaml",
    f"place sizes.onnx -c sizes.yaml {SEARCH}",
    f"opt tpu.mlir {TPU}",
    "opt tpu.mlir -tfrt-assign-streams",
    "devices tpu.mlir",
    f"place tpu.mlir -c cloud-tpu --emit tf {SEARCH}",
]


def scenario(graph: Graph) -> dict[str, object]:
    ops = [
        {"name": name, "inputs": inputs, "type": TYPE, "weights": k % 900, "cost": {"CPU": 9 + k % 31, "GPU": k % 47}}
        for k, (name, inputs) in enumerate(graph)
    ]
    devices = {"CPU": {"host": True, "power": 2}, "GPU": {"power": 5}}
    links = [{"between": ["CPU", "GPU"], "latency": 5, "bandwidth": 8e9, "power": 1}]
    return {
        "cost_model": {"devices": devices, "links": links},
        "graph": {"inputs": [{"name": "x", "type": TYPE}], "ops": ops, "outputs": [graph[-1][0]]},
    }


def workload(graph: Graph) -> dict[str, object]:
    ids = {name: k for k, (name, _) in enumerate(graph)}
    nodes = [{"id": k, "supportedOnFpga": 1, "cpuLatency": 9, "fpgaLatency": 1 + k % 3} for k in ids.values()]
    ends = [(ids[source], ids[name]) for name, inputs in graph for source in inputs if source in ids]
    edges = [{"sourceId": source, "destId": target, "cost": 0.5} for source, target in ends]
    return {"maxFPGAs": 3, "maxCPUs": 1, "maxSizePerFPGA": 1e9, "nodes": nodes, "edges": edges}


def mlir(graph: Graph, kinds: list[str], attributes: str, first: str = "") -> str:
    """`kinds` are an op with one input, another that accelerators lack, one with two, and one with any number."""
    lines = [f"func.func @main(%x: {TYPE}) -> {TYPE} {{", first]
    for k, (name, inputs) in enumerate(graph):
        kind = kinds[min(len(inputs), 3) if len(inputs) > 1 or k % 50 == 49 else 0]
        operands, types = ", ".join(f"%{each}" for each in inputs), ", ".join([TYPE] * len(inputs))
        # Ops that are all alike would be merged into one.
        own = f"alpha = {k}.0 : f32" if kind == "tfl.leaky_relu" else attributes
        lines.append(f'%{name} = "{kind}"({operands}) {{{own}}} : ({types}) -> {TYPE} loc("{name}")')
    return "\n".join([*lines, f"return %{graph[-1][0]} : {TYPE}", "}"])


def write_inputs(shape: str, ops: int, folder: Path) -> None:
    graph = SHAPES[shape](ops)
    names = [name for name, _ in graph]
    pins = {"pin": dict.fromkeys(names[::4], "CPU"), "colocate": [names[k : k + 2] for k in range(0, len(names), 4)]}
    nodes = [
        helper.make_node("Sum" if len(inputs) > 1 else "Relu", inputs, [name], name=name) for name, inputs in graph
    ]
    events = [
        {"cat": "Node", "name": f"{node.name}_kernel_time", "dur": 5, "args": {"op_name": node.op_type}}
        for node in nodes
    ]
    documents = {"g": scenario(graph), "pinned": {**scenario(graph), "constraints": pins}, "workload": workload(graph)}
    for name, document in {**documents, "profile": events}.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    first, last = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4096]) for name in ("x", names[-1]))
    save(helper.make_model(helper.make_graph(nodes, "g", [first], [last])), folder / "g.onnx")
    # Calibrating writes a rule for each size of op, so here no two have the same.
    sizes = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [k + 1]) for k, name in enumerate(names)]
    for node in nodes:
        node.domain = "custom"
    sized = helper.make_graph(nodes, "g", [first], sizes[-1:], value_info=sizes[:-1])
    save(helper.make_model(sized), folder / "sizes.onnx")
    (folder / "lite.mlir").write_text(mlir(graph, ["tfl.leaky_relu", "tfl.ceil", "tfl.maximum", "tfl.add_n"], ""))
    marker = '_xla_compile_device_type = "TPU", _replication_info = "c"'
    cores = 'num_replicas = 1, num_cores_per_replica = 1, topology = "", device_assignment = []'
    metadata = f'"tf.TPUReplicateMetadata"() {{{marker}, {cores}, allow_soft_placement = true}} : () -> ()'
    devices = ", ".join(f'"/job:w/replica:0/task:0/device:{kind}:0"' for kind in ("CPU", "TPU_SYSTEM", "TPU"))
    body = mlir(graph, ["tf.Tanh", "tf.Elsewhere", "tf.Maximum", "tf.AddN"], marker, metadata)
    (folder / "tpu.mlir").write_text(f"module attributes {{tf.devices = [{devices}]}} {{\n{body}\n}}")


def measure(opplace: Path, command: str, folder: Path, patience: float) -> tuple[float, float, int]:
    """Seconds, megabytes and the exit status."""
    words = [re.sub(r"([:,])", r"\1 ", word) if "{" in word else word for word in command.split()]
    with subprocess.Popen([opplace, *words], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        # A command that outgrows its job must fail, and not take the machine with it.
        resource.prlimit(run.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        timer = threading.Timer(patience, run.kill)
        timer.start()
        _, status, usage = os.wait4(run.pid, 0)
        timer.cancel()
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, os.waitstatus_to_exitcode(status)


def rows(arguments: argparse.Namespace, folder: Path) -> Iterator[str]:
    for shape in SHAPES:
        commands = [command for command in COMMANDS if re.search(arguments.only, f"{shape} {command}")]
        folders = {ops: folder / f"{shape}{ops}" for ops in (arguments.ops, 10 * arguments.ops) if commands}
        for ops, each in folders.items():
            if not each.exists():
                each.mkdir(parents=True)
                # A child's peak memory starts from its parent's, so this process must stay small.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write_inputs, shape, ops, each).result()
        for command in commands:
            (small, _, _), (large, memory, status) = (
                measure(arguments.opplace.resolve(), command, each, arguments.patience) for each in folders.values()
            )
            figures = f"{small:6.2f} s {large:6.2f} s {large / max(small, 1e-3):5.1f}x {memory:5.0f} MB"
            yield f"{shape:8} {figures}  {command[:70]}{f'  STATUS {status}' if status else ''}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--opplace", type=Path, default=Path(OPPLACE))
    parser.add_argument("--ops", type=int, default=10_000)
    parser.add_argument("--only", default="", help="only the rows whose shape and command match this")
    parser.add_argument("--patience", type=float, default=60, help="seconds after which a run is ended")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the inputs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(arguments, arguments.keep or Path(scratch)):
            print(row, flush=True)


if __name__ == "__main__":
    main()
