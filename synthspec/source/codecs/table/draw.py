"""From the bins of generated rows to their numbers and dates.

A value never leaves its bin, for the supports are counted in bins. Columns that rules tie together are drawn together,
again and again until they fit; the few rows that are then left are moved just as far as the rules demand.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Mask
from synthspec.source.codecs.table.heaping import Heap, heaped
from synthspec.source.codecs.table.ordered import FAR, Ordered, Ticks
from synthspec.source.codecs.table.relations import (
    Columns,
    Order,
    computed,
    in_sequence,
    in_steps,
    least_above,
    most_below,
    orders_of,
    out_of_order,
)
from synthspec.source.codecs.table.within import Unmet, weekday
from synthspec.spec.source import Piece

# How many candidates a row gets in each round, as long as all the rows together stay within the work.
TRIES = (1, 1, 2, 4, 16, 64, 256, 1024)
MIN_WORK, WORK_A_ROW = 200_000, 2

Holding = Callable[[str, Counts], Mask]
"""Which of some rows hold an item."""


@dataclass(frozen=True, eq=False)
class _Draws:
    """Several distributions, each a list of weighted ranges."""

    lists: Sequence[Sequence[tuple[int, int, float]]]

    @cached_property
    def _arrays(self) -> tuple[Counts, Counts, NDArray]:
        lows, highs = np.array([piece[:2] for pieces in self.lists for piece in pieces], np.int64).T
        weights = [np.array([piece[2] for piece in pieces], float) for pieces in self.lists]
        # The distribution numbered k takes up the interval from k to k + 1.
        return lows, highs, np.concatenate([k + own.cumsum() / own.cumsum()[-1] for k, own in enumerate(weights)])

    def draw(self, chosen: Counts, rng: np.random.Generator) -> tuple[Counts, Mask]:
        """A value from each of the chosen distributions, and whether it came from a range."""
        lows, highs, edges = self._arrays
        pieces = np.searchsorted(edges, chosen + rng.random(len(chosen)) * (1 - 1e-9), side="right")
        return rng.integers(lows[pieces], highs[pieces], endpoint=True), lows[pieces] < highs[pieces]


def _from(pieces: Sequence[Piece], count: int, rng: np.random.Generator) -> Counts:
    return _Draws([pieces]).draw(np.zeros(count, np.int64), rng)[0]


@dataclass(frozen=True, eq=False)
class _DrawnColumn:
    """A column of the rows at hand."""

    own: Ordered
    bins: Counts
    """-1 for a missing value."""
    draws: _Draws
    chosen: Counts
    """For each row, its bin or its leaf among `draws`."""
    holding: Holding
    unmet: Unmet
    heaps: tuple[Heap, ...]

    @staticmethod
    def of(own: Ordered, bins: Counts, holding: Holding, unmet: Unmet, heaps: tuple[Heap, ...]) -> "_DrawnColumn":
        lists: list[Sequence[tuple[int, int, float]]] = list(own.pieces)
        chosen = np.maximum(bins, 0)
        for number, label in enumerate(own.labels):
            leaves = [leaf for leaf in own.column.leaves if leaf.items[0] == f"{own.column.name}={label}"]
            if not leaves:
                continue
            rows = np.flatnonzero(bins == number)
            others = _unshown(own.pieces[number], [leaf.draws for leaf in leaves], sum(one.others for one in leaves))
            for leaf in leaves:
                found = np.arange(len(rows))
                for item in leaf.items[1:]:
                    found = found[holding(item, rows[found])]
                if leaf.draws or leaf.others:
                    chosen[rows[found]] = len(lists)
                    lists.append([*leaf.draws, *((low, high, leaf.others * share) for low, high, share in others)])
                rows = np.delete(rows, found)
        return _DrawnColumn(own, bins, _Draws(lists), chosen, holding, unmet, heaps)

    def candidates(self, rows: Counts, anchor: Ticks | None, rng: np.random.Generator) -> tuple[Counts, Mask]:
        """A value for each of these rows, and whether it will do. `anchor` has those of the column that it follows."""
        own, column, bins = self.own, self.own.column, self.bins[rows]
        drawn, ranged = self.draws.draw(self.chosen[rows], rng)
        lows, highs = ends = own.ends[:, bins]
        drawn = heaped(drawn, ranged, ends, self.heaps, rng)
        ticks, moved = drawn, np.zeros(len(rows), bool)
        follows = np.zeros(len(rows), bool) if anchor is None else anchor.present & (lows < highs)
        if anchor is not None:
            gaps = _from(column.gaps, len(rows), rng)
            ticks, moved = np.where(follows, anchor.ticks + gaps, ticks), follows
            # A gap of less than a day already says what time it is.
            ranged = np.where(follows, np.abs(gaps) > (column.day or 0), ranged)
        fits = np.ones(len(rows), bool)
        if day := column.day:
            local = ticks + own.offsets(ticks)
            if column.times:
                shift = (_from(column.times, len(rows), rng) - local % day) * ranged
                ticks, moved = ticks + shift, moved | ranged
                # Clocks may have changed in between.
                fits = ticks + own.offsets(ticks) == local + shift
            if any(column.weekdays):
                chances = np.resize(column.weekdays, 7)[weekday(local, day)] / max(column.weekdays)
                fits &= np.where(follows, chances > 0, ~ranged | (rng.random(len(rows)) < chances))
        if self.unmet:
            listed = np.flatnonzero(np.isin(ticks, list(self.unmet)) & ~moved)
            for value in np.unique(ticks[listed]).tolist():
                found = listed[ticks[listed] == value]
                fits[found] &= ~np.any([self.holding(item, rows[found]) for item in self.unmet[value]], axis=0)
        inside = ~moved | ((lows <= ticks) & (ticks <= highs))
        return np.where(inside, ticks, drawn), (fits & inside) | (bins < 0)


def _unshown(pieces: Sequence[Piece], shown: list[tuple[Piece, ...]], others: int) -> list[tuple[int, int, float]]:
    """The shares of a bin's pieces, in what its leaves do not show. Drawing so keeps the bin as a whole right."""
    taken: dict[tuple[int, int], int] = {}
    for low, high, weight in (piece for draws in shown for piece in draws):
        key = (low, high) if low == high else (1, 0)
        taken[key] = taken.get(key, 0) + weight
    weights = np.array([weight for _, _, weight in pieces], float)
    weights *= (sum(taken.values()) + others) / weights.sum()
    ranged = np.array([low < high for low, high, _ in pieces])
    left = weights - [taken.get(piece[:2], 0) for piece in pieces]
    left[ranged] -= taken.get((1, 0), 0) * weights[ranged] / weights[ranged].sum()
    left = np.maximum(left, 1e-3 * weights + 1e-9)
    return [(low, high, share) for (low, high, _), share in zip(pieces, left / left.sum(), strict=True)]


