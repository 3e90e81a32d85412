"""The supports of given itemsets."""

from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Items, Itemsets
from synthspec.core.jit import Wide, helper, in_threads, kernel
from synthspec.mining.index import (
    Bits,
    Index,
    Places,
    admit,
    bitset_words,
    build_index,
    by_rank,
    count_partners,
    intersect,
    mark_partners,
    ranks_of,
)

_BLOCK_CELLS = 1 << 20


class _Chains(NamedTuple):
    """Itemsets as ranks. Those with one root are chained: from `first[root]` through `following`, to -1."""

    starts: Counts
    ranks: Items
    first: Counts
    following: Counts


def supports(rows: Itemsets, itemsets: Itemsets) -> Counts:
    """For each itemset, the number of rows that contain it."""
    if not len(itemsets.items):
        return np.full(len(itemsets), len(rows), np.int64)
    # Supports add up over blocks of rows, and a block's index stays in the processor's cache.
    blocks = rows.in_blocks(max(_BLOCK_CELLS, 2 * len(itemsets.items)))
    return np.sum(in_threads(lambda block: _supports(block, itemsets), blocks), axis=0)


def _supports(rows: Itemsets, itemsets: Itemsets) -> Counts:
    found = np.full(len(itemsets), len(rows), np.int64)
    counts = rows.item_counts(int(itemsets.items.max()) + 1)
    single = np.flatnonzero(itemsets.lengths == 1)
    singles = itemsets.items[itemsets.starts[single]]
    found[single] = counts[singles]
    joined = np.flatnonzero(itemsets.item_counts(len(counts)) > np.bincount(singles, minlength=len(counts)))
    if len(joined):
        ranked = by_rank(joined, counts)
        index = build_index(rows, ranked, counts)
        ranks = ranks_of(ranked, len(counts))[itemsets.items]
        queries = _Chains(itemsets.starts, ranks, np.full(len(ranked), -1), np.empty(len(itemsets), np.int64))
        bits = np.empty(bitset_words(index, np.arange(len(ranked)) + 3), np.uint64)
        _count(index, queries, np.zeros(len(ranked), np.int64), np.zeros(len(ranked), np.uint32), bits, found)
    return found


@kernel
def _count(index: Index, queries: _Chains, together: Counts, slots: Places, bits: Bits, found: Counts) -> None:
    starts, ranks, first, following = queries
    for query in range(len(found)):
        if starts[query + 1] - starts[query] > 1:
            root = 0
            for cell in range(starts[query], starts[query + 1]):
                if ranks[cell] > root:
                    root = ranks[cell]
            following[query] = first[root]
            first[root] = query
    for root in range(len(first)):
        admit(index, root)
        if first[root] >= 0:
            _count_root(index, queries, root, together, slots, bits, found)


@helper
def _count_root(
    index: Index, queries: _Chains, root: int, together: Counts, slots: Places, bits: Bits, found: Counts
) -> None:
    """Pairs are read from a tally of the root's rows, and larger itemsets from bitsets over them."""
    starts, ranks, first, following = queries
    used = 0
    has_pairs = False
    query = first[root]
    while query >= 0:
        if starts[query + 1] - starts[query] == 2:
            has_pairs = True
            together[ranks[starts[query]] + ranks[starts[query] + 1] - root] = 0
        else:
            for cell in range(starts[query], starts[query + 1]):
                if ranks[cell] != root and not slots[ranks[cell]]:
                    used += 1
                    slots[ranks[cell]] = used
        query = following[query]
    if has_pairs:
        count_partners(index, root, together)
    words = mark_partners(index, root, slots, used, bits) if used else 0
    query = first[root]
    while query >= 0:
        if starts[query + 1] - starts[query] == 2:
            found[query] = together[ranks[starts[query]] + ranks[starts[query] + 1] - root]
        else:
            running: Wide = -1
            for cell in range(starts[query], starts[query + 1]):
                slot = np.int64(slots[ranks[cell]])
                if slot and running < 0:
                    running = slot
                elif slot:
                    # Two spare slots take turns: a loop that writes where it reads is not vectorised.
                    target = used + 1 if running == 0 else 0
                    found[query] = intersect(bits, words, running, slot, target)
                    running = target
        query = following[query]
    if used:
        for rank in range(np.uint64(root)):
            slots[rank] = 0
