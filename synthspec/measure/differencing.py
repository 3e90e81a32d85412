"""Supports that would give a few people's rows away by subtraction, and the ranges that take their place.

If all husbands but one are male, s(husband, x) - s(husband, male, x) says whether that one has x, for every x. In
general an itemset is *nearly derivable* if, in the rows of all but a few people, holding it is a sum of holding other
itemsets, with whole-number coefficients. The support of a superset then follows from other supports but for those few
rows. So it is given as the range that would follow whatever else those rows held, which says nothing about them.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from synthspec import mining
from synthspec.core.bitsets import Bitsets, packed, unpacked
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Mask

# A smaller squared residual is rounding error.
MIN_RESIDUAL = 0.01


class NearlyDerivable(NamedTuple):
    items: Items
    rows: Counts
    """The exceptions."""
    held: Counts
    """For each of them, 1 if it holds the itemset and 0 if not."""
    derived: Counts
    """What the sum gives in its place."""


def nearly_derivable(
    rows: Itemsets, people: Counts | None, rare: int, frequent: Itemsets, supports: Counts
) -> list[NearlyDerivable]:
    """Each itemset is regressed on the shorter and the commoner ones, and the coefficients are rounded."""
    itemsets = frequent.take(np.lexsort((-supports, frequent.lengths)))
    # The longest have no superset to give anything away.
    itemsets = itemsets.take(itemsets.lengths < itemsets.lengths.max(initial=0))
    people = np.arange(len(rows)) if people is None else people
    most_rows = np.sort(np.bincount(people))[::-1][: max(rare - 1, 0)].sum()
    basis, found = _Basis(len(rows), len(itemsets) + 1), list[NearlyDerivable]()
    for items, tidlist in _tidlists(rows, itemsets):
        if any(set(one.items) <= set(items) for one in found):
            continue
        coefficients, residual = basis.regress(tidlist)
        if residual < MIN_RESIDUAL:
            continue
        if residual <= most_rows:
            held, derived = basis.unpacked(tidlist), basis.sum(np.rint(coefficients).astype(np.int64))
            exceptions = np.flatnonzero(held != derived)
            if len(np.unique(people[exceptions])) < rare:
                found.append(NearlyDerivable(items, exceptions, held[exceptions], derived[exceptions]))
                continue
        basis.add(tidlist, coefficients, residual)
    return found


def with_ranges(supports: Bounds, rows: Itemsets, found: list[NearlyDerivable], floor: int) -> Bounds:
    """The true supports lie in the ranges, so the source itself meets them all. None begins under `floor`."""
    low, high = supports.low.copy(), supports.high.copy()
    for ways, exceptions in _exceptions_by_kind(found).items():
        chosen = np.any([_supersets(supports.itemsets, items) for items, _, _ in ways], axis=0)
        itemsets = supports.itemsets.take(chosen)
        held, derived = np.ones((2, len(itemsets)), np.int64)
        is_other, row_index = np.ones(len(itemsets.items), bool), itemsets.row_index
        for items, one_held, one_derived in ways:
            inside = _supersets(itemsets, items)
            held[inside] *= one_held
            derived[inside] *= one_derived
            is_other &= ~(inside[row_index] & np.isin(itemsets.items, items))
        # Each of these rows that has the other items adds `step` to what the other supports give.
        others = Itemsets.from_cells(row_index[is_other], itemsets.items[is_other], len(itemsets))
        step, counts = held - derived, mining.supports(rows.take(np.array(exceptions)), others)
        low[chosen] += np.minimum(step, 0) * len(exceptions) - step * counts
        high[chosen] += np.maximum(step, 0) * len(exceptions) - step * counts
    return Bounds(supports.itemsets, np.maximum(low, floor), np.minimum(high, len(rows)))


def _exceptions_by_kind(found: list[NearlyDerivable]) -> dict[tuple, list[int]]:
    """The rows that are exceptions in the same ways; each way is the items, `held` and `derived`."""
    ways_of_row, kinds = defaultdict(list), defaultdict(list)
    for one in found:
        for row, held, derived in zip(one.rows.tolist(), one.held.tolist(), one.derived.tolist(), strict=True):
            ways_of_row[row].append((tuple(one.items.tolist()), held, derived))
    for row, ways in ways_of_row.items():
        kinds[tuple(ways)].append(row)
    return kinds


def _supersets(itemsets: Itemsets, items: tuple[int, ...]) -> Mask:
    is_member = np.isin(np.arange(itemsets.items.max(initial=0) + 1), items)
    return (itemsets.sum_over_items(is_member) == len(items)) & (itemsets.lengths > len(items))


def _tidlists(rows: Itemsets, itemsets: Itemsets) -> Iterator[tuple[Items, Bitsets]]:
    row_index = rows.row_index
    of_item = {
        item: packed(np.bincount(row_index[rows.items == item], minlength=len(rows)) > 0)
        for item in np.unique(itemsets.items).tolist()
    }
    for number in range(len(itemsets)):
        yield itemsets[number], np.bitwise_and.reduce([of_item[item] for item in itemsets[number].tolist()])


class _Basis:
    """Linearly independent sets of rows, beginning with all of them, for least squares."""

    def __init__(self, rows: int, capacity: int) -> None:
        self.rows, self.size = rows, 0
        self.tidlists = np.zeros((capacity, -(-rows // 64)), np.uint64)
        # The inverse of the Cholesky factor of their Gram matrix.
        self.whitening = np.zeros((capacity, capacity))
        self.add(packed(np.ones(rows, bool)), np.zeros(0), rows)

    def regress(self, tidlist: Bitsets) -> tuple[Floats, float]:
        """The coefficients, and the squared residual."""
        whitening = self.whitening[: self.size, : self.size]
        projected = whitening @ np.bitwise_count(self.tidlists[: self.size] & tidlist).sum(axis=1)
        return projected @ whitening, float(np.bitwise_count(tidlist).sum() - projected @ projected)

    def add(self, tidlist: Bitsets, coefficients: Floats, residual: float) -> None:
        self.tidlists[self.size] = tidlist
        self.whitening[self.size, : self.size + 1] = np.append(-coefficients, 1) / residual**0.5
        self.size += 1

    def sum(self, coefficients: Counts) -> Counts:
        terms = (coefficients[k] * self.unpacked(self.tidlists[k]) for k in np.flatnonzero(coefficients))
        return sum(terms, np.zeros(self.rows, np.int64))

    def unpacked(self, tidlist: Bitsets) -> Counts:
        return unpacked(tidlist)[: self.rows].astype(np.int64)
