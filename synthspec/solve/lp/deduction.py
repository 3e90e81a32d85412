"""Deduction rules: what the supports of an itemset's subsets say about its own, with no solver.

The rows that hold B less a, and those that hold B less b, are all among the rows that hold B less both. If there is
little room there they must overlap, and so hold B. That is how a cap on B comes into conflict with its subsets.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, item_hashes
from synthspec.problem.containment import containments
from synthspec.solve.support_constraints import Priority, SupportConstraints

MAX_PATTERN_ITEMS = 11
_MAX_CROWDED = 2000


class Crowded(NamedTuple):
    """The capped itemsets whose subsets push them towards or past their cap, the worst first."""

    itemsets: Itemsets
    infeasible: bool
    """Whether one of them provably exceeds it."""


def crowded(constraints: SupportConstraints, size: int) -> Crowded:
    """Among the border itemsets and the pins, over `size` items."""
    itemsets, lengths = constraints.itemsets, constraints.itemsets.lengths
    known = constraints.take(constraints.priority != Priority.BORDER)
    capped = (constraints.priority <= Priority.PIN) & (lengths >= 2) & (lengths <= MAX_PATTERN_ITEMS)
    # Most of a border is pairs, which have all the rows to avoid each other in unless their items are very common.
    singles = known.take(known.itemsets.lengths == 1)
    together = itemsets.sum_over_items(np.bincount(singles.itemsets.items, singles.low, size)) - constraints.high[0]
    places = np.flatnonzero(capped & ((lengths > 2) | (together > constraints.high)))
    forced, expected = np.zeros((2, len(places)))
    for length in np.unique(lengths[places]):
        alike = lengths[places] == length
        forced[alike], expected[alike] = _deduced(itemsets.take(places[alike]).items.reshape(-1, length), known, size)
    excess = expected - constraints.high[places]
    worst = np.argsort(-excess, kind="stable")[: min(np.count_nonzero(excess > 0), _MAX_CROWDED)]
    return Crowded(itemsets.take(places[worst]), bool((forced > constraints.high[places]).any()))


def _deduced(items: Items, known: SupportConstraints, size: int) -> tuple[Floats, Floats]:
    """For each line of items, the least support that Bonferroni's inequality allows, and that under independence.

    Two subsets can be made to overlap less than by chance, but many cannot, so the second shows where to look.
    """
    words = item_hashes(size)[items]
    whole = words.sum(axis=1)
    low, high = np.r_[known.low, 0], np.r_[known.high, known.high[0]]
    without = low[known.itemsets.locate(whole[:, None] - words)]
    forced, expected = np.zeros((2, len(items)))
    for a, b in combinations(range(items.shape[1]), 2):
        room = high[known.itemsets.locate(whole - words[:, a] - words[:, b])]
        forced = np.maximum(forced, without[:, a] + without[:, b] - room)
        expected = np.maximum(expected, without[:, a] * without[:, b] / np.maximum(room, 1))
    return forced, np.maximum(forced, expected)


def columns_add_up(constraints: SupportConstraints, column: Items) -> bool:
    """Whether each itemset's rows can be shared out among a column's values. The first bound on an itemset counts."""
    constraints = constraints.take(np.unique(constraints.itemsets.hashes, return_index=True)[1])
    itemsets = constraints.itemsets
    values, owners = (part[column[itemsets.items] >= 0] for part in (itemsets.items, itemsets.row_index))
    subsets = itemsets.locate(itemsets.hashes[owners] - item_hashes(len(column))[values])
    _, first, group = np.unique(subsets * len(column) + column[values], return_index=True, return_inverse=True)
    low, high = np.append(constraints.low, 0)[subsets[first]], np.append(constraints.high, np.inf)[subsets[first]]
    least, most = (np.bincount(group, side[owners]) for side in (constraints.low.clip(0), constraints.high))
    has_every_value = np.bincount(group) == np.bincount(column + 1)[column[values[first]] + 1]
    return not ((least > high) | (has_every_value & (most < low))).any()


def patterns(itemsets: Itemsets, constraints: SupportConstraints) -> list[Counts]:
    """Join the itemsets that share a pair of items, while all subsets can be listed. The constraints within each."""
    groups: list[set[int]] = []
    for itemset in map(set, itemsets.tolist()):
        if any(itemset <= group for group in groups):
            continue
        place = len(groups)
        for other in reversed(range(len(groups))):
            if len(groups[other] & itemset) > 1 and len(groups[other] | itemset) <= MAX_PATTERN_ITEMS:
                itemset |= groups.pop(place := other)
        groups.insert(place, itemset)
    pattern, constraint = containments(Itemsets.of(groups), constraints.itemsets.take(np.arange(1, len(constraints))))
    return [np.r_[0, np.sort(1 + constraint[pattern == number])] for number in range(len(groups))]
