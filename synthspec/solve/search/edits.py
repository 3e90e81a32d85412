"""The edits that the walk chooses from."""

import numpy as np
from numpy.typing import NDArray

from synthspec.solve.search.bases import COUNT
from synthspec.solve.search.draft import LENGTH, LOGGED, TOGGLES, WORK, Draft, begin, miss, toggle
from synthspec.solve.search.state import CHUNK, MOST_TOGGLES, Limits, Rows
from synthspec.solve.search.targets import Targets
from synthspec.jit import RandomState, Wide, below, helper, lowest_bit, popcount, uniform

# How often an edit goes straight to a cell that is wrong the other way; changes two items; keeps the row's length.
STRAIGHT, DOUBLE, SWAP = 0.5, 0.25, 0.15
MOST_CELLS_TRIED = 1024
MOST_DRAWS = 32
# The chance that a draw takes an infrequent item that has its rows already.
STRAY = 0.01


@helper
def _find_row(
    targets: Targets, rows: Rows, block: Wide, pattern: NDArray[np.uint8], draft: Draft, state: RandomState
) -> int:
    """A random row that holds just those of a block's items that `pattern` marks, or -1."""
    first, size = targets.block_starts[block], targets.block_starts[block + 1] - targets.block_starts[block]
    chunks, matches = rows.bits.shape[1] // CHUNK, draft.matches
    chunk = below(state, chunks)
    for _ in range(chunks):
        chunk = chunk + 1 if chunk + 1 < chunks else 0
        found = np.uint64(0)
        for word in range(CHUNK):
            matches[word] = rows.bits[-1, np.uint64(chunk * CHUNK + word)]
        # Items that must be present rule out the most rows, so they go first.
        for turn in range(2 * size):
            bit = turn if turn < size else turn - size
            if pattern[bit] == (turn < size):
                holders = rows.bits[targets.slot[targets.block_items[first + bit]], chunk * CHUNK :]
                flip, found = np.uint64(np.int64(pattern[bit]) - 1), np.uint64(0)
                for word in range(CHUNK):
                    matches[word] &= holders[word] ^ flip
                    found |= matches[word]
                draft.status[WORK] += 12
                if not found:
                    break
        if found:
            count = 0
            for word in range(CHUNK):
                count += popcount(matches[word])
            skipped, word = below(state, count), 0
            while skipped >= popcount(matches[word]):
                skipped -= popcount(matches[word])
                word += 1
            for _ in range(skipped):
                matches[word] &= matches[word] - np.uint64(1)
            return 64 * (chunk * CHUNK + word) + lowest_bit(matches[word])
    return -1


@helper
def _drawn(draft: Draft, targets: Targets, limits: Limits, column: Wide, state: RandomState) -> np.int64:
    """A random item of a column, or a free one, that the draft lacks; -1 if none turns up."""
    for _ in range(MOST_DRAWS):
        item = limits.bags[column, below(state, len(limits.bags[0]))]
        if not draft.present[item] and (targets.counters[item, COUNT] < limits.home[item] or uniform(state) < STRAY):
            return np.int64(item)
    return np.int64(-1)


@helper
def _flip(draft: Draft, targets: Targets, limits: Limits, item: Wide, state: RandomState) -> None:
    """Toggle an item, and with it another value of its column, so that the column keeps exactly one."""
    status, column = draft.status, limits.column[item]
    other: Wide = item
    if status[TOGGLES] + 2 > MOST_TOGGLES or status[LOGGED] + 8 * len(draft.stamps) > len(draft.log):
        return
    if column >= 0:
        if draft.present[item]:
            other = _drawn(draft, targets, limits, np.int64(column), state)
        else:
            for place in range(status[LENGTH]):
                if limits.column[draft.items[place]] == column:
                    other = np.int64(draft.items[place])
        if other == item or other < 0:
            return
        toggle(draft, targets, other)
    toggle(draft, targets, item)


