"""What the calls give. Each prints as its command does, and reads its figures from the command's JSON."""

from __future__ import annotations

import html
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from . import _arguments, _native, _settings, rows
from ._loading import load
from .rows import Table
from .runner.errors import Error, one_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .runner.choices import Named
    from .runner.loaded import Runner


class _Native(Protocol):
    def to_text(self) -> str: ...
    def to_json(self) -> str: ...


class _Pickled:
    """Stands for the library's result after pickling, which keeps its figures and not its model."""

    def __init__(self, native: _Native) -> None:
        self._text = native.to_text()
        self._json = native.to_json()

    def to_text(self) -> str:
        return self._text

    def to_json(self) -> str:
        return self._json

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise Error("bad_input", f"`{name}` needs the model, which a result leaves behind when it is pickled")


class _Result(ABC):
    def __init__(self, native: _Native) -> None:
        self._report = native

    def to_json(self) -> str:
        """What the command prints with `--json`."""
        return self._report.to_json()

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = json.loads(self.to_json())
        return data

    @cached_property
    def _data(self) -> dict[str, Any]:
        return self.to_dict()

    def __repr__(self) -> str:
        return self._report.to_text().rstrip("\n")

    @abstractmethod
    def to_html(self) -> str:
        """A page that needs no network."""

    def _repr_html_(self) -> str | None:
        """In a frame, the page's styles and scripts cannot touch the notebook's, nor those of another page."""
        if isinstance(self._report, _Pickled):
            return None
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        page = html.escape(self.to_html())
        return f'<iframe title="opplace" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def __getstate__(self) -> dict[str, Any]:
        pickled = _Pickled(self._report)
        return {**self.__dict__, "_report": pickled, "_native": pickled}

    def __copy__(self) -> _Result:
        """A result never changes."""
        return self

    def __deepcopy__(self, _: object) -> _Result:
        return self


class Plan(_Result):
    """A verified placement, with a proof of how good it is. In a notebook it shows its page."""

    def __init__(self, native: _native.Plan, settings: _arguments.Checked) -> None:
        super().__init__(native)
        self._native = native
        self._settings = settings
        self.cost: float = native.cost
        """The predicted value of the objective, in microseconds or microjoules."""
        self.lower_bound: float = native.lower_bound
        """No legal placement costs less."""
        self.optimal: bool = native.optimal
        """Whether it is proved that no placement is better under the cost model."""

    @property
    def objective(self) -> str:
        return str(self._data["objective"])

    @property
    def at_least(self) -> bool:
        """Whether some ops are not priced, so that `cost` is only the least that the plan can take."""
        return bool(self._data["at_least"])

    @property
    def caveats(self) -> list[str]:
        """What `cost` leaves out or assumes."""
        return list(self._data["caveats"])

    @property
    def notes(self) -> list[str]:
        return list(self._data["notes"])

    @property
    def baselines(self) -> dict[str, float | None]:
        """The costs of `host`, `greedy` and others. One that has no legal form is `None`."""
        return dict(self._data["baselines"])

    @property
    def ops(self) -> Table[rows.Op]:
        return Table(rows.Op, self._data["ops"])

    @property
    def subgraphs(self) -> Table[rows.Subgraph]:
        return Table(rows.Subgraph, self._data["subgraphs"])

    @property
    def transfers(self) -> Table[rows.Transfer]:
        return Table(rows.Transfer, self._data["transfers"])

    @property
    def devices(self) -> Table[rows.Device]:
        return Table(rows.Device, self._data["devices"])

    @property
    def stages(self) -> Table[rows.Stage]:
        """Empty unless the objective is throughput."""
        return Table(rows.Stage, self._data.get("stages", ()))

    @property
    def trade_off(self) -> Table[rows.TradeOff]:
        """Empty unless `place` was asked for it."""
        return Table(rows.TradeOff, self._data.get("trade_off", ()))

    @property
    def tokens_per_second(self) -> dict[str, float | None] | None:
        """For a language model, the speeds of `prompt` and `generate`."""
        return dict(self._data["tokens_per_second"]) if "tokens_per_second" in self._data else None

    @property
    def llama_cpp_args(self) -> list[str] | None:
        """For a `.gguf` model, the words that make llama.cpp follow the plan."""
        return list(self._data["llama_cpp"]["args"]) if "llama_cpp" in self._data else None

    @property
    def device_map(self) -> dict[str, int | str] | None:
        """For a Hugging Face folder, what `from_pretrained` takes."""
        return dict(self._data["device_map"]) if "device_map" in self._data else None

    @cached_property
    def _devices(self) -> dict[str, str]:
        devices = {op["name"]: op["device"] for op in self._data["ops"]}
        return devices | {op["name"]: devices[op["by"]] for op in self._data["absorbed"]}

    def device_of(self, op: str) -> str:
        """The device of the op with this name, such as `GPU:1`."""
        if _arguments.text("op", op) in self._devices:
            return self._devices[op]
        if any(folded["name"] == op for folded in self._data["folded"]):
            raise Error("bad_input", f"`{op}` is a weight or is folded, and lives with the ops that read it")
        raise Error("bad_input", f"`{op}` names no op; {one_of(op, self._devices)}")

    def explain(self, ops: str | Iterable[str] = (), **limits: Unpack[_settings.SearchLimits]) -> Explanation:
        """Why the ops with these names or globs, or else all ops, are where they are.

        The searches that this takes have the plan's own limits, unless some are given.
        """
        settings = _arguments.Checked(limits, _settings.SearchLimits) if limits else self._settings
        return Explanation(self._native.explain(settings, _arguments.several("ops", ops, _arguments.text)), self)

    def to_mlir(self, form: str = "functions") -> str:
        """The placed program, in one of the forms of `--emit`."""
        return self._native.to_mlir(_arguments.text("form", form))

    def to_html(self) -> str:
        """A page that shows and explains the plan, and needs no network."""
        return self._page

    @cached_property
    def _page(self) -> str:
        return self.explain().to_html()

    def to_dot(self) -> str:
        """The graph for Graphviz."""
        return self._native.to_dot()

    def to_trace(self) -> str:
        """Under makespan, the schedule as a Chrome trace."""
        return self._native.to_trace()

    def to_split_file(self) -> str:
        """For a workload, the answer as its split file."""
        return self._native.to_split_file()


