"""The support constraints, laid out so that the effect of one edit is quick to find.

Every constraint is a counter with bounds and a weight. An itemset can be counted plainly, by its support. But one
wrong row then upsets thousands of a long itemset's subsets at once, and no single edit looks like progress. So where
all subsets of an itemset have exact supports, the search counts its contingency table instead: one cell for each way
to hold some of its items and lack the rest. Möbius inversion makes the two equivalent, and a wrong row is wrong in
just one cell. Items and pairs are always counted plainly, so an edit in a short row touches few tables.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.transactions import Counts, Hashes, Items, Itemsets, Mask, item_hashes, starts_of

COUNT, LOW, HIGH, WEIGHT = range(4)
UNBOUNDED = 2**30
LEAST_TABLE_SIZE = 3
MOST_CELLS = 20_000_000


class Goals(NamedTuple):
    """Different itemsets, each with a counter: (n, COUNT | LOW | HIGH | WEIGHT)."""

    itemsets: Itemsets
    counters: NDArray[np.int32]


class Targets(NamedTuple):
    """A block is an itemset with its counters: one if it is plain, 2^size if it is a table. Block i is item i."""

    counters: NDArray[np.int32]
    block_of: Items
    first_counter: Items
    block_starts: Counts
    block_items: Items
    """Rarest first."""
    slot: Items
    """Each item's row in `links` and in the bitsets, or -1. Items that are in no pair come last, in the bitsets only."""
    links: NDArray[np.int32]
    """(edited item's slot, slot of another item in the row): a link number, or -1."""
    link_starts: Counts
    link_blocks: NDArray[np.int32]
    """(entry, 3): a block that the edit may change; an item that must be present if it does; whether it must be read."""


def lay_out(goals: Goals, frequencies: Counts, use_tables: bool) -> Targets:
    items = len(frequencies)
    itemsets, lengths = goals.itemsets, goals.itemsets.lengths
    singles = np.tile(np.array([0, 0, UNBOUNDED, 1], np.int32), (items, 1))
    singles[:, COUNT] = frequencies
    single_items = itemsets.take(lengths == 1).items
    singles[single_items] = goals.counters[lengths == 1]

    covered, largest = _tabled(goals) if use_tables else np.zeros((2, len(itemsets)), bool)
    plain = (lengths > 1) & ~covered
    tables = itemsets.take(np.flatnonzero(largest)[np.argsort(lengths[largest], kind="stable")])
    blocks = Itemsets.concat([Itemsets(np.arange(items + 1), np.arange(items)), itemsets.take(plain), tables])
    block_items = blocks.items[np.lexsort((frequencies[blocks.items], blocks.owners))]
    is_table = np.arange(len(blocks)) >= len(blocks) - len(tables)
    sizes = np.ones(len(blocks), np.int64)
    sizes[is_table] = 2**tables.lengths
    cells = [
        _cells(goals, _members(blocks, block_items, is_table & (blocks.lengths == size), size))
        for size in np.unique(tables.lengths)
    ]

    paired = np.unique(block_items[items:])
    slotted = np.concatenate([paired, np.setdiff1d(single_items, paired)])
    slot = np.full(items, -1, np.int32)
    slot[slotted] = np.arange(len(slotted))
    return Targets(
        np.concatenate([singles, goals.counters[plain], *cells]),
        np.repeat(np.arange(len(blocks), dtype=np.int32), sizes),
        starts_of(sizes).astype(np.int32),
        blocks.starts,
        block_items,
        slot,
        *_links(blocks, block_items, is_table, slot, len(paired)),
    )


def _members(blocks: Itemsets, block_items: Items, chosen: Mask, size: int) -> NDArray[np.int32]:
    return block_items[blocks.starts[:-1][chosen, None] + np.arange(size)]


def _tabled(goals: Goals) -> tuple[Mask, Mask]:
    """The itemsets that tables can stand for, and the largest of them, which become the tables."""
    itemsets, counters = goals
    lengths = itemsets.lengths
    covered = (lengths >= LEAST_TABLE_SIZE) & (counters[:, LOW] == counters[:, HIGH]) & (counters[:, LOW] > 0)
    inner = np.zeros(len(itemsets), bool)
    words = item_hashes(int(itemsets.items.max(initial=0)) + 1)
    for size in range(LEAST_TABLE_SIZE + 1, int(lengths[covered].max(initial=0)) + 1):
        level = np.flatnonzero(covered & (lengths == size))
        subsets = itemsets.locate(itemsets.hashes[level, None] - words[itemsets.take(level).items.reshape(-1, size)])
        complete = ((subsets >= 0) & covered[subsets]).all(axis=1)
        covered[level[~complete]] = False
        inner[subsets[complete]] = True
    largest = covered & ~inner
    if (2.0 ** lengths[largest]).sum() > MOST_CELLS:
        return covered & False, largest & False
    # A table of the least size has just one cell that counts, and that is its support.
    lone = largest & (lengths == LEAST_TABLE_SIZE)
    return covered & ~lone, largest & ~lone


def _cells(goals: Goals, members: NDArray[np.int32]) -> NDArray[np.int32]:
    """The counters of tables of one size; bit b of a cell's number says whether it holds `members[table, b]`."""
    tables, size = members.shape
    words = item_hashes(int(members.max()) + 1)
    hashes: Hashes = np.zeros((tables, 1), np.uint64)
    for bit in range(size):
        hashes = np.hstack([hashes, hashes + words[members[:, bit, None]]])
    cells = goals.counters[goals.itemsets.locate(hashes)]
    small = np.bitwise_count(np.arange(2**size)) < LEAST_TABLE_SIZE
    cells[:, small] = 0
    for bit in range(size):
        halves = cells.reshape(tables, -1, 2, 2**bit, 4)
        halves[:, :, 0, :, :WEIGHT] -= halves[:, :, 1, :, :WEIGHT]
    cells[:, small] = (0, -UNBOUNDED, UNBOUNDED, 0)
    return cells.reshape(-1, 4)


def _links(
    blocks: Itemsets, block_items: Items, is_table: Mask, slot: Items, paired: int
) -> tuple[NDArray[np.int32], Counts, NDArray[np.int32]]:
    """File each block under (each of its items, partners of which one must be present for an edit to matter).

    For a plain block the rarest partner is enough. A table matters once any two partners are present.
    """
    keys, entries = [np.zeros(0, np.int64)], [np.zeros((0, 3), np.int32)]
    for table in (False, True):
        for size in np.unique(blocks.lengths[(is_table == table) & (blocks.lengths > 1)]):
            chosen = (is_table == table) & (blocks.lengths == size)
            numbers, members = np.flatnonzero(chosen), _members(blocks, block_items, chosen, size)
            for edited in range(size):
                partners = np.delete(members, edited, axis=1)
                for partner in range(size - 2 if table else 1):
                    keys.append(slot[members[:, edited]].astype(np.int64) * paired + slot[partners[:, partner]])
                    witness = partners[:, partner if table else min(1, size - 2)]
                    entries.append(
                        np.column_stack([numbers, witness, np.full(len(numbers), size > 3)]).astype(np.int32)
                    )
    all_keys = np.concatenate(keys)
    used, counts = np.unique(all_keys, return_counts=True)
    links = np.full((paired, paired), -1, np.int32)
    links.ravel()[used] = np.arange(len(used))
    return links, starts_of(counts), np.concatenate(entries)[np.argsort(all_keys, kind="stable")]
