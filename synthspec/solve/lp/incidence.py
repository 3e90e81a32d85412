"""The matrix A of the model: which itemsets each transaction holds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.transactions import Counts, Floats, Hashes, Itemsets

_WORDS_AT_ONCE = 1 << 18


class Matrix(NamedTuple):
    """The non-zero entries, by ascending row."""

    rows: Counts
    columns: Counts
    values: Counts

    def times(self, amounts: NDArray, rows: int) -> Floats:
        return np.bincount(self.rows, self.values * amounts[self.columns], rows).astype(float)


def holds(itemsets: Itemsets, transactions: Itemsets, replaced: Itemsets | None = None) -> Matrix:
    """What a copy of each transaction adds to each support, when it takes the place of the one in `replaced`."""
    parts = [(np.zeros(0, np.int64),) * 3]
    before = None if replaced is None else _holders(itemsets, replaced)
    for first, gained in _holders(itemsets, transactions):
        changed = gained if before is None else gained ^ next(before)[1]
        rows, words = np.nonzero(changed)
        bits = np.unpackbits(changed[rows, words].view(np.uint8), bitorder="little").view(bool)
        entry, bit = np.divmod(np.flatnonzero(bits), 64)
        rows, words = rows[entry], words[entry]
        signs = (gained[rows, words].view(np.int64) >> bit & 1) * 2 - 1
        parts.append((rows + first, words * 64 + bit, signs))
    return Matrix(*map(np.concatenate, zip(*parts, strict=True)))


def supports_of(itemsets: Itemsets, transactions: Itemsets, amounts: NDArray) -> Floats:
    """The supports in a dataset with this many copies of each transaction, whole or not."""
    used = np.flatnonzero(amounts)
    return holds(itemsets, transactions.take(used)).times(amounts[used], len(itemsets))


def values_of(transactions: Itemsets, itemsets: Itemsets, prices: Floats) -> Floats:
    """For each transaction, the sum of the prices of the itemsets that it holds."""
    priced = np.flatnonzero(prices)
    matrix = holds(itemsets.take(priced), transactions)
    return np.bincount(matrix.columns, prices[priced][matrix.rows], len(transactions)).astype(float)


def first_holders(wholes: Itemsets, parts: Itemsets, transactions: Itemsets) -> tuple[Counts, Counts]:
    """The first transaction that holds each whole, and the first that holds its part but not all of it; or -1."""
    firsts = np.full((2, len(wholes)), -1)
    for (first, whole), (_, part) in zip(_holders(wholes, transactions), _holders(parts, transactions), strict=True):
        for found, holders in zip(firsts, (whole, part & ~whole), strict=True):
            places = np.argmax(holders != 0, axis=1)
            words = holders[np.arange(len(holders)), places]
            lowest = np.bitwise_count(~words & (words - np.uint64(1)))
            found[first : first + len(words)] = np.where(words, places * 64 + lowest, -1)
    return firsts[0], firsts[1]


def _holders(itemsets: Itemsets, transactions: Itemsets) -> Iterator[tuple[int, Hashes]]:
    """For each run of itemsets, the number of its first, and for each of them a bit set of the transactions."""
    words = len(transactions) // 64 + 1
    named = itemsets.item_counts(transactions.items.max(initial=0) + 1) > 0
    number = np.cumsum(named) - 1
    by_item = np.zeros((named.sum(), words), np.uint64)
    cells = named[transactions.items]
    items, owners = number[transactions.items[cells]], transactions.owners[cells]
    np.bitwise_or.at(by_item, (items, owners >> 6), np.uint64(1) << (owners & 63).astype(np.uint64))
    everyone = np.packbits(np.arange(words * 64) < len(transactions), bitorder="little").view(np.uint64)
    run = max(1, _WORDS_AT_ONCE // words)
    for first in range(0, len(itemsets), run):
        starts, lengths = itemsets.starts[:-1][first : first + run], itemsets.lengths[first : first + run]
        holders = np.tile(everyone, (len(starts), 1))
        for place in range(lengths.max()):
            longer = np.flatnonzero(lengths > place)
            holders[longer] &= by_item[number[itemsets.items[starts[longer] + place]]]
        yield first, holders
