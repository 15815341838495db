"""Each way to install gives a command, and with pip a package, that work away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnx_models
import pytest
from conftest import MODELS, ROOT

TARGET = ROOT / "target/install"
# What is tested is that nothing is missing, so the builds are the quickest that there are.
QUICK = {"CARGO_TARGET_DIR": str(TARGET), "CARGO_PROFILE_DEV_OPT_LEVEL": "0", "CARGO_PROFILE_DEV_DEBUG": "0"}

EXAMPLE = """example (float[batch, 3, 224, 224] x) => (float[batch, 256, 1, 1] y) <int64[4] sizes = {256, 3, 7, 7}> {
    w = ConstantOfShape <value = float[1] {0.5}> (sizes)
    [conv1] c = Conv(x, w)
    r = Relu(c)
    y = GlobalAveragePool(r)
}"""


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, env={**os.environ, **QUICK}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def from_the_crate(source, home):
    # Cargo verifies against a registry in the target folder, and keeps what it unpacks from that path for good. So a
    # folder that an earlier run has used would give that run's code.
    with tempfile.TemporaryDirectory() as target:
        run(
            "cargo",
            "package",
            "--workspace",
            "--exclude=opplace-python",
            "--locked",
            "--target-dir",
            target,
            cwd=source,
        )
        for path in Path(target).glob("package/*.crate"):
            with tarfile.open(path) as crate:
                crate.extractall(home.parent / "unpacked", filter="data")
    packages = {path.name.rpartition("-")[0]: path for path in (home.parent / "unpacked").iterdir()}
    assert len(packages) == 4 and all((path / "LICENSE").exists() for path in packages.values())
    # No registry has the parts, so the unpacked ones stand in for them.
    command = packages.pop("opplace")
    patches = [f"--config=patch.crates-io.{name}.path='{path}'" for name, path in packages.items()]
    run("cargo", "install", "--debug", "--root", home, "--path", command, *patches, cwd=home)


def from_git(source, home):
    # Cargo takes a checkout never to change, so it would reuse what it built from an earlier one.
    run("cargo", "clean", *(f"--package=opplace{part}" for part in ["", "-arena", "-graph", "-solver"]), cwd=source)
    run("cargo", "install", "--locked", "--debug", "--root", home, "--git", source.as_uri(), cwd=home)


def make_environment(home):
    """It has the runtimes of this one, so that nothing large is fetched again, and nothing of the checkout."""
    run(sys.executable, "-m", "venv", home, cwd=home)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "runtimes.pth").write_text(sysconfig.get_path("purelib"))


def from_a_wheel(source, home):
    # By way of the source distribution, which has to be whole too.
    run(sys.executable, "-m", "maturin", "build", "--sdist", "--profile", "dev", "--out", "wheels", cwd=source)
    (wheel,) = (source / "wheels").glob("*-abi3-*.whl")
    make_environment(home)
    run(home / "bin/pip", "install", "--no-index", "--ignore-installed", wheel, cwd=home)


def from_git_with_pip(source, home):
    make_environment(home)
    quick = "--config-settings=maturin.build-args=--profile dev"
    run(home / "bin/pip", "install", "--ignore-installed", quick, f"git+{source.as_uri()}", cwd=home)


def run_the_python_examples(home):
    where = run(home / "bin/python", "-c", "import opplace; print(opplace.__path__[0])", cwd=home).strip()
    assert Path(where).is_relative_to(home) and {"py.typed", "_native.pyi"} <= set(os.listdir(where))
    onnx.save(onnx_models.parse(EXAMPLE), home / "model.onnx")
    profile = onnx_models.profile(home / "model.onnx", {"x": np.ones((1, 3, 224, 224), "float32")}, home)
    shutil.copy(profile, home / "cpu.json")
    for page in ("README.md", "docs/reference/python.md", "docs/guides/running.md", "docs/guides/tuning.md"):
        examples = "\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text()))
        # There is no CUDA to count on.
        script = 'import numpy; x = numpy.ones((1, 3, 224, 224), "float32")\n' + examples.replace(
            '"cuda"', '"openvino"'
        )
        script = script.replace('"tuned", inputs', '"tuned", budget=5, inputs')
        assert "opplace." in examples
        run(home / "bin/python", "-c", script, cwd=home)


@pytest.mark.parametrize("install", [from_the_crate, from_git, from_a_wheel, from_git_with_pip])
def test_an_installed_command_needs_nothing_from_its_source(install, tmp_path):
    source, home = tmp_path / "source", tmp_path / "home"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", "target", "corpus", "artifacts", "*.so"))
    for step in ("init", "add .", "-c user.name=opplace -c user.email=opplace@localhost commit -m all"):
        run("git", *step.split(), cwd=source)
    home.mkdir()
    install(source, home)
    shutil.rmtree(source)
    opplace, model = home / "bin/opplace", MODELS / "mobilenet_v2_uint8.tflite"
    assert "cloud-tpu" in run(opplace, "cost-models", cwd=home)
    assert json.loads(run(opplace, "place", model, "-c", "coral", "--json", "--html", "p.html", cwd=home))["optimal"]
    run(opplace, "split", model, "-c", "coral", "-o", "pieces", cwd=home)
    assert "total" in run(sys.executable, "-I", "pieces/run.py", "--runs=1", cwd=home)
    if (home / "bin/python").exists():
        run_the_python_examples(home)
