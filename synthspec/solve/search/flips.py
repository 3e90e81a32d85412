"""Rows with one item flipped, and with as little else changed as keeps them plausible and within the hard rules."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.hashes import locate
from synthspec.core.itemsets import Counts, Floats, Hashes, Items, Itemsets, Mask, starts_of
from synthspec.core.jit import RandomState, Wide, below, helper, kernel, random_state, uniform
from synthspec.models.draws import in_proportion, rank_among_equals
from synthspec.problem.rules import Rules
from synthspec.solve.search.constraints import SoftConstraints

# What it costs to bring together two items that should stay apart, and two that must.
SOFT_CLASH, HARD_CLASH = 1, 16
# A clash with an item that cannot give way counts this many times.
SETTLED = 8
# A value in fewer rows than this clashes with little, for want of evidence. So to fall back on it counts as a clash.
MIN_KNOWN_ROWS = 20
# The harm of a random item that stands in, where the row would get too short.
REPLACEMENT = 0.5
# That of taking the place of another value, in a column with blanks.
DISPLACEMENT = 0.2


class Flips(NamedTuple):
    column: Items
    any_column: Items
    value_starts: Counts
    values: Items
    """Column by column."""
    weights: Floats
    slot: Items
    clashes: NDArray[np.uint8]
    """By the slots of two items. Slot 0 clashes with nothing."""
    min_length: int
    max_length: int

    @staticmethod
    def of(rows: Itemsets, rules: Rules, soft: SoftConstraints) -> "Flips":
        column, hard = soft.column, rules.ruled_out.take(rules.ruled_out.lengths == 2)
        clashing = np.union1d(soft.exclusions.items, hard.items)
        slot = np.zeros(len(column), np.int32)
        slot[clashing] = np.arange(1, len(clashing) + 1)
        clashes = np.zeros((len(clashing) + 1,) * 2, np.uint8)
        for pairs, cost in (soft.exclusions, SOFT_CLASH), (hard, HARD_CLASH):
            first, second = slot[pairs.items.reshape(-1, 2).T]
            clashes[first, second] = clashes[second, first] = cost
        values = np.argsort(column, kind="stable")[np.count_nonzero(column < 0) :].astype(np.int32)
        starts, weights = starts_of(np.bincount(column[values])), rows.item_counts(len(column)).astype(float) + 0.01
        return Flips(column, soft.any_column, starts, values, weights, slot, clashes, soft.min_length, soft.max_length)

    def apply(self, rows: Itemsets, item: int, fixed: Mask, rng: np.random.Generator) -> tuple[Itemsets, Floats]:
        """Each row with `item` flipped and no `fixed` item changed; and the harm done, mostly by new clashes."""
        spare = ~fixed & (self.column < 0)
        spares = in_proportion(self.weights * spare, len(rows), rng) if spare.any() else np.full(len(rows), -1)
        starts, harms = np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows))
        items, settled = np.empty(len(rows.items) + 2 * len(rows), np.int32), np.zeros(len(fixed) + 2, np.int64)
        _flip(
            self,
            rows.starts,
            rows.items,
            item,
            fixed,
            spares.astype(int),
            starts,
            items,
            harms,
            settled,
            random_state(rng),
        )
        unsorted = Itemsets(starts, items[: starts[-1]])
        made = Itemsets.from_cells(unsorted.row_index, unsorted.items, len(rows))
        return made, harms + SOFT_CLASH * ~self.has_usual_length(made)

    def has_usual_length(self, rows: Itemsets) -> Mask:
        return (rows.lengths >= self.min_length) & (rows.lengths <= self.max_length)


def within_duplicates(rules: Rules, present: Hashes, old: Hashes, new: Hashes) -> Mask:
    """Replacements of `old` rows by `new` ones, any number of which leave the copies of each row within bounds."""
    bounds = rules.duplicates
    if bounds.other >= rules.rows and not len(bounds.listed):
        return locate(bounds.banned, new) < 0
    present = np.sort(present)

    def copies(hashes: Hashes) -> tuple[Counts, Counts]:
        now = np.searchsorted(present, hashes, "right") - np.searchsorted(present, hashes)
        return now, rank_among_equals(hashes) + 1

    (before, leaving), (after, coming) = copies(old), copies(new)
    return (before - leaving >= bounds.of_hashes(old)[0]) & (after + coming <= bounds.of_hashes(new)[1])


@helper
def _clash(flips: Flips, row: Items, item: Wide, weights: Counts) -> int:
    total, clashes = 0, flips.clashes[flips.slot[item]]
    for place in range(len(row) if flips.slot[item] else 0):
        if flips.column[item] < 0 or flips.column[item] != flips.column[row[place]]:
            total += clashes[flips.slot[row[place]]] * weights[place]
    return total


@helper
def _other_value(flips: Flips, row: Items, old: Wide, fixed: Mask, weights: Counts, random: RandomState) -> np.int64:
    """Of the column's values that are not fixed and clash least with the row, one at random by its frequency."""
    column, chosen, least, total = flips.column[old], old, 2**62, 0.0
    for value in flips.values[flips.value_starts[column] : flips.value_starts[column + 1]]:
        clash = least + 1 if fixed[value] else _clash(flips, row, np.int64(value), weights)
        if clash <= least:
            least, total = clash, flips.weights[value] + total * (clash == least)
            if uniform(random) * total <= flips.weights[value]:
                chosen = value
    return np.int64(chosen)


