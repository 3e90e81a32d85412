import datetime as dt
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import synthspec
from synthspec import pipeline
from synthspec.cli import execute
from synthspec.spec.load import load

ITEMS = ["no", "007", "${x}", "a: b", "null", "tea"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def baskets():
    rng = np.random.default_rng(0)
    rows = [[item for item in ITEMS if rng.random() < 0.35] or ["tea"] for _ in range(400)]
    rows += [["tea", f"caviar {k}"] for k in range(7)] + [[*ITEMS, "truffle", "saffron"]]
    pq.write_table(pa.table({"id": [f"person {k}" for k in range(len(rows))], "items": rows}), "secret.parquet")
    Path("shop.yaml").write_text("source: {path: secret.parquet}\nsupport: 20\n")
    return rows


def frequent(rows):
    subsets = Counter(subset for row in rows for size in (1, 2, 3, 4) for subset in combinations(sorted(row), size))
    return {subset: count for subset, count in subsets.items() if count >= 20}


def test_the_extracted_spec_gives_the_same_supports_without_the_source(baskets):
    assert execute(["extract", "shop.yaml"]) == 0
    Path("secret.parquet").unlink()
    assert execute(["run", "shop.extracted.yaml", "output.dir=out"]) == 0
    assert frequent(pq.read_table("out/data.parquet")["items"].to_pylist()) == frequent(baskets)


@pytest.mark.parametrize("rows", [20, 100, 1001])
def test_the_extracted_spec_scales_to_other_sizes(baskets, rows):
    assert execute(["extract", "shop.yaml"]) == 0
    result = pipeline.run(load("shop.extracted.yaml", {"rows": rows}))
    teas = sum("tea" in row for row in result.table["items"].to_pylist())
    assert result.report.status == "exact"
    assert abs(teas - rows * frequent(baskets)["tea",] / len(baskets)) < 1


def test_it_holds_no_path_rare_item_rule_or_small_count(baskets, capsys):
    rules = [
        "constraints.suppress=[person 3]",
        "constraints.forbid=[[007], [tea, 'no']]",
        "constraints.max_duplicates=90",
    ]
    assert execute(["extract", "shop.yaml", *rules]) == 0
    text, spec = Path("shop.extracted.yaml").read_text(), load("shop.extracted.yaml")
    assert not any(word in text for word in ("secret", "caviar", "truffle", "person", "007", "forbid", "suppress"))
    assert {"tea", "no"} not in [set(pin.items) for pin in spec.source.itemsets]
    assert min(*spec.catalog.values(), *spec.lengths.values()) >= 5
    assert spec.constraints.max_duplicates.value == 90
    assert "suppress, forbid" in capsys.readouterr().err


def test_a_threshold_that_gives_the_source_away_is_refused(baskets):
    assert execute(["extract", "shop.yaml", "support=2"]) == 2
    assert not Path("shop.extracted.yaml").exists()


def test_a_table_comes_back_with_its_columns_and_types():
    rng = np.random.default_rng(0)
    table = pa.table(
        {
            "id": range(600),
            "pay": [*rng.uniform(10, 90, 599).round(2), 987654.25],
            "day": [dt.date(2024, 1, 1) + dt.timedelta(int(day)) for day in rng.integers(300, size=600)],
            "town": [*rng.choice(["Rome", "no"], 599), "Atlantis"],
            "tags": [list("abc"[: row % 4]) for row in range(600)],
        }
    )
    pq.write_table(table, "secret.parquet")
    Path("people.yaml").write_text("source: {path: secret.parquet}\nsupport: 40\n")
    assert execute(["extract", "people.yaml", "-o", "shared.yaml"]) == 0
    assert not any(word in Path("shared.yaml").read_text() for word in ("Atlantis", "987654"))
    assert execute(["run", "shared.yaml", "output.dir=out"]) == 0
    output = pq.read_table("out/data.parquet")
    assert output.schema == pq.read_schema("secret.parquet")
    assert output["town"].to_pylist().count("Rome") == table["town"].to_pylist().count("Rome")


def test_python_extracts_a_spec_that_generate_takes_as_it_is():
    rows = [["tea", "jam"]] * 30 + [["tea"]] * 20 + [["jam", "caviar"]]
    shared = synthspec.extract({"support": 10}, source=rows)
    assert "caviar" not in repr(shared)
    table, report = synthspec.generate(shared)
    assert report.passed
    assert sum({"tea", "jam"} <= set(items) for items in table["items"].to_pylist()) == 30
