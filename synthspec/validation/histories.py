"""The gate on customers' histories: the two tests of `copying`, with all that a person ordered as one row.

Short baskets of common items belong to nobody, so the gates on single orders can pass a copy of every customer.
"""

import numpy as np

from synthspec.core.itemsets import Catalog, Itemsets, Transactions
from synthspec.mining import Mined
from synthspec.validation import copying
from synthspec.validation.copying import CopyTest
from synthspec.validation.counts import Baseline, CountRequest, count_rows
from synthspec.validation.figures import figure
from synthspec.validation.orders import OrderTotals
from synthspec.validation.report import Figure


def copies(real: OrderTotals, made: OrderTotals, mined: Mined) -> tuple[CopyTest, Figure] | None:
    """The worst test, and the share of near copies. None unless both sides name customers."""
    if not (len(real.purchases.items) and len(made.purchases.items)):
        return None
    # A generator of its own, so that this verdict and those on single orders do not hang on each other.
    rng = np.random.default_rng(0)
    known, others = _histories(real, made)
    source = Baseline.of(known, mined)
    output = count_rows([others], CountRequest(len(others), len(others), copies=[source.distinct]), rng)
    exact = copying.copies(source, output, rng)
    near, shown = copying.near_copies(source, output, rng)
    worst = max(near, exact, key=lambda test: test.severity)
    return worst, figure("near_copies_of_histories", shown.value, shown.reference, limit=shown.limit)


def _histories(*sides: OrderTotals) -> list[Transactions]:
    """A row for each customer, in which the second purchase of a product is another item than the first.

    Where the range is small, regulars have all bought everything, and differ only in how often.
    """
    bought = [side.purchases for side in sides]
    times = np.zeros(max(int(one.items.max()) for one in bought) + 1, np.int64)
    for one in bought:
        np.maximum.at(times, one.items, one.earlier + 1)
    firsts, catalog = np.cumsum(times) - times, Catalog.of([""] * int(times.sum()))
    rows = (Itemsets.from_cells(one.people, firsts[one.items] + one.earlier, 0) for one in bought)
    return [Transactions.over(catalog, one.take(one.lengths > 0)) for one in rows]
