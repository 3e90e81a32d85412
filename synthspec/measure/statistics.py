"""All that is known about the source past the wall."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from synthspec import mining
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Catalog, Floats, Hashes, Itemsets
from synthspec.measure.table_rules import TableRules, order_rules
from synthspec.models.model import Model
from synthspec.models.pairs import CommonPairs
from synthspec.source import Source
from synthspec.source.codecs import Codec
from synthspec.source.codecs.orders import OrdersCodec
from synthspec.spec.constraints import Constraints

MAX_SHARD_LINES = 600_000


class RuleItemsets(NamedTuple):
    """What the spec's constraints name, in item numbers. Only the source knows rare items' names and records' ids."""

    pins: Itemsets
    forbidden: Itemsets
    forbidden_in_source: Itemsets
    """Those of them that source rows hold, and that may so contradict a support. With no rows, all under `forbid`."""
    suppressed: Itemsets
    antecedents: Itemsets
    consequents: Itemsets
    included: Itemsets
    new_items: int
    """How many items only `included` holds. They come last in the codec's catalog."""

    @staticmethod
    def of(constraints: Constraints, source: Source) -> "RuleItemsets":
        def numbered(itemsets: Iterable[Iterable[str]]) -> Itemsets:
            return Itemsets.of(map(source.item, names) for names in itemsets)

        suppressed = [
            source.transactions([entry]) if isinstance(entry, str) else numbered([entry])
            for entry in constraints.suppress
        ]
        pins = numbered(pin.items for pin in constraints.itemsets)
        orders = [rule.pairs for rule in order_rules(source) if rule.written]
        forbidden = Itemsets.concat([written := numbered(constraints.forbid), *orders])
        return RuleItemsets(
            pins,
            forbidden,
            forbidden.take(mining.supports(source.rows, forbidden) > 0) if len(source.rows) else written,
            Itemsets.concat([Itemsets.of(), *suppressed]),
            numbered(rule.antecedent for rule in constraints.rules),
            numbered(rule.consequent for rule in constraints.rules),
            source.included.numbered(source.rows.catalog.names + source.included.new_items),
            len(source.included.new_items),
        )


@dataclass(frozen=True, eq=False)
class Statistics:
    """Aggregates, with None for those that are not known. It holds no source row unless the spec asks for that row."""

    codec: Codec
    rows: int
    """The size that every count refers to, and the default size of the output."""
    threshold: Fraction | None
    """The share of the rows from which an itemset is frequent."""
    max_size: int | None
    """The largest itemsets that are constrained."""
    named: RuleItemsets
    supports: Bounds | None = None
    """Of the frequent itemsets."""
    ranged: Bounds = field(default_factory=Bounds.none)
    """Those of them that have a range, since the exact support would give a row away. See `differencing`."""
    border: Itemsets | None = None
    """Their negative border, where mining has listed it."""
    condensed: bool = False
    """Whether mining left out itemsets whose supports follow from those listed."""
    by_disjunctions: bool = False
    """Whether some of those follow only as sums, which hold at whole multiples of `rows` alone."""
    soft_targets: Bounds = field(default_factory=Bounds.none)
    """The supports of common itemsets under the threshold."""
    common_pairs: CommonPairs = field(default_factory=CommonPairs)
    item_counts: Floats | None = None
    lengths: Floats | None = None
    """The rows of each length; those of rare lengths are pooled."""
    has_empty_rows: bool | None = None
    duplicates: Bounds = field(default_factory=Bounds.none)
    """Of the empty transaction; of every transaction if `duplicates_within` asks for them."""
    protected: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The hashes of the distinctive rows, ascending."""
    table_rules: TableRules = field(default_factory=TableRules)
    model: Model | None = None

    @cached_property
    def catalog(self) -> Catalog:
        """The items that generated rows are made of."""
        return self.codec.catalog.first(len(self.codec.catalog) - self.named.new_items)

    def shard_rows(self, wanted: int) -> int:
        """Fewer than `wanted` for long orders, since a shard's lines are all made at once."""
        if not isinstance(self.codec, OrdersCodec) or self.lengths is None:
            return wanted
        length = np.average(np.arange(len(self.lengths)), weights=self.lengths)
        return min(wanted, int(MAX_SHARD_LINES / max(length, 1)) + 1)
