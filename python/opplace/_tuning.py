"""`tune`, and what it gives."""

from __future__ import annotations

import json
import os
import pathlib
import sys
import tempfile
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from . import _native, rows
from ._arguments import Checked, Tuned, entries, flag, path, seconds, several, source, text, wrong
from ._calls import check_not_replaced
from ._loading import load
from ._results import Plan
from ._settings import CostModel, Model, Path, Sizing
from .rows import Table
from .runner.errors import Error, require

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .runner.choices import Named
    from .runner.loaded import Runner


class Tuning(os.PathLike[str]):
    """A folder that `tune` has written. It prints as the race, and can stand for the folder's path."""

    def __init__(self, folder: pathlib.Path, native: _native.Tuning, settings: Checked) -> None:
        self._text = native.text
        self._json = native.json
        self._html = native.html
        data = json.loads(self._json)
        plan = native.plan()
        self.folder = folder
        self.cost_model = folder / "cost-model.yaml"
        """The path of what was measured, which can be any call's `cost_model`."""
        self.plan = None if plan is None else Plan(plan, settings)
        """The winner. A machine has none."""
        self.measured: float | None = data.get("measured")
        """The microseconds that the winner took in the race."""
        self.candidates: Table[rows.Candidate] = Table(rows.Candidate, data.get("candidates", ()))
        """The race, with the winner first."""

    def load(self) -> Runner:
        return load(self.folder)

    def to_json(self) -> str:
        """What the command prints with `--json`."""
        return self._json

    def to_html(self) -> str:
        """A page with the race, and predicted against measured times. It needs no network."""
        return self._html

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


def tune(
    model: Model | None = None,
    output: Path | None = None,
    cost_model: CostModel | None = None,
    *,
    on: Mapping[str, Named] | None = None,
    inputs: Path | Mapping[str, Any] | None = None,
    budget: float | timedelta | None = None,
    python: Path | None = None,
    fresh: bool = False,
    runtime_flags: Sequence[str] = (),
    signature: str | None = None,
    fixed_shapes: bool = False,
    **settings: Unpack[Sizing],
) -> Tuning:
    """Finds the quickest way to run a `.onnx` or `.tflite` model here, and writes what `load` runs into `output`.

    With no model, it writes a cost model of the machine there. `on` gives each device's back end, with the host first,
    and is otherwise all that are installed. `inputs` are typical arrays by name, or a `.npz` file of them. `budget` is
    seconds, and `python` is another interpreter than this one to run the model in. With `fresh`, nothing is taken from
    an earlier run. Ctrl-C writes the best plan so far, and is then raised.

    A `.gguf` model is tuned with llama.cpp's tools, which get `runtime_flags`. Its plan has the winner's flags.
    """
    checked = Checked(settings, Sizing, cost_model)
    given = None if model is None else source("model", model)
    folder = pathlib.Path(path("output", output))
    if given is not None:
        check_not_replaced(given, folder)
    with tempfile.TemporaryDirectory() as scratch:
        how = Tuned(
            on=[(device, _backend(device, named)) for device, named in entries("on", on)],
            inputs=_inputs_file(inputs, pathlib.Path(scratch, "inputs.npz")),
            budget=None if budget is None else seconds("budget", budget),
            python=sys.executable if python is None else path("python", python),
            fresh=flag("fresh", fresh),
            runtime_flags=several("runtime_flags", runtime_flags, text),
            signature=None if signature is None else text("signature", signature),
            fixed_shapes=flag("fixed_shapes", fixed_shapes),
        )
        return Tuning(folder.absolute(), _native.tune(given, checked, str(folder), how), checked)


def _backend(device: str, named: Any) -> str:
    """A cost model holds a back end as one text."""
    if isinstance(named, str):
        return text("on", named)
    require("numpy", "onnxruntime", "onnxruntime")
    from .runner.choices import parse_choice

    choice = parse_choice(device, named)
    if any("," in part for part in (choice.name, *choice.options.values())):
        raise Error("bad_input", f"the back end of {device} has a comma in a value, which a cost model cannot hold")
    return str(choice)


def _inputs_file(inputs: Any, spare: pathlib.Path) -> str | None:
    if inputs is None or isinstance(inputs, str | os.PathLike):
        return None if inputs is None else path("inputs", inputs)
    if not isinstance(inputs, Mapping):
        raise wrong("inputs", inputs, "a dict of arrays by name, or the path of a .npz file")
    require("numpy", "onnxruntime", "onnxruntime")
    from .runner.inputs import npz

    spare.write_bytes(npz(dict(entries("inputs", inputs))))
    return str(spare)
