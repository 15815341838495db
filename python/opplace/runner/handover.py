"""Picks the lightest way to hand a plan to its runtimes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from .backends.interface import Backend
from .backends.onnxruntime.layers import layered
from .chain import Chain, SingleStep
from .errors import Error
from .manifest import Manifest

Handover = Literal["original", "layer rules", "pieces", "default partition"]


@dataclass(frozen=True)
class Handed:
    handover: Handover
    chain: Chain
    # Why a lighter hand-over, which was tried, did not follow the plan.
    passed_over: Error | None = None


def hand_over(manifest: Manifest, backends: Mapping[str, Backend]) -> Handed:
    whole = manifest.pieces[0] if len(manifest.pieces) == 1 else manifest.whole
    if manifest.divided_by is not None and whole is not None:
        whole = replace(whole, device=manifest.divided_by)
        backend = backends[whole.device]
        backend.may_fall_back = True
        return Handed("default partition", SingleStep(whole, backend, manifest))
    if len(manifest.pieces) == 1:
        (only,) = manifest.pieces
        return Handed("original", SingleStep(only, backends[only.device], manifest))
    passed_over = None
    try:
        if (handed := _in_one_session(manifest, backends)) is not None:
            return handed
    except Error as error:
        # Pieces may still work, since they hold the plan's rewrites and nothing is fused across them. If they do not,
        # their error says which one is at fault. A new error keeps no traceback, and so no session, alive.
        passed_over = Error(error.kind, error.message)
    chain = Chain(manifest.pieces, backends, manifest.host, manifest.outputs, manifest.residents)
    return Handed("pieces", chain, passed_over)


def _in_one_session(manifest: Manifest, backends: Mapping[str, Backend]) -> Handed | None:
    if manifest.whole is None:
        return None
    if len({backend.key for backend in backends.values()}) == 1:
        return Handed("original", SingleStep(manifest.whole, backends[manifest.whole.device], manifest))
    backend = layered(manifest, backends)
    return None if backend is None else Handed("layer rules", SingleStep(manifest.whole, backend, manifest))
