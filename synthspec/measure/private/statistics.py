"""`Statistics` from a release alone: the supports that the fitted model expects."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from synthspec import mining
from synthspec.core.bounds import Bounds
from synthspec.core.cache import Cache, cached
from synthspec.core.itemsets import Counts, Itemsets, Transactions
from synthspec.core.messages import counted, note
from synthspec.measure.private.fit import Fit
from synthspec.measure.private.lengths import length_shares
from synthspec.measure.private.mechanism import TO_FIND_MORE
from synthspec.measure.statistics import RuleItemsets, Statistics
from synthspec.measure.table_rules import OrderRule, TableRules, order_rules
from synthspec.measure.threshold import MIN_SCALED_THRESHOLD, itemset_size_limit, written_threshold
from synthspec.models.model import Model
from synthspec.source import Source, from_names
from synthspec.source.codecs.table.columns import Schema
from synthspec.source.private.orders import products_of
from synthspec.source.private.stand_ins import stand_in_names
from synthspec.spec.release import Release
from synthspec.spec.schema import Spec
from synthspec.spec.source import ColumnOptions, SourceOptions

# The model's supports are estimates, so the rows need not meet them more closely than this share of them, or
# this many rows. They are fractions too, which whole rows cannot all meet by rounding.
SLACK, MIN_SLACK = 0.01, 1
AUTO_SHARE, AUTO_ITEMSET_SIZE, MAX_AUTO_ITEMSETS = Fraction(1, 200), 3, 2_000
MAX_SOFT_TARGETS = 100_000
MIN_NOTED_SHARE = 0.05


def public_source(release: Release) -> Source:
    """It has no rows. A basket that holds no item of the release gets a stand-in, since it is not empty."""
    lengths = [one for one in release.measurements if one.of == "lengths" and not release.table]
    empty = length_shares(lengths[-1], len(release.catalog))[0] if lengths else 0
    source = from_names([*release.catalog, *stand_in_names(empty, set(release.catalog))], Schema(release.table))
    source.vocabulary.schema.check(source.rows.catalog.names)
    source.rows.catalog.hidden[len(release.catalog) :] = True
    rules = {column.name: ColumnOptions(at_least=column.at_least) for column in release.table if column.at_least}
    return replace(source, reader=replace(source.reader, options=SourceOptions.model_validate({"columns": rules})))


@dataclass(frozen=True, eq=False)
class _WithStandIns(Model):
    model: Model
    stand_ins: Counts

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        return self.filled(self.model.sample(rows, rng), rng)

    def filled(self, rows: Itemsets, rng: np.random.Generator) -> Itemsets:
        empty = np.flatnonzero(rows.lengths == 0) if len(self.stand_ins) else self.stand_ins
        items = np.append(rows.items, rng.choice(self.stand_ins, len(empty)))
        return Itemsets.from_cells(np.append(rows.row_index, empty), items, len(rows))


def statistics(spec: Spec, release: Release, source: Source, cache: Cache) -> Statistics:
    """`source` is the release's `public_source`."""
    named, size, rows = RuleItemsets.of(spec.constraints, source), release.rows, spec.rows or release.rows
    key = release.model_dump_json(), spec.seed
    model, pool = cached(cache, "private model", key, lambda: _fitted(release, source, spec.seed))
    orders = order_rules(source)
    pool = _in_order(pool, orders)
    max_size, scale = itemset_size_limit(spec, source), size / len(pool)
    if spec.support == "auto":
        max_size = max_size or AUTO_ITEMSET_SIZE
        floor = max(
            AUTO_SHARE, Fraction(2 * MIN_SCALED_THRESHOLD, min(rows, size)), Fraction(spec.min_support or 0, size)
        )
        threshold, mined = _lowest_threshold(pool, floor, max_size, MAX_AUTO_ITEMSETS)
    else:
        threshold = written_threshold(spec.support, size, rows)
        mined = mining.mine(pool, math.ceil(threshold * len(pool)), max_size)
    expected = mined.supports * scale
    slack = np.maximum(SLACK * expected, MIN_SLACK)
    low, high = np.floor(expected - slack).clip(0).astype(np.int64), np.ceil(expected + slack).astype(np.int64)
    if source.is_table:
        _, cells = _lowest_threshold(pool, Fraction(5, size), 3, MAX_SOFT_TARGETS)
        soft = Bounds.exactly(cells.frequent, cells.supports).take(cells.supports < mined.threshold)
    else:
        soft = Bounds.exactly(mined.border, mined.border_supports)
        soft = soft.take((soft.low * scale >= 10) & (soft.itemsets.lengths == 2))
    return Statistics(
        codec=source.codec,
        rows=size,
        threshold=threshold,
        max_size=max_size,
        named=named,
        supports=Bounds(mined.frequent, low, np.minimum(high, size)),
        border=mined.border,
        soft_targets=Bounds.exactly(soft.itemsets, np.rint(soft.low * scale).astype(np.int64)),
        item_counts=(pool.item_counts(len(pool.catalog)) * scale).astype(float),
        lengths=(np.bincount(pool.lengths) * scale).astype(float),
        has_empty_rows=bool((pool.lengths == 0).any()),
        table_rules=TableRules(orders=orders),
        model=model,
    )


def _fitted(release: Release, source: Source, seed: int) -> tuple[Model, Transactions]:
    """The model, and many of its rows."""
    catalog, released = source.rows.catalog, len(release.catalog)
    fit = Fit(catalog.column[:released], release.table, release.rows, seed)
    fit.to(release.measurements)
    pool = Itemsets.concat(fit.pool)
    _note_missing_items(release, source, pool)
    model = _WithStandIns(replace(fit.model, chains=pool), np.arange(released, len(catalog)))
    return model, Transactions.over(catalog, model.filled(pool, fit.rng))


def _note_missing_items(release: Release, source: Source, pool: Itemsets) -> None:
    if release.table and not release.orders:
        return
    catalog = source.rows.catalog
    is_item = products_of(catalog, source.vocabulary.schema) if release.orders else ~catalog.hidden
    if (share := float((pool.sum_over_items(is_item) == 0).mean())) >= MIN_NOTED_SHARE:
        note(
            f"The release has {counted(int(is_item.sum()), 'item')}. About {share:.0%} of the {source.unit}s hold none "
            f"of them, and get a stand-in such as rare_1. {TO_FIND_MORE}"
        )


def _in_order(pool: Transactions, orders: tuple[OrderRule, ...]) -> Transactions:
    """The rows that keep the rules. Supports that counted the others could not be met."""
    for rule in orders:
        bins = pool.keep_items(rule.pairs.item_counts(len(pool.catalog)) > 0)
        if (kept := rule.pairs.find(bins) < 0).any():
            pool = pool.take(kept)
    return pool


def _lowest_threshold(pool: Transactions, share: Fraction, max_size: int, most: int) -> tuple[Fraction, mining.Mined]:
    """From `share` up, the first at which no more than `most` itemsets are frequent."""
    while True:
        try:
            mined = mining.mine(pool, math.ceil(share * len(pool)), max_size)
            if len(mined.frequent) <= most:
                return share, mined
            share = Fraction(int(np.sort(mined.supports)[-most - 1]) + 1, len(pool))
        except mining.Explosion:
            share *= 3
