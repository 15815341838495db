"""Reads and checks the inputs that a caller gives, and makes some up where only times are wanted."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .backends.interface import DeviceTensor
from .elements import BITS, converted, dtype_of
from .errors import Error, listed, one_of, reported_as
from .manifest import InputType, Manifest


def read_inputs(path: Path) -> dict[str, Any]:
    with reported_as("bad_input", f"{path}: cannot read the inputs, which must be a .npz file without objects"):
        loaded = np.load(path)
        if isinstance(loaded, np.ndarray):
            raise ValueError("it holds one array without a name, where `numpy.savez` takes each by its name")
        return dict(loaded.items())


def npz(arrays: Mapping[str, Any]) -> bytes:
    """`numpy.savez` takes the names as keywords, so it fails for a tensor that is called `file`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in arrays.items():
            array = np.asarray(value)
            # The format has no name for these types, and holds objects only as code that loading would run.
            if array.dtype.name in BITS:
                array = array.astype(np.float32 if "float" in array.dtype.name else np.int8)
            elif array.dtype == object:
                array = np.array(array.tolist())
            entry = archive.open(f"{name}.npy", "w", force_zip64=True)
            with entry, reported_as("bad_input", f"`{name}` cannot be saved"):
                np.save(entry, array, allow_pickle=False)
    return buffer.getvalue()


def checked_inputs(manifest: Manifest, given: Mapping[str, Any]) -> dict[str, Any]:
    """The inputs as arrays. An array of another type is refused, as the runtimes refuse it."""
    if not isinstance(given, Mapping):
        raise Error(
            "bad_input", f"the inputs must be a dict of arrays by name; the model takes {listed(manifest.inputs)}"
        )
    if given.keys() != manifest.inputs.keys():
        check_names(manifest, given)
        # One without a shape may be optional, which is for its runtime to say.
        missing = [name for name, ty in manifest.inputs.items() if name not in given and ty.shape is not None]
        if missing:
            raise Error("bad_input", f"these inputs are missing: {listed(missing)}")
    return {name: _checked(name, given.get(name), ty) for name, ty in manifest.inputs.items()}


def blamed(manifest: Manifest, inputs: Mapping[str, Any], error: Error) -> Error:
    """A runtime's failure, with the first input that has not the shape of the plan, since that is the likely cause."""
    for name, ty in manifest.inputs.items():
        if ty.shape is not None and inputs[name].shape != ty.shape:
            note = f"note: the input `{name}` has the shape {inputs[name].shape}, and the plan is for {ty.shape}"
            return Error("bad_input", f"{error}\n{note}")
    return Error(error.kind, error.message)


def check_names(manifest: Manifest, given: Mapping[str, Any]) -> None:
    for name in given:
        if name not in manifest.inputs:
            raise Error("bad_input", f"the model has no input `{name}`; {one_of(str(name), manifest.inputs)}")


def _checked(name: str, value: Any, ty: InputType) -> Any:
    if isinstance(value, np.ndarray) and ty.shape is not None and ty.element not in BITS and value.dtype == ty.element:
        return value
    # An input that has no shape is a sequence, a map or an optional, which only its runtime understands.
    if isinstance(value, DeviceTensor) or ty.shape is None:
        return value
    wanted = "strings" if ty.element == "object" else ty.element
    with reported_as("bad_input", f"the input `{name}` is no array of {wanted}"):
        if ty.element in BITS:
            return converted(np.asarray(value), ty.element)
        has_own_type = hasattr(value, "__array__") or ty.element == "object"
        array = np.asarray(value) if has_own_type else _from_numbers(value, ty.element)
        # NumPy's strings of any length are known to no runtime.
        if ty.element == "object" and array.dtype.kind in "OSUT":
            return array.astype(object) if array.dtype.kind == "T" else array
        if array.dtype != ty.element:
            raise ValueError(f"it holds {array.dtype}")
        return array


def _from_numbers(value: Any, element: str) -> Any:
    """Python's own numbers take the input's type, but a fraction is never cut off."""
    if np.asarray(value).dtype.kind not in ("biuf" if np.dtype(element).kind in "fc" else "biu"):
        raise ValueError(f"it holds {np.asarray(value).dtype}")
    return np.asarray(value, element)


def sample(rng: np.random.Generator, name: str, ty: InputType) -> Any:
    """Wide integers are usually indices or masks, for which 1 is safe."""
    if ty.shape is None or any(size < 0 for size in ty.shape):
        raise Error("bad_input", f"the input `{name}` has no known shape, so it cannot be made up")
    if ty.element == "object":
        return np.full(ty.shape, "1", object)
    if "float" in ty.element:
        return np.asarray(rng.standard_normal(ty.shape)).astype(dtype_of(ty.element))
    if ty.element.endswith("int8"):
        return np.asarray(rng.integers(0, 127, ty.shape)).astype(ty.element)
    return np.ones(ty.shape, dtype_of(ty.element))
