"""The walk over itemsets that every miner here shares, but for the closed one: its memory, and its results in order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from synthspec.mining.eclat import (
    FREQUENT,
    KNOWN,
    LISTED,
    PARENT,
    RANK,
    SIZE,
    SPARSENESS,
    SUPPORT,
    Goal,
    Scratch,
    Store,
    visit_roots,
)
from synthspec.mining.index import Index, bitset_words, build_index, by_rank
from synthspec.mining.lattice import Level, Matrix, lexicographic_order
from synthspec.mining.limits import Limits
from synthspec.progress import Progress
from synthspec.transactions import Counts, Items, Itemsets, item_hashes


@dataclass(frozen=True, eq=False)
class Found:
    goal: Goal
    ranked: Items
    nodes: NDArray[np.int32]
    pairs: Items
    """With `tabulate_pairs`, the supports of all pairs of frequent items, in lexicographic order."""

    def levels(self, low: int, high: int, smallest: int = 1) -> list[Level]:
        """The itemsets with `low..high` rows, by size and in lexicographic order, but for infrequent single items."""
        levels = []
        for matrix, supports, order in self._by_size[smallest - 1 :]:
            chosen = order[((supports >= low) & (supports <= high)).take(order)]
            levels.append(Level(matrix.take(chosen, axis=0), supports.take(chosen)))
        return levels

    @cached_property
    def _by_size(self) -> list[tuple[Matrix, Items, Counts]]:
        sizes = self.nodes[:, SIZE].astype(np.uint8)
        line = np.zeros(len(self.nodes), np.int64)
        columns = np.empty((0, 1), np.int32)
        levels = []
        for numbers in np.split(np.argsort(sizes, kind="stable"), np.cumsum(np.bincount(sizes))[1:-1]):
            nodes = self.nodes.take(numbers, axis=0)
            parents = columns.take(line.take(nodes[:, PARENT]), axis=1)
            columns = _inserted(parents, self.ranked.take(nodes[:, RANK]))
            line[numbers] = np.arange(len(numbers))
            levels.append((columns.T.copy(), nodes[:, SUPPORT].copy(), lexicographic_order(columns.T)))
        return levels


def _inserted(columns: Matrix, items: Items) -> Matrix:
    """Each ascending column with one more item in its place; far faster than sorting the columns again."""
    longer = np.empty((len(columns) + 1, len(items)), np.int32)
    longer[0] = items
    np.maximum(columns, items, out=longer[1:])
    np.minimum(columns, longer[:-1], out=longer[:-1])
    return longer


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
