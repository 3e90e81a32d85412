"""The counters, laid out so that those which one edit changes are quick to find."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.solve.search.bases import COUNT, UNBOUNDED, Goals, cells_of, tabled, with_twins
from synthspec.transactions import Counts, Items, Itemsets, Mask, starts_of


class Targets(NamedTuple):
    """A block is an itemset with its counters: one if it is plain, 2^size if it is a table. Block i is item i."""

    counters: NDArray[np.int32]
    block_of: Items
    first_counter: Items
    block_starts: Counts
    block_items: Items
    """Rarest first."""
    twins: Items
    """For each real item its twin, or -1."""
    twinned: Items
    """For each twin, from the first, its real item."""
    slot: Items
    """Each item's row in `links` and in the bitsets, or -1. Items in no pair come last, in the bitsets only."""
    links: NDArray[np.int32]
    """(edited item's slot, slot of another item in the row): a link number, or -1."""
    link_starts: Counts
    link_blocks: NDArray[np.int32]
    """(entry, 3): a block that the edit may change; an item that must then be present; whether more must be."""


def lay_out(goals: Goals, frequencies: Counts, rows: int, restate: bool, twin_share: float) -> Targets:
    """With `restate`, twins and tables stand for what they can; without it the misses are the true ones."""
    goals, twinned = with_twins(goals, frequencies, rows, twin_share if restate else 1)
    twins = np.full(len(frequencies), -1, np.int32)
    twins[twinned] = len(frequencies) + np.arange(len(twinned))
    frequencies = np.concatenate([frequencies, rows - frequencies[twinned]])
    items = len(frequencies)
    itemsets, lengths = goals.itemsets, goals.itemsets.lengths
    singles = np.tile(np.array([0, 0, UNBOUNDED, 1, 1], np.int32), (items, 1))
    singles[:, COUNT] = frequencies
    single_items = itemsets.take(lengths == 1).items
    singles[single_items] = goals.counters[lengths == 1]

    covered, largest = tabled(goals) if restate else np.zeros((2, len(itemsets)), bool)
    plain = (lengths > 1) & ~covered
    tables = itemsets.take(np.flatnonzero(largest)[np.argsort(lengths[largest], kind="stable")])
    blocks = Itemsets.concat(
        [Itemsets(np.arange(items + 1), np.arange(items, dtype=np.int32)), itemsets.take(plain), tables]
    )
    block_items = blocks.items[np.lexsort((frequencies[blocks.items], blocks.owners))]
    is_table = np.arange(len(blocks)) >= len(blocks) - len(tables)
    sizes = np.ones(len(blocks), np.int64)
    sizes[is_table] = 2**tables.lengths
    cells = [
        cells_of(goals, _members(blocks, block_items, is_table & (blocks.lengths == size), size))
        for size in np.unique(tables.lengths)
    ]

    paired = np.unique(block_items[items:])
    slotted = np.concatenate([paired, np.setdiff1d(np.append(single_items, twinned), paired)])
    slot = np.full(items, -1, np.int32)
    slot[slotted] = np.arange(len(slotted))
    return Targets(
        np.concatenate([singles, goals.counters[plain], *cells]),
        np.repeat(np.arange(len(blocks), dtype=np.int32), sizes),
        starts_of(sizes).astype(np.int32),
        blocks.starts,
        block_items,
        twins,
        twinned,
        slot,
        *_links(blocks, block_items, is_table, slot, len(paired)),
    )


def _members(blocks: Itemsets, block_items: Items, chosen: Mask, size: int) -> NDArray[np.int32]:
    return block_items[blocks.starts[:-1][chosen, None] + np.arange(size)]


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
