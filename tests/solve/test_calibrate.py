from itertools import combinations

import numpy as np
import pytest

from synthspec import mining
from synthspec.core.itemsets import Itemsets
from synthspec.solve.calibrate import Targets, calibrate

ITEMSETS = Itemsets.of([(0,), (1,), (0, 1), (1, 2, 3)])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def pool(rng):
    return Itemsets.from_cells(*np.nonzero(rng.random((4000, 8)) < 0.3), 4000)


def test_chosen_rows_meet_precise_targets_and_keep_what_has_none(pool, rng):
    wanted = np.array([220.0, 110, 70, 25])
    rows = pool.take(calibrate(pool, 500, [Targets.of_supports(pool, ITEMSETS, wanted, np.full(4, 0.1))], rng))
    assert len(rows) == 500
    assert np.abs(mining.supports(rows, ITEMSETS) - wanted).max() <= 1
    assert np.abs(rows.item_counts(8)[4:] - 150).max() < 35


def test_targets_that_disagree_are_weighed_by_their_variances(pool, rng):
    twice = Targets.of_supports(pool, Itemsets.of([(0,), (0,)]), np.array([100.0, 200]), np.array([1.0, 3]))
    assert pool.take(calibrate(pool, 500, [twice], rng)).item_counts(8)[0] == 125


def test_clipped_rows_count_by_their_contributions(pool, rng):
    clipped = 1 / np.sqrt(np.maximum(pool.lengths, 1))
    targets = Targets.of_supports(pool, Itemsets.of([(0,)]), np.array([120.0]), np.ones(1), clipped)
    chosen = calibrate(pool, 500, [targets], rng)
    assert (clipped * pool.sum_over_items(np.arange(8) == 0))[chosen].sum() == pytest.approx(120, abs=0.5)


def test_the_last_length_stands_for_all_longer_ones(pool, rng):
    wanted = np.array([0.0, 100, 100, 300])
    rows = pool.take(calibrate(pool, 500, [Targets.of_lengths(pool, wanted, np.full(4, 0.1))], rng))
    assert np.bincount(np.minimum(rows.lengths, 3)) == pytest.approx(wanted, abs=1)


def test_a_target_out_of_reach_takes_every_row_that_helps(pool, rng):
    rare = Itemsets.of([(1, 2, 3)])
    rows = pool.take(calibrate(pool, 500, [Targets.of_supports(pool, rare, np.array([450.0]), np.ones(1))], rng))
    assert len(rows) == 500
    assert mining.supports(rows, rare) == mining.supports(pool, rare)


def test_rows_of_low_weight_are_taken_only_where_a_target_needs_them(pool, rng):
    distrusted = pool.sum_over_items(np.isin(np.arange(8), [0, 5])) > 0
    targets = Targets.of_supports(pool, Itemsets.of([(0,)]), np.array([50.0]), np.full(1, 0.01))
    chosen = calibrate(pool, 500, [targets], rng, -6.0 * distrusted)
    assert pool.take(chosen).item_counts(8)[0] == 50
    assert distrusted[chosen].sum() <= 55


def test_many_overlapping_targets_of_dense_rows_are_met_far_better_than_by_a_draw(rng):
    def dense(rows, share):
        hidden = rng.random((rows, 1)) < share
        return Itemsets.from_cells(*np.nonzero(rng.random((rows, 10)) < np.where(hidden, 0.95, 0.6)), rows)

    pool, itemsets = dense(6000, 0.5), Itemsets.of(s for size in range(1, 5) for s in combinations(range(10), size))
    wanted = mining.supports(dense(600, 0.7), itemsets)
    targets = Targets.of_supports(pool, itemsets, wanted, np.ones(len(wanted)))
    rows = pool.take(calibrate(pool, 600, [targets], rng))
    assert np.abs(mining.supports(rows, itemsets) - wanted).mean() < 2
