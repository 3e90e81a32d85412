"""A model with a weight for each item and a log lift for each pair, given a row's length: a Markov random field.

A row has one value of each single-valued column and some number of free items. Rows are drawn by Metropolis-Hastings
steps that swap one item for another, so that lengths never change. Here a row's items are in any order.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, starts_of
from synthspec.core.jit import RandomState, Wide, below, helper, kernel, random_state, uniform
from synthspec.models.model import Model

# A row with n free items has n² pairs, so lifts are weakened by this power of n, or long rows would all be alike.
WEAKENING = 0.7
FRESH_SWEEPS = 3


def clipped(sizes: Counts, clip: float) -> Floats:
    """What rows that are in so many cells add to each, if their L2 norms are to be within `clip`."""
    return np.minimum(1, clip / np.sqrt(np.maximum(sizes, 1)))


@dataclass(frozen=True, eq=False)
class Cells:
    """Different items, or different pairs, whose rows are to be counted."""

    items: Counts
    partners: Counts | None = None

    @cached_property
    def _lookup(self) -> tuple[Items, Items]:
        """`slot` and `cell`, where `cell[slot[a], slot[b]]` is the pair's number or -1. An item is its own partner."""
        partners = self.items if self.partners is None else self.partners
        named = np.union1d(self.items, partners)
        slot = np.zeros(int(named.max(initial=0)) + 1, np.int32)
        slot[named] = np.arange(1, len(named) + 1)
        cell = np.full((len(named) + 1, 1 if self.partners is None else len(named) + 1), -1, np.int32)
        if self.partners is None:
            cell[slot[self.items], 0] = np.arange(len(self.items))
        else:
            cell[slot[self.items], slot[partners]] = cell[slot[partners], slot[self.items]] = np.arange(len(partners))
        return slot, cell

    def _walk(self, rows: Itemsets, weights: Floats) -> tuple[Counts, Floats]:
        (slot, cell), sizes, sums = self._lookup, np.zeros(len(rows), np.int64), np.zeros(len(self.items))
        held = np.zeros(int(rows.lengths.max(initial=0)), np.int32)
        _count_cells(rows.starts, rows.items, slot, cell, self.partners is not None, weights, held, sizes, sums)
        return sizes, sums

    def places(self, items: Items, partners: Items | None = None) -> Counts:
        """The number of each of these items or pairs, which must be among the cells."""
        slot, cell = self._lookup
        return cell[slot[items], 0 if partners is None else slot[partners]].astype(np.int64)

    def sizes(self, rows: Itemsets) -> Counts:
        """How many of the cells each row is in."""
        return self._walk(rows, np.zeros(len(rows)))[0]

    def sums(self, rows: Itemsets, weights: Floats) -> Floats:
        """For each cell, the weights of its rows."""
        return self._walk(rows, weights)[1]


def cooccurrences(rows: Itemsets, slot: Items, size: int, weights: Floats) -> Floats:
    """The weight of the rows that hold each pair of slots."""
    counts = np.zeros((size, size))
    _count_pairs(rows.starts, slot[rows.items], weights, counts)
    return counts + counts.T


class _Proposals(NamedTuple):
    """A new item is drawn from the old one's column: by weight, or by its lift with another item of the row."""

    group: Items
    """For each item, its column plus 1."""
    chances: Floats
    """Within each group."""
    bounds: Counts
    order: Items
    cumulative: Floats
    """Group g has `order[bounds[g]:bounds[g + 1]]`, whose chances add up to these."""
    paired_bounds: Counts
    paired_order: Items
    guided: Floats
    guided_cumulative: Floats
    """The same among the paired items, for each slot of the other item; `guided` goes by the new item's slot."""


