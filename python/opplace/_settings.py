"""The types of the arguments that several calls share."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, Protocol, TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]


class ModelProto(Protocol):
    """An `onnx.ModelProto`, without the need for that package."""

    def SerializeToString(self) -> bytes: ...


class HasCostModel(Protocol):
    """A `Calibration`."""

    def to_dict(self) -> dict[str, Any]: ...


# A dict is a scenario.
Model: TypeAlias = Path | bytes | bytearray | memoryview | ModelProto | Mapping[str, Any]
# A built-in's name, a path, or the cost model itself.
CostModel: TypeAlias = Path | Mapping[str, Any] | HasCostModel


class SearchLimits(TypedDict, total=False):
    """When a search stops."""

    gap: float | None
    """Once the answer is proved within this share of the optimum. The default is 0.001."""
    time_limit: float | timedelta | None
    """So many seconds after the model is read, the whole call ends. By default each search has 10."""
    work_limit: int | None
    """After so many table entries, which is the same point on every machine."""
    memory_limit: int | None
    """Before a search takes more than so many bytes, beside the graph's own. The default is 1 GiB."""


class Sizing(TypedDict, total=False):
    """Changes to the cost model, and what the model leaves open."""

    set: Mapping[str, object] | None
    """New values for keys of the cost model, as in `{"devices.GPU.memory": "8 GB"}`. `None` takes a key away."""
    dims: Mapping[str, int | Sequence[int]] | None
    """The sizes of open dimensions, by name, as `batch`, or as `INPUT:AXIS`. With several, the mean counts."""
    shapes: Mapping[str, Sequence[int] | str] | None
    """The shapes of inputs, and of tensors whose size depends on the data."""
    trips: Mapping[str, float] | None
    """How many trips each loop makes."""
    probabilities: Mapping[str, float | Sequence[float]] | None
    """How likely the first branches of each op are."""
    context: int | None
    """For a language model, the tokens that its cache has room for. The default is 4,096."""
    prompt: int | None
    """The tokens of a typical prompt. The default is 2,048."""
    generate: int | None
    """The tokens of a typical answer. The default is 512."""
    micro_batch: int | None
    """The tokens that llama.cpp takes at once. By default the plan chooses."""
    cache_type: str | None
    """The type of llama.cpp's cache, such as `"q8_0"`. The default is `"f16"`."""


class Reading(Sizing, total=False):
    """Also how to take what the model says, and the conditions of the objective."""

    shapes_from: Path | None
    """One of ONNX Runtime's profiles, from which to take such shapes."""
    partial: bool
    """Places what can be priced, though some sizes are unknown."""
    pin_given: bool
    """Keeps each op on the `tac.device` that the model gives it."""
    soft_placement: bool
    """Lets a `device` in the model give way, with a warning, where it cannot hold."""
    contiguous: bool
    """Under throughput, asks for stages in a line."""
    max_latency: float | str | timedelta | None
    """Under energy, the most microseconds that an inference may take, or a time such as `"3 ms"`."""


class Pricing(Reading, total=False):
    objective: str | None
    """`latency`, `energy`, `makespan` or `throughput`. The default is the scenario's own, or latency."""


class Comparing(Reading, SearchLimits, total=False):
    pass


class Placing(Pricing, SearchLimits, total=False):
    solver: str | None
    """`auto`, `greedy`, `milp` or `heft`."""
