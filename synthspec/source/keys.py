"""The keys of records: grouping a long file's rows by them, and looking records up."""

import string
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError, nearest
from synthspec.core.itemsets import Counts, Items, Mask
from synthspec.source.arrays import Column, clean, factorize, is_text, spread, texts, to_arrow, to_numpy

# How many strings of digits are shorter than each length; adding that keeps 007 apart from 7.
_SHORTER = np.array([10**length // 9 for length in range(19)])


def baskets_by_key(keys: Sequence[Column]) -> Items:
    """Each row's basket, numbered from 0 in key order, not row order; -1 where a part of its key is missing."""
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
    # Most files keep a basket's rows together, and then only the first of each run need be ranked.
    first = np.ones(len(key), bool)
    if is_text(key.type) and not key.null_count:
        first[1:] = to_numpy(pc.not_equal(key[1:], key[:-1]), bool)
    in_runs = first.mean() < 0.7
    heads = key.filter(to_arrow(first)) if in_runs else key
    numbers = _serial_numbers(heads)
    ranks = _text_ranks(heads) if numbers is None else _dense(numbers)
    return ranks[np.cumsum(first, dtype=np.int32) - 1] if in_runs else ranks


def _text_ranks(key: Column) -> Items:
    codes, words = factorize(key)
    by_size = pa.table([pc.binary_length(words), words], ["length", "word"])
    order = to_numpy(pc.sort_indices(by_size, [("length", "ascending"), ("word", "ascending")]))
    ranks = np.full(len(words) + 1, -1, np.int32)
    ranks[order] = np.arange(len(words))
    return ranks[codes]


def _serial_numbers(key: Column) -> Counts | None:
    """For keys such as 17, 0017 or ORD-17, numbers in the same order: those need neither hashing nor sorting."""
    if pa.types.is_signed_integer(key.type) and not key.null_count and (numbers := to_numpy(key)).min() >= 0:
        return numbers
    if key.null_count or key.type != pa.string():
        return None
    stem = key[0].as_py().rstrip(string.digits)
    if stem and not pc.all(pc.starts_with(key, stem)).as_py():
        return None
    digits = pc.binary_replace_slice(key, 0, len(stem.encode()), "") if stem else key
    lengths = to_numpy(pc.binary_length(digits), np.int32)
    if lengths.max() >= len(_SHORTER) or not pc.all(pc.ascii_is_decimal(digits)).as_py():
        return None
    return to_numpy(digits) + _SHORTER[lengths]


def _dense(numbers: Counts) -> Items:
    """The rank of each number among the distinct ones."""
    if not len(numbers) or np.ptp(numbers) > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1].astype(np.int32)
    numbers = numbers - numbers.min()
    present = np.zeros(int(numbers.max()) + 1, bool)
    present[numbers] = True
    return (np.cumsum(present, dtype=np.int32) - 1)[numbers]


def find_ids(ids: pa.Table | None, wanted: Sequence[str], strict: bool = True) -> Mask:
    """The records with these ids. The parts of a key of several columns are joined by |."""
    if ids is None:
        raise SpecError("transactions are named by id, but the source has no ids. Name their column in source.id.")
    parts = (spread(words, codes) for codes, words in map(factorize, ids.columns))
    joined = pc.binary_join_element_wise(*parts, texts(["|"])[0], null_handling="replace")
    cleaned = texts(map(clean, wanted))
    unknown = cleaned.filter(pc.invert(pc.is_in(cleaned, joined))).to_pylist()
    if unknown and strict:
        form = f" An id here is written {'|'.join(ids.column_names)}." if ids.num_columns > 1 else ""
        raise SpecError(
            f"no record has the id {unknown[0]!r}.{nearest(unknown[0], joined[:100_000].to_pylist())}{form}"
        )
    return to_numpy(pc.is_in(joined, cleaned), bool)
