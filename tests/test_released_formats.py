"""What the first release wrote, in format-1/, opens whole."""

import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import yaml

import synthspec
from synthspec.cli import execute
from tests.sample_data import supports

pytestmark = pytest.mark.parametrize("name", ["baskets", "table"])


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "stored"))


def test_its_data_is_still_exact_and_has_the_digest_in_its_report(name):
    earlier = json.loads(Path(f"{name}-run/report.json").read_text())
    report = synthspec.validate(f"{name}.yaml", f"{name}-run/data.parquet").to_dict()
    assert (report["status"], report["mining"]) == ("exact", earlier["mining"])
    assert report["source"]["digest"] == earlier["source"]["digest"]
    # A figure over nothing was 1 then, and is absent now.
    assert {"rule_accuracy": 1} | report["fidelity"] == pytest.approx(report["fidelity"] | earlier["fidelity"])
    assert earlier.keys() - {"files"} <= report.keys()


def test_its_run_folder_passes_check_and_is_replaced_by_a_rerun(name):
    assert execute(["check", f"{name}.yaml", f"{name}-run", "output.formats=csv"]) == 0
    assert execute(["run", f"{name}.yaml", "output.formats=jsonl", f"output.dir={name}-run"]) == 0
    assert sorted(path.name for path in Path(f"{name}-run").glob("data.*")) == ["data.jsonl", "data.parquet"]


def test_its_resolved_spec_runs(name):
    _, report = synthspec.generate(f"{name}-run/spec.yaml", {"source.path": f"{name}.csv", "model.save": None})
    assert report.status == "exact"


def test_its_saved_model_loads(name):
    loaded, report = synthspec.generate(f"{name}.yaml", {"model.load": f"{name}.model"})
    assert report.status == "exact"
    assert loaded.schema == pq.read_schema(f"{name}-run/data.parquet")


@pytest.mark.parametrize("scale", [1, 3])
def test_its_extracted_spec_keeps_every_support_at_any_size(name, scale):
    written = yaml.safe_load(Path(f"{name}.extracted.yaml").read_text())
    table, report = synthspec.generate(f"{name}.extracted.yaml", {"rows": scale * written["rows"]})
    assert report.status == "exact"
    assert table.schema == pq.read_schema(f"{name}-run/data.parquet")
    if name == "baskets":
        rows = table["items"].to_pylist()
    else:
        rows = [[f"{key}={row[key]}" for key in ("town", "plan")] for row in table.to_pylist()]
    found, named = supports(rows), {item for row in rows for item in row}
    pins = [pin for pin in written["constraints"]["itemsets"] if "support" in pin and named >= set(pin["items"])]
    assert len(pins) > 10
    assert [found[tuple(sorted(pin["items"]))] for pin in pins] == [scale * pin["support"] for pin in pins]
