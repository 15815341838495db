"""The examples of the README, the docs and `--help` run as they are written, and the links lead somewhere."""

import os
import re
import subprocess
import sys

import gguf_models
import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
from conftest import MODELS, OPPLACE, ROOT, SHARED, opplace

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# There is no GPU to count on, and no time for a million ops.
STAND_INS = {
    "--on GPU=cuda": "--on GPU=cpu",
    "1e4,1e5,1e6": "1e2,1e3",
    "1e3,1e4": "1e2,1e3",
    "opplace tune": "opplace tune --budget 5s",
}
MOBILENET = MODELS / "mobilenet_v2_int8_ptq.tflite"
SQUEEZENET = SHARED / "models/onnx/light_squeezenet.onnx"
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return [block for _, block in re.findall(rf"(?ms)^( *)```{language}\n(.*?)^\1```", page.read_text())]


def commands(page):
    """The lines of `sh` blocks and of indented blocks, but for those that build, install or run a benchmark script."""
    found = re.findall(r"(?ms)^ *```sh\n(.*?)^ *```|^    ((?:opplace |python pieces)[^\n]*)", page.read_text())
    text = "\n".join(map("".join, found)).replace("cargo run --release --", "opplace")
    return [line for line in text.splitlines() if not re.match(r"\s*(cargo|pip|python (benches|\.ci)|$)", line)]


def run(lines, folder):
    script = "\n".join(lines)
    for written, used in STAND_INS.items():
        script = script.replace(written, used)
    path = os.pathsep.join([str(OPPLACE.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "HOME": str(folder)}
    result = subprocess.run(["bash", "-exc", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def folder(tmp_path):
    """Holds what the examples name."""
    files = {
        "scenarios": ROOT / "scenarios",
        "model.tflite": MOBILENET,
        "model.mlir": SHARED / "models/mlir/cnn.int8.tfl.mlir",
        "graph.mlir": ROOT / "scenarios/tpu_ranker.mlir",
        "replicated.mlir": SHARED / "models/mlir/tpu_replicated.bridge.in.mlir",
        "measured.yaml": ROOT / "cost_models/phone.yaml",
        "bert24_training.json": SHARED / "workloads/throughput/layer_bert24_training.json",
    }
    for name, path in files.items():
        (tmp_path / name).symlink_to(path)
    for path in (".local/share/bash-completion/completions", ".config/fish/completions"):
        (tmp_path / path).mkdir(parents=True)
    (tmp_path / "model.onnx").symlink_to(SQUEEZENET)
    gguf_models.write("phi-3-mini", tmp_path / "model.gguf", layer_count=1)
    return tmp_path


def open_the_batch(folder):
    """Gives the name of the input of `model.onnx`, whose first dimension becomes `batch`."""
    model = onnx.load(folder / "model.onnx")
    weights = {tensor.name for tensor in model.graph.initializer}
    (image,) = [value for value in model.graph.input if value.name not in weights]
    for value in (image, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, folder / "open.onnx")
    use(folder / "open.onnx", "model.onnx", folder)
    return image.name


def use(path, name, folder):
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(path)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem)
def test_a_pages_commands_run(page, folder, request, monkeypatch):
    if page.stem in ("onnx", "calibrating"):
        use(request.getfixturevalue("minilm"), "model.onnx", folder)
    if page.stem == "onnx":
        piper = request.getfixturevalue("piper")
        use(piper, piper.name, folder)
        use(onnx_models.profile(piper, onnx_models.piper_inputs(), folder, runs=1), "sentence.json", folder)
    elif page.stem == "calibrating":
        monkeypatch.chdir(folder)
        inputs = dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], np.ones((1, 128), "int64"))
        exec(blocks(page, "python")[0], {"onnxruntime": onnxruntime, "inputs": inputs})
        (profile,) = folder.glob("onnxruntime_profile*")
        for name in ("cpu.json", "cuda.json"):
            use(profile, name, folder)
    elif page.stem in ("pieces", "running"):
        open_the_batch(folder)
        opplace("split", folder / "model.onnx", "-c", "server", "--dim=batch=1", "-o", folder / "pieces")
    elif page.stem == "language-models":
        use(request.getfixturevalue("smollm2"), "folder", folder)
    elif page.stem == "comparing":
        (folder / "shipped.json").write_text(opplace("place", MOBILENET, "-c", "phone", "--json").stdout)
    run(commands(page), folder)


def test_the_examples_of_the_help_run(folder):
    names = re.findall(r"(?m)^  ([a-z-]+)  ", opplace("--help").stdout.split("Options:")[0])
    helps = [opplace(name, "--help").stdout for name in names if name != "help"]
    examples = re.findall(r"(?m)^  (opplace .*)", "".join(helps))
    assert len(examples) > len(names)
    inputs = {open_the_batch(folder): np.ones((1, 3, 224, 224), "float32")}
    np.savez(folder / "inputs.npz", **inputs)
    profile = onnx_models.profile(folder / "model.onnx", inputs, folder)
    for name in ("cpu.json", "cuda.json"):
        use(profile, name, folder)
    for example in examples:
        use(folder / "open.onnx" if "--dim" in example else SQUEEZENET, "model.onnx", folder)
        run([example], folder)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.stem)
def test_a_pages_scenarios_and_cost_models_work(page, tmp_path):
    for block in blocks(page, "yaml"):
        (tmp_path / "block.yaml").write_text(block)
        opplace("place", *([] if "graph:" in block else [MOBILENET, "-c"]), tmp_path / "block.yaml")


def test_the_settings_shown_work():
    settings = re.findall(r"(?m)(?:^ | ) +--set ('[^']*'|\S+)", (ROOT / "docs/reference/cost-models.md").read_text())
    assert len(settings) >= 6
    for setting in settings:
        opplace("place", MOBILENET, "-c", "phone", "--set", setting.strip("'"))


def test_the_readme_shows_what_is_printed():
    printed = opplace("place", ROOT / "scenarios/mobilenet_v2.yaml").stdout.replace(f"{ROOT}/", "")
    shown = blocks(ROOT / "README.md", "text")[0]
    assert re.sub("solved in.*", "", shown).split() == re.sub("solved in.*", "", printed).split()


def test_rust_examples_are_those_that_rustdoc_runs():
    shown = [line for page in PAGES for block in blocks(page, "rust") for line in block.splitlines()]
    assert shown and all(f"//! {line}\n" in (ROOT / "src/lib.rs").read_text() for line in shown)


@every_page
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor
    for path in re.findall(r"`((?:src|crates|tests|benches|scenarios|cost_models|docs)/[\w./-]*)`", text):
        assert (ROOT / path).exists(), path
