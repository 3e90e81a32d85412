"""The frequent itemsets and their negative border."""

from dataclasses import dataclass

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets, Transactions
from synthspec.mining.eclat import Criteria, WalkResult, walk
from synthspec.mining.lattice import Level, Listing, joined
from synthspec.mining.limits import ANY, MAX_LIMITS, Limits, size_limit
from synthspec.mining.thresholds import frequent_walk, refusal


@dataclass(frozen=True, eq=False)
class Mined:
    """Both families stop at `max_size`, and come by size, then lexicographically."""

    threshold: int
    max_size: int | None
    frequent: Itemsets
    supports: Counts
    border: Itemsets
    """The infrequent itemsets whose subsets are all frequent: among them, the items that no row holds."""
    border_supports: Counts


def mine(rows: Transactions, threshold: int, max_size: int | None = None) -> Mined:
    """The itemsets in at least `threshold` rows, and their border. Raises `Explosion` if they are too many."""
    if threshold < 1:
        raise ValueError("the threshold must be at least 1 row")
    counts = rows.item_counts(len(rows.catalog))
    attempt = frequent_walk(rows, counts)
    found = attempt(threshold, max_size, MAX_LIMITS)
    if found is None:
        raise refusal(attempt, len(rows), threshold, max_size)
    border = [infrequent_items(counts, 0, threshold - 1), _infrequent_pairs(found)]
    border += found.levels(0, threshold - 1, smallest=3)
    return Mined(threshold, max_size, *joined(found.levels(threshold, ANY)), *joined(border))


def without_border(rows: Transactions, threshold: int, max_size: int | None = None) -> Listing:
    """The frequent itemsets alone, which can be listed at thresholds where the border cannot."""
    counts = rows.item_counts(len(rows.catalog))

    def attempt(threshold: int, size: int | None, limits: Limits) -> WalkResult | None:
        return walk(rows, counts, Criteria(threshold, size_limit(size), low=threshold), limits)

    if (found := attempt(threshold, max_size, MAX_LIMITS)) is None:
        raise refusal(attempt, len(rows), threshold, max_size)
    return joined(found.levels(threshold, ANY))


def infrequent_items(counts: Counts, low: int, high: int) -> Level:
    """The single items with `low..high` rows, which a walk leaves out."""
    items = np.flatnonzero((counts >= low) & (counts <= high))
    return Level(items.astype(np.int32)[:, None], counts[items])


def _infrequent_pairs(found: WalkResult) -> Level:
    items = np.sort(found.ranked)
    pairs = np.empty((len(found.pairs), 2), np.int32)
    if len(pairs):
        pairs[:, 0] = np.repeat(items, np.arange(len(items))[::-1])
        np.concatenate([items[first:] for first in range(1, len(items))], out=pairs[:, 1])
    infrequent = found.pairs < found.criteria.threshold
    # As one word a pair, the lines are filtered several times faster.
    return Level(pairs.view(np.int64)[:, 0][infrequent].view(np.int32).reshape(-1, 2), found.pairs[infrequent])
