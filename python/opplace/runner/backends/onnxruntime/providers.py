"""Finds the provider that a choice names, and the device of it."""

import contextlib
import importlib
import os
import sys
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from ...errors import install_line, listed, one_of, reported_as, require
from ..interface import Choice

CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
WEBGPU = "WebGpuExecutionProvider"
SUFFIX = "executionprovider"
# The built-in providers that have the option `device_id`, by their short names.
NUMBERED = {"cuda", "tensorrt", "nvtensorrtrtx", "rocm", "migraphx", "dml", "cann"}
ON_CUDA = {"cuda", "tensorrt"}
# The package and the extra that bring a provider which the plain package lacks.
PACKAGES = {
    "cuda": ("onnxruntime-gpu", "cuda"),
    "tensorrt": ("onnxruntime-gpu", "cuda"),
    "webgpu": ("onnxruntime-ep-webgpu", "webgpu"),
}
# The first release that says truly which nodes each provider has taken.
OLDEST = (1, 27)
# The order in which a plugin's kinds of hardware are preferred.
HARDWARE = ("npu", "gpu", "cpu")
# All of WebGPU's sessions and tensors share one encoder of commands, and two threads in that crash the process.
WEBGPU_LOCK = threading.RLock()
# Registering a plugin's library twice can crash the process.
_registering = threading.Lock()
_libraries: set[str] = set()


def import_onnxruntime(package: str = "onnxruntime", extra: str = "onnxruntime") -> Any:
    # It reports to its makers unless this is set by the time that it is imported.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return require("onnxruntime", package, extra)


def can_read_back() -> bool:
    return tuple(map(int, import_onnxruntime().__version__.split(".")[:2])) >= OLDEST


def short_name(name: str) -> str:
    return name.lower().removesuffix(SUFFIX)


@dataclass(frozen=True)
class Provider:
    name: str
    options: dict[str, str]
    # Which of its devices it is to use.
    number: int = 0
    # That device, if the provider is a plugin.
    plugin_device: Any = None

    @staticmethod
    def of(choice: Choice) -> "Provider":
        short = short_name(choice.name)
        ort = import_onnxruntime(*PACKAGES["cuda"]) if short in ON_CUDA else import_onnxruntime()
        options = choice.options_besides("threads", "optimize", "fallback", "library", "hardware")
        if short == "cpu":
            choice.check_keys("threads", "optimize", "fallback", "use_arena")
            return Provider(CPU, options)

        has_plugin = False
        with _registering, reported_as("unavailable", f"ONNX Runtime cannot load the plugin of `{choice}`"):
            if short not in map(short_name, ort.get_available_providers()):
                has_plugin = _register(ort, choice)
        name = next((name for name in ort.get_available_providers() if short_name(name) == short), None)
        if name is None and has_plugin:
            raise choice.missing("its plugin is installed, but finds no device for it on this machine")
        if name is None:
            known = [*map(short_name, ort.get_available_providers()), "openvino"]
            remedy = install_line(*PACKAGES[short]) if short in PACKAGES else one_of(short, known)
            if short in ON_CUDA:
                remedy += ", once `onnxruntime` is uninstalled, since the two share a folder"
            raise choice.missing(f"ONNX Runtime has no such provider here; {remedy}")
        if short in ON_CUDA and hasattr(ort, "preload_dlls"):
            # This finds the CUDA libraries that pip has installed. It prints those that it misses.
            with contextlib.redirect_stdout(sys.stderr):
                ort.preload_dlls()

        given = choice.number("device_id")
        number = given if given is not None else choice.instance or 0
        devices = _plugin_devices(ort, name, choice)
        if devices:
            if number >= len(devices):
                raise choice.missing(f"{name} has no device {number} here; `device_id=0` would share the first")
            options.pop("device_id", None)
            return Provider(name, options, number, devices[number])
        if short in NUMBERED:
            return Provider(name, {**options, "device_id": str(number)}, number)
        if given is None and number > 0:
            raise choice.missing(f"{name} has only one device; `device_id=0` would share it")
        if given == 0:
            del options["device_id"]
        return Provider(name, options, number)

    def chain(self) -> list[tuple[str, dict[str, str]]]:
        """What a session's `providers` need for it. TensorRT leaves the ops that it lacks to CUDA, on the same card."""
        if short_name(self.name) == "tensorrt":
            return [(self.name, self.options), (CUDA, {"device_id": str(self.number)})]
        return [(self.name, self.options)]


def _plugin_devices(ort: Any, name: str, choice: Choice) -> list[Any]:
    """Those of one kind of hardware, since a plugin may serve several. There are none for a built-in provider."""
    by_hardware: dict[str, list[Any]] = {}
    for device in ort.get_ep_devices() if hasattr(ort, "get_ep_devices") else []:
        if device.ep_name == name and "library_path" in device.ep_metadata:
            by_hardware.setdefault(device.device.type.name.lower(), []).append(device)
    best = next((hardware for hardware in HARDWARE if hardware in by_hardware), None)
    wanted = choice.options.get("hardware", best)
    if wanted is None:
        return []
    if wanted.lower() not in by_hardware:
        raise choice.missing(f"the `hardware` that {name} has as a plugin here is {listed(by_hardware)}")
    # WebGPU picks its own adapter, whichever device it is given.
    return by_hardware[wanted.lower()][: 1 if name == WEBGPU else None]


def _register(ort: Any, choice: Choice) -> bool:
    """Registers the library that a choice names, or that of the plugin's package. Says whether there is one."""
    short = short_name(choice.name)
    library = choice.options.get("library")
    for package in (f"onnxruntime_ep_{short}", f"onnxruntime_{short}"):
        if library is None and package.isidentifier() and find_spec(package) is not None:
            library = importlib.import_module(package).get_library_path()
    if library is not None and library not in _libraries:
        ort.register_execution_provider_library(choice.name, library)
        _libraries.add(library)
    return library is not None
