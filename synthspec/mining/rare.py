"""Itemsets in few rows: the δ-occurrent and minimal infrequent ones of Singer, Haglin and Manning.

Only non-empty itemsets are listed, and only non-empty subsets decide whether one is minimal.
"""

from collections.abc import Callable

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets, Mask, Transactions
from synthspec.core.jit import helper, kernel, popcount
from synthspec.mining.eclat import Criteria, walk
from synthspec.mining.frequent import infrequent_items
from synthspec.mining.index import (
    Bits,
    Index,
    Places,
    admit,
    bitset_words,
    build_index,
    by_rank,
    count_partners,
    mark_partners,
)
from synthspec.mining.lattice import Level, Listing, joined, sorted_level
from synthspec.mining.limits import MAX_LIMITS, Explosion, Limits, size_limit
from synthspec.mining.thresholds import workable_size


def occurrent(rows: Transactions, delta: int, max_size: int | None = None) -> Listing:
    """The itemsets in exactly `delta` rows."""
    counts = rows.item_counts(len(rows.catalog))

    def attempt(size: int | None, limits: Limits) -> Listing | None:
        found = walk(rows, counts, Criteria(delta, size_limit(size), delta, delta), limits)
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
    if (listing := attempt(max_size, MAX_LIMITS)) is not None:
        return listing
    size = workable_size(attempt, max_size)
    raise Explosion(f"There are too many of these itemsets to list. Set max_itemset_size: {size}.")


def _minimal(rows: Transactions, low: int, high: int, max_size: int | None, limits: Limits) -> Listing | None:
    """The itemsets in `low..high` rows whose subsets are all in more than `high`."""
    counts = rows.item_counts(len(rows.catalog))
    # No such itemset holds an item that is in every row, or two items that are in just the same rows. So one item
    # stands for all those equivalent to it, which keeps the walk from growing exponentially with them.
    classes = _equivalent_items(rows, np.flatnonzero((counts > high) & (counts < len(rows))))
    leaders = classes.items[classes.starts[:-1]]
    leader_counts = np.zeros_like(counts)
    leader_counts[leaders] = counts[leaders]
    found = walk(rows, leader_counts, Criteria(high + 1, size_limit(max_size), low, high, only_minimal=True), limits)
    if found is None:
        return None
    levels = found.levels(low, high, smallest=2)
    if len(classes) < len(classes.items):
        group = np.zeros(len(counts), np.int32)
        group[leaders] = np.arange(len(leaders))
        levels = [Level(group[level.itemsets], level.supports) for level in levels]
        if sum(classes.lengths[level.itemsets].prod(axis=1, dtype=float).sum() for level in levels) > limits.listed:
            return None
        levels = [_expanded(level, classes) for level in levels]
    return joined([infrequent_items(counts, low, high), *levels])


def _equivalent_items(rows: Transactions, items: Counts) -> Itemsets:
    """These items in groups, each group being in just the same rows."""
    distinct, groups = np.unique(rows.tidlist_hashes(len(rows.catalog))[items], return_inverse=True)
    return Itemsets.from_cells(groups, items, len(distinct))


def _expanded(level: Level, classes: Itemsets) -> Level:
    """From itemsets of group numbers, every way to pick one item of each group."""
    matrix, supports = level
    for column in range(matrix.shape[1]):
        choices = classes.take(matrix[:, column])
        matrix, supports = matrix.repeat(choices.lengths, axis=0), supports.repeat(choices.lengths)
        matrix[:, column] = choices.items
    return sorted_level(Level(matrix, supports))


# Words of bitsets to read in the search for unique triples: a few seconds.
TRIPLE_WORK = 2_000_000_000


def rows_at_risk(rows: Itemsets, work: int = TRIPLE_WORK) -> dict[int, Mask]:
    """For 1, 2 and 3, the rows that hold an itemset of at most that size which no other row holds.

    Size 3 is left out when it would take more than `work`.
    """
    counts = rows.item_counts(0)
    ranked = by_rank(np.flatnonzero(counts > 1), counts)
    # A row with a duplicate is safe, and proving that item by item would be the slowest case of all.
    safe = ~rows.occurs_once()
    found = {1: rows.sum_over_items(counts == 1) > 0}
    settled = found[1] | safe
    _settle_by_pairs(build_index(rows, ranked, counts), np.zeros(len(ranked), np.int64), settled)
    found[2] = settled & ~safe
    index = build_index(rows, ranked, counts)
    slots, slotted = np.zeros((2, len(ranked)), np.uint32)
    bits = np.empty(bitset_words(index, np.arange(len(ranked)) + 1), np.uint64)
    if _settle_by_triples(index, work, slots, slotted, bits, settled):
        found[3] = settled & ~safe
    return found


@kernel
def _settle_by_pairs(index: Index, together: Counts, settled: Mask) -> None:
    for root in range(len(together)):
        count_partners(index, root, together)
        rows = index.rows[index.starts[root] : index.starts[root + 1]]
        for row in rows:
            for cell in range(index.spans[row, 0], index.spans[row, 1]):
                # A pair in one row is met only once, so its count can be cleared as soon as it is read.
                settled[row] |= together[index.cells[cell]] == 1
                together[index.cells[cell]] = 0
        admit(index, root)


@kernel
def _settle_by_triples(index: Index, work: int, slots: Places, slotted: Places, bits: Bits, settled: Mask) -> bool:
    """False if the work ran out."""
    for root in range(len(slots)):
        rows = index.rows[index.starts[root] : index.starts[root + 1]]
        used = 0
        for row in rows:
            for cell in range(index.spans[row, 0], index.spans[row, 1]):
                if not settled[row] and not slots[index.cells[cell]]:
                    slotted[used] = index.cells[cell]
                    used += 1
                    slots[index.cells[cell]] = used
        words = mark_partners(index, root, slots, used, bits) if used else 0
        for row in rows:
            ranks = index.cells[index.spans[row, 0] : index.spans[row, 1]]
            # The rarest items come last, and are the likeliest to be unique together.
            for last in range(len(ranks) - 1, 0, -1):
                middle = last - 1
                while middle >= 0 and not settled[row]:
                    read = _words_to_second_row(bits, words, slots[ranks[middle]], slots[ranks[last]])
                    settled[row] = read > words
                    work -= read + 4
                    middle -= 1
            if work < 0:
                return False
        for slot in range(used):
            slots[slotted[slot]] = 0
        admit(index, root)
    return True


@helper
def _words_to_second_row(bits: Bits, words: int, left: int, right: int) -> int:
    """How many words it takes to find two rows in both slots; more than `words` if there are not two."""
    found = 0
    for word in range(words):
        found += popcount(bits[left * words + word] & bits[right * words + word])
        if found > 1:
            return word + 1
    return words + 1
