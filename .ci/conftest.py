"""What the checks against ../shared have in common."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
OPPLACE = ROOT / "target/debug/opplace"
MODELS = SHARED / "models/tflite"
sys.path.insert(0, str(SHARED / "judges"))


def opplace(*arguments, statuses=(0,), text=None):
    result = subprocess.run([OPPLACE, *map(str, arguments)], input=text, capture_output=True, text=True)
    assert result.returncode in statuses, result.stderr
    return result


def place(*arguments):
    return json.loads(opplace("place", *arguments, "--json").stdout)


every_model = pytest.mark.parametrize("model", sorted(MODELS.glob("*.tflite")), ids=lambda path: path.stem)
