"""Grow a tree for each item.

Only the rows that have a split's feature are ever scanned: the other side's counts are the difference, and the
root's are carried from item to item. So the work follows the non-zero cells.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, starts_of
from synthspec.core.jit import Wide, helper, in_threads, kernel, prefetch
from synthspec.core.messages import Progress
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

# No leaf describes fewer source rows than this, so that no tree can retell one.
MIN_LEAF_ROWS = 20
# Nor does a split make a free item likelier on the evidence of fewer rows than this, which would retell a rare pair.
MIN_LEAF_HITS = 5
# The likelihood-ratio statistic that a split must reach.
MIN_GAIN = 10.0
# A split must gain one more for this many rows that have its feature, which bounds the time spent on weak ones.
ROWS_PER_GAIN = 300
# Only this many of the first features can split a leaf, so the time is linear in the number of further trees.
MAX_FEATURES = 2_000
MIN_STEPS_A_TASK, MAX_TASKS = 128, 8
POWER_PRIOR = 4.0
# An item completes a pattern in a leaf where this share of the rows have it, and this many times as many as elsewhere.
PATTERN_SHARE, PATTERN_LIFT = 0.1, 5
# Above this share of a leaf's rows, an item depends on the row and no longer on its open slots.
COMMON = 0.25

# A tally is one word, so that a row is counted with one addition. It has a field each for ROWS, HITS and open SLOTS.
ROWS, HITS, SLOTS = 0, 1, 2
FIELD_BITS, MAX_TALLIED_SLOTS = 18, 511
MAX_TRAINING_ROWS = 200_000
ROOT = MAX_LEAVES
ROWS_AHEAD = 8


class TrainingRows(NamedTuple):
    row_starts: Counts
    row_features: NDArray[np.uint32]
    """Ascending, and only those that can split a leaf."""
    tidlist_starts: Counts
    tidlists: NDArray[np.uint32]
    slots: NDArray[np.uint32]
    hit: NDArray[np.uint8]
    leaves: NDArray[np.uint8]


class LeafCounts(NamedTuple):
    """Over the rows of a leaf that have an open slot; the last leaf is the ROOT before any split."""

    totals: Counts
    """The tally of each leaf."""
    by_feature: Counts
    """(leaf, feature): the tally of the rows that have it."""
    by_slots: Items
    """(leaf, ROWS | HITS, open slots)"""
    chances: Floats


def grow_forest(rows: Itemsets, column: Items, lengths: Counts, roots: Counts) -> Forest:
    """`rows` holds features, and `lengths` the number of free items in each. They are MAX_TRAINING_ROWS at most.

    `roots` is the feature of each tree's first split, or -1 for the best.
    """
    cuts, steps = len(LENGTH_CUTS), len(column)
    tidlists = Itemsets.from_cells(rows.items, rows.row_index, cuts + steps)
    features = cuts + min(steps, MAX_FEATURES + int((column >= 0).sum()))
    splitting = rows.keep_items(np.arange(cuts + steps) < features)
    fixed = splitting.starts, splitting.items.astype(np.uint32), tidlists.starts, tidlists.items.view(np.uint32)
    width, support = int(lengths.max(initial=0)) + 2, tidlists.lengths[cuts:] / len(rows)

    progress = Progress("Growing trees")

    def grow(first: int, end: int) -> Forest:
        """The trees of some steps of one column, or of some free items."""
        progress.update(f"{first:,} of {steps:,}")
        opened = cuts + np.argmax(column == column[first])
        taken = tidlists.items[tidlists.starts[opened] : tidlists.starts[cuts + first]]
        slots = (lengths if column[first] < 0 else 1) - np.bincount(taken, minlength=len(rows))
        data = TrainingRows(*fixed, slots.astype(np.uint32), *np.zeros((2, len(rows)), np.uint8))
        counts = LeafCounts(
            np.zeros(ROOT + 1, np.int64),
            np.empty((ROOT + 1, features), np.int64),
            np.zeros((ROOT + 1, 2, width), np.int32),
            np.zeros(width),
        )
        room, starts = MAX_LEAVES * (end - first), np.zeros(end - first + 1, np.int64)
        part = Forest(column[first:end], support[first:end], starts, np.zeros((room, 2), np.int32), np.zeros((room, 3)))
        _grow_trees(data, counts, cuts + first, roots[first:end], part)
        return part._replace(splits=part.splits[: starts[-1]].copy(), laws=part.laws[: starts[-1]].copy())

    edges = np.union1d(
        np.flatnonzero(np.diff(column, prepend=-2, append=-2)),
        np.arange(0, steps, max(MIN_STEPS_A_TASK, steps // MAX_TASKS + 1)),
    ).tolist()
    parts = in_threads(grow, edges[:-1], edges[1:])
    leaves = np.concatenate([np.zeros(0, np.int64), *(np.diff(part.leaf_starts) for part in parts)])
    splits = np.concatenate([np.zeros((0, 2), np.int32), *(part.splits for part in parts)])
    laws = np.concatenate([np.zeros((0, 3)), *(part.laws for part in parts)])
    min_forced = np.where(column < 0, np.maximum(PATTERN_SHARE, PATTERN_LIFT * support), math.inf)
    laws[:, FORCED_SHARE] *= laws[:, FORCED_SHARE] >= np.repeat(min_forced, leaves)
    return Forest(column, support, starts_of(leaves), splits, laws)


@helper
def _field(tally: int, field: int) -> int:
    shifted = tally >> (field * FIELD_BITS)
    return shifted if field == SLOTS else shifted & ((1 << FIELD_BITS) - 1)


@helper
def _tally(data: TrainingRows, counts: LeafCounts, leaf: int, row: np.uint32, sign: int) -> int:
    """Count a row in or out of a leaf's `by_slots`, and return what that adds to a tally."""
    slots, hit = np.int64(data.slots[row]), np.int64(data.hit[row])
    counts.by_slots[leaf, ROWS, slots] += sign
    counts.by_slots[leaf, HITS, slots] += sign * hit
    tally = 1 + (hit << FIELD_BITS) + (min(int(slots), MAX_TALLIED_SLOTS) << 2 * FIELD_BITS)
    return int(sign * tally) if slots else 0


