import re

import numpy as np
import pytest

from synthspec.mining import Explosion, closed
from synthspec.mining.frequent import without_border
from synthspec.mining.limits import Limits
from synthspec.spec.values import Quantity
from tests.mining.oracles import all_supports, awkward, dataset, listed, paired, read, supersets, where


@pytest.mark.parametrize("seed", range(120))
def test_each_kind_matches_its_definition(seed):
    rows, threshold, max_size = awkward(seed)
    truth = all_supports(rows)
    best = {itemset: max((truth[s] for s in supersets(itemset, rows)), default=0) for itemset in truth}
    assert listed(*without_border(rows, threshold, max_size)) == where(truth, max_size, lambda _, n: n >= threshold)
    assert listed(*closed.closed(rows, threshold, max_size)) == where(
        truth, max_size, lambda itemset, n: n >= threshold and best[itemset] < n
    )
    assert listed(*closed.maximal(rows, threshold, max_size)) == where(
        truth, max_size, lambda itemset, n: best[itemset] < threshold <= n
    )
    delta = [1, 2, threshold][seed // 4 % 3]
    assert listed(*closed.maximal_occurrent(rows, delta, max_size)) == where(
        truth, max_size, lambda itemset, n: best[itemset] < n == delta
    )


def test_closed_itemsets_are_found_where_the_frequent_ones_explode():
    rows = dataset([range(100)] * 6 + [range(50, 200)] * 4)
    assert [(len(itemset), n) for itemset, n in listed(*closed.closed(rows, 2))] == [(50, 10), (100, 6), (150, 4)]
    assert closed.maximal_occurrent(paired(31), 1)[0].tolist() == [tuple(range(31))]


def test_too_many_closed_itemsets_are_refused_with_a_support_that_works(monkeypatch):
    monkeypatch.setattr(closed, "MAX_LIMITS", Limits(200_000, 3_000_000, 10**9))
    rows = dataset(map(np.flatnonzero, 1 - np.eye(24)))
    with pytest.raises(Explosion) as refused:
        closed.closed(rows, 1)
    advised = Quantity.parse(re.search(r"support: ([\d.]+%)", str(refused.value))[1])
    assert len(closed.closed(rows, advised.at_least(24))[0]) > 1000


@pytest.mark.parametrize(("find", "target"), [(closed.closed, "c"), (closed.maximal, "m")])
@pytest.mark.parametrize(("name", "threshold"), [("groceries.csv", 10), ("mushroom.dat", 400)])
def test_real_data_matches_pyfim(shared, find, target, name, threshold):
    fim = pytest.importorskip("fim")
    rows = read(shared / "data" / name)
    expected = fim.fpgrowth([*rows.tolist(), ()], target=target, supp=-threshold, report="a")
    assert dict(listed(*find(rows, threshold))) == {tuple(sorted(items)): n for items, n in expected}
