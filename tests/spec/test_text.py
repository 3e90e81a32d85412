"""Names stay as typed, in the specs that we read and in those that we write."""

import random
from pathlib import Path

import pytest
import yaml

from synthspec.spec import document
from synthspec.spec.dump import settings, to_yaml, yaml_text
from synthspec.spec.load import load

YAML_TRAPS = ["no", "on", "007", "010", "1e3", "1.10", "12:30", "null", "NA", "~", "2024-01-02", "0x1F", "1_000"]
SYMBOLS = [
    "<script>",
    "=SUM(A1)",
    "${x}",
    "${seed}",
    "${oc.env:HOME}",
    "[bold]",
    "a,b",
    "???",
    "a: b",
    "#1",
    "é\x1b\x85",
]


def test_names_that_yaml_would_convert_stay_text(write):
    listed = f"[{', '.join(YAML_TRAPS)}]"
    assert load(write(f"rows: 1\ncatalog: {listed}", source=False)).catalog == tuple(YAML_TRAPS)
    assert load({"rows": 1}, [f"catalog={listed}"]).catalog == tuple(YAML_TRAPS)
    weighted = "".join(f"\n  {name}: 010" for name in YAML_TRAPS)
    assert load(write(f"rows: 1\ncatalog: {weighted}", source=False)).catalog == dict.fromkeys(YAML_TRAPS, 10)


def test_numbers_from_python_can_name_items():
    assert load({"rows": 1, "catalog": range(3)}).catalog == ("0", "1", "2")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(tmp_path, encoding):
    (tmp_path / "spec.yaml").write_text("---\nrows: 3\ncatalog:\n  - café\n---\n", encoding, newline="\r\n")
    assert load(tmp_path / "spec.yaml").catalog == ("café",)


def test_anchors_and_merge_keys_work(write):
    path = write("variants:\n  a: &a {seed: 1, rows: 2}\n  b: {rows: 3, <<: *a}")
    spec = load(path, ["variant=b"])
    assert (spec.seed, spec.rows) == (1, 3)


def test_any_text_survives_writing_for_us_and_for_other_readers():
    rng = random.Random(0)
    letters = "ay1e.%-_ :,#'\"\\[]{}&*!|>=~?\n\t\0\u2028\ufeff\U0001f600é²"
    names = YAML_TRAPS + SYMBOLS + ["".join(rng.choices(letters, k=rng.randrange(5))) for _ in range(3000)]
    data = {"list": names, "short": [[name] for name in names], "keys": {name: name for name in names}}
    assert document.parse(yaml_text(data), "text") == data
    assert yaml.load(yaml_text(data), yaml.CSafeLoader) == data


@pytest.mark.parametrize(
    "overrides", [[], ["constraints=ifm_g", "support=0.125%", "backend=poisson", "ifm.time_limit=1e-7"]]
)
def test_the_resolved_spec_loads_to_the_same_values_and_sets_the_same_keys(write, overrides):
    names = YAML_TRAPS + SYMBOLS
    Path("${x}.csv").touch()
    rules = {"forbid": [names], "itemsets": [{"items": names, "min": "5%"}], "suppress": ["007", names]}
    spec = load({"source": {"path": "${x}.csv", "item": "${seed}", "holdout": 0.2}, "constraints": rules}, overrides)
    again = load(write(to_yaml(spec), source=False))
    assert settings(again) == settings(spec)
    assert again.constraints.model_fields_set == spec.constraints.model_fields_set
    assert again.model_fields_set - {"backend", "seed"} == spec.model_fields_set - {"backend", "seed"}
