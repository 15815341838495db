"""Finds the back ends that are installed, and says what their times depend on."""

import os
import pkgutil
import platform
import re
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..backends.onnxruntime.providers import import_onnxruntime, short_name
from ..backends.openvino import import_openvino

# Azure's provider only sends requests to a service.
NOT_FOR_MODELS = {"cpu", "azure"}
PLUGIN = re.compile(r"onnxruntime_(?:ep_(\w+)|(qnn))")
RUNTIME_PACKAGES = re.compile("onnxruntime|openvino|ai.edge.litert|nvidia|tensorrt|numpy")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def machine() -> dict[str, Any]:
    """Measurements hold for as long as all of this stays the same."""
    described = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", described.read_text()) if described.is_file() else []
    packages = {str(each.name): each.version for each in metadata.distributions()}
    return {
        "name": platform.node(),
        "processor": next(iter(names), platform.processor() or platform.machine()),
        "cores": _cores(),
        "packages": {name: packages[name] for name in sorted(packages) if RUNTIME_PACKAGES.match(name.lower())},
        "visible": {key: value for key, value in sorted(os.environ.items()) if key.endswith("_VISIBLE_DEVICES")},
    }


def discover(runtime: str) -> list[dict[str, str]]:
    """A name for each device of a runtime, with its back end. Whether each one works is still to be seen."""
    if find_spec(runtime) is None:
        return []
    found = {"onnxruntime": _of_onnxruntime, "ai_edge_litert": _of_litert, "openvino": _of_openvino}[runtime]()
    return [{"device": device, "backend": backend} for device, backend in found.items()]


def _of_onnxruntime() -> dict[str, str]:
    providers = [short_name(name) for name in import_onnxruntime().get_available_providers()]
    plugins = filter(None, (PLUGIN.fullmatch(module.name) for module in pkgutil.iter_modules()))
    providers += [plugin[1] or plugin[2] for plugin in plugins]
    found = {"CPU": "cpu"}
    for name in providers:
        if name == "openvino":
            # The short name stands for OpenVINO itself.
            found["OPENVINO_PROVIDER"] = "OpenVINOExecutionProvider"
        elif name not in NOT_FOR_MODELS:
            found[name.upper()] = name
    return found


def _of_litert() -> dict[str, str]:
    # Unlike the others, it takes one thread unless it is told.
    return {"CPU": "cpu", "ALL_CORES": f"cpu,threads={_cores()}"} if _cores() > 1 else {"CPU": "cpu"}


def _of_openvino() -> dict[str, str]:
    found = {}
    for device in import_openvino().Core().available_devices:
        if device == "CPU":
            found["OPENVINO"] = "openvino"
        else:
            found[f"OPENVINO_{device.replace('.', '')}"] = f"openvino,device={device}"
    return found
