"""Drawing rows from the trees. Each leaf gets a quota of hits, so a sample has little noise.

The rows of leaf 0, which have none of a tree's features, are never scanned. So the work follows the non-zero cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Items, Itemsets
from synthspec.core.jit import RandomState, Wide, below, helper, kernel, random_state, uniform
from synthspec.models.pairs import LENGTH_CUTS
from synthspec.models.trees.forest import (
    FEATURE,
    FORCED_SHARE,
    MAX_LEAVES,
    PARENT,
    POWER,
    SHARE,
    Forest,
    fill_chances,
)
from synthspec.models.trees.steer import Chances, Rows, Steering, steer

SCALING_ROUNDS = 4


class Slots(NamedTuple):
    """The rows in order of their open slots: those with `k` are `rows[firsts[k]:firsts[k + 1]]`."""

    open: Rows
    """By row."""
    rows: Rows
    places: Rows
    """For each row, its place in `rows`."""
    firsts: Counts


class Drawing(NamedTuple):
    """The rows so far, and the working arrays for the item that is being drawn."""

    starts: Counts
    tidlists: Rows
    """For each feature so far, the rows that have it."""
    slots: Slots
    leaves: NDArray[np.uint8]
    """For each row, its leaf of the item's tree."""
    moved: Rows
    """The rows that are not in leaf 0."""
    open_rows: Counts
    """For each leaf, how many of its rows have an open slot."""
    waiting: Items
    """(leaf, open slots): how many such rows are still to be decided."""
    quotas: Items
    """(leaf, open slots): how many of those are to get the item."""
    chances: Floats
    """(leaf, open slots)"""


def draw_items(
    forest: Forest, by_cut: Itemsets, lengths: Counts, steering: Steering, rng: np.random.Generator
) -> tuple[Itemsets, Counts]:
    """For each step the rows that drew its item, in any order, and for each row the free slots that are still open.

    `by_cut` is the `length_features` of `lengths`.
    """
    rows, steps, width = len(lengths), len(forest.column), int(lengths.max(initial=0)) + 2
    open_by_row, ordered, places = np.zeros((3, rows), np.uint32)
    slots = Slots(open_by_row, ordered, places, np.zeros(width + 1, np.int64))
    drawing = Drawing(
        np.concatenate([by_cut.starts, np.zeros(steps, np.int64)]),
        by_cut.items.astype(np.uint32),
        slots,
        np.zeros(rows, np.uint8),
        np.zeros(rows + 1, np.uint32),
        np.zeros(MAX_LEAVES, np.int64),
        np.zeros((MAX_LEAVES, width), np.int32),
        np.zeros((MAX_LEAVES, width), np.int32),
        np.zeros((MAX_LEAVES, width)),
    )
    state, step = random_state(rng), 0
    for end in np.flatnonzero(np.diff(forest.column, append=-2)) + 1:
        slots.open[:] = lengths if forest.column[step] < 0 else 1
        slots.rows[:] = np.argsort(slots.open, kind="stable")
        slots.places[slots.rows] = np.arange(rows)
        slots.firsts[1:] = np.cumsum(np.bincount(slots.open, minlength=width))
        while (step := _draw_steps(drawing, forest, steering, step, int(end), state)) < end:
            drawing = drawing._replace(tidlists=np.resize(drawing.tidlists, 2 * (len(drawing.tidlists) + rows)))
    starts = drawing.starts[len(LENGTH_CUTS) :]
    open_slots = slots.open.astype(np.int64) if (forest.column < 0).any() else lengths
    return Itemsets(starts - starts[0], drawing.tidlists[starts[0] : starts[-1]].view(np.int32)), open_slots


@kernel
def _draw_steps(drawing: Drawing, forest: Forest, steering: Steering, first: int, end: int, state: RandomState) -> int:
    """Draw the items of one column, or the free ones. Returns `end`, or the step for which the tidlists lack room."""
    rows, chances = len(drawing.leaves), Chances(drawing.chances, drawing.leaves, drawing.slots.open)
    for step in range(first, end):
        start = drawing.starts[len(LENGTH_CUTS) + step]
        if start + rows > len(drawing.tidlists):
            return step
        tree, is_free = slice(forest.leaf_starts[step], forest.leaf_starts[step + 1]), forest.column[step] < 0
        laws, moved = forest.laws[tree], drawing.moved[: _sort_into_leaves(drawing, forest.splits[tree])]
        _share_out(drawing, laws, forest.support[step] * rows, is_free, step + 1 == end and not is_free, state)
        hits = drawing.tidlists[start : _choose_rows(drawing, moved, start, state)]
        if len(steering.targets):
            steer(steering, step, hits, chances, drawing.starts[len(LENGTH_CUTS) :], drawing.tidlists, state)
        for row in hits:
            _take_slot(drawing.slots, row)
        for row in moved:
            drawing.leaves[row] = 0
        drawing.starts[len(LENGTH_CUTS) + step + 1] = start + len(hits)
    return end


