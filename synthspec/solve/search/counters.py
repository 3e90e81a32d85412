"""The counters: supports reformulated so that one wrong row upsets few, and indexed by the moves that change them.

Counted plainly, one wrong row upsets every subset of a long itemset at once, and no single move looks like progress.
Where a long itemset and all its subsets have exact supports, it is counted as a contingency table instead, with a cell
for each way to hold some of its items and lack the rest. A wrong row is wrong in just one cell. Items and pairs stay
plain, so a move on a short row touches few tables.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Hashes, Items, Itemsets, Mask, item_hashes, starts_of

COUNT, LOW, HIGH, OVER, UNDER = FIELDS = range(5)
UNBOUNDED = FORBIDDEN = 2**30
MIN_TABLE_SIZE = 3
MAX_CELLS = 20_000_000
BLOCK, WITNESS, IS_LONG = range(3)


class CountedItemsets(NamedTuple):
    """Different itemsets, each with a counter: its count, its bounds, and the cost of a row over and under them."""

    itemsets: Itemsets
    counters: NDArray[np.int32]
    """(itemset, COUNT | LOW | HIGH | OVER | UNDER)"""


def _contingency_tables(counted: CountedItemsets) -> tuple[Mask, Mask]:
    """The itemsets that tables can stand for, and the largest of them, which become the tables."""
    lengths = counted.itemsets.lengths
    covered, largest = _exact_family(counted)
    # A table of the minimum size has just one cell that counts, and that is its support.
    plain = largest & (lengths == MIN_TABLE_SIZE) | ((2.0 ** lengths[largest]).sum() > MAX_CELLS)
    return covered & ~plain, largest & ~plain


def _table_cells(counted: CountedItemsets, members: NDArray[np.int32]) -> NDArray[np.int32]:
    """The counters of tables of one size; bit b of a cell's number says whether it holds `members[table, b]`."""
    tables, size = members.shape
    by_item = item_hashes(int(members.max()) + 1)
    hashes: Hashes = np.zeros((tables, 1), np.uint64)
    for bit in range(size):
        hashes = np.hstack([hashes, hashes + by_item[members[:, bit, None]]])
    cells = counted.counters[counted.itemsets.locate(hashes)]
    small = np.bitwise_count(np.arange(2**size)) < MIN_TABLE_SIZE
    cells[:, small] = 0
    for bit in range(size):
        halves = cells.reshape(tables, -1, 2, 2**bit, len(FIELDS))
        halves[:, :, 0, :, :OVER] -= halves[:, :, 1, :, :OVER]
    cells[:, small] = (0, -UNBOUNDED, UNBOUNDED, 0, 0)
    return cells.reshape(-1, len(FIELDS))


def _exact_family(counted: CountedItemsets) -> tuple[Mask, Mask]:
    """The itemsets that are exact along with all their subsets, from MIN_TABLE_SIZE up; and the maximal ones."""
    itemsets, counters = counted
    lengths = itemsets.lengths
    exact = (lengths >= MIN_TABLE_SIZE) & (counters[:, LOW] == counters[:, HIGH]) & (counters[:, OVER] != FORBIDDEN)
    inner = np.zeros(len(itemsets), bool)
    by_item = item_hashes(int(itemsets.items.max(initial=0)) + 1)
    for size in np.unique(lengths[exact & (lengths > MIN_TABLE_SIZE)]):
        level = np.flatnonzero(exact & (lengths == size))
        subsets = itemsets.locate(itemsets.hashes[level, None] - by_item[itemsets.take(level).items.reshape(-1, size)])
        complete = ((subsets >= 0) & exact[subsets]).all(axis=1)
        exact[level[~complete]] = False
        inner[subsets[complete]] = True
    return exact, exact & ~inner


