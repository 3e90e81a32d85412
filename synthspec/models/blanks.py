"""The table behind baskets of several lengths: one with missing values, or in which a value of a column has no item."""

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Catalog, Items, Itemsets
from synthspec.mining.cooccurrence import people_by_pair
from synthspec.models.communities import Communities
from synthspec.models.implied import MAX_ITEMS, implied_columns
from synthspec.models.pairs import BANDS, band_of

# The log-odds against chance with which an item must keep apart from a column, to be one of its values.
MIN_EVIDENCE = 12
# Rows are a table if this many columns are each filled in most of them, and together hold most of their items.
MIN_COLUMNS = 3
# Items of different communities never meet either. That is the better account if this share keeps to theirs.
MIN_LOYAL_SHARE = 0.7


def columns_with_blanks(rows: Itemsets, catalog: Catalog) -> Items:
    """`implied_columns`, or else groups of items of which no row has two, if those make up most of the rows."""
    column = implied_columns(rows, catalog)
    if (column >= 0).any() or len(catalog) > MAX_ITEMS:
        return column
    together = people_by_pair(rows, None, np.arange(len(catalog)))
    counts, found = together.diagonal(), column.copy()
    waiting = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    while len(waiting):
        values, apart = [waiting[0]], waiting[together[waiting[0], waiting] == 0]
        while len(apart) and (1 - counts[values].sum() / len(rows)) ** counts[apart[0]] < np.exp(-MIN_EVIDENCE):
            values, apart = [*values, apart[0]], apart[together[apart[0], apart] == 0]
        if len(values) > 1:
            found[values] = found.max() + 1
        waiting = waiting[1:][found[waiting[1:]] < 0]
    usual = [filled for filled in np.bincount(found + 1, counts)[1:] if 2 * filled >= len(rows)]
    if len(usual) < MIN_COLUMNS or 2 * sum(usual) < len(rows.items):
        return column
    communities = Communities.of(rows, column < 0)
    by_community = communities is not None and communities.is_loyal[rows.items].mean() >= MIN_LOYAL_SHARE
    return column if by_community else _fullest(together, found)


def _fullest(together: NDArray[np.int32], column: Items) -> Items:
    """Each value moves to a column that it meets no value of, if that ends up fuller than its own was."""
    counts, column, has_moved = together.diagonal(), column.copy(), True
    while has_moved:
        has_moved = False
        for item in np.flatnonzero(column >= 0):
            filled, met = (np.bincount(column + 1, weights)[1:] for weights in (counts, together[item]))
            best = np.argmax(np.where(met == 0, filled, -1))
            if not met[best] and filled[best] + counts[item] > filled[column[item]]:
                column[item], has_moved = best, True
    return column


def has_blanks(rows: Itemsets, column: Items) -> bool:
    return bool((rows.sum_over_items(column >= 0) <= column.max(initial=-1)).any())


def padded_columns(column: Items) -> Items:
    """With further items: a blank for each column, and then a last column that tells about how many a row has."""
    columns = column.max() + 1
    return np.concatenate([column, np.arange(columns), np.full(BANDS, columns)]).astype(np.int32)


def padded(rows: Itemsets, column: Items) -> Itemsets:
    """Each row with the further items of `padded_columns`."""
    items, columns = len(column), column.max() + 1
    is_blank = np.ones((len(rows), columns + 1), bool)
    is_blank[rows.row_index, column[rows.items]] = False
    row, blank = np.nonzero(is_blank[:, :columns])
    bands = columns + band_of(1 + np.bincount(row, minlength=len(rows)))
    holders = np.concatenate([rows.row_index, row, np.arange(len(rows))])
    return Itemsets.from_cells(holders, np.concatenate([rows.items, items + blank, items + bands]), len(rows))
