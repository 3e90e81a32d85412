"""Awkward inputs, followed from the user's file to the files that a run writes."""

import csv
import json
import os
import random
import subprocess
import sys
from collections import Counter
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import synthspec
from synthspec.cli import execute

BACKENDS = ["ifm", "trees", "mixture", "poisson"]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(text, *overrides, spec="", status=0):
    """Run on a file with this text; give back the baskets written."""
    Path("in.csv").write_text(text, encoding="utf-8")
    Path("in.yaml").write_text("source: {path: in.csv, layout: baskets, header: false}\n" + spec, encoding="utf-8")
    assert execute(["run", "in.yaml", "output.dir=out", *overrides]) == status
    if status == 2:
        assert not Path("out").exists()
        return None
    return [frozenset(items) for items in pq.read_table("out/data.parquet")["items"].to_pylist()]


def report(folder="out"):
    return json.loads(Path(folder, "report.json").read_text(encoding="utf-8"))


def item_counts(rows):
    return Counter(item for row in rows for item in row)


def shop():
    """600 baskets of 12 items, in which tea and biscuits go together."""
    rng, lines = random.Random(0), []
    for _ in range(600):
        basket = [item for item in "abcdefghij" if rng.random() < 0.2]
        basket += rng.choice([[], [], ["tea"], ["biscuits"], ["tea", "biscuits"]])
        lines.append(",".join(basket or ["a"]) + "\n")
    return "".join(lines)


def test_a_share_that_floats_would_round_up_is_exact():
    rows = run("a,b\n" * 7 + "a\n" * 9 + "c\n" * 9, "support=0.28")
    assert (report()["mining"]["threshold"], report()["mining"]["frequent"]) == (7, 4)
    assert rows.count({"a", "b"}) == 7


def test_padding_spaces_and_repeats_make_no_items():
    rows = run("milk,milk,bread\n" * 10 + "tea,,\n" * 10 + "milk, tea,\n" * 10)
    assert item_counts(rows) == {"milk": 20, "bread": 10, "tea": 20}
    assert report()["source"]["repeated_items"] == 10
    assert "counted once" in Path("out/report.html").read_text(encoding="utf-8")


def test_names_that_look_like_numbers_or_gaps_stay_as_typed_in_data_and_specs():
    text = "02116,NA\n2116,null\nno\n02116,2116\n" * 10
    rows = run(text, spec="constraints: {forbid: [[02116, null], [no, NA]]}")
    assert item_counts(rows) == {"02116": 20, "2116": 20, "NA": 10, "null": 10, "no": 10}
    assert execute(["run", "out/spec.yaml", "output.dir=again"]) == 0
    assert report("again")["digest"] == report()["digest"]


def test_one_hot_quantities_and_words_are_present():
    rows = run("a,b,c\n" + "3,True,no\n0,yes,1.0\n" * 10, "source.layout=onehot", "source.header=true")
    assert Counter(rows) == {frozenset("ab"): 10, frozenset("bc"): 10}


@pytest.mark.parametrize("backend", BACKENDS)
def test_identical_rows_are_generated(backend):
    assert run("a,b\n" * 20, f"backend={backend}") == [{"a", "b"}] * 20


def test_an_item_in_every_row_stays_in_every_row():
    assert all("bag" in row for row in run(shop().replace("\n", ",bag\n")))


def test_one_row_is_named_only_once_privacy_allows_it():
    assert run("a,b\n") == [{"rare_1", "rare_2"}]
    assert run("a,b\n", "privacy.rare_items=1", "support=1") == [{"a", "b"}]
    assert report()["mining"]["frequent"] == 3


def test_a_long_repeated_basket_keeps_its_support():
    bundle = {f"i{number}" for number in range(28)}
    text = (",".join(sorted(bundle)) + "\n") * 30 + "a,b\nb,c\n" * 50
    assert sum(bundle <= row for row in run(text, "support=20")) == 30
    assert item_counts(run(text, "support=31"))["b"] == 100


def test_a_column_with_a_new_text_in_every_row_adds_no_items_and_leaks_none():
    table = pa.table({"note": [f"secret {row}" for row in range(2000)], "size": ["s", "m"] * 1000})
    output, result = synthspec.generate({}, source=table)
    assert result.to_dict()["source"]["items"] == 2
    assert not any("secret" in note for note in output["note"].to_pylist())


