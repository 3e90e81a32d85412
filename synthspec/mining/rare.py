"""Itemsets in few rows: the δ-occurrent and minimal infrequent ones of Singer, Haglin and Manning.

Only non-empty itemsets are listed, and only non-empty subsets decide whether one is minimal.
"""

from collections.abc import Callable

import numpy as np

from synthspec.mining.eclat import Goal
from synthspec.mining.frequent import infrequent_items
from synthspec.mining.lattice import Level, Listing, joined, sorted_level
from synthspec.mining.limits import MOST, Explosion, Limits, size_limit
from synthspec.mining.thresholds import workable_size
from synthspec.mining.walk import walk
from synthspec.transactions import Counts, Itemsets, Transactions


def occurrent(rows: Transactions, delta: int, max_size: int | None = None) -> Listing:
    """The itemsets in exactly `delta` rows."""
    counts = rows.item_counts(len(rows.catalog))

    def attempt(size: int | None, limits: Limits) -> Listing | None:
        found = walk(rows, counts, Goal(delta, size_limit(size), delta, delta), limits)
        return None if found is None else joined(found.levels(delta, delta))

    return listed_or_refused(attempt, max_size)


def minimal_occurrent(rows: Transactions, delta: int, max_size: int | None = None) -> Listing:
    """The itemsets in exactly `delta` rows whose subsets are all in more."""
    return listed_or_refused(lambda size, limits: _minimal(rows, delta, delta, size, limits), max_size)


def minimal_infrequent(rows: Transactions, delta: int, max_size: int | None = None) -> Listing:
    """The itemsets in fewer than `delta` rows whose subsets are all in `delta` or more: the border at `delta`."""
    return listed_or_refused(lambda size, limits: _minimal(rows, 0, delta - 1, size, limits), max_size)


def minimal_uniques(rows: Transactions, max_size: int | None) -> Itemsets:
    """The itemsets in exactly one row whose subsets are all in more. Each is enough to single out that row."""
    return minimal_occurrent(rows, 1, max_size)[0]


def listed_or_refused(attempt: Callable[[int | None, Limits], Listing | None], max_size: int | None) -> Listing:
    if (listing := attempt(max_size, MOST)) is not None:
        return listing
    size = workable_size(attempt, max_size)
    raise Explosion(f"There are too many of these itemsets to list. Set max_itemset_size: {size}.")


def _minimal(rows: Transactions, low: int, high: int, max_size: int | None, limits: Limits) -> Listing | None:
    """The itemsets in `low..high` rows whose subsets are all in more than `high`."""
    counts = rows.item_counts(len(rows.catalog))
    # No such itemset holds an item that is in every row, or two items that are in just the same rows. So one item
    # stands for all its twins, which keeps the walk from growing exponentially with them.
    twins = _twins(rows, np.flatnonzero((counts > high) & (counts < len(rows))))
    leaders = twins.items[twins.starts[:-1]]
    leader_counts = np.zeros_like(counts)
    leader_counts[leaders] = counts[leaders]
    found = walk(rows, leader_counts, Goal(high + 1, size_limit(max_size), low, high, only_minimal=True), limits)
    if found is None:
        return None
    levels = found.levels(low, high, smallest=2)
    if len(twins) < len(twins.items):
        group = np.zeros(len(counts), np.int32)
        group[leaders] = np.arange(len(leaders))
        levels = [Level(group[level.itemsets], level.supports) for level in levels]
        if sum(twins.lengths[level.itemsets].prod(axis=1, dtype=float).sum() for level in levels) > limits.listed:
            return None
        levels = [_with_every_twin(level, twins) for level in levels]
    return joined([infrequent_items(counts, low, high), *levels])


def _twins(rows: Transactions, items: Counts) -> Itemsets:
    """These items in groups, each group being in just the same rows."""
    distinct, groups = np.unique(rows.holder_hashes(len(rows.catalog))[items], return_inverse=True)
    return Itemsets.from_cells(groups, items, len(distinct))


def _with_every_twin(level: Level, twins: Itemsets) -> Level:
    """From itemsets of group numbers, every way to pick one item of each group."""
    matrix, supports = level
    for column in range(matrix.shape[1]):
        choices = twins.take(matrix[:, column])
        matrix, supports = matrix.repeat(choices.lengths, axis=0), supports.repeat(choices.lengths)
        matrix[:, column] = choices.items
    return sorted_level(Level(matrix, supports))
