"""The examples of the README, the docs and `--help` run and print what is shown, and the links lead somewhere."""

import json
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

import make_gguf  # isort: skip

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# There is no GPU to count on, and no time for a million ops.
STAND_INS = {
    "--on GPU=cuda": "--on GPU=cpu",
    "1e4,1e5,1e6": "1e2,1e3",
    "1e3,1e4": "1e2,1e3",
    " --budget 30s": "",
    "opplace tune": "opplace tune --budget 5s",
}
MOBILENET = MODELS / "mobilenet_v2_int8_ptq.tflite"
SQUEEZENET = SHARED / "models/onnx/light_squeezenet.onnx"
LANGUAGE_MODELS = SHARED / "models/language-models.json"
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return [block for _, block in re.findall(rf"(?ms)^( *)```{language}\n(.*?)^\1```", page.read_text())]


def examples(page):
    """Each `sh` block or indented command as lines, with the `text` block right after it, which shows its output.

    Lines that build, install or run a benchmark script are left out.
    """
    block = r"^ *```sh\n(.*?)^ *```(?:\n\n```text\n(.*?)^```)?"
    indented = r"^    ((?:opplace |python pieces)[^\n]*)"
    found = []
    for script, shown, command in re.findall(f"(?ms){block}|{indented}", page.read_text()):
        lines = (script or command).replace("cargo run --release --", "opplace").splitlines()
        lines = [line for line in lines if not re.match(r"\s*(cargo|pip|python (benches|\.ci)|$)", line)]
        if lines:
            found.append((lines, shown))
    return found


def files_to_save(page):
    """The `yaml` blocks whose first line is a comment with a file's name."""
    return {found[1]: block for block in blocks(page, "yaml") if (found := re.match(r"# (\w+\.yaml)\n", block))}


def comparable(output):
    """Without the time that solving took, which varies, and the widths of columns, which can vary with it."""
    lines = [" ".join(line.split()) for line in re.sub("solved in.*", "solved in", output).splitlines()]
    return "".join(f"{line}\n" for line in lines if line)


def assert_shows(shown, printed):
    """A line `...` stands for any number of lines."""
    lines = comparable(shown).splitlines(keepends=True)
    pattern = "".join(r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in lines)
    assert re.fullmatch(pattern, comparable(printed)), f"the page shows\n{shown}\nbut this is printed\n{printed}"


def assert_shows_a_race(shown, printed):
    """Times and winners vary, so only the headings and the advice are compared."""
    for fixed in (r"(?m)^candidate .*", r"run it with .*"):
        assert re.search(fixed, comparable(shown))[0] == re.search(fixed, comparable(printed))[0]


def run(lines, folder):
    script = "\n".join(lines)
    for written, used in STAND_INS.items():
        script = script.replace(written, used)
    path = os.pathsep.join([str(OPPLACE.parent), os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "HOME": str(folder)}
    result = subprocess.run(["bash", "-exc", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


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
    make_gguf.write(json.loads(LANGUAGE_MODELS.read_text())["qwen3-32b"], tmp_path / "qwen3-32b.gguf")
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


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.stem)
def test_a_pages_commands_run_and_print_what_it_shows(page, folder, request, monkeypatch):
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
    elif page.stem == "tutorial":
        # It promises to need nothing but a clone.
        for path in folder.iterdir():
            if path.is_symlink() and path.name != "scenarios" or path.suffix == ".gguf":
                path.unlink()
    for name, text in files_to_save(page).items():
        (folder / name).write_text(text)
    for lines, shown in examples(page):
        if not shown:
            run(lines, folder)
            continue
        *first, last = lines
        run(first, folder)
        check = assert_shows_a_race if last.startswith("opplace tune") else assert_shows
        check(shown, run([last], folder))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.parent.name != "internals"], ids=lambda page: page.stem
)
def test_all_output_that_is_shown_follows_its_command(page):
    assert blocks(page, "text") == [shown for _, shown in examples(page) if shown]


def test_the_examples_of_the_help_run(folder):
    names = re.findall(r"(?m)^  ([a-z-]+)  ", opplace("--help").stdout.split("Options:")[0])
    helps = [opplace(name, "--help").stdout for name in names if name != "help"]
    commands = re.findall(r"(?m)^  (opplace .*)", "".join(helps))
    assert len(commands) > len(names)
    inputs = {open_the_batch(folder): np.ones((1, 3, 224, 224), "float32")}
    np.savez(folder / "inputs.npz", **inputs)
    profile = onnx_models.profile(folder / "model.onnx", inputs, folder)
    for name in ("cpu.json", "cuda.json"):
        use(profile, name, folder)
    for command in commands:
        use(folder / "open.onnx" if "--dim" in command else SQUEEZENET, "model.onnx", folder)
        run([command], folder)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.stem)
def test_a_pages_scenarios_and_cost_models_work(page, tmp_path):
    # A file to be saved is tried by the page's own commands.
    for block in set(blocks(page, "yaml")) - set(files_to_save(page).values()):
        (tmp_path / "block.yaml").write_text(block)
        opplace("place", *([] if "graph:" in block else [MOBILENET, "-c"]), tmp_path / "block.yaml")


def test_the_settings_shown_work():
    settings = re.findall(r"(?m)(?:^ | ) +--set ('[^']*'|\S+)", (ROOT / "docs/reference/cost-models.md").read_text())
    assert len(settings) >= 6
    for setting in settings:
        opplace("place", MOBILENET, "-c", "phone", "--set", setting.strip("'"))


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text().split("## Docs")[1]
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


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
