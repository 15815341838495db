"""Fuzzes the readers, starting from the project's own samples and from the files of ../shared.

    fuzz.py SECONDS [READER...]

It needs cargo-fuzz and the judges' environment. What it finds is left in .ci/fuzz/artifacts/READER/.
"""

import os
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import gguf_models
from conftest import ROOT, SHARED
from onnx.backend.test.case import node as node_cases

FUZZ = ROOT / ".ci/fuzz"
LARGEST = 12_000


def files(*patterns):
    return [path.read_bytes() for pattern in patterns for root in (ROOT, SHARED) for path in root.glob(pattern)]


def parts(*patterns):
    texts = [re.sub(rb"(?m)^\s*//(?! -----).*\n", b"", text) for text in files(*patterns)]
    return [part for text in texts for part in text.split(b"// -----")]


def passes():
    yield from files("cases/tensorflow/*/*.in.mlir")
    for path in [*ROOT.glob("tests/mlir/**/*.mlir"), *SHARED.glob("cases/tac/**/*.mlir")]:
        for line in re.findall(rb"RUN:[^|]*", path.read_bytes()):
            names = b",".join(re.findall(rb" -((?:tf|xla|prepare)[\w-]+)", line))
            yield from (b"// pipeline: " + names + b"\n" + part for part in parts(f"**/{path.name}") if names)


def gguf():
    """The headers of each build, cut down to their first layers."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in gguf_models.MODELS]
        for path in paths:
            gguf_models.write(path.name, path, layer_count=4, has_data=False)
        return [path.read_bytes() for path in paths]


def onnx():
    with warnings.catch_warnings(action="ignore"):
        models = [case.model for case in node_cases.collect_testcases(None)]
    return [model.SerializeToString() for model in models] + files("models/onnx/*")


def profile():
    heads = [b"".join(text.splitlines(keepends=True)[:12]) for text in files("models/profiles/*.t[xs][tv]")]
    return heads + files("tests/seeds/profile/*")


def topology():
    names = [line.split(b"\t")[0] for line in b"".join(files("cases/tensorflow/*.tsv")).splitlines()]
    two_cores = bytes([10, 4, 2, 1, 1, 1, 16, 1, 24, 2, 34, 8, 0, 0, 0, 0, 1, 0, 0, 0])
    return [two_cores, *names, *files("tests/mlir/passes/*.textproto")]


SEEDS = {
    "mlir": lambda: parts("tests/mlir/**/*.mlir", "scenarios/*.mlir", "models/mlir/*", "cases/**/*.mlir"),
    "passes": passes,
    "tflite": lambda: files("models/tflite/*"),
    "onnx": onnx,
    "gguf": gguf,
    "folder": lambda: files("tests/seeds/folder/*"),
    "scenario": lambda: files("scenarios/*.yaml", "tests/seeds/scenario/*"),
    "formula": lambda: files("tests/seeds/formula/*"),
    "units": lambda: files("tests/seeds/units/*"),
    "profile": profile,
    "topology": topology,
}


def main():
    seconds, *readers = sys.argv[1:]
    for reader in readers or SEEDS:
        corpus, found = FUZZ / "corpus" / reader, FUZZ / "artifacts" / reader
        found.mkdir(parents=True, exist_ok=True)
        if not corpus.exists():
            corpus.mkdir(parents=True)
            for number, seed in enumerate(seed for seed in SEEDS[reader]() if len(seed) <= LARGEST):
                (corpus / f"seed{number}").write_bytes(seed)
        # Forking lets a run go on after a find, so that one run shows every kind of fault.
        flags = f"-max_total_time={seconds} -timeout=10 -max_len={LARGEST} -fork=1 -ignore_crashes=1".split()
        build = ["-s", "none", "--codegen-units", "16"]
        command = ["cargo", "fuzz", "run", "--fuzz-dir", FUZZ, *build, "readers", corpus, "--", *flags]
        command.append(f"-artifact_prefix={found}/")
        subprocess.run(command, cwd=ROOT, env={**os.environ, "READER": reader, "RAYON_NUM_THREADS": "1"}, check=False)


if __name__ == "__main__":
    main()
