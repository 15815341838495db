"""Prints the built-in cost models' predictions beside published latencies, as a Markdown table.

    python benches/published.py [FOLDER]...

The MobileNets are built here from their papers' tables of layers. A row for a `.tflite` file is added if a FOLDER
holds that file: two are Coral's test models, and the others are in the wheel of `mediapipe` 0.10.14. Set OPPLACE to
use another binary than the release build.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from common import OPPLACE

V1_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
V2_STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]

# The network, the cost model, the device, the published milliseconds, what they are for, and whether they were fitted.
ROWS = [
    ("MobileNet v1, f32", "phone", "CPU", 14.0, "Pixel 4", True),
    ("MobileNet v1, f32", "phone", "GPU", 9.0, "Pixel 4", True),
    ("MobileNet v1, 8-bit", "phone", "CPU", 5.0, "Pixel 4", True),
    ("MobileNet v1, 8-bit", "phone", "TPU", 3.2, "Pixel 4", True),
    ("face_detection_full_range_sparse.tflite", "phone", "CPU", 1000 / 160, "Pixel 4", False),
    ("face_detection_full_range_sparse.tflite", "phone", "GPU", 1000 / 165, "Pixel 4", True),
    ("face_detection_short_range.tflite", "phone", "GPU", 3.4, "Pixel 3", True),
    ("face_detection_short_range.tflite", "phone", "CPU", 2.94, "Pixel 6, whole task", False),
    ("face_detection_short_range.tflite", "phone", "GPU", 7.41, "Pixel 6, whole task", False),
    ("hand_landmark_full.tflite", "phone", "CPU", 17.12, "Pixel 6, whole task", False),
    ("hand_landmark_full.tflite", "phone", "GPU", 12.27, "Pixel 6, whole task", False),
    ("pose_landmark_full.tflite", "phone", "GPU", 25.0, "Pixel 3, whole task", False),
    ("MobileNet v2, f32", "coral", "CPU", 44.0, "Pi 4", True),
    ("MobileNet v1, f32", "coral", "CPU", 75.0, "Pi 4", False),
    ("mobilenet_v2_uint8.tflite", "coral", "TPU", 4.55, "Pi 4", True),
    ("MobileNet v1, 8-bit", "coral", "TPU", 4.20, "Pi 4", False),
    ("deeplabv3_mnv2_uint8.tflite", "coral", "TPU", 52.0, "desktop", False),
]


class Network:
    def __init__(self, element: str) -> None:
        self.element, self.side, self.channels = element, 224, 3
        self.graph: dict[str, Any] = {"inputs": [{"name": "0", "type": self.tensor()}], "constants": [], "ops": []}

    def tensor(self, *shape: int) -> str:
        sizes = shape or (1, self.side, self.side, self.channels)
        return f"tensor<{'x'.join(map(str, sizes))}x{self.element}>"

    def last(self) -> str:
        return str(len(self.graph["ops"]))

    def add(self, kind: str, *inputs: str) -> None:
        op = {"op": f"tfl.{kind}", "inputs": [self.last(), *inputs], "type": self.tensor()}
        self.graph["ops"].append({"name": str(len(self.graph["ops"]) + 1), **op})

    def convolve(self, window: int, channels: int | None = None, stride: int = 1) -> None:
        """Without `channels` it is depthwise."""
        weights = f"filter{self.last()}"
        self.graph["constants"].append(
            {"name": weights, "type": self.tensor(channels or 1, window, window, self.channels)}
        )
        self.side, self.channels = self.side // stride, channels or self.channels
        self.add("conv_2d" if channels else "depthwise_conv_2d", weights)


def mobilenet(name: str) -> dict[str, Any]:
    network = Network("f32" if "f32" in name else "!quant.uniform<u8:f32, 0.1>")
    network.convolve(3, 32, stride=2)
    for channels, stride in V1_BLOCKS if "v1" in name else []:
        network.convolve(3, stride=stride)
        network.convolve(1, channels)
    for expansion, channels, repeats, stride in V2_STAGES if "v2" in name else []:
        for repeat in range(repeats):
            skip = network.last()
            if expansion > 1:
                network.convolve(1, expansion * network.channels)
            network.convolve(3, stride=1 if repeat else stride)
            network.convolve(1, channels)
            if repeat:
                network.add("add", skip)
    if "v2" in name:
        network.convolve(1, 1280)
    network.side = 1
    network.add("mean")
    network.convolve(1, 1001)
    network.add("softmax")
    return {**network.graph, "outputs": [network.last()]}


def predict(graph: dict[str, Any] | str, cost_model: str, device: str) -> float:
    """A built network is pinned to the device. On an accelerator, a file is placed as its runtime would."""
    is_pinned = device == "CPU" or not isinstance(graph, str)
    scenario = {"graph": graph, "constraints": {"pin": {"*": device} if is_pinned else {}}}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenario, file)
        file.flush()
        command = [OPPLACE, "place", file.name, "-c", cost_model, "--solver", "greedy", "--json"]
        return float(json.loads(subprocess.check_output(command))["cost"]) / 1e3


def main() -> None:
    files = {path.name: path.resolve() for folder in sys.argv[1:] or ["."] for path in Path(folder).glob("*.tflite")}
    print("| Network | Cost model | Device | Published | Measured on | Predicted | Used for fitting |")
    print("|---|---|---|---:|---|---:|---|")
    for name, cost_model, device, published, machine, is_fitted in ROWS:
        is_file = name.endswith(".tflite")
        if not is_file or name in files:
            predicted = predict(str(files[name]) if is_file else mobilenet(name), cost_model, device)
            figures = f"{published:.3g} ms | {machine} | {predicted:.3g} ms"
            print(f"| {name} | `{cost_model}` | {device} | {figures} | {'yes' if is_fitted else 'no'} |")


if __name__ == "__main__":
    main()
