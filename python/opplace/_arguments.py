"""Checks a call's arguments, and puts them into the forms that the native module takes."""

import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, TypeVar

from .runner.errors import Error, one_of, reported_as

T = TypeVar("T")
Pairs = list[tuple[str, str]]


@dataclass(frozen=True)
class Source:
    """A file, or bytes that stand for one."""

    path: str
    data: bytes | None = None


@dataclass(frozen=True)
class Costs:
    text: str
    # Whether the text is only a built-in's name or a path.
    is_name: bool


@dataclass(frozen=True)
class Varied:
    """What `compare` varies."""

    cost_models: list[Costs]
    objectives: list[str]
    solvers: list[str]
    placements: list[Source]
    sweep: tuple[str, str, str] | None
    robust: bool


@dataclass(frozen=True)
class Tuned:
    """What is particular to `tune`."""

    on: Pairs
    inputs: str | None
    budget: float | None
    python: str
    fresh: bool
    runtime_flags: list[str]
    signature: str | None
    fixed_shapes: bool


def wrong(keyword: str, value: object, expected: str) -> Error:
    return Error("bad_input", f"`{keyword}` is {value!r:.80}; expected {expected}")


def text(keyword: str, value: object) -> str:
    # Half of a surrogate pair is no character, and cannot be encoded.
    if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
        raise wrong(keyword, value, "a string")
    return value


