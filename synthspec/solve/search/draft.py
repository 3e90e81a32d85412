"""A draft is one row being edited. The counters follow each toggle, and a log lets the draft be undone or kept."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.solve.search.bases import COUNT, FORBIDDEN, HIGH, LOW, OVER, UNDER
from synthspec.solve.search.state import CHUNK, MOST_TOGGLES, VACANT, Limits, Rows, Violated
from synthspec.solve.search.targets import Targets
from synthspec.jit import Wide, helper
from synthspec.transactions import Counts, Items

ROW, LENGTH, TOGGLES, LOGGED, COST, STAMP, WORK, ENTRIES = range(8)


class Draft(NamedTuple):
    status: Counts
    """Indexed by the constants above. COST is the change in weighted violation so far."""
    items: Items
    present: NDArray[np.uint8]
    toggles: Items
    log: Items
    """Each counter that was changed: c for up by one, ~c for down."""
    stamps: Counts
    """For each block, the last toggle that looked at it."""
    matches: NDArray[np.uint64]
    patterns: NDArray[np.uint8]
    """(2, size of a block): which of its items two of its cells hold."""
    best_toggles: Items


def new_draft(targets: Targets) -> Draft:
    items, blocks = len(targets.slot), len(targets.block_starts) - 1
    return Draft(
        np.zeros(8, np.int64),
        np.zeros(items + 1, np.int32),
        np.zeros(items, np.uint8),
        np.zeros(MOST_TOGGLES, np.int32),
        np.zeros(24 * blocks + 4 * MOST_TOGGLES, np.int32),
        np.zeros(blocks, np.int64),
        np.zeros(CHUNK, np.uint64),
        np.zeros((2, int(np.diff(targets.block_starts).max())), np.uint8),
        np.zeros(MOST_TOGGLES, np.int32),
    )


@helper
def miss(counters: NDArray[np.int32], counter: Wide) -> int:
    """Positive for a count above its bounds, negative for one below."""
    count = counters[counter, COUNT]
    return max(count - counters[counter, HIGH], 0) - max(counters[counter, LOW] - count, 0)


@helper
def begin(draft: Draft, targets: Targets, rows: Rows, row: Wide) -> None:
    status = draft.status
    for place in range(status[LENGTH]):
        draft.present[draft.items[place]] = 0
    status[ROW], status[LENGTH] = row, rows.lengths[row]
    status[TOGGLES] = status[LOGGED] = status[COST] = 0
    for place in range(rows.lengths[row]):
        item = rows.items[rows.starts[row] + place]
        draft.items[place], draft.present[item] = item, 1
    for item in targets.twinned:
        draft.present[targets.twins[item]] = 1 - draft.present[item]


@helper
def _shift(counters: NDArray[np.int32], counter: Wide, step: int, log: Items, logged: int) -> int:
    """Move a counter by one, and return the cost."""
    count = counters[counter, COUNT]
    counters[counter, COUNT] = count + step
    log[logged] = counter if step > 0 else ~counter
    lower = count if step > 0 else count - 1
    over, under = lower >= counters[counter, HIGH], lower < counters[counter, LOW]
    return step * (counters[counter, OVER] * int(over) - counters[counter, UNDER] * int(under))


@helper
def toggle(draft: Draft, targets: Targets, item: Wide) -> None:
    """Add a real item to the draft or take it out. The caller sees to it that the log has room."""
    status, adding = draft.status, not draft.present[item]
    draft.toggles[status[TOGGLES]] = item
    status[TOGGLES] += 1
    if not adding:
        status[LENGTH] -= 1
        for place in range(status[LENGTH]):
            if draft.items[place] == item:
                draft.items[place] = draft.items[status[LENGTH]]
    for turn in range(1 + (targets.twins[item] >= 0)):
        _recount(draft, targets, np.int64(targets.twins[item]) if turn else item)
    if adding:
        draft.items[status[LENGTH]] = item
        status[LENGTH] += 1


@helper
def _recount(draft: Draft, targets: Targets, item: Wide) -> None:
    """Invert the presence of an item or a twin, and shift every counter that this changes."""
    status, present, counters, log = draft.status, draft.present, targets.counters, draft.log
    step = -1 if present[item] else 1
    present[item] = 1
    status[STAMP] += 1
    length, logged, stamp, work = status[LENGTH], status[LOGGED], status[STAMP], 20 + 2 * status[LENGTH]
    cost = _shift(counters, item, step, log, logged)
    logged += 1

    slot, paired = targets.slot[item], len(targets.links)
    for place in range(length + len(targets.twinned) if 0 <= slot < paired else 0):
        partner = draft.items[place] if place < length else len(targets.twins) + place - length
        link = (
            targets.links[slot, targets.slot[partner]]
            if present[partner] and 0 <= targets.slot[partner] < paired
            else -1
        )
        if link < 0:
            continue
        work += targets.link_starts[link + 1] - targets.link_starts[link]
        for entry in range(targets.link_starts[link], targets.link_starts[link + 1]):
            if not present[targets.link_blocks[entry, 1]]:
                continue
            block = targets.link_blocks[entry, 0]
            counter = np.int64(targets.first_counter[block])
            if targets.link_blocks[entry, 2]:
                if draft.stamps[block] == stamp:
                    continue
                draft.stamps[block] = stamp
                first, size = targets.block_starts[block], targets.block_starts[block + 1] - targets.block_starts[block]
                work += size
                cell = own = np.int64(0)
                held = 0
                for bit in range(size):
                    member = targets.block_items[first + bit]
                    held += present[member]
                    cell |= np.int64(present[member]) << (bit & 63)
                    own |= np.int64(member == item) << (bit & 63)
                if targets.first_counter[block + 1] > counter + 1:
                    counter += cell
                    cost += _shift(counters, counter - own, -step, log, logged)
                    logged += 1
                elif held < size:
                    continue
            cost += _shift(counters, counter, step, log, logged)
            logged += 1

    present[item] = step > 0
    status[WORK] += work + 4 * (logged - status[LOGGED])
    status[LOGGED] = logged
    status[COST] += cost


@helper
def undo(draft: Draft, targets: Targets) -> None:
    for place in range(draft.status[LOGGED]):
        counter = draft.log[place]
        targets.counters[counter if counter >= 0 else ~counter, COUNT] -= 1 if counter >= 0 else -1


@helper
def _entry(limits: Limits, key: np.uint64) -> Wide:
    last = len(limits.keys) - 1
    entry = np.int64(key) & last
    while limits.copies[entry, HIGH] != VACANT and limits.keys[entry] != key:
        entry = (entry + 1) & last
    return entry


@helper
def _hash(draft: Draft, limits: Limits) -> np.uint64:
    key = np.uint64(0)
    for place in range(draft.status[LENGTH]):
        key += limits.words[draft.items[place]]
    return key


@helper
def is_allowed(draft: Draft, targets: Targets, rows: Rows, limits: Limits) -> bool:
    """Whether the draft differs from its row and the hard rules let it take its place."""
    for place in range(draft.status[LOGGED]):
        counter = max(draft.log[place], ~draft.log[place])
        if targets.counters[counter, OVER] == FORBIDDEN and targets.counters[counter, COUNT]:
            return False
    row, length = draft.status[ROW], draft.status[LENGTH]
    if length < limits.min_length or length > min(limits.max_length, rows.starts[row + 1] - rows.starts[row]):
        return False
    key, copies = _hash(draft, limits), limits.copies
    old, new = _entry(limits, rows.hashes[row]), _entry(limits, key)
    if key == rows.hashes[row] or (copies[old, HIGH] != VACANT and copies[old, COUNT] <= copies[old, LOW]):
        return False
    return limits.other_copies != 0 if copies[new, HIGH] == VACANT else copies[new, COUNT] < copies[new, HIGH]


@helper
def keep(draft: Draft, targets: Targets, rows: Rows, limits: Limits, violated: Violated) -> None:
    row, length, key = draft.status[ROW], draft.status[LENGTH], _hash(draft, limits)
    old, new = _entry(limits, rows.hashes[row]), _entry(limits, key)
    if limits.copies[old, HIGH] != VACANT:
        limits.copies[old, COUNT] -= 1
    if limits.copies[new, HIGH] == VACANT and limits.other_copies >= 0:
        limits.keys[new], limits.copies[new, HIGH] = key, limits.other_copies
        draft.status[ENTRIES] += 1
    if limits.copies[new, HIGH] != VACANT:
        limits.copies[new, COUNT] += 1

    for passed in range(min(length, rows.lengths[row]), max(length, rows.lengths[row])):
        rows.too_short[passed] += 1 if length < rows.lengths[row] else -1
    rows.hashes[row], rows.lengths[row] = key, length
    for place in range(length):
        rows.items[rows.starts[row] + place] = draft.items[place]
    for place in range(draft.status[TOGGLES]):
        item = draft.toggles[place]
        for changed in (item, targets.twins[item]):
            if changed >= 0 and targets.slot[changed] >= 0:
                rows.bits[targets.slot[changed], row >> 6] ^= np.uint64(1) << np.uint64(row & 63)

    for place in range(draft.status[LOGGED]):
        counter = np.int64(max(draft.log[place], ~draft.log[place]))
        listed, outside = violated.place[counter], miss(targets.counters, counter) != 0
        if outside and listed < 0:
            violated.counters[violated.size[0]], violated.place[counter] = counter, violated.size[0]
            violated.size[0] += 1
        elif listed >= 0 and not outside:
            violated.size[0] -= 1
            moved = violated.counters[violated.size[0]]
            violated.counters[listed], violated.place[moved] = moved, listed
            violated.place[counter] = -1
