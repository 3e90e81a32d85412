"""The default start: items are drawn one after another, each from a small decision tree over those before it.

A row begins with a length from the source's histogram, and so with that many open slots. Each item then takes a slot
in a share of the rows of each leaf, the more open slots the likelier. A single-valued column is one slot for its values
alone. Items too rare for a tree fill what is left, by frequency.

Where the items form communities, a row's community is one more column, which is drawn and then dropped. So
are the blanks of a table that comes as baskets.
"""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from synthspec.core.itemsets import Catalog, Counts, Floats, Items, Itemsets, Mask, Transactions
from synthspec.core.jit import in_threads
from synthspec.models.blanks import columns_with_blanks, has_blanks, padded, padded_columns
from synthspec.models.communities import Communities
from synthspec.models.draws import in_proportion, rank_among_equals
from synthspec.models.implied import lone_items
from synthspec.models.model import FitSettings, Model
from synthspec.models.pairs import BANDS, CommonPairs
from synthspec.models.trees.draw import draw_items
from synthspec.models.trees.forest import Forest, length_features, log_likelihood
from synthspec.models.trees.grow import MAX_TRAINING_ROWS, grow_forest
from synthspec.models.trees.steer import PairsByStep

MIN_TREE_SUPPORT = 10
MAX_FREE_TREES = 10_000
BLOCK_ROWS, MIN_THREADED_ROWS = 30_000, 2_000
MAX_WRONG_LENGTHS, MAX_EXCESS = 0.01, 0.2
USUAL_LENGTH = 4
# Other orders are fitted while they have this many (row, item) cells in all. Larger sources need them less.
MAX_OTHER_ORDERS, MAX_OTHER_CELLS = 5, 5_000_000
MIN_COLUMN_SUPPORT = 0.05
MAX_USUAL_RATE = 0.6
MIN_CORRECTED_SHARE = 0.005
CORRECTION_ROUNDS, CORRECTION_CELLS = 8, 20_000
NO_PAIRS = CommonPairs()


