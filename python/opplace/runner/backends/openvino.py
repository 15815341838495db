"""OpenVINO, on any of its devices. It reads both `.onnx` and `.tflite`."""

import json
import sys
import tempfile
import threading
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..elements import as_text, pack, unpack
from ..errors import Error, listed, reported_as, require
from ..manifest import Piece
from .interface import Backend, Choice, Role, Session

MODE = "EXECUTION_MODE_HINT"
WIDE_INTEGERS = {"i64": np.int64, "u64": np.uint64}
# OpenVINO's names for the elements that NumPy lacks.
ELEMENTS = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
    "u2": "uint2",
}


def import_openvino() -> Any:
    """OpenVINO reports its import to its makers, unless it finds its telemetry package missing."""
    hides = "openvino_telemetry" not in sys.modules
    if hides:
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        return require("openvino", "openvino", "openvino")
    finally:
        if hides:
            sys.modules.pop("openvino_telemetry", None)


class OpenVino(Backend):
    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        self._openvino = import_openvino()
        self._core = self._openvino.Core()
        self._device = choice.options.get("device", "CPU").upper()
        if self._device == "GPU" and choice.instance is not None:
            self._device = f"GPU.{choice.instance}"
        # These stand for others, which only compiling tells.
        self._is_virtual = self._device.partition(":")[0] in ("AUTO", "HETERO", "MULTI", "BATCH")
        if not self._is_virtual:
            self._check_device()
        self._properties = {}
        # By default OpenVINO computes a float32 model in 16 bits wherever the hardware is quicker at that.
        if self._is_virtual or MODE in self._core.get_property(self._device, "SUPPORTED_PROPERTIES"):
            self._properties[MODE] = "ACCURACY"
        self._properties.update(choice.options_besides("device", "threads", "fallback"))
        if choice.number("threads"):
            if self._device != "CPU":
                raise choice.error("`threads` is only for `device=CPU`")
            self._properties["INFERENCE_NUM_THREADS"] = choice.options["threads"]

    def _check_device(self) -> None:
        # The first of a kind goes with or without its number.
        present = self._core.available_devices
        if self._device.removesuffix(".0") not in [name.removesuffix(".0") for name in present]:
            raise self.choice.missing(f"OpenVINO finds no `{self._device}` here, only {listed(present)}")

    @property
    def key(self) -> Hashable:
        return ("openvino", self._device, frozenset(self._properties.items()))

    def open(self, piece: Piece, role: Role) -> Session:
        with reported_as("backend", f"{piece.path}: OpenVINO cannot load it on `{self.choice}`"):
            compiled = self._compile(piece, self._properties)
            session = _Session(self._openvino, compiled, piece)
            # A real device takes all of a model or refuses it. A virtual one may use the CPU, though that is not named.
            if self._is_virtual and "CPU" not in self._device:
                used = compiled.get_property("EXECUTION_DEVICES")
                if "CPU" in used and (len(used) == 1 or not self.may_fall_back):
                    remedy = "name it, as in `device=CPU`, if that is meant"
                    raise Error("backend", f"{piece.path}: `{self.choice}` runs it on the CPU; {remedy}")
        session.hides_copies = self._device != "CPU"
        return session

    def profile(self, piece: Piece, inputs: Sequence[Any], runs: int, folder: Path) -> Path:
        compiled = self._compile(piece, {**self._properties, "PERF_COUNT": "YES"})
        # Its counters are means over all runs, so the first and slowest is taken out of them again.
        session = _Session(self._openvino, compiled, piece)
        session.run(inputs)
        cold = session.kernel_times()
        for _ in range(runs):
            session.run(inputs)
        means = session.kernel_times()
        events = []
        for op in compiled.get_runtime_model().get_ordered_ops():
            name = op.get_friendly_name()
            if name in means:
                warm = max(((runs + 1) * means[name] - cold.get(name, 0.0)) / runs, 0.0)
                events.append(_event(name, op.get_rt_info(), warm))
        path = folder / "profile.json"
        path.write_text(json.dumps(events), "utf-8")
        return path

    def _compile(self, piece: Piece, properties: Mapping[str, str]) -> Any:
        if not piece.parts:
            return self._core.compile_model(piece.path, self._device, properties)
        # It reads a `.tflite` only from a file.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            path = Path(folder, piece.path.name)
            path.write_bytes(piece.contents())
            return self._core.compile_model(path, self._device, properties)


