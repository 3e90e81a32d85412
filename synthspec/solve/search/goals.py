"""How far some rows are from an instance, and which itemsets the search must therefore count."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from synthspec import mining
from synthspec.solve.search.bases import COUNT, FORBIDDEN, HIGH, LOW, OVER, UNDER, Goals
from synthspec.constraints.instance import Instance
from synthspec.transactions import Counts, Itemsets, Mask

EXCLUSION_WEIGHT = 50
SMALL_BORDER = 2_000
# A border itemset is watched from this many standard deviations under σ′; the rest are only recounted between rounds.
WATCHED_DEVIATIONS = 3

Group = tuple[Itemsets, Counts | int, Counts | int, Counts | int, Counts | int]
"""Itemsets, and their count, low, high and weight."""


@dataclass(frozen=True, eq=False)
class Tally:
    instance: Instance
    rows: Itemsets
    supports: Counts
    border_supports: Counts
    watched: Mask

    @staticmethod
    def of(instance: Instance, rows: Itemsets, watched: Mask | bool = False) -> "Tally":
        supports, cap = mining.supports(rows, instance.itemsets), instance.border_cap
        if cap is None:
            return Tally(instance, rows, supports, np.zeros(0, np.int64), np.zeros(0, bool))
        border = mining.supports(rows, instance.border)
        near = border >= max(cap - WATCHED_DEVIATIONS * math.sqrt(cap), 1)
        return Tally(instance, rows, supports, border, watched | near | (len(border) <= SMALL_BORDER))

    @cached_property
    def misses(self) -> tuple[int, int, int]:
        """In rows, and in the order in which they matter: over σ′, off the pins, off the mined supports."""
        instance, misses = self.instance, self.instance.misses(self.supports)
        excess = np.maximum(self.border_supports - (instance.border_cap or 0), 0)
        return int(excess.sum()), int(misses[instance.pinned].sum()), int(misses[~instance.pinned].sum())

    @property
    def miss(self) -> int:
        return sum(self.misses)

    def goals(self, weights: tuple[int, int, int], exclusions: Itemsets) -> Goals:
        """`weights` go with `misses`. `exclusions` are to be in no row, though that is no miss."""
        instance, watched = self.instance, np.flatnonzero(self.watched)
        ranks = np.where(instance.pinned, *weights[1:])
        return _merged(
            [
                (instance.itemsets, self.supports, instance.low, instance.high, ranks),
                (instance.border.take(watched), self.border_supports[watched], 0, instance.border_cap or 0, weights[0]),
                (instance.rules.forbidden, 0, 0, 0, FORBIDDEN),
                (exclusions, mining.supports(self.rows, exclusions), 0, 0, EXCLUSION_WEIGHT),
            ]
        )


def _merged(groups: list[Group]) -> Goals:
    """An itemset in several groups gets the tightest bounds, caps first."""
    listed = Itemsets.concat([group[0] for group in groups])
    values = np.concatenate(
        [np.column_stack([np.broadcast_to(value, len(group[0])) for value in group[1:]]) for group in groups]
    ).astype(np.int32)
    _, first, place = np.unique(listed.hashes, return_index=True, return_inverse=True)
    counters = np.column_stack([values[first], values[first, OVER]])
    for field, tightest in ((COUNT, np.maximum), (LOW, np.maximum), (HIGH, np.minimum), (OVER, np.maximum)):
        tightest.at(counters[:, field], place, values[:, field])
    counters[:, LOW] = np.minimum(counters[:, LOW], counters[:, HIGH])
    counters[:, UNDER] = counters[:, OVER]
    return Goals(listed.take(first), counters)
