"""What every back end provides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..elements import Array
from ..errors import Error, one_of
from ..manifest import Piece


@dataclass(frozen=True)
class Choice:
    """A back end's name and options, as a user or a cost model gives them for one device."""

    device: str
    name: str
    options: Mapping[str, str]

    @property
    def instance(self) -> int | None:
        """The device's number, if its kind has several instances."""
        number = self.device.partition(":")[2]
        return int(number) if number.isdecimal() else None

    def __str__(self) -> str:
        return ",".join([self.name, *(f"{key}={value}" for key, value in self.options.items())])

    def error(self, message: str) -> Error:
        return Error("bad_input", f"{self.device} cannot run on `{self}`: {message}")

    def missing(self, message: str) -> Error:
        return Error("unavailable", f"{self.device} cannot run on `{self}`: {message}")

    def number(self, key: str) -> int | None:
        text = self.options.get(key)
        if text is not None and not text.isdecimal():
            raise self.error(f"`{key}` must be a whole number")
        return None if text is None else int(text)

    def switch(self, key: str, default: bool) -> bool:
        text = self.options.get(key, str(default)).lower()
        if text not in ("on", "off", "true", "false"):
            raise self.error(f"`{key}` must be `on` or `off`")
        return text in ("on", "true")

    def options_besides(self, *keys: str) -> dict[str, str]:
        """Those that are for the provider, the delegate or the device itself."""
        return {key: value for key, value in self.options.items() if key not in keys}

    def check_keys(self, *keys: str) -> None:
        for key in self.options_besides(*keys):
            raise self.error(f"unknown option `{key}`; {one_of(key, keys)}")


@dataclass(frozen=True)
class Node:
    """An op as a runtime lists it, which may be one that the runtime has made."""

    name: str
    kind: str

    def __str__(self) -> str:
        return f"{self.name} ({self.kind})" if self.name else self.kind


@dataclass(frozen=True)
class Role:
    """How a piece stands among the others."""

    # Whether it is all that runs. It then has the cores to itself, and leaves copying to its runtime.
    is_alone: bool
    # The outputs that the caller or another device needs.
    leaving: frozenset[str]


class DeviceTensor(ABC):
    """A tensor in an accelerator's memory. `numpy.asarray` copies it to the host."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def to_host(self) -> Array: ...

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.to_host(), dtype)


class Session(ABC):
    """A piece that a back end has loaded."""

    # Whether it copies tensors to and from its device within `run`, where that cannot be timed apart.
    hides_copies = False
    # The nodes that it runs on the CPU, though the plan has their ops on an accelerator.
    strays: Sequence[Node] = ()

    @abstractmethod
    def run(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Both lists are in the piece's order, and hold arrays or device tensors. Any thread may call it."""

    def send(self, name: str, value: Any) -> Any:
        """Copies an input from the host to where this session reads it."""
        return value

    def can_read(self, tensor: DeviceTensor) -> bool:
        return False


class Backend(ABC):
    """A runtime with its settings for one device. Making one fails if this machine lacks either."""

    # A lock, if the runtime can serve only one thread at a time, whichever sessions they use.
    exclusive: AbstractContextManager[Any] | None = None

    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self.may_fall_back = choice.switch("fallback", default=False)

    @property
    @abstractmethod
    def key(self) -> Hashable:
        """Equal for two back ends that run a model in the same way."""

    @abstractmethod
    def open(self, piece: Piece, role: Role) -> Session:
        """Loads a piece, and fails unless the back end has taken its ops."""

    def profile(self, piece: Piece, inputs: Sequence[Any], runs: int, folder: Path) -> Path | None:
        """Writes the time of each kernel into a folder, in the form of ONNX Runtime's profiles, if the runtime can."""
        return None
