"""Measures plans for language models. It needs a release build, and the environment that `.ci/run` sets up.

python .ci/language_benchmark.py race        tuned plans against `--fit`, timed by llama.cpp from outside
python .ci/language_benchmark.py published   the catalogue's speeds against those that others have measured
python .ci/language_benchmark.py scale       how long a model of 235 billion weights takes to place on four cards
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gguf
from conftest import ROOT, SHARED

import llama_judge  # isort: skip
import make_gguf  # isort: skip

OPPLACE = ROOT / "target/release/opplace"
ROUNDS = 3


def build(architecture, layers, width, feed_forward, heads, kv_heads, head, vocabulary, **others):
    return {**locals(), "context": 32768, **others}


MODELS = json.loads((SHARED / "models/language-models.json").read_text()) | {
    "qwen2.5-0.5b": build("qwen2", 24, 896, 4864, 14, 2, 64, 151936, tied=True),
    "small-experts": build("qwen3moe", 12, 1024, 512, 16, 4, 64, 32000, experts=16, experts_used=2),
    "small-windows": build("gemma3", 18, 768, 2048, 4, 1, 256, 65536, window=128, tied=True),
    "qwen2.5-7b": build("qwen2", 28, 3584, 18944, 28, 4, 128, 152064),
    "qwen3-14b": build("qwen3", 40, 5120, 17408, 40, 8, 128, 151936),
    "mistral-24b": build("llama", 40, 5120, 32768, 32, 8, 128, 131072),
    "qwen3-235b": build("qwen3moe", 94, 4096, 1536, 64, 4, 128, 151936, experts=128, experts_used=8),
}

# The MiB of each device, the context, the prompt and the answer.
MIXES = {
    "smollm2-135m": [([170], 2048, 128, 32), ([120], 8192, 32, 64), ([300], 4096, 128, 16), ([70, 70], 1024, 64, 32)],
    "qwen2.5-0.5b": [([600], 4096, 32, 16), ([400], 16384, 16, 24), ([250], 1024, 64, 8)],
    "small-experts": [([200], 4096, 64, 32), ([330], 16384, 32, 32), ([120, 150], 2048, 48, 24)],
    "small-windows": [([220], 8192, 160, 16), ([100], 2048, 32, 32)],
}

# The machine, the model, and the tokens a second for a prompt of 512 and for an answer of 512. The source is
# Xiongjie Dai's "GPU Benchmarks on LLM Inference" of May 2024, less the rows that the catalogue was fitted to.
WHOLE = [
    ("rtx-3070", "llama-3-8b", 2402.51, 72.79),
    ("rtx-3080", "llama-3-8b", 3728.86, 109.57),
    ("rtx-3080-ti", "llama-3-8b", 3690.30, 110.60),
    ("rtx-4070-ti", "llama-3-8b", 3936.29, 83.50),
    ("rtx-4080", "llama-3-8b", 5389.74, 108.15),
    ("rtx-3090+rtx-3090", "llama-3-70b", 357.32, 16.57),
    ("rtx-4090+rtx-4090", "llama-3-70b", 839.43, 19.22),
    ("rtx-6000-ada", "llama-3-8b", None, 130.99),
    ("rtx-6000-ada", "llama-3-70b", None, 18.36),
    ("a100-sxm", "llama-3-8b", None, 133.38),
    ("h100-pcie", "llama-3-8b", None, 144.49),
    ("m1", "llama-3-8b", 94.48, 10.20),
    ("m1-max", "llama-3-8b", 408.23, 35.73),
    ("m1-max", "llama-3-70b", 34.96, 4.34),
    ("m3-max", "llama-3-8b", 693.32, 48.97),
    ("m3-max", "llama-3-70b", 70.19, 7.65),
]
# The machine, the model, its layers on the card, those whose experts are on the host, and the answer's tokens a
# second. The sources are reports 755, 774, 775 and 778 to AlexsJones/llmfit, and Inventive HQ's "MoE on CPU".
PARTED = [
    ("rtx-2080+ddr4-2933x4", "qwen2.5-7b", 28, 0, 77.0),
    ("rtx-2080+ddr4-2933x4", "gemma-3-12b", 43, 0, 26.1),
    ("rtx-2080+ddr4-2933x4", "qwen3-14b", 31, 0, 16.9),
    ("rtx-2080+ddr4-2933x4", "mistral-24b", 15, 0, 5.2),
    ("rtx-2080+ddr4-2933x4", "gpt-oss-20b", 24, 12, 36.4),
    ("rtx-2080+ddr4-2933x4", "qwen3-30b-a3b", 48, 36, 36.7),
    ("ddr4-2666", "llama-3-8b", 0, 0, 4.2),
    ("ddr4-2666", "qwen3-30b-a3b", 0, 0, 10.6),
]


def written(name, folder):
    path = folder / f"{name}.gguf"
    make_gguf.write(MODELS[name], path)
    return path


def run(*arguments, **options):
    command = [OPPLACE, *map(str, arguments)]
    command.insert(2, "--json")
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout)


def race_one(model, rooms, context, prompt, generate, folder):
    """Gives how many times quicker the tuned plan is than `--fit`, the error of its predicted time, and who won."""
    with llama_judge.devices(len(rooms)) as addresses:
        limits = [f"--set=devices.GPU:{card}.memory={room}MiB" for card, room in enumerate(rooms)]
        request = ["--context", context, "--prompt", prompt, "--generate", generate, "--budget", 50]
        tools = ["--rpc", ",".join(addresses), "-t", 1]
        tuned = run("tune", model, *limits, *request, "-o", folder / "tuned", "--", *tools, env=llama_judge.slow_host())
        flags = [tuned["llama_cpp"]["args"], llama_judge.fit(model, addresses, context, rooms)]
        times = [
            [llama_judge.seconds(model, addresses, prompt, generate, each) for each in flags] for _ in range(ROUNDS)
        ]
    own, usual = map(min, zip(*times, strict=True))
    return usual / own, tuned["cost"] / 1e6 / own - 1, tuned["candidates"][0]["name"]


def race(folder):
    print(
        "| Model | MiB | Context | Request | Kept | Against `--fit` | Prediction |\n|---|---:|---:|---:|---|---:|---:|"
    )
    gains = []
    for name, mixes in MIXES.items():
        for rooms, context, prompt, generate in mixes:
            gain, error, winner = race_one(written(name, folder), rooms, context, prompt, generate, folder)
            gains.append(gain)
            mix = f"{name} | {' + '.join(map(str, rooms))} | {context} | {prompt} + {generate}"
            print(f"| {mix} | {winner} | {gain:.2f}x | {error:+.0%} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(gains):.2f}x, from {min(gains):.2f}x to {max(gains):.2f}x")


def published(folder):
    def speeds(machine, model, prompt, generate, *flags):
        request = ["--context", 1024, "--prompt", prompt, "--generate", generate, "--micro-batch", 512]
        return run("place", model, "-c", machine, *request, *flags)["tokens_per_second"]

    errors = {"prompt": [], "answer": []}

    def row(machine, name, phase, own, true):
        errors[phase].append(own / true - 1)
        print(f"| {machine} | {name} | {phase} | {true:.4g} | {own:.4g} | {errors[phase][-1]:+.0%} |")

    print("| Machine | Model | Phase | Published | Predicted | Error |\n|---|---|---|---:|---:|---:|")
    for machine, name, prompt, answer in WHOLE:
        model = written(name, folder)
        if prompt:
            row(machine, name, "prompt", speeds(machine, model, 512, 0, "--solver=greedy")["prompt"], prompt)
        row(machine, name, "answer", speeds(machine, model, 0, 512, "--solver=greedy")["generate"], answer)
    for machine, name, on_card, without_experts, answer in PARTED:
        layers = MODELS[name]["layers"]
        pins = {"output*": "GPU"} if on_card else {}
        for layer in range(layers if on_card else 0):
            device = "GPU" if layer >= layers - on_card else "CPU"
            pins |= {f"blk.{layer}.{op}": device for op in ("attn_norm", "attn_qkv")}
            pins |= {
                f"blk.{layer}.ffn_{op}": "CPU" if layer < without_experts else device for op in ("gate", "up", "down")
            }
        scenario = folder / "scenario.json"
        scenario.write_text(json.dumps({"graph": str(written(name, folder)), "constraints": {"pin": pins}}))
        unlimited = ["--set=devices.GPU.memory=1TB"] if on_card else []
        row(machine, name, "answer", speeds(machine, scenario, 0, 256, *unlimited)["generate"], answer)
    for phase, own in errors.items():
        print(f"\n{phase}: {sum(abs(each) <= 0.25 for each in own)} of {len(own)} within 25%")


def scale(folder):
    """From the third seed on, each stack of experts has its own type, as in quantizations that go by importance."""
    usual = make_gguf.tensors
    kinds = [gguf.GGMLQuantizationType[name] for name in ("Q2_K", "Q3_K", "IQ4_XS", "Q4_K", "Q5_K", "Q6_K")]
    cards = ["rtx-3090", "rtx-4090", "rtx-3060", "rtx-5090", "rtx-4080"]
    for seed in range(10):
        rng = random.Random(seed)

        def mixed(model, rng=rng):
            return [(name, shape, rng.choice(kinds) if "exps" in name else kind) for name, shape, kind in usual(model)]

        make_gguf.tensors = mixed if seed >= 2 else usual
        model = written("qwen3-235b", folder)
        machine = "+".join(rng.choices(cards, k=4) if seed % 2 else ["rtx-3090"] * 4)
        started = time.perf_counter()
        plan = run("place", model, "-c", machine, "--context", 32768)
        seconds = time.perf_counter() - started
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        gap, gain = plan["cost"] / plan["lower_bound"] - 1, plan["baselines"]["greedy"] / plan["cost"]
        print(f"{machine}: {seconds:.2f} s, {megabytes:.0f} MB at most so far, gap {gap:.3%}, {gain:.2f}x predicted")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"race": race, "published": published, "scale": scale}[sys.argv[1]](Path(scratch))
