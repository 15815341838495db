"""One function for each command. Other threads run during one, and Ctrl-C ends it with `KeyboardInterrupt`."""

from __future__ import annotations

import os
import pathlib
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Checked, Source, Varied, costs, entries, flag, path, several, source, text, wrong, yaml_value
from ._results import Calibration, Comparison, Explanation, Pieces, Plan, Verdict
from ._settings import Comparing, CostModel, Model, Path, Placing, Pricing, Reading
from .runner.errors import Error

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _warn(messages: Iterable[str]) -> None:
    for message in messages:
        warnings.warn(message, stacklevel=3)


def place(
    model: Model,
    cost_model: CostModel | None = None,
    *,
    trade_off: bool = False,
    keep_weights: bool = False,
    **settings: Unpack[Placing],
) -> Plan:
    """Finds the best placement of a model or a scenario, and verifies it.

    `model` is a path, bytes, an `onnx.ModelProto`, or a scenario as a dict. `cost_model` is a built-in's name, a path
    or a dict, and takes the place of a scenario's own. Under energy, `trade_off` adds the curve between latency and
    energy. With `keep_weights`, the plan's MLIR has the data of large constants.

    The other keywords are `objective`, `contiguous`, `max_latency`, `solver`, `gap`, `time_limit`, `work_limit`,
    `memory_limit`, `set`, `dims`, `shapes`, `shapes_from`, `trips`, `probabilities`, `partial`, `pin_given` and
    `soft_placement`.
    """
    checked = Checked(settings, Placing, cost_model)
    options = flag("trade_off", trade_off), flag("keep_weights", keep_weights)
    native = _native.place(source("model", model), checked, *options)
    _warn(native.warnings)
    return Plan(native, checked)


def explain(
    model: Model | Plan,
    cost_model: CostModel | None = None,
    *,
    ops: str | Iterable[str] = (),
    **settings: Unpack[Placing],
) -> Explanation:
    """Says why each op is where it is: in a plan, or in a model once it is placed. `ops` are names or globs."""
    if isinstance(model, Plan):
        if cost_model is not None:
            raise Error("bad_input", "a plan has its `cost_model` already; give the model to place it under another")
        return model.explain(ops, **settings)  # type: ignore[misc]
    checked = Checked(settings, Placing, cost_model)
    plan, explanation = _native.explain(source("model", model), checked, several("ops", ops, text))
    _warn(plan.warnings)
    return Explanation(explanation, Plan(plan, checked))


def annotate(model: Model, cost_model: CostModel | None = None, **settings: Unpack[Pricing]) -> str:
    """The model as a YAML scenario that needs no other file, because every op has its cost on each device."""
    return _native.annotate(source("model", model), Checked(settings, Pricing, cost_model))


def compare(
    models: Model | Iterable[Model],
    cost_models: CostModel | Iterable[CostModel] = (),
    *,
    objectives: str | Iterable[str] = (),
    solvers: str | Iterable[str] = (),
    placements: Plan | Path | Iterable[Plan | Path] = (),
    sweep: tuple[str, object, object] | None = None,
    robust: bool = False,
    **settings: Unpack[Comparing],
) -> Comparison:
    """Places each model under every cost model, objective and solver, and scores each answer under the others.

    `placements` are plans, or their JSON files, to score too. `sweep` varies one figure of the cost model, as in
    `("devices.GPU.memory", "4 GB", "24 GB")`. `robust` finds the placement with the least worst-case regret.
    """
    for keyword in ("cost_model", "objective", "solver"):
        if keyword in settings:
            raise Error("bad_input", f"unknown keyword `{keyword}`; `compare` takes one or several as `{keyword}s`")
    checked = Checked(settings, Comparing)
    sources = several("models", models, source)
    if not sources:
        raise wrong("models", models, "at least one model")
    saved = several("placements", placements, lambda _, each: each)
    varied = Varied(
        cost_models=several("cost_models", cost_models, costs),
        objectives=several("objectives", objectives, text),
        solvers=several("solvers", solvers, text),
        placements=[_placement(f"placements[{position}]", each) for position, each in enumerate(saved)],
        sweep=None if sweep is None else _sweep(sweep),
        robust=flag("robust", robust),
    )
    return Comparison(_native.compare(sources, checked, varied), checked)


