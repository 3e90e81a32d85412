"""Which rows a few items are enough to single out, without listing the unique itemsets, which may be billions."""

import numpy as np

from synthspec.jit import helper, kernel, popcount
from synthspec.mining.index import (
    Bits,
    Index,
    Places,
    admit,
    bitset_words,
    build_index,
    by_rank,
    count_partners,
    mark_partners,
)
from synthspec.transactions import Counts, Itemsets, Mask

# Words of bitsets to read in the search for unique triples: a few seconds.
TRIPLE_WORK = 2_000_000_000


def rows_at_risk(rows: Itemsets, work: int = TRIPLE_WORK) -> dict[int, Mask]:
    """For 1, 2 and 3, the rows that hold an itemset of at most that size which no other row holds.

    Size 3 is left out when it would take more than `work`.
    """
    counts = rows.item_counts(0)
    ranked = by_rank(np.flatnonzero(counts > 1), counts)
    # A row with a duplicate is safe, and proving that item by item would be the slowest case of all.
    safe = ~rows.occurs_once()
    found = {1: rows.sum_over_items(counts == 1) > 0}
    settled = found[1] | safe
    _settle_by_pairs(build_index(rows, ranked, counts), np.zeros(len(ranked), np.int64), settled)
    found[2] = settled & ~safe
    index = build_index(rows, ranked, counts)
    slots, slotted = np.zeros((2, len(ranked)), np.uint32)
    bits = np.empty(bitset_words(index, np.arange(len(ranked)) + 1), np.uint64)
    if _settle_by_triples(index, work, slots, slotted, bits, settled):
        found[3] = settled & ~safe
    return found


@kernel
def _settle_by_pairs(index: Index, together: Counts, settled: Mask) -> None:
    for root in range(len(together)):
        count_partners(index, root, together)
        rows = index.rows[index.starts[root] : index.starts[root + 1]]
        for row in rows:
            for cell in range(index.spans[row, 0], index.spans[row, 1]):
                # A pair in one row is met only once, so its count can be cleared as soon as it is read.
                settled[row] |= together[index.cells[cell]] == 1
                together[index.cells[cell]] = 0
        admit(index, root)


@kernel
def _settle_by_triples(index: Index, work: int, slots: Places, slotted: Places, bits: Bits, settled: Mask) -> bool:
    """False if the work ran out."""
    for root in range(len(slots)):
        rows = index.rows[index.starts[root] : index.starts[root + 1]]
        used = 0
        for row in rows:
            for cell in range(index.spans[row, 0], index.spans[row, 1]):
                if not settled[row] and not slots[index.cells[cell]]:
                    slotted[used] = index.cells[cell]
                    used += 1
                    slots[index.cells[cell]] = used
        words = mark_partners(index, root, slots, used, bits) if used else 0
        for row in rows:
            ranks = index.cells[index.spans[row, 0] : index.spans[row, 1]]
            # The rarest items come last, and are the likeliest to be unique together.
            for last in range(len(ranks) - 1, 0, -1):
                middle = last - 1
                while middle >= 0 and not settled[row]:
                    read = _words_to_second_row(bits, words, slots[ranks[middle]], slots[ranks[last]])
                    settled[row] = read > words
                    work -= read + 4
                    middle -= 1
            if work < 0:
                return False
        for slot in range(used):
            slots[slotted[slot]] = 0
        admit(index, root)
    return True


@helper
def _words_to_second_row(bits: Bits, words: int, left: int, right: int) -> int:
    """How many words it takes to find two rows in both slots; more than `words` if there are not two."""
    found = 0
    for word in range(words):
        found += popcount(bits[left * words + word] & bits[right * words + word])
        if found > 1:
            return word + 1
    return words + 1
