"""Duplicate caps too small to divide among the shards: each shard may hold a transaction once, until it is full."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from synthspec.solve.shards.ledger import Ledger
from synthspec.constraints.instance import Instance
from synthspec.constraints.rules import Rules
from synthspec.transactions import Itemsets

MOST_REMEMBERED = 500_000


class ScarceCaps:
    """Counts the rows written, on disk, and keeps in memory the full transactions that are likeliest to come again."""

    def __init__(self, whole: Rules, folder: Path) -> None:
        self._whole = whole
        self._ledger = Ledger(folder, whole.rows)
        self._item_counts = np.ones(len(whole.catalog))
        self._rows = 1
        self.likely_full = Itemsets.of()

    def over_full(self, rows: Itemsets) -> Itemsets:
        """The transactions that these rows would take past their cap."""
        distinct, copies = rows.distinct()
        return distinct.take(self._ledger.counts(distinct.hashes) + copies > self._whole.duplicates.of(distinct)[1])

    def add(self, rows: Itemsets, refused: Itemsets) -> None:
        """Count a shard's rows. `refused` are the full transactions that its drafts ran into."""
        distinct, copies = rows.distinct()
        self._ledger.add(distinct.hashes, copies)
        self._item_counts += rows.item_counts(len(self._item_counts))
        self._rows += len(rows)
        filled = distinct.take(self._ledger.counts(distinct.hashes) >= self._whole.duplicates.of(distinct)[1])
        full = Itemsets.concat([self.likely_full, refused, filled])
        if len(full) > MOST_REMEMBERED:
            surprise = full.sum_over_items(np.log(self._rows / self._item_counts))
            full = full.take(np.argsort(surprise, kind="stable")[:MOST_REMEMBERED])
        self.likely_full = full


def without(instance: Instance, transactions: Itemsets) -> Instance:
    """The instance with a band of no copies on each of these."""
    rules, none = instance.rules, np.zeros(len(transactions), np.int64)
    rules = replace(
        rules,
        banded=Itemsets.concat([rules.banded, transactions]),
        band_low=np.concatenate([rules.band_low, none]),
        band_high=np.concatenate([rules.band_high, none]),
    )
    return replace(instance, rules=rules)
