"""A plan that has been loaded into its runtimes."""

from collections.abc import Mapping
from typing import Any

from .backends.interface import Backend
from .errors import Error, reported_as
from .handover import Handover, hand_over
from .inputs import blamed, checked_inputs
from .manifest import Manifest

WARM_UP_RUNS = 3


class Runner:
    """What `opplace.load` gives. Several threads may call `run` at once."""

    def __init__(self, manifest: Manifest, backends: Mapping[str, Backend]) -> None:
        self._manifest = manifest
        self._written = self._manifest_time()
        handed = hand_over(manifest, backends)
        self._chain = handed.chain
        self.handover: Handover = handed.handover
        """How the runtimes got the plan: `original`, `layer rules`, `pieces` or `default partition`."""
        self.passed_over: Error | None = handed.passed_over
        """Why the whole model in one session did not follow the plan, if that was tried in vain."""
        self.backends: dict[str, str] = {device: str(backend.choice) for device, backend in backends.items()}
        """What runs each device that has any op."""
        self.inputs: tuple[str, ...] = tuple(manifest.inputs)
        self.outputs: tuple[str, ...] = manifest.outputs
        self.cost: float = manifest.cost
        """The predicted microseconds of one run."""

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Takes and gives arrays by name. An output that a pin keeps on a device stays there, and can be an input."""
        arrays = checked_inputs(self._manifest, inputs)
        try:
            return self._chain.run(arrays)
        except Error as error:
            raise blamed(self._manifest, arrays, error) from error.__cause__

    def warm_up(self, inputs: Mapping[str, Any], runs: int = WARM_UP_RUNS) -> None:
        """Lets the runtimes compile and allocate now. It ends with `reset`, which undoes that for pieces with state."""
        for _ in range(runs):
            self.run(inputs)
        self.reset()

    def reset(self) -> None:
        """Puts variables, recurrent state and seeded generators back as they were after loading."""
        is_stateful = any(step.piece.is_stateful for step in self._chain.steps)
        if is_stateful and self._manifest_time() != self._written:
            raise Error("bad_input", f"{self._manifest.path}: this is of a later split; load the folder again")
        self._chain.reset()

    def _manifest_time(self) -> int:
        with reported_as("bad_input", f"{self._manifest.path}: cannot read it"):
            return self._manifest.path.stat().st_mtime_ns

    def __repr__(self) -> str:
        backends = ", ".join(f"{device} on {backend}" for device, backend in self.backends.items())
        return f"<opplace.Runner of {self._manifest.path.parent}: {backends}, as {self.handover}>"