@dataclass(frozen=True, eq=False)
class Trees(Model):
    order: Items
    """The items that have a tree, in the order in which they are drawn."""
    column: Items
    support: Floats
    leaf_starts: Counts
    splits: Items
    laws: Floats
    item_weights: Floats
    length_weights: Floats
    """By the number of free items in a row."""
    others: "tuple[Trees, ...]" = ()
    """Of a small table: trees over other orders of its columns. What one order cannot see, another often can."""
    community: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    """By item, if they have any. The communities are then further items, past these, in all the other fields."""
    row_lengths: Floats = field(default_factory=lambda: np.zeros(0))
    """Of a table with blanks, its rows by their length. The other fields then have the items of `padded_columns`."""

    def __post_init__(self) -> None:
        # The kernels check no bounds, and these arrays may come from a file.
        order_fits = (self.order >= 0).all() and len(np.unique(self.order)) == len(self.order) == len(self.support)
        items_fit = self.item_weights.shape == self.column.shape and (self.column >= -1).all()
        weights_fit = (self.item_weights >= 0).all() and (self.length_weights >= 0).all()
        if not (order_fits and items_fit and weights_fit and self._forest.is_sound()):
            raise ValueError("the trees' arrays do not agree")

    def sample(self, rows: int, rng: np.random.Generator, towards: CommonPairs = NO_PAIRS) -> Itemsets:
        lengths = in_proportion(self.length_weights, rows, rng)
        towards = towards if self.is_steerable else NO_PAIRS
        drawn = self._draw(lengths, rng, towards)
        lengths = in_proportion(self.row_lengths, rows, rng) if len(self.row_lengths) else lengths
        quotas = np.bincount(lengths, minlength=len(self.column) + 1)
        excess = int(self._over_quota(drawn, quotas).sum())
        if excess <= MAX_WRONG_LENGTHS * rows:
            return drawn
        # Patterns or blanks have shifted the lengths, so further rows stand in for those of a length in excess.
        more = self._draw(in_proportion(self.length_weights, 3 * excess, rng), rng, towards)
        drawn = Itemsets.concat([drawn, more])
        return drawn.take(rng.permutation(np.argsort(self._over_quota(drawn, quotas), kind="stable")[:rows]))

    @property
    def is_steerable(self) -> bool:
        """Steering is for free items."""
        return bool((self.column[: self._items] < 0).all())

    @property
    def has_likelihood(self) -> bool:
        """Free items compete for a row's slots with those of other rows, so only columns give a row its own chance."""
        return bool(len(self.order) and len(self.length_weights) == 1)

    def log_likelihoods(self, rows: Itemsets) -> Floats:
        """(order, row), for these trees and then the `others`."""
        rows = padded(rows, self.column[: self._items]) if len(self.row_lengths) else rows

        def under(one: Trees) -> Floats:
            return log_likelihood(one._forest, one.order, rows, len(self.column))

        models = self, *self.others
        return np.array(in_threads(under, models) if len(rows) > MIN_THREADED_ROWS else list(map(under, models)))

    @property
    def _items(self) -> int:
        padding = self.column.max() + BANDS if len(self.row_lengths) else 0
        return len(self.community) or len(self.column) - int(padding)

    @property
    def _forest(self) -> Forest:
        return Forest(self.column[self.order], self.support, self.leaf_starts, self.splits, self.laws)

    def _over_quota(self, rows: Itemsets, quotas: Counts) -> Mask:
        lengths = rows.lengths if len(self.row_lengths) else rows.sum_over_items(self.column < 0)
        return rank_among_equals(lengths) >= quotas[lengths]

    def _draw(self, lengths: Counts, rng: np.random.Generator, towards: CommonPairs) -> Itemsets:
        blocks = np.array_split(lengths, -(-len(lengths) // BLOCK_ROWS) or 1)
        pairs = PairsByStep.of(towards, self.order, self.support, self._items, len(blocks))
        return Itemsets.concat(in_threads(partial(self._draw_block, pairs), blocks, rng.spawn(len(blocks))))

    def _draw_block(self, pairs: PairsByStep, lengths: Counts, rng: np.random.Generator) -> Itemsets:
        rows, by_cut = len(lengths), length_features(lengths, self.length_weights)
        steering = pairs.steering(lengths, rng)
        tidlists, open_slots = draw_items(self._forest, by_cut, lengths, steering, rng)
        drawn = Itemsets.from_cells(tidlists.items, self.order[self._without_excess(tidlists, rows, rng)], rows)

        # Rows that went past their length leave as many slots to stay open in others, but never a row's only one.
        filled = drawn.sum_over_items(self.column < 0)
        spare = np.repeat(np.arange(rows), open_slots - ((filled == 0) & (open_slots > 0)))
        unused = min(len(spare), filled.sum() + open_slots.sum() - lengths.sum())
        open_slots -= np.bincount(rng.choice(spare, unused, replace=False), minlength=rows)
        drawn = self._with_tail(drawn, open_slots, int(lengths.sum()), rng)
        return drawn.keep_items(np.arange(len(self.column)) < self._items) if self._items < len(self.column) else drawn

    def _without_excess(self, tidlists: Itemsets, rows: int, rng: np.random.Generator) -> Counts:
        """The step of each cell. A column's rarest value got all rows that were left, and passes the excess on."""
        steps, column, short = tidlists.row_index.copy(), self._forest.column, self.support * rows - tidlists.lengths
        is_last = (column >= 0) & (np.diff(column, append=-2) != 0)
        for last in np.flatnonzero(is_last & (short < -1 - MAX_EXCESS * self.support * rows)):
            cells = rng.choice(np.arange(*tidlists.starts[last : last + 2]), int(-short[last]), replace=False)
            steps[cells] = in_proportion(np.maximum(short, 0) * (column == column[last]), len(cells), rng)
        return steps

    def _with_tail(self, drawn: Itemsets, open_slots: Counts, all_slots: int, rng: np.random.Generator) -> Itemsets:
        """Fill the open slots: with the items that have no tree, up to their due, and beyond that with any."""
        rows, wanted = len(drawn), drawn.lengths + open_slots
        weights = self.item_weights * (self.column < 0)
        weights /= weights.sum() or 1
        tail = weights * all_slots
        tail[self.order] = 0
        chances = tail + weights * max(open_slots.sum() - tail.sum(), 0)
        # An item drawn twice for a row leaves a slot open again.
        for _ in range(4):
            open_rows = np.repeat(np.arange(rows), wanted - drawn.lengths)
            if not len(open_rows):
                break
            fillers = in_proportion(chances, len(open_rows), rng)
            if len(self.community):
                of_row = drawn.sum_over_items(np.maximum(np.arange(len(weights)) - self._items, 0))
                fillers = _matched(fillers, of_row[open_rows], self.community, weights, rng)
            items = np.concatenate([drawn.items, fillers])
            drawn = Itemsets.from_cells(np.concatenate([drawn.row_index, open_rows]), items, rows)
            chances = np.sqrt(weights)
        return drawn


def _matched(fillers: Counts, wanted: Counts, community: Counts, weights: Floats, rng: np.random.Generator) -> Counts:
    """For slots that want these communities: the fillers of each as far as they go, and then any of its items."""
    by_community = np.argsort(community, kind="stable")
    edges = np.append(0, np.cumsum(weights[by_community]))
    low, high = (edges[np.searchsorted(community[by_community], wanted, side)] for side in ("left", "right"))
    places = np.searchsorted(edges, rng.uniform(low, high), "right") - 1
    matched = np.where(low < high, by_community[np.minimum(places, len(community) - 1)], fillers)

    slots = rng.permutation(len(wanted))
    asked, offered = (labels << 32 | rank_among_equals(labels) for labels in (wanted[slots], community[fillers]))
    _, filled, taken = np.intersect1d(asked, offered, assume_unique=True, return_indices=True)
    matched[slots[filled]] = fillers[taken]
    return matched


def fit(source: Transactions, options: None, settings: FitSettings) -> Trees:
    column = columns_with_blanks(source, source.catalog)
    if has_blanks(source, column):
        return _with_blanks(source, column)
    if communities := Communities.of(source, column < 0):
        return _with_communities(source, column, communities)
    first, *others = _in_orders(source, column, 0 if source.catalog.columns else MAX_OTHER_ORDERS)
    return replace(first, others=tuple(others))


def _in_orders(source: Itemsets, column: Items, others: int, leading: int | None = None) -> list[Trees]:
    """The usual order and, without free items, up to so many others. Each begins with the `leading` column."""
    order, weights = _order_and_weights(source, column)
    orders, rng = [order], np.random.default_rng(0)
    if len(order) and not weights[column < 0].any():
        for _ in range(min(others, MAX_OTHER_CELLS // (len(source) * len(order)))):
            orders.append(order[np.argsort(rng.permutation(column.max() + 1)[column[order]], kind="stable")])
    orders = [one[np.argsort(column[one] != leading, kind="stable")] for one in orders]
    return in_threads(lambda one: _in_order(source, column, one, weights, np.full(len(column), -1)), orders)


def _with_blanks(source: Itemsets, column: Items) -> Trees:
    # Rows without free items have a likelihood, so a common free item counts as a column of one value.
    is_single = (column < 0) & (source.item_counts(len(column)) >= MIN_COLUMN_SUPPORT * len(source))
    column = np.where(is_single, column.max() + np.cumsum(is_single), column)
    rows, column, lengths = padded(source, column), padded_columns(column), np.bincount(source.lengths).astype(float)
    first, *others = (
        replace(one, row_lengths=lengths) for one in _in_orders(rows, column, MAX_OTHER_ORDERS, column[-1])
    )
    return replace(first, others=tuple(others))


def _with_communities(source: Itemsets, column: Items, communities: Communities) -> Trees:
    items, count = len(column), communities.of_row.max() + 1
    rows = Itemsets.from_cells(
        np.append(source.row_index, np.arange(len(source))),
        np.append(source.items, items + communities.of_row),
        len(source),
    )
    column = np.append(column, np.full(count, column.max() + 1)).astype(np.int32)
    # A rare item has too few rows to earn a split on its community, and would stray into the others.
    roots = np.append(np.where(communities.is_loyal, items + communities.of_item, -1), np.full(count, -1))
    return replace(_in_order(rows, column, *_order_and_weights(rows, column), roots), community=communities.of_item)


def _order_and_weights(source: Itemsets, column: Items) -> tuple[Items, Floats]:
    """An item that stands alone is drawn before the others, while its rows are empty, and never as a filler."""
    counts, alone = source.item_counts(len(column)), lone_items(source, column)
    return _drawing_order(counts + len(source) * alone, column), np.where(alone, 1e-9, counts)


def _in_order(source: Itemsets, column: Items, order: Items, item_weights: Floats, roots: Counts) -> Trees:
    """`roots` is the earlier item on which each item's tree splits first, or -1 for the best."""
    lengths = source.sum_over_items(column < 0)
    training = np.arange(len(source))
    if len(source) > MAX_TRAINING_ROWS:
        training = np.random.default_rng(0).choice(training, MAX_TRAINING_ROWS, replace=False)
    length_weights = np.bincount(lengths).astype(float)
    rows, by_cut = source.take(training), length_features(lengths[training], length_weights)
    feature = np.full(len(column), -1)
    feature[order] = len(by_cut) + np.arange(len(order))
    rows = rows.keep_items(feature >= 0)
    features = Itemsets.from_cells(
        np.concatenate([by_cut.items, rows.row_index]),
        np.concatenate([by_cut.row_index, feature[rows.items]]),
        len(rows),
    )
    forest = grow_forest(features, column[order], lengths[training], np.append(feature, -1)[roots[order]])
    return Trees(order, column, *forest[1:], item_weights, length_weights)


def without_source(
    catalog: Catalog,
    item_weights: Floats | None,
    length_weights: Floats | None,
    rows: int,
    pins: Itemsets,
    min_supports: Counts,
    border_cap: int | None,
) -> Trees:
    """Independent items, by the frequencies and lengths that a spec gives, or else that its pins suggest."""
    column, free = catalog.column, int((catalog.column < 0).sum())
    if item_weights is not None:
        weights, free = item_weights + 1e-9, int(np.count_nonzero(item_weights[column < 0])) or free
        mean_length = _usual_length(weights[column < 0]) if free else 0
    else:
        weights, usual = np.zeros(len(column)), rows * usual_rate(len(column))
        np.maximum.at(weights, pins.items, min_supports[pins.row_index])
        weights[weights == 0] = usual if border_cap is None else min(usual, border_cap / 2 + 1e-9)
        mean_length = min(weights[column < 0].sum() / rows, free)
    if length_weights is not None:
        free_lengths = np.clip(np.arange(len(length_weights)) - catalog.columns, 0, free)
        lengths = np.bincount(free_lengths, length_weights).astype(float)
    else:
        drawn = 1 + np.random.default_rng(0).poisson(max(mean_length - 1, 0), 10_000)
        lengths = np.bincount(np.minimum(drawn, free)).astype(float)
    order = _drawing_order(weights * (column >= 0), column)
    support = weights[order] / np.bincount(column[order], weights[order])[column[order]]
    # A tree of one leaf needs only a share to start from: drawing scales it to the support.
    before = np.cumsum(support) - support
    shares = np.minimum(support / (1 - (before + 1e-12) % 1), 1)
    leaves, laws = np.arange(len(order) + 1), np.column_stack([shares, np.ones(len(order)), np.zeros(len(order))])
    model = Trees(order, column, support, leaves, np.zeros((len(order), 2), np.int32), laws, weights, lengths)
    return model if item_weights is None else _in_proportion_to_weights(model)


def usual_rate(items: int) -> float:
    """The share of the rows that holds an item of which nothing is known, in a catalog of this many."""
    return min(0.3, USUAL_LENGTH / items)


def _usual_length(weights: Floats) -> float:
    """No item can be in more than every row, so a small or lopsided catalog needs short rows to keep its weights."""
    rates = weights * MAX_USUAL_RATE / weights.max()
    return min(USUAL_LENGTH, rates.sum() / (1 - np.prod(1 - rates)))


def _in_proportion_to_weights(model: Trees) -> Trees:
    """A row takes an item only once, which costs the common items most. Their weights are raised to make up for it."""
    free, rng = model.column < 0, np.random.default_rng(0)
    wanted = model.item_weights * free / (model.item_weights[free].sum() or 1)
    common = wanted >= MIN_CORRECTED_SHARE
    mean_length = np.arange(len(model.length_weights)) @ model.length_weights / (model.length_weights.sum() or 1)
    for _ in range(CORRECTION_ROUNDS if common.any() and mean_length else 0):
        counts = model.sample(int(CORRECTION_CELLS / max(float(mean_length), 1)) + 1, rng).item_counts(len(free)) + 0.5
        shortfall = np.where(common, wanted * counts[free].sum() / counts, 1)
        model = replace(model, item_weights=model.item_weights * shortfall)
    return model


def _drawing_order(counts: Counts | Floats, column: Items) -> Items:
    """Column by column, the most lopsided first, then the free items; within each, the commonest first."""
    by_count = np.argsort(-counts, kind="stable").astype(np.int32)
    single = by_count[(column[by_count] >= 0) & (counts[by_count] > 0)]
    _, first, place = np.unique(column[single], return_index=True, return_inverse=True)
    free = by_count[(column[by_count] < 0) & (counts[by_count] >= MIN_TREE_SUPPORT)]
    return np.concatenate([single[np.argsort(first[place], kind="stable")], free[:MAX_FREE_TREES]])
