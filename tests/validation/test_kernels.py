from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.validation import counts as counts_module
from synthspec.validation.copying import Neighbours
from synthspec.validation.counts import Pairs


def random_rows(rng, count, items):
    held = rng.random((count, items)) < rng.random(items) * rng.random()
    return Transactions.over(Catalog.of(map(str, range(items))), Itemsets.from_cells(*np.nonzero(held), count))


def pair_counts(rows, skipped=()):
    return Counter(pair for row in rows.tolist() for pair in combinations(sorted(set(row) - set(skipped)), 2))


@pytest.mark.parametrize("most", [8_000_000, 10])
def test_pair_counts_match_brute_force(monkeypatch, most):
    monkeypatch.setattr(counts_module, "MAX_PAIRS", most)
    rng = np.random.default_rng(0)
    for _ in range(30):
        items = int(rng.integers(1, 12))
        source, other = random_rows(rng, 15, items), random_rows(rng, 25, items + 2)
        pairs = Pairs.of(source)
        listed = pairs.itemsets(np.arange(len(pairs.supports))).tolist()
        assert len(listed) <= most
        assert dict(zip(listed, pairs.supports.tolist(), strict=True)) == pair_counts(source, pairs.left_out)
        supports, everything = pairs.count(other)
        expected = pair_counts(other, pairs.left_out)
        assert supports.tolist() == [expected[pair] for pair in listed]
        assert everything == expected.total()


@pytest.mark.parametrize("jaccard", [False, True])
@pytest.mark.parametrize("least", [0, 0.65, 1])
@pytest.mark.parametrize("items", [8, 90])
def test_closest_rows_match_brute_force(items, jaccard, least):
    def closeness(left, right):
        whole = len({*left, *right}) if jaccard else max(len(left), len(right))
        return len({*left} & {*right}) / max(whole, 1)

    def over_least(values):
        return np.where(values >= least, values, 0)

    rng = np.random.default_rng(1)
    for _ in range(20):
        rows, queries, own = random_rows(rng, 20, items), random_rows(rng, 15, items + 1), rng.integers(-1, 20, 15)
        expected = np.array([[closeness(query, row) for row in rows.tolist()] for query in queries.tolist()])
        expected[own >= 0, own[own >= 0]] = 0
        found = Neighbours(rows, items + 1).closest(queries, least, own, jaccard)
        ordered = over_least(np.sort(expected))
        assert over_least(found.first) == pytest.approx(ordered[:, -1])
        assert over_least(found.second) == pytest.approx(ordered[:, -2])
        assert over_least(found.reached) == pytest.approx(over_least(expected.max(axis=0)))
        matched = ordered[:, -1] > 0
        assert expected[matched, found.row[matched]] == pytest.approx(ordered[matched, -1])
