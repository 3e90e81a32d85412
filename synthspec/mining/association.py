"""Association rules with one item on the right."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Hashes, Items, Itemsets, item_hashes


@dataclass(frozen=True, eq=False)
class AssociationRules:
    """Rule k says that rows with `antecedents[k]` tend to hold `consequents[k]`."""

    antecedents: Itemsets
    consequents: Items
    supports: Counts
    """The rows that hold both sides."""
    confidence: Floats
    """The share of the antecedent's rows that hold the consequent."""
    lift: Floats
    """The confidence over the consequent's share of all rows."""

    def __len__(self) -> int:
        return len(self.consequents)

    @property
    def hashes(self) -> Hashes:
        """A word for each rule, to match the rules of two datasets over one catalog."""
        words = item_hashes(int(self.consequents.max(initial=0)) + 1)
        return self.antecedents.hashes + words[self.consequents] * np.uint64(0x9E3779B97F4A7C15)


def rules(frequent: Itemsets, supports: Counts, rows: int, min_confidence: float | Fraction) -> AssociationRules:
    """The rules with at least this confidence, in the order of their itemsets.

    `frequent` holds every non-empty subset of its members, as mined itemsets do, and `rows` is the number of rows.
    """
    words = item_hashes(int(frequent.items.max(initial=0)) + 1)

    def numbers_of(hashes: Hashes) -> Counts:
        if ((numbers := frequent.locate(hashes)) < 0).any():
            raise ValueError("rules need every subset of each frequent itemset")
        return numbers

    usable = np.repeat((frequent.lengths > 1) & (supports > 0), frequent.lengths)
    wholes, consequents = frequent.row_index[usable], frequent.items[usable]
    antecedents = numbers_of(frequent.hashes[wholes] - words[consequents])
    # Division rounds to the nearest float, as the bound did, so a confidence of exactly 0.28 meets a bound of 0.28.
    confidence = supports[wholes] / supports[antecedents]
    kept = confidence >= float(min_confidence)
    lift = confidence[kept] * rows / supports[numbers_of(words[consequents[kept]])]
    return AssociationRules(
        frequent.take(antecedents[kept]), consequents[kept], supports[wholes[kept]], confidence[kept], lift
    )
