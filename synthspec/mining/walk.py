"""The depth-first walk over itemsets that every miner here shares, but for the closed one.

It is Eclat within each root's rows, in an order that meets every subset of an itemset before the itemset. So it can
prune as Apriori does, and what it counts and finds infrequent is exactly the negative border.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.jit import helper, kernel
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
)
from synthspec.mining.lattice import Level, Matrix, lexicographic_order
from synthspec.mining.limits import Limits
from synthspec.progress import Progress
from synthspec.transactions import Counts, Hashes, Items, Itemsets, item_hashes

ANY = 2**31 - 1
# The columns of a node: an itemset, as its parent's itemset and one more item.
PARENT, RANK, SIZE, SUPPORT = range(4)
# The places of the running totals: those of `Limits`, and the itemsets that may be extended.
FREQUENT, LISTED, TRIED, KNOWN = range(4)
# The columns of the stack, which has a line for each size: the nodes that may be extended, and the one in hand.
FIRST, END, CURRENT = range(3)
# Places in the hash set for each entry. One root at most doubles the entries, so the set never fills.
_SPARSENESS = 3
# The work between two reports of progress.
_STEP = 5_000_000
_FEW_PARTNERS = 256


class Goal(NamedTuple):
    """Extend the itemsets with `threshold` rows or more, up to `max_size`; report those with `low..high` rows."""

    threshold: int
    max_size: int
    low: int = 0
    high: int = ANY
    only_minimal: bool = False
    """Skip itemsets with the support of one of their subsets: no minimal infrequent itemset contains one."""
    tabulate_pairs: bool = False
    """Put the supports of all pairs in a table, and make no nodes of the infrequent ones, which may be millions."""


class _Store(NamedTuple):
    nodes: NDArray[np.int32]
    totals: Counts
    hashes: Hashes
    """By rank."""
    places: Counts
    """By rank: the item's place among the frequent items, in catalog order."""
    pairs: Items


class _Scratch(NamedTuple):
    together: Counts
    slots: Places
    """By rank: the bitset of the pair with the root."""
    members: Counts
    """By slot: the node whose bitset it is."""
    stack: Counts
    bits: Bits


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
    store = _Store(nodes, np.array([size, size, 0, 0]), item_hashes(size), places, np.zeros(tabulated, np.int32))
    if pairs and not _walk_in_steps(build_index(rows, ranked, counts), goal, limits, store):
        return None
    return Found(goal, ranked, nodes[: store.totals[LISTED]], store.pairs)


def _walk_in_steps(index: Index, goal: Goal, limits: Limits, store: _Store) -> bool:
    size = len(store.hashes)
    # An itemset comes after all its subsets, so the limit on their number bounds the depth.
    depth = min(goal.max_size, limits.frequent.bit_length() + 1) + 1
    scratch = _Scratch(
        together=np.zeros(size, np.int64),
        slots=np.zeros(size, np.uint32),
        members=np.empty(depth * size + 2, np.int64),
        stack=np.empty((depth + 1, 3), np.int64),
        bits=np.empty(bitset_words(index, depth * np.arange(size) + 2), np.uint64),
    )
    progress = Progress("Mining")
    known = np.zeros(0, np.uint64)
    root = 0
    while 0 <= root < size:
        progress.update(f"{root:,} of {size:,} items, {store.totals[FREQUENT]:,} itemsets")
        outgrown = known[:0]
        if len(known) < (needed := _SPARSENESS * int(store.totals[KNOWN] + size)):
            outgrown, known = known[known != 0], np.zeros(max(2 << needed.bit_length(), 1 << 14), np.uint64)
        root = _walk(index, root, goal, limits, store, known, outgrown, scratch)
    return root == size


@kernel
def _walk(
    index: Index,
    first: int,
    goal: Goal,
    limits: Limits,
    store: _Store,
    known: Hashes,
    outgrown: Hashes,
    scratch: _Scratch,
) -> int:
    """Visit the itemsets of some roots from `first` on. Returns the next root, or -1 if a limit was passed.

    `known` is an open-addressing set of the hashes of the itemsets that may be extended; `outgrown` go into it first.
    """
    nodes, totals, hashes, places, pairs = store
    together, slots, members, stack, bits = scratch
    for number in range(len(outgrown)):
        known[_probe(known, outgrown[number])] = outgrown[number]
    pause = totals[TRIED] + index.starts[first] + _STEP
    for root in range(first, len(hashes)):
        if totals[TRIED] + index.starts[root] > pause or len(known) < _SPARSENESS * (totals[KNOWN] + len(hashes)):
            return root
        admit(index, root)
        # Few partners are counted from their bitsets, which saves a second pass over the rows.
        few = root < _FEW_PARTNERS
        words = 0
        if few:
            for rank in range(root):
                slots[rank] = rank + 2
            words = mark_partners(index, root, slots, root + 1, bits)
        else:
            count_partners(index, root, together)
        used = 0
        for rank in range(root):
            support = intersect(bits, words, rank + 2, rank + 2, used + 1) if few else together[rank]
            together[rank] = slots[rank] = 0
            if goal.tabulate_pairs:
                pairs[_pair_place(places[rank], places[root], len(places))] = support
            if support >= goal.threshold or not goal.tabulate_pairs:
                node = _record(nodes, totals, known, goal, root, rank, rank, support, hashes[root] + hashes[rank])
                if node >= 0:
                    used += 1
                    slots[rank], members[used] = used, node
        together[root] = 0
        totals[TRIED] += root
        if used > 1:
            if not few:
                words = mark_partners(index, root, slots, used, bits)
            stack[2, FIRST], stack[2, END], stack[2, CURRENT] = 1, used + 1, 1
            _descend(hashes[root], words, goal, limits, nodes, totals, known, hashes, members, stack, bits)
        if not _within(totals, limits):
            return -1
    return len(hashes)


