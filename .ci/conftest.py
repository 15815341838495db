"""What the checks against ../shared have in common."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
sys.path.insert(0, str(SHARED / "judges"))


def opplace(*arguments, statuses=(0,)):
    result = subprocess.run([ROOT / "target/debug/opplace", *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode in statuses, result.stderr
    return result


def place(*arguments):
    return json.loads(opplace("place", *arguments, "--json").stdout)
