"""Bring a table's rows near the preferred supports, which are the common cells of its 1-, 2- and 3-column marginals.

Far more cells are preferred than the search could meet exactly, so this is plain descent on their squared errors:
each value in turn gives way to the best one of its column. A cell too small to be preferred is only held where the
start put it, for fitting those as well would begin to rebuild source rows.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.backends.draws import rank_among_equals
from synthspec.solve.search.habits import Habits
from synthspec.constraints.instance import Instance
from synthspec.jit import helper, kernel
from synthspec.progress import Progress
from synthspec.transactions import Counts, Floats, Hashes, Itemsets, item_hashes, starts_of

LEAST_TARGET = 3
# The weight of two values that exclude each other.
EXCLUDED = 1e4
MOST_CELLS_A_MARGINAL = 50_000
MOST_WORK_A_ROW = 60_000
WORK, SWEEPS = 3e9, (2, 12)

OFFSET, STRIDE, FIRST, FIRST_STRIDE, SECOND, SECOND_STRIDE = range(6)
ENTER, WEIGHT = range(2)


class Table(NamedTuple):
    codes: NDArray[np.int32]
    """(row, column): the value, numbered within its column."""
    hashes: Hashes
    value_starts: Counts
    words: Hashes
    """What each value adds to a row's hash."""
    banned: Hashes
    """Ascending."""


def fit_marginals(rows: Itemsets, instance: Instance) -> Itemsets:
    """`rows` must have one value in each single-valued column. Their free items stay as they are."""
    column, columns = instance.rules.catalog.column, instance.rules.catalog.columns
    sizes = np.bincount(column[column >= 0])
    marginals = _affordable(sizes.tolist(), int(instance.preferred.lengths.max()))
    if not marginals:
        return rows
    values, code = np.argsort(column, kind="stable")[-sizes.sum() :], rank_among_equals(column)
    single, free = rows.keep_items(column >= 0), rows.keep_items(column < 0)
    codes = np.zeros((len(rows), columns), np.int32)
    codes[single.owners, column[single.items]] = code[single.items]
    banned = np.sort(instance.rules.protected.hashes)
    table = Table(codes, rows.hashes.copy(), starts_of(sizes), item_hashes(len(column))[values], banned)

    known = Itemsets.concat([instance.itemsets, instance.preferred])
    supports = np.concatenate([(instance.low + instance.high) / 2, instance.preferred_supports, [0]])
    exclusions = Habits.of(rows, instance).exclusions
    least = max(instance.preferred_supports.min(), LEAST_TARGET)
    cells, views, offset = [], list[list[tuple[int, ...]]]([] for _ in sizes), 0
    for marginal in marginals:
        shape = sizes[list(marginal)]
        counts = np.bincount(np.ravel_multi_index(tuple(codes.T[list(marginal)]), shape), minlength=shape.prod())
        hashes = sum(np.ix_(*(table.words[table.value_starts[k] : table.value_starts[k + 1]] for k in marginal)))
        targets = supports[known.locate(np.ravel(hashes))]
        # A cell without a target is a small one or, if it is far from small, one that a pin has released.
        held = np.where(counts > 3 * least, counts, np.minimum(counts, least - 1))
        targets = np.where(targets >= least, targets, held)
        weights = columns ** (3 - len(marginal)) / np.sqrt(targets + least) / 3 ** (3 - len(marginal))
        weights[exclusions.locate(np.ravel(hashes)) >= 0] = EXCLUDED
        cells.append(np.column_stack([weights * (counts - targets + 0.5), weights]).astype(np.float32))
        strides = [int(shape[place + 1 :].prod()) for place in range(len(shape))]
        for own, stride in zip(marginal, strides, strict=True):
            others = [n for k, other in zip(marginal, strides, strict=True) if k != own for n in (k, other)]
            views[own].append((offset, stride, *others, 0, 0, 0, 0)[:6])
        offset += len(counts)

    all_cells, view_starts = np.concatenate(cells), starts_of(list(map(len, views)))
    all_views = np.array([view for own in views for view in own], np.int64)
    sweeps, progress = int(np.clip(WORK / (len(rows) * np.diff(view_starts) @ sizes), *SWEEPS)), Progress("Fitting")
    for sweep in range(sweeps):
        _sweep(table, all_cells, view_starts, all_views, np.zeros(sizes.max()), np.zeros(len(all_views), np.int64))
        progress.update(f"pass {sweep + 1} of {sweeps} over the table's marginals")
    owners = np.concatenate([np.repeat(np.arange(len(rows)), columns), free.owners])
    items = np.concatenate([values[table.value_starts[:-1] + codes].ravel(), free.items])
    return Itemsets.from_cells(owners, items, len(rows))


def _affordable(sizes: list[int], widest: int) -> list[tuple[int, ...]]:
    """All marginals up to the most columns at which weighing a row stays cheap."""
    chosen: list[tuple[int, ...]] = []
    for width in range(1, widest + 1):
        if math.comb(len(sizes) - 1, width - 1) * sum(sizes) > MOST_WORK_A_ROW:
            break
        wider = combinations(range(len(sizes)), width)
        chosen += [marginal for marginal in wider if math.prod(sizes[k] for k in marginal) <= MOST_CELLS_A_MARGINAL]
    return chosen


@helper
def _is_banned(banned: Hashes, key: np.uint64) -> bool:
    low, high = 0, len(banned)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if banned[middle] < key else (low, middle)
    return low < len(banned) and banned[low] == key


@kernel
def _sweep(
    table: Table, cells: NDArray[np.float32], view_starts: Counts, views: Counts, costs: Floats, bases: Counts
) -> None:
    """`cells` has what it costs to ENTER each, and its WEIGHT. A view is a marginal as one of its columns sees it."""
    for column in range(len(view_starts) - 1):
        words = table.words[table.value_starts[column] : table.value_starts[column + 1]]
        for row in range(len(table.codes)):
            codes = table.codes[row]
            old = int(codes[column])
            for value in range(len(words)):
                costs[value] = 0
            for view in range(view_starts[column], view_starts[column + 1]):
                at = views[view]
                base = at[OFFSET] + codes[at[FIRST]] * at[FIRST_STRIDE] + codes[at[SECOND]] * at[SECOND_STRIDE]
                bases[view] = base
                for value in range(len(words)):
                    costs[value] += cells[np.uint64(base + value * at[STRIDE]), ENTER]
                costs[old] -= cells[np.uint64(base + old * at[STRIDE]), WEIGHT]
            rest = table.hashes[row] - words[old]
            new, least = old, costs[old]
            for value in range(len(words)):
                if costs[value] < least and not _is_banned(table.banned, rest + words[value]):
                    new, least = value, costs[value]
            for view in range(view_starts[column], view_starts[column + 1] if new != old else 0):
                left, entered = bases[view] + old * views[view, STRIDE], bases[view] + new * views[view, STRIDE]
                cells[left, ENTER] -= cells[left, WEIGHT]
                cells[entered, ENTER] += cells[entered, WEIGHT]
            codes[column], table.hashes[row] = new, rest + words[new]
