"""How an instance is divided among shards, so that their rows together meet it."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from synthspec import mining
from synthspec.constraints.instance import Instance
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Itemsets


def shard_edges(rows: int, source_rows: int, wanted: int) -> list[int]:
    """Where each shard starts, and where the last one ends.

    Every shard but the last is a whole multiple of the source's size. Its targets are then whole numbers, and the
    source, repeated, shows that they can be met. The last also takes the remainder, so it is never small.
    """
    unit = source_rows or 1
    units, in_shard = rows // unit, max(1, round(wanted / unit))
    count = round(units / in_shard) if units >= 2 * in_shard else 1
    return [unit * (units * number // count) for number in range(count)] + [rows]


class Span(NamedTuple):
    """Rows `start` to `end`, out of `rows`."""

    start: int
    end: int
    rows: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def part(self, total: Any) -> Any:
        """Its part of a whole number. The spans take turns to round up, so that their parts add up to the total."""
        return total * self.end // self.rows - total * self.start // self.rows


class Range(NamedTuple):
    """Bounds on some counts."""

    low: Counts
    high: Counts

    def share(self, span: Span) -> "Range":
        """The bounds on a span of the rows, given these on all of them."""
        # Python's integers, since the products can pass 64 bits.
        low, high = (bound.clip(0, span.rows).astype(object) for bound in self)
        least, most = -(-low * span.size // span.rows), high * span.size // span.rows
        return Range(*(np.where(least <= most, bound, span.part(high)).astype(np.int64) for bound in (least, most)))

    def less(self, found: Counts) -> "Range":
        return Range(self.low - found, self.high - found)


@dataclass(frozen=True, eq=False)
class Plan:
    """What is still owed of `whole` after the first `done` shards."""

    whole: Instance
    edges: list[int]
    supports: Range
    bands: Range
    border_supports: Counts
    done: int = 0

    @staticmethod
    def of(whole: Instance, edges: list[int]) -> "Plan":
        rules = whole.rules
        bands = Range(*rules.duplicates.of(rules.banded))
        return Plan(whole, edges, Range(whole.low, whole.high), bands, np.zeros(len(whole.border), np.int64))

    @property
    def shards(self) -> int:
        return len(self.edges) - 1

    @property
    def scarce_cap(self) -> int | None:
        """The least duplicate cap that is too small for every shard to have a part of it."""
        caps = (self.whole.rules.max_duplicates, self.whole.rules.infrequent_duplicates)
        return min((cap for cap in caps if cap and cap < self.shards), default=None)

    def next_wave(self) -> range:
        """The shards that can be solved at once. The waves shrink, and each makes up what the earlier ones missed."""
        size = 3 * (self.shards - self.done) // 4
        if self.scarce_cap:
            # Once a transaction can be full, a shard has to know all the rows before it.
            size = min(size, self.scarce_cap - self.done)
        return range(self.done, self.done + max(size, 1))

    def instance(self, number: int) -> Instance:
        """The instance for a shard of the next wave."""
        whole, written = self.whole, self.edges[self.done]
        span = Span(self.edges[number] - written, self.edges[number + 1] - written, whole.rules.rows - written)
        low, high = self.supports.share(span)
        # An instance has one σ′, so the border itemset that has come nearest to it sets it for all.
        used = int(self.border_supports.max(initial=0))
        return replace(
            whole,
            rules=self._rules(number, span),
            low=low,
            high=high,
            border_cap=whole.border_cap and span.part(max(whole.border_cap - used, 0)),
            threshold=whole.threshold and -(-whole.threshold * span.size // whole.rules.rows),
            preferred_supports=np.rint(whole.preferred_supports * (span.size / whole.rules.rows)).astype(np.int64),
        )

    def after(self, rows: Itemsets) -> Self:
        """The plan once the next shard is written."""
        whole, banded = self.whole, self.whole.rules.banded
        plan = replace(self, done=self.done + 1)
        if len(banded):
            plan = replace(
                plan, bands=self.bands.less(np.bincount(banded.find(rows) + 1, minlength=len(banded) + 1)[1:])
            )
        if len(counted := Itemsets.concat([whole.itemsets, whole.border])):
            supports, border = np.split(mining.supports(rows, counted), [len(whole.itemsets)])
            plan = replace(plan, supports=self.supports.less(supports), border_supports=self.border_supports + border)
        return plan

    def _rules(self, number: int, span: Span) -> Rules:
        whole = self.whole.rules
        low, high = self.bands.share(span)
        rules = replace(
            whole,
            rows=span.size,
            max_duplicates=self._duplicate_cap(whole.max_duplicates, number),
            infrequent_duplicates=self._duplicate_cap(whole.infrequent_duplicates, number),
            band_low=low,
            band_high=high,
        )
        # Rounding can put a band over a cap. The band gives way, and later shards make it up.
        return replace(rules, band_low=np.minimum(low, rules.duplicates.of(rules.banded)[1]))

    def _duplicate_cap(self, cap: int | None, number: int) -> int | None:
        """At least 1. The parts add up to the cap, unless it is scarce."""
        span = Span(self.edges[number], self.edges[number + 1], self.edges[-1])
        return cap and 1 + span.part(max(cap - self.shards, 0))
