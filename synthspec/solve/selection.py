"""Select before editing: of a pool of the model's rows, take those that come nearest to what an instance wants."""

from dataclasses import dataclass

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Itemsets
from synthspec.models.draws import rank_among_equals
from synthspec.models.model import Model
from synthspec.problem.instance import Instance
from synthspec.solve.calibrate import Targets, calibrate

# For each row wanted the pool has a spare one, and up to this many more where that is cheap.
MAX_SPARES_A_ROW, CHEAP_ROWS = 12, 20_000
# How many targets a row may count towards, on average.
MAX_TARGETS_A_ROW = 600
# The variance of a soft target, for each row of its support. That of a constrained support is 1 in all.
SOFT_VARIANCE = 0.1


@dataclass(frozen=True, eq=False)
class Pool:
    instance: Instance
    rows: Itemsets
    """Each is allowed, but a choice of them may break a bound on duplicates."""

    @staticmethod
    def around(start: Itemsets, instance: Instance, model: Model, rng: np.random.Generator) -> "Pool":
        """`start`, which meets the hard rules, and further rows of the model."""
        rules = instance.rules
        spare = model.sample(min(rules.rows + CHEAP_ROWS, MAX_SPARES_A_ROW * rules.rows), rng)
        rows = Itemsets.concat([start, spare.take(rules.allows(spare))])
        room = rules.duplicates.of(rows)[1] * len(rows) / rules.rows
        return Pool(instance, rows.take(rank_among_equals(rows.hashes) < room))

    def calibrated(self, rng: np.random.Generator) -> Itemsets:
        return self.rows.take(calibrate(self.rows, self.instance.rules.rows, self._targets(), rng))

    def _targets(self) -> list[Targets]:
        """The supports, the soft targets, and the pool's own lengths and rates of the other items."""
        instance, share = self.instance, self.instance.rules.rows / len(self.rows)
        rates = share * self.rows.item_counts(len(instance.rules.catalog))
        known = Itemsets.concat([instance.itemsets, instance.soft_targets])
        others = np.setdiff1d(np.flatnonzero(rates), known.take(known.lengths == 1).items)
        itemsets = Itemsets.concat([known, Itemsets(np.arange(len(others) + 1), others)])
        wanted = np.clip(share * mining.supports(self.rows, instance.itemsets), instance.low, instance.high)
        counts = np.concatenate([wanted, instance.soft_supports, rates[others]])
        variances = 1 + SOFT_VARIANCE * counts * (np.arange(len(counts)) >= len(wanted))
        shortest = np.argsort(itemsets.lengths, kind="stable")
        kept = shortest[np.cumsum(counts[shortest]) <= MAX_TARGETS_A_ROW * instance.rules.rows]
        lengths = share * np.bincount(self.rows.lengths)
        return [
            Targets.of_supports(self.rows, itemsets.take(kept), counts[kept], variances[kept]),
            Targets.of_lengths(self.rows, lengths, np.ones(len(lengths))),
        ]
