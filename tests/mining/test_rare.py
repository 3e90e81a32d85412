import re

import pytest

from synthspec.mining import Explosion, rare
from synthspec.mining.rare import rows_at_risk
from tests.mining.oracles import all_supports, awkward, listed, paired, subsets, where


@pytest.mark.parametrize("seed", range(144))
def test_each_kind_matches_its_definition(seed):
    rows, threshold, max_size = awkward(seed)
    truth = all_supports(rows)
    delta = [1, 2, threshold][seed // 4 % 3]
    above = {itemset: min((truth[s] for s in subsets(itemset)), default=10**9) - delta for itemset in truth}
    assert listed(*rare.occurrent(rows, delta, max_size)) == where(truth, max_size, lambda _, n: n == delta)
    assert listed(*rare.minimal_occurrent(rows, delta, max_size)) == where(
        truth, max_size, lambda itemset, n: n == delta and above[itemset] > 0
    )
    assert listed(*rare.minimal_infrequent(rows, delta, max_size)) == where(
        truth, max_size, lambda itemset, n: n < delta and above[itemset] >= 0
    )


@pytest.mark.parametrize("size", range(3, 32, 4))
def test_singers_paired_dataset_has_exponentially_many_minimal_uniques(size):
    uniques = rare.minimal_uniques(paired(size), None)
    assert len(set(uniques.tolist())) == len(uniques) == 2 ** (size // 2)
    assert set(uniques.lengths) == {size // 2}


def test_singers_paired_dataset_has_his_number_of_unique_itemsets():
    assert len(rare.occurrent(paired(11), 1)[0]) == 2 * 3**5


@pytest.mark.parametrize(
    "find", [lambda size: rare.occurrent(paired(41), 1, size), lambda size: rare.minimal_uniques(paired(61), size)]
)
def test_an_explosion_names_a_size_that_works(find):
    with pytest.raises(Explosion) as refused:
        find(None)
    find(int(re.search(r"max_itemset_size: (\d+)", str(refused.value))[1]))


@pytest.mark.parametrize("seed", range(90))
def test_a_row_is_at_risk_when_it_holds_a_small_unique_itemset(seed):
    rows, _, _ = awkward(seed)
    uniques = [set(itemset) for itemset, n in all_supports(rows).items() if n == 1]
    smallest = [min((len(unique) for unique in uniques if unique <= set(row)), default=9) for row in rows.tolist()]
    assert {size: mask.tolist() for size, mask in rows_at_risk(rows).items()} == {
        size: [least <= size for least in smallest] for size in (1, 2, 3)
    }


def test_triples_are_left_out_of_the_risk_rather_than_half_counted():
    assert list(rows_at_risk(paired(21), work=10)) == [1, 2]
