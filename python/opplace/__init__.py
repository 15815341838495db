"""Decides which ops of an ML graph run on which device, and runs the plan.

    import opplace

    plan = opplace.place("model.onnx", cost_model="server", dims={"batch": 1})
    opplace.tune("model.onnx", "tuned", inputs={"x": x})
    outputs = opplace.load("tuned").run({"x": x})

Every fault is an `opplace.Error`. Times are microseconds, but for `time_limit` and `budget`, which are seconds.
"""

from typing import TYPE_CHECKING, Any

from ._calls import annotate, built_in_cost_model, calibrate, compare, explain, place, split, verify
from ._loading import load
from ._native import VERSION
from ._results import Calibration, Comparison, Explanation, Pieces, Plan, Verdict
from ._tuning import Tuning, tune
from .rows import Table
from .runner.errors import Error

if TYPE_CHECKING:
    from .runner.loaded import Runner

__version__ = VERSION
__all__ = [
    "Calibration",
    "Comparison",
    "Error",
    "Explanation",
    "Pieces",
    "Plan",
    "Runner",
    "Table",
    "Tuning",
    "Verdict",
    "annotate",
    "built_in_cost_model",
    "calibrate",
    "compare",
    "explain",
    "load",
    "place",
    "split",
    "tune",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """`Runner` needs numpy, and placing does not."""
        if name != "Runner":
            raise AttributeError(f"module 'opplace' has no attribute {name!r}")
        from .runner.loaded import Runner

        return Runner
