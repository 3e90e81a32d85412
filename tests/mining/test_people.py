from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest

from synthspec import mining
from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.mining.cooccurrence import people_by_pair


def shoppers(seed):
    """A few busy people with habits, among many who come once or twice."""
    rng = np.random.default_rng(seed)
    people = np.concatenate([rng.integers(3, size=60), rng.integers(3, 40, size=60)])
    tastes = rng.random((40, 8)) ** 3
    rows = [np.flatnonzero(rng.random(8) < tastes[person]).tolist() for person in people]
    holders, supports = defaultdict(set), defaultdict(int)
    for row, person in zip(rows, people, strict=True):
        for itemset in (part for size in range(1, 9) for part in combinations(row, size)):
            holders[itemset].add(person)
            supports[itemset] += 1
    return Transactions.over(Catalog.of("abcdefgh"), Itemsets.of(rows)), people, holders, supports


@pytest.mark.parametrize("seed", range(5))
def test_people_are_counted_as_brute_force_counts_them(seed):
    rows, people, holders, _ = shoppers(seed)
    asked = [part for size in (1, 2, 3) for part in combinations(range(8), size)]
    found = mining.people_supports(rows, people, Itemsets.of(asked), 6)
    assert found.tolist() == [min(len(holders[itemset]), 6) for itemset in asked]


@pytest.mark.parametrize("seed", range(5))
def test_an_itemset_of_too_few_people_is_infrequent_and_the_border_follows(seed):
    rows, people, holders, supports = shoppers(seed)
    mined = mining.among_enough_people(mining.mine(rows, 6), rows, people, 5)
    frequent = {itemset for itemset in supports if supports[itemset] >= 6 and len(holders[itemset]) >= 5}
    everything = (part for size in range(1, 9) for part in combinations(range(8), size))
    border = {
        itemset: supports[itemset]
        for itemset in everything
        if itemset not in frequent
        and all(not part or part in frequent for part in combinations(itemset, len(itemset) - 1))
    }
    assert len(frequent) < len(mining.mine(rows, 6).frequent)
    assert set(mined.frequent.tolist()) == frequent
    assert dict(zip(mined.border.tolist(), mined.border_supports.tolist(), strict=True)) == border


@pytest.mark.parametrize("seed", range(3))
def test_the_matrix_of_pairs_counts_people_or_rows(seed):
    rows, people, holders, supports = shoppers(seed)
    items = np.array([1, 2, 5, 7])
    keys = [[tuple(sorted({one, other})) for other in items.tolist()] for one in items.tolist()]
    assert people_by_pair(rows, people, items).tolist() == [[len(holders[key]) for key in line] for line in keys]
    assert people_by_pair(rows, None, items).tolist() == [[supports[key] for key in line] for line in keys]
