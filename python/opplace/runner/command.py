"""Runs the pieces in this folder, and sets their times beside the prediction.

    python run.py --on CPU=cpu,threads=1 --on GPU=cuda --timings timings.json

Needs numpy, and onnxruntime, ai-edge-litert or openvino. A back end is `cpu`, `openvino`, and otherwise
  for ONNX Runtime: `cuda`, `webgpu`, or any provider's name;
  for LiteRT: `builtin` for the kernels without XNNPACK, `edgetpu`, or the path of a delegate's library.
After it come `threads=N`, `optimize=off` for ONNX Runtime, and options for the provider, the delegate or the device.
"""

import argparse
import json
import sys
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from .backends import backend_for
from .backends.interface import Backend, Choice
from .choices import check_named, default_choice, named_choice
from .errors import Error, reported_as
from .inputs import check_names, checked_inputs, npz, read_inputs, sample
from .manifest import Manifest, read_manifest
from .timing import Measured, measure


def main(folder: Path) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--on", action="append", default=[], metavar="DEVICE=BACKEND[,KEY=VALUE]...")
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--inputs", type=Path, help="a .npz file with the inputs by name; the default is random ones")
    parser.add_argument("--outputs", type=Path, help="write the outputs to this .npz file")
    parser.add_argument("--timings", type=Path, help="write the times to this file, for `opplace calibrate`")
    try:
        _run(read_manifest(folder), parser.parse_args())
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if error.kind == "bad_input" else 1)
    except KeyboardInterrupt:
        sys.exit(130)


def _run(manifest: Manifest, arguments: argparse.Namespace) -> None:
    backends, stand_ins = _backends(manifest, arguments.on)
    measured = measure(manifest, backends, _inputs(manifest, arguments.inputs), max(arguments.runs, 1))
    for step in measured.pieces.steps:
        if step.session.strays and step.piece.device not in stand_ins:
            _warn(f"the CPU runs some of the ops of {step.piece.device}, such as {step.session.strays[0]}")
            stand_ins.append(step.piece.device)
    _print_times(manifest, measured, stand_ins)
    if arguments.timings:
        _write(arguments.timings, json.dumps(measured.timings(manifest, stand_ins)).encode())
    if arguments.outputs:
        # NumPy would add the extension too.
        name = str(arguments.outputs).removesuffix(".npz") + ".npz"
        _write(Path(name), npz(measured.outputs))


def _warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _backends(manifest: Manifest, flags: list[str]) -> tuple[dict[str, Backend], list[str]]:
    """Each device's back end, and the devices for which the CPU only stands in."""
    on = {device: named for device, _, named in (flag.partition("=") for flag in flags)}
    for name in on:
        try:
            check_named(manifest, name)
        except Error as error:
            _warn(str(error))
    backends = {}
    stand_ins = []
    for device in manifest.devices:
        named = named_choice(device, on)
        choice = named or default_choice(manifest, device)
        try:
            if choice is not None:
                backends[device] = backend_for(choice, manifest.probe.suffix)
                continue
        except Error as error:
            if named is not None or device == manifest.host or error.kind != "unavailable":
                raise
            _warn(str(error).partition("\n")[0])
        _warn(f"the CPU stands in for {device}; name its back end with --on {device}=...")
        backends[device] = backend_for(Choice(device, "cpu", {}), manifest.probe.suffix)
        stand_ins.append(device)
    return backends, stand_ins


def _inputs(manifest: Manifest, path: Path | None) -> dict[str, Any]:
    given = {} if path is None else read_inputs(path)
    check_names(manifest, given)
    rng = np.random.default_rng(0)
    inputs = {name: given[name] if name in given else sample(rng, name, ty) for name, ty in manifest.inputs.items()}
    return checked_inputs(manifest, inputs)


def _print_times(manifest: Manifest, measured: Measured, stand_ins: list[str]) -> None:
    def print_row(name: str, predicted: float, taken: float) -> None:
        print(f"{name:40} {predicted / 1e3:9.3f} ms {taken / 1e3:9.3f} ms")

    chain = measured.pieces
    print(f"{'':40} {'predicted':>12} {'measured':>12}")
    for step in chain.steps:
        print_row(step.piece.path.name, step.piece.cost, chain.time_of(step))
    rest = manifest.cost - sum(piece.cost for piece in manifest.pieces)
    print_row("transfers and the rest", rest, sum(map(median, chain.hop_times.values())))
    print_row("total", manifest.cost, measured.total)
    if stand_ins:
        print(f"the CPU stood in for {', '.join(stand_ins)}, so these times do not test the prediction")
    else:
        print(f"the prediction is off by {manifest.cost / measured.total - 1:+.1%}")


def _write(path: Path, contents: bytes) -> None:
    """Writes a file whole or not at all."""
    with reported_as("bad_input", f"{path}: cannot write the file"):
        if path.exists() and not path.is_file():
            path.write_bytes(contents)
            return
        target = path.resolve()
        partial = target.with_name(f".{target.name}.partial")
        try:
            partial.write_bytes(contents)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
