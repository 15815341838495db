"""SmolLM2 in llama.cpp and in transformers. No test here depends on a time."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import OPPLACE, ROOT, opplace, place

import llama_judge  # isort: skip

MIB = 2**20


@pytest.fixture(scope="module")
def converted(smollm2, tmp_path_factory):
    (converter,) = Path(os.environ["SLOW_HOST"]).parent.glob(
        "llama_cpp_python-*/vendor/llama.cpp/convert_hf_to_gguf.py"
    )
    path = tmp_path_factory.mktemp("gguf") / "smollm2.gguf"
    subprocess.run([os.environ["TORCH_PYTHON"], converter, smollm2, "--outtype", "q8_0", "--outfile", path], check=True)
    return path


def test_the_start_of_a_download_gives_the_same_flags(converted, tmp_path):
    start = tmp_path / "start.gguf"
    start.write_bytes(converted.read_bytes()[: 3 * MIB])
    settings = ["-c", "rtx-3060", "--set=devices.GPU.memory=1GiB", "--emit", "llama.cpp"]
    assert opplace("place", start, *settings).stdout == opplace("place", converted, *settings).stdout
    assert "cannot run it" in opplace("tune", start, "-o", tmp_path / "tuned", statuses=(2,)).stderr


def test_llama_cpp_takes_the_flags_through_a_shell(converted):
    card = "-c rtx-3060 --set devices.GPU.reserve=0 --set devices.GPU.memory=140MiB --set devices.CPU.scale=20"
    with llama_judge.devices(1) as (address,):
        settings = (
            f"{card} --set devices.GPU.borrows_weights=false --set devices.GPU.llama_cpp_buffer='RPC0[{address}]'"
        )
        flags = f"$({OPPLACE} place {converted} {settings} --context 2048 --emit llama.cpp)"
        command = f"llama-fit-params --rpc {address} -m {converted} {flags} -fitp on"
        rows = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=True).stdout
    assert 0.88 * 140 <= sum(map(int, rows.splitlines()[0].split()[1:])) <= 140


@pytest.mark.parametrize("rooms", [[150], [60, 80]])
def test_tuning_keeps_flags_that_fit_and_run(converted, rooms, tmp_path):
    limits = [f"--set=devices.GPU:{card}.memory={room}MiB" for card, room in enumerate(rooms)]
    request = ["--context", 1024, "--prompt", 32, "--generate", 4]
    with llama_judge.devices(len(rooms)) as addresses:
        tools = ["--rpc", ",".join(addresses), "-t", 1]
        done = opplace("tune", converted, *limits, *request, "--budget=15s", "--json", "-o", tmp_path, "--", *tools)
        tuned = json.loads(done.stdout)
        flags = tuned["llama_cpp"]["args"]
        used = llama_judge.memory(converted, addresses, flags)
        assert llama_judge.seconds(converted, addresses, 8, 2, flags) > 0
    assert all(sum(own.values()) <= room for own, room in zip(used[:-1], rooms, strict=True))
    assert sorted(each["name"] for each in tuned["candidates"] if each["measured"]) == ["--fit", "opplace's plan"]
    assert flags == tuned["candidates"][0]["args"] == (tmp_path / "llama-cpp.args").read_text().split()
    assert not place(converted, "-c", tuned["cost_model"], *request)["estimated"]


def test_transformers_loads_the_map_and_accelerate_would_give_the_baseline(smollm2):
    room = 175_000_000
    # A context so short that the cache leaves accelerate's own layout as it is.
    settings = ["-c", "rtx-3060", "--set=devices.GPU.reserve=0", f"--set=devices.GPU.memory={room}", "--context=8"]
    device_map = place(smollm2, *settings, "--set=devices.CPU.scale=50")["device_map"]
    assert set(device_map.values()) == {0, "cpu"}
    script = [
        os.environ["TORCH_PYTHON"],
        ROOT / ".ci/transformers_checks.py",
        smollm2,
        json.dumps(device_map),
        str(room),
    ]
    found = json.loads(subprocess.run(script, stdout=subprocess.PIPE, check=True).stdout)
    usual = place(smollm2, *settings, "--solver=greedy")["device_map"]
    assert found["difference"] == 0
    assert sum(name.startswith("model.layers.") and device == 0 for name, device in usual.items()) == found["blocks"]
