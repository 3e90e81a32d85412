"""The walk over itemsets that every miner here shares, but for the closed one: its memory and its progress."""

import numpy as np

from synthspec.mining.eclat import (
    FREQUENT,
    KNOWN,
    LISTED,
    SPARSENESS,
    Goal,
    Scratch,
    Store,
    visit_roots,
)
from synthspec.mining.found import Found
from synthspec.mining.index import Index, bitset_words, build_index, by_rank
from synthspec.mining.limits import Limits
from synthspec.progress import Progress
from synthspec.transactions import Counts, Itemsets, item_hashes


def walk(rows: Itemsets, counts: Counts, goal: Goal, limits: Limits) -> Found | None:
    """The itemsets that `goal` asks for, or None once they pass `limits`. `counts` are the items' supports."""
    ranked = by_rank(np.flatnonzero(counts >= goal.threshold), counts)
    size = len(ranked)
    pairs = size * (size - 1) // 2 if goal.max_size > 1 else 0
    tabulated = pairs if goal.tabulate_pairs else 0
    if pairs > limits.tried or size + tabulated > limits.listed or size > limits.frequent:
        return None
    limits = limits._replace(listed=limits.listed - tabulated)
    # Limits are checked once for each batch of siblings, so there is room for one batch more.
    nodes = np.empty((limits.listed + size + 1, 4), np.int32)
    nodes[:size] = np.column_stack([np.zeros(size), np.arange(size), np.ones(size), counts[ranked]])
    places = np.argsort(np.argsort(ranked))
    store = Store(nodes, np.array([size, size, 0, 0]), item_hashes(size), places, np.zeros(tabulated, np.int32))
    if pairs and not _walk_in_steps(build_index(rows, ranked, counts), goal, limits, store):
        return None
    return Found(goal, ranked, nodes[: store.totals[LISTED]], store.pairs)


def _walk_in_steps(index: Index, goal: Goal, limits: Limits, store: Store) -> bool:
    size = len(store.hashes)
    # An itemset comes after all its subsets, so the limit on their number bounds the depth.
    depth = min(goal.max_size, limits.frequent.bit_length() + 1) + 1
    scratch = Scratch(
        together=np.zeros(size, np.int64),
        slots=np.zeros(size, np.uint32),
        members=np.empty((depth * size + 2, 3), np.int64),
        stack=np.empty((depth + 1, 3), np.int64),
        bits=np.empty(bitset_words(index, depth * np.arange(size) + 2), np.uint64),
    )
    progress = Progress("Mining")
    known = np.zeros(0, np.uint64)
    root = 0
    while 0 <= root < size:
        progress.update(f"{root:,} of {size:,} items, {store.totals[FREQUENT]:,} itemsets")
        outgrown = known[:0]
        if len(known) < (needed := SPARSENESS * int(store.totals[KNOWN] + size)):
            outgrown, known = known[known != 0], np.zeros(max(2 << needed.bit_length(), 1 << 14), np.uint64)
        root = visit_roots(index, root, goal, limits, store, known, outgrown, scratch)
    return root == size
