"""Rows that are replaced in batches, with their tidlists as bitsets."""

from dataclasses import dataclass, replace

import numpy as np

from synthspec.core.bitsets import Bitsets
from synthspec.core.itemsets import Counts, Hashes, Items, Itemsets, Mask, item_hashes
from synthspec.core.jit import kernel, lowest_bit, popcount
from synthspec.solve.support_constraints import tidlists

BUCKET_BITS = 15


@dataclass(eq=False)
class IndexedRows:
    """Row r is `items[starts[r] : starts[r] + lengths[r]]`. A new row is appended, so that the others need not move."""

    starts: Counts
    lengths: Counts
    items: Items
    end: int
    hashes: Hashes
    slot: Counts
    bits: Bitsets
    """(slot, word). The last slot has every row."""

    @staticmethod
    def of(rows: Itemsets, slot: Counts) -> "IndexedRows":
        bits = tidlists(rows, slot, -(-len(rows) // 64))
        starts, lengths, items, hashes = rows.starts[:-1].copy(), rows.lengths.copy(), rows.items, rows.hashes.copy()
        return IndexedRows(starts, lengths, items, len(items), hashes, slot, bits)

    def __len__(self) -> int:
        return len(self.starts)

    def copy(self) -> "IndexedRows":
        """To go back to. Only one of the two may be changed afterwards, since they append to the same items."""
        return replace(self, **{name: getattr(self, name).copy() for name in ("starts", "lengths", "hashes", "bits")})

    def take(self, chosen: Counts | slice = slice(None)) -> Itemsets:
        return Itemsets.from_runs(self.items, self.starts[chosen], self.lengths[chosen])

    def replace(self, chosen: Counts, new: Itemsets) -> Counts:
        """Returns the items whose tidlists may have changed."""
        old = self.take(chosen)
        before, after = (chosen[side.row_index] << 32 | side.items for side in (old, new))
        cells = np.setxor1d(before, after, assume_unique=True)
        cells = cells[self.slot[cells.astype(np.int32)] >= 0]
        rows, items = cells >> 32, cells.astype(np.int32)
        np.bitwise_xor.at(self.bits, (self.slot[items], rows >> 6), np.uint64(1) << (rows & 63).view(np.uint64))
        self.starts[chosen], self.lengths[chosen], self.hashes[chosen] = (
            self.end + new.starts[:-1],
            new.lengths,
            new.hashes,
        )
        first, self.end = self.end, self.end + len(new.items)
        if self.end > len(self.items):
            self.items = np.resize(self.items, self.end * 3 // 2)
        self.items[first : self.end] = new.items
        return np.flatnonzero(np.bincount(items))

    def holding(self, itemsets: Itemsets, among: Bitsets | None = None) -> Bitsets:
        """For each itemset, the rows that hold it."""
        bitsets = np.tile(self.bits[-1] if among is None else among, (len(itemsets), 1))
        _intersect(self.bits, itemsets.starts, self.slot[itemsets.items], bitsets)
        return bitsets


def sizes(bitsets: Bitsets) -> Counts:
    return np.bitwise_count(bitsets).sum(axis=-1, dtype=np.int64)


def shared_sizes(bitsets: Bitsets, other: Bitsets) -> Counts:
    """How many of each bitset's rows the other one has too."""
    found = np.empty(len(bitsets), np.int64)
    _count_shared(bitsets, other, found)
    return found


def members(bitsets: Bitsets, rows: Counts) -> Mask:
    """(bitset, row): whether it has the row."""
    return bitsets.view(np.uint8).take(rows >> 3, axis=-1) & (1 << (rows & 7)).astype(np.uint8) > 0


def merged(bitsets: Bitsets, low: Counts, high: Counts) -> tuple[Bitsets, Counts, Counts]:
    """Each different bitset once, with the tightest of its bounds. Dense data has many itemsets in the same rows."""
    hashes = (bitsets ^ (bitsets >> np.uint64(32))) @ (item_hashes(bitsets.shape[1]) | np.uint64(1))
    _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
    least, most = low[first], high[first]
    np.maximum.at(least, kind, low)
    np.minimum.at(most, kind, high)
    return bitsets[first], least, most


def sample_by_pattern(bitsets: Bitsets, sides: Bitsets, cap: int, rng: np.random.Generator) -> tuple[Counts, Hashes]:
    """Rows, and a hash of each one's pattern: the bitsets that have it.

    Of each pattern but the empty one, up to `cap` rows are taken for each way of being in or out of the two `sides`,
    from a random row on.
    """
    words, hashes = rng.integers(0, 2**64, len(bitsets), np.uint64), np.zeros(64 * sides.shape[1], np.uint64)
    seen, rows = np.zeros(4 << BUCKET_BITS, np.int32), np.empty(len(hashes), np.int64)
    count = _sample(bitsets, words, sides, int(rng.integers(len(hashes))), cap, hashes, seen, rows)
    return rows[:count], hashes[rows[:count]]


def numbered(hashes: Hashes) -> tuple[Counts, Counts]:
    """Where each different hash first stands, and each hash's number among them. `np.unique` would have to sort."""
    firsts, numbers = np.empty((2, len(hashes)), np.int64)
    count = _number(hashes, np.zeros(2 << len(hashes).bit_length(), np.int32), firsts, numbers)
    return firsts[:count], numbers


@kernel
def _number(hashes: Hashes, table: Items, firsts: Counts, numbers: Counts) -> int:
    """`table` is addressed openly, and holds one more than each number."""
    count, mask = 0, np.uint64(len(table) - 1)
    for place in range(len(hashes)):
        slot = hashes[place] & mask
        while table[slot] and hashes[firsts[table[slot] - 1]] != hashes[place]:
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            firsts[count] = place
            count += 1
            table[slot] = count
        numbers[place] = table[slot] - 1
    return count


@kernel
def _count_shared(bitsets: Bitsets, other: Bitsets, found: Counts) -> None:
    for number in range(len(bitsets)):
        total = 0
        for word in range(len(other)):
            total += popcount(bitsets[number, word] & other[word])
        found[number] = total


@kernel
def _intersect(bits: Bitsets, starts: Counts, slots: Counts, bitsets: Bitsets) -> None:
    for number in range(len(bitsets)):
        bitset = bitsets[number]
        for slot in slots[starts[number] : starts[number + 1]]:
            other = bits[slot]
            for word in range(len(bitset)):
                bitset[word] &= other[word]


@kernel
def _sample(
    bitsets: Bitsets,
    words: Hashes,
    sides: Bitsets,
    first: int,
    cap: int,
    hashes: Hashes,
    seen: Items,
    rows: Counts,
) -> int:
    for number in range(len(bitsets)):
        for place in range(sides.shape[1]):
            word = bitsets[number, place]
            while word:
                hashes[np.uint64(64 * place + lowest_bit(word))] += words[number]
                word &= word - np.uint64(1)
    count, one = 0, np.uint64(1)
    for place in range(first, first + len(hashes)):
        row = np.uint64(place if place < len(hashes) else place - len(hashes))
        bucket = hashes[row] >> np.uint64(64 - BUCKET_BITS)
        for side in range(2):
            bucket = bucket << one | sides[side, row >> np.uint64(6)] >> (row & np.uint64(63)) & one
        if seen[bucket] < cap and hashes[row]:
            seen[bucket] += 1
            rows[count] = row
            count += 1
    return count
