"""The constraints of IFM_G in one form: an itemset, bounds on its support, and a rank that says which gives way."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from synthspec import mining
from synthspec.constraints.instance import Instance
from synthspec.transactions import Counts, Floats, Itemsets, Mask

TOLERANCE = 1e-5


class Rank(IntEnum):
    """A miss at one rank is worse than any miss at the later ones."""

    ROWS = 0
    BORDER = 1
    PIN = 2
    MINED = 3
    PREFERRED = 4
    START = 5


@dataclass(frozen=True, eq=False)
class Goals:
    """Itemsets wanted in `low..high` rows. The first is always the empty itemset, whose support is the size."""

    itemsets: Itemsets
    low: Floats
    high: Floats
    rank: Counts

    @staticmethod
    def of(instance: Instance) -> "Goals":
        rows, cap = instance.rules.rows, instance.border_cap
        size = Goals.ranked(Itemsets.of([()]), rows, rows, Rank.ROWS)
        ranks = np.where(instance.pinned, Rank.PIN, Rank.MINED)
        goals = size + Goals.ranked(instance.itemsets, instance.low, instance.high, ranks)
        if cap is None or cap >= rows:
            return goals
        return goals + Goals.ranked(instance.border, -np.inf, cap, Rank.BORDER)

    @staticmethod
    def ranked(itemsets: Itemsets, low: NDArray | float, high: NDArray | float, rank: NDArray | int) -> "Goals":
        count = len(itemsets)
        return Goals(itemsets, np.full(count, low, float), np.full(count, high, float), np.full(count, rank, np.int64))

    def __len__(self) -> int:
        return len(self.rank)

    def __add__(self, other: "Goals") -> "Goals":
        low, high, rank = np.r_[self.low, other.low], np.r_[self.high, other.high], np.r_[self.rank, other.rank]
        return Goals(Itemsets.concat([self.itemsets, other.itemsets]), low, high, rank)

    def take(self, chosen: NDArray) -> "Goals":
        return Goals(self.itemsets.take(chosen), self.low[chosen], self.high[chosen], self.rank[chosen])

    def supports_in(self, rows: Itemsets) -> Floats:
        return np.r_[len(rows), mining.supports(rows, self.itemsets)[1:]].astype(float)

    def less(self, supports: NDArray) -> "Goals":
        """The changes wanted of rows that have these supports already."""
        return replace(self, low=self.low - supports, high=self.high - supports)

    def misses(self, supports: NDArray | float) -> Floats:
        return np.maximum(self.low - supports, 0) + np.maximum(supports - self.high, 0)

    def score(self, supports: NDArray | float) -> tuple[float, ...]:
        """The total miss at each rank. Of two datasets, the one with the smaller score is better."""
        return tuple(np.bincount(self.rank, self.misses(supports), len(Rank)).tolist())

    def within(self, items: Mask) -> Mask:
        """The goals that name no item outside `items`."""
        return self.itemsets.sum_over_items(items) == self.itemsets.lengths

    def prices(self, duals: Floats, stated: Mask, weights: Floats) -> Floats:
        """The dual of every goal, from a solve of the `stated` ones, cleared of the solver's rounding."""
        prices = np.zeros(len(self))
        prices[stated] = duals[: np.count_nonzero(stated)]
        limit = weights[self.rank]
        prices = np.clip(prices, -limit, np.where(np.isfinite(self.low), limit, 0))
        return np.where(np.abs(prices) > 1e-9, prices, 0)

    def binding(self, transactions: Itemsets) -> Mask:
        """All but the border itemsets that none of the transactions holds."""
        return (self.rank != Rank.BORDER) | (mining.supports(transactions, self.itemsets) > 0)

    def weights(self) -> Floats:
        """A cost for a miss at each rank, for solves that take all ranks at once."""
        # Meeting one goal by one more row can cost a miss on most of the others.
        step = float(np.clip(np.count_nonzero(self.rank == Rank.MINED), 30, 1000))
        pin = step if (self.rank == Rank.PIN).any() else 1.0
        border = max(30 * pin, step)
        return np.array([10 * border, border, pin, 1, 0, 0])


def total_miss(hard: float) -> Floats:
    """Weights that count the miss on supports in rows, at a penalty of `hard` for breaking `rows` or σ′."""
    return np.array([hard, hard, 1, 1, 0, 0], float)


def whole(bound: float) -> float:
    """The least whole number that a computed lower bound allows."""
    return max(0.0, float(np.ceil(bound - 1e-3)))
