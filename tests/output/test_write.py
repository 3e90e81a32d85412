import hashlib
import json
import math

from synthspec.output.folder import write_reports
from synthspec.spec.load import load
from synthspec.validation.report import Figure, Plots


def test_the_json_is_strict_lists_its_neighbours_and_the_spec_loads_back(tmp_path, make_report):
    spec = load({"catalog": ["no", "007", "é"], "rows": 5, "backend": "ifm"})
    (tmp_path / "data.parquet").mkdir()
    (tmp_path / "data.parquet" / "part-0.parquet").write_bytes(b"rows")
    unmeasurable = Figure("discrepancy", "Discrepancy", "Read.", "lower", "share", math.nan)
    write_reports(tmp_path, spec, make_report(plots=Plots(), fidelity=(unmeasurable,)))

    content = json.loads((tmp_path / "report.json").read_text())
    assert content["fidelity"] == {"discrepancy": None}
    assert set(content["files"]) == {"data.parquet/part-0.parquet", "report.html", "spec.yaml"}
    assert content["files"]["data.parquet/part-0.parquet"] == hashlib.sha256(b"rows").hexdigest()
    assert load(tmp_path / "spec.yaml").catalog == ("no", "007", "é")
