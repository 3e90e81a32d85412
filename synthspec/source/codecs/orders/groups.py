"""Columns of whole numbers: grouping them, counting the people in each group, and coarsening them on a fixed grid."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Hashes, Mask
from synthspec.source.arrays import to_arrow, to_numpy, valid

NULL = -(2**62)
"""An empty cell."""
FINE = 8
"""The most ranges that a doubling is cut into."""
MAX_HASHED = 2**17
"""With more groups a hash table outgrows the cache, and sorting takes a fraction of its time."""
# How many times `rare` people a tail may hold.
_MAX_CUT_OFF = 4
_BITS = np.arange(62, -1, -1)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def hashed(columns: Iterable[NDArray], size: int, earlier: Hashes | None = None) -> Hashes:
    """Of each row; `earlier` is that of the columns before these."""
    hashes = np.zeros(size, np.uint64) if earlier is None else earlier.copy()
    for column in columns:
        hashes += column.astype(np.int64, copy=False).view(np.uint64) + np.uint64(1)
        for _ in range(2):
            hashes *= _ODD
            hashes ^= hashes >> np.uint64(32)
    return hashes


def groups_of(*columns: NDArray) -> tuple[Counts, Counts]:
    """A number for each combination of values, and a place where each combination is found."""
    numbers = _numbered_by_sorting(columns)
    if numbers is None:
        numbers = to_numpy(to_arrow(hashed(columns, len(columns[0]))).dictionary_encode().indices)
    places = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    places[numbers] = np.arange(len(numbers))
    return numbers, places


def _numbered_by_sorting(columns: Sequence[NDArray]) -> Counts | None:
    """In order of appearance. None if a hash table would fit the cache, or a row and its place do not fit 63 bits."""
    size = len(columns[0])
    if size < MAX_HASHED or any(column.dtype.kind != "i" for column in columns):
        return None
    lows, place_bits = [int(column.min()) for column in columns], size.bit_length()
    spans = [int(column.max()) - low + 1 for column, low in zip(columns, lows, strict=True)]
    if not MAX_HASHED <= math.prod(spans) < 2 ** (63 - place_bits):
        return None
    keys = np.zeros(size, np.int64)
    for column, low, span in zip(columns, lows, spans, strict=True):
        keys = keys * span + (column.astype(np.int64, copy=False) - low)
    keys = np.sort(keys << place_bits | np.arange(size))
    places, is_new = keys & (2**place_bits - 1), np.diff(keys >> place_bits, prepend=-1) > 0
    is_first, numbers = np.zeros(size, bool), np.empty(size, np.int64)
    is_first[places[is_new]] = True
    numbers[places] = (np.cumsum(is_first) - 1)[places[is_new]][np.cumsum(is_new) - 1]
    return numbers


def places_in(known: Hashes, hashes: Hashes) -> Counts:
    """Where each hash first stands among the known ones, or -1."""
    places = pc.index_in(to_arrow(hashes), value_set=to_arrow(known))
    return np.where(valid(places), to_numpy(places), -1)


def holders(groups: NDArray, people: Counts, size: int = 0) -> Counts:
    """How many people each group has."""
    pairs = np.sort(groups.astype(np.int64) << 32 | people)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32, minlength=size)


def one_each(groups: NDArray, people: Counts) -> Mask:
    """One unit of each person in each group, so that people vote and not their lines."""
    return np.bincount(groups_of(groups, people)[1], minlength=len(groups)) > 0


def commonest(groups: NDArray, values: NDArray, size: int) -> Counts:
    """The commonest value of each group, or NULL."""
    cells, places = groups_of(groups, values)
    places = places[np.lexsort((values[places], np.bincount(cells)))]
    found = np.full(size, NULL)
    found[groups[places]] = values[places]
    return found


def means(groups: Counts, values: NDArray, size: int, counted: Mask | None = None) -> Floats:
    """Of each group's counted values; 0 if it has none."""
    weights = np.ones(len(groups)) if counted is None else counted
    return np.bincount(groups, values * weights, size) / np.maximum(np.bincount(groups, weights, size), 1)


def rounded(values: NDArray) -> Counts:
    return np.rint(values).astype(np.int64)


@cache
def _edges(grain: float) -> Counts:
    return np.unique(np.append(0, np.ceil(2 ** (np.arange(62 * grain + 1) / grain)).astype(np.int64)))


def ranges(values: Counts, grain: float) -> tuple[Counts, Counts]:
    """The ends of each value's range, on a grid that cuts each doubling into `grain` parts."""
    edges = _edges(grain)
    places = np.minimum(np.searchsorted(edges, np.abs(values), side="right"), len(edges) - 1)
    near, far = edges[places - 1], edges[places] - 1
    low, high = np.where(values < 0, -far, near), np.where(values < 0, -near, far)
    return np.where(values == NULL, NULL, low), np.where(values == NULL, NULL, high)


def rough(values: Counts, grain: float = 2) -> Counts:
    """The low end of each value's range."""
    return ranges(values, grain)[0]


def places_within(groups: Counts) -> Counts:
    """0, 1, 2, ... along each run of equal values."""
    places = np.arange(len(groups))
    return places - np.maximum.accumulate(np.where(np.diff(groups, prepend=groups[:1] - 1) != 0, places, 0))


def pooled_tails(values: Counts, people: Counts, rare: int) -> Counts:
    """With none greater than a value that `rare` people reach, and none less. How far the others go shows nowhere."""

    def pooled(values: Counts) -> Counts:
        own = np.full(people.max() + 1, NULL)
        np.maximum.at(own, people, values)
        own = np.sort(own[own != NULL])
        reached = own[-rare:][:1]
        if len(np.unique(people[values == reached])) >= rare:
            return np.minimum(values, reached)
        # Where values crowd, the grid would cut off many. The cut is then the roundest number that few pass.
        cuts = np.append(rough(reached, FINE), reached >> _BITS << _BITS)
        many = _MAX_CUT_OFF * rare
        return np.minimum(values, cuts[np.argmax(cuts >= own[-many])] if len(own) >= many else cuts[0])

    if np.count_nonzero(np.bincount(people)) < rare:
        return np.full(len(values), NULL)
    return -pooled(-pooled(values))
