"""Disclosure control: what the shareable page may name, and how finely it may count."""

from dataclasses import dataclass, field

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Counts, Itemsets, Mask
from synthspec.problem.containment import bear_on
from synthspec.problem.instance import Instance
from synthspec.problem.rules import Rules
from synthspec.validation.counts import Baseline


@dataclass(frozen=True, eq=False)
class DisclosureControl:
    rules: Rules
    min_people: int
    """No count is shown of real rows that belong to fewer people than this."""
    source: Baseline | None = None
    overridden: Itemsets = field(default_factory=Itemsets.of)
    """Itemsets whose real support a pin or `forbid` replaces, and so hides."""
    ranged: Itemsets = field(default_factory=Itemsets.of)
    """Itemsets whose real support would give a row away."""

    @staticmethod
    def of(instance: Instance, source: Baseline, min_people: int) -> "DisclosureControl":
        rules, pinned, ranged = instance.rules, instance.pinned, instance.ranged.itemsets
        written = Itemsets.concat([instance.itemsets.take(pinned), rules.forbidden])
        if not len(written):
            return DisclosureControl(rules, min_people, source, ranged=ranged)
        low, high = (np.pad(side[pinned], (0, len(rules.forbidden))) for side in (instance.low, instance.high))
        real = mining.supports(source.rows, written) * (rules.rows / len(source.rows))
        changed = written.take((np.ceil(real) < low) | (np.floor(real) > high) | ((real > 0) & (high == 0)))
        others = instance.released.take(~bear_on(instance.released, changed, rules.catalog))
        return DisclosureControl(rules, min_people, source, Itemsets.concat([changed, others]), ranged)

    def may_name(self, itemsets: Itemsets, source_supports: Counts) -> Mask:
        """Not what few people hold, what is forbidden or suppressed, or what would give a hidden support away.

        Hidden items, and those that the source lacks, are rare by this measure.
        """
        named = source_supports >= max(self.min_people, 1)
        common = itemsets.take(named)
        secret = common.sum_over_items(self.rules.catalog.hidden) > 0
        secret |= self.rules.holds_forbidden(common) | (self.rules.suppressed.find(common) >= 0)
        secret |= self.bears_on_overridden(common) | (self.ranged.find(common) >= 0)
        if self.source:
            secret |= mining.held_by_few(
                self.source.rows, self.source.people, common, source_supports[named], self.min_people
            )
        named[named] = ~secret
        return named

    def bears_on_overridden(self, itemsets: Itemsets) -> Mask:
        return bear_on(itemsets, self.overridden, self.rules.catalog)

    def too_few(self, rows: Mask) -> bool:
        """Whether these source rows are some people's, but not enough people's to be shown."""
        return bool(self.source) and 0 < len(self._people(np.where(rows, 0, 1), 2)[0]) < self.min_people

    def bars(self, cells: Counts, size: int) -> Counts:
        """Where each bar of a histogram starts, once cells of too few people are merged with their neighbours.

        `cells` has the cell of each source row, from 0 to under `size`.
        """
        return bar_starts(self._people(cells, size), self.min_people)

    def shares(self, counts: Counts, rows: int) -> tuple[float, ...]:
        """Counts of real rows as shares, with NaN for those that are too small to show."""
        return tuple(np.where((counts > 0) & (counts < self.min_people), np.nan, counts / rows).tolist())

    def _people(self, cells: Counts, size: int) -> Itemsets:
        assert self.source
        return Itemsets.from_cells(cells, self.source.people_of(np.arange(len(cells))), size)


def bar_starts(people: Itemsets, min_people: int) -> Counts:
    """`people` has those of each cell."""
    if not ((people.lengths > 0) & (people.lengths < min_people)).any():
        return np.arange(len(people))
    starts, seen = [0], set[int]()
    for cell in range(len(people)):
        if len(seen) >= min_people:
            starts.append(cell)
            seen = set()
        seen.update(people[cell][:min_people].tolist())
    return np.array(starts if len(seen) >= min_people else starts[:-1] or [0])
