from itertools import combinations

import numpy as np

from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.problem.rules import Rules


def test_rows_with_an_excluded_pair_are_found_as_by_brute_force():
    rng = np.random.default_rng(0)
    pairs = [pair for pair in combinations(range(2, 12), 2) if rng.random() < 0.1]
    rules = Rules(100, Catalog.of(map(str, range(14))), min_length=0, exclusions=Itemsets.of(pairs))
    rows = [set(rng.integers(14, size=rng.integers(7)).tolist()) for _ in range(300)]
    expected = [not any(row.issuperset(pair) for pair in pairs) for row in rows]
    assert 0 < sum(expected) < len(rows)
    assert rules.allows(Itemsets.of(rows)).tolist() == expected