@dataclass(frozen=True, eq=False)
class Pairwise(Model):
    column: Items
    weights: Floats
    slot: Items
    """Where each item stands in `lifts`. Those with no pairs share slot 0."""
    lifts: Floats
    chains: Itemsets
    """Rows drawn from the model, from which further ones are drawn."""

    @staticmethod
    def independent(column: Items, counts: Floats, lengths: Floats, rows: int, rng: np.random.Generator) -> "Pairwise":
        """`lengths` has the share of rows with each number of free items."""
        columns, free = int(column.max()) + 1, np.flatnonzero(column < 0)
        sizes = np.minimum(np.searchsorted(np.cumsum(lengths), (np.arange(rows) + 0.5) / rows), len(lengths) - 1)
        starts = starts_of(sizes + columns)
        place = np.arange(starts[-1]) - np.repeat(starts[:-1], sizes + columns)
        # Any rows without repeats will do for a start.
        firsts = [np.flatnonzero(column == number)[0] for number in range(columns)]
        items = np.array([*firsts, *free[np.argsort(-counts[free], kind="stable")]])[place]
        slot, lifts = np.zeros(len(column), np.int32), np.zeros((1, 1))
        model = Pairwise(column, np.log(np.maximum(counts, 1e-3)), slot, lifts, Itemsets(starts, items))
        for _ in range(FRESH_SWEEPS):
            model.sweep(model.chains, rng)
        return model

    def pairing(self, items: Counts) -> "Pairwise":
        """The same model, with room for lifts among these items, ascending, which include those paired so far."""
        slot, before = np.zeros_like(self.slot), np.append(0, self.slot[items])
        slot[items] = np.arange(1, len(items) + 1)
        return replace(self, slot=slot, lifts=np.ascontiguousarray(self.lifts[np.ix_(before, before)]))

    def strengths(self, rows: Itemsets) -> Floats:
        return np.maximum((rows.lengths - (int(self.column.max()) + 1)) / 2, 1) ** -WEAKENING

    @cached_property
    def mean_strength(self) -> float:
        """Of lifts, in the rows that have pairs."""
        lengths = self.chains.lengths
        return float(np.average(self.strengths(self.chains), weights=lengths * (lengths > 1) + 1e-9))

    def sweep(self, rows: Itemsets, rng: np.random.Generator) -> None:
        """Give each item of each row one chance to be swapped, in place."""
        group = (self.column + 1).astype(np.int32)
        groups, order = int(group.max()) + 1, np.argsort(group, kind="stable").astype(np.int32)
        paired = order[self.slot[order] > 0]
        bounds, paired_bounds = (starts_of(np.bincount(group[some], minlength=groups)) for some in (order, paired))
        chances, cumulative = np.zeros(len(group)), np.zeros(len(group))
        guided, guided_cumulative = np.zeros(self.lifts.shape), np.zeros((len(self.lifts), len(paired)))
        for number in range(groups):
            span = slice(bounds[number], bounds[number + 1])
            chances[order[span]] = _softmax(self.weights[order[span]])
            cumulative[span] = np.cumsum(chances[order[span]])
            span = slice(paired_bounds[number], paired_bounds[number + 1])
            slots = self.slot[paired[span]]
            guided[:, slots] = _softmax(self.weights[paired[span]] + self.lifts[:, slots] * self.mean_strength)
            guided_cumulative[:, span] = np.cumsum(guided[:, slots], axis=1)
        proposals = _Proposals(
            group, chances, bounds, order, cumulative, paired_bounds, paired, guided, guided_cumulative
        )
        _sweep(
            rows.starts,
            rows.items,
            self.strengths(rows),
            self.weights,
            self.slot,
            self.lifts,
            proposals,
            random_state(rng),
        )

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        drawn = self.chains.take(np.resize(rng.permutation(len(self.chains)), rows))
        for _ in range(FRESH_SWEEPS if rows > len(self.chains) else 1):
            self.sweep(drawn, rng)
        return Itemsets.from_cells(drawn.row_index, drawn.items, rows)


def _softmax(logs: NDArray) -> Floats:
    chances = np.exp(logs - logs.max(axis=-1, keepdims=True, initial=-np.inf)) + 1e-30
    return chances / chances.sum(axis=-1, keepdims=True)


@kernel
def _count_cells(
    starts: Counts,
    items: Items,
    slot: Items,
    cell: Items,
    pairs: bool,
    weights: Floats,
    held: Items,
    sizes: Counts,
    sums: Floats,
) -> None:
    for row in range(len(sizes)):
        length = 0
        for entry in range(starts[row], starts[row + 1]):
            if items[entry] < len(slot) and slot[items[entry]]:
                held[length] = slot[items[entry]]
                length += 1
        for first in range(length):
            for second in range(first if pairs else 1):
                number = cell[held[first], held[second] if pairs else 0]
                if number >= 0:
                    sizes[row] += 1
                    sums[number] += weights[row]


@kernel
def _count_pairs(starts: Counts, slots: Items, weights: Floats, counts: Floats) -> None:
    for row in range(len(starts) - 1):
        for first in range(starts[row], starts[row + 1]):
            for second in range(starts[row], first):
                counts[np.uint64(slots[first]), np.uint64(slots[second])] += weights[row]


@helper
def _draw(cumulative: Floats, first: Wide, end: Wide, point: float) -> Wide:
    size = end - first
    while size > 1:
        half = size // 2
        first += half * (cumulative[np.uint64(first + half - 1)] <= point)
        size -= half
    return first


@kernel
def _sweep(
    starts: Counts,
    items: Items,
    strengths: Floats,
    weights: Floats,
    slot: Items,
    lifts: Floats,
    drawn: _Proposals,
    state: RandomState,
) -> None:
    for row in range(len(strengths)):
        first, end = starts[row], starts[row + 1]
        for entry in range(first, end):
            old, guide = items[entry], 0
            group = drawn.group[old]
            low, high = drawn.paired_bounds[group], drawn.paired_bounds[group + 1]
            if end - first > 1 and high > low:
                other = first + below(state, end - first - 1)
                guide = slot[items[other + (other >= entry)]]
            point = uniform(state) * (2 if guide else 1)
            if point >= 1:
                new = drawn.paired_order[_draw(drawn.guided_cumulative[guide], low, high, point - 1)]
            else:
                new = drawn.order[_draw(drawn.cumulative, drawn.bounds[group], drawn.bounds[group + 1], point)]
            if new == old:
                continue
            gain, repeats, to, away = 0.0, False, np.uint64(slot[new]), np.uint64(slot[old])
            for other in range(first, end):
                item = np.uint64(items[np.uint64(other)])
                repeats |= items[np.uint64(other)] == new
                gain += lifts[to, np.uint64(slot[item])] - lifts[away, np.uint64(slot[item])]
            if repeats:
                continue
            forth, back = drawn.chances[new], drawn.chances[old]
            if guide:
                forth, back = forth + drawn.guided[guide, to], back + drawn.guided[guide, away]
            gain = (gain - lifts[to, away]) * strengths[row] + weights[new] - weights[old]
            if uniform(state) * forth < np.exp(gain) * back:
                items[entry] = new
