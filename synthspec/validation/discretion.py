"""What the shareable page may name, and how finely it may count."""

from dataclasses import dataclass

import numpy as np

from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Itemsets, Mask


@dataclass(frozen=True, eq=False)
class Discretion:
    rules: Rules
    least: int
    """No count of real rows is shown that is over 0 and under this."""

    def may_name(self, itemsets: Itemsets, source_supports: Counts) -> Mask:
        """Not what is rare in the source, contains a forbidden itemset or is a suppressed row.

        Hidden items, and those that the source lacks, are rare by this measure.
        """
        named = source_supports >= max(self.least, 1)
        common = itemsets.take(named)
        hidden = common.sum_over_items(self.rules.catalog.hidden) > 0
        named[named] = ~hidden & ~self.rules.holds_forbidden(common) & (self.rules.suppressed.find(common) < 0)
        return named

    def bars(self, counts: Counts) -> Counts:
        """Where each bar of a histogram starts, once the cells that are too small are merged with their neighbours."""
        if not ((counts > 0) & (counts < self.least)).any():
            return np.arange(len(counts))
        starts, filled = [0], 0
        for cell, count in enumerate(counts.tolist()):
            if filled >= self.least:
                starts.append(cell)
                filled = 0
            filled += count
        return np.array(starts if filled >= self.least else starts[:-1] or [0])

    def shares(self, counts: Counts, rows: int) -> tuple[float, ...]:
        """Counts of real rows as shares, with NaN for those that are too small to show."""
        return tuple(np.where((counts > 0) & (counts < self.least), np.nan, counts / rows).tolist())