def draw_values(
    columns: Columns,
    bins: dict[str, Counts],
    holding: Holding,
    unmet: dict[str, Unmet],
    heaps: dict[str, tuple[Heap, ...]],
    rng: np.random.Generator,
    given: Sequence[tuple[str, int, int]] = (),
) -> dict[str, Ticks]:
    """`given` has the column, the row and the ticks of each cell that is not to be drawn."""
    values = {name: Ticks(np.zeros(len(own), np.int64), own >= 0) for name, own in bins.items()}
    drawn = {
        name: _DrawnColumn.of(columns[name], bins[name], holding, unmet.get(name, {}), heaps.get(name, ()))
        for name in bins
        if columns[name].column.bins
    }
    orders = [order for order in orders_of([columns[name].column for name in drawn]) if order.low in drawn]
    for group in _groups(drawn, orders):
        _draw_together(group, [order for order in orders if order.low in group], values, rng)
    for name, row, ticks in given:
        values[name].ticks[row] = ticks
    formulas = {name: own.column.formula for name, own in columns.items() if own.column.formula}
    for name in in_sequence({name: formula.inputs for name, formula in formulas.items()}):
        if name in formulas:
            exact, present = computed(name, formulas[name], columns, values)
            values[name] = Ticks(np.floor(exact.clip(-FAR, FAR) + 0.5).astype(np.int64) * present, present)
    return values


