"""The order in which the sweep takes the items: columns first, each with its values together, and then free items.

An item fails if many supports end in it and it has few rows in which it can change. So the last place goes to the
column or free item that would be easiest there, and so on towards the front.
"""

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.solve.search.bitsets import IndexedRows, shared_sizes, sizes
from synthspec.solve.search.editor import Editor

MAX_WEIGHED_ITEMS, MAX_WEIGHED_WORDS = 300, 512
RIDGE = 0.5
# Of many free items, this share is placed at a time.
PLACED_SHARE = 1 / 30


def sweep_order(editor: Editor) -> Counts:
    """The values of a column come commonest first. One that no wanted itemset names counts as a free item."""
    rows, column, is_wanted = editor.rows, editor.soft.column, editor.low > 0
    items, wanted = np.flatnonzero(editor.naming.lengths), editor.itemsets.take(is_wanted)
    items = items[np.argsort(-sizes(rows.bits[rows.slot[items]]), kind="stable")]
    is_value = (wanted.item_counts(len(column)) > 0) & (column >= 0)
    values = items[is_value[items]]
    columns = [values[column[values] == one] for one in dict.fromkeys(column[values].tolist())]
    weighed = int(np.searchsorted(np.cumsum(list(map(len, columns))), MAX_WEIGHED_ITEMS))
    free = _smallest_last(items[~is_value[items]], wanted, editor.low[is_wanted], len(column))
    return np.concatenate([*_freest_last(columns[:weighed], rows, wanted), *columns[weighed:], free])


def _smallest_last(items: Counts, wanted: Itemsets, supports: Counts, size: int) -> Counts:
    """Matula and Beck's order, with itemsets as edges. One weighs the more the fewer rows it has to be met with."""
    weights, placed = supports**-2.0, []
    while len(items):
        degrees = np.bincount(wanted.items, weights[wanted.row_index], size)[items]
        items = items[np.argsort(-degrees, kind="stable")]
        items, last = np.split(items, [len(items) - 1 - int(PLACED_SHARE * len(items))])
        kept = wanted.sum_over_items(np.bincount(last, minlength=size)) == 0
        wanted, weights = wanted.take(kept), weights[kept]
        placed.append(last)
    return np.concatenate([items, *placed[::-1]])


def _freest_last(columns: list[Counts], rows: IndexedRows, wanted: Itemsets) -> list[Counts]:
    """A value's freedom is what a linear regression on the other columns leaves of its sum of squares."""
    if not columns:
        return []
    values, owner = np.concatenate(columns), np.repeat(np.arange(len(columns)), list(map(len, columns)))
    precision, order = np.linalg.inv(_scatter(rows, values) + RIDGE * np.eye(len(values))), []
    waiting = list(range(len(columns)))
    while waiting:
        supports, blocks = wanted.item_counts(len(rows.slot))[values] + 1, [owner == one for one in waiting]
        residuals = [np.linalg.inv(precision[own][:, own]) for own in blocks]
        freedom = [(left.diagonal() / supports[own]).min() for left, own in zip(residuals, blocks, strict=True)]
        freest = int(np.argmax(freedom))
        own = blocks[freest]
        precision = precision - precision[:, own] @ residuals[freest] @ precision[own]
        wanted = wanted.take(wanted.sum_over_items(np.isin(np.arange(len(rows.slot)), values[own])) == 0)
        order.append(columns[waiting.pop(freest)])
    return order[::-1]


def _scatter(rows: IndexedRows, items: Counts) -> Floats:
    """The covariance of the items, in rows."""
    bits = rows.bits[rows.slot[items], :MAX_WEIGHED_WORDS]
    together = np.array([shared_sizes(bits, one) for one in bits], float)
    return together - np.outer(together.diagonal(), together.diagonal()) / sizes(rows.bits[-1, :MAX_WEIGHED_WORDS])
