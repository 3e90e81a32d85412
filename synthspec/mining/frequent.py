"""The frequent itemsets and their negative border."""

from dataclasses import dataclass

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets, Transactions
from synthspec.mining.condensed import CondensedWalk
from synthspec.mining.eclat import Criteria, WalkResult, walk
from synthspec.mining.lattice import Level, Listing, in_order, joined
from synthspec.mining.limits import ANY, MAX_LIMITS, MAX_UNCONDENSED, Limits, size_limit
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
    condensed: bool = False
    """Whether both families leave out itemsets whose supports follow from those listed. See `condensed`."""


def mine(rows: Transactions, threshold: int, max_size: int | None = None, may_condense: bool = False) -> Mined:
    """The itemsets in at least `threshold` rows, and their border. Raises `Explosion` if they are too many.

    With `may_condense`, a very long list gives way to the condensed one if that is short.
    """
    if threshold < 1:
        raise ValueError("the threshold must be at least 1 row")
    counts = rows.item_counts(len(rows.catalog))
    attempt, short = frequent_walk(rows, counts), MAX_LIMITS._replace(frequent=MAX_UNCONDENSED)
    found = attempt(threshold, max_size, short if may_condense else MAX_LIMITS)
    if found is None and may_condense:
        condensed = CondensedWalk.of(rows, counts)
        if found := condensed(threshold, max_size, short):
            frequent = in_order(*joined(found.levels(threshold, ANY) + condensed.left_out(threshold, max_size)))
            return Mined(threshold, max_size, *frequent, *_border(found, counts), condensed=True)
        found = attempt(threshold, max_size, MAX_LIMITS)
    if found is None:
        raise refusal(attempt, len(rows), threshold, max_size)
    return Mined(threshold, max_size, *joined(found.levels(threshold, ANY)), *_border(found, counts))


def _border(found: WalkResult, counts: Counts) -> Listing:
    most = found.criteria.threshold - 1
    return joined([infrequent_items(counts, 0, most), _infrequent_pairs(found), *found.levels(0, most, smallest=3)])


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
