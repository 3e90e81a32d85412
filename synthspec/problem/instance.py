"""The resolved IFM_G instance, in rows of the output."""

from dataclasses import dataclass, field

import numpy as np

from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Itemsets, Mask
from synthspec.problem.rules import Rules


class ThresholdTooLow(Exception):
    """A provisional instance was not solved exactly."""


@dataclass(frozen=True, eq=False)
class Instance:
    rules: Rules
    itemsets: Itemsets
    """S: the mined itemsets and the pins, each wanted in `low..high` rows."""
    low: Counts
    high: Counts
    pinned: Mask
    """Which of `itemsets` the spec pins. They come before the mined ones when not all can be met."""
    border: Itemsets = field(default_factory=Itemsets.of)
    """The minimal itemsets inside no member of S."""
    border_cap: int | None = None
    """σ′, or None for unbounded."""
    threshold: int | None = None
    """The support from which an itemset is frequent in the output; None when nothing was mined or set."""
    released: Itemsets = field(default_factory=Itemsets.of)
    """Mined itemsets that a pin or `forbid` contradicts. They are not among `itemsets`."""
    soft_targets: Itemsets = field(default_factory=Itemsets.of)
    """Soft targets: common pairs outside S, and a table's common triples. Of equal answers, the nearest is best."""
    soft_supports: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    provisional: bool = False
    """Whether `support: auto` would rather raise the threshold than violate a support."""
    moved: bool = False
    """Whether the bounds are those of an infeasible instance, moved so that they can be met or nearly so."""

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.itemsets, self.low, self.high)
