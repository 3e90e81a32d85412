"""Which rows contain which itemsets, in one pass over the rows however many itemsets a spec names."""

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets, Mask, starts_of
from synthspec.core.jit import kernel


def containments(rows: Itemsets, itemsets: Itemsets) -> tuple[Counts, Counts]:
    """Every (row, itemset) where the row contains the itemset, by ascending row. No itemset may be empty."""
    found = np.zeros((len(rows), 2), np.int64)
    if not (len(rows) and len(itemsets)):
        return found[:0, 0], found[:0, 1]
    size = int(max(rows.items.max(initial=0), itemsets.items.max())) + 1
    # An itemset is tried only in the rows that hold its rarest item.
    order = np.lexsort((rows.item_counts(size)[itemsets.items], itemsets.row_index))
    rarest = itemsets.items[order[itemsets.starts[:-1]]]
    index = starts_of(np.bincount(rarest, minlength=size)), np.argsort(rarest, kind="stable")
    given = (rows.starts, rows.items), (itemsets.starts, itemsets.items), index, np.zeros(size, bool)
    while (count := _list_containments(*given, found)) > len(found):
        found = np.zeros((count, 2), np.int64)
    return found[:count, 0], found[:count, 1]


def contain_any(rows: Itemsets, itemsets: Itemsets) -> Mask:
    return np.bincount(containments(rows, itemsets)[0], minlength=len(rows)) > 0


@kernel
def _list_containments(rows: tuple, itemsets: tuple, by_rarest: tuple, held: Mask, found: Counts) -> int:
    """Fill `found` as far as it goes, and return how many there are."""
    (row_starts, row_items), (starts, items), (firsts, numbers) = rows, itemsets, by_rarest
    count = 0
    for row in range(len(row_starts) - 1):
        own = row_items[row_starts[row] : row_starts[row + 1]]
        for item in own:
            held[item] = True
        for item in own:
            for itemset in numbers[firsts[item] : firsts[item + 1]]:
                place = starts[itemset]
                while place < starts[itemset + 1] and held[items[place]]:
                    place += 1
                if place == starts[itemset + 1]:
                    if count < len(found):
                        found[count, 0], found[count, 1] = row, itemset
                    count += 1
        for item in own:
            held[item] = False
    return count
