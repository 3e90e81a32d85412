from itertools import combinations

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.problem.instance import Instance
from synthspec.problem.rules import Rules
from synthspec.solve.enforce import enforce
from synthspec.solve.exchange import exchange

# Three columns of three values, of which the first two fix each other.
CATALOG = Catalog(tuple("abcdefghi"), np.repeat(np.arange(3, dtype=np.int32), 3), np.zeros(9, bool))
RULES = Rules(300, CATALOG, exclusions=Itemsets.of((a, 3 + b) for a in range(3) for b in range(3) if a != b))


def table(rng, shares):
    return Itemsets.of((first, first + 3, 6 + rng.integers(3)) for first in rng.choice(3, 300, p=shares))


def test_of_two_values_that_exclude_each_other_the_rarer_stays():
    rng = np.random.default_rng(0)
    rows = Itemsets.of([(0, 3, 6)] * 230 + [(2, 5, 7)] * 60 + [(2, 3, 7)] * 10)
    assert sorted(enforce(rows, RULES, None, rng).tolist()) == [(0, 3, 6)] * 230 + [(2, 5, 7)] * 70


def test_exchanging_rows_meets_supports_that_no_single_change_could():
    rng = np.random.default_rng(0)
    itemsets = Itemsets.of([*zip(range(9)), *combinations(range(9), 2)])
    wanted = mining.supports(table(rng, [0.5, 0.4, 0.1]), itemsets)
    instance = Instance(RULES, itemsets, wanted, wanted, np.zeros(len(wanted), bool))
    rows = exchange(table(rng, [0.5, 0.5, 0]), instance, rng)
    assert len(rows) == 300 and RULES.allows(rows).all()
    assert mining.supports(rows, itemsets).tolist() == wanted.tolist()
