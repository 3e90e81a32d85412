"""The walk: pick a violated counter, draft some edits that would help it, and keep the best or raise its weight."""

import numpy as np
from numpy.typing import NDArray

from synthspec.backends.ifm.search.draft import (
    COST,
    ENTRIES,
    LENGTH,
    LOGGED,
    ROW,
    TOGGLES,
    WORK,
    Draft,
    begin,
    is_allowed,
    keep,
    miss,
    toggle,
    undo,
)
from synthspec.backends.ifm.search.state import CHUNK, MOST_TOGGLES, Limits, Rows, Violated
from synthspec.backends.ifm.search.targets import WEIGHT, Targets
from synthspec.jit import RandomState, below, helper, kernel, lowest_bit, popcount, uniform
from synthspec.transactions import Items

MOST_WEIGHT = 2**20


@helper
def _find_row(
    targets: Targets, rows: Rows, block: int, pattern: NDArray[np.uint8], draft: Draft, state: RandomState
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
def _flip(draft: Draft, targets: Targets, limits: Limits, item: int, state: RandomState) -> None:
    """Toggle an item, and with it another value of its column, so that the column keeps exactly one."""
    status, column, other = draft.status, limits.column[item], item
    if status[TOGGLES] + 2 > MOST_TOGGLES or status[LOGGED] + 4 * len(draft.stamps) > len(draft.log):
        return
    if column >= 0:
        if draft.present[item]:
            for _ in range(16):
                other = np.int64(limits.bags[column, below(state, len(limits.bags[0]))])
                if other != item:
                    break
        else:
            for place in range(status[LENGTH]):
                if limits.column[draft.items[place]] == column:
                    other = np.int64(draft.items[place])
        if other == item:
            return
        toggle(draft, targets, other)
    toggle(draft, targets, item)


@helper
def _draft_edit(
    draft: Draft,
    targets: Targets,
    rows: Rows,
    limits: Limits,
    counter: int,
    patterns: NDArray[np.uint8],
    state: RandomState,
    knobs,
) -> bool:
    """Draft the move of some row into the counter's cell, or out of it. False if there is no row to move."""
    block = np.int64(targets.block_of[counter])
    first, size = targets.block_starts[block], targets.block_starts[block + 1] - targets.block_starts[block]
    base, cells = targets.first_counter[block], targets.first_counter[block + 1] - targets.first_counter[block]
    excess = miss(targets.counters, counter)
    if targets.slot[targets.block_items[first]] < 0:
        return False
    own, other = patterns[0], patterns[1]
    for bit in range(size):
        own[bit] = other[bit] = 1 if cells == 1 else (counter - base) >> bit & 1
    # The other cell is a neighbour or, in a table, a cell that is wrong the opposite way.
    partner = -1
    if cells > 1 and uniform(state) < knobs[1]:
        nearest, offset = size + 1, below(state, np.int64(cells))
        for tried in range(min(cells, 1024)):
            cell = tried ^ offset
            if miss(targets.counters, base + cell) * excess < 0:
                distance = popcount(np.uint64(cell ^ (counter - base))) + below(state, np.int64(3))
                if distance < nearest:
                    partner, nearest = cell, distance
        draft.status[WORK] += min(cells, 1024)
    if partner >= 0:
        for bit in range(size):
            other[bit] = partner >> bit & 1
    else:
        other[below(state, size)] ^= 1
        if size > 1 and uniform(state) < knobs[2]:
            bit = below(state, size)
            other[bit] = 1 - own[bit]

    if excess < 0 and partner < 0 and uniform(state) < knobs[9]:
        for bit in range(size):
            other[bit] = own[bit] if uniform(state) < 0.5 else 0
    row = _find_row(targets, rows, block, own if excess > 0 else other, draft, state)
    if row < 0 and excess > 0:
        return False
    begin(draft, rows, row if row >= 0 else below(state, len(rows.lengths)))
    wanted, length = other if excess > 0 else own, draft.status[LENGTH]
    if uniform(state) < knobs[10]:
        donor = _find_row(targets, rows, block, wanted, draft, state)
        if donor < 0:
            return False
        for place in range(rows.starts[donor], rows.starts[donor] + rows.lengths[donor]):
            item = np.int64(rows.items[place])
            if not draft.present[item] and 0 <= targets.slot[item] < len(targets.links):
                _flip(draft, targets, limits, item, state)
        row = draft.status[ROW]
        for place in range(rows.starts[row], rows.starts[row] + rows.lengths[row]):
            item = np.int64(rows.items[place])
            slot = targets.slot[item]
            if (
                draft.present[item]
                and 0 <= slot < len(targets.links)
                and not rows.bits[slot, donor >> 6] >> np.uint64(donor & 63) & np.uint64(1)
            ):
                _flip(draft, targets, limits, item, state)
        return True
    for adding in range(1, -1, -1):
        for bit in range(size):
            item = np.int64(targets.block_items[first + bit])
            if wanted[bit] == adding and draft.present[item] != adding:
                _flip(draft, targets, limits, item, state)

    # Sometimes, and always where the length rule calls for it, one more free item goes the other way.
    grown = draft.status[LENGTH] - length
    for _ in range(int(knobs[11])):
        if draft.status[COST] <= 0:
            break
        worst, most = -1, 0.0
        for place in range(draft.status[LOGGED]):
            entered = np.int64(draft.log[place])
            changed = max(entered, ~entered)
            if (
                targets.counters[changed, WEIGHT] > most
                and miss(targets.counters, changed) * (1 if entered >= 0 else -1) > 0
                and changed >= len(draft.present)
            ):
                harm = targets.counters[changed, WEIGHT] * uniform(state)
                if harm > most and entered >= 0:
                    worst, most = changed, harm
        if worst < 0:
            break
        b = targets.block_of[worst]
        item = np.int64(
            targets.block_items[
                targets.block_starts[b] + below(state, targets.block_starts[b + 1] - targets.block_starts[b])
            ]
        )
        fresh = True
        for place in range(draft.status[TOGGLES]):
            fresh &= draft.toggles[place] != item
        if fresh:
            _flip(draft, targets, limits, item, state)
    if grown and (uniform(state) < knobs[3] or not limits.min_length <= draft.status[LENGTH] <= limits.max_length):
        if grown > 0:
            item = np.int64(draft.items[below(state, draft.status[LENGTH])])
        else:
            item = np.int64(limits.bags[-1, below(state, len(limits.bags[0]))])
        if limits.column[item] < 0:
            _flip(draft, targets, limits, item, state)
    return True


@kernel
def walk(
    draft: Draft,
    targets: Targets,
    rows: Rows,
    limits: Limits,
    violated: Violated,
    patterns: NDArray[np.uint8],
    best_toggles: Items,
    state: RandomState,
    work: int,
    raise_weights: bool,
    knobs,
) -> None:
    """Edit rows until no counter is violated, the draft has done `work`, or the table of copies is filling up."""
    status = draft.status
    while violated.size[0] and status[WORK] < work and 2 * status[ENTRIES] < len(limits.keys):
        counter = np.int64(violated.counters[below(state, violated.size[0])])
        status[WORK] += 100
        status[8] += 1
        best_row, best_size, best_score = -1, 0, np.inf
        least = 2**40
        for tried in range(int(knobs[0])):
            if not _draft_edit(draft, targets, rows, limits, counter, patterns, state, knobs):
                continue
            if status[COST] > 0:
                least = min(least, status[COST])
            else:
                crowding = rows.length_excess[status[LENGTH]] + 1 - rows.length_excess[rows.lengths[status[ROW]]]
                score = status[COST] + knobs[5] * status[TOGGLES]
                if status[LENGTH] != rows.lengths[status[ROW]]:
                    score += knobs[4] * crowding / (abs(crowding) + 0.002 * len(rows.lengths))
                if score < best_score and is_allowed(draft, rows, limits):
                    best_row, best_size, best_score = status[ROW], status[TOGGLES], score
                    for place in range(best_size):
                        best_toggles[place] = draft.toggles[place]
            undo(draft, targets)
            if best_score < 0 and tried >= knobs[6]:
                break
        if raise_weights and best_score >= knobs[7] and targets.counters[counter, WEIGHT] < MOST_WEIGHT:
            targets.counters[counter, WEIGHT] += (
                1 + int(knobs[8] * targets.counters[counter, WEIGHT]) + (int(knobs[12] * least) if least < 2**30 else 0)
            )
        if best_row >= 0:
            begin(draft, rows, best_row)
            status[9] += 1
            status[10] += best_score < -0.6
            for place in range(best_size):
                toggle(draft, targets, np.int64(best_toggles[place]))
            keep(draft, targets, rows, limits, violated)
