"""Columns of the model: transactions with bounds on their duplicates, how to list them, and their matrix A."""

import math
from collections.abc import Iterator
from itertools import chain, combinations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.bitsets import unpacked
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Floats, Hashes, Itemsets, Mask
from synthspec.problem.containment import contain_any
from synthspec.problem.rules import Rules
from synthspec.solve.support_constraints import tidlists

FEW_COLUMNS = 64
"""With no more columns than this, branch and bound is quick."""
MAX_LISTED = 2048
_MAX_LISTED_ENTRIES = 3_000_000

_WORDS_AT_ONCE = 1 << 18


def columns_of(transactions: Itemsets, rules: Rules) -> Bounds:
    """Those of the transactions that the hard rules allow, each once."""
    distinct, _ = transactions.distinct()
    low, high = rules.duplicates.of(distinct)
    return Bounds(distinct, low, high).take(rules.allows(distinct) & (high > 0))


def count(rules: Rules, items: Mask | None = None) -> int:
    """How many transactions, or parts of them on `items`, a listing would go through. It stops past MAX_LISTED."""
    choices, free, sizes = _shape(rules, np.ones(len(rules.catalog), bool) if items is None else items)
    found = 0
    for size in sizes:
        found += math.comb(len(free), size)
        if found > MAX_LISTED:
            break
    return found * math.prod(map(len, choices))


def listable(rules: Rules) -> bool:
    if rules.duplicates.other == 0:
        listed = rules.duplicates.listed.lengths[rules.duplicates.high > 0]
        return bool(np.minimum(2.0 ** np.minimum(listed, 30), len(listed)).sum() <= _MAX_LISTED_ENTRIES)
    return count(rules) <= MAX_LISTED


def every_column(rules: Rules) -> Bounds:
    if rules.duplicates.other == 0:
        return columns_of(rules.duplicates.listed, rules)
    return columns_of(_parts(rules, np.ones(len(rules.catalog), bool)), rules)


def projected(rules: Rules, items: Mask) -> Bounds:
    """What rows can look like on `items` alone. Every dataset that meets the rules is within these bounds."""
    if listable(rules):
        known = every_column(rules)
        parts, _ = known.itemsets.keep_items(items).distinct()
        high = np.bincount(parts.find(known.itemsets.keep_items(items)), known.high, len(parts))
    else:
        known = columns_of(rules.duplicates.listed.take(rules.duplicates.low > 0), rules)
        parts = _parts(rules, items)
        parts = parts.take(~contain_any(parts, rules.ruled_out))
        copies = rules.duplicates.high.max(initial=rules.duplicates.other)
        high = np.minimum(copies * _completions(parts, rules, items), rules.rows)
    low = np.bincount(parts.find(known.itemsets.keep_items(items)), known.low, len(parts))
    return Bounds(parts, low.astype(np.int64), np.maximum(high, low).astype(np.int64))


def _completions(parts: Itemsets, rules: Rules, items: Mask) -> Floats:
    """At most how many transactions have each part on `items`. It stops counting at `rules.rows`."""
    column = rules.catalog.column
    outside = np.bincount(column[~items] + 1, minlength=rules.catalog.columns + 1)
    choices = np.tile(outside.astype(float), (len(parts), 1))
    choices[parts.row_index, column[parts.items] + 1] = 1
    found = np.full(len(parts), 2.0 ** min(outside[0], 62))
    for values in choices.T[1:]:
        found = np.minimum(found * values, rules.rows)
    return found


def _shape(rules: Rules, items: Mask) -> tuple[list[list[tuple[int, ...]]], list[int], range]:
    """The choices on `items` for each single-valued column, the free items, and how many of those a row can hold."""
    column, columns = rules.catalog.column, rules.catalog.columns
    choices: list[list[tuple[int, ...]]] = []
    for number in np.unique(column[items & (column >= 0)]):
        elsewhere = [()] if (~items & (column == number)).any() else []
        choices.append([*((item,) for item in np.flatnonzero(items & (column == number)).tolist()), *elsewhere])
    free = np.flatnonzero(items & (column < 0)).tolist()
    shortest = rules.min_length - columns - int(np.count_nonzero(~items & (column < 0)))
    return choices, free, range(max(shortest, 0), min(rules.max_length - columns, len(free)) + 1)


def _parts(rules: Rules, items: Mask) -> Itemsets:
    choices, free, sizes = _shape(rules, items)
    subsets = [subset for size in sizes for subset in combinations(free, size)]
    return Itemsets.of(chain(*picked) for picked in product(subsets, *choices))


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
    before = None if replaced is None else _tidlists(itemsets, replaced)
    for first, gained in _tidlists(itemsets, transactions):
        changed = gained if before is None else gained ^ next(before)[1]
        rows, words = np.nonzero(changed)
        bits = unpacked(changed[rows, words])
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


def first_containing(itemsets: Itemsets, parts: Itemsets, transactions: Itemsets) -> tuple[Counts, Counts]:
    """The first transaction that holds each itemset, and the first that holds its part but not all of it; or -1."""
    firsts = np.full((2, len(itemsets)), -1)
    for (first, full), (_, part) in zip(_tidlists(itemsets, transactions), _tidlists(parts, transactions), strict=True):
        for found, bits in zip(firsts, (full, part & ~full), strict=True):
            places = np.argmax(bits != 0, axis=1)
            words = bits[np.arange(len(bits)), places]
            lowest = np.bitwise_count(~words & (words - np.uint64(1)))
            found[first : first + len(words)] = np.where(words, places * 64 + lowest, -1)
    return firsts[0], firsts[1]


def _tidlists(itemsets: Itemsets, transactions: Itemsets) -> Iterator[tuple[int, Hashes]]:
    """For each run of itemsets, the number of its first, and their tidlists as bitsets."""
    words = len(transactions) // 64 + 1
    named = itemsets.item_counts(transactions.items.max(initial=0) + 1) > 0
    slot = np.where(named, np.cumsum(named) - 1, -1)
    by_item = tidlists(transactions, slot, words)
    run = max(1, _WORDS_AT_ONCE // words)
    for first in range(0, len(itemsets), run):
        starts, lengths = itemsets.starts[:-1][first : first + run], itemsets.lengths[first : first + run]
        bits = np.tile(by_item[-1], (len(starts), 1))
        for place in range(lengths.max()):
            longer = np.flatnonzero(lengths > place)
            bits[longer] &= by_item[slot[itemsets.items[starts[longer] + place]]]
        yield first, bits
