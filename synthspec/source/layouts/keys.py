"""Grouping a long file's rows into baskets. Baskets go in key order, so the order of the rows counts for nothing."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.source.arrays import Column, factorize, is_text, to_arrow, to_numpy
from synthspec.transactions import Counts, Items


def baskets_by_key(keys: Sequence[Column]) -> Items:
    """Each row's basket, numbered from 0; -1 where a part of its key is missing."""
    baskets = _ranks(keys[0])
    for key in keys[1:]:
        ranks = _ranks(key)
        keyed = (baskets >= 0) & (ranks >= 0)
        baskets[keyed] = _dense(baskets[keyed].astype(np.int64) * (int(ranks.max(initial=0)) + 1) + ranks[keyed])
        baskets[~keyed] = -1
    return baskets


def _ranks(key: Column) -> Items:
    """Shorter keys first, and then in text order; for whole numbers that is their own order."""
    if not len(key):
        return np.zeros(0, np.int32)
    if _are_numbers(key):
        return _dense(to_numpy(key.cast(pa.int64())))
    # Most files keep a basket's rows together, and hashing is the slow step, so only the first of each run is hashed.
    first = np.ones(len(key), bool)
    if is_text(key.type) and not key.null_count:
        first[1:] = to_numpy(pc.not_equal(key[1:], key[:-1]), bool)
    in_runs = first.mean() < 0.7
    codes, words = factorize(key.filter(to_arrow(first)) if in_runs else key)
    by_size = pa.table([pc.binary_length(words), words], ["length", "word"])
    order = to_numpy(pc.sort_indices(by_size, [("length", "ascending"), ("word", "ascending")]))
    ranks = np.full(len(words) + 1, -1, np.int32)
    ranks[order] = np.arange(len(words))
    return ranks[codes][np.cumsum(first, dtype=np.int32) - 1] if in_runs else ranks[codes]


def _are_numbers(key: Column) -> bool:
    """Whether every key is a whole number, written in the one way that it can be."""
    if key.null_count or key.type != pa.string() or not pc.all(pc.ascii_is_decimal(key)).as_py():
        return False
    padded = key.filter(pc.starts_with(key, "0"))
    return pc.max(pc.binary_length(key)).as_py() < 19 and (pc.max(pc.binary_length(padded)).as_py() or 1) == 1


def _dense(numbers: Counts) -> Items:
    """The rank of each number among the distinct ones."""
    if not len(numbers) or np.ptp(numbers) > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1].astype(np.int32)
    numbers = numbers - numbers.min()
    present = np.zeros(int(numbers.max()) + 1, bool)
    present[numbers] = True
    return (np.cumsum(present, dtype=np.int32) - 1)[numbers]
