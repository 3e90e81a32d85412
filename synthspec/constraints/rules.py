"""The hard rules, which hold for every backend in every row written."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from synthspec.transactions import Catalog, Counts, Itemsets, Mask


class DuplicateBounds(NamedTuple):
    """`low[k]..high[k]` copies of `listed[k]`, and at most `other` copies of any transaction not listed."""

    listed: Itemsets
    low: Counts
    high: Counts
    other: int

    def of(self, transactions: Itemsets) -> tuple[Counts, Counts]:
        place = self.listed.find(transactions)
        return np.append(self.low, 0)[place], np.append(self.high, self.other)[place]


def _no_counts() -> Counts:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Rules:
    rows: int
    catalog: Catalog
    min_length: int = 1
    max_length: int = 2**31 - 1
    forbidden: Itemsets = field(default_factory=Itemsets.of)
    suppressed: Itemsets = field(default_factory=Itemsets.of)
    protected: Itemsets = field(default_factory=Itemsets.of)
    """Source rows that chance cannot explain, which privacy keeps out of the output."""
    max_duplicates: int | None = None
    infrequent_duplicates: int | None = None
    only_frequent: bool = False
    frequent: Itemsets = field(default_factory=Itemsets.of)
    """S and all its non-empty subsets: the transactions that δ′ and `only_frequent` leave alone."""
    banded: Itemsets = field(default_factory=Itemsets.of)
    """Transactions with `band_low..band_high` copies: from `duplicates_within`, and the empty transaction."""
    band_low: Counts = field(default_factory=_no_counts)
    band_high: Counts = field(default_factory=_no_counts)

    @cached_property
    def duplicates(self) -> DuplicateBounds:
        """Every rule on the copies of whole transactions, as one table."""
        cap = self.rows if self.max_duplicates is None else min(self.rows, self.max_duplicates)
        other = cap if self.infrequent_duplicates is None else min(cap, self.infrequent_duplicates)
        other = 0 if self.only_frequent else other
        exempt = Itemsets.concat([self.frequent, Itemsets.of([()])]) if other < cap else Itemsets.of()
        banned = Itemsets.concat([self.suppressed, self.protected])
        listed, _ = Itemsets.concat([exempt, self.banded, banned]).distinct()
        low, high = np.zeros(len(listed), np.int64), np.full(len(listed), other)
        high[listed.find(exempt)] = cap
        band = listed.find(self.banded)
        low[band], high[band] = self.band_low, np.minimum(high[band], self.band_high)
        high[listed.find(banned)] = 0
        return DuplicateBounds(listed, low, high, other)

    def wrong_length(self, rows: Itemsets) -> Mask:
        return (rows.lengths < self.min_length) | (rows.lengths > self.max_length)

    def holds_forbidden(self, rows: Itemsets) -> Mask:
        found = np.zeros(len(rows), bool)
        for itemset in self.forbidden.tolist():
            found |= rows.sum_over_items(np.isin(np.arange(len(self.catalog)), itemset)) == len(itemset)
        return found

    def wrong_columns(self, rows: Itemsets) -> Mask:
        """Rows without exactly one value in each single-valued column."""
        columns = self.catalog.columns
        if not columns:
            return np.zeros(len(rows), bool)
        single = self.catalog.column >= 0
        values = rows.keep_items(single)
        filled = Itemsets.from_cells(values.owners, self.catalog.column[values.items], len(rows))
        return (values.lengths != columns) | (filled.lengths != columns)

    def allows(self, rows: Itemsets) -> Mask:
        """The rows that pass every rule on what a row holds; `duplicates` has the rules on how often it appears."""
        return ~(self.wrong_length(rows) | self.holds_forbidden(rows) | self.wrong_columns(rows))
