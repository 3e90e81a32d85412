from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import synthspec
from synthspec import mining
from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.measure.pairs import common_pairs
from synthspec.models import saved, trees
from synthspec.models.pairs import with_bands
from synthspec.spec.backends import BACKENDS
from tests.sample_data import baskets, frequent, supports


def sample_like(rows, items, count=None):
    source = over_numbers(rows, items)
    return trees.fit(source, None, None).sample(count or len(rows), np.random.default_rng(0)).tolist()


def test_lengths_and_patterns_carry_over():
    source = [[int(name[1:]) for name in row] for row in baskets(rows=4000, items=60, patterns=10)]
    rows = sample_like(source, 60)
    assert (Counter(map(len, rows)) - Counter(map(len, source))).total() <= 0.03 * len(rows)
    found = supports(rows, 3)
    ratios = [found[itemset] / count for itemset, count in frequent(source, 200, 3).items() if len(itemset) == 3]
    assert len(ratios) > 20
    assert 0.85 < np.mean(ratios) < 1.15


def test_fixed_length_rows_keep_their_columns_and_implications():
    rng = np.random.default_rng(0)
    source = [[first, 3 + first, 6 + int(rng.integers(2))] for first in rng.integers(3, size=600).tolist()]
    assert set(sample_like(source, 8, 5000)) == set(map(tuple, source))


def test_a_saved_model_gives_the_same_rows(tmp_path):
    spec, path = {"backend": "trees", "support": "5%"}, str(tmp_path / "trees.model")
    first, _ = synthspec.generate(spec, {"model.save": path}, baskets())
    loaded, _ = synthspec.generate(spec, {"model.load": path}, baskets())
    assert first == loaded


def test_a_format_1_file_still_loads():
    rows = [(0, 1), (2, 3, 4), (0, 1), (0,)] * 25
    source = Transactions.over(Catalog.of(f"i{item}" for item in range(5)), Itemsets.of(rows))
    model = saved.load(BACKENDS["trees"], source, Path(__file__).with_name("format-1") / "trees.model")
    assert Counter(model.sample(100, np.random.default_rng(0)).tolist()) == Counter(rows)


def test_the_rarest_item_does_not_take_the_slots_left_over():
    source = [[int(name[1:]) for name in row] for row in baskets(rows=4000)]
    for row in source[:20]:
        row.append(24)
    assert 18 <= supports(sample_like(source, 25), 1)[24,] <= 25


def test_without_a_source_items_follow_their_weights_or_else_the_pins():
    catalog, pins, lengths = Catalog.of("abcd"), Itemsets.of([[0], [1]]), np.array([0, 1.0])

    def counts(weights):
        model = trees.without_source(catalog, weights, lengths, 1000, pins, np.array([600, 200]), 200)
        return model.sample(1000, np.random.default_rng(0)).item_counts(4)

    assert counts(np.array([1.0, 2, 3, 4])) == pytest.approx([100, 200, 300, 400], abs=2)
    assert counts(None) == pytest.approx([600, 200, 100, 100], abs=2)


@pytest.mark.parametrize("weights", [[5, 1], [1, 1, 1], [3, 0, 1], [60, 30, 20, 12, 8, 5, 4, 3]])
def test_a_small_catalog_keeps_its_weights_under_the_default_lengths(weights):
    catalog, weights = Catalog.of("abcdefgh"[: len(weights)]), np.array(weights, float)
    model = trees.without_source(catalog, weights, None, 5000, Itemsets.of(), np.zeros(0), None)
    rows = model.sample(5000, np.random.default_rng(0))
    assert rows.item_counts(len(weights)) / len(rows.items) == pytest.approx(weights / weights.sum(), rel=0.1)
    assert rows.lengths.max() > 1


def coded_table(rows=600):
    """Baskets of one length. The last column is the first two's sum, which needs both to be drawn before it."""
    first, second, noise = np.random.default_rng(0).integers(2, size=(3, rows)) * (np.arange(rows) % 5 > 0)
    cells = np.column_stack([first, 2 + second, 4 + noise, 6 + first + second])
    return Transactions.over(Catalog.of(map(str, range(9))), Itemsets.of(cells.tolist()))


def test_each_order_gives_a_row_the_chance_with_which_it_draws_it():
    model = trees.fit(coded_table(), None, None)
    assert len({tuple(one.order) for one in (model, *model.others)}) > 2
    for number, one in enumerate((model, *model.others)):
        rows, duplicates = one.sample(20_000, np.random.default_rng(0)).distinct()
        assert np.exp(model.log_likelihoods(rows)[number]) == pytest.approx(duplicates / 20_000, abs=0.02)


