"""Times the whole `opplace place MODEL -c server` process beside ONNX Runtime opening a session on the same file.

cargo build --release
pip install onnxruntime
python benches/versus_onnxruntime.py MODEL.onnx [FLAGS OF PLACE...]
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from common import OPPLACE

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

REPEATS = 11


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    # Held until the clock is read, so that closing a session does not count.
    result = action()
    elapsed = 1e3 * (time.perf_counter() - started)
    del result
    return elapsed


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    model, *flags = sys.argv[1:]
    command = [str(OPPLACE), "place", model, "-c", "server", *flags]
    actions: list[Callable[[], object]] = [
        lambda: subprocess.run(command, check=True, stdout=subprocess.PIPE),
        lambda: ort.InferenceSession(model),
    ]
    rounds = [[milliseconds(action) for action in actions] for _ in range(REPEATS)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"| {Path(model).name} | {ours:.1f} ms | {theirs:.1f} ms | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