@helper
def _pair_place(one: int, other: int, items: int) -> int:
    """The place of a pair among all pairs of this many items, in lexicographic order."""
    low = one if one < other else other
    return (low * (2 * items - low - 3) >> 1) + one + other - low - 1


@helper
def _descend(
    root_hash: np.uint64,
    words: int,
    goal: Goal,
    limits: Limits,
    nodes: NDArray[np.int32],
    totals: Counts,
    known: Hashes,
    hashes: Hashes,
    members: Counts,
    stack: Counts,
    bits: Bits,
) -> None:
    """From the root's frequent pairs on: join each itemset with its earlier siblings, then go into the results."""
    size = 2
    while size >= 2 and _within(totals, limits):
        stack[size, CURRENT] += 1
        slot, free = stack[size, CURRENT], stack[size, END]
        if slot >= free:
            size -= 1
            continue
        own_hash = root_hash
        for depth in range(2, size + 1):
            own_hash += hashes[nodes[members[stack[depth, CURRENT]], RANK]]
        for sibling in range(stack[size, FIRST], slot):
            rank = nodes[members[sibling], RANK]
            joined = own_hash + hashes[rank]
            # Deep itemsets are mostly frequent, and a frequent one needs no look at its subsets.
            counted = size > 2 and not goal.only_minimal
            support = intersect(bits, words, slot, sibling, free) if counted else 0
            if support < goal.threshold:
                possible = known[_probe(known, joined - root_hash)] != 0
                depth = 2
                while possible and depth < size:
                    subset = joined - hashes[nodes[members[stack[depth, CURRENT]], RANK]]
                    possible = known[_probe(known, subset)] != 0
                    depth += 1
                if not possible:
                    continue
                if not counted:
                    support = intersect(bits, words, slot, sibling, free)
            node = _record(nodes, totals, known, goal, members[slot], members[sibling], rank, support, joined)
            if node >= 0:
                members[free] = node
                free += 1
        totals[TRIED] += slot - stack[size, FIRST]
        start = stack[size, END]
        if free - start > 1:
            size += 1
            stack[size, FIRST], stack[size, END], stack[size, CURRENT] = start, free, start


@helper
def _record(
    nodes: NDArray[np.int32],
    totals: Counts,
    known: Hashes,
    goal: Goal,
    parent: int,
    sibling: int,
    rank: int,
    support: int,
    own_hash: np.uint64,
) -> int:
    """Keep the union of two nodes if the goal needs it. Returns its node if it may be extended, or else -1."""
    size = nodes[parent, SIZE] + 1
    extends = support >= goal.threshold and size < goal.max_size
    if goal.only_minimal and (support == nodes[parent, SUPPORT] or support == nodes[sibling, SUPPORT]):
        extends = False
    if not extends and not goal.low <= support <= goal.high:
        return -1
    node = totals[LISTED]
    nodes[node, PARENT], nodes[node, RANK], nodes[node, SIZE], nodes[node, SUPPORT] = parent, rank, size, support
    totals[LISTED] += 1
    totals[FREQUENT] += support >= goal.threshold
    if not extends:
        return -1
    known[_probe(known, own_hash)] = own_hash
    totals[KNOWN] += 1
    return node


@helper
def _probe(known: Hashes, wanted: np.uint64) -> np.uint64:
    """Where this hash is in the set, or the empty place where it would go."""
    mask = np.uint64(len(known) - 1)
    place = wanted & mask
    while known[place] != wanted and known[place]:
        place = (place + np.uint64(1)) & mask
    return place


@helper
def _within(totals: Counts, limits: Limits) -> bool:
    return totals[FREQUENT] <= limits.frequent and totals[LISTED] <= limits.listed and totals[TRIED] <= limits.tried