@helper
def _add(data: TrainingRows, counts: LeafCounts, leaf: int, row: np.uint32, limit: int, tally: int) -> None:
    """Add to a leaf's tallies, under each of the row's features below `limit`."""
    table = counts.by_feature[leaf]
    counts.totals[leaf] += tally
    for place in range(data.row_starts[row], data.row_starts[row + 1]):
        feature = data.row_features[np.uint64(place)]
        if feature >= limit:
            break
        table[feature] += tally


@helper
def _likelihood(hits: float, trials: float) -> float:
    if hits <= 0 or hits >= trials:
        return 0.0
    return hits * math.log(hits / trials) + (trials - hits) * math.log(1 - hits / trials)


@helper
def _best_split(data: TrainingRows, counts: LeafCounts, leaf: int, limit: int, min_hits: int) -> int:
    """The feature with the highest gain, or -1. The side where the item is likelier must have `min_hits`."""
    table, total = counts.by_feature[leaf], counts.totals[leaf]
    rows, hits = _field(total, ROWS), float(_field(total, HITS))
    if hits < min_hits or hits == rows or rows < 2 * MIN_LEAF_ROWS:
        return -1
    unit = ROWS if hits > COMMON * rows else SLOTS
    trials = float(_field(total, unit))
    rate, whole = hits / trials, _likelihood(hits, trials)
    best, best_gain = -1, MIN_GAIN
    for feature in range(limit):
        tally = table[np.uint64(feature)]
        part, part_hits = float(_field(tally, unit)), float(_field(tally, HITS))
        excess = part_hits - rate * part
        # The chi-squared statistic is at least half the gain, and far cheaper.
        is_promising = 2 * excess**2 * trials > best_gain * rate * (1 - rate) * part * (trials - part)
        has_hits = (part_hits if excess > 0 else hits - part_hits) >= min_hits
        if is_promising & has_hits and MIN_LEAF_ROWS <= _field(tally, ROWS) <= rows - MIN_LEAF_ROWS:
            gain = 2 * (_likelihood(part_hits, part) + _likelihood(hits - part_hits, trials - part) - whole)
            gain -= (data.tidlist_starts[feature + 1] - data.tidlist_starts[feature]) / ROWS_PER_GAIN
            if gain > best_gain:
                best, best_gain = feature, gain
    return best


@helper
def _power(counts: LeafCounts, leaf: int) -> float:
    """The likeliest power, by Newton's method, with a prior that holds a leaf with few hits near 1."""
    rows, hits, chances = counts.by_slots[leaf, ROWS], counts.by_slots[leaf, HITS], counts.chances
    power = 1.0
    for _ in range(4):
        fill_chances(rows, float(_field(counts.totals[leaf], HITS)), power, chances)
        slope, weight, first, second = POWER_PRIOR * (1 - power), 1e-9, 0.0, 0.0
        for slots in range(1, len(rows)):
            if rows[slots]:
                size, variance = math.log(slots), rows[slots] * chances[slots] * (1 - chances[slots])
                slope += size * (hits[slots] - rows[slots] * chances[slots])
                weight += variance
                first += variance * size
                second += variance * size * size
        power += min(max(slope / (second - first * first / weight + POWER_PRIOR), -1.0), 1.0)
    return power


