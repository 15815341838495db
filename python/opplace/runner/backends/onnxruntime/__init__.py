"""ONNX Runtime, with any of its providers."""

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import reported_as
from ...manifest import Piece
from ..interface import Backend, Choice, Node, Role, Session
from ..strays import checked_strays
from .protobuf import string_constant
from .providers import CPU, OLDEST, WEBGPU, WEBGPU_LOCK, Provider, can_read_back, import_onnxruntime
from .session import OrtSession


class OnnxRuntime(Backend):
    def __init__(self, choice: Choice) -> None:
        super().__init__(choice)
        self.provider = Provider.of(choice)
        self.threads = choice.number("threads") or 0
        self.optimizes = choice.switch("optimize", default=True)
        if self.provider.name == WEBGPU:
            self.exclusive = WEBGPU_LOCK
        if self.provider.name != CPU:
            self._check_accelerator()

    def _check_accelerator(self) -> None:
        """A provider can be installed and still lack its driver or its device, which only a session finds out."""
        if not can_read_back() and not self.may_fall_back:
            raise self.choice.missing(
                f"only ONNX Runtime {OLDEST[0]}.{OLDEST[1]} and later say which ops a provider has taken; "
                "upgrade it, or go without that check with `fallback=on`"
            )
        failure = f"{self.choice.device} cannot run on `{self.choice}`: {self.provider.name} does not start"
        with self.exclusive or nullcontext(), reported_as("unavailable", failure):
            create_session(string_constant(np.array([""])), import_onnxruntime().SessionOptions(), [self.provider])

    @property
    def key(self) -> Hashable:
        options = frozenset(self.provider.options.items())
        return (self.provider.name, self.provider.number, options, self.threads, self.optimizes, self.may_fall_back)

    def settings(self, role: Role) -> Any:
        ort = import_onnxruntime()
        settings = ort.SessionOptions()
        # Each session has threads of its own, for which an accelerator's piece has no work.
        is_idle = self.provider.name != CPU and not role.is_alone and not self.may_fall_back
        settings.intra_op_num_threads = self.threads or int(is_idle)
        if not self.optimizes:
            settings.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if not role.is_alone:
            # A finished piece's threads would go on spinning, and take cores from the next.
            settings.add_session_config_entry("session.force_spinning_stop", "1")
        return settings

    def open(self, piece: Piece, role: Role) -> Session:
        with reported_as("backend", f"{piece.path}: ONNX Runtime cannot load it on `{self.choice}`"):
            inner = create_session(str(piece.path), self.settings(role), [self.provider])
            session = OrtSession(inner, piece, role)
            if self.provider.name == CPU:
                return session
            session.hides_copies = not session.uses_device_memory
            if not can_read_back():
                return session
            nodes = assignment(inner)
        on_cpu = [node for node, provider in nodes if provider == CPU]
        taken = [node for node, provider in nodes if provider != CPU]
        session.strays = checked_strays(self, piece, on_cpu, taken)
        return session

    def profile(self, piece: Piece, inputs: Sequence[Any], runs: int, folder: Path) -> Path:
        role = Role(is_alone=True, leaving=frozenset(piece.outputs))
        settings = self.settings(role)
        settings.enable_profiling = True
        settings.profile_file_prefix = str(folder / "profile")
        inner = create_session(str(piece.path), settings, [self.provider])
        session = OrtSession(inner, piece, role)
        for _ in range(runs):
            session.run(inputs)
        return Path(inner.end_profiling())


def create_session(model: str | bytes, settings: Any, providers: Sequence[Provider]) -> Any:
    """`providers` must all be plugins or all be built in, but for the CPU's, which every session has."""
    accelerators = [provider for provider in providers if provider.name != CPU]
    if accelerators:
        settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        # It would warn of each node that it keeps on the CPU, which is checked here instead.
        settings.log_severity_level = 3
    named = []
    for provider in accelerators or providers:
        if provider.plugin_device is None:
            named.extend(provider.chain())
        else:
            settings.add_provider_for_devices([provider.plugin_device], provider.options)
    # Left to itself, it falls back to the CPU whenever a provider fails.
    session = import_onnxruntime().InferenceSession(model, settings, providers=named or None, enable_fallback=0)
    session.disable_fallback()
    for provider in accelerators:
        if provider.name not in session.get_providers():
            raise RuntimeError("its driver, a library or its device is missing")
    return session


def assignment(session: Any) -> list[tuple[Node, str]]:
    """Each node with the name of its provider, as they are after the optimisations that come before partitioning."""
    nodes: list[tuple[Node, str]] = []
    for subgraph in session.get_provider_graph_assignment_info():
        nodes.extend((Node(node.name, node.op_type), subgraph.ep_name) for node in subgraph.get_nodes())
    return nodes
