"""The tables in results. Each row has the keys of an entry in the result's JSON, which the docs describe."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar

from .runner.errors import require

if TYPE_CHECKING:
    import pandas
    from _typeshed import DataclassInstance

Row = TypeVar("Row", bound="DataclassInstance")
# `from` is a word of Python's own.
KEYS = {"source": "from", "target": "to"}


class Table(list[Row]):
    """A list of rows, each an object with named fields."""

    def __init__(self, row: type[Row], entries: Iterable[Mapping[str, Any]] = ()) -> None:
        self._row = row
        keys = [KEYS.get(column, column) for column in self.columns]
        super().__init__(row(*map(entry.get, keys)) for entry in entries)

    @property
    def columns(self) -> list[str]:
        return [field.name for field in fields(self._row)]

    def to_pandas(self) -> "pandas.DataFrame":
        frame = require("pandas", "pandas", "pandas").DataFrame(map(asdict, self), columns=self.columns)
        return frame


@dataclass(frozen=True)
class Op:
    name: str
    op: str
    device: str
    inference_type: str
    subgraph: str
    cost: float
    start: float | None


@dataclass(frozen=True)
class Subgraph:
    name: str
    device: str
    inference_type: str
    cost: float
    start: float | None
    end: float | None


@dataclass(frozen=True)
class Transfer:
    tensor: str
    source: str
    target: str
    bytes: int
    cost: float
    start: float | None


@dataclass(frozen=True)
class Device:
    name: str
    ops: int
    subgraphs: int
    compute: float
    weights: float
    cache: float
    peak_activations: float


@dataclass(frozen=True)
class Stage:
    device: str
    load: float
    compute: float
    transfer: float


@dataclass(frozen=True)
class TradeOff:
    latency: float
    energy: float
    devices: list[str]


@dataclass(frozen=True)
class ExplainedOp:
    name: str
    op: str
    device: str
    cost: float
    reason: str | None
    kernel: str | None


@dataclass(frozen=True)
class Alternative:
    """Why the op `name` is not on `device`, and what forcing it there would add."""

    name: str
    device: str
    cost: float | None
    reason: str
    detail: str
    location: str | None
    price: float | None
    price_range: list[float | None] | None


@dataclass(frozen=True)
class Blocker:
    op: str | None
    device: str
    ops: int
    first: str
    saving: float | None


@dataclass(frozen=True)
class ExplainedTransfer:
    tensor: str
    source: str
    target: str
    bytes: int
    times: float
    cost: float
    op: str
    cause: str


@dataclass(frozen=True)
class Variant:
    input: str
    variant: str
    cost_model: str
    objective: str
    solver: str
    cost: float | None
    lower_bound: float | None
    optimal: bool
    speed_up: float | None
    host: float | None
    subgraphs: int | None
    bytes_moved: float | None
    shares: str | None
    estimated: bool
    reason: str | None
    at_least: bool
    caveats: str | None


@dataclass(frozen=True)
class Regret:
    input: str
    plan: str
    under: str
    cost: float | None
    regret: float | None
    reason: str | None


@dataclass(frozen=True)
class Sample:
    """One point of a variant's sweep."""

    input: str
    variant: str
    value: float
    cost: float | None
    host: float | None


@dataclass(frozen=True)
class Robust:
    input: str
    objective: str
    regret: float | None
    lower_bound: float | None
    verdict: str
    ops: list[dict[str, str]] | None


@dataclass(frozen=True)
class Finding:
    rule: int
    name: str
    op: str | None
    location: str
    message: str


@dataclass(frozen=True)
class Candidate:
    name: str
    backends: list[str]
    predicted: float | None
    measured: float | None
    spread: float | None
    difference: float | None
    winner: bool
    failure: str | None
    args: list[str]