@helper
def _combine(counts: LeafCounts, leaf: int, keep: int, other: int, sign: int, limit: int) -> None:
    """leaf = keep × leaf + sign × other."""
    own, others, by_slots = counts.by_feature[leaf], counts.by_feature[other], counts.by_slots
    counts.totals[leaf] = keep * counts.totals[leaf] + sign * counts.totals[other]
    for feature in range(limit):
        own[feature] = keep * own[feature] + sign * others[feature]
    for measure in range(2):
        for slots in range(by_slots.shape[2]):
            by_slots[leaf, measure, slots] = (
                keep * by_slots[leaf, measure, slots] + sign * by_slots[other, measure, slots]
            )


@kernel
def _grow_trees(data: TrainingRows, counts: LeafCounts, first: int, roots: Counts, forest: Forest) -> None:
    """Fill the `forest`, whose first item is the feature `first`."""
    features, min_hits = counts.by_feature.shape[1], MIN_LEAF_HITS if forest.column[0] < 0 else 1
    _combine(counts, ROOT, 0, ROOT, 0, features)
    for number in range(len(data.slots)):
        _add(data, counts, ROOT, np.uint32(number), features, _tally(data, counts, ROOT, np.uint32(number), 1))
    for step in range(len(forest.column)):
        start, limit = forest.leaf_starts[step], min(first + step, features)
        hits = data.tidlists[data.tidlist_starts[first + step] : data.tidlist_starts[first + step + 1]]
        for row in hits:
            _change_row(data, counts, row, 1, 0)
        leaves = _grow_tree(data, counts, limit, min_hits, roots[step], forest.splits[start:], forest.laws[start:])
        forest.leaf_starts[step + 1] = start + leaves
        for row in hits:
            _change_row(data, counts, row, 0, 1)


@helper
def _change_row(data: TrainingRows, counts: LeafCounts, row: np.uint32, hit: int, slots_taken: int) -> None:
    change = _tally(data, counts, ROOT, row, -1)
    data.hit[row] = hit
    data.slots[row] -= slots_taken
    _add(data, counts, ROOT, row, counts.by_feature.shape[1], change + _tally(data, counts, ROOT, row, 1))


@helper
def _grow_tree(
    data: TrainingRows, counts: LeafCounts, limit: int, min_hits: int, root: Wide, splits: Items, laws: Floats
) -> int:
    """Fill `splits` and `laws` for the rows' `hit`, from the features below `limit`. Returns the number of leaves."""
    _combine(counts, 0, 0, ROOT, 1, limit)
    leaves, leaf = 1, 0
    while leaf < leaves:
        feature = _best_split(data, counts, leaf, limit, min_hits) if leaves < MAX_LEAVES else -1
        feature = int(root) if leaves == 1 and root >= 0 else feature
        if feature < 0:
            rows, hits = _field(counts.totals[leaf], ROWS), _field(counts.totals[leaf], HITS)
            laws[leaf, SHARE], laws[leaf, POWER] = hits / max(rows, 1), _power(counts, leaf)
            laws[leaf, FORCED_SHARE] = hits / (rows + counts.by_slots[leaf, ROWS, 0])
            leaf += 1
        else:
            _split(data, counts, leaf, feature, leaves, limit)
            splits[leaves, PARENT], splits[leaves, FEATURE] = leaf, feature
            leaves += 1
    for row in range(len(data.leaves) if leaves > 1 else 0):
        data.leaves[row] = 0
    return leaves


@helper
def _split(data: TrainingRows, counts: LeafCounts, leaf: int, feature: int, new: int, limit: int) -> None:
    """Move the leaf's rows that have the feature to a `new` leaf."""
    rows = data.tidlists[data.tidlist_starts[feature] : data.tidlist_starts[feature + 1]]
    _combine(counts, new, 0, ROOT, 0, limit)
    for place, row in enumerate(rows):
        prefetch(data.row_features, data.row_starts[rows[min(place + ROWS_AHEAD, len(rows) - 1)]])
        if data.leaves[row] == leaf:
            data.leaves[row] = new
            _add(data, counts, new, row, limit, _tally(data, counts, new, row, 1))
    _combine(counts, leaf, 1, new, -1, limit)
