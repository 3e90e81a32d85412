import numpy as np
import pytest

from synthspec.core.itemsets import Itemsets
from synthspec.problem.containment import contain_any, containments


@pytest.mark.parametrize(("rows", "itemsets"), [(0, 3), (5, 0), (40, 2), (10, 60)])
def test_every_containment_is_listed_once(rows, itemsets):
    rng = np.random.default_rng(rows)
    held = [set(rng.choice(8, rng.integers(7)).tolist()) for _ in range(rows)]
    wanted = [set(rng.choice(10, rng.integers(1, 4)).tolist()) for _ in range(itemsets)]
    expected = [(r, k) for r, row in enumerate(held) for k, itemset in enumerate(wanted) if itemset <= row]
    assert sorted(zip(*containments(Itemsets.of(held), Itemsets.of(wanted)), strict=True)) == expected
    assert set(np.flatnonzero(contain_any(Itemsets.of(held), Itemsets.of(wanted)))) == {row for row, _ in expected}