@helper
def _sort_into_leaves(drawing: Drawing, splits: Items) -> int:
    """Send each row down the tree from leaf 0, count the rows of each leaf, and return how many have `moved`."""
    leaves, slots, waiting, moved = drawing.leaves, drawing.slots, drawing.waiting, 0
    for leaf in range(1, len(splits)):
        parent, feature = splits[leaf, PARENT], splits[leaf, FEATURE]
        for row in drawing.tidlists[drawing.starts[feature] : drawing.starts[feature + 1]]:
            if parent == 0:
                drawing.moved[np.uint64(moved)] = row
                moved += leaves[row] == 0
            leaves[row] = leaf if leaves[row] == parent else leaves[row]
    for row in drawing.moved[:moved]:
        waiting[leaves[row], slots.open[row]] += 1
    for open_slots in range(waiting.shape[1]):
        waiting[0, open_slots] = slots.firsts[open_slots + 1] - slots.firsts[open_slots]
    for leaf in range(len(splits) - 1, -1, -1):
        drawing.open_rows[leaf] = -waiting[leaf, 0]
        for open_slots in range(waiting.shape[1]):
            drawing.open_rows[leaf] += waiting[leaf, open_slots]
            waiting[0, open_slots] -= waiting[leaf, open_slots] if leaf else 0
    return moved


@helper
def _share_out(
    drawing: Drawing, laws: Floats, wanted: float, is_free: bool, is_last_value: bool, state: RandomState
) -> None:
    """Set quotas that give the item to about `wanted` rows. A column's last value goes to every row that has none."""
    # Scale the odds of all leaves alike until the item has its support, so that errors do not build up over the steps.
    scale, expected = 1.0, 0.0
    for _ in range(SCALING_ROUNDS):
        expected, variance = 0.0, 1e-9
        for leaf in range(len(laws)):
            hits, miss_chance = _expected_hits(drawing, laws, leaf, scale, is_last_value)
            expected += hits
            variance += hits * miss_chance
        scale *= min(max(1 + (wanted - expected) / variance, 0.5), 2.0)
    # No odds hold back the last free items, which would take every slot left over, so their hits are cut instead.
    kept_share = wanted / expected if is_free and expected > 1.1 * wanted + 1 else 1.0

    # Nor can odds give them slots that are all taken, so they overdraw the full rows.
    short, room = wanted, 1e-9
    for leaf in range(len(laws)):
        short -= _expected_hits(drawing, laws, leaf, scale, is_last_value)[0]
        room += 0.0 if laws[leaf, FORCED_SHARE] else laws[leaf, SHARE] * drawing.waiting[leaf, 0]
    overdrawn = min(short / room, 1.0) if is_free and short > 1 else 0.0

    remainder = uniform(state)
    for leaf in range(len(laws)):
        hits, _ = _expected_hits(drawing, laws, leaf, scale, is_last_value)
        hits += 0.0 if laws[leaf, FORCED_SHARE] else overdrawn * laws[leaf, SHARE] * drawing.waiting[leaf, 0]
        remainder = _set_quotas(drawing, leaf, hits * kept_share, laws[leaf, POWER], remainder)


@helper
def _expected_hits(drawing: Drawing, laws: Floats, leaf: int, scale: float, certain: bool) -> tuple[float, float]:
    """How many of a leaf's rows get the item when its odds are scaled, and the chance that an open row does not."""
    if laws[leaf, FORCED_SHARE]:
        return laws[leaf, FORCED_SHARE] * (drawing.open_rows[leaf] + drawing.waiting[leaf, 0]), 0.0
    share = 1.0 if certain else scale * laws[leaf, SHARE] / (1 - laws[leaf, SHARE] + scale * laws[leaf, SHARE])
    return share * drawing.open_rows[leaf], 1 - share


@helper
def _set_quotas(drawing: Drawing, leaf: int, hits: float, power: float, remainder: float) -> float:
    """Divide a leaf's hits among its rows by their open slots. Each quota hands its fraction on to the next."""
    waiting, chances = drawing.waiting[leaf], drawing.chances[leaf]
    fill_chances(waiting, hits, power, chances)
    # Hits that the open rows cannot take go to rows that are full.
    chances[0] = max(hits - drawing.open_rows[leaf], 0.0) / max(waiting[0], 1)
    for open_slots in range(len(chances)):
        remainder += chances[open_slots] * waiting[open_slots]
        drawing.quotas[leaf, open_slots] = int(remainder)
        remainder -= int(remainder)
    return remainder


@helper
def _choose_rows(drawing: Drawing, moved: Rows, end: int, state: RandomState) -> int:
    """Meet each quota with a random subset of its rows, which go into the tidlists from `end` on. Returns their end."""
    slots, waiting, quotas = drawing.slots, drawing.waiting, drawing.quotas
    for row in moved:
        leaf, open_slots = drawing.leaves[row], slots.open[row]
        if quotas[leaf, open_slots] and uniform(state) * waiting[leaf, open_slots] < quotas[leaf, open_slots]:
            quotas[leaf, open_slots] -= 1
            drawing.tidlists[end] = row
            end += 1
        waiting[leaf, open_slots] -= 1
    # The rows with so many open slots are shuffled until enough of leaf 0 have come up.
    for open_slots in range(quotas.shape[1]):
        last = slots.firsts[open_slots + 1]
        for place in range(slots.firsts[open_slots], last):
            if quotas[0, open_slots] == 0:
                break
            row = slots.rows[place + below(state, last - place)]
            _put(slots, row, place)
            if drawing.leaves[row] == 0:
                quotas[0, open_slots] -= 1
                drawing.tidlists[end] = row
                end += 1
    return end


@helper
def _put(slots: Slots, row: np.uint32, place: Wide) -> None:
    other = slots.rows[place]
    slots.rows[slots.places[row]], slots.places[other] = other, slots.places[row]
    slots.rows[place], slots.places[row] = row, place


@helper
def _take_slot(slots: Slots, row: np.uint32) -> None:
    if slots.open[row]:
        _put(slots, row, slots.firsts[slots.open[row]])
        slots.firsts[slots.open[row]] += 1
        slots.open[row] -= 1