@pytest.mark.parametrize(
    ("override", "nearest"), [("constraints.forbid=[[biscits]]", "biscuits"), ("suport=5%", "support")]
)
def test_a_misspelling_is_refused_with_the_nearest_name(override, nearest, capsys):
    run(shop(), override, status=2)
    assert f"Did you mean '{nearest}'?" in capsys.readouterr().err


def customers():
    rng = random.Random(1)
    cities = ["Rome"] * 420 + ["Oslo"] * 220 + ["Paris"] * 148 + ["Lima"] * 8 + ["w", "x", "y", "z"]
    columns = {name: rng.choices("pqrs", [4, 3, 2, 1], k=len(cities)) for name in ("plan", "size", "shop", "tier")}
    return pa.table({"city": cities, **columns})


@pytest.mark.parametrize("seed", range(3))
def test_a_category_in_one_row_of_a_hundred_keeps_its_rate_beside_rare_ones(seed):
    output, _ = synthspec.generate({"support": "10%", "seed": seed}, source=customers())
    assert 6 <= output["city"].to_pylist().count("Lima") <= 10


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_choice_has_one_value_in_every_row(backend):
    output, result = synthspec.generate({"support": "10%", "backend": backend}, source=customers())
    assert result.passed
    assert set(output["plan"].to_pylist()) == set("pqrs")
    assert output["city"].null_count == 0


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_rule_that_the_source_breaks_holds_in_the_output(backend):
    rows = run(shop(), f"backend={backend}", "support=5%", "constraints.forbid=[[tea, biscuits]]")
    assert len(rows) == 600
    assert not any({"tea", "biscuits"} <= row for row in rows)
    assert min(item_counts(rows)["tea"], item_counts(rows)["biscuits"]) > 100


@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_a_rule_that_rejects_nearly_every_sample_is_met_or_refused(backend, capsys):
    rules = [f"backend={backend}", "constraints.max_duplicates=1"]
    run(shop(), *rules, "constraints.length.min=11", status=2)
    assert "max_duplicates" in capsys.readouterr().err
    rows = run(shop(), *rules, "constraints.length.min=8")
    assert len(set(rows)) == len(rows) == 600
    assert min(map(len, rows)) >= 8


def test_rows_follow_the_seed_and_not_the_hash_seed():
    rows = run(shop(), "constraints.forbid=[[tea, biscuits]]", "support=5%")
    for hash_seed in "12":
        command = [sys.executable, "-m", "synthspec", "run", "out/spec.yaml", f"output.dir={hash_seed}"]
        subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": hash_seed}, check=True, capture_output=True)
        assert pq.read_table(f"{hash_seed}/data.parquet") == pq.read_table("out/data.parquet")
    assert Counter(run(shop(), "constraints.forbid=[[tea, biscuits]]", "support=5%", "seed=1")) != Counter(rows)


def test_a_hidden_rare_value_leaves_its_column_typed():
    days = [date(2024, 1, 1), date(2024, 2, 1)] * 50 + [date(1999, 9, 9)]
    table = pa.table({"children": pa.array([0] * 50 + [1] * 50 + [17], pa.int16()), "day": days})
    output, _ = synthspec.generate({}, source=table)
    assert output.schema.types == table.schema.types
    assert set(output["children"].to_pylist()) == {0, 1, None}
    assert set(output["day"].to_pylist()) == {*days[:2], None}


def test_items_that_look_like_code_stay_text(capsys):
    names = {"<script>", "=SUM(A1)", "${x}", "[bold]", "a,b"}
    text = '<script>,=SUM(A1)\n${x},[bold]\n"a,b",[bold]\n' * 10
    rows = run(text, "output.formats=[csv]", spec='constraints: {forbid: [["${x}", "a,b", "<script>", "[bold]"]]}')
    assert set(item_counts(rows)) == names
    assert "<script>" not in Path("out/report.html").read_text(encoding="utf-8")
    cells = {cell for line in csv.reader(Path("out/data.csv").read_text("utf-8-sig").splitlines()) for cell in line}
    assert cells == names - {"=SUM(A1)"} | {"'=SUM(A1)"}

    assert execute(["run", "out/spec.yaml", "output.dir=again"]) == 0
    assert execute(["extract", "in.yaml"]) == 0
    assert set(item_counts(synthspec.generate("in.extracted.yaml")[0]["items"].to_pylist())) == names
    capsys.readouterr()
    assert execute(["mine", "in.yaml"]) == 0
    printed = capsys.readouterr().out
    assert all(name in printed for name in names)