def _groups(columns: dict[str, _DrawnColumn], orders: list[Order]) -> list[dict[str, _DrawnColumn]]:
    """The columns that rules tie together, each after the one that it follows."""
    follows = {name: [own.own.column.follows] for name, own in columns.items() if own.own.column.follows in columns}
    group = {name: name for name in columns}
    for one, other in [*(order[:2] for order in orders), *((name, first) for name, (first,) in follows.items())]:
        old, new = group[one], group[str(other)]
        group = {name: new if own == old else own for name, own in group.items()}
    names = in_sequence({name: [str(first) for first in follows.get(name, ())] for name in columns})
    return [{name: columns[name] for name in names if group[name] == one} for one in dict.fromkeys(group.values())]


def _draw_together(
    group: dict[str, _DrawnColumn], orders: list[Order], values: dict[str, Ticks], rng: np.random.Generator
) -> None:
    columns = {name: column.own for name, column in group.items()}
    waiting = np.arange(len(values[next(iter(group))].ticks))
    work = max(MIN_WORK, WORK_A_ROW * len(waiting))
    for tries in TRIES:
        if not len(waiting):
            return
        tries = min(tries, work // len(waiting))
        rows = np.repeat(waiting, tries)
        drawn, faults = dict[str, Ticks](), np.zeros(len(rows), np.int64)
        for name, column in group.items():
            anchor = None
            if (first := column.own.column.follows) in drawn:
                anchor = Ticks(in_steps(drawn[first].ticks, columns[first], column.own), drawn[first].present)
            ticks, fits = column.candidates(rows, anchor, rng)
            drawn[name] = Ticks(ticks, column.bins[rows] >= 0)
            faults += ~fits
        for order in orders:
            faults += out_of_order(order, columns, drawn)
        best = faults.reshape(-1, tries).argmin(axis=1) + tries * np.arange(len(waiting))
        for name in group:
            values[name].ticks[waiting] = drawn[name].ticks[best]
        waiting = waiting[faults[best] > 0]
    # First within what may be drawn from each bin, and only then in all of it.
    for ends in (attrgetter("ends"), attrgetter("limits")) if orders else ():
        waiting = waiting[np.any([out_of_order(order, columns, values)[waiting] for order in orders], axis=0)]
        bounds = {name: ends(column.own)[:, column.bins[waiting]] for name, column in group.items()}
        _put_in_order(columns, orders, bounds, values, waiting)


def _put_in_order(
    columns: Columns, orders: list[Order], bounds: dict[str, NDArray], values: dict[str, Ticks], rows: Counts
) -> None:
    """Lower each value until there is room for those above it, and then raise those that are still too low."""
    names = in_sequence({name: [order.low for order in orders if order.high == name] for name in columns})
    ascending = sorted(orders, key=lambda order: names.index(order.high))
    highs = {name: bounds[name][1].copy() for name in columns}
    for order in reversed(ascending):
        both = values[order.low].present[rows] & values[order.high].present[rows]
        room = np.maximum(most_below(highs[order.high], order, columns), bounds[order.low][0])
        highs[order.low] = np.where(both, np.minimum(highs[order.low], room), highs[order.low])
    for name in columns:
        values[name].ticks[rows] = np.minimum(values[name].ticks[rows], highs[name])
    for order in ascending:
        low, high = values[order.low].take(rows), values[order.high].take(rows)
        least = np.minimum(least_above(low.ticks, order, columns), highs[order.high])
        values[order.high].ticks[rows] = np.where(low.present, np.maximum(high.ticks, least), high.ticks)