class CounterIndex(NamedTuple):
    """A block is an itemset with its counters: one if it is plain, 2^size if it is a table. Block i is item i."""

    counters: NDArray[np.int32]
    block_of: Items
    first_counter: Items
    block_starts: Counts
    block_items: Items
    """Rarest first."""
    slot: Items
    """Each item's row in `links` and in the bitsets, or -1. Items in no pair come last, in the bitsets only."""
    links: NDArray[np.int32]
    """(toggled item's slot, slot of another item in the row): a link number, or -1."""
    link_starts: Counts
    link_blocks: NDArray[np.uint32]
    """(entry, 3): a BLOCK that a toggle may change; a WITNESS that must then be present; IS_LONG if more must be."""


def index_counters(counted: CountedItemsets, frequencies: Counts, with_tables: bool) -> CounterIndex:
    items = len(frequencies)
    itemsets, lengths = counted.itemsets, counted.itemsets.lengths
    singles = np.tile(np.array([0, 0, UNBOUNDED, 1, 1], np.int32), (items, 1))
    singles[:, COUNT] = frequencies
    single_items = itemsets.take(lengths == 1).items
    singles[single_items] = counted.counters[lengths == 1]

    covered, largest = _contingency_tables(counted) if with_tables else np.zeros((2, len(itemsets)), bool)
    plain = (lengths > 1) & ~covered
    tables = itemsets.take(np.flatnonzero(largest)[np.argsort(lengths[largest], kind="stable")])
    blocks = Itemsets.concat(
        [Itemsets(np.arange(items + 1), np.arange(items, dtype=np.int32)), itemsets.take(plain), tables]
    )
    block_items = blocks.items[np.lexsort((frequencies[blocks.items], blocks.row_index))]
    is_table = np.arange(len(blocks)) >= len(blocks) - len(tables)
    sizes = np.ones(len(blocks), np.int64)
    sizes[is_table] = 2**tables.lengths
    cells = [
        _table_cells(counted, _members(blocks, block_items, is_table & (blocks.lengths == size), size))
        for size in np.unique(tables.lengths)
    ]

    paired = np.unique(block_items[items:])
    slotted = np.concatenate([paired, np.setdiff1d(single_items, paired)])
    slot = np.full(items, -1, np.int32)
    slot[slotted] = np.arange(len(slotted))
    return CounterIndex(
        np.concatenate([singles, counted.counters[plain], *cells]),
        np.repeat(np.arange(len(blocks), dtype=np.int32), sizes),
        starts_of(sizes).astype(np.int32),
        blocks.starts,
        block_items,
        slot,
        *_links(blocks, block_items, is_table, slot, len(paired)),
    )


def _members(blocks: Itemsets, block_items: Items, chosen: Mask, size: int) -> NDArray[np.int32]:
    return block_items[blocks.starts[:-1][chosen, None] + np.arange(size)]


def _links(
    blocks: Itemsets, block_items: Items, is_table: Mask, slot: Items, paired: int
) -> tuple[NDArray[np.int32], Counts, NDArray[np.uint32]]:
    """File each block under (each of its items, partners of which one must be present for a toggle to matter).

    For a plain block the rarest partner is enough. A table matters once any two partners are present.
    """
    keys, entries = [np.zeros(0, np.int64)], [np.zeros((0, 3), np.int32)]
    for table in (False, True):
        for size in np.unique(blocks.lengths[(is_table == table) & (blocks.lengths > 1)]):
            chosen = (is_table == table) & (blocks.lengths == size)
            numbers, members = np.flatnonzero(chosen).astype(np.int32), _members(blocks, block_items, chosen, size)
            for toggled in range(size):
                partners = np.delete(members, toggled, axis=1)
                for partner in range(size - 2 if table else 1):
                    keys.append(slot[members[:, toggled]].astype(np.int64) * paired + slot[partners[:, partner]])
                    witness = partners[:, partner if table else min(1, size - 2)]
                    entries.append(np.column_stack([numbers, witness, np.full_like(witness, size > 3)]))
    all_keys = np.concatenate(keys)
    used, counts = np.unique(all_keys, return_counts=True)
    links = np.full((paired, paired), -1, np.int32)
    links.ravel()[used] = np.arange(len(used))
    return links, starts_of(counts), np.concatenate(entries).view(np.uint32)[np.argsort(all_keys, kind="stable")]
