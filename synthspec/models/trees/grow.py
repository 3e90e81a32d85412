"""Grow a tree for each item.

Only the rows that have a split's feature are ever scanned: the other side's counts are the difference, and the
root's are carried from item to item. So the work follows the non-zero cells.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, starts_of
from synthspec.core.jit import Wide, helper, in_threads, kernel
from synthspec.models.trees.forest import (
    FEATURE,
    FORCED_SHARE,
    LENGTH_CUTS,
    MAX_LEAVES,
    PARENT,
    POWER,
    SHARE,
    Forest,
    fill_chances,
)

# No leaf describes fewer source rows than this, so that no tree can retell one.
MIN_LEAF_ROWS = 20
# The likelihood-ratio statistic that a split must reach.
MIN_GAIN = 10.0
# A split must gain one more for this many rows that have its feature, which bounds the time spent on weak ones.
ROWS_PER_GAIN = 300
STEPS_PER_TASK = 128
POWER_PRIOR = 4.0
# An item completes a pattern in a leaf where this share of the rows have it, and this many times as many as elsewhere.
PATTERN_SHARE, PATTERN_LIFT = 0.1, 5
# Above this share of a leaf's rows, an item depends on the row and no longer on its open slots.
COMMON = 0.25

ROWS, HITS, SLOTS = 0, 1, 2


class TrainingRows(NamedTuple):
    row_starts: Counts
    row_features: Items
    tidlist_starts: Counts
    tidlists: Items
    slots: Items
    hit: NDArray[np.uint8]
    leaves: NDArray[np.uint8]


class LeafCounts(NamedTuple):
    """Over the rows of a leaf that have an open slot; the last leaf is the root before any split."""

    by_feature: NDArray[np.int32]
    """(leaf, feature, ROWS | HITS | SLOTS); the last feature is one that every row has."""
    by_slots: NDArray[np.int32]
    """(leaf, ROWS | HITS, open slots)"""
    chances: Floats


def grow_forest(rows: Itemsets, column: Items, lengths: Counts) -> Forest:
    """`rows` holds features, and `lengths` the number of free items in each."""
    cuts = len(LENGTH_CUTS)
    tidlists = Itemsets.from_cells(rows.items, rows.row_index, cuts + len(column))

    def grow(first: int) -> list[tuple[Items, Floats]]:
        slots, flags = np.zeros(len(rows), np.int32), np.zeros((2, len(rows)), np.uint8)
        data = TrainingRows(rows.starts, rows.items, tidlists.starts, tidlists.items, slots, *flags)
        counts = LeafCounts(
            np.zeros((MAX_LEAVES + 1, len(tidlists) + 1, 3), np.int32),
            np.zeros((MAX_LEAVES + 1, 2, int(lengths.max(initial=0)) + 2), np.int32),
            np.zeros(int(lengths.max(initial=0)) + 2),
        )
        splits, laws, trees = np.zeros((MAX_LEAVES, 2), np.int32), np.zeros((MAX_LEAVES, 3)), []
        for step in range(first, min(first + STEPS_PER_TASK, len(column))):
            opens = step == first or column[step - 1] != column[step]
            if opens:
                opened = cuts + np.argmax(column == column[step])
                taken = tidlists.items[tidlists.starts[opened] : tidlists.starts[cuts + step]]
                data.slots[:] = (lengths if column[step] < 0 else 1) - np.bincount(taken, minlength=len(rows))
                counts.by_feature[-1], counts.by_slots[-1] = 0, 0
            data.leaves.fill(0)
            leaves = _grow_tree(data, counts, cuts + step, bool(opens), splits, laws)
            lifted = PATTERN_LIFT * tidlists.lengths[cuts + step] / len(rows)
            min_forced = max(PATTERN_SHARE, lifted) if column[step] < 0 else math.inf
            laws[:leaves, FORCED_SHARE] *= laws[:leaves, FORCED_SHARE] >= min_forced
            trees.append((splits[:leaves].copy(), laws[:leaves].copy()))
        return trees

    trees = [tree for task in in_threads(grow, range(0, len(column), STEPS_PER_TASK)) for tree in task]
    return Forest(
        column,
        tidlists.lengths[cuts:] / len(rows),
        starts_of([len(splits) for splits, _ in trees]),
        np.concatenate([np.zeros((0, 2), np.int32), *(splits for splits, _ in trees)]),
        np.concatenate([np.zeros((0, 3)), *(laws for _, laws in trees)]),
    )


@helper
def _count_row(data: TrainingRows, counts: LeafCounts, leaf: int, row: Wide, limit: int, sign: int) -> None:
    """Count a row in or out of a leaf, under each of its features below `limit`."""
    slots, hit = data.slots[row], data.hit[row]
    counts.by_slots[leaf, ROWS, slots] += sign
    if slots == 0:
        return
    table = counts.by_feature
    counts.by_slots[leaf, HITS, slots] += sign * hit
    end = data.row_starts[row + 1]
    for place in range(data.row_starts[row], end + 1):
        last = place == end or data.row_features[place] >= limit
        feature = table.shape[1] - 1 if last else data.row_features[place]
        table[leaf, feature, ROWS] += sign
        table[leaf, feature, SLOTS] += sign * slots
        table[leaf, feature, HITS] += sign * hit
        if last:
            break


@helper
def _likelihood(hits: float, trials: float) -> float:
    if hits <= 0 or hits >= trials:
        return 0.0
    return hits * math.log(hits / trials) + (trials - hits) * math.log(1 - hits / trials)


@helper
def _best_split(data: TrainingRows, table: NDArray[np.int32], leaf: int, limit: int) -> int:
    rows, hits = table[leaf, -1, ROWS], float(table[leaf, -1, HITS])
    if hits == 0 or hits == rows:
        return -1
    unit = ROWS if hits > COMMON * rows else SLOTS
    trials = float(table[leaf, -1, unit])
    rate, whole = hits / trials, _likelihood(hits, trials)
    best, best_gain = -1, MIN_GAIN
    for feature in range(limit):
        if MIN_LEAF_ROWS <= table[leaf, feature, ROWS] <= rows - MIN_LEAF_ROWS:
            part, part_hits = float(table[leaf, feature, unit]), float(table[leaf, feature, HITS])
            # The chi-squared statistic is at least half the gain, and far cheaper.
            if 2 * (part_hits - rate * part) ** 2 > best_gain * rate * (1 - rate) * part * (1 - part / trials):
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
        fill_chances(rows, float(counts.by_feature[leaf, -1, HITS]), power, chances)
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
    table, by_slots = counts.by_feature, counts.by_slots
    for feature in range(-1, limit):
        for measure in range(3):
            table[leaf, feature, measure] = keep * table[leaf, feature, measure] + sign * table[other, feature, measure]
    for measure in range(2):
        for slots in range(by_slots.shape[2]):
            by_slots[leaf, measure, slots] = (
                keep * by_slots[leaf, measure, slots] + sign * by_slots[other, measure, slots]
            )


@kernel
def _grow_tree(data: TrainingRows, counts: LeafCounts, target: int, opens: bool, splits: Items, laws: Floats) -> int:
    """Fill `splits` and `laws` for the item that is feature `target`, and return the number of leaves."""
    root, features = MAX_LEAVES, counts.by_feature.shape[1] - 1
    row: Wide
    for row in range(len(data.slots) if opens else 0):
        _count_row(data, counts, root, row, features, 1)
    first, end = data.tidlist_starts[target], data.tidlist_starts[target + 1]
    for place in range(first, end):
        row = np.int64(data.tidlists[place])
        _count_row(data, counts, root, row, features, -1)
        data.hit[row] = 1
        _count_row(data, counts, root, row, features, 1)

    _combine(counts, 0, 0, root, 1, target)
    leaves, leaf = 1, 0
    while leaf < leaves:
        feature = _best_split(data, counts.by_feature, leaf, target) if leaves < MAX_LEAVES else -1
        if feature < 0:
            everyone = counts.by_feature[leaf, -1]
            laws[leaf, SHARE], laws[leaf, POWER] = everyone[HITS] / max(everyone[ROWS], 1), _power(counts, leaf)
            laws[leaf, FORCED_SHARE] = everyone[HITS] / (everyone[ROWS] + counts.by_slots[leaf, ROWS, 0])
            leaf += 1
            continue
        _combine(counts, leaves, 0, root, 0, target)
        for place in range(data.tidlist_starts[feature], data.tidlist_starts[feature + 1]):
            row = np.int64(data.tidlists[place])
            if data.leaves[row] == leaf:
                data.leaves[row] = leaves
                _count_row(data, counts, leaves, row, target, 1)
        _combine(counts, leaf, 1, leaves, -1, target)
        splits[leaves, PARENT], splits[leaves, FEATURE] = leaf, feature
        leaves += 1

    for place in range(first, end):
        row = np.int64(data.tidlists[place])
        _count_row(data, counts, root, row, features, -1)
        data.hit[row] = 0
        data.slots[row] -= 1
        _count_row(data, counts, root, row, features, 1)
    return leaves
