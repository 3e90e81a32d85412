"""The depth-first walk over itemsets that every miner here shares, but for the closed one.

It is Eclat within each root's rows, in an order that meets every subset of an itemset before the itemset. So it can
prune as Apriori does, and what it counts and finds infrequent is exactly the negative border.
"""

from dataclasses import dataclass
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
from synthspec.mining.lattice import Level, sorted_level
from synthspec.mining.limits import MODEST, Limits
from synthspec.progress import Progress
from synthspec.transactions import Counts, Hashes, Items, Itemsets, item_hashes

ANY = 2**31 - 1
# The columns of a node: an itemset, as its parent's itemset and one more item.
PARENT, RANK, SIZE, SUPPORT = range(4)
# The places of the running totals, in the order of `Limits`.
FREQUENT, LISTED, TRIED = range(3)
# The columns of the stack, which has a line for each size: the nodes that may be extended, and the one in hand.
FIRST, END, CURRENT = range(3)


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
    known: Hashes
    """An open-addressing set: the hashes of the itemsets that may be extended."""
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

    def levels(self) -> list[Level]:
        """The reported itemsets of each size from 1, in lexicographic order; no infrequent single item is there."""
        sizes = self.nodes[:, SIZE].astype(np.uint8)
        by_size = np.split(np.argsort(sizes, kind="stable"), np.cumsum(np.bincount(sizes))[1:-1])
        line = np.zeros(len(self.nodes), np.int32)
        matrix = np.empty((1, 0), np.int32)
        levels = []
        for numbers in by_size:
            nodes = self.nodes.take(numbers, axis=0)
            parents = matrix.take(line.take(nodes[:, PARENT]), axis=0)
            matrix = np.column_stack([parents, self.ranked.take(nodes[:, RANK])])
            line[numbers] = np.arange(len(numbers))
            level = Level(matrix, nodes[:, SUPPORT])
            levels.append(sorted_level(level.within(self.goal.low, self.goal.high)))
        return levels


def walk(rows: Itemsets, counts: Counts, goal: Goal, limits: Limits) -> Found | None:
    """The itemsets that `goal` asks for, or None once they pass `limits`. `counts` are the items' supports."""
    ranked = by_rank(np.flatnonzero(counts >= goal.threshold), counts)
    pairs = len(ranked) * (len(ranked) - 1) // 2 if goal.max_size > 1 else 0
    tabulated = pairs if goal.tabulate_pairs else 0
    if pairs > limits.tried or len(ranked) + tabulated > limits.listed or len(ranked) > limits.frequent:
        return None
    limits = limits._replace(listed=limits.listed - tabulated)
    # A hash set that fits the processor's cache is much faster, and is enough for most jobs.
    for room in sorted({min(MODEST.frequent, limits.frequent), limits.frequent}):
        store = _new_store(ranked, counts, tabulated, limits._replace(frequent=room))
        if not pairs or _walk_in_steps(build_index(rows, ranked, counts), goal, limits._replace(frequent=room), store):
            return Found(goal, ranked, store.nodes[: store.totals[LISTED]], store.pairs)
        if store.totals[FREQUENT] <= room:
            break
    return None


def _new_store(ranked: Items, counts: Counts, pairs: int, limits: Limits) -> _Store:
    size = len(ranked)
    # Limits are checked once for each batch of siblings, so there is room for one batch more.
    nodes = np.empty((limits.listed + size + 1, 4), np.int32)
    nodes[:size] = np.column_stack([np.zeros(size), np.arange(size), np.ones(size), counts[ranked]])
    known = np.zeros(2 << (limits.frequent + size).bit_length(), np.uint64)
    places = np.argsort(np.argsort(ranked))
    return _Store(nodes, np.array([size, size, 0]), known, item_hashes(size), places, np.zeros(pairs, np.int32))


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
    goal = Goal(*map(int, goal[:4]), *map(bool, goal[4:]))  # type: ignore[arg-type]
    progress = Progress("Mining")
    step = size // 64 + 1
    for first in range(0, size, step):
        if not _walk(index, first, min(first + step, size), goal, limits, store, scratch):
            return False
        progress.update(f"{min(first + step, size):,} of {size:,} items, {store.totals[FREQUENT]:,} itemsets")
    return True


@kernel
def _walk(index: Index, first: int, end: int, goal: Goal, limits: Limits, store: _Store, scratch: _Scratch) -> bool:
    """Visit the itemsets rooted at ranks `first` to `end`; false as soon as a limit is passed."""
    nodes, totals, known, hashes, places, pairs = store
    together, slots, members, stack, bits = scratch
    for root in range(first, end):
        count_partners(index, root, together)
        used = 0
        for rank in range(root):
            support = together[rank]
            together[rank] = slots[rank] = 0
            if goal.tabulate_pairs and support:
                low, high = (
                    (places[rank], places[root]) if places[rank] < places[root] else (places[root], places[rank])
                )
                pairs[(low * (2 * len(places) - low - 3) >> 1) + high - 1] = support
            if support >= goal.threshold or not goal.tabulate_pairs:
                node = _record(nodes, totals, known, goal, root, rank, rank, support, hashes[root] + hashes[rank])
                if node >= 0:
                    used += 1
                    slots[rank], members[used] = used, node
        totals[TRIED] += root
        if used > 1 and _within(totals, limits):
            words = mark_partners(index, root, slots, used, bits)
            stack[2, FIRST], stack[2, END], stack[2, CURRENT] = 1, used + 1, 1
            _descend(hashes[root], words, goal, limits, nodes, totals, known, hashes, members, stack, bits)
        if not _within(totals, limits):
            return False
        admit(index, root)
    return True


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
            possible = known[_probe(known, joined - root_hash)] != 0
            depth = 2
            while possible and depth < size:
                subset = joined - hashes[nodes[members[stack[depth, CURRENT]], RANK]]
                possible = known[_probe(known, subset)] != 0
                depth += 1
            if possible:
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