def path(keyword: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise wrong(keyword, value, "a path")
    with reported_as("bad_input", f"`{keyword}` is no path"):
        return os.fsdecode(os.fsencode(os.path.expanduser(value)))


def flag(keyword: str, value: object) -> bool:
    plain = value.item() if hasattr(value, "item") and getattr(value, "ndim", None) == 0 else value
    if plain is not None and not isinstance(plain, int):
        raise wrong(keyword, value, "True or False")
    return bool(value)


def _amount(keyword: str, value: Any, expected: str, most: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value <= most:
        raise wrong(keyword, value, expected)
    # An integer may be too large for a float.
    return float(min(value, sys.float_info.max))


def _json(keyword: str, value: object, indent: int | None = None) -> str:
    def plain(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, Mapping):
            return dict(value)
        if hasattr(value, "tolist"):
            return value.tolist()
        raise TypeError(f"it holds a {type(value).__name__}")

    with reported_as("bad_input", f"`{keyword}` cannot be read"):
        return text(keyword, json.dumps(value, default=plain, ensure_ascii=False, allow_nan=False, indent=indent))


def source(keyword: str, value: Any) -> Source:
    """A model, a scenario or a program."""
    if isinstance(value, str | os.PathLike):
        return Source(path(keyword, value))
    if isinstance(value, Mapping):
        return Source(f"<{keyword}>.json", _json(keyword, value, indent=1).encode())
    if isinstance(value, bytes | bytearray | memoryview):
        data = bytes(value)
        return Source(f"<{keyword}>.{_extension(data)}", data)
    if type(value).__name__ == "ModelProto":
        with reported_as("bad_input", f"`{keyword}` cannot be serialised, as over 2 GB; save it, and give its path"):
            return Source(f"<{keyword}>.onnx", value.SerializeToString())
    raise wrong(keyword, value, "a path, bytes, an `onnx.ModelProto` or a scenario as a dict")


def _extension(data: bytes) -> str:
    """Bytes have no name to tell their format."""
    if data[4:8] == b"TFL3":
        return "tflite"
    if data.startswith(b"GGUF"):
        return "gguf"
    # This is the tag of `ir_version`, the first field of every ONNX model.
    if data.startswith(b"\x08"):
        return "onnx"
    if re.search(rb'^\s*("?(builtin\.)?module\b(?!"?\s*:)|"?func\.func\b)', data, re.MULTILINE):
        return "mlir"
    return "json" if re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', data) else "yaml"


def costs(keyword: str, value: Any) -> Costs:
    if isinstance(value, str | os.PathLike):
        return Costs(text(keyword, path(keyword, value)), is_name=True)
    if isinstance(value, Mapping):
        return Costs(_json(keyword, value, indent=1), is_name=False)
    if hasattr(value, "to_dict"):
        return costs(keyword, value.to_dict())
    raise wrong(keyword, value, "a built-in's name, a path or a dict")


def several(keyword: str, value: Any, check: Callable[[str, Any], T]) -> list[T]:
    """One value stands for a list of one."""
    if value is None:
        return []
    is_one = isinstance(value, str | bytes | bytearray | memoryview | Mapping) or not isinstance(value, Iterable)
    return [check(keyword, each) for each in ([value] if is_one else value)]


def entries(keyword: str, value: Any) -> list[tuple[str, Any]]:
    if value is None:
        return []
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise wrong(keyword, value, "a dict whose keys are names")
    return [(text(keyword, key), each) for key, each in value.items()]


def yaml_value(keyword: str, value: object) -> str:
    """A string is YAML already, as after `--set`."""
    return text(keyword, value) if isinstance(value, str) else _json(keyword, value)


def _assumed(keyword: str, value: Any) -> Pairs:
    """The library reads and checks each value, as it does a flag's."""
    pairs = []
    for name, each in entries(keyword, value):
        parts = several(keyword, each.tolist() if hasattr(each, "tolist") else each, yaml_value)
        pairs.append((name, ("x" if keyword == "shapes" else ",").join(parts) if parts else "[]"))
    return pairs


def _optional(keyword: str, value: Any, check: Callable[[str, Any], T]) -> T | None:
    return None if value is None else check(keyword, value)


def seconds(keyword: str, value: Any) -> float:
    return _amount(keyword, value.total_seconds() if isinstance(value, timedelta) else value, "seconds, from 0 on")


def _time(keyword: str, value: Any) -> str:
    return f"{value.total_seconds()} s" if isinstance(value, timedelta) else yaml_value(keyword, value)


def _share(keyword: str, value: Any) -> float:
    return _amount(keyword, value, "a share from 0 to 1, such as 0.001", most=1)


def _count(keyword: str, value: Any) -> int:
    return int(min(_amount(keyword, value, "a whole number"), 2**63))


def _tokens(keyword: str, value: Any) -> int:
    if _count(keyword, value) != value:
        raise wrong(keyword, value, "a whole number of tokens")
    return int(value)


class Checked:
    """The settings of one call. `known` is the `TypedDict` of those that the call takes."""

    def __init__(self, given: Mapping[str, Any], known: type, cost_model: object = None) -> None:
        for keyword in given:
            if keyword not in known.__annotations__:
                raise Error("bad_input", f"unknown keyword `{keyword}`; {one_of(keyword, known.__annotations__)}")

        def get(keyword: str, check: Callable[[str, Any], T]) -> T | None:
            return _optional(keyword, given.get(keyword), check)

        self.cost_model = _optional("cost_model", cost_model, costs)
        self.set = [(key, yaml_value("set", value)) for key, value in entries("set", given.get("set"))]
        self.dims = _assumed("dims", given.get("dims"))
        self.shapes = _assumed("shapes", given.get("shapes"))
        self.trips = _assumed("trips", given.get("trips"))
        self.probabilities = _assumed("probabilities", given.get("probabilities"))
        self.shapes_from = get("shapes_from", path)
        self.pin_given = flag("pin_given", given.get("pin_given"))
        self.soft_placement = flag("soft_placement", given.get("soft_placement"))
        self.partial = flag("partial", given.get("partial"))
        self.context = get("context", _tokens)
        self.prompt = get("prompt", _tokens)
        self.generate = get("generate", _tokens)
        self.micro_batch = get("micro_batch", _tokens)
        self.cache_type = get("cache_type", text)
        self.objective = get("objective", text)
        self.contiguous = flag("contiguous", given.get("contiguous"))
        self.max_latency = get("max_latency", _time)
        self.solver = get("solver", text)
        self.gap = get("gap", _share)
        self.time_limit = get("time_limit", seconds)
        self.work_limit = get("work_limit", _count)
        self.memory_limit = get("memory_limit", _count)
