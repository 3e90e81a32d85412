import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from synthspec.spec.json_schema import SHIPPED, json_schema
from synthspec.spec.reference import key_reference

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def editor():
    return Draft202012Validator(json.loads(SHIPPED.read_bytes()))


def test_the_shipped_schema_is_current(editor):
    assert editor.schema == json_schema(), "renew it: python -m synthspec.spec.reference"
    Draft202012Validator.check_schema(editor.schema)
    assert "0.5%" in editor.schema["properties"]["support"]["description"]


def test_the_key_reference_is_current():
    page = (ROOT / "docs/spec.md").read_text("utf-8")
    assert page.endswith(key_reference()), "renew it: python -m synthspec.spec.reference"


def test_an_editor_accepts_the_shipped_specs_and_the_short_forms(editor):
    for path in (ROOT / "specs").glob("*.yaml"):
        editor.validate(yaml.safe_load(path.read_bytes()))
    editor.validate({"constraints": "ifm_g", "ifm": None, "catalog": [7, False], "output": {"formats": "csv"}})
    editor.validate({"constraints": {"suppress": "<t4,t6>"}, "validate": {"min_overall_accuracy": 0.9}})


@pytest.mark.parametrize("spec", [{"suport": 5}, {"backend": "vea"}, {"rows": 0}, {"constraints": {"length": 3}}])
def test_an_editor_marks_mistakes(editor, spec):
    assert not editor.is_valid(spec)
