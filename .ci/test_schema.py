"""A real validator takes the schemas, and by them accepts what opplace does."""

import json

import pytest
import yaml
from conftest import MODELS, ROOT, opplace
from jsonschema import Draft7Validator


def validator(kind):
    schema = json.loads(opplace("schema", kind).stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.mark.parametrize(("kind", "folder"), [("scenario", "scenarios"), ("cost-model", "cost_models")])
def test_the_projects_own_files_are_valid(kind, folder):
    paths = sorted((ROOT / folder).glob("*.yaml"))
    assert paths
    for path in paths:
        validator(kind).validate(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    "command",
    [
        ["generate", "training", "--ops", 40],
        ["annotate", MODELS / "mobilenet_v2_uint8.tflite", "-c", "phone"],
        ["annotate", ROOT / "scenarios/decoder_loop.yaml"],
        ["annotate", ROOT / "scenarios/rewrite_where_it_pays.yaml"],
    ],
)
def test_what_opplace_writes_is_valid(command, tmp_path):
    opplace(*command, "-o", tmp_path / "written.json")
    validator("scenario").validate(json.loads((tmp_path / "written.json").read_text()))


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [
        ({"$schema": "s.json", "x-notes": [1], "objective": "Latency", "constraints": None}, True),
        ({"objective": "speed"}, False),
        ({"objectve": "energy"}, False),
        ({"graph": {"ops": [{"name": "a"}]}}, False),
        ({"graph": {"ops": [{"name": "a", "type": [], "cost": {"CPU": -1}}]}}, False),
        ({"constraints": {"colocate": ["a", "b"]}}, False),
        ({"cost_model": {"extends": "phone", "devices": {"GPU": {"count": 65}}}}, False),
        ({"cost_model": {"extends": "phone", "devices": {"GPU": {"rewrites": "sub-to-add", "memory": None}}}}, True),
        ({"cost_model": {"extends": "phone", "devices": {"GPU": {"rewrites": "sub-to-mul"}}}}, False),
    ],
)
def test_the_schema_and_the_reader_agree(change, is_valid, tmp_path):
    scenario = {"cost_model": "phone", "graph": {"ops": []}, **change}
    (tmp_path / "s.json").write_text(json.dumps(scenario))
    assert validator("scenario").is_valid(scenario) == is_valid
    opplace("place", tmp_path / "s.json", statuses=(0 if is_valid else 2,))