def test_the_other_orders_are_saved_with_the_model(tmp_path):
    source = coded_table()
    model = trees.fit(source, None, None)
    saved.save(model, BACKENDS["trees"], source, tmp_path / "model")
    loaded = saved.load(BACKENDS["trees"], source, tmp_path / "model")
    assert np.array_equal(loaded.log_likelihoods(source), model.log_likelihoods(source))


def over_numbers(rows, items):
    return Transactions.over(Catalog.of(map(str, range(items))), Itemsets.of(rows))


@pytest.mark.parametrize(("scale", "block_rows"), [(1, 30_000), (1, 1500), (3, 30_000)])
def test_a_steered_sample_is_nearer_the_common_pairs_and_keeps_its_lengths(scale, block_rows, monkeypatch):
    monkeypatch.setattr(trees, "BLOCK_ROWS", block_rows)
    source = over_numbers(([int(name[1:]) for name in row] for row in baskets(rows=3000, items=60, patterns=10)), 60)
    model, common = trees.fit(source, None, None), common_pairs(source, None, 5)
    plain, steered = (model.sample(3000 * scale, np.random.default_rng(0), *towards) for towards in ((), (common,)))

    def error(rows):
        return np.abs(mining.supports(with_bands(rows, 60), common.itemsets) - scale * common.supports).sum()

    assert error(steered) < 0.6 * error(plain)
    assert np.abs(steered.item_counts(60) / scale - source.item_counts(60)).sum() < 0.03 * len(source.items)
    assert steered.lengths.std() == pytest.approx(source.lengths.std(), rel=0.05)


def test_steering_keeps_apart_what_the_trees_keep_apart():
    """Two shops with no item in common."""
    held = np.random.default_rng(0).random((3000, 8)) < np.linspace(0.5, 0.1, 8)
    held[:, 0] = True
    source = over_numbers((np.flatnonzero(row) + 8 * (number % 2) for number, row in enumerate(held)), 16)
    rows = trees.fit(source, None, None).sample(3000, np.random.default_rng(0), common_pairs(source, None, 5))
    assert sum(row[0] < 8 <= row[-1] for row in rows.tolist()) < 0.02 * len(rows)


@pytest.mark.parametrize(("together", "is_told"), [(4, False), (8, True)])
def test_a_pair_of_a_few_rows_is_not_retold(together, is_told):
    """Items 30 to 49 are in 25 rows each, and each shares some of them with its own one of the items 50 to 69."""
    source = [[int(name[1:]) for name in row] for row in baskets(rows=6000, items=30)]
    for pair in range(20):
        for row in range(25):
            source[100 * pair + row].append(30 + pair)
        for row in range(25 - together, 37 - together):
            source[100 * pair + row].append(50 + pair)
    # As in a shop with a long tail, every row has a rare item, and so a slot that is open to the last.
    source = over_numbers(([*row, 70 + number % 1000] for number, row in enumerate(source)), 1070)
    rows = trees.fit(source, None, None).sample(6000, np.random.default_rng(0), common_pairs(source, None, 5))
    found = mining.supports(rows, Itemsets.of([30 + pair, 50 + pair] for pair in range(20)))
    assert found.mean() == pytest.approx(together * is_told, abs=1)


def test_the_rarest_items_of_long_steered_rows_get_their_rows():
    rng = np.random.default_rng(0)
    shared = rng.standard_normal((1500, 30)).repeat(5, axis=1) * np.resize([1, -1], 150)
    held = shared + rng.standard_normal((1500, 150)) > np.linspace(0.2, 1.2, 150)
    source = over_numbers([np.flatnonzero(row).tolist() for row in held], 150)
    drawn = trees.fit(source, None, None).sample(len(source), rng, common_pairs(source, None, 5))
    assert np.abs(drawn.item_counts(150) / source.item_counts(150) - 1).max() < 0.1


def test_a_columns_rarest_value_does_not_get_the_rows_that_the_others_refuse():
    """Each kind has a sign of its own, and the signs are drawn apart, so that some rows come out with none."""
    kinds = np.append(np.arange(396) % 12, [12] * 4)
    source = [[2 * sign + int(kind == sign) for sign in range(12)] + [24 + kind] for kind in kinds.tolist()]
    column = np.append(np.arange(24) // 2, [12] * 13).astype(np.int32)
    rows = Transactions.over(Catalog(tuple(map(str, range(37))), column, np.zeros(37, bool)), Itemsets.of(source))
    assert trees.fit(rows, None, None).sample(4000, np.random.default_rng(0)).item_counts(37)[36] <= 50
