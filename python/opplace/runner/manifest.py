"""Reads `manifest.json`, which says how the pieces in a folder fit together."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import Error, reported_as

FORMAT = 1


@dataclass(frozen=True)
class Part:
    """Some bytes of a file."""

    path: Path
    offset: int
    length: int


@dataclass(frozen=True)
class Piece:
    """A model that one back end runs."""

    path: Path
    device: str
    # In the file's own order.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    # The names of the ops that were placed in it.
    ops: tuple[str, ...] = ()
    # Those of the ops that only unpack weights or work out shapes, which may run anywhere. Older manifests lack them.
    folded: frozenset[str] | None = None
    # Whether one run can change what the next gives.
    is_stateful: bool = True
    cost: float = 0.0
    # If there are any, the model is these bytes, and `path` only names it.
    parts: tuple[Part, ...] = ()

    def contents(self) -> bytes:
        if not self.parts:
            return self.path.read_bytes()
        chunks = []
        for part in self.parts:
            with part.path.open("rb") as file:
                file.seek(part.offset)
                chunks.append(file.read(part.length))
        return b"".join(chunks)


@dataclass(frozen=True)
class InputType:
    # As NumPy or ml_dtypes spells it.
    element: str
    # The one that the plan was made for.
    shape: tuple[int, ...] | None


@dataclass(frozen=True)
class Cut:
    """A tensor that goes from one piece to another, with the ops that make and read it."""

    tensor: str
    ops: tuple[str, ...]


@dataclass(frozen=True)
class Manifest:
    path: Path
    host: str
    inputs: dict[str, InputType]
    outputs: tuple[str, ...]
    # The outputs that a pin keeps on their device.
    residents: frozenset[str]
    pieces: tuple[Piece, ...]
    # All the pieces as one model, if the folder has that. Its device is that of the first.
    whole: Piece | None
    # `None` if the whole model has no annotations by which a runtime could follow the plan.
    cuts: tuple[Cut, ...] | None
    # What the cost model says runs each of its devices. Older manifests lack it.
    backends: dict[str, str | None] | None
    # The device whose back end gets the whole model, and leaves to the CPU what it will.
    divided_by: str | None
    probe: Path
    cost: float
    assume: list[list[str]]

    @property
    def devices(self) -> list[str]:
        """Those that have a piece."""
        return list(dict.fromkeys(piece.device for piece in self.pieces))


def read_manifest(folder: Path) -> Manifest:
    path = folder / "manifest.json"
    with reported_as("bad_input", f"{path}: cannot read the manifest that `split` writes"):
        data = json.loads(path.read_bytes())
        try:
            if data["format"] != FORMAT:
                raise ValueError(f"this version of opplace reads format {FORMAT}")
            manifest = _manifest(path, data)
        except KeyError as key:
            raise ValueError(f"it lacks the key {key}") from None
    _check_order(manifest)
    return manifest


def _manifest(path: Path, data: Any) -> Manifest:
    pieces = tuple(_piece(path.parent, entry) for entry in data["pieces"])
    inputs = {}
    for name, entry in zip(data["inputs"], data["input_types"], strict=True):
        inputs[name] = InputType(entry["type"], None if entry["shape"] is None else tuple(entry["shape"]))
    cuts = data.get("onnxruntime", {}).get("cuts")
    whole = _whole(path.parent, data, pieces)
    return Manifest(
        path=path,
        host=data["host"],
        inputs=inputs,
        outputs=tuple(data["outputs"]),
        residents=frozenset(data.get("residents", ())),
        pieces=pieces,
        whole=whole,
        cuts=None if cuts is None else tuple(Cut(cut["tensor"], tuple(cut["ops"])) for cut in cuts),
        backends=dict(data["backends"]) if "backends" in data else None,
        divided_by=data.get("divided_by") if whole or len(pieces) == 1 else None,
        probe=_file(path.parent, data["probe"]),
        cost=float(data["cost"]),
        assume=data["assume"],
    )


def _file(folder: Path, name: str) -> Path:
    if Path(name).name != name:
        raise ValueError(f"`{name}` is not in its folder")
    return folder / name


def _piece(folder: Path, entry: Any) -> Piece:
    path = _file(folder, entry["file"])
    if not path.is_file():
        raise Error("bad_input", f"{path}: the manifest lists this piece, but there is no such file")
    return Piece(
        path=path,
        device=entry["device"].strip(),
        inputs=tuple(entry["inputs"]),
        outputs=tuple(entry["outputs"]),
        ops=tuple(entry["ops"]),
        folded=frozenset(entry["folded"]) if "folded" in entry else None,
        is_stateful=entry.get("stateful", True),
        cost=float(entry["cost"]),
    )


def _whole(folder: Path, data: Any, pieces: tuple[Piece, ...]) -> Piece | None:
    parts: tuple[Part, ...] = ()
    if "onnxruntime" in data:
        path = _file(folder, data["onnxruntime"]["file"])
    elif "litert" in data:
        path = folder / "original.tflite"
        parts = tuple(Part(_file(folder, name), offset, length) for name, offset, length in data["litert"]["parts"])
    else:
        return None
    if not pieces:
        return None
    folded = [piece.folded for piece in pieces if piece.folded is not None]
    return Piece(
        path=path,
        device=pieces[0].device,
        inputs=tuple(data["inputs"]),
        outputs=tuple(data["outputs"]),
        ops=tuple(op for piece in pieces for op in piece.ops),
        folded=frozenset().union(*folded) if folded else None,
        is_stateful=any(piece.is_stateful for piece in pieces),
        parts=parts,
    )


def _check_order(manifest: Manifest) -> None:
    made = set(manifest.inputs)

    def check(names: tuple[str, ...], reader: str) -> None:
        for name in names:
            if name not in made:
                raise Error("bad_input", f"{manifest.path}: {reader} needs `{name}`, which no earlier piece gives")

    for piece in manifest.pieces:
        check(piece.inputs, piece.path.name)
        made.update(piece.outputs)
    check(manifest.outputs, "the caller")
