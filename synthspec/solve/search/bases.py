"""Other ways to count the same supports, in which one wrong row upsets few counters.

Counted plainly, one wrong row upsets every subset of a long itemset at once, and no single edit looks like progress.
Where an itemset and all its subsets have exact supports, inclusion-exclusion gives two equivalent ways out:

- An item that most rows hold gives way to its twin, "lacks the item". Rows of a table then look like short baskets.
- A long itemset is counted as a contingency table, with a cell for each way to hold some of its items and lack the
  rest. A wrong row is wrong in just one cell. Items and pairs stay plain, so an edit of a short row touches few tables.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.transactions import Counts, Hashes, Items, Itemsets, Mask, item_hashes

COUNT, LOW, HIGH, OVER, UNDER = FIELDS = range(5)
UNBOUNDED = FORBIDDEN = 2**30
LEAST_TABLE_SIZE = 3
MOST_CELLS = 20_000_000


class Goals(NamedTuple):
    """Different itemsets, each with a counter: its count, its bounds, and the cost of a row over and under them."""

    itemsets: Itemsets
    counters: NDArray[np.int32]
    """(itemset, COUNT | LOW | HIGH | OVER | UNDER)"""


def with_twins(goals: Goals, frequencies: Counts, rows: int, share: float) -> tuple[Goals, Items]:
    """The goals restated, and the items, in over `share` of the rows, that have a twin. Twins are numbered last."""
    itemsets, counters = goals.itemsets, goals.counters.copy()
    exact, _ = _exact_family(goals, 1)
    singles = itemsets.take(exact & (itemsets.lengths == 1)).items
    twinned = np.sort(singles[frequencies[singles] > share * rows])
    if not len(twinned):
        return goals, twinned
    owners, items, words = itemsets.owners, itemsets.items.copy(), item_hashes(len(frequencies))
    for twin, item in enumerate(twinned, len(frequencies)):
        places = np.flatnonzero((itemsets.items == item) & exact[owners])
        holders = owners[places]
        without = itemsets.locate(itemsets.hashes[holders] - words[item])
        whole = np.where(without[:, None] < 0, rows, counters[without, :OVER])
        counters[holders, :OVER] = whole - counters[holders, :OVER]
        items[places] = twin
    return Goals(Itemsets.from_cells(owners, items, len(itemsets)), counters), twinned


def tabled(goals: Goals) -> tuple[Mask, Mask]:
    """The itemsets that tables can stand for, and the largest of them, which become the tables."""
    lengths = goals.itemsets.lengths
    covered, largest = _exact_family(goals, LEAST_TABLE_SIZE)
    # A table of the least size has just one cell that counts, and that is its support.
    plain = largest & (lengths == LEAST_TABLE_SIZE) | ((2.0 ** lengths[largest]).sum() > MOST_CELLS)
    return covered & ~plain, largest & ~plain


def cells_of(goals: Goals, members: NDArray[np.int32]) -> NDArray[np.int32]:
    """The counters of tables of one size; bit b of a cell's number says whether it holds `members[table, b]`."""
    tables, size = members.shape
    words = item_hashes(int(members.max()) + 1)
    hashes: Hashes = np.zeros((tables, 1), np.uint64)
    for bit in range(size):
        hashes = np.hstack([hashes, hashes + words[members[:, bit, None]]])
    cells = goals.counters[goals.itemsets.locate(hashes)]
    small = np.bitwise_count(np.arange(2**size)) < LEAST_TABLE_SIZE
    cells[:, small] = 0
    for bit in range(size):
        halves = cells.reshape(tables, -1, 2, 2**bit, len(FIELDS))
        halves[:, :, 0, :, :OVER] -= halves[:, :, 1, :, :OVER]
    cells[:, small] = (0, -UNBOUNDED, UNBOUNDED, 0, 0)
    return cells.reshape(-1, len(FIELDS))


def _exact_family(goals: Goals, least_size: int) -> tuple[Mask, Mask]:
    """The itemsets that are exact along with all their subsets, from a least size up; and the maximal ones."""
    itemsets, counters = goals
    lengths = itemsets.lengths
    exact = (lengths >= least_size) & (counters[:, LOW] == counters[:, HIGH]) & (counters[:, OVER] != FORBIDDEN)
    inner = np.zeros(len(itemsets), bool)
    words = item_hashes(int(itemsets.items.max(initial=0)) + 1)
    for size in np.unique(lengths[exact & (lengths > least_size)]):
        level = np.flatnonzero(exact & (lengths == size))
        subsets = itemsets.locate(itemsets.hashes[level, None] - words[itemsets.take(level).items.reshape(-1, size)])
        complete = ((subsets >= 0) & exact[subsets]).all(axis=1)
        exact[level[~complete]] = False
        inner[subsets[complete]] = True
    return exact, exact & ~inner