def _placement(keyword: str, value: Any) -> Source:
    return Source(keyword, value.to_json().encode()) if isinstance(value, Plan) else Source(path(keyword, value))


def _sweep(sweep: Any) -> tuple[str, str, str]:
    if not isinstance(sweep, tuple | list) or len(sweep) != 3:
        raise wrong("sweep", sweep, 'a path and two ends, as in `("devices.GPU.memory", "4 GB", "24 GB")`')
    return text("sweep", sweep[0]), yaml_value("sweep", sweep[1]), yaml_value("sweep", sweep[2])


def verify(
    placed: Plan | Path | bytes,
    cost_model: CostModel | None = None,
    *,
    set: Mapping[str, object] | None = None,
    original: Model | None = None,
) -> Verdict:
    """Checks a placed program: a plan, a file, or the text that `Plan.to_mlir` gives. A broken rule raises nothing.

    `cost_model` adds support, limits and costs, and `original` compares the program with the model that was placed.
    """
    program: Any = placed.to_mlir() if isinstance(placed, Plan) else placed
    if isinstance(program, str) and "\n" in program:
        program = text("placed", program).encode()
    checked = Checked({"set": set}, Reading, cost_model)
    model = None if original is None else source("original", original)
    return Verdict(*_native.verify(source("placed", program), checked, model))


def split(
    model: Model,
    output: Path,
    cost_model: CostModel | None = None,
    *,
    signature: str | None = None,
    fixed_shapes: bool = False,
    **settings: Unpack[Placing],
) -> Pieces:
    """Places a `.onnx` or `.tflite` model as `place` does, and writes what `load` runs into the folder `output`.

    `signature` picks one of a `.tflite`'s. With `fixed_shapes`, ONNX pieces take only the sizes of the plan.
    """
    checked = Checked(settings, Placing, cost_model)
    given = source("model", model)
    folder = pathlib.Path(path("output", output))
    check_not_replaced(given, folder)
    name = None if signature is None else text("signature", signature)
    native, summary = _native.split(given, checked, str(folder), name, flag("fixed_shapes", fixed_shapes))
    _warn(native.warnings)
    return Pieces(folder.absolute(), Plan(native, checked), summary)


def check_not_replaced(model: Source, folder: pathlib.Path) -> None:
    """A new split replaces the files of an earlier one, and the model may be among them."""
    file = pathlib.Path(os.path.realpath(model.path))
    manifest = folder / "manifest.json"
    if not (os.path.isfile(file) and os.path.isfile(manifest) and os.path.samefile(folder, file.parent)):
        return
    if f'"{file.name}"'.encode() in manifest.read_bytes():
        raise Error("bad_input", f"{model.path}: this file is an input, and is not overwritten")


def calibrate(
    model: Model,
    cost_model: CostModel | None = None,
    *,
    profiles: Mapping[str, Path | Iterable[Path]] | None = None,
    timings: Path | Iterable[Path] = (),
    output: Path | None = None,
    **settings: Unpack[Pricing],
) -> Calibration:
    """Fits a cost model, which extends `cost_model`, to what runtimes have measured of a model.

    `profiles` has each device's files, and `timings` are those that `run.py --timings` writes. `output` saves it.
    """
    checked = Checked(settings, Pricing, cost_model)
    given = source("model", model)
    by_device = entries("profiles", profiles)
    profile_files = [(device, file) for device, files in by_device for file in several("profiles", files, path)]
    timing_files = several("timings", timings, path)
    native = _native.calibrate(given, checked, profile_files, timing_files)
    _warn(native.warnings)
    inputs = [given.path, *(file for _, file in profile_files), *timing_files]
    if checked.cost_model is not None and checked.cost_model.is_name:
        inputs.append(checked.cost_model.text)
    calibration = Calibration(native, inputs)
    if output is not None:
        calibration.save(output)
    return calibration


def built_in_cost_model(name: str) -> str:
    """One of the built-in cost models as YAML, with the source of each figure."""
    return _native.built_in_cost_model(text("name", name))