@kernel
def _flip(
    flips: Flips,
    old_starts: Counts,
    old_items: Items,
    item: int,
    fixed: Mask,
    spares: Counts,
    starts: Counts,
    items: Items,
    harms: Floats,
    weights: Counts,
    random: RandomState,
) -> None:
    """`item` must be among the fixed ones. Rows come out in any order of items, perhaps with one twice."""
    column = flips.column
    for number in range(len(harms)):
        old, row = old_items[old_starts[number] : old_starts[number + 1]], items[starts[number] :]
        length = own = len(old)
        for place in range(length):
            row[place], weights[place] = old[place], SETTLED if fixed[old[place]] else 1
            if old[place] == item or column[old[place]] == column[item] >= 0:
                own = place
        if own < length and column[item] < 0:
            length -= 1
            row[own], weights[own] = row[length], weights[length]
            if length < flips.min_length and spares[number] >= 0:
                row[length], weights[length] = spares[number], SETTLED
                length += 1
                harms[number] = REPLACEMENT
        elif own < length and row[own] == item:
            row[own] = _other_value(flips, row[:length], item, fixed, weights, random)
        else:
            if own == length >= flips.max_length:
                drawn = below(random, length)
                own = own if fixed[row[drawn]] or column[row[drawn]] >= 0 else drawn
            row[own], weights[own] = item, SETTLED
            length += own == length

        # A value that a change clashes with gives way, and that is a change in its turn.
        for _ in range(length):
            yielding = -1
            for place in range(length):
                if place >= len(old) or row[place] != old[place]:
                    for other in range(length):
                        is_sibling = flips.any_column[row[other]] == flips.any_column[row[place]] >= 0
                        may_yield = weights[other] == 1 and (column[row[other]] >= 0 or is_sibling)
                        if may_yield and flips.clashes[flips.slot[row[place]], flips.slot[row[other]]]:
                            yielding = other
            if yielding < 0:
                break
            if column[row[yielding]] < 0:
                length -= 1
                row[yielding], weights[yielding] = row[length], weights[length]
                harms[number] += DISPLACEMENT
            else:
                row[yielding] = _other_value(flips, row[:length], np.int64(row[yielding]), fixed, weights, random)
                weights[yielding] = SETTLED

        for place in range(length):
            weights[place] = 1
        for place in range(length):
            if place >= len(old) or row[place] != old[place]:
                harms[number] += _clash(flips, row[:length], np.int64(row[place]), weights)
                is_other_value = column[row[place]] >= 0 and row[place] != item
                harms[number] += SOFT_CLASH * (is_other_value and flips.weights[row[place]] < MIN_KNOWN_ROWS)
        starts[number + 1] = starts[number] + length
