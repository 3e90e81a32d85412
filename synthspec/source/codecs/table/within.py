"""What is learned of a number or date beyond its bin: how it goes with the rest of the row, and with the calendar.

Each bin gets a small decision tree over the items of the other columns. A split must be well beyond chance, and a
leaf shows only what `rare` people share, as a bin does.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Itemsets, Mask
from synthspec.source.codecs.table.binning import FEW_VALUES, Held, pieces_of, ranges_of
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.spec.source import Leaf, Piece

MAX_TREE_ROWS = 100_000
MAX_SPLITS = 150
"""In one bin."""
MAX_CLASSES = 24
# How many standard deviations beyond chance a split must be, at the least.
MIN_SCORE = 3.0
PARTS = 10
"""A leaf's weights count tenths of a row."""
MIN_EXPECTED = 4
MIN_WEEKS, MIN_DAYS = 3, 3
_THURSDAY = 3
"""The weekday of 1 January 1970."""
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")

Unmet = dict[int, tuple[str, ...]]


def sparse_values(held: Held, rare: int) -> tuple[Piece, ...]:
    """The common values, if the column keeps to a list, as codes and list prices do, and has nothing in between."""
    values, counts, holders = held.distinct()
    common = holders >= max(rare, 2)
    if len(values) <= FEW_VALUES or not common.any():
        return ()
    # Spikes say nothing about the rest.
    usual = counts < 0.05 * len(held)
    repeats = (
        counts[common & usual].sum() >= 0.4 * counts[usual].sum() and (holders == 1).sum() < 0.1 * counts[usual].sum()
    )
    # In a small table, the common values of an unbroken scale lie apart by chance.
    if not repeats or any(np.mean(np.diff(some) == 1) > 0.5 for some in (values[common], values)):
        return ()
    return tuple((value, value, count) for value, count in np.column_stack([values, counts])[common].tolist())


def calendar(own: Ordered, held: Held, day: int, rare: int) -> dict[str, Any]:
    """The times of day and the weekdays of a column that spans enough days to show them."""
    own = Ordered(own.column.model_copy(update={"day": day}))
    days = np.ptp(np.quantile(held.values.astype(float), [0.05, 0.95])) / day
    # Values that are drawn as themselves need no help, and one such as 9999-12-31 would skew the others.
    held = held.part(~np.isin(held.values, own.exact))
    local, fields = held.values + own.offsets(held.values), dict[str, Any]()
    if day > 1 and days >= MIN_DAYS:
        fields["times"] = pieces_of(Held.of(local % day, held.people), rare)
    if days >= 7 * MIN_WEEKS and len(held) >= 7 * 5:
        found, counts, holders = Held.of(weekday(local, day), held.people).distinct()
        weights = np.bincount(found, counts * (holders >= rare), 7).astype(np.int64)
        # At 5% the test fails for one even week in twenty, which then does no harm.
        if weights.any() and ((weights - weights.mean()) ** 2).sum() > 12.6 * weights.mean():
            fields["weekdays"] = tuple(weights.tolist())
    return fields | {"day": day} if any(fields.values()) else {}


