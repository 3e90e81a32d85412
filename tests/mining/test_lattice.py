import pytest

from synthspec.core.itemsets import Itemsets
from synthspec.mining import Explosion, closure_and_border, mine
from tests.mining.oracles import awkward


@pytest.mark.parametrize("seed", range(60))
def test_closure_and_border_are_what_mining_finds_at_one_row(seed):
    rows, _, max_size = awkward(seed)
    mined = mine(rows, 1, max_size)
    closure, border = closure_and_border(rows, len(rows.catalog), max_size)
    assert (closure.tolist(), border.tolist()) == (mined.frequent.tolist(), mined.border.tolist())


def test_the_border_of_mancos_section_3_example():
    assert closure_and_border(Itemsets.of([[0, 1], [1, 2], [2, 3]]), 4)[1].tolist() == [(0, 2), (0, 3), (1, 3)]


def test_a_long_itemset_is_refused_unless_the_size_is_limited():
    long = Itemsets.of([range(40)])
    with pytest.raises(Explosion, match="max_itemset_size: 2"):
        closure_and_border(long, 41)
    assert [len(family) for family in closure_and_border(long, 41, 2)] == [40 + 780, 1]
