"""From counts in the source, and from the spec's counts and shares, to whole rows of the output."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from synthspec.core.bounds import Bounds
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Mask
from synthspec.measure.statistics import Statistics
from synthspec.spec.constraints import Pin
from synthspec.spec.schema import Spec
from synthspec.spec.values import Quantity


def scaled(bounds: Bounds, scale: Fraction, slack: Quantity | None = None) -> Bounds:
    """The whole numbers within `slack` of the scaled bounds; always their floor and their ceiling."""

    def widened(counts: Counts, sign: int) -> Counts:
        values, places = np.unique(counts, return_inverse=True)
        ends = []
        for exact in (value * scale for value in values.tolist()):
            margin = 0 if slack is None else slack.value * exact if slack.is_share else slack.value
            ends.append(sign * max(math.ceil(sign * exact), math.floor(sign * exact + margin)))
        return np.array(ends, np.int64)[places]

    return replace(bounds, low=np.maximum(widened(bounds.low, -1), 0), high=widened(bounds.high, 1))


def rounded(bounds: Bounds, counts: Counts, scale: Fraction, chosen: Mask) -> Bounds:
    """The bounds, with the chosen ones narrowed to the whole number in them that is nearest the scaled count."""
    nearest = np.clip(np.rint(counts * float(scale)).astype(np.int64), bounds.low, bounds.high)
    return replace(bounds, low=np.where(chosen, nearest, bounds.low), high=np.where(chosen, nearest, bounds.high))


def pins(spec: Spec, statistics: Statistics, rows: int) -> Bounds:
    catalog, itemsets, size = statistics.catalog, statistics.named.pins, _written_for(spec, rows)
    low, high = np.array([_pin_range(pin, size) for pin in spec.constraints.itemsets], np.int64).reshape(-1, 2).T
    for number in np.flatnonzero(low > np.minimum(high, size)).tolist():
        label = catalog.label(itemsets[number])
        raise SpecError(f"constraints.itemsets: no support from 0 to {size:,} rows fits the pin on {label}.")
    for number in np.flatnonzero((itemsets.sum_over_items(catalog.hidden) > 0) & (low > 0)).tolist():
        raise SpecError(
            f"constraints.itemsets: pin {number + 1} asks for an item that privacy.rare_items hides. "
            "Drop the pin, or lower privacy.rare_items."
        )
    written = Bounds(itemsets, low.copy(), np.minimum(high, size))
    if size == rows:
        return written
    bounds = scaled(written, Fraction(rows, size))
    # A pin with a `min` asks that the itemset appear, at any size.
    bounds = replace(bounds, low=np.maximum(bounds.low, (low > 0) & (low < high)))
    if spec.support == "auto" or statistics.threshold is None:
        return bounds
    # A frequent pin stays frequent, unless the threshold had to be raised past it.
    is_frequent, threshold = written.low >= spec.support.at_least(size), statistics.threshold
    bounds = replace(bounds, low=np.maximum(bounds.low, is_frequent * math.ceil(threshold * rows)))
    return bounds.take(~is_frequent | (written.high >= math.ceil(threshold * size)))


def border_cap(spec: Spec, rows: int, threshold: int | None) -> int | None:
    """σ′."""
    written, size = spec.constraints.infrequent_support, _written_for(spec, rows)
    if written is None:
        return None
    if written == "auto" or (
        spec.support != "auto" and size != rows and written.at_most(size) + 1 == spec.support.at_least(size)
    ):
        # A private model's supports are fractions, and one that is just under the threshold may have to round up.
        return threshold if threshold is None or spec.privacy.is_differential else threshold - 1
    return written.at_most(rows) if size == rows else math.ceil(written.of(size) * rows / size)


def _written_for(spec: Spec, rows: int) -> int:
    """The size that pins and σ′ count rows of: `source.rows` where they stand in for the source's supports."""
    return spec.source.rows or rows if spec.source.itemsets is None else rows


def _pin_range(pin: Pin, rows: int) -> tuple[int, int]:
    if pin.support is not None:
        exact = pin.support.of(rows)
        return math.floor(exact), math.ceil(exact)
    return pin.min.at_least(rows) if pin.min else 0, pin.max.at_most(rows) if pin.max else rows