def weekday(local: Counts, day: int) -> Counts:
    return (local // day + _THURSDAY) % 7


class Context(NamedTuple):
    """The rows that the trees learn from, with only the items that enough people hold to be named."""

    rows: Itemsets
    names: list[str]
    people: Counts | None
    rare: int


@dataclass
class _Growing:
    items: tuple[int, ...]
    weights: dict[tuple[int, int], float]
    """By range."""
    others: float
    """The weight of its rows whose values it cannot show."""


def learn_leaves(own: Ordered, ticks: Counts, bins: Counts, context: Context) -> tuple[Leaf, ...]:
    leaves = []
    for number, label in enumerate(own.labels):
        inside, pieces = np.flatnonzero(bins == number), own.pieces[number]
        if not len(inside) or (len(pieces) == 1 and pieces[0][0] == pieces[0][1]):
            continue
        exact = np.array([low for low, high, _ in pieces if low == high], np.int64)
        ends = None if own.column.values and len(exact) == len(pieces) else own.ends[:, number].tolist()
        people = None if context.people is None else context.people[inside]
        tree = _Tree(ticks[inside], people, exact, ends, context)
        grown, _ = tree.grown((), np.arange(len(inside)), context.rows.take(inside))
        for leaf in grown if len(grown) > 1 else ():
            names = (f"{own.column.name}={label}", *(context.names[item] for item in leaf.items))
            draws = sorted((*span, max(round(PARTS * weight), 1)) for span, weight in leaf.weights.items())
            leaves.append(Leaf(items=names, draws=tuple(draws), others=round(PARTS * leaf.others)))
    return tuple(leaves)


def learn_unmet(own: Ordered, ticks: Counts, bins: Counts, context: Context) -> Unmet:
    """For the values that are drawn as themselves, the items that they never meet although their bin often does."""
    unmet, size = {}, len(context.names)
    for number, pieces in enumerate(own.pieces):
        inside = np.flatnonzero(bins == number)
        exact = [low for low, high, _ in pieces if low == high]
        if len(pieces) == 1 or not exact or not len(inside):
            continue
        shares = context.rows.take(inside).item_counts(size) / len(inside)
        likeliest = shares[shares < 1].max(initial=0)
        order = inside[np.argsort(ticks[inside], kind="stable")]
        ordered = ticks[order]
        for value, first, end in zip(exact, *(np.searchsorted(ordered, exact, side) for side in _SIDES), strict=True):
            rows = order[first:end]
            if len(rows) * likeliest < MIN_EXPECTED:
                continue
            people = len(rows if context.people is None else np.unique(context.people[rows]))
            never = (context.rows.take(rows).item_counts(size) == 0) & (people * shares >= MIN_EXPECTED)
            if never.any():
                unmet[value] = tuple(context.names[item] for item in np.flatnonzero(never))
    return unmet


def _classes(ticks: Counts) -> NDArray:
    """(2, rows): the values in many classes, which tells particular ones apart, and in a few, which shows a shift."""
    ordered = np.sort(ticks)
    ranks = (np.searchsorted(ordered, ticks) + np.searchsorted(ordered, ticks, "right") - 1) / (2 * len(ticks))
    return (np.outer([MAX_CLASSES, 3], ranks)).astype(np.int64)


@dataclass
class _Tree:
    """Of one bin."""

    ticks: Counts
    people: Counts | None
    exact: Counts
    """The values that the bin draws as themselves."""
    ends: list[int] | None
    """Of its ranges, if it has any."""
    context: Context
    splits: int = 0

    def grown(self, items: tuple[int, ...], places: Counts, rows: Itemsets) -> tuple[list[_Growing], Counts]:
        """The leaves under a node, those with an item before those without; and the rows that none of them shows.

        A value that is too rare in a leaf is shared among the leaves of the first node in which it is common.
        """
        people = None if self.people is None else self.people[places]
        split = self.splits < MAX_SPLITS and _best_split(rows, _classes(self.ticks[places]), people, self.context)
        if not split:
            weights, left = self._shown(places)
            # A small count is rounded, to nothing or to enough.
            rare = self.context.rare
            others = len(left) if self._held(left).has(rare) else rare * (2 * len(left) >= rare or not weights)
            return [_Growing(items, weights, others)], left
        self.splits += 1
        item, chosen = split
        first, left = self.grown((*items, item), places[chosen], rows.take(chosen))
        second, more = self.grown(items, places[~chosen], rows.take(~chosen))
        pooled = np.concatenate([left, more])
        weights, left = self._shown(pooled)
        for leaf in (leaf for leaf in first + second if leaf.others and weights):
            for span, weight in weights.items():
                leaf.weights[span] = leaf.weights.get(span, 0) + leaf.others * weight / len(pooled)
            leaf.others *= len(left) / len(pooled) if self._held(left).has(self.context.rare) else 0
        return first + second, left

    def _held(self, places: Counts) -> Held:
        return Held.of(self.ticks[places], None if self.people is None else self.people[places])

    def _shown(self, places: Counts) -> tuple[dict[tuple[int, int], float], Counts]:
        """The bin's own values where enough people have them here, and ranges for the rest; and the rows left over."""
        rare, ticks = max(self.context.rare, 1), self.ticks[places]
        values, counts, holders = self._held(places).distinct()
        shown, known = np.isin(values, self.exact) & (holders >= rare), np.isin(ticks, self.exact)
        pieces = [(value, value, count) for value, count in np.column_stack([values, counts])[shown].tolist()]
        ranges = ranges_of(self._held(places[~known]), rare, *self.ends) if self.ends else ()
        left = places[~np.isin(ticks, values[shown]) & (known | (not ranges))]
        return {(low, high): weight for low, high, weight in (*pieces, *ranges)}, left


def _best_split(rows: Itemsets, classes: NDArray, people: Counts | None, context: Context) -> tuple[int, Mask] | None:
    least, size, row_index = max(context.rare, 5), len(context.names), rows.row_index
    counts = rows.item_counts(size)
    eligible = np.flatnonzero(np.minimum(counts, len(rows) - counts) >= least)
    if not len(eligible) or not np.ptp(classes[0]):
        return None
    # A person's rows are alike, so they count as one.
    weight = 1 if people is None else len(np.unique(people)) / len(people)
    scores = np.zeros(len(eligible))
    for kinds in classes:
        totals = np.bincount(kinds)
        with_item = np.bincount(rows.items * len(totals) + kinds[row_index], minlength=size * len(totals))
        with_item = with_item.reshape(size, -1)[eligible]
        gain = 2 * weight * (_likelihood(with_item) + _likelihood(totals - with_item) - _likelihood(totals))
        # The G-test's chi-squared as a normal score, after Wilson and Hilferty.
        freedom = max(int(np.count_nonzero(totals)) - 1, 1)
        scores = np.maximum(scores, (np.cbrt(gain / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(9 * freedom / 2))
    # The best of so many scores would come about this high by chance.
    needed = max(MIN_SCORE, math.sqrt(2 * math.log(len(eligible))))
    best = np.argsort(-scores, kind="stable")[:5]
    for item in eligible[best[scores[best] >= needed]].tolist():
        chosen = np.zeros(len(rows), bool)
        chosen[row_index[rows.items == item]] = True
        sides = () if people is None else (people[chosen], people[~chosen])
        if all(len(np.unique(side)) >= least for side in sides):
            return item, chosen
    return None


def _likelihood(counts: Counts) -> Floats:
    totals = counts.sum(axis=-1)
    return (counts * np.log(np.maximum(counts, 1))).sum(axis=-1) - totals * np.log(np.maximum(totals, 1))
