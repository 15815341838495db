"""Prints the built-in cost models' predictions beside published latencies, as a Markdown table.

    python benches/published.py [FOLDER]

The MobileNets are built here from their papers' tables of layers. Rows that need one of Coral's test models are added
if FOLDER holds `mobilenet_v2_uint8.tflite` and `deeplabv3_mnv2_uint8.tflite`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

OPPLACE = Path(__file__).parent.parent / "target/release/opplace"
V1_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5, (1024, 2), (1024, 1)]
V2_STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]

# The network, the cost model, the device, the published milliseconds, and whether they were used for fitting.
ROWS = [
    ("MobileNet v1, f32", "phone", "CPU", 14.0, True),
    ("MobileNet v1, f32", "phone", "GPU", 9.0, True),
    ("MobileNet v1, 8-bit", "phone", "CPU", 5.0, True),
    ("MobileNet v1, 8-bit", "phone", "TPU", 3.2, True),
    ("MobileNet v2, f32", "coral", "CPU", 44.0, True),
    ("MobileNet v1, f32", "coral", "CPU", 75.0, False),
    ("mobilenet_v2_uint8.tflite", "coral", "TPU", 4.55, True),
    ("MobileNet v1, 8-bit", "coral", "TPU", 4.20, False),
    ("deeplabv3_mnv2_uint8.tflite", "coral", "TPU", 52.0, False),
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
    """A built network is pinned to the device. A file is placed as its compiler would."""
    scenario = {"graph": graph, "constraints": {"pin": {} if isinstance(graph, str) else {"*": device}}}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenario, file)
        file.flush()
        command = [str(OPPLACE), "place", file.name, "-c", cost_model, "--solver", "greedy", "--json"]
        return float(json.loads(subprocess.check_output(command))["cost"]) / 1e3


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
    print("| Network | Cost model | Device | Published | Predicted | Used for fitting |\n|---|---|---|---:|---:|---|")
    for name, cost_model, device, published, is_fitted in ROWS:
        is_file = name.endswith(".tflite")
        if not is_file or (folder / name).exists():
            predicted = predict(str(folder / name) if is_file else mobilenet(name), cost_model, device)
            fitted = "yes" if is_fitted else "no"
            print(f"| {name} | `{cost_model}` | {device} | {published:.3g} ms | {predicted:.3g} ms | {fitted} |")


if __name__ == "__main__":
    main()
