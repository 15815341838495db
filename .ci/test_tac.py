"""`opt` against TAC's own tests, and MLIR text against LiteRT's parser and printer."""

import os
import re
import subprocess

import numpy as np
import pytest
import tfl_judge
from conftest import OPPLACE, ROOT, SHARED, opplace, place

TFL_FILES = [path for path in sorted((SHARED / "models/mlir").glob("*.mlir")) if '"tfl.' in path.read_text()]
every_file = pytest.mark.parametrize("path", TFL_FILES, ids=lambda path: path.stem)


def run_lines(folder):
    environment = {**os.environ, "PATH": f"{OPPLACE.parent}:{os.environ['PATH']}"}
    command = ["bash", SHARED / "judges/tac_cases.sh", OPPLACE, folder]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout
    return result.stdout


def litert_text(text, generic=False):
    with tfl_judge.context() as context:
        return tfl_judge.load(text, context).operation.get_asm(print_generic_op_form=generic).strip()


def test_tacs_own_cases():
    assert run_lines(SHARED / "cases/tac") == "15 passed, 0 failed\n"


def test_our_rewrite_cases_pass_a_real_filecheck():
    assert run_lines(ROOT / "tests/mlir/rewrites") == "11 passed, 0 failed\n"


@every_file
@pytest.mark.parametrize("cost_model", ["phone", "coral", "tac"])
def test_file_is_placed(path, cost_model, tmp_path):
    placed = tmp_path / "placed.mlir"
    ours = place(path, "-c", cost_model, "-o", placed)
    assert ours["lower_bound"] >= 0.999 * ours["cost"]
    opplace("verify", placed, "-c", cost_model, "--original", path)
    assert "func_0_" in litert_text(placed.read_text())


@every_file
@pytest.mark.parametrize("generic", [False, True])
def test_file_prints_as_litert_prints_it_and_stays_so(path, generic):
    flag = f"-mlir-print-op-generic={generic}"
    printed = opplace("opt", flag, path).stdout
    assert opplace("opt", flag, text=printed).stdout == printed
    theirs = litert_text(path.read_text(), generic)
    # LiteRT calls the results of a top-k `%values` and `%indices`, where we number them.
    ours = litert_text(printed) if "%values" in theirs else printed.strip()
    assert ours.splitlines() == theirs.splitlines()


@pytest.mark.parametrize(("kind", "bits"), [("f16", 16), ("bf16", 16), ("f32", 32), ("f64", 64)])
def test_floats_print_as_mlir_prints_them(kind, bits):
    rng = np.random.default_rng(0)
    patterns = [f"0x{int(word) >> (64 - bits):X}" for word in rng.integers(0, 2**64, 3000, dtype=np.uint64)]
    typed = [f"{rng.integers(1, 10 ** rng.integers(1, 8))}.0e{rng.integers(-9, -2)}" for _ in range(3000)]
    text = f"module attributes {{test.all = [{', '.join(f'{each} : {kind}' for each in patterns + typed)}]}} {{}}"
    ours, theirs = opplace("opt", text=text).stdout, litert_text(text)
    assert re.split(r",\s+", ours.strip()) == re.split(r",\s+", theirs)
