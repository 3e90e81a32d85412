"""The resolved IFM_G instance, in rows of the output."""

from dataclasses import dataclass, field, replace

import numpy as np

from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Itemsets, Mask
from synthspec.models.pairs import CommonPairs
from synthspec.problem.associations import Associations
from synthspec.problem.release import Relaxation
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
    ranged: Bounds = field(default_factory=Bounds.none)
    """Mined itemsets whose exact supports would give a row away, with their ranges before any tolerance."""
    soft_targets: Itemsets = field(default_factory=Itemsets.of)
    """Soft targets: common pairs outside S, and a table's common triples. Of equal answers, the nearest is best."""
    soft_supports: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    common_pairs: CommonPairs = field(default_factory=CommonPairs)
    """What the start of a basket source aims at, over and under the threshold."""
    provisional: bool = False
    """Whether `support: auto` would rather raise the threshold than violate a support."""
    patient: bool = False
    """Whether a provisional instance is worth all the work and the edits that a final one may take."""
    moved: bool = False
    """Whether the bounds are those of an infeasible instance, moved so that they can be met or nearly so."""
    associations: Associations = field(default_factory=Associations.none)
    rule_pins: int = 0
    """How many of `itemsets`, at their end, are pinned for the sake of `associations`."""
    included: Itemsets = field(default_factory=Itemsets.of)
    """Rows that must appear, among `rules.rows`. Their new items have numbers past the catalog."""
    relaxations: tuple[Relaxation, ...] = ()
    """What may give way, in turn, if the instance is not solved exactly."""

    @property
    def is_hurried(self) -> bool:
        return self.provisional and not self.patient

    @property
    def keeps_every_support(self) -> bool:
        """Whether the spec neither pins a support nor plainly contradicts one."""
        return not (self.pinned.any() or len(self.released) or len(self.included))

    @property
    def bounds(self) -> Bounds:
        return Bounds(self.itemsets, self.low, self.high)

    def relaxed(self, step: Relaxation) -> "Instance":
        catalog = self.rules.catalog
        kept, soft = self.pinned | ~step.frees(self.itemsets, catalog), ~step.frees(self.soft_targets, catalog)
        slack = step.slack * ~self.pinned
        return replace(
            self,
            itemsets=self.itemsets.take(kept),
            low=np.maximum(self.low - slack, 0)[kept],
            high=np.minimum(self.high + slack, self.rules.rows)[kept],
            pinned=self.pinned[kept],
            border=self.border.take(~(step.frees(self.border, catalog) & step.lifts_cap)),
            border_cap=None if self.border_cap is None else self.border_cap + step.slack * step.lifts_cap,
            soft_targets=self.soft_targets.take(soft),
            soft_supports=self.soft_supports[soft],
            relaxations=(),
        )
