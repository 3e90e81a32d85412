"""The trees, as arrays, and the law that turns a leaf into each row's chance."""

import math
from typing import NamedTuple

import numpy as np

from synthspec.jit import helper
from synthspec.transactions import Counts, Floats, Items, Itemsets

LENGTH_CUTS = (1, 2, 3, 5, 8, 13, 24)
MOST_LEAVES = 256

PARENT, FEATURE = 0, 1
SHARE, POWER, FIRM_SHARE = 0, 1, 2


class Forest(NamedTuple):
    """One tree a step, with the leaves `leaf_starts[step]:leaf_starts[step + 1]`.

    A tree starts as its leaf 0. Each later leaf takes from its PARENT the rows that have its FEATURE; the features
    are the length cuts, then the items of the steps. A SHARE of a leaf's rows with an open slot get the item, with
    odds in proportion to their open slots raised to a POWER. Where the item completes a pattern, the leaf has a
    FIRM_SHARE of all its rows instead, and that is met even if some must go past their length.
    """

    column: Items
    support: Floats
    """The share of all rows that have the step's item."""
    leaf_starts: Counts
    splits: Items
    """(leaf, PARENT | FEATURE)"""
    laws: Floats
    """(leaf, SHARE | POWER | FIRM_SHARE)"""


def length_features(lengths: Counts, length_weights: Floats) -> Itemsets:
    """For each length cut, the rows on the side of it where fewer source rows are."""
    median = np.searchsorted(np.cumsum(length_weights), length_weights.sum() / 2)
    at = np.array(LENGTH_CUTS)[:, None]
    cuts, rows = np.nonzero((lengths > at) == (at >= median))
    return Itemsets(np.searchsorted(cuts, np.arange(len(LENGTH_CUTS) + 1)), rows.astype(np.int32))


@helper
def fill_chances(rows: Items, hits: float, power: float, chances: Floats) -> None:
    """The chance of a row with each number of open slots, such that `rows[slots]` rows of each expect `hits` in all."""
    total = 0
    for slots in range(1, len(rows)):
        total += rows[slots]
        chances[slots] = math.exp(power * math.log(slots)) if rows[slots] else 0.0
    rate = 0.0
    # Newton's method from below cannot overshoot, as the expected hits are concave in the rate.
    for _ in range(40 if hits < total else 0):
        expected, slope = 0.0, 0.0
        for slots in range(1, len(rows)):
            if rows[slots]:
                miss = 1 / (1 + rate * chances[slots])
                expected += rows[slots] * (1 - miss)
                slope += rows[slots] * chances[slots] * miss * miss
        if hits - expected < 1e-3:
            break
        rate += (hits - expected) / slope
    for slots in range(1, len(rows)):
        chances[slots] = 1 - 1 / (1 + rate * chances[slots]) if hits < total else 1.0
