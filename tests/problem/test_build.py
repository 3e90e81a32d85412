import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

import synthspec
from synthspec import SpecError, pipeline
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Itemsets
from synthspec.problem.scaling import scaled
from synthspec.solve import ifm
from synthspec.spec.load import load
from synthspec.spec.values import Quantity
from tests.sample_data import baskets, frequent

PAIRS = [["a", "b"]] * 30 + [["a"]] * 20 + [["b", "c"]] * 25 + [["c", "d"]] * 8 + [["d"]] * 17


def prepared(spec, source=PAIRS):
    return pipeline.prepare(load({"support": 20} | spec, has_data=True), source)


def named(problem, itemsets):
    return {"".join(sorted(problem.source.rows.catalog.names[i] for i in itemset)) for itemset in itemsets.tolist()}


@pytest.mark.parametrize(
    ("count", "scale", "slack", "wanted"),
    [(210, 1, "5%", (200, 220)), (100, 1, "5%", (95, 105)), (7, Fraction(1, 2), 0, (3, 4)), (3, 1, 5, (0, 8))],
)
def test_ranges_hold_the_whole_numbers_within_the_slack(count, scale, slack, wanted):
    found = scaled(Bounds.exactly(Itemsets.of([[0]]), np.array([count])), Fraction(scale), Quantity.parse(slack))
    assert (*found.low, *found.high) == wanted


@pytest.mark.parametrize("rows", [250, 777, 3000])
def test_supports_scale_to_floor_or_ceiling_and_keep_their_side(rows):
    source = baskets()
    table, report = synthspec.generate({"support": "5%", "rows": rows}, source=source)
    found, wanted = frequent(table["items"].to_pylist(), math.ceil(rows / 20)), frequent(source, 30)
    assert report.status == "exact"
    assert found.keys() == wanted.keys()
    assert all(abs(found[itemset] - Fraction(count * rows, 600)) < 1 for itemset, count in wanted.items())


def test_few_rows_raise_the_threshold_to_five():
    problem = prepared({"support": "10%", "rows": 20})
    assert (problem.instance.threshold, problem.instance.border_cap, problem.statistics.threshold) == (5, 4, 0.25)


def test_a_tolerance_keeps_itemsets_frequent():
    instance = prepared({"constraints": {"tolerance": 10}}).instance
    assert (instance.low.min(), instance.high.max()) == (20, 65)


def test_pins_and_bans_release_only_what_they_contradict():
    problem = prepared({"constraints": {"itemsets": [{"items": ["a"], "max": 10}], "forbid": [["b", "c"]]}})
    assert named(problem, problem.instance.released) == {"a", "ab", "bc"}
    problem = prepared({"constraints": {"itemsets": [{"items": ["c", "d"], "support": 30}]}})
    assert named(problem, problem.instance.released) == {"d"}
    assert "cd" not in named(problem, problem.instance.border)


def test_a_pin_under_the_cap_leaves_the_border_alone():
    plain, pinned = prepared({}), prepared({"constraints": {"itemsets": [{"items": ["a", "c", "d"], "min": 2}]}})
    assert named(plain, plain.instance.border) == named(pinned, pinned.instance.border)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"support": 3}, "privacy.rare_items"),
        ({"support": 101}, "only 100"),
        ({"constraints": {"length": {"min": 5}}}, "constraints.length"),
        ({"constraints": {"duplicates_within": "5%", "max_duplicates": 10}}, "max_duplicates"),
        ({"constraints": {"itemsets": [{"items": ["a"], "min": 101}]}}, "fits the pin"),
    ],
)
def test_what_cannot_hold_is_refused(spec, message):
    with pytest.raises(SpecError, match=message):
        prepared(spec)


def test_only_rows_beyond_chance_are_protected_unless_source_rows_are_asked_for():
    source = [*baskets(), [f"i{item}" for item in range(12)], ["i1"]]
    problem = prepared({}, source)
    protected = np.isin(problem.source.rows.hashes, problem.instance.rules.protected)
    assert protected[-2:].tolist() == [True, False]
    assert not len(prepared({"constraints": {"duplicates_within": "5%"}}, source).instance.rules.protected)


def test_empty_rows_come_in_the_share_that_the_source_has():
    table, _ = synthspec.generate({"support": "5%", "rows": 1400}, source=baskets() + [[]] * 100)
    assert Counter(map(len, table["items"].to_pylist()))[0] == 200


def test_auto_raises_a_threshold_that_is_not_solved(monkeypatch):
    source = baskets()
    first = synthspec.generate({}, source=source)[1].to_dict()["mining"]["threshold"]
    search = ifm.search

    def failing_at_first(instance, rows, *rest):
        return (rows, False, None) if instance.threshold == first else search(instance, rows, *rest)

    monkeypatch.setattr(ifm, "search", failing_at_first)
    table, report = synthspec.generate({}, source=source)
    threshold = report.to_dict()["mining"]["threshold"]
    assert threshold > first
    assert frequent(table["items"].to_pylist(), threshold) == frequent(source, threshold)


def test_the_same_seed_gives_the_same_rows_on_any_number_of_cores(monkeypatch):
    source, spec = baskets(), {"support": "5%", "rows": 66_000}
    table, _ = synthspec.generate(spec, source=source)
    monkeypatch.setattr("synthspec.core.jit.cores", lambda: 1)
    assert synthspec.generate(spec, source=source)[0] == table
    assert synthspec.generate(spec | {"seed": 1}, source=source)[0] != table


def test_a_raised_threshold_is_recorded_for_later_commands(monkeypatch, tmp_path):
    (tmp_path / "in.csv").write_text("".join(",".join(row) + "\n" for row in baskets()))
    spec = {"source": {"path": str(tmp_path / "in.csv")}}
    first = synthspec.extract(spec)["support"]
    search = ifm.search

    def failing_at_first(instance, rows, *rest):
        return (rows, False, None) if instance.threshold == first else search(instance, rows, *rest)

    monkeypatch.setattr(ifm, "search", failing_at_first)
    table, report = synthspec.generate(spec | {"output": {"dir": str(tmp_path / "out")}})
    written = tmp_path / "out" / "spec.yaml"
    assert synthspec.extract(written)["support"] == report.mining.threshold > first
    assert synthspec.validate(written, tmp_path / "out" / "data.parquet").status == "exact"
    assert synthspec.generate(written)[0] == table
