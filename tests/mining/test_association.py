from fractions import Fraction

import numpy as np
import pytest

from synthspec.core.itemsets import Itemsets
from synthspec.mining import mine
from synthspec.mining.association import rules
from tests.mining.oracles import all_supports, awkward, dataset


def rules_of(rows, threshold, confidence):
    mined = mine(rows, threshold)
    return rules(mined.frequent, mined.supports, len(rows), confidence)


@pytest.mark.parametrize("seed", range(40))
def test_rules_match_brute_force(seed):
    rows, threshold, _ = awkward(seed)
    truth = all_supports(rows)
    expected = [
        (left, item, n, pytest.approx(n / truth[left]), pytest.approx(n * len(rows) / truth[left] / truth[(item,)]))
        for itemset, n in truth.items()
        for item in itemset
        if (left := tuple(other for other in itemset if other != item))
        and n >= threshold
        and Fraction(n, truth[left]) >= Fraction(3, 5)
    ]
    found = rules_of(rows, threshold, 0.6)
    columns = found.antecedents.tolist(), found.consequents, found.supports, found.confidence, found.lift
    assert list(zip(*columns, strict=True)) == expected
    assert len(set(found.hashes.tolist())) == len(found)


def test_a_confidence_exactly_at_the_bound_is_kept():
    assert rules_of(dataset([[0, 1]] * 7 + [[0]] * 18), 1, 0.28).consequents.tolist() == [0, 1]


def test_a_family_that_lacks_a_subset_is_refused():
    with pytest.raises(ValueError, match="every subset"):
        rules(Itemsets.of([[0], [0, 1]]), np.array([2, 1]), 2, 0.5)
