"""The inputs on which a model is tuned."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Error
from ..inputs import check_names, checked_inputs, read_inputs, sample
from ..manifest import Manifest


def shapes(path: str) -> dict[str, Sequence[int]]:
    return {name: array.shape for name, array in read_inputs(Path(path)).items()}


def inputs_at(manifest: Manifest, path: str | None, sizes: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """Those of a file, cut or repeated to have these shapes. The others are made up, the same in every process."""
    given = {} if path is None else read_inputs(Path(path))
    check_names(manifest, given)
    rng = np.random.default_rng(0)
    inputs = {}
    for name, ty in manifest.inputs.items():
        shape = tuple(sizes[name]) if name in sizes else ty.shape
        if shape is None and ty.element == "object":
            raise Error("bad_input", f"the input `{name}` is no tensor, and only models of tensors can be tuned")
        if name not in given:
            inputs[name] = sample(rng, name, replace(ty, shape=shape))
            continue
        inputs[name] = given[name]
        for axis, size in enumerate(shape or ()):
            if size != given[name].shape[axis]:
                inputs[name] = np.take(inputs[name], np.arange(size), axis, mode="wrap")
    return checked_inputs(manifest, inputs)
