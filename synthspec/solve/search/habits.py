"""What the start rows do that no rule demands. The search keeps to it while it can, so that rows stay plausible."""

from typing import NamedTuple

import numpy as np

from synthspec import mining
from synthspec.backends.implied import implied_columns, lone_items
from synthspec.constraints.instance import Instance
from synthspec.transactions import Catalog, Counts, Items, Itemsets

# Two values are taken to exclude each other if they never meet, though chance would bring them together this often.
LEAST_EXPECTED = 8
MOST_ITEMS_PAIRED = 500


class Habits(NamedTuple):
    column: Items
    min_length: int
    max_length: int
    exclusions: Itemsets
    """Pairs that should stay apart."""
    home: Counts
    """The support that each infrequent item should keep."""

    @staticmethod
    def of(rows: Itemsets, instance: Instance) -> "Habits":
        rules, counts = instance.rules, rows.item_counts(len(instance.rules.catalog))
        shortest, longest = int(rows.lengths.min()), int(rows.lengths.max())
        exclusions = _exclusions(rows, counts, rules.catalog)
        counts[instance.itemsets.items] = len(rows) + 1
        return Habits(
            implied_columns(rows, rules.catalog),
            shortest,
            longest if longest == shortest else rules.max_length,
            exclusions.take(Itemsets.concat([instance.itemsets, instance.preferred]).find(exclusions) < 0),
            counts,
        )

    @staticmethod
    def none(instance: Instance) -> "Habits":
        rules = instance.rules
        anywhere = np.full(len(rules.catalog), rules.rows + 1)
        return Habits(rules.catalog.column, rules.min_length, rules.max_length, Itemsets.of(), anywhere)


def _exclusions(rows: Itemsets, counts: Counts, catalog: Catalog) -> Itemsets:
    """A table's values that never meet; and in any data, an item that stands alone with every other free item."""
    column, alone = catalog.column, lone_items(rows, catalog.column)
    if not catalog.columns and not alone.any():
        return Itemsets.of()
    common = np.sort(np.argsort(-counts, kind="stable")[:MOST_ITEMS_PAIRED]).astype(np.int32)
    first, second = (common[places] for places in np.triu_indices(len(common), 1))
    pairs = Itemsets(2 * np.arange(len(first) + 1), np.column_stack([first, second]).ravel())
    free = (column[first] < 0) & (column[second] < 0)
    apart = free & (alone[first] | alone[second])
    if catalog.columns:
        likely = counts[first] * counts[second] >= LEAST_EXPECTED * len(rows)
        likely &= free | (column[first] != column[second])
        apart[likely] |= mining.supports(rows, pairs.take(likely)) == 0
    return pairs.take(apart)
