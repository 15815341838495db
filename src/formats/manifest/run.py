"""Runs the pieces in this folder, and sets their times beside the prediction. `--help` lists the flags.

It needs only numpy and the runtime, because it holds a copy of the package `opplace.runner`.
"""

import importlib
import sys
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path

PACKAGE = "opplace_runner"
# The module whose `main` is run.
ENTRY = "command"
# The text of each of its files.
SOURCES: dict[str, str] = {}
# Splitting writes the sources here.


class Importer(SourceLoader):
    """Imports the package from `SOURCES`."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return spec_from_loader(name, self) if name.partition(".")[0] == PACKAGE else None

    def get_filename(self, name: str) -> str:
        stem = name.replace(".", "/")
        return f"{stem}.py" if f"{stem}.py".removeprefix(f"{PACKAGE}/") in SOURCES else f"{stem}/__init__.py"

    def get_data(self, path: str) -> bytes:
        return SOURCES[path.removeprefix(f"{PACKAGE}/")].encode()


if __name__ == "__main__":
    sys.meta_path.insert(0, Importer())
    importlib.import_module(f"{PACKAGE}.{ENTRY}").main(Path(__file__).parent)