def _event(name: str, about: Any, time: float) -> dict[str, Any]:
    """A kernel as a profile has it. `fused` lists the nodes that it stands for."""
    fused = about["originalLayersNames"].astype(str).split(",") if "originalLayersNames" in about else [name]
    kind = about["layerType"].astype(str) if "layerType" in about else ""
    arguments = {"op_name": kind, "provider": "OpenVINO", "fused": [each for each in fused if each]}
    return {"cat": "Node", "name": f"{name}_kernel_time", "dur": time, "args": arguments}


@dataclass(frozen=True)
class _Port:
    """An input or an output."""

    handle: Any
    # OpenVINO's name for its elements.
    element: str


def _ports(handles: Sequence[Any], names: Sequence[str]) -> dict[str, _Port]:
    """The ports by name. OpenVINO drops an input that nothing reads, and renames a tensor whose op it drops."""
    by_name = {name: handle for handle in handles for name in handle.get_names()}
    if not by_name.keys() >= set(names) and len(handles) == len(names):
        by_name = dict(zip(names, handles, strict=True))
    found = [name for name in names if name in by_name]
    return {name: _Port(by_name[name], by_name[name].get_element_type().get_type_name()) for name in found}


def _has_identity_of_strings(compiled: Any) -> bool:
    """OpenVINO frees the strings of such a node twice."""
    for node in compiled.get_runtime_model().get_ops():
        is_identity = node.get_rt_info()["layerType"].astype(str) == "Identity"
        if is_identity and node.get_output_element_type(0).get_type_name() == "string":
            return True
    return False


class _Session(Session):
    def __init__(self, openvino: Any, compiled: Any, piece: Piece) -> None:
        self._openvino = openvino
        inputs = _ports(compiled.inputs, piece.inputs)
        outputs = _ports(compiled.outputs, piece.outputs)
        if len(inputs) < len(compiled.inputs) or outputs.keys() != set(piece.outputs):
            raise Error("backend", f"{piece.path}: OpenVINO has renamed its inputs or outputs")
        self._inputs = [inputs.get(name) for name in piece.inputs]
        self._outputs = [outputs[name] for name in piece.outputs]
        self._has_strings = any(port.element == "string" for port in [*inputs.values(), *outputs.values()])
        if self._has_strings and _has_identity_of_strings(compiled):
            raise Error("backend", f"{piece.path}: it has an `Identity` of strings, which crashes OpenVINO")
        self._request = compiled.create_infer_request()
        self._lock = threading.Lock()

    def run(self, inputs: Sequence[Any]) -> Sequence[Any]:
        with self._lock:
            for port, value in zip(self._inputs, inputs, strict=True):
                if port is not None:
                    self._request.set_tensor(port.handle, self._tensor(port, value))
            self._request.infer(share_outputs=not self._has_strings)
            return [_array(port, self._request.get_tensor(port.handle)) for port in self._outputs]

    def kernel_times(self) -> dict[str, float]:
        """The microseconds of each kernel that has run, if the model was compiled to count them."""
        counters = [each for each in self._request.profiling_info if each.status.name != "NOT_RUN" or each.real_time]
        return {each.node_name: 1e6 * each.real_time.total_seconds() for each in counters}

    def _tensor(self, port: _Port, value: Any) -> Any:
        """It may share the array's memory, which the caller of `run` holds until that is over."""
        if port.element in ELEMENTS:
            tensor = self._openvino.Tensor(port.handle.get_element_type(), list(value.shape))
            tensor.data.reshape(-1).view(np.uint8)[:] = pack(value, ELEMENTS[port.element])
            return tensor
        if port.element == "string":
            return self._openvino.Tensor(as_text(value).astype(str))
        if port.element in WIDE_INTEGERS:
            if (value.astype(np.int32) != value).any():
                name = port.handle.get_any_name()
                raise ValueError(f"`{name}` holds a number beyond 32 bits, which OpenVINO would cut off")
            # NumPy has two types of such integers. ONNX Runtime gives the one that OpenVINO does not know.
            value = value.view(WIDE_INTEGERS[port.element])
        can_share = value.flags.carray and value.ndim > 0 and value.size > 0
        return self._openvino.Tensor(value, shared_memory=True) if can_share else self._openvino.Tensor(value.copy())


def _array(port: _Port, tensor: Any) -> Any:
    """A copy, since the next run writes over the tensor."""
    if port.element in ELEMENTS:
        return unpack(tensor.data.reshape(-1).view(np.uint8).copy(), ELEMENTS[port.element], tuple(tensor.shape))
    return tensor.str_data.astype(object) if port.element == "string" else tensor.data.copy()
