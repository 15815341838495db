"""Runs pieces in order, and hands each tensor from the one that gives it to those that read it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from .backends.interface import Backend, DeviceTensor, Role, Session
from .errors import Error, reported_as
from .manifest import Manifest, Piece

# Stands for the caller among the readers of a tensor.
CALLER = "<caller>"
# Stands for the device of a device tensor that the caller gives, or that a whole model gives in the host's name.
UNKNOWN = "<unknown>"


@dataclass
class Step:
    piece: Piece
    backend: Backend
    role: Role
    session: Session
    # The tensors that nothing needs after it.
    last_uses: set[str]


@dataclass(frozen=True)
class Hop:
    """A copy of a tensor to or from the host."""

    tensor: str
    source: str
    target: str


class Chain:
    """A tensor stays on the device that gives it. It goes to each other device once, by way of the host."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        backends: Mapping[str, Backend],
        host: str,
        outputs: Sequence[str],
        residents: frozenset[str] = frozenset(),
        is_alone: bool = False,
    ) -> None:
        self.host = host
        self._outputs = outputs
        self._residents = residents
        self._exclusive = next((each.exclusive for each in backends.values() if each.exclusive), nullcontext())
        self.steps: list[Step] = []
        # The devices that read each tensor, and the place of the last piece to use it.
        readers: dict[str, set[str]] = defaultdict(set)
        last_use = {}
        for position, piece in enumerate(pieces):
            for name in piece.inputs:
                readers[name].add(piece.device)
            last_use.update(dict.fromkeys(piece.inputs + piece.outputs, position))
        for name in outputs:
            last_use[name] = len(pieces)
            if name not in residents:
                readers[name].add(CALLER)
        for position, piece in enumerate(pieces):
            role = Role(is_alone, frozenset(name for name in piece.outputs if readers[name] - {piece.device}))
            last_uses = {name for name in piece.inputs + piece.outputs if last_use[name] == position}
            backend = backends[piece.device]
            with self._exclusive:
                self.steps.append(Step(piece, backend, role, backend.open(piece, role), last_uses))

    def reset(self) -> None:
        """Loads again each piece that has state. No runtime has a call that clears all kinds of it."""
        for step in self.steps:
            if step.piece.is_stateful:
                with self._exclusive:
                    step.session = step.backend.open(step.piece, step.role)

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        with self._exclusive:
            return self._run(inputs)

    def _run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        # Each tensor's copies by device, with the one that it was given in first.
        held = {
            name: {UNKNOWN if isinstance(value, DeviceTensor) else self.host: value} for name, value in inputs.items()
        }
        for step in self.steps:
            piece = step.piece
            try:
                results = self._run_step(step, [self._fetch(name, held[name], step) for name in piece.inputs])
            except Error:
                raise
            except Exception as cause:
                raise _failure(step, cause) from cause
            for name, value in zip(piece.outputs, results, strict=True):
                is_on_device = piece.device == self.host and isinstance(value, DeviceTensor)
                held[name] = {UNKNOWN if is_on_device else piece.device: value}
            for name in step.last_uses:
                del held[name]
        outputs = {}
        for name in self._outputs:
            copies = held[name]
            outputs[name] = next(iter(copies.values())) if name in self._residents else self._on_host(name, copies)
        return outputs

    def _fetch(self, name: str, copies: dict[str, Any], step: Step) -> Any:
        device = step.piece.device
        if device in copies:
            return copies[device]
        if UNKNOWN in copies and step.session.can_read(copies[UNKNOWN]):
            return copies[UNKNOWN]
        value = self._on_host(name, copies)
        if device != self.host:
            copies[device] = self._send(Hop(name, self.host, device), value, step.session)
        return copies[device]

    def _on_host(self, name: str, copies: dict[str, Any]) -> Any:
        if self.host not in copies:
            source, value = next(iter(copies.items()))
            copies[self.host] = self._receive(Hop(name, source, self.host), value)
        return copies[self.host]

    # Timing overrides these three.

    def _run_step(self, step: Step, inputs: Sequence[Any]) -> Sequence[Any]:
        return step.session.run(inputs)

    def _send(self, hop: Hop, value: Any, session: Session) -> Any:
        return session.send(hop.tensor, value)

    def _receive(self, hop: Hop, value: Any) -> Any:
        if not isinstance(value, DeviceTensor):
            return value
        with reported_as("backend", f"cannot copy `{hop.tensor}` to the host"):
            return value.to_host()


class SingleStep(Chain):
    """The whole model as one piece. Where it can, it skips the bookkeeping, which a model of 200 us would notice."""

    def __init__(self, piece: Piece, backend: Backend, manifest: Manifest) -> None:
        backends = {piece.device: backend}
        super().__init__([piece], backends, manifest.host, manifest.outputs, manifest.residents, is_alone=True)
        gives_all = tuple(piece.outputs) == tuple(manifest.outputs)
        self._is_direct = gives_all and not manifest.residents and backend.exclusive is None

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        step = self.steps[0]
        values = [inputs[name] for name in step.piece.inputs]
        if not self._is_direct or any(type(value) is not np.ndarray for value in values):
            return super().run(inputs)
        try:
            results = step.session.run(values)
        except Error:
            raise
        except Exception as cause:
            raise _failure(step, cause) from cause
        outputs = {}
        for name, value in zip(self._outputs, results, strict=True):
            is_on_host = type(value) is np.ndarray
            outputs[name] = value if is_on_host else self._receive(Hop(name, step.piece.device, self.host), value)
        return outputs


def _failure(step: Step, cause: Exception) -> Error:
    return Error("backend", f"{step.piece.path}: `{step.backend.choice}` cannot run it: {cause}")
