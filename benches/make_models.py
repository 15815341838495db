"""Makes the real models on which `benches/tuning.py` is run.

    pip install torch torchvision transformers onnx onnxruntime huggingface_hub
    python benches/make_models.py FOLDER

Each `NAME.onnx` gets a `NAME.npz` with inputs. The nets of torchvision have random weights, which take the same time.
"""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime import quantization

RNG = np.random.default_rng(0)
IMAGE_NETS = ["resnet18", "resnet50", "mobilenet_v2", "efficientnet_b0", "squeezenet1_1", "shufflenet_v2_x1_0"]
# The generated kernels and the fitting were not worked out on these, nor on the others of `make_held_out`.
HELD_OUT_NETS = [
    "alexnet",
    "convnext_tiny",
    "densenet121",
    "googlenet",
    "mnasnet1_0",
    "mobilenet_v3_large",
    "regnet_y_400mf",
    "resnext50_32x4d",
    "vit_b_32",
]
TOKENS = 128
CACHED_TOKENS = 64


def export(module: Any, inputs: dict[str, Any], path: Path, open_axes: dict[str, dict[int, str]] | None = None) -> None:
    arguments = tuple(map(torch.from_numpy, inputs.values()))
    options = {"input_names": list(inputs), "dynamic_axes": open_axes, "opset_version": 17, "dynamo": False}
    torch.onnx.export(module.eval(), arguments, path, **options)
    np.savez(path.with_suffix(".npz"), **inputs)


def download(repository: str, file: str, inputs: dict[str, Any], path: Path) -> None:
    shutil.copyfile(hf_hub_download(repository, file), path)
    np.savez(path.with_suffix(".npz"), **inputs)


def image() -> dict[str, Any]:
    return {"image": RNG.standard_normal((1, 3, 224, 224), np.float32)}


def sentence() -> dict[str, Any]:
    return {"input_ids": RNG.integers(1000, 20000, (1, TOKENS)), "attention_mask": np.ones((1, TOKENS), np.int64)}


def image_net(name: str) -> Any:
    """Its batch norms get the statistics of some images, without which the outputs would vanish or blow up."""
    net = torchvision.models.get_model(name).train()
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        net(torch.randn(4, 3, 224, 224))
    return net


def quantize(source: Path, path: Path) -> None:
    class Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
        left = iter([image() for _ in range(4)])

        def get_next(self) -> dict[str, Any] | None:
            return next(self.left, None)

    quantization.quantize_static(source, path, Samples(), quantization.QuantFormat.QDQ)
    shutil.copyfile(source.with_suffix(".npz"), path.with_suffix(".npz"))


class Encoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, *inputs: Any) -> Any:
        return self.inner(*inputs).last_hidden_state


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """One step, with the keys and values of each layer as inputs and outputs."""

    def __init__(self, name: str) -> None:
        super().__init__()
        options = {"attn_implementation": "eager", "dtype": torch.float32}
        self.inner = transformers.AutoModelForCausalLM.from_pretrained(name, **options)

    def forward(self, token: Any, position: Any, mask: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.inner(token, attention_mask=mask, position_ids=position, past_key_values=cache).logits
        return logits, *(each for layer in cache.layers for each in (layer.keys, layer.values))


def export_decoder(name: str, path: Path) -> None:
    decoder = Decoder(name)
    config = decoder.inner.config
    inputs: dict[str, Any] = {"token": np.array([[42]]), "position": np.array([[CACHED_TOKENS]])}
    inputs["mask"] = np.zeros((1, 1, 1, CACHED_TOKENS + 1), np.float32)
    open_axes = {"mask": {3: "total"}}
    shape = (1, config.num_key_value_heads, CACHED_TOKENS, config.hidden_size // config.num_attention_heads)
    for layer in range(config.num_hidden_layers):
        for part in ("key", "value"):
            inputs[f"past.{layer}.{part}"] = RNG.standard_normal(shape, np.float32)
            open_axes[f"past.{layer}.{part}"] = {2: "past"}
    export(decoder, inputs, path, open_axes)


def make_held_out(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in HELD_OUT_NETS:
        export(image_net(name), image(), folder / f"{name}.onnx")
    for name in ("googlenet", "mnasnet1_0"):
        quantize(folder / f"{name}.onnx", folder / f"{name}_int8.onnx")
    configs = {"electra": transformers.ElectraConfig(), "roberta": transformers.RobertaConfig(num_hidden_layers=4)}
    for name, config in configs.items():
        inner = transformers.AutoModel.from_config(config, attn_implementation="eager")
        export(Encoder(inner), sentence(), folder / f"{name}.onnx")


def pretrained(name: str) -> Any:
    return Encoder(transformers.AutoModel.from_pretrained(name, attn_implementation="eager"))


def make_main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in IMAGE_NETS:
        export(image_net(name), image(), folder / f"{name}.onnx")
    for name in ("resnet18", "mobilenet_v2"):
        quantize(folder / f"{name}.onnx", folder / f"{name}_int8.onnx")
    tokens = {**sentence(), "token_type_ids": np.zeros((1, TOKENS), np.int64)}
    download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", tokens, folder / "minilm.onnx")
    download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", tokens, folder / "minilm_int8.onnx")
    # Without noise, so that every run gives the same speech.
    scales = np.array([0, 1, 0], np.float32)
    phonemes = {"input": RNG.integers(1, 100, (1, 50)), "input_lengths": [50], "scales": scales}
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    download("rhasspy/piper-voices", voice, phonemes, folder / "piper.onnx")
    export_decoder("HuggingFaceTB/SmolLM2-135M-Instruct", folder / "smollm2_step.onnx")
    export(pretrained("facebook/dinov2-small"), image(), folder / "dinov2_small.onnx")
    export(pretrained("distilbert/distilbert-base-uncased"), sentence(), folder / "distilbert.onnx")


if __name__ == "__main__":
    torch.manual_seed(0)
    make_main(Path(sys.argv[1]))
    make_held_out(Path(sys.argv[1]) / "held-out")
