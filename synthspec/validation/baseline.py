"""The source, counted once: what every other dataset is compared with."""

from dataclasses import dataclass, replace

import numpy as np

from synthspec.mining import Mined
from synthspec.transactions import Counts, Itemsets, Transactions
from synthspec.validation.pairs import Pairs
from synthspec.validation.tally import Questions


@dataclass(frozen=True, eq=False)
class Baseline:
    rows: Transactions
    mined: Mined
    items: Counts
    lengths: Counts
    pairs: Pairs
    distinct: Itemsets
    """Each different transaction once."""
    duplicates: Counts
    kind: Counts
    """For each row, its place in `distinct`."""

    @staticmethod
    def of(rows: Transactions, mined: Mined) -> "Baseline":
        _, kind, duplicates = np.unique(rows.hashes, return_inverse=True, return_counts=True)
        example = np.empty(len(duplicates), np.int64)
        example[kind] = np.arange(len(rows))
        items, lengths = rows.item_counts(len(rows.catalog)), np.bincount(rows.lengths)
        return Baseline(rows, mined, items, lengths, Pairs.of(rows), rows.take(example), duplicates, kind)

    def ask(self, others: Questions) -> Questions:
        """`others`, and all that a comparison with the source needs."""
        supports = (*others.supports, self.mined.frequent, self.mined.border)
        return replace(others, supports=supports, copies=(*others.copies, self.distinct), pairs=self.pairs)
