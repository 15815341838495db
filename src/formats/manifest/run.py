"""Runs the pieces in this folder, and sets their times beside the prediction.

    python run.py --on CPU=cpu,threads=1 --on GPU=cuda --timings timings.json

Needs numpy, and onnxruntime or ai-edge-litert. A back end is `cpu`, and otherwise
  for ONNX Runtime: `cuda`, or any provider's name;
  for LiteRT: `builtin` for the kernels without XNNPACK, or the path of a delegate's library.
After it come `threads=N`, `optimize=off` for ONNX Runtime, and options for the provider or delegate.
"""

import argparse
import json
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

FOLDER = Path(__file__).parent
WARM_UP_RUNS = 3


class OnnxPiece:
    def __init__(self, file: str, backend: str, options: dict[str, str], is_host: bool) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime as ort

        provider = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}.get(backend, backend)
        settings = ort.SessionOptions()
        settings.intra_op_num_threads = int(options.pop("threads", 0))
        # A finished piece's threads would go on spinning, and take cores from the next.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        if options.pop("optimize", "on") == "off":
            settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.session = ort.InferenceSession(str(FOLDER / file), settings, providers=[(provider, options)])
        if provider not in self.session.get_providers():
            sys.exit(f"ONNX Runtime cannot use {provider} here; it has {ort.get_available_providers()}")
        memory = "cuda" if provider in ("CUDAExecutionProvider", "TensorrtExecutionProvider") else "cpu"
        self.memory, self.is_host = (memory, int(options.get("device_id", 0))), is_host
        self.hides_copies = memory == "cpu" and provider != "CPUExecutionProvider"
        self.send: Callable[[Any], Any] = lambda array: ort.OrtValue.ortvalue_from_numpy(array, *self.memory)
        self.receive: Callable[[Any], Any] = lambda value: value.numpy()
        self.inputs, self.outputs = (
            [each.name for each in ends] for ends in (self.session.get_inputs(), self.session.get_outputs())
        )

    def run(self, values: list[Any]) -> Any:
        if self.is_host:
            return self.session.run(None, dict(zip(self.inputs, values, strict=True)))
        binding = self.session.io_binding()
        for name, value in zip(self.inputs, values, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in self.outputs:
            binding.bind_output(name, *self.memory)
        self.session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        return binding.get_outputs()


class LitertPiece:
    def __init__(self, file: str, backend: str, options: dict[str, str], is_host: bool) -> None:
        from ai_edge_litert import interpreter as litert

        threads, resolvers = int(options.pop("threads", 1)), litert.OpResolverType
        self.hides_copies = backend not in ("cpu", "builtin")
        self.interpreter = litert.Interpreter(
            str(FOLDER / file),
            num_threads=threads,
            experimental_delegates=[litert.load_delegate(backend, options)] if self.hides_copies else None,
            experimental_op_resolver_type=resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            if backend == "builtin"
            else resolvers.AUTO,
        )
        self.interpreter.allocate_tensors()
        self.inputs = {each["index"]: tuple(each["shape"]) for each in self.interpreter.get_input_details()}
        self.outputs = [each["index"] for each in self.interpreter.get_output_details()]
        self.send: Callable[[Any], Any] = np.asarray
        self.receive: Callable[[Any], Any] = np.asarray

    def run(self, values: list[Any]) -> Any:
        shapes = {index: value.shape for index, value in zip(self.inputs, values, strict=True)}
        if shapes != self.inputs:
            for index, shape in shapes.items():
                self.interpreter.resize_tensor_input(index, shape)
            self.interpreter.allocate_tensors()
            self.inputs = shapes
        for index, value in zip(self.inputs, values, strict=True):
            self.interpreter.set_tensor(index, value)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(index) for index in self.outputs]


class Chain:
    """Pieces that run in order. A tensor goes to each device once, by way of the host."""

    def __init__(self, pieces: list[dict[str, Any]], host: str, backends: dict[str, str]) -> None:
        self.pieces, self.host = pieces, host
        self.times: dict[Any, list[float]] = defaultdict(list)
        self.bytes: dict[Any, int] = {}
        self.models: list[OnnxPiece | LitertPiece] = []
        for piece in pieces:
            backend, *options = backends[piece["device"]].split(",")
            kind = OnnxPiece if piece["file"].endswith(".onnx") else LitertPiece
            self.models.append(
                kind(piece["file"], backend, dict(each.split("=", 1) for each in options), piece["device"] == host)
            )
        self.by_device = {piece["device"]: model for piece, model in zip(pieces, self.models, strict=True)}

    def timed(self, key: Any, action: Callable[[Any], Any], argument: Any) -> Any:
        started = time.perf_counter()
        result = action(argument)
        self.times[key].append(1e6 * (time.perf_counter() - started))
        return result

    def fetch(self, name: str, device: str, copies: dict[str, Any]) -> Any:
        if device not in copies:
            if device == self.host:
                source = next(iter(copies))
                hop, move = (name, source, device), self.by_device[source].receive
            else:
                hop, move = (name, self.host, device), self.by_device[device].send
                self.fetch(name, self.host, copies)
            copies[device] = self.timed(hop, move, copies[hop[1]])
            self.bytes[hop] = copies[self.host].nbytes
        return copies[device]

    def run(self, inputs: dict[str, Any], outputs: list[str]) -> dict[str, Any]:
        held = {name: {self.host: value} for name, value in inputs.items()}
        for index, (piece, model) in enumerate(zip(self.pieces, self.models, strict=True)):
            results = self.timed(
                index, model.run, [self.fetch(name, piece["device"], held[name]) for name in piece["inputs"]]
            )
            held.update({name: {piece["device"]: value} for name, value in zip(piece["outputs"], results, strict=True)})
        return {name: self.fetch(name, self.host, held[name]) for name in outputs}

    def median(self, key: Any) -> float:
        return median(self.times[key][WARM_UP_RUNS:])


