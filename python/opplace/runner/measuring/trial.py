"""One way to run a model, which is loaded once and then timed whenever it has its turn."""

import os
import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

from ..backends import backend_for
from ..backends.interface import Backend, Role
from ..backends.strays import Origins
from ..chain import Chain
from ..choices import choose_backends, parse_choice
from ..errors import Error, reported_as
from ..handover import hand_over
from ..manifest import Manifest, Piece, read_manifest
from ..timing import TimedChain, timed
from .outputs import difference, plain, shows_nothing
from .samples import inputs_at

# A turn ends once this process has been idle for the first of these, or else after the second. They are seconds.
IDLE = 0.002
MOST_SPINNING = 0.3
# A run that takes longer than this, in microseconds, gains too little from another one before it.
WORTH_WARMING = 300_000


class Trial:
    """Its public methods are requests. Times are microseconds, and there is one for each size of input."""

    _manifest: Manifest
    _inputs: list[dict[str, Any]]
    _chain: Chain

    def __init__(self) -> None:
        self._latest_time = 0.0
        # For each size, the times of each piece.
        self._piece_times: list[list[list[float]]] = []

    def take_inputs(self, folder: str, path: str | None, sizes: Sequence[Mapping[str, Sequence[int]]]) -> None:
        self._manifest = read_manifest(Path(folder))
        self._inputs = [inputs_at(self._manifest, path, each) for each in sizes]

    def _backend(self, device: str, named: str) -> Backend:
        return backend_for(parse_choice(device, named), self._manifest.probe.suffix)

    def load(self, device: str | None, backend: str | None) -> list[str]:
        """Loads the folder's plan, or else hands the whole model to one back end. Gives the ops that it leaves out."""
        manifest = self._manifest
        if device is None or backend is None:
            backends = choose_backends(manifest, {})
        else:
            manifest = replace(manifest, divided_by=device)
            backends = {device: self._backend(device, backend)}
        self._chain = hand_over(manifest, backends).chain
        return [op for step in self._chain.steps for op in _strays(step.piece, step.session.strays)]

    def load_pieces(self, host: str, device: str, backend: str, wanted: Sequence[int]) -> list[int]:
        """Gives some pieces to a back end, and the rest to that of the host. Says which of them it has refused."""
        manifest = self._manifest
        # The device may be the host, and its pieces still count as another's.
        other = f"{device} "
        backends = {manifest.host: self._backend(manifest.host, host), other: self._backend(device, backend)}
        backends[other].may_fall_back = True
        pieces = list(manifest.pieces)
        for position in wanted:
            pieces[position] = replace(pieces[position], device=other)
        try:
            self._chain = TimedChain(pieces, backends, manifest.host, manifest.outputs)
        except Error:
            refused = [position for position in wanted if not _can_open(backends[other], pieces[position])]
            if not refused:
                raise
            return refused
        self._piece_times = [[[] for _ in pieces] for _ in self._inputs]
        return []

    def check(self, reference: str, tolerance: float, is_quantized: bool, may_be_random: bool) -> float | None:
        """By what share the outputs differ from those in a file, which the first to be checked writes.

        It fails if that is over the tolerance, and gives `None` if those of that first one are random or all NaN.
        """
        outputs = [self._outputs(inputs) for inputs in self._inputs]
        path = Path(reference)
        if not path.exists():
            is_random = may_be_random and difference(outputs[0], self._outputs(self._inputs[0])).share > 0
            partial = path.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(None if is_random or shows_nothing(outputs) else outputs))
            partial.replace(path)
        expected = pickle.loads(path.read_bytes())
        if expected is None:
            return None
        worst = max(difference(*pair, is_quantized) for pair in zip(expected, outputs, strict=True))
        if worst.share > tolerance:
            raise Error("illegal", f"it computes something else: {worst.words}")
        return worst.share

    def _outputs(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        times: list[float] = []
        outputs = timed(times, self._chain.run, inputs)
        self._latest_time = times[0]
        return {name: plain(value) for name, value in outputs.items()}

    def run(self, seconds: float) -> list[float]:
        """One turn: for each size, the median of the runs that fit into its share of so many seconds."""
        medians = []
        for size, inputs in enumerate(self._inputs):
            # Others have had the caches and the cores since the last turn.
            if self._latest_time < WORTH_WARMING:
                self._chain.run(inputs)
            times = self._repeat(self._chain.run, inputs, seconds / len(self._inputs))
            if isinstance(self._chain, TimedChain):
                for own, step in zip(self._piece_times[size], self._chain.steps, strict=True):
                    own.extend(self._chain.piece_times[id(step)][-len(times) :])
            medians.append(median(times))
        self._latest_time = medians[-1]
        _let_threads_settle()
        return medians

    @staticmethod
    def _repeat(action: Callable[[Any], Any], inputs: Mapping[str, Any], seconds: float) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while not times or time.perf_counter() + times[-1] / 1e6 < end:
            timed(times, action, inputs)
        return times

    def piece_times(self) -> list[list[float]]:
        """Lower quartiles, like the times of whole runs that they are set against."""
        return [[sorted(times)[len(times) // 4] for times in pieces] for pieces in self._piece_times]

    def profile(self, device: str, backend: str, size: int, runs: int, folder: str) -> str | None:
        """Gives the path of a profile of the whole model, if its runtime makes any."""
        # Otherwise a node's time is only that of starting its kernel.
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
        (piece,) = self._manifest.pieces
        chosen = self._backend(device, backend)
        inputs = [self._inputs[size][name] for name in piece.inputs]
        with reported_as("backend", f"`{backend}` cannot run it"):
            path = chosen.profile(piece, inputs, runs, Path(folder))
        return None if path is None else str(path)


def _strays(piece: Piece, nodes: Sequence[Any]) -> list[str]:
    return Origins(piece, nodes).ops_of(nodes)


def _can_open(backend: Backend, piece: Piece) -> bool:
    try:
        backend.open(piece, Role(is_alone=False, leaving=frozenset(piece.outputs)))
    except Error:
        return False
    return True


def _let_threads_settle() -> None:
    """A runtime's threads spin for a while after a run, which would slow whoever has the next turn."""
    end = time.perf_counter() + MOST_SPINNING
    while time.perf_counter() < end:
        used = time.process_time()
        time.sleep(IDLE)
        if time.process_time() - used < IDLE / 4:
            return
