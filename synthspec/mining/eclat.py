"""The kernel of the walk over itemsets.

It is Eclat within each root's rows, in an order that meets every subset of an itemset before the itemset. So it can
prune as Apriori does, and what it counts and finds infrequent is exactly the negative border.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.jit import Wide, helper, kernel
from synthspec.mining.index import Bits, Index, Places, admit, count_partners, intersect, mark_partners
from synthspec.mining.limits import ANY, Limits
from synthspec.transactions import Counts, Hashes, Items

# The columns of a node: an itemset, as its parent's itemset and one more item.
PARENT, RANK, SIZE, SUPPORT = range(4)
# The places of the running totals: those of `Limits`, and the itemsets that may be extended.
FREQUENT, LISTED, TRIED, KNOWN = range(4)
# The columns of the stack, which has a line for each size: the nodes that may be extended, and the one in hand.
FIRST, END, CURRENT = range(3)
# The columns of a member.
NODE, HASH, BITSET = range(3)
# Places in the hash set for each entry. One root at most doubles the entries, so the set never fills.
SPARSENESS = 3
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


class Store(NamedTuple):
    nodes: NDArray[np.int32]
    totals: Counts
    hashes: Hashes
    """By rank."""
    places: Counts
    """By rank: the item's place among the frequent items, in catalog order."""
    pairs: Items


class Scratch(NamedTuple):
    together: Counts
    slots: Places
    """By rank: the bitset of the pair with the root."""
    members: Counts
    """By slot: a node that may be extended, its hash, and the slot with its bitset."""
    stack: Counts
    bits: Bits


@kernel
def visit_roots(
    index: Index,
    first: int,
    goal: Goal,
    limits: Limits,
    store: Store,
    known: Hashes,
    outgrown: Hashes,
    scratch: Scratch,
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
        if totals[TRIED] + index.starts[root] > pause or len(known) < SPARSENESS * (totals[KNOWN] + len(hashes)):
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
                    slots[rank] = members[used, BITSET] = used
                    members[used, NODE], members[used, HASH] = node, np.int64(hashes[root] + hashes[rank])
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
        own = members[slot, NODE]
        everything = nodes[nodes[own, PARENT], SUPPORT]
        for sibling in range(stack[size, FIRST], slot):
            other = members[sibling, NODE]
            joined = np.uint64(members[slot, HASH]) + hashes[nodes[other, RANK]]
            # Deep itemsets are mostly frequent, and a frequent one needs no look at its subsets.
            checked = size == 2 or goal.only_minimal
            if checked and not _subsets_known(joined, root_hash, size, nodes, known, hashes, members, stack):
                continue
            # On dense data an item is often in all the rows of the shared prefix, and then there is nothing to count.
            support: Wide
            if nodes[other, SUPPORT] == everything:
                support, bitset = np.int64(nodes[own, SUPPORT]), members[slot, BITSET]
            else:
                support, bitset = intersect(bits, words, members[slot, BITSET], members[sibling, BITSET], free), free
            if (
                support >= goal.threshold
                or checked
                or _subsets_known(joined, root_hash, size, nodes, known, hashes, members, stack)
            ):
                node = _record(nodes, totals, known, goal, own, other, np.int64(nodes[other, RANK]), support, joined)
                if node >= 0:
                    members[free, NODE], members[free, HASH], members[free, BITSET] = node, np.int64(joined), bitset
                    free += 1
        totals[TRIED] += slot - stack[size, FIRST]
        start = stack[size, END]
        if free - start > 1:
            size += 1
            stack[size, FIRST], stack[size, END], stack[size, CURRENT] = start, free, start


@helper
def _subsets_known(
    joined: np.uint64,
    root_hash: np.uint64,
    size: int,
    nodes: NDArray[np.int32],
    known: Hashes,
    hashes: Hashes,
    members: Counts,
    stack: Counts,
) -> bool:
    """Whether the join stays known when it loses any item of the prefix; without its last two, it is a sibling."""
    for depth in range(1, size):
        lost = root_hash if depth == 1 else hashes[nodes[members[stack[depth, CURRENT], NODE], RANK]]
        if not known[_probe(known, joined - lost)]:
            return False
    return True


@helper
def _record(
    nodes: NDArray[np.int32],
    totals: Counts,
    known: Hashes,
    goal: Goal,
    parent: int,
    sibling: int,
    rank: Wide,
    support: Wide,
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
