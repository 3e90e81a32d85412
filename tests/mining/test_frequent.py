import re
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from synthspec.mining import Explosion, mine
from synthspec.spec.values import Quantity
from tests.mining.oracles import all_supports, awkward, dataset, listed, read, subsets, where

TABLE_3 = {
    "BMS-WebView-1.csv": [
        (798, 36_506), (435, 25_530), (286, 16_605), (201, 11_498), (162, 8732),
        (133, 6260), (105, 4226), (90, 3260), (77, 2633),
    ],
    "T10I4D100K.dat": [
        (13_255, 273_436), (4552, 238_332), (2001, 197_796), (1073, 161_617), (772, 133_080),
        (603, 113_368), (494, 98_294), (421, 81_858), (385, 70_611),
    ],
}  # fmt: skip


@pytest.mark.parametrize("seed", range(120))
def test_frequent_itemsets_and_border_match_brute_force_in_order(seed):
    rows, threshold, max_size = awkward(seed)
    truth = all_supports(rows)
    mined = mine(rows, threshold, max_size)
    assert listed(mined.frequent, mined.supports) == where(truth, max_size, lambda _, n: n >= threshold)
    assert listed(mined.border, mined.border_supports) == where(
        truth, max_size, lambda itemset, n: n < threshold and all(truth[s] >= threshold for s in subsets(itemset))
    )


@pytest.mark.parametrize("seed", range(40))
def test_counting_pairs_by_tally_gives_the_same_as_by_bitsets(seed):
    rows, threshold, max_size = awkward(seed)
    # These are commoner than any other frequent item, and push them past the ranks that are counted by bitsets.
    size = len(rows.catalog)
    padded = dataset(rows.tolist() + [[item] for item in range(size, size + 260)] * (len(rows) + threshold))
    small, large = mine(rows, threshold, max_size), mine(padded, threshold, max_size)
    for family, supports in (("frequent", "supports"), ("border", "border_supports")):
        itemsets = getattr(large, family)
        own = itemsets.items[itemsets.starts[1:] - 1] < size
        assert listed(itemsets.take(own), getattr(large, supports)[own]) == listed(
            getattr(small, family), getattr(small, supports)
        )


def test_without_rows_every_item_is_on_the_border():
    mined = mine(dataset([], items=2), 1)
    assert (len(mined.frequent), listed(mined.border, mined.border_supports)) == (0, [((0,), 0), ((1,), 0)])


def test_long_itemsets_come_in_order_as_the_hash_set_grows():
    mined = mine(dataset([range(500, 516)] * 3), 3)
    itemsets = mined.frequent.tolist()
    assert len(set(itemsets)) == 2**16 - 1
    assert itemsets == sorted(itemsets, key=lambda itemset: (len(itemset), itemset))


@pytest.mark.parametrize("name", TABLE_3)
def test_the_counts_of_mancos_table_3(shared, name):
    rows = read(shared / "data" / name)
    results = [mine(rows, -(-len(rows) * permille // 1000)) for permille in range(2, 11)]
    assert [(len(mined.frequent), len(mined.border)) for mined in results] == TABLE_3[name]


@pytest.mark.parametrize(("name", "threshold"), [("groceries.csv", 10), ("mushroom.dat", 1625), ("chess.dat", 2238)])
def test_real_data_matches_pyfim(shared, name, threshold):
    fim = pytest.importorskip("fim")
    rows = read(shared / "data" / name)
    # pyfim leaves out the itemsets that are in every row, so it gets one more, empty, row.
    expected = fim.eclat([*rows.tolist(), ()], supp=-threshold, report="a")
    mined = mine(rows, threshold)
    assert dict(listed(mined.frequent, mined.supports)) == {tuple(sorted(items)): n for items, n in expected}


def advice(rows, threshold):
    with pytest.raises(Explosion) as refused:
        mine(rows, threshold)
    return dict(re.findall(r"(support|max_itemset_size): ([\d.]*\d%?)", str(refused.value)))


def test_a_long_repeated_basket_is_refused_with_settings_that_work():
    rows = dataset([range(28)] * 30 + [[0, 1], [1, 2]] * 50)
    advised = advice(rows, 20)
    assert len(mine(rows, Quantity.parse(advised["support"]).at_least(len(rows))).frequent) == 5
    assert mine(rows, 20, int(advised["max_itemset_size"])).frequent.lengths.max() >= 4


def test_too_many_border_pairs_are_refused_before_any_is_listed():
    rows = dataset(np.arange(40_000)[:, None])
    assert advice(rows, 1) == {"support": "0.005%", "max_itemset_size": "1"}


@pytest.mark.parametrize("items", [56, 57, 58, 70])
def test_itemsets_come_in_order_whether_or_not_the_items_fit_in_a_word(items):
    rng = np.random.default_rng(items)
    baskets = [sorted(rng.choice(items, 7, replace=False).tolist()) for _ in range(40)] * 2 + [
        [k] for k in range(items)
    ] * 2
    counts = Counter(subset for row in baskets for size in range(1, 8) for subset in combinations(row, size))
    mined = mine(dataset(baskets, items), 2)
    assert mined.frequent.tolist() == sorted(counts, key=lambda itemset: (len(itemset), itemset))
    assert mined.supports.tolist() == [counts[itemset] for itemset in mined.frequent.tolist()]
    assert mined.border.tolist() == sorted(mined.border.tolist(), key=lambda itemset: (len(itemset), itemset))
