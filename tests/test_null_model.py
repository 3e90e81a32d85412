import math
from collections import Counter
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import binom

from synthspec.mining import closed, mine, rare
from synthspec.null_model import Coins, Independent, count_datasets
from tests.mining.oracles import dataset

KINDS = ("all", "minimal", "maximal")


def kinds_of(matrix, itemset, items):
    """The itemset's support, and whether it is of each kind."""
    support = lambda wanted: sum(wanted <= row for row in matrix)  # noqa: E731
    own = support(itemset)
    minimal = all(support(itemset - {item}) > own for item in itemset)
    return own, (True, minimal, all(support(itemset | {item}) < own for item in set(range(items)) - itemset))


def all_rows(items):
    return [{item for item in range(items) if bits >> item & 1} for bits in range(2**items)]


@pytest.mark.parametrize(("rows", "items"), [(4, 3), (2, 4), (5, 2), (1, 1)])
def test_lemma_1_counts_what_brute_force_counts(rows, items):
    for size in range(items + 1):
        tally = Counter()
        for matrix in product(all_rows(items), repeat=rows):
            support, kinds = kinds_of(matrix, set(range(size)), items)
            tally.update((support, kind) for kind in range(3) if kinds[kind])
        for delta in range(rows + 1):
            assert count_datasets(rows, items, delta, size) == tuple(tally[delta, kind] for kind in range(3))


def test_the_papers_values():
    assert count_datasets(4, 3, 1, 2) == (1728, 768, 864)
    means = [Coins(1000, 100).size(delta).mean for delta in (1, 2, 200)]
    assert means == pytest.approx([33.33349, 20.13660, 2.000007], abs=6e-6)
    assert Coins(1000, 100).size_distribution(200)[2] == pytest.approx(0.999993, abs=1e-6)
    assert Coins(10_000, 100).support(10) == pytest.approx((9.76563, 3.12347), abs=1e-5)
    assert Coins(10_000, 100).frequent_probability(10, 7) == pytest.approx(0.8545, abs=1e-4)


@pytest.mark.parametrize(("rows", "items", "delta"), [(300, 40, 1), (40, 45, 3), (1000, 14, 200), (5, 3, 5), (5, 3, 4)])
def test_floats_agree_with_the_exact_counts_where_the_alternating_sum_cancels(rows, items, delta):
    exact = np.array([count_datasets(rows, items, delta, size) for size in range(items + 1)], object)
    for kind, counts in zip(KINDS, exact.T, strict=True):
        expected = [math.log(count) - rows * items * math.log(2) if count else -math.inf for count in counts]
        assert Coins(rows, items).log_probabilities(delta, kind) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("density", [Fraction(1, 50), Fraction(9, 10)])
def test_other_densities_agree_with_exact_fractions(density):
    rows, items = 200, 30
    found = Coins(rows, items, float(density)).log_probabilities(1, "minimal")
    for size in (1, 2, 3, 10, 20, 30):
        whole, only = density**size, density ** (size - 1) * (1 - density)
        terms = ((-1) ** j * math.comb(size, j) * (1 - whole - j * only) ** (rows - 1) for j in range(size + 1))
        exact = rows * whole * sum(terms)
        assert found[size] == pytest.approx(math.log(exact.numerator) - math.log(exact.denominator), abs=1e-8)


@pytest.mark.parametrize("delta", [1, 3])
def test_the_theorems_hold_at_a_million_rows_and_thousands_of_items(delta):
    coins = Coins(10**6, 2000)
    everything, minimal, maximal = (coins.log_expected(delta, kind) for kind in KINDS)
    assert everything - coins.log_ratio_bound(delta) < maximal < minimal < everything
    for kind in ("all", "maximal"):
        assert coins.log_expected(delta, kind) == pytest.approx(coins.log_expected_bound(delta, kind), abs=1e-6)
        assert coins.size(delta, kind) == pytest.approx(coins.approximate_size(delta, kind))
    # A minimal itemset is about as long as it takes to halve the rows down to δ.
    assert coins.size(delta, "minimal").mean == pytest.approx(math.log2(10**6 / delta), abs=1.5)
    supports = coins.support_distribution(7)
    assert (supports.sum(), supports @ np.arange(10**6 + 1)) == pytest.approx((1, coins.support(7).mean))


