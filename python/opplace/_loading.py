"""Loading a plan into its runtimes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from . import _arguments, _settings
from .runner.errors import require

if TYPE_CHECKING:
    from .runner.choices import Named
    from .runner.loaded import Runner


def load(folder: _settings.Path, on: Mapping[str, Named] | None = None) -> Runner:
    """Loads a folder that `tune` or `split` has written, so that `run` takes and gives arrays by name.

    `on` gives the back end of a device or a kind, as in `{"GPU": "cuda", "CPU": "cpu,threads=4"}`. For the others it is
    the cost model's `backend`, and only the host needs none. It fails unless each back end takes all the ops that the
    plan gives it.
    """
    # Every runtime's package brings numpy along, and only running needs it.
    require("numpy", "onnxruntime", "onnxruntime")
    from .runner.choices import choose_backends
    from .runner.loaded import Runner
    from .runner.manifest import read_manifest

    manifest = read_manifest(Path(_arguments.path("folder", folder)).absolute())
    return Runner(manifest, choose_backends(manifest, dict(_arguments.entries("on", on))))
