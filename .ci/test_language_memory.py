"""The memory of plans for GGUF models, against llama.cpp's own dry run."""

import json
import random

import gguf_models
import pytest
from conftest import SHARED, place

import llama_judge  # isort: skip
import make_gguf  # isort: skip

TABLE = json.loads((SHARED / "models/language-models.json").read_text())
MIB = 2**20
PARTS = ("weights", "cache", "peak_activations")


@pytest.fixture(scope="module")
def servers():
    with llama_judge.devices(3) as addresses:
        yield addresses


@pytest.fixture(params=[*TABLE, *gguf_models.MODELS])
def model(request, tmp_path):
    path = tmp_path / f"{request.param}.gguf"
    if request.param in TABLE:
        make_gguf.write(TABLE[request.param], path)
    else:
        gguf_models.write(request.param, path)
    return path


def on_cards(rooms):
    settings = [f"devices.GPU.count={len(rooms)}", "devices.GPU.reserve=0", "devices.GPU.borrows_weights=false"]
    settings += [f"devices.GPU:{card}.memory={room}MiB" for card, room in enumerate(rooms)]
    return ["-c", "rtx-3090", *(f"--set={each}" for each in settings)]


def layers(plan):
    return int(plan["ops"][-3]["name"].split(".")[1]) + 1


def cases(model, count):
    """Cards that hold from a third of the model to more than all of it, and a context."""
    for seed in range(count):
        rng = random.Random(f"{model.stem} {seed}")
        cards = seed % 3 + 1
        size = model.stat().st_size / MIB
        yield (
            [max(300, int(size * rng.uniform(0.3, 1.5) / cards)) for _ in range(cards)],
            rng.choice([4096, 8192, 32768]),
        )


def test_a_plan_fits_and_takes_the_memory_that_it_says(model, servers):
    for rooms, context in cases(model, 9):
        plan = place(model, *on_cards(rooms), "--context", context)
        flags = plan["llama_cpp"]["args"]
        host, *cards = plan["devices"]
        true = llama_judge.memory(model, servers[: len(rooms)], flags)
        for device, own in zip([*cards, host], true, strict=True):
            weights, cache, buffer = (device[part] / MIB for part in PARTS)
            assert weights == pytest.approx(own["weights"], abs=2) and cache == pytest.approx(own["cache"], abs=2), (
                flags
            )
            assert buffer >= own["compute"], flags
            assert device is host or buffer - own["compute"] <= max(128, 0.02 * sum(own.values())), flags
        # Where the host still has layers' weights, every card of some size is of use. A layer's cache moves only whole.
        if sum(op["device"] == "CPU" for op in plan["ops"]) > 20:
            layer_cache = sum(own["cache"] for own in true) / layers(plan)
            for own, room in zip(true[:-1], rooms, strict=True):
                assert room <= 1500 or room - sum(own.values()) <= max(0.12 * room, layer_cache), flags


def test_the_baseline_is_what_fit_does(model, servers):
    for rooms, context in cases(model, 3):
        plan = place(model, *on_cards(rooms), "--context", context)
        addresses = servers[: len(rooms)]
        own = llama_judge.memory(model, addresses, plan["llama_cpp"]["greedy_args"])
        true = llama_judge.memory(model, addresses, llama_judge.fit(model, addresses, context, rooms))
        # opplace's buffers are a little larger, which can cost each card one layer.
        held = [each["weights"] + each["cache"] for each in true]
        layer = sum(held) / layers(plan)
        assert own[-1]["weights"] + own[-1]["cache"] == pytest.approx(held[-1], abs=len(rooms) * (layer + 150))
