import tracemalloc

import numpy as np
import pytest

from synthspec.core.itemsets import Itemsets
from synthspec.mining import counting, supports
from tests.mining.oracles import all_supports, awkward


@pytest.mark.parametrize("seed", range(60))
def test_any_selection_of_itemsets_matches_brute_force(seed):
    rows, _, _ = awkward(seed)
    truth = list(all_supports(rows).items())
    chosen = [truth[k] for k in np.random.default_rng(seed).integers(len(truth), size=[1, 4, 300][seed % 3])]
    assert supports(rows, Itemsets.of(itemset for itemset, _ in chosen)).tolist() == [n for _, n in chosen]


@pytest.mark.parametrize("seed", range(20))
def test_blocks_of_rows_add_up(monkeypatch, seed):
    monkeypatch.setattr(counting, "_BLOCK_CELLS", 1)
    rows, _, _ = awkward(seed)
    chosen = [((), len(rows)), *list(all_supports(rows).items())[::40]]
    assert supports(rows, Itemsets.of(itemset for itemset, _ in chosen)).tolist() == [n for _, n in chosen]


def test_the_empty_itemset_is_in_every_row_and_an_unseen_item_in_none():
    rows = Itemsets.of([[0, 1], [], [1]])
    assert supports(rows, Itemsets.of([[], [9], [1, 9], [0, 1, 9], [0, 1]])).tolist() == [3, 0, 0, 0, 1]
    assert supports(Itemsets.of(), Itemsets.of([[], [0], [0, 1, 2]])).tolist() == [0, 0, 0]
    assert supports(rows, Itemsets.of()).tolist() == []


def test_memory_follows_the_cells_not_rows_times_items():
    rows = Itemsets(np.arange(0, 300_001, 3), np.arange(300_000))
    supports(rows, Itemsets.of([[0, 1]]))
    tracemalloc.start()
    found = supports(rows, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found == 1).all()
    assert peak < 150 * len(rows.items)
