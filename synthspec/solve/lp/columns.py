"""Columns of the model: transactions with bounds on their duplicates, and how to list them all."""

import math
from dataclasses import dataclass
from itertools import chain, combinations, product

import numpy as np
from numpy.typing import NDArray

from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Itemsets, Mask

FEW = 64
"""With no more columns than this, branch and bound is quick."""
LISTABLE = 2048
_LISTABLE_ENTRIES = 3_000_000


@dataclass(frozen=True, eq=False)
class Columns:
    transactions: Itemsets
    low: Counts
    high: Counts

    @staticmethod
    def of(transactions: Itemsets, rules: Rules) -> "Columns":
        """Those of the transactions that the hard rules allow, each once."""
        distinct, _ = transactions.distinct()
        low, high = rules.duplicates.of(distinct)
        return Columns(distinct, low, high).take(rules.allows(distinct) & (high > 0))

    def __len__(self) -> int:
        return len(self.low)

    def take(self, chosen: NDArray) -> "Columns":
        return Columns(self.transactions.take(chosen), self.low[chosen], self.high[chosen])

    def rows(self, duplicates: NDArray) -> Itemsets:
        return self.transactions.take(np.repeat(np.arange(len(self)), np.rint(duplicates).astype(np.int64)))

    def duplicates_in(self, rows: Itemsets) -> Counts:
        places = self.transactions.find(rows)
        return np.bincount(places[places >= 0], minlength=len(self))


def count(rules: Rules, items: Mask | None = None) -> int:
    """How many transactions, or parts of them on `items`, a listing would go through. Past LISTABLE it stops early."""
    choices, free, sizes = _shape(rules, np.ones(len(rules.catalog), bool) if items is None else items)
    found = 0
    for size in sizes:
        found += math.comb(len(free), size)
        if found > LISTABLE:
            break
    return found * math.prod(map(len, choices))


def listable(rules: Rules) -> bool:
    if rules.duplicates.other == 0:
        listed = rules.duplicates.listed.lengths[rules.duplicates.high > 0]
        return bool(np.minimum(2.0 ** np.minimum(listed, 30), len(listed)).sum() <= _LISTABLE_ENTRIES)
    return count(rules) <= LISTABLE


def every_column(rules: Rules) -> Columns:
    if rules.duplicates.other == 0:
        return Columns.of(rules.duplicates.listed, rules)
    return Columns.of(_parts(rules, np.ones(len(rules.catalog), bool)), rules)


def projected(rules: Rules, items: Mask) -> Columns:
    """What rows can look like on `items` alone. Every dataset that meets the rules is within these bounds."""
    if listable(rules):
        known = every_column(rules)
        parts, _ = known.transactions.keep_items(items).distinct()
        high = np.bincount(parts.find(known.transactions.keep_items(items)), known.high, len(parts))
    else:
        known = Columns.of(rules.duplicates.listed.take(rules.duplicates.low > 0), rules)
        parts = _parts(rules, items)
        parts = parts.take(~rules.holds_forbidden(parts))
        high = np.full(len(parts), rules.rows)
    low = np.bincount(parts.find(known.transactions.keep_items(items)), known.low, len(parts))
    return Columns(parts, low.astype(np.int64), np.maximum(high, low).astype(np.int64))


def _shape(rules: Rules, items: Mask) -> tuple[list[list[tuple[int, ...]]], list[int], range]:
    """The choices on `items` for each single-valued column, the free items, and how many of those a row can hold."""
    column, columns = rules.catalog.column, rules.catalog.columns
    choices: list[list[tuple[int, ...]]] = []
    for number in np.unique(column[items & (column >= 0)]):
        elsewhere = [()] if (~items & (column == number)).any() else []
        choices.append([*((item,) for item in np.flatnonzero(items & (column == number)).tolist()), *elsewhere])
    free = np.flatnonzero(items & (column < 0)).tolist()
    fewest = rules.min_length - columns - int(np.count_nonzero(~items & (column < 0)))
    return choices, free, range(max(fewest, 0), min(rules.max_length - columns, len(free)) + 1)


def _parts(rules: Rules, items: Mask) -> Itemsets:
    choices, free, sizes = _shape(rules, items)
    subsets = [subset for size in sizes for subset in combinations(free, size)]
    return Itemsets.of(chain(*picked) for picked in product(subsets, *choices))
