"""The constraints of IFM_G in one form: an itemset, bounds on its support, and a priority for when not all hold."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from synthspec import mining
from synthspec.core.bitsets import Bitsets, packed
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Mask
from synthspec.core.jit import kernel
from synthspec.models.model import Curve
from synthspec.problem.instance import Instance


class Priority(IntEnum):
    """A violation at one priority is worse than any violation at the later ones."""

    ROWS = 0
    BORDER = 1
    PIN = 2
    MINED = 3
    SOFT_TARGET = 4
    START = 5


@dataclass(frozen=True, eq=False)
class SupportConstraints(Bounds):
    """Itemsets wanted in `low..high` rows. The first is always the empty itemset, whose support is the size."""

    priority: Counts

    @staticmethod
    def of(instance: Instance, soft_targets: bool = False, forbidden: bool = False) -> "SupportConstraints":
        """With `forbidden`, those itemsets count as pins at 0."""
        rows, cap, wanted = instance.rules.rows, instance.border_cap, instance.soft_supports
        groups: list[tuple] = [
            (Itemsets.of([()]), rows, rows, Priority.ROWS),
            (instance.itemsets, instance.low, instance.high, np.where(instance.pinned, Priority.PIN, Priority.MINED)),
        ]
        if forbidden:
            groups.append((instance.rules.forbidden, 0, 0, Priority.PIN))
        if cap is not None and cap < rows:
            groups.append((instance.border, -np.inf, cap, Priority.BORDER))
        if soft_targets:
            groups.append((instance.soft_targets, wanted, wanted, Priority.SOFT_TARGET))
        itemsets, (low, high, priority) = stacked(groups)
        return SupportConstraints(itemsets, low.astype(float), high.astype(float), priority)

    def take(self, chosen: NDArray) -> Self:
        return replace(super().take(chosen), priority=self.priority[chosen])

    def supports_in(self, rows: Itemsets) -> Floats:
        return np.r_[len(rows), mining.supports(rows, self.itemsets)[1:]].astype(float)

    def score(self, supports: NDArray | float) -> tuple[float, ...]:
        """The total violation at each priority. Of two datasets, the one with the smaller score is better."""
        return tuple(np.bincount(self.priority, self.violations(supports), len(Priority)).tolist())

    def within(self, items: Mask) -> Mask:
        """The constraints that name no item outside `items`."""
        return self.itemsets.sum_over_items(items) == self.itemsets.lengths

    def prices(self, duals: Floats, active: Mask, weights: Floats) -> Floats:
        """The dual of every constraint, from a solve of the `active` ones, cleared of the solver's rounding."""
        prices = np.zeros(len(self))
        prices[active] = duals[: np.count_nonzero(active)]
        limit = weights[self.priority]
        prices = np.clip(prices, -limit, np.where(np.isfinite(self.low), limit, 0))
        return np.where(np.abs(prices) > 1e-9, prices, 0)

    def binding(self, transactions: Itemsets) -> Mask:
        """All but the border itemsets that none of the transactions holds."""
        return (self.priority != Priority.BORDER) | (mining.supports(transactions, self.itemsets) > 0)

    def weights(self) -> Floats:
        """A cost for a violation at each priority, for solves that take all priorities at once."""
        # Meeting one constraint by one more row can cost a violation on most of the others.
        step = float(np.clip(np.count_nonzero(self.priority == Priority.MINED), 30, 1000))
        pin = step if (self.priority == Priority.PIN).any() else 1.0
        border = max(30 * pin, step)
        return np.array([10 * border, border, pin, 1, 0, 0])


def stacked(groups: list[tuple]) -> tuple[Itemsets, list[NDArray]]:
    """Groups of (itemsets, field, field, ...) end to end. A field has a value for each itemset, or one for all."""
    fields = ([np.broadcast_to(field, len(itemsets)) for field in rest] for itemsets, *rest in groups)
    return Itemsets.concat([group[0] for group in groups]), list(map(np.concatenate, zip(*fields, strict=True)))


def violation_curve(name: str, history: list[float]) -> Curve:
    return Curve(name, "round", "total violation, in rows", tuple(map(float, range(len(history)))), tuple(history))


def tidlists(rows: Itemsets, slot: NDArray, words: int) -> Bitsets:
    """(slot, word): as bitsets, the rows that hold each item whose `slot` is not -1; and last, all the rows."""
    bits = np.zeros((int(slot.max(initial=0)) + 2, words), np.uint64)
    bits[-1] = packed(np.arange(64 * words) < len(rows))
    _set_bits(rows.starts, rows.items, slot.astype(np.int64), bits)
    return bits


@kernel
def _set_bits(starts: Counts, items: Items, slot: Counts, bits: Bitsets) -> None:
    for row in range(len(starts) - 1):
        for item in items[starts[row] : starts[row + 1]]:
            if slot[item] >= 0:
                bits[slot[item], row >> 6] |= np.uint64(1) << np.uint64(row & 63)
