"""The support threshold, in rows of the source and in rows of the output."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from synthspec import mining
from synthspec.backends.implied import implied_columns
from synthspec.constraints.distinctive import rare_rows
from synthspec.errors import SpecError
from synthspec.mining.thresholds import AUTO_ITEMSET_SIZE
from synthspec.progress import note
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.transactions import Counts, Transactions
from synthspec.wording import counted

LEAST_AUTO_THRESHOLD = 10
LEAST_SCALED_THRESHOLD = 5
TABLE_ITEMSET_SIZE = 3


class Threshold(NamedTuple):
    source: int
    output: int
    max_size: int | None
    """The largest itemsets that are constrained."""


def itemset_size_limit(spec: Spec, source: Source) -> int | None:
    return spec.max_itemset_size or (TABLE_ITEMSET_SIZE if source.is_table else None)


def choose_threshold(spec: Spec, source: Source, rows: int) -> Threshold:
    """The spec's threshold, raised where `rows` is so small that supports would be noise."""
    size, max_size = len(source.rows), itemset_size_limit(spec, source)
    if spec.max_itemset_size is None and (source.is_table or spec.support == "auto"):
        max_size = _short_of_whole_rows(source, max_size, spec.privacy.rare_items)
    least_share = Fraction(LEAST_SCALED_THRESHOLD, rows) if rows < size else Fraction(0)
    if spec.support == "auto":
        floor = max(LEAST_AUTO_THRESHOLD, spec.privacy.rare_items, math.ceil(least_share * size), spec.min_support or 0)
        if spec.max_itemset_size:
            count = mining.auto_threshold(source.rows, max_size, floor, rows % size != 0)
        else:
            count, max_size = mining.auto_size(source.rows, max_size, floor, rows % size != 0)
        share = Fraction(count, size)
        longest = f", for itemsets of up to {counted(max_size, 'item')}" if max_size else ""
        note(f"support: auto chose {count:,} source rows ({_percent(share)}){longest}." if share <= 1 else _TOO_FEW)
    else:
        share = spec.support.of(size) / size
        if share > 1:
            raise SpecError(f"support is {spec.support.written()} rows, but the source has only {size:,}.")
        if least_share and math.ceil(share * rows) < LEAST_SCALED_THRESHOLD:
            share = least_share
            note(
                f"At {rows:,} rows a support under {LEAST_SCALED_THRESHOLD} is noise, "
                f"so the threshold is {LEAST_SCALED_THRESHOLD} rows ({_percent(share)})."
            )
    threshold = Threshold(math.ceil(share * size), math.ceil(share * rows), max_size)
    if threshold.source < spec.privacy.rare_items:
        raise SpecError(
            f"support comes to {threshold.source} source rows, under privacy.rare_items ({spec.privacy.rare_items}), "
            "and exact supports that low give the source away. Raise support, or lower privacy.rare_items too."
        )
    return threshold


def _short_of_whole_rows(source: Source, max_size: int | None, rare: int) -> int | None:
    """A size limit under the number of things that vary, if some row is a rare one.

    The supports of whole rows fix the joint distribution, and with it the rare rows, which are the difference.
    """
    rows = source.rows
    dimensions = _dimensions(rows, max_size or AUTO_ITEMSET_SIZE)
    if dimensions is None or not rare_rows(rows, source.people, rare).any():
        return max_size
    return max(dimensions - 1, 1)


def _dimensions(rows: Transactions, most: int) -> int | None:
    """The columns and free items that vary, less those that another one fixes; None if they are more than `most`."""
    counts = rows.item_counts(len(rows.catalog))
    varies = (counts > 0) & (counts < len(rows)) & ~rows.catalog.hidden
    column = implied_columns(rows, rows.catalog)
    groups = np.where(column < 0, len(column) + np.arange(len(column)), column)
    kept: list[Counts] = []
    # Those with the most values come first, since only they can fix the others.
    numbers, sizes = np.unique(groups[varies], return_counts=True)
    for group in numbers[np.argsort(-sizes, kind="stable")]:
        values = rows.sum_over_items(np.cumsum(groups == group) * (groups == group))
        if not any(len(np.unique(other * (len(column) + 1) + values)) == len(np.unique(other)) for other in kept):
            kept.append(values)
        if len(kept) > most:
            return None
    return len(kept)


_TOO_FEW = "support: auto found too few rows for any itemset to be frequent."


def _percent(share: Fraction) -> str:
    return f"{float(share) * 100:.3g}%"
