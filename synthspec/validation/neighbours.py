"""How close rows come to the rows of a dataset, found through the rows that hold each item."""

from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.core.jit import kernel
from synthspec.mining.index import Places, build_index

MIN_QUERIES = 500


class Closest(NamedTuple):
    """Closeness runs from 0 to 1. A value under the `least` asked for may be too low."""

    first: Floats
    """For each query, its closeness to the closest row."""
    second: Floats
    """The same for the closest row of any other person."""
    row: Counts
    """The closest row, or -1."""
    reached: Floats
    """For each row of the dataset, its closeness to the closest query."""


class Neighbours:
    """A dataset, indexed to be searched. Queries may hold any of `items` items. By default row k is of person k."""

    def __init__(self, rows: Itemsets, items: int, people: Counts | None = None) -> None:
        self._people = np.arange(len(rows)) if people is None else people.astype(np.int64)
        self._lengths = rows.lengths
        self._counts = rows.item_counts(items)
        self._index = build_index(rows, np.arange(items, dtype=np.int32), self._counts)

    def affordable(self) -> int:
        """How many rows like the dataset's own can be looked up in about the time that it takes to read it."""
        steps = np.square(self._counts, dtype=float).sum() / max(len(self._lengths), 1)
        budget = np.clip(120 * self._counts.sum(), 4e6, 3e7)
        return max(MIN_QUERIES, int(budget / max(steps, 1)))

    def closest(self, queries: Itemsets, least: float, own: Counts | None = None, jaccard: bool = False) -> Closest:
        """Closeness is the shared items over the longer row's length, or with `jaccard` over the union.

        Query k is not compared with the rows of person `own[k]`.
        """
        count, size = len(queries), len(self._lengths)
        found = Closest(np.zeros(count), np.zeros(count), np.full(count, -1), np.zeros(size))
        needed = np.maximum(np.ceil(least * queries.lengths - 1e-9), 1).astype(np.int64)
        asked = _Queries(
            queries.starts,
            queries.items.view(np.uint32),
            needed,
            found.row.copy() if own is None else own.astype(np.int64),
        )
        marks, candidates = np.zeros((2, size + 1), np.uint32)
        dataset = _Dataset(self._index.starts, self._index.rows, self._lengths, self._people)
        _compare(dataset, asked, jaccard, marks, candidates, found)
        return found


class _Dataset(NamedTuple):
    starts: Counts
    holders: Places
    lengths: Counts
    people: Counts


class _Queries(NamedTuple):
    starts: Counts
    items: Places
    needed: Counts
    own: Counts


@kernel
def _compare(
    dataset: _Dataset, queries: _Queries, jaccard: bool, marks: Places, candidates: Places, found: Closest
) -> None:
    """A row shares `marks[row] - base` items with the query. `base` rises with each query, so nothing is cleared."""
    starts, holders, lengths, people = dataset
    for query in range(len(queries.own)):
        base = np.uint32(queries.starts[query])
        size = queries.starts[query + 1] - queries.starts[query]
        enough = base + queries.needed[query]
        count = 0
        for cell in range(queries.starts[query], queries.starts[query + 1]):
            item = queries.items[cell]
            for place in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                row = holders[place]
                mark = max(marks[row], base) + 1
                marks[row] = mark
                candidates[np.uint64(count)] = row
                count += mark == enough
        for number in range(count):
            row = candidates[number]
            if people[row] != queries.own[query]:
                shared = np.int64(marks[row] - base)
                closeness = shared / (size + lengths[row] - shared if jaccard else max(size, lengths[row]))
                found.reached[row] = max(found.reached[row], closeness)
                if closeness > found.second[query]:
                    if found.row[query] < 0 or people[row] != people[found.row[query]]:
                        found.second[query] = min(found.first[query], closeness)
                    if closeness > found.first[query]:
                        found.first[query] = closeness
                        found.row[query] = row
