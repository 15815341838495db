"""What the checks against ../shared have in common."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, snapshot_download

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
OPPLACE = ROOT / "target/debug/opplace"
MODELS = SHARED / "models/tflite"
FAULTS = SHARED / "cases/faults"
SCENARIOS = ROOT / "scenarios"
ONNX_MODELS = sorted((SHARED / "models/onnx").glob("*.onnx"))
MINILM_DIMS = ["--dim", "batch_size=1", "--dim", "sequence_length=128"]
# These need kernels that LiteRT's interpreter does not have.
NOT_RUNNABLE = {
    "audio_preprocessor_custom",
    "deeplabv3_mnv2_uint8_edgetpu",
    "mp_selfie_segmentation",
    "sparse_tensor",
    "string_flex",
}
RUNNABLE = [path for path in sorted(MODELS.glob("*.tflite")) if path.stem not in NOT_RUNNABLE]
sys.path.insert(0, str(SHARED / "judges"))


def opplace(*arguments, statuses=(0,), text=None):
    result = subprocess.run([OPPLACE, *map(str, arguments)], input=text, capture_output=True, text=True)
    assert result.returncode in statuses, result.stderr
    return result


def place(*arguments):
    return json.loads(opplace("place", *arguments, "--json").stdout)


every_model = pytest.mark.parametrize("model", sorted(MODELS.glob("*.tflite")), ids=lambda path: path.stem)


@pytest.fixture(scope="session")
def minilm():
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


@pytest.fixture(scope="session")
def piper():
    return Path(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))


@pytest.fixture(scope="session")
def smollm2():
    files = ["*.json", "*.txt", "model.safetensors"]
    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=files))
