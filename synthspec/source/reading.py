"""The steps that reading any file takes: opening it, and choosing its records."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError, nearest
from synthspec.core.itemsets import Counts, Mask
from synthspec.source.arrays import clean, factorize, spread, texts, to_numpy
from synthspec.source.detect.header import framed
from synthspec.source.detect.records import Named, Records
from synthspec.source.formats import open_container
from synthspec.source.formats.frame import Frame
from synthspec.source.limits import COUNTED_CELLS, COUNTED_ROWS
from synthspec.spec.source import SourceOptions


@contextmanager
def blaming(origin: Any) -> Iterator[None]:
    """Start each message with the file that it is about."""
    name = os.fspath(origin) if isinstance(origin, str | os.PathLike) else "the data"
    try:
        yield
    except SpecError as failure:
        failure.args = (f"{name}: {failure}",)
        raise
    except (pa.ArrowException, OSError, UnicodeError) as failure:
        raise SpecError(f"{name}: it cannot be read: {str(failure)[:200]}") from None


def open_frame(origin: Any, options: SourceOptions, baskets_in_doubt: bool = False) -> Frame:
    container = open_container(origin, options)
    return container if isinstance(container, Frame) else framed(container, options, baskets_in_doubt)


def without(named: Named, ignored: Sequence[str]) -> Named:
    if not ignored:
        return named
    unwanted = set(map(clean, ignored))
    return named._replace(rows=named.rows.keep_items(np.array([name not in unwanted for name in named.names], bool)))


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


def kept_records(records: Records, excluded: Sequence[str], strict: bool = True) -> Mask:
    if not excluded or (records.ids is None and not strict):
        return np.ones(records.size, bool)
    try:
        return ~find_ids(records.ids, excluded, strict)
    except SpecError as failure:
        raise SpecError(f"source.exclude: {failure}") from None


def repeated(records: Records, kept: Mask) -> Counts:
    """The number of each kept record, once for each of its duplicates."""
    if records.counts is None:
        return np.flatnonzero(kept)
    content = records.content
    lengths = content.rows.lengths if isinstance(content, Named) else content.num_columns
    if records.counts.sum() > COUNTED_ROWS or (records.counts * lengths).sum() > COUNTED_CELLS:
        raise SpecError(
            f"with its counts it is past the limit of {COUNTED_ROWS:,} rows or {COUNTED_CELLS:,} items in all. "
            "Divide the counts by one number, and set `rows` to the size that you want."
        )
    return np.repeat(np.arange(records.size), records.counts * kept)
