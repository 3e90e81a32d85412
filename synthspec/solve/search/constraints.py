"""What the search must count: the support constraints that rows violate or nearly do, and soft constraints.

Soft constraints are what the start rows do that no rule demands. The search keeps them while it can, so that rows stay
plausible.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from synthspec import mining
from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Mask
from synthspec.mining.cooccurrence import people_by_pair
from synthspec.models.blanks import columns_with_blanks
from synthspec.models.communities import Communities
from synthspec.models.draws import rank_among_equals
from synthspec.models.implied import lone_items
from synthspec.problem.instance import Instance
from synthspec.solve.search.counters import COUNT, FORBIDDEN, HIGH, LOW, OVER, UNDER, CountedItemsets
from synthspec.solve.support_constraints import Priority, SupportConstraints, stacked

EXCLUSION_WEIGHT = 50
SMALL_BORDER = 2_000
# A border itemset is near-binding from this many standard deviations under σ′.
NEAR_BINDING_DEVIATIONS = 3
# Two values are taken to exclude each other if they never meet, though chance would bring them together this often.
MIN_EXPECTED = 8
MAX_ITEMS_PAIRED = 500


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How far some rows are from the constraints."""

    constraints: SupportConstraints
    rows: Itemsets
    supports: Floats
    active: Mask
    """What the walk counts. Border itemsets that were never near-binding are only recounted between rounds."""

    @staticmethod
    def of(constraints: SupportConstraints, rows: Itemsets, active: Mask | bool = False) -> "Evaluation":
        supports, high = constraints.supports_in(rows), constraints.high
        border = constraints.priority == Priority.BORDER
        near_binding = supports >= np.maximum(high - NEAR_BINDING_DEVIATIONS * np.sqrt(high), 1)
        active = active | np.where(border, near_binding | (border.sum() <= SMALL_BORDER), True)
        return Evaluation(constraints, rows, supports, active & (constraints.priority != Priority.ROWS))

    @cached_property
    def score(self) -> tuple[float, ...]:
        return self.constraints.score(self.supports)

    @property
    def violation(self) -> float:
        return sum(self.score)

    def counted(self, by_priority: tuple[int, int, int], forbidden: Itemsets, exclusions: Itemsets) -> CountedItemsets:
        """`exclusions` are to be in no row, though that is no violation. An itemset named twice gets both bounds."""
        active = self.constraints.take(self.active)
        weights = np.array(by_priority)[active.priority - Priority.BORDER]
        groups = [
            (active.itemsets, self.supports[self.active], np.maximum(active.low, 0), active.high, weights),
            (forbidden, 0, 0, 0, FORBIDDEN),
            (exclusions, mining.supports(self.rows, exclusions), 0, 0, EXCLUSION_WEIGHT),
        ]
        listed, fields = stacked(groups)
        values = np.column_stack([*fields, fields[OVER]]).astype(np.int32)
        _, first, place = np.unique(listed.hashes, return_index=True, return_inverse=True)
        counters = values[first]
        for field, tightest in ((COUNT, np.maximum), (LOW, np.maximum), (HIGH, np.minimum), (OVER, np.maximum)):
            tightest.at(counters[:, field], place, values[:, field])
        counters[:, LOW] = np.minimum(counters[:, LOW], counters[:, HIGH])
        counters[:, UNDER] = counters[:, OVER]
        return CountedItemsets(listed.take(first), counters)


class SoftConstraints(NamedTuple):
    column: Items
    any_column: Items
    """With those that have blanks too, whose values are free items that never meet."""
    min_length: int
    max_length: int
    exclusions: Itemsets
    """Pairs that should stay apart."""
    caps: Counts
    """The support that each infrequent item should keep."""
    communities: Communities | None = None

    @staticmethod
    def of(rows: Itemsets, instance: Instance, column: Items | None = None) -> "SoftConstraints":
        """`column` has the columns to keep, if some have given way."""
        rules, counts = instance.rules, rows.item_counts(len(instance.rules.catalog))
        shortest, longest = int(rows.lengths.min()), int(rows.lengths.max())
        any_column = columns_with_blanks(rows, rules.catalog)
        column = _filled(any_column, counts, instance) if column is None else column
        exclusions, _ = Itemsets.concat([_exclusions(rows, counts, column, any_column), rules.avoided]).distinct()
        counts[instance.itemsets.items] = len(rows) + 1
        return SoftConstraints(
            column,
            any_column,
            shortest,
            longest if longest == shortest else rules.max_length,
            exclusions.take(Itemsets.concat([instance.itemsets, instance.soft_targets]).find(exclusions) < 0),
            counts,
            Communities.of(rows, column < 0),
        )

    @staticmethod
    def none(instance: Instance) -> "SoftConstraints":
        rules = instance.rules
        column, anywhere = rules.catalog.column, np.full(len(rules.catalog), rules.rows + 1)
        return SoftConstraints(column, column, rules.min_length, rules.max_length, Itemsets.of(), anywhere)


def _filled(column: Items, counts: Counts, instance: Instance) -> Items:
    """Less the implied columns with blanks, two values in one pin, or values wanted in too many or too few rows."""
    catalog, rows, is_single = instance.rules.catalog, instance.rules.rows, instance.itemsets.lengths == 1
    if catalog.columns:
        return column
    low, high, items = np.zeros(len(catalog)), np.full(len(catalog), rows), instance.itemsets.take(is_single).items
    low[items], high[items] = instance.low[is_single], instance.high[is_single]
    held, least, most = (np.bincount(column + 1, weights)[1:] for weights in (counts, low, high))
    pins = instance.itemsets.take(instance.pinned & (instance.low > 0)).keep_items(column >= 0)
    named = column[pins.items]
    joined = named[rank_among_equals(pins.row_index * len(column) + named) > 0]
    return without_columns(column, np.append(np.flatnonzero((held < rows) | (least > rows) | (most < rows)), joined))


def without_columns(column: Items, dropped: ArrayLike) -> Items:
    """Their values become free items."""
    kept = np.setdiff1d(column[column >= 0], dropped)
    return np.where(np.isin(column, kept), np.searchsorted(kept, column), -1).astype(np.int32)


def _exclusions(rows: Itemsets, counts: Counts, column: Items, any_column: Items) -> Itemsets:
    """Items that never meet, and an item that stands alone with every other free item."""
    common = np.sort(np.argsort(-counts, kind="stable")[:MAX_ITEMS_PAIRED]).astype(np.int32)
    places, alone = np.triu_indices(len(common), 1), lone_items(rows, column)
    first, second = common[places[0]], common[places[1]]
    is_sibling = (any_column[first] == any_column[second]) & (any_column[first] >= 0)
    likely = ~is_sibling & (counts[first] * counts[second] >= MIN_EXPECTED * len(rows))
    apart = (column[first] < 0) & (column[second] < 0) & (alone[first] | alone[second] | is_sibling)
    apart |= likely & (people_by_pair(rows, None, common)[places] == 0)
    return Itemsets(2 * np.arange(apart.sum() + 1), np.column_stack([first, second])[apart].ravel())
