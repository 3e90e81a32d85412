"""The first form in which `extract` wrote orders, here of the shipped example, still runs."""

import gzip
from pathlib import Path

import pytest

import synthspec


def test_an_extracted_spec_of_the_first_form_gives_the_same_kind_of_lines(tmp_path):
    spec = tmp_path / "orders.yaml"
    spec.write_bytes(gzip.decompress(Path(__file__).with_name("first.extracted.yaml.gz").read_bytes()))
    table, report = synthspec.generate(spec)
    lines = table.to_pandas()
    assert report.status == "exact" and lines["order_id"].nunique() == 1045
    assert report.unit == "order"
    totals = lines["quantity"] * lines["unit_price"] * (1 - lines["discount"])
    assert lines["line_total"].to_numpy() == pytest.approx(totals, abs=0.006)
