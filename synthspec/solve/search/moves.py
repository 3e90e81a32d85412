"""The rows under search, and a move: one row being edited.

The counters follow each toggle of an item, and a log lets the move be undone or kept.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.hashes import locate
from synthspec.core.itemsets import Counts, Hashes, Items, Itemsets, item_hashes, starts_of
from synthspec.core.jit import RandomState, Wide, helper, random_state
from synthspec.models.communities import Communities
from synthspec.models.draws import in_proportion
from synthspec.problem.rules import Rules
from synthspec.solve.search.constraints import SoftConstraints
from synthspec.solve.search.counters import (
    BLOCK,
    COUNT,
    FORBIDDEN,
    HIGH,
    IS_LONG,
    LOW,
    OVER,
    UNDER,
    WITNESS,
    CounterIndex,
)
from synthspec.solve.support_constraints import tidlists

SPARE_ITEMS = 8
POOL_SIZE = 4096
MAX_TOGGLES = 256
VACANT = -1
# Bitsets are scanned this many words at a time.
CHUNK = 64
LONG_ROW = 12
_STATUS = [(name, np.int64) for name in ("row", "length", "toggles", "logged", "cost", "stamp", "work", "entries")]


class EditableRows(NamedTuple):
    """Row r is `items[starts[r] : starts[r] + lengths[r]]`, in any order, and can grow up to `starts[r + 1]`."""

    starts: Counts
    lengths: Items
    items: Items
    hashes: Hashes
    bits: NDArray[np.uint64]
    """(slot, word): each item's tidlist, as a bitset. The last slot has every row."""
    too_short: Counts
    """For each length, how many more rows are at most that long than should be."""


class MoveRules(NamedTuple):
    min_length: int
    max_length: int
    other_copies: int
    """The cap on a transaction that has no entry, or -1 if there is none, so that it needs no entry."""
    keys: Hashes
    copies: NDArray[np.int32]
    """Open addressing by `keys`: (entry, COUNT | LOW | HIGH), where a vacant entry has HIGH == VACANT."""
    item_hashes: Hashes
    column: Items
    item_pools: NDArray[np.int32]
    """Items to draw at random, for each column and last for the free items."""
    soft_caps: Counts
    """A random draw avoids an item that has this many rows already, so that infrequent items keep their rates."""
    long_row: float
    communities: Communities


class ViolatedCounters(NamedTuple):
    """The counters outside their bounds are `counters[:size[0]]`; `place` inverts that, with -1 for the others."""

    counters: Items
    place: Items
    size: Counts


