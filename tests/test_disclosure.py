"""What the output, its gaps and an extracted spec may give away."""

from collections import Counter
from itertools import product

import numpy as np
import pyarrow as pa
import pytest

import synthspec
from synthspec import pipeline
from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.measure.distinctive import distinctive
from synthspec.spec.load import load
from tests.sample_data import baskets


def rows_of(table):
    return Counter(zip(*table.to_pydict().values(), strict=True))


def shop(seed=0, customers=300):
    """Order lines of ordinary customers, with one order each."""
    rng = np.random.default_rng(seed)
    return [(f"c{n}", [f"i{k}" for k in rng.choice(60, rng.integers(1, 6), replace=False)]) for n in range(customers)]


def order_lines(orders):
    lines = [(order, person, item) for order, (person, items) in enumerate(orders) for item in items]
    return pa.table(dict(zip(("order", "buyer", "item"), zip(*lines, strict=True), strict=True)))


LONG = {"layout": "long", "id": "order", "item": "item", "person": "buyer"}


@pytest.mark.parametrize("copies", [1, 6], ids=["narrow", "with columns that repeat each other"])
def test_what_a_large_output_lacks_says_nothing_about_the_source(copies):
    rng = np.random.default_rng(0)
    values = rng.integers(6, size=(300, 4))
    source = pa.table({f"c{k}_{n}": [f"v{v}" for v in values[:, k]] for k in range(4) for n in range(copies)})
    table, _ = synthspec.generate({"source": {"layout": "table"}, "rows": 30_000}, source=source)
    real, made = (rows_of(side.select([f"c{k}_0" for k in range(4)])) for side in (source, table))
    absent = set(product([f"v{v}" for v in range(6)], repeat=4)) - set(made)
    # Real rows are no commoner among the absent ones than among all.
    assert len(absent & set(real)) <= max(0.02, len(absent) / 6**4) * len(real)
    others = [made[row] for row in made if row not in real]
    assert np.mean([made[row] for row in real]) > 0.8 * np.mean(others)


def test_a_long_basket_is_distinctive_until_enough_people_have_it():
    ordinary = [[int(item[1:]) for item in items] for _, items in shop()]
    rows = Transactions.over(Catalog.of(map(str, range(60))), Itemsets.of([*ordinary, *[range(14)] * 6]))
    one_person = np.minimum(np.arange(len(rows)), len(ordinary))
    assert distinctive(rows, one_person, 5).tolist() == [False] * len(ordinary) + [True] * 6
    assert not distinctive(rows, None, 5).any()


def test_a_standing_order_is_neither_copied_nor_learned_nor_extracted():
    habit = [f"i{k}" for k in range(14)]
    variations = [[item for item in habit if item != left_out] for left_out in habit]
    source = order_lines([*shop(), *(("regular", items) for items in variations * 2)])
    spec = {"source": LONG, "support": 12, "max_itemset_size": 3}
    table, report = synthspec.generate(spec, source=source)
    assert report.status == "exact"
    assert max(len(set(row) & set(habit)) for row in table["items"].to_pylist()) < 10
    pins = [set(pin["items"]) for pin in synthspec.extract(spec, source=source)["source"]["itemsets"]]
    buyers = [*(set(items) for _, items in shop()), set(habit)]
    assert min(sum(pin <= bought for bought in buyers) for pin in pins) >= 5
    assert max(synthspec.extract(spec, source=source)["lengths"]) < 13


@pytest.mark.parametrize("constant", [{}, {"country": ["NL"] * 150}])
def test_defaults_do_not_fix_the_joint_distribution_of_a_narrow_table(constant):
    rng = np.random.default_rng(0)
    first, *cells = product("ab", "cde", "fgh")
    rows = [first, *(cells[k] for k in rng.integers(len(cells), size=149))]
    source = pa.table(dict(zip("xyz", zip(*rows, strict=True), strict=True)) | constant)
    for seed in range(3):
        table, report = synthspec.generate({"source": {"layout": "table"}, "seed": seed}, source=source)
        assert (report.status, report.mining.max_itemset_size) == ("exact", 2)
        assert rows_of(table) != rows_of(source)


def test_auto_constrains_pairs_where_long_itemsets_would_take_it_to_every_row():
    rng = np.random.default_rng(0)
    source = [[f"k{k}" for k in range(20) if rng.random() < 0.997] + row for row in baskets(rows=800, items=10)]
    statistics = pipeline.prepare(load({}, has_data=True), source).statistics
    assert statistics.max_size == 2
    assert statistics.threshold < 0.25
    assert (statistics.supports.low[statistics.supports.itemsets.lengths == 2] < 700).sum() > 100


def test_an_extracted_spec_has_no_count_that_a_pin_hides():
    source = baskets()
    real = sum("i3" in row for row in source)
    shared = synthspec.extract({"constraints": {"itemsets": [{"items": ["i3"], "max": 20}]}}, source=source)
    assert real > 20
    assert shared["catalog"]["i3"] == 20


def test_an_extracted_spec_has_no_forbidden_number():
    rng = np.random.default_rng(0)
    source = pa.table({"code": rng.choice([0, 1, 2, 917], 500), "sex": rng.choice(["m", "f"], 500)})
    shared = synthspec.extract(
        {"source": {"layout": "table"}, "constraints": {"forbid": [["code=917"]]}}, source=source
    )
    assert "917" not in repr(shared)
    assert set(synthspec.generate(shared)[0]["code"].to_pylist()) == {0, 1, 2}


def test_a_source_of_too_few_people_is_refused():
    source = order_lines([(f"c{number % 3}", items) for number, (_, items) in enumerate(shop())])
    with pytest.raises(synthspec.SpecError, match="only 3 in 'buyer'"):
        synthspec.generate({"source": LONG}, source=source)


def test_a_pin_that_hides_a_rule_releases_every_superset():
    source = [["a", "b", "c"]] * 20 + [["a", "b"]] * 40 + [["a"], ["b"], ["c"], ["d"]] * 40
    spec = {"support": 15, "constraints": {"itemsets": [{"items": ["a", "b"], "max": 20}]}}
    _, report = synthspec.generate(spec, source=source)
    assert (report.status, set(report.owner.released)) == ("exact", {"{a, b}", "{a, b, c}"})
