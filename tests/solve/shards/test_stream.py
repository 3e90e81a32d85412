"""Sharded runs, recounted in plain Python from the rows."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from synthspec import pipeline
from synthspec.core.errors import SpecError
from synthspec.solve.shards import plan
from synthspec.spec.load import load

SOURCE_ROWS, ROWS, SHARD_ROWS = 300, 5123, 600


@pytest.fixture(scope="module")
def baskets():
    rng = np.random.default_rng(0)
    chances = 0.45 / np.arange(1, 41) ** 0.55
    return [[f"i{item}" for item in np.flatnonzero(rng.random(40) < chances)] or ["i0"] for _ in range(SOURCE_ROWS)]


@pytest.fixture(scope="module")
def source(baskets, tmp_path_factory):
    path = tmp_path_factory.mktemp("shards") / "baskets.csv"
    path.write_text("".join(",".join(basket) + "\n" for basket in baskets))
    return {"source": {"path": str(path), "layout": "baskets"}, "support": "8%"}


def run(spec, **overrides):
    result = pipeline.run(load({"rows": ROWS, "shards": {"rows": SHARD_ROWS}} | spec, overrides))
    assert result.table["transaction_id"].to_pylist() == list(range(1, result.report.rows + 1))
    return result, [tuple(sorted(row)) for row in result.table["items"].to_pylist()]


def supports(rows):
    return Counter(subset for row in rows for size in (1, 2, 3) for subset in combinations(sorted(row), size))


def assert_exact(baskets, rows):
    real, found = supports(baskets), supports(rows)
    frequent = {itemset for itemset, support in real.items() if support >= 0.08 * SOURCE_ROWS}
    assert len(rows) == ROWS
    assert {itemset for itemset, support in found.items() if support >= math.ceil(0.08 * ROWS)} == frequent
    assert all(abs(found[itemset] - real[itemset] * ROWS / SOURCE_ROWS) < 1 for itemset in frequent)


def test_supports_are_exact_over_shards_that_are_not_copies(baskets, source, tmp_path):
    result, rows = run(source, **{"output.dir": str(tmp_path)})
    assert result.report.status == "exact"
    assert len(list((tmp_path / "data.parquet").iterdir())) == 8
    assert_exact(baskets, rows)
    assert len(set(rows[:SHARD_ROWS]) & set(rows[SHARD_ROWS : 2 * SHARD_ROWS])) < SHARD_ROWS / 4


@pytest.mark.parametrize("cap", [1, 3, 11])
@pytest.mark.parametrize("remembered", [20, 100_000])
def test_a_duplicate_cap_holds_over_all_shards(baskets, source, cap, remembered, monkeypatch):
    monkeypatch.setattr(plan, "MAX_REMEMBERED", remembered)
    _, rows = run(source, **{"constraints.max_duplicates": cap})
    assert cap - 2 <= max(Counter(rows).values()) <= cap
    assert_exact(baskets, rows)


def test_the_cap_on_infrequent_duplicates_leaves_frequent_transactions_alone(baskets, source):
    _, rows = run(source, **{"constraints.infrequent_duplicates": 2})
    real = supports(baskets)
    repeated = [row for row, copies in Counter(rows).items() if copies > 2]
    assert repeated and all(real[row] >= 0.08 * SOURCE_ROWS for row in repeated)


def test_bands_hold_over_all_shards(baskets, source):
    _, rows = run(source, **{"constraints.duplicates_within": "10%"})
    found = Counter(rows)
    for basket, copies in Counter(tuple(sorted(basket)) for basket in baskets).items():
        assert found[basket] == pytest.approx(copies * ROWS / SOURCE_ROWS, rel=0.1)


def test_pins_hold_without_a_source_even_with_fewer_rows_than_shards():
    pins = [{"items": ["a", "b"], "support": 1001}, {"items": ["c", "d"], "support": 3}]
    _, rows = run({"catalog": list("abcdefghijklmnopqrst"), "constraints": {"itemsets": pins}})
    found = supports(rows)
    assert (found["a", "b"], found["c", "d"]) == (1001, 3)


def test_pins_in_conflict_are_proved_so_and_named_with_the_counts_of_the_whole():
    pins = [{"items": ["a", "b"], "support": 2000}, {"items": ["a"], "support": 1000}]
    report = run({"catalog": list("abcd"), "constraints": {"itemsets": pins}})[0].report
    assert (report.status, report.violation) == ("infeasible", 1000)
    assert any("2,000" in line for line in report.owner.conflict)


def test_a_sampling_backend_keeps_its_cap():
    result, rows = run({"backend": "uniform", "catalog": list("abcdefghijkl"), "constraints": {"max_duplicates": 2}})
    assert (len(rows), max(Counter(rows).values()), result.report.passed) == (ROWS, 2, True)


@pytest.mark.parametrize("items", [5, 11])
def test_a_cap_that_leaves_no_room_is_refused(items):
    with pytest.raises(SpecError, match="leave room for"):
        run({"backend": "uniform", "catalog": list("abcdefghijk"[:items]), "constraints": {"max_duplicates": 1}})


@pytest.mark.parametrize("cap", [None, 3])
def test_the_rows_do_not_depend_on_the_workers(source, cap):
    one, three = (run(source, **{"shards.workers": count, "constraints.max_duplicates": cap})[1] for count in (1, 3))
    assert one == three


def test_ray_gives_the_same_rows_and_the_same_refusal(source, monkeypatch):
    from synthspec.core.ray_cluster import connected

    pytest.importorskip("ray")
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    with connected(num_cpus=2):
        assert run(source, **{"shards.runner": "ray"})[1] == run(source)[1]
        with pytest.raises(SpecError, match=r"^In shard 1"):
            spec = {"backend": "uniform", "catalog": ["a", "b"], "constraints": {"max_duplicates": 9}}
            run(spec, **{"shards.runner": "ray"})
