"""The source, counted once: what every other dataset is compared with."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets, Mask, Transactions
from synthspec.measure.distinctive import by_chance
from synthspec.mining import Mined
from synthspec.validation.pairs import Pairs
from synthspec.validation.tally import Questions

FEW_TWINS = 0.05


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
    people: Counts | None = None
    """For each row, its person; None when each row counts as one."""

    @staticmethod
    def of(rows: Transactions, mined: Mined, people: Counts | None = None) -> "Baseline":
        _, kind, duplicates = np.unique(rows.hashes, return_inverse=True, return_counts=True)
        example = np.empty(len(duplicates), np.int64)
        example[kind] = np.arange(len(rows))
        items, lengths = rows.item_counts(len(rows.catalog)), np.bincount(rows.lengths)
        return Baseline(rows, mined, items, lengths, Pairs.of(rows), rows.take(example), duplicates, kind, people)

    @cached_property
    def unrepeated(self) -> Counts:
        """The numbers of the rows, less those that repeat an earlier row of the same person."""
        if self.people is None:
            return np.arange(len(self.rows))
        return np.sort(np.unique(self.kind << 32 | self.people, return_index=True)[1])

    @cached_property
    def holders(self) -> Counts:
        """For each of `distinct`, how many people have it."""
        return self.duplicates if self.people is None else np.bincount(self.kind[self.unrepeated])

    @cached_property
    def excused(self) -> Mask:
        """The rows that chance explains, if the source has so few twins that it may have been cleared of duplicates."""
        if (self.duplicates[self.kind] > 1).mean() >= FEW_TWINS:
            return np.zeros(len(self.rows), bool)
        return by_chance(self.rows)

    def people_of(self, rows: Counts) -> Counts:
        return rows if self.people is None else self.people[rows]

    def ask(self, others: Questions) -> Questions:
        """`others`, and all that a comparison with the source needs."""
        supports = (*others.supports, self.mined.frequent, self.mined.border)
        return replace(others, supports=supports, copies=(*others.copies, self.distinct), pairs=self.pairs)