def sample(rng: np.random.Generator, type: str, shape: list[int]) -> Any:
    """Wide integers are usually indices or masks, for which 1 is safe."""
    if type.startswith("float"):
        return rng.standard_normal(shape).astype(type)
    return rng.integers(0, 127, shape).astype(type) if type.endswith("int8") else np.ones(shape, type)


def choose_backends(manifest: dict[str, Any], flags: list[str]) -> tuple[dict[str, str], list[str]]:
    """Each device's back end, and the devices for which the CPU only stands in."""
    given = {device.upper(): backend for device, _, backend in (flag.partition("=") for flag in flags)}
    backends, stand_ins = {}, []
    for device in dict.fromkeys(piece["device"] for piece in manifest["pieces"]):
        kind, _, instance = device.upper().partition(":")
        backends[device] = given.get(device.upper()) or given.get(kind) or "cpu"
        if backends[device].startswith("cuda") and instance and "device_id" not in backends[device]:
            backends[device] += f",device_id={instance}"
        if device != manifest["host"] and not {device.upper(), kind} & given.keys():
            stand_ins.append(device)
            print(f"warning: the CPU stands in for {device}; name its back end with --on {device}=...", file=sys.stderr)
    return backends, stand_ins


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--on", action="append", default=[], metavar="DEVICE=BACKEND[,KEY=VALUE]...")
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--inputs", type=Path, help="a .npz file with the inputs by name; the default is random ones")
    parser.add_argument("--outputs", type=Path, help="write the outputs to this .npz file")
    parser.add_argument("--timings", type=Path, help="write the times to this file, for `opplace calibrate`")
    arguments = parser.parse_args()
    manifest = json.loads((FOLDER / "manifest.json").read_text(encoding="utf-8"))
    host, rng = manifest["host"], np.random.default_rng(0)
    backends, stand_ins = choose_backends(manifest, arguments.on)
    given = dict(np.load(arguments.inputs)) if arguments.inputs else {}
    types = zip(manifest["inputs"], manifest["input_types"], strict=True)
    inputs = {name: given.pop(name) if name in given else sample(rng, **each) for name, each in types}
    if given:
        sys.exit(f"the model has no input {next(iter(given))!r}; it has {manifest['inputs']}")
    probes = [
        {"file": manifest["probe"], "device": device, "inputs": ["x"], "outputs": [device], "ops": []}
        for device in backends
    ]
    chain, probing = Chain(manifest["pieces"], host, backends), Chain(probes, host, backends)
    for _ in range(WARM_UP_RUNS + max(arguments.runs, 1)):
        outputs = chain.timed("all", lambda values: chain.run(values, manifest["outputs"]), inputs)
        probing.run({"x": np.ones(1, "float32")}, list(backends))
    rows = [(piece["file"], piece["cost"], chain.median(index)) for index, piece in enumerate(chain.pieces)]
    rest = (
        "transfers and the rest",
        manifest["cost"] - sum(row[1] for row in rows),
        sum(map(chain.median, chain.bytes)),
    )
    print(f"{'':40} {'predicted':>12} {'measured':>12}")
    for name, predicted, measured in [*rows, rest, ("total", manifest["cost"], chain.median("all"))]:
        print(f"{name:40} {predicted / 1e3:9.3f} ms {measured / 1e3:9.3f} ms")
    print(f"the prediction is off by {manifest['cost'] / chain.median('all') - 1:+.1%}")
    if arguments.outputs:
        np.savez(arguments.outputs, **outputs)
    if arguments.timings:
        chains = (chain, probing)
        pieces = [
            {"device": piece["device"], "ops": piece["ops"], "time": each.median(index)}
            for each in chains
            for index, piece in enumerate(each.pieces)
        ]
        transfers = [
            {"from": hop[1], "to": hop[2], "bytes": size, "time": each.median(hop)}
            for each in chains
            for hop, size in each.bytes.items()
        ]
        hidden = [device for device, model in chain.by_device.items() if model.hides_copies]
        timings = {
            "format": 1,
            "assume": manifest["assume"],
            "stand_ins": stand_ins,
            "hidden_copies": hidden,
            "pieces": pieces,
            "transfers": transfers,
        }
        arguments.timings.write_text(json.dumps(timings), encoding="utf-8")


if __name__ == "__main__":
    main()
