"""The rows under search, and the hard rules in the form that the kernels read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.backends.draws import in_proportion
from synthspec.solve.search.bases import COUNT, HIGH, LOW
from synthspec.solve.search.habits import Habits
from synthspec.solve.search.targets import Targets
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Hashes, Items, Itemsets, item_hashes, starts_of

SPARE_ITEMS = 8
BAG_SIZE = 4096
MOST_TOGGLES = 256
VACANT = -1
# Bitsets are scanned this many words at a time.
CHUNK = 64


class Rows(NamedTuple):
    """Row r is `items[starts[r] : starts[r] + lengths[r]]`, in any order, and can grow up to `starts[r + 1]`."""

    starts: Counts
    lengths: Items
    items: Items
    hashes: Hashes
    bits: NDArray[np.uint64]
    """(slot, word): the rows that hold an item. The last slot has every row."""
    too_short: Counts
    """For each length, how many more rows are at most that long than should be."""


class Limits(NamedTuple):
    min_length: int
    max_length: int
    other_copies: int
    """The cap on a transaction that has no entry, or -1 if there is none, so that it needs no entry."""
    keys: Hashes
    copies: NDArray[np.int32]
    """Open addressing by `keys`: (entry, COUNT | LOW | HIGH), where a vacant entry has HIGH == VACANT."""
    words: Hashes
    column: Items
    bags: NDArray[np.int32]
    """Items to draw at random, for each column and last for the free items."""
    home: Counts
    """A random draw avoids an item that has this many rows already, so that infrequent items keep their rates."""


class Violated(NamedTuple):
    """The counters outside their bounds are `counters[:size[0]]`; `place` inverts that, with -1 for the others."""

    counters: Items
    place: Items
    size: Counts


def editable(rows: Itemsets, targets: Targets, wanted_lengths: Counts) -> Rows:
    longest_block = int(np.diff(targets.block_starts).max(initial=0))
    starts = starts_of(rows.lengths + max(SPARE_ITEMS, longest_block))
    owners = rows.owners
    items = np.zeros(starts[-1], np.int32)
    items[np.arange(len(owners)) + (starts - rows.starts)[owners]] = rows.items
    slots = targets.slot[rows.items]
    owners, slots = owners[slots >= 0], slots[slots >= 0]
    bits = np.zeros((int(targets.slot.max(initial=0)) + 2, -(-len(rows) // (64 * CHUNK)) * CHUNK), np.uint64)
    bits[-1] = np.packbits(np.arange(64 * bits.shape[1]) < len(rows), bitorder="little").view("<u8")
    np.add.at(
        bits.ravel(), slots * np.int64(bits.shape[1]) + (owners >> 6), np.uint64(1) << (owners & 63).view(np.uint64)
    )
    bits[targets.slot[targets.twins[targets.twinned]]] = bits[-1] & ~bits[targets.slot[targets.twinned]]
    excess = np.bincount(rows.lengths, minlength=max(len(wanted_lengths), int(np.diff(starts).max()) + 1))
    excess[: len(wanted_lengths)] -= wanted_lengths
    return Rows(starts, rows.lengths.astype(np.int32), items, rows.hashes.copy(), bits, np.cumsum(excess))


def frozen(rows: Rows) -> Itemsets:
    owners = np.repeat(np.arange(len(rows.lengths)), rows.lengths)
    places = np.arange(len(owners)) + (rows.starts - starts_of(rows.lengths))[owners]
    return Itemsets.from_cells(owners, rows.items[places], len(rows.lengths))


def limits_of(rules: Rules, rows: Itemsets, habits: Habits, rng: np.random.Generator) -> Limits:
    bounds, column = rules.duplicates, habits.column
    capped = bounds.other < rules.rows
    present, duplicates = np.unique(rows.hashes, return_counts=True)
    keys = np.union1d(bounds.listed.hashes, present) if capped else np.sort(bounds.listed.hashes)
    entries = np.zeros((len(keys), 3), np.int32)
    place = bounds.listed.locate(keys)
    entries[:, LOW], entries[:, HIGH] = np.append(bounds.low, 0)[place], np.append(bounds.high, bounds.other)[place]
    _, known, seen = np.intersect1d(keys, present, assume_unique=True, return_indices=True)
    entries[known, COUNT] = duplicates[seen]

    weights = np.sqrt(rows.item_counts(len(column))) + 0.1
    groups = [*range(int(column.max(initial=-1)) + 1), -1]
    bags = [in_proportion(weights * (column == g) if (column == g).any() else weights, BAG_SIZE, rng) for g in groups]
    return Limits(
        habits.min_length,
        habits.max_length,
        bounds.other if capped else -1,
        *_hash_table(keys, entries, 4 * len(keys) + (2**18 if capped else 1)),
        item_hashes(len(column)),
        column,
        np.array(bags, np.int32),
        habits.home,
    )


def _hash_table(keys: Hashes, entries: NDArray[np.int32], room: int) -> tuple[Hashes, NDArray[np.int32]]:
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


def violated_of(targets: Targets) -> Violated:
    counters = targets.counters
    outside = np.flatnonzero((counters[:, COUNT] < counters[:, LOW]) | (counters[:, COUNT] > counters[:, HIGH]))
    listed, place = np.zeros(len(counters), np.int32), np.full(len(counters), -1, np.int32)
    listed[: len(outside)], place[outside] = outside, np.arange(len(outside))
    return Violated(listed, place, np.array([len(outside)]))
