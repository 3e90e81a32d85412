"""Structure that rows imply and no spec states: the table behind baskets of one length, and items that stand alone."""

import numpy as np
from threadpoolctl import threadpool_limits

from synthspec.core.itemsets import Catalog, Items, Itemsets, Mask

MAX_ITEMS = 1_000
MAX_GUESSES = 5_000
BLOCK_ROWS = 10_000
# An item stands alone if chance would give it company in this many rows, and it has company in under one in 25 of them.
MIN_COOCCURRENCES = 8


def implied_columns(rows: Itemsets, catalog: Catalog) -> Items:
    """`catalog.column`, or else a split of the items such that every row has exactly one of each part, if one shows.

    That is a colouring, in as many colours as a row has items, of the graph of items that occur together.
    """
    length = int(rows.lengths.max(initial=0))
    if catalog.columns or length < 2 or len(catalog) > MAX_ITEMS or (rows.lengths != length).any():
        return catalog.column
    together = np.zeros((len(catalog), len(catalog)), bool)
    table = rows.items.reshape(-1, length)
    for start in range(0, len(table), BLOCK_ROWS):
        block = table[start : start + BLOCK_ROWS]
        present = np.zeros((len(block), len(catalog)), np.float32)
        np.put_along_axis(present, block, 1, axis=1)
        with threadpool_limits(1, "blas"):  # Waking the threads takes longer than the product.
            together |= present.T @ present > 0
    counts = rows.item_counts(len(catalog))

    column = np.full(len(catalog), -1, np.int32)
    column[table[0]] = np.arange(length)
    clashes = together[:, table[0]].astype(np.int32)
    choices: list[tuple[int, list[int]]] = []
    for _ in range(MAX_GUESSES):
        waiting = np.flatnonzero((column < 0) & (counts > 0))
        if not len(waiting):
            return column
        item = waiting[np.lexsort((-counts[waiting], (clashes[waiting] == 0).sum(axis=1)))[0]]
        choices.append((item, np.flatnonzero(clashes[item] == 0).tolist()))
        while not choices[-1][1]:
            column[choices.pop()[0]] = -1
            if not choices:
                return catalog.column
            clashes[:, column[choices[-1][0]]] -= together[choices[-1][0]]
        item, colours = choices[-1]
        column[item] = colours.pop()
        clashes[:, column[item]] += together[item]
    return catalog.column


def lone_items(rows: Itemsets, column: Items) -> Mask:
    """Free items, such as "none of these", that next to never share a row with another, where others often do."""
    free = rows.keep_items(column < 0)
    accompanied = free.take(free.lengths > 1).item_counts(len(column))
    expected = free.item_counts(len(column)) * (accompanied.sum() / max(len(free.items), 1))
    return (expected >= MIN_COOCCURRENCES) & (accompanied <= expected // 25)
