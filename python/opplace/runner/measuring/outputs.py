"""Tells whether a back end computes what the original does."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

# Two kernels for one quantized op may round to neighbouring steps.
STEPS = 2.0
# Larger numbers count as infinite, since a mask's -3e38 would hide every other error.
HUGE = 1e30
# An output that is all but zero is measured against elements of this size.
TINY = 1e-5


def plain(value: Any) -> Any:
    """An output without anything of its runtime's, such as a tensor on a device."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return [np.asarray(value[key]) for key in sorted(value)]
    return np.asarray(value)


@dataclass(frozen=True, order=True)
class Difference:
    """How far an output is from the original's."""

    # Of its size, by the root of the sum of squares.
    share: float = 0.0
    words: str = ""


def difference(expected: Mapping[str, Any], found: Mapping[str, Any], is_quantized: bool = False) -> Difference:
    """That of the output which is furthest off."""
    worst = Difference()
    for name, value in expected.items():
        own = _difference(value, found[name], is_quantized)
        worst = max(worst, Difference(own.share, f"its output `{name}` {own.words}"))
    return worst


def shows_nothing(outputs: Any) -> bool:
    """Whether they are all NaN, as made-up inputs can make them. Any back end would then seem to agree."""
    if isinstance(outputs, dict | list):
        parts = outputs.values() if isinstance(outputs, dict) else outputs
        return len(parts) > 0 and all(map(shows_nothing, parts))
    return bool(outputs.dtype.kind == "f" and outputs.size > 0 and np.isnan(outputs).all())


def _difference(expected: Any, found: Any, is_quantized: bool) -> Difference:
    if isinstance(expected, list):
        if not isinstance(found, list) or len(found) != len(expected):
            return Difference(math.inf, "has another number of items than the original's")
        return max(
            (_difference(*pair, is_quantized) for pair in zip(expected, found, strict=True)), default=Difference()
        )
    if np.shape(found) != expected.shape:
        return Difference(math.inf, f"has the shape {np.shape(found)}, and the original's has {expected.shape}")
    if expected.size == 0:
        return Difference()
    is_small_integer = expected.dtype.kind in "iu" and expected.itemsize <= 2
    has_steps = is_quantized and is_small_integer and set(np.unique(expected)) != {0, 1}
    if expected.dtype.kind in "biuOSU" and not has_steps:
        # Masks, labels and indices are right or wrong.
        wrong = float(np.mean(expected != found))
        return Difference(wrong, f"differs from the original's in {wrong:.1%} of its elements")

    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    expected = expected.astype(wide)
    found = found.astype(wide)
    is_ordinary = np.abs(expected) < HUGE
    # The sign of NaN is NaN.
    has_same_signs = np.array_equal(np.sign(expected[~is_ordinary]), np.sign(found[~is_ordinary]), equal_nan=True)
    if not has_same_signs or not np.array_equal(is_ordinary, np.abs(found) < HUGE):
        return Difference(math.inf, "and the original's do not have NaN or infinity in the same places")
    errors = np.abs(found[is_ordinary] - expected[is_ordinary])
    if has_steps:
        errors = np.maximum(errors - STEPS, 0.0)
        # The zero point is not known here, and the median stands in for it.
        expected = expected - np.median(expected)
    size = max(float(np.linalg.norm(expected[is_ordinary])), TINY * math.sqrt(max(errors.size, 1)))
    share = float(np.linalg.norm(errors)) / size
    return Difference(share, f"differs from the original's by {share:.1%}")
