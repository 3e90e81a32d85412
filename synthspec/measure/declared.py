"""Statistics that a spec with no source states itself: an extracted spec, a spec of pins, or a generator's settings."""

import math
from fractions import Fraction

import numpy as np

from synthspec import models
from synthspec.core.bounds import Bounds
from synthspec.core.cache import Cache
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Floats, Itemsets
from synthspec.measure.statistics import RuleItemsets, Statistics
from synthspec.measure.table_rules import table_rules
from synthspec.measure.threshold import itemset_size_limit, written_threshold
from synthspec.source import Source
from synthspec.spec.schema import Spec

MAX_LENGTH = 1_000_000


def statistics(spec: Spec, source: Source, _: Cache, with_model: bool) -> Statistics:
    """`source` has the catalog and no rows."""
    size = spec.source.rows or spec.rows or (spec.is_sourceless and models.items_and_rows(spec)[1])
    if not size:
        raise SpecError("A spec with no source must say how many `rows` to generate.")
    supports = _supports(spec, source, size)
    threshold = None
    if spec.support != "auto":
        threshold = written_threshold(spec.support, size, spec.rows or size)
    elif supports:
        threshold = Fraction(int(supports.low.min()), size)
    supports = supports and supports.take(supports.low >= math.ceil((threshold or 0) * size))
    lengths = _lengths(spec.lengths) if spec.lengths else None
    return Statistics(
        codec=source.codec,
        rows=size,
        threshold=threshold,
        max_size=itemset_size_limit(spec, source),
        named=RuleItemsets.of(spec.constraints, source),
        supports=supports,
        ranged=supports.take(supports.low < supports.high) if supports else Bounds.none(),
        item_counts=np.array(list(spec.catalog.values()), float)
        if spec.catalog and isinstance(spec.catalog, dict)
        else None,
        lengths=lengths,
        has_empty_rows=None if lengths is None else bool(lengths[0]),
        table_rules=table_rules(spec, source),
        model=models.fit(source.rows, spec) if with_model and spec.is_sourceless else None,
    )


def _supports(spec: Spec, source: Source, size: int) -> Bounds | None:
    if (written := spec.source.itemsets) is None:
        return None
    low = np.array([one.support for one in written], np.int64)
    high = np.array([one.up_to or one.support for one in written], np.int64)
    if (high < low).any():
        raise SpecError("source.itemsets has an up_to that is under its support.")
    if spec.source.rows is None or high.max(initial=0) > size:
        raise SpecError("source.itemsets needs source.rows: the number of rows that its supports were counted in.")
    return Bounds(Itemsets.of(map(source.item, one.items) for one in written), low, high)


def _lengths(written: dict[int, int]) -> Floats:
    if not 0 <= min(written) <= max(written) <= MAX_LENGTH or not any(written.values()):
        raise SpecError(f"`lengths` needs lengths from 0 to {MAX_LENGTH:,}, and a frequency above 0 for one.")
    return np.bincount(list(written), list(written.values())).astype(float)