def editable(rows: Itemsets, index: CounterIndex, wanted_lengths: Counts) -> EditableRows:
    longest_block = int(np.diff(index.block_starts).max(initial=0))
    starts = starts_of(rows.lengths + max(SPARE_ITEMS, longest_block))
    items = np.zeros(starts[-1], np.int32)
    items[np.arange(len(rows.items)) + (starts - rows.starts)[rows.row_index]] = rows.items
    bits = tidlists(rows, index.slot, words=-(-len(rows) // (64 * CHUNK)) * CHUNK)
    excess = np.bincount(rows.lengths, minlength=max(len(wanted_lengths), int(np.diff(starts).max()) + 1))
    excess[: len(wanted_lengths)] -= wanted_lengths
    return EditableRows(starts, rows.lengths.astype(np.int32), items, rows.hashes.copy(), bits, np.cumsum(excess))


def frozen(rows: EditableRows) -> Itemsets:
    row_index = np.repeat(np.arange(len(rows.lengths)), rows.lengths)
    places = np.arange(len(row_index)) + (rows.starts - starts_of(rows.lengths))[row_index]
    return Itemsets.from_cells(row_index, rows.items[places], len(rows.lengths))


def move_rules(rules: Rules, rows: Itemsets, soft: SoftConstraints, rng: np.random.Generator) -> MoveRules:
    bounds, column = rules.duplicates, soft.column
    capped = bounds.other < rules.rows
    present, duplicates = np.unique(rows.hashes, return_counts=True)
    keys = np.unique(np.concatenate([bounds.listed.hashes, bounds.banned, present if capped else present[:0]]))
    entries = np.column_stack([np.append(duplicates, 0)[locate(present, keys)], *bounds.of_hashes(keys)])

    weights = np.sqrt(rows.item_counts(len(column))) + 0.1
    groups = [column == group for group in (*range(int(column.max(initial=-1)) + 1), -1)]
    pools = [in_proportion(weights * members if members.any() else weights, POOL_SIZE, rng) for members in groups]
    return MoveRules(
        soft.min_length,
        soft.max_length,
        bounds.other if capped else -1,
        *_hash_table(keys, entries, 4 * len(keys) + (2**18 if capped else 1)),
        item_hashes(len(column)),
        column,
        np.array(pools, np.int32),
        soft.caps,
        float(max(LONG_ROW, 1.5 * rows.lengths.mean())),
        soft.communities or Communities.one(len(rows), len(column)),
    )


def _hash_table(keys: Hashes, entries: Counts, room: int) -> tuple[Hashes, NDArray[np.int32]]:
    size = 1 << room.bit_length()
    table_keys, table = np.zeros(size, np.uint64), np.zeros((size, 3), np.int32)
    table[:, HIGH] = VACANT
    waiting, places = np.arange(len(keys)), (keys & np.uint64(size - 1)).astype(np.int64)
    while len(waiting):
        vacant = np.flatnonzero(table[places, HIGH] == VACANT)
        winners = vacant[np.unique(places[vacant], return_index=True)[1]]
        table_keys[places[winners]], table[places[winners]] = keys[waiting[winners]], entries[waiting[winners]]
        waiting, places = np.delete(waiting, winners), (np.delete(places, winners) + 1) % size
    return table_keys, table


def violated_of(index: CounterIndex) -> ViolatedCounters:
    counters = index.counters
    outside = np.flatnonzero((counters[:, COUNT] < counters[:, LOW]) | (counters[:, COUNT] > counters[:, HIGH]))
    listed, place = np.zeros(len(counters), np.int32), np.full(len(counters), -1, np.int32)
    listed[: len(outside)], place[outside] = outside, np.arange(len(outside))
    return ViolatedCounters(listed, place, np.array([len(outside)]))


class Move(NamedTuple):
    status: Any
    """A record of the `_STATUS` numbers. `cost` is the change in weighted violation so far."""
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
    random: RandomState


def new_move(index: CounterIndex, rng: np.random.Generator) -> Move:
    items, blocks = len(index.slot), len(index.block_starts) - 1
    return Move(
        np.zeros(1, np.dtype(_STATUS, align=True)).view(np.recarray)[0],
        np.zeros(items + 1, np.int32),
        np.zeros(items, np.uint8),
        np.zeros(MAX_TOGGLES, np.int32),
        np.zeros(24 * blocks + 4 * MAX_TOGGLES, np.int32),
        np.zeros(blocks, np.int64),
        np.zeros(CHUNK, np.uint64),
        np.zeros((2, int(np.diff(index.block_starts).max())), np.uint8),
        np.zeros(MAX_TOGGLES, np.int32),
        random_state(rng),
    )


@helper
def violation(counters: NDArray[np.int32], counter: Wide) -> int:
    """Positive for a count above its bounds, negative for one below."""
    count = counters[counter, COUNT]
    return max(count - counters[counter, HIGH], 0) - max(counters[counter, LOW] - count, 0)


@helper
def begin(move: Move, rows: EditableRows, row: Wide) -> None:
    status = move.status
    for place in range(status.length):
        move.present[move.items[place]] = 0
    status.row, status.length = row, rows.lengths[row]
    status.toggles = status.logged = status.cost = 0
    for place in range(rows.lengths[row]):
        item = rows.items[rows.starts[row] + place]
        move.items[place], move.present[item] = item, 1


@helper
def _shift(counters: NDArray[np.int32], counter: Wide, step: Wide, log: Items, status: Any) -> None:
    """Change a counter by one, log that, and add its cost to the move's."""
    fields = counters[np.uint64(counter)]
    lower = fields[COUNT] + min(step, 0)
    status.cost += step * (fields[OVER] * int(lower >= fields[HIGH]) - fields[UNDER] * int(lower < fields[LOW]))
    fields[COUNT] += step
    log[np.uint64(status.logged)] = counter if step > 0 else ~counter
    status.logged += 1


@helper
def toggle(move: Move, index: CounterIndex, item: Wide) -> None:
    """Add an item to the row or take it out. The caller sees to it that the log has room."""
    status, adding = move.status, not move.present[item]
    move.toggles[status.toggles] = item
    status.toggles += 1
    if not adding:
        status.length -= 1
        for place in range(status.length):
            if move.items[place] == item:
                move.items[place] = move.items[status.length]
    _recount(move, index, item)
    if adding:
        move.items[status.length] = item
        status.length += 1


@helper
def _recount(move: Move, index: CounterIndex, item: Wide) -> None:
    """Invert the presence of an item, and shift every counter that this changes.

    This is the innermost loop: its helpers take single arrays to keep calls cheap. Unsigned indices skip a sign test.
    """
    status, present, counters, log = move.status, move.present, index.counters, move.log
    step, length, logged_before = -1 if present[item] else 1, status.length, status.logged
    present[item] = 1  # Whether the item comes or goes, the counters that change are those of the row with it.
    status.stamp += 1
    _shift(counters, item, step, log, status)

    # Every other block that holds the item is filed under its link to a partner: an item of the row.
    slot, paired, work = index.slot[item], len(index.links), 20 + 2 * length
    for place in range(length if 0 <= slot < paired else 0):
        partner = move.items[place]
        link = index.links[slot, index.slot[partner]] if 0 <= index.slot[partner] < paired else -1
        if link < 0:
            continue
        work += index.link_starts[link + 1] - index.link_starts[link]
        for entry in range(index.link_starts[link], index.link_starts[link + 1]):
            filed = index.link_blocks[np.uint64(entry)]
            if not present[filed[WITNESS]]:
                continue
            block = filed[BLOCK]
            counter = np.int64(index.first_counter[block])
            if not filed[IS_LONG]:  # The item, its partner and the witness are all of the block.
                _shift(counters, counter, step, log, status)
            elif move.stamps[block] != status.stamp:  # A table is under several links, and counts once.
                move.stamps[block] = status.stamp
                members = index.block_items[index.block_starts[block] : index.block_starts[block + 1]]
                work += len(members)
                if index.first_counter[block + 1] > counter + 1:  # In a table, the row goes from cell to cell.
                    cell, item_bit = _cell_of(members, present, item)
                    _shift(counters, counter + cell - item_bit, -step, log, status)
                    _shift(counters, counter + cell, step, log, status)
                elif _holds_all(members, present):
                    _shift(counters, counter, step, log, status)

    present[item] = step > 0
    status.work += work + 4 * (status.logged - logged_before)


@helper
def _cell_of(members: Items, present: NDArray[np.uint8], item: Wide) -> tuple[Wide, Wide]:
    """Which of a table's items the row holds, as bits; and the bit of `item`."""
    cell = item_bit = np.int64(0)
    for bit in range(len(members) - 1, -1, -1):
        member = np.uint32(members[np.uint64(bit)])
        cell, item_bit = 2 * cell + present[member], 2 * item_bit + (member == item)
    return cell, item_bit


@helper
def _holds_all(members: Items, present: NDArray[np.uint8]) -> bool:
    held = 0
    while held < len(members) and present[members[held]]:
        held += 1
    return held == len(members)


@helper
def undo(move: Move, index: CounterIndex) -> None:
    for place in range(move.status.logged):
        counter = move.log[place]
        index.counters[counter if counter >= 0 else ~counter, COUNT] -= 1 if counter >= 0 else -1


@helper
def _entry(limits: MoveRules, key: np.uint64) -> Wide:
    last = len(limits.keys) - 1
    entry = np.int64(key) & last
    while limits.copies[entry, HIGH] != VACANT and limits.keys[entry] != key:
        entry = (entry + 1) & last
    return entry


@helper
def _hash(move: Move, limits: MoveRules) -> np.uint64:
    key = np.uint64(0)
    for place in range(move.status.length):
        key += limits.item_hashes[move.items[place]]
    return key


@helper
def is_allowed(move: Move, index: CounterIndex, rows: EditableRows, limits: MoveRules) -> bool:
    """Whether the move changes its row, and the hard rules allow the result."""
    for place in range(move.status.logged):
        counter = max(move.log[place], ~move.log[place])
        if index.counters[counter, OVER] == FORBIDDEN and index.counters[counter, COUNT]:
            return False
    row, length = move.status.row, move.status.length
    if length < limits.min_length or length > min(limits.max_length, rows.starts[row + 1] - rows.starts[row]):
        return False
    key, copies = _hash(move, limits), limits.copies
    old, new = _entry(limits, rows.hashes[row]), _entry(limits, key)
    if key == rows.hashes[row] or (copies[old, HIGH] != VACANT and copies[old, COUNT] <= copies[old, LOW]):
        return False
    return limits.other_copies != 0 if copies[new, HIGH] == VACANT else copies[new, COUNT] < copies[new, HIGH]


@helper
def keep(move: Move, index: CounterIndex, rows: EditableRows, limits: MoveRules, violated: ViolatedCounters) -> None:
    """Make the move for good: in the table of copies, in the rows, and in the list of violated counters."""
    row, length, key = move.status.row, move.status.length, _hash(move, limits)
    old, new = _entry(limits, rows.hashes[row]), _entry(limits, key)
    if limits.copies[old, HIGH] != VACANT:
        limits.copies[old, COUNT] -= 1
    if limits.copies[new, HIGH] == VACANT and limits.other_copies >= 0:
        limits.keys[new], limits.copies[new, HIGH] = key, limits.other_copies
        move.status.entries += 1
    if limits.copies[new, HIGH] != VACANT:
        limits.copies[new, COUNT] += 1

    for passed in range(min(length, rows.lengths[row]), max(length, rows.lengths[row])):
        rows.too_short[passed] += 1 if length < rows.lengths[row] else -1
    rows.hashes[row], rows.lengths[row] = key, length
    for place in range(length):
        rows.items[rows.starts[row] + place] = move.items[place]
    for place in range(move.status.toggles):
        item = move.toggles[place]
        if index.slot[item] >= 0:
            rows.bits[index.slot[item], row >> 6] ^= np.uint64(1) << np.uint64(row & 63)

    for place in range(move.status.logged):
        counter = np.int64(max(move.log[place], ~move.log[place]))
        listed, outside = violated.place[counter], violation(index.counters, counter) != 0
        if outside and listed < 0:
            violated.counters[violated.size[0]], violated.place[counter] = counter, violated.size[0]
            violated.size[0] += 1
        elif listed >= 0 and not outside:
            violated.size[0] -= 1
            moved = violated.counters[violated.size[0]]
            violated.counters[listed], violated.place[moved] = moved, listed
            violated.place[counter] = -1