class Explanation(_Result):
    """Why each op is where it is, what it would cost elsewhere, and what to fix first."""

    def __init__(self, native: _native.Explanation, plan: Plan) -> None:
        super().__init__(native)
        self._native = native
        self.plan = plan

    @property
    def notes(self) -> list[str]:
        return list(self._data["notes"])

    @property
    def ops(self) -> Table[rows.ExplainedOp]:
        return Table(rows.ExplainedOp, self._data["ops"])

    @property
    def elsewhere(self) -> Table[rows.Alternative]:
        """A row for each op and each device that it is not on."""
        entries = ({"name": op["name"], **other} for op in self._data["ops"] for other in op["elsewhere"])
        return Table(rows.Alternative, entries)

    @property
    def blockers(self) -> Table[rows.Blocker]:
        return Table(rows.Blocker, self._data["blockers"])

    @property
    def transfers(self) -> Table[rows.ExplainedTransfer]:
        return Table(rows.ExplainedTransfer, self._data["transfers"])

    def to_html(self) -> str:
        return self._native.to_html()


class Comparison(_Result):
    """Each model under every variant, and each answer scored under the others."""

    def __init__(self, native: _native.Comparison, settings: _arguments.Checked) -> None:
        super().__init__(native)
        self._native = native
        self._settings = settings

    @property
    def variants(self) -> Table[rows.Variant]:
        return Table(rows.Variant, self._data["variants"])

    @cached_property
    def plans(self) -> list[Plan | None]:
        """One for each row of `variants`, or `None` where its `reason` says why there is none."""
        return [native and Plan(native, self._settings) for native in self._native.plans()]

    @property
    def regrets(self) -> Table[rows.Regret]:
        return Table(rows.Regret, self._data["regrets"])

    @property
    def sweep(self) -> Table[rows.Sample]:
        swept = [variant for variant in self._data["variants"] if variant["sweep"]]
        return Table(rows.Sample, ({**variant, **sample} for variant in swept for sample in variant["sweep"]["curve"]))

    @property
    def robust(self) -> Table[rows.Robust]:
        return Table(rows.Robust, self._data["robust"])

    def to_csv(self) -> str:
        return self._native.to_csv()

    def to_html(self) -> str:
        return self._native.to_html()


class Verdict:
    """What `verify` has found. It is true if the program breaks no rule."""

    def __init__(self, findings: str, text: str) -> None:
        self._json = findings
        self._text = text
        self.findings: Table[rows.Finding] = Table(rows.Finding, json.loads(findings)["findings"])
        self.sound: bool = not self.findings

    def to_json(self) -> str:
        return self._json

    def __bool__(self) -> bool:
        return self.sound

    def __repr__(self) -> str:
        return self._text


class Pieces(os.PathLike[str]):
    """A folder that `split` has written. It can stand for the folder's path."""

    def __init__(self, folder: Path, plan: Plan, summary: str) -> None:
        self.folder = folder
        self.plan = plan
        """The plan that the pieces follow."""
        self._summary = summary

    def load(self, on: Mapping[str, Named] | None = None) -> Runner:
        return load(self.folder, on)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return self._summary.rstrip("\n")


class Calibration:
    """A cost model that was fitted to measurements. It can be a call's `cost_model`, and prints as its fit."""

    def __init__(self, native: _native.Calibration, inputs: Iterable[str]) -> None:
        self._native = native
        self._inputs = {os.path.realpath(path) for path in inputs}

    def to_dict(self) -> dict[str, Any]:
        """The cost model, with the path of its base from the working folder."""
        cost_model: dict[str, Any] = json.loads(self._native.cost_model_for("calibrated.json"))
        return cost_model

    def save(self, path: _settings.Path) -> None:
        """Writes a `.yaml` or `.json` file, whole or not at all."""
        name = _arguments.path("path", path)
        if os.path.realpath(name) in self._inputs:
            raise Error("bad_input", f"{name}: this file is an input, and is not overwritten")
        _native.write_file(name, self._native.cost_model_for(name))

    def __repr__(self) -> str:
        return self._native.to_text().rstrip("\n")