@helper
def _flip_any(draft: Draft, targets: Targets, limits: Limits, grow: bool, state: RandomState) -> None:
    """Add a random free item, or take one out."""
    if grow:
        item = _drawn(draft, targets, limits, -1, state)
    else:
        item = np.int64(draft.items[below(state, draft.status[LENGTH])])
    if item >= 0 and limits.column[item] < 0:
        _flip(draft, targets, limits, item, state)


@helper
def _choose_cells(draft: Draft, targets: Targets, counter: Wide, state: RandomState) -> None:
    """Set the patterns to the counter's own cell, and to one that a row could come from or go to."""
    block = targets.block_of[counter]
    size = targets.block_starts[block + 1] - targets.block_starts[block]
    base, cells = (
        targets.first_counter[block],
        np.int64(targets.first_counter[block + 1] - targets.first_counter[block]),
    )
    own, other = draft.patterns[0], draft.patterns[1]
    partner = -1
    if cells > 1 and uniform(state) < STRAIGHT:
        excess, nearest, offset = miss(targets.counters, counter), size + 3, below(state, cells)
        tries = min(int(cells), MOST_CELLS_TRIED)
        for tried in range(tries):
            cell = tried ^ offset
            if miss(targets.counters, base + cell) * excess < 0:
                distance = popcount(np.uint64(cell ^ (counter - base))) + int(3 * uniform(state))
                if distance < nearest:
                    partner, nearest = cell, distance
        draft.status[WORK] += tries
    for bit in range(size):
        own[bit] = 1 if cells == 1 else (counter - base) >> bit & 1
        other[bit] = own[bit] if partner < 0 else partner >> bit & 1
    for _ in range(0 if partner >= 0 else 1 + (uniform(state) < DOUBLE)):
        bit = below(state, size)
        other[bit] = 1 - own[bit]


@helper
def draft_for_counter(
    draft: Draft, targets: Targets, rows: Rows, limits: Limits, counter: Wide, long_row: float, state: RandomState
) -> bool:
    """Draft the move of some row into a counter's cell, or out of it. False if no row was drafted."""
    block, status = np.int64(targets.block_of[counter]), draft.status
    first, size = targets.block_starts[block], targets.block_starts[block + 1] - targets.block_starts[block]
    _choose_cells(draft, targets, counter, state)
    is_over = miss(targets.counters, counter) > 0
    row = _find_row(targets, rows, block, draft.patterns[int(not is_over)], draft, state)
    row = below(state, len(rows.lengths)) if row < 0 and not is_over else row
    # An edit of a long row is slow to weigh and seldom good, so such rows get their share of the work and no more.
    if row < 0 or uniform(state) * rows.lengths[row] > long_row:
        return False
    begin(draft, targets, rows, row)
    for adding in range(1, -1, -1):
        for bit in range(size):
            item, wanted = np.int64(targets.block_items[first + bit]), np.int64(draft.patterns[int(is_over), bit])
            if item >= len(targets.twins):
                item, wanted = np.int64(targets.twinned[item - len(targets.twins)]), 1 - wanted
            if wanted == adding and draft.present[item] != adding:
                _flip(draft, targets, limits, item, state)
    grown = status[LENGTH] - rows.lengths[row]
    if grown and (uniform(state) < SWAP or not limits.min_length <= status[LENGTH] <= limits.max_length):
        _flip_any(draft, targets, limits, grown < 0, state)
    return True


@helper
def draft_for_lengths(draft: Draft, targets: Targets, rows: Rows, limits: Limits, state: RandomState) -> bool:
    """Draft one more or one less item in a random row, if the histogram of lengths would gain by it."""
    row = below(state, len(rows.lengths))
    length, grow = rows.lengths[row], uniform(state) < 0.5
    if rows.too_short[length] <= 0 if grow else (length == 0 or rows.too_short[length - 1] >= 0):
        return False
    begin(draft, targets, rows, row)
    _flip_any(draft, targets, limits, grow, state)
    return True
