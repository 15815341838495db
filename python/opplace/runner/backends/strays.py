"""Tells from a runtime's list of nodes whether it has left to the CPU any that the plan has elsewhere."""

import re
from collections.abc import Sequence

from ..errors import Error, listed
from ..manifest import Piece
from .interface import Backend, Node

# A runtime adds nodes of these kinds as it changes layouts.
LAYOUT = {"Shape", "Squeeze", "Transpose", "Unsqueeze"}
# Where it spells an op out as several, and asks for a shape to do so, it works on that shape with these.
SHAPE_ARITHMETIC = {
    "Add",
    "Cast",
    "Concat",
    "Div",
    "Gather",
    "Mul",
    "Range",
    "Reshape",
    "Size",
    "Slice",
    "Split",
    "Sub",
}


class Strayed(Error):
    """A back end has left ops to the CPU."""

    def __init__(self, message: str, ops: Sequence[str]) -> None:
        super().__init__("backend", message)
        self.ops = ops

    def __reduce__(self) -> tuple[type[Error], tuple[str, str]]:
        return Error, (self.kind, self.message)


class Origins:
    """Leads a runtime's nodes back to a piece's ops."""

    def __init__(self, piece: Piece, nodes: Sequence[Node]) -> None:
        self._placed = set(piece.ops)
        self._folded = piece.folded
        known = self._placed | (piece.folded or set())
        asks_for_shapes = any(node.kind == "Shape" and node.name not in known for node in nodes)
        self._helping_kinds = LAYOUT | SHAPE_ARITHMETIC if asks_for_shapes else LAYOUT

    def op_of(self, node: Node) -> str | None:
        """The placed op that a node is or comes from. A fused one is mostly named after a part, as `NAME/Fusion`."""
        if node.name in (self._folded or ()):
            return None
        ends = [len(node.name), *reversed([found.start() for found in re.finditer("[/_]", node.name)])]
        return next((node.name[:end] for end in ends if node.name[:end] in self._placed), None)

    def ops_of(self, nodes: Sequence[Node]) -> list[str]:
        return [op for op in map(self.op_of, nodes) if op is not None]

    def may_run_anywhere(self, node: Node) -> bool:
        """Whether it only unpacks weights, or serves shapes or layouts."""
        if self._folded is None:
            # An older manifest does not say, so any op that it does not list may.
            return node.name not in self._placed
        return node.name in self._folded or (self.op_of(node) is None and node.kind in self._helping_kinds)


def checked_strays(backend: Backend, piece: Piece, on_cpu: Sequence[Node], taken: Sequence[Node]) -> list[Node]:
    """Those of the nodes on the CPU that the plan has elsewhere. It fails for any, unless the user allows them."""
    choice = backend.choice
    start = f"{piece.path}: `{choice}`, the back end of {choice.device},"
    if on_cpu and not taken:
        raise Strayed(f"{start} takes none of this piece's ops: {listed(map(str, on_cpu))}", piece.ops)
    origins = Origins(piece, [*on_cpu, *taken])
    strays = [node for node in on_cpu if not origins.may_run_anywhere(node)]
    if strays and not backend.may_fall_back:
        raise Strayed(
            f"{start} leaves these ops to the CPU: {listed(map(str, strays))}\n"
            f"help: in the cost model, mark them `supported: false` for {choice.device}, or else the quantized or "
            f"composite ops that they are part of, and split again; `{choice},fallback=on` lets the CPU run them",
            origins.ops_of(strays),
        )
    return strays