def test_expected_counts_match_simulation():
    rng = np.random.default_rng(0)
    datasets = [dataset(map(np.flatnonzero, rng.random((12, 7)) < 0.4), 7) for _ in range(300)]
    finders = (rare.occurrent, rare.minimal_occurrent, closed.maximal_occurrent)
    for kind, find in zip(KINDS, finders, strict=True):
        counts = np.array([len(find(rows, 2)[0]) for rows in datasets])
        expected = np.exp(Coins(12, 7, 0.4).log_expected_by_size(2, kind)[1:]).sum()
        assert abs(counts.mean() - expected) < 4 * counts.std() / len(counts) ** 0.5


@pytest.mark.parametrize("column", [[-1, -1, -1], [0, 0, -1]])
def test_own_frequencies_match_a_weighted_count_of_every_dataset(column):
    frequencies = [0.3, 0.7, 0.15]
    model = Independent(3, frequencies, column)

    def weight(row):
        if column[0] == 0:
            return (len(row & {0, 1}) == 1) * frequencies[1 in row] * (0.15 if 2 in row else 0.85)
        return math.prod(p if item in row else 1 - p for item, p in enumerate(frequencies))

    for itemset in all_rows(3):
        chances = Counter()
        for matrix in product(all_rows(3), repeat=3):
            support, kinds = kinds_of(matrix, itemset, 3)
            chances.update(
                {
                    (support, kind): math.prod(map(weight, matrix)) * holds
                    for kind, holds in zip(KINDS, kinds, strict=True)
                }
            )
        for delta, kind in product((1, 2, 3), KINDS):
            assert model.probability(sorted(itemset), delta, kind) == pytest.approx(chances[delta, kind], abs=1e-12)


@pytest.mark.parametrize(("low", "high"), [(1, 1), (2, 5), (40, None), (900, None), (1001, None)])
@pytest.mark.parametrize("column", [[], [0, 0, 0, 1, 1, -1, -1, -1, -1, -1, -1]])
def test_pooled_expectations_match_the_sum_over_itemsets(low, high, column):
    model = Independent(1000, [0.5, 0.3, 0.2, 0.02, 0.98, 1, 0, 0.001, 0.1, 0.1, 0.93], column)
    chances = [[model.support(itemset).mean / 1000 for itemset in combinations(range(11), size)] for size in range(6)]
    exact = [(binom.cdf(high or 1000, 1000, level) - binom.cdf(low - 1, 1000, level)).sum() for level in chances]
    assert model.expected_by_size(5, low, high) == pytest.approx(exact, rel=1e-3, abs=1e-9)


def test_own_frequencies_reduce_to_coins_at_a_million_rows():
    coins, model = Coins(10**6, 3000, 0.01), Independent(10**6, np.full(3000, 0.01))
    assert model.expected_by_size(8, 2, 2) == pytest.approx(np.exp(coins.log_expected_by_size(2)[:9]), rel=1e-6)
    for kind in KINDS:
        expected = math.exp(coins.log_probabilities(2, kind)[6])
        assert model.probability(range(6), 2, kind) == pytest.approx(expected, rel=1e-6, abs=0)


def test_independent_sparse_baskets_hold_about_the_expected_itemsets():
    rows = dataset(map(np.flatnonzero, np.random.default_rng(1).random((5000, 150)) < 0.4 / np.arange(1, 151) ** 0.7))
    observed = np.bincount(mine(rows, 10, 3).frequent.lengths)
    assert Independent.like(rows).expected_by_size(3, 10)[1:] == pytest.approx(observed[1:], rel=0.05)


@pytest.mark.parametrize(
    "call",
    [
        lambda: Coins(0, 5),
        lambda: Coins(5, 5, 1),
        lambda: Coins(5, 5).size(6),
        lambda: Coins(5, 5).size(1, "max"),
        lambda: Independent(5, [1.5]),
        lambda: Independent(5, [0.5]).expected_by_size(2, 0),
        lambda: count_datasets(3, 3, 4, 1),
    ],
)
def test_arguments_out_of_range_are_refused(call):
    with pytest.raises(ValueError, match="must be"):
        call()
