"""Answers requests, which come and go as one line of JSON each. `src/tune/worker.rs` is the other end.

A request names a function in `do`, and has its arguments. The answer has the result in `ok`, or else an `error`.
"""

import ctypes
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import Error, require

PR_SET_PDEATHSIG = 1


def main(_folder: Path) -> None:
    # Runtimes print what they like, so the answers get a channel of their own.
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    if sys.platform == "linux":
        # A back end that hangs would never notice that its requests have ended.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    functions: dict[str, Callable[..., Any]] = {}
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            functions = functions or _functions()
            answer = {"ok": functions[request.pop("do")](**request)}
        except Error as error:
            answer = {"error": {"kind": error.kind, "message": error.message, "ops": getattr(error, "ops", [])}}
        except MemoryError:
            answer = {"error": {"kind": "backend", "message": "it ran out of memory", "ops": []}}
        except Exception as cause:
            answer = {"error": {"kind": "backend", "message": f"{type(cause).__name__}: {cause}", "ops": []}}
        print(json.dumps(answer), file=answers, flush=True)


def _functions() -> dict[str, Callable[..., Any]]:
    if sys.version_info < (3, 10):  # noqa: UP036
        raise Error("unavailable", "running a model needs Python 3.10 or later")
    require("numpy", "onnxruntime", "onnxruntime")
    from . import discovery, samples
    from .trial import Trial

    trial = Trial()
    return {
        "machine": discovery.machine,
        "discover": discovery.discover,
        "shapes": samples.shapes,
        "take_inputs": trial.take_inputs,
        "load": trial.load,
        "load_pieces": trial.load_pieces,
        "check": trial.check,
        "run": trial.run,
        "piece_times": trial.piece_times,
        "profile": trial.profile,
    }
