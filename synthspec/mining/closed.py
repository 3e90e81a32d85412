"""Closed and maximal itemsets, found directly: on dense data they are few where the frequent ones are countless.

The method is LCM's (Uno, Kiyomi and Arimura): a closed itemset is reached from just one parent, the one whose
extension brings no rarer item into the closure.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Items, Itemsets, Transactions
from synthspec.core.jit import helper, kernel
from synthspec.core.messages import Progress
from synthspec.mining.counting import supports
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
from synthspec.mining.lattice import Listing, in_order
from synthspec.mining.limits import ANY, MAX_LIMITS, Limits, size_limit
from synthspec.mining.rare import listed_or_refused
from synthspec.mining.thresholds import refusal

# The columns of the stack: an itemset's size, its live items (those it stays frequent with) and the next to add.
SIZE, LIVE, NEXT, CORE = range(4)
VISITED, REPORTED, TRIED = range(3)


class _Wanted(NamedTuple):
    threshold: int
    max_size: int
    max_support: int
    only_maximal: bool


class _Results(NamedTuple):
    starts: Counts
    ranks: Items
    supports: Counts
    totals: Counts


class _Workspace(NamedTuple):
    together: Counts
    slots: Places
    path: Items
    live: NDArray[np.int32]
    """A line for each depth: the live items, by rank."""
    stack: Counts
    bits: Bits


def closed(rows: Transactions, threshold: int, max_size: int | None = None) -> Listing:
    """The frequent itemsets that no superset, of any size, matches in support."""
    return _frequent(rows, threshold, max_size, only_maximal=False)


def maximal(rows: Transactions, threshold: int, max_size: int | None = None) -> Listing:
    """The frequent itemsets with no frequent superset, of any size."""
    return _frequent(rows, threshold, max_size, only_maximal=True)


def maximal_occurrent(rows: Transactions, delta: int, max_size: int | None = None) -> Listing:
    """The itemsets in exactly `delta` rows whose supersets are all in fewer: the closed ones with that support."""
    if delta == 1:
        # Such an itemset is a whole row, so there is no need to visit every other closed itemset on the way.
        short = rows.take(rows.lengths <= size_limit(max_size))
        alone = short.take(supports(rows, short) == 1)
        return in_order(alone, np.ones(len(alone), np.int64))
    return listed_or_refused(
        lambda size, limits: _list(rows, _Wanted(delta, size_limit(size), delta, False), limits), max_size
    )


def _frequent(rows: Transactions, threshold: int, max_size: int | None, only_maximal: bool) -> Listing:
    def attempt(threshold: int, size: int | None, limits: Limits) -> Listing | None:
        return _list(rows, _Wanted(threshold, size_limit(size), ANY, only_maximal), limits)

    if (listing := attempt(threshold, max_size, MAX_LIMITS)) is None:
        raise refusal(attempt, len(rows), threshold, max_size)
    return listing


def _list(rows: Transactions, wanted: _Wanted, limits: Limits) -> Listing | None:
    counts = rows.item_counts(len(rows.catalog))
    ranked = by_rank(np.flatnonzero(counts >= wanted.threshold), counts)
    index = build_index(rows, ranked, counts)
    size = len(ranked)
    depth = min(int(rows.lengths.max(initial=0)), wanted.max_size, size) + 2
    # Each live item is in `threshold` of the root's rows, so their cells bound how many there are.
    cells = np.add.reduceat(rows.lengths[index.rows], index.starts[:-1]) if size else counts[:0]
    most_live = np.minimum(cells // wanted.threshold, size)
    scratch = _Workspace(
        together=np.zeros(size, np.int64),
        slots=np.zeros(size, np.uint32),
        path=np.empty(size, np.int32),
        live=np.empty((depth, most_live.max(initial=0)), np.int32),
        stack=np.empty((depth, 4), np.int64),
        bits=np.empty(bitset_words(index, most_live + depth + 1), np.uint64),
    )
    room = limits.frequent + 2
    output = _Results(
        np.zeros(room, np.int64), np.empty(4 * limits.listed, np.int32), np.empty(room, np.int64), np.zeros(3, np.int64)
    )
    _admit_all(index)
    progress = Progress("Mining")
    for root in range(size):
        if not _visit_root(index, root, wanted, limits, output, scratch):
            return None
        progress.update(f"{root + 1:,} of {size:,} items, {output.totals[VISITED]:,} closed itemsets")
    starts = output.starts[: output.totals[REPORTED] + 1]
    return in_order(Itemsets(starts, ranked[output.ranks[: starts[-1]]]), output.supports)


@kernel
def _admit_all(index: Index) -> None:
    for root in range(len(index.starts) - 1):
        admit(index, root)


@kernel
def _visit_root(
    index: Index, root: int, wanted: _Wanted, limits: Limits, output: _Results, scratch: _Workspace
) -> bool:
    """Visit the closed itemsets whose rarest item is `root`; false as soon as a limit is passed."""
    together, slots, path, live, stack, bits = scratch
    support = index.starts[root + 1] - index.starts[root]
    count_partners(index, root, together)
    size = used = 0
    for rank in range(len(together)):
        slots[rank] = 0
        if together[rank] == support:
            path[size] = rank
            size += 1
        elif together[rank] >= wanted.threshold:
            live[0, used] = rank
            used += 1
            slots[rank] = used
        together[rank] = 0
    output.totals[TRIED] += len(together)
    if path[size - 1] > root or size > wanted.max_size:
        return True
    words = mark_partners(index, root, slots, used, bits)
    # The slots after the live items' hold the rows of the itemset at each depth.
    for word in range((used + 1) * words, (used + 2) * words):
        bits[word] = ~np.uint64(0)
    depth = 0
    stack[0, SIZE], stack[0, LIVE], stack[0, NEXT], stack[0, CORE] = size, used, 0, root
    going = _report(wanted, limits, output, path, size, used, support)
    while going and depth >= 0:
        place = stack[depth, NEXT]
        if (
            place == stack[depth, LIVE]
            or live[depth, place] > stack[depth, CORE]
            or stack[depth, SIZE] == wanted.max_size
        ):
            depth -= 1
            continue
        stack[depth, NEXT] += 1
        output.totals[TRIED] += stack[depth, LIVE]
        support = _extend(scratch, depth, place, words, used + 1 + depth, wanted)
        if support:
            depth += 1
            going = _report(wanted, limits, output, path, stack[depth, SIZE], stack[depth, LIVE], support)
    return going


@helper
def _extend(scratch: _Workspace, depth: int, place: int, words: int, own_slot: int, wanted: _Wanted) -> int:
    """Put the closure with one live item on the stack, and return its support; 0 if too large or another's child."""
    _, slots, path, live, stack, bits = scratch
    support = intersect(bits, words, own_slot, np.int64(slots[live[depth, place]]), own_slot + 1)
    size, kept = stack[depth, SIZE], 0
    for other in range(stack[depth, LIVE]):
        rank = live[depth, other]
        shared = intersect(bits, words, own_slot + 1, np.int64(slots[rank]), np.int64(0))
        if shared == support:
            if other > place or size == wanted.max_size:
                return 0
            path[size] = rank
            size += 1
        elif shared >= wanted.threshold:
            live[depth + 1, kept] = rank
            kept += 1
    stack[depth + 1, SIZE], stack[depth + 1, LIVE], stack[depth + 1, NEXT] = size, kept, 0
    stack[depth + 1, CORE] = live[depth, place]
    return support


@helper
def _report(wanted: _Wanted, limits: Limits, output: _Results, path: Items, size: int, live: int, support: int) -> bool:
    starts, ranks, supports, totals = output
    start = starts[totals[REPORTED]]
    totals[VISITED] += 1
    if totals[VISITED] > limits.frequent or totals[TRIED] > limits.tried or start + size > len(ranks):
        return False
    if support <= wanted.max_support and not (wanted.only_maximal and live):
        for cell in range(size):
            ranks[start + cell] = path[cell]
        supports[totals[REPORTED]] = support
        totals[REPORTED] += 1
        starts[totals[REPORTED]] = start + size
    return True
