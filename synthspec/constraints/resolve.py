"""Turn the spec's support constraints into bounds on the output."""

import math
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from synthspec import mining
from synthspec.constraints.instance import Instance
from synthspec.constraints.resolve_rules import itemsets_named, resolve_rules, scaled_range
from synthspec.constraints.threshold import itemset_size_limit
from synthspec.errors import SpecError
from synthspec.progress import note
from synthspec.source import Source
from synthspec.spec.schema import Pin, Spec
from synthspec.transactions import Counts, Itemsets, Mask
from synthspec.wording import counted

COMMON_SUPPORT = 10
MOST_PREFERRED = 200_000


class Bounds(NamedTuple):
    itemsets: Itemsets
    low: Counts
    high: Counts

    def take(self, chosen: Mask) -> "Bounds":
        return Bounds(self.itemsets.take(chosen), self.low[chosen], self.high[chosen])


def resolve(spec: Spec, source: Source, mined: mining.Mined | None, rows: int, threshold: int | None) -> Instance:
    """The instance for `rows` rows, in which `threshold` rows make an itemset frequent."""
    pins = _pins(spec, source, rows)
    supports = _mined_bounds(spec, source, mined, rows, threshold or 0)
    released = _contradicted(supports, pins, itemsets_named(spec.constraints.forbid, source), len(source.rows.catalog))
    if released.any():
        note(f"Released {counted(int(released.sum()), 'mined support')} that a pin or forbid contradicts.")
    kept = supports.take(~released & (pins.itemsets.find(supports.itemsets) < 0))

    cap = _border_cap(spec, rows, threshold)
    frequent, border = _family(spec, source, mined, pins.itemsets.take(pins.low > 0))
    if mined and cap is not None and (pins.low <= cap).any():
        # A pin that fits under σ′ gives no reason to lift the cap from its subsets.
        _, border = _family(spec, source, mined, pins.itemsets.take(pins.low > cap))
    preferred, preferred_supports = _preferred(spec, source, mined, rows, pins.itemsets)
    return Instance(
        rules=resolve_rules(spec, source, mined, rows, frequent),
        itemsets=Itemsets.concat([kept.itemsets, pins.itemsets]),
        low=np.concatenate([kept.low, pins.low]),
        high=np.concatenate([kept.high, pins.high]),
        pinned=np.repeat([False, True], [len(kept.low), len(pins.low)]),
        border=border,
        border_cap=cap,
        threshold=threshold,
        released=supports.itemsets.take(released),
        preferred=preferred,
        preferred_supports=preferred_supports,
    )


def _mined_bounds(spec: Spec, source: Source, mined: mining.Mined | None, rows: int, threshold: int) -> Bounds:
    if mined is None:
        return Bounds(Itemsets.of(), np.zeros(0, np.int64), np.zeros(0, np.int64))
    low, high = scaled_range(mined.supports, Fraction(rows, len(source.rows)), spec.constraints.tolerance)
    return Bounds(mined.frequent, np.maximum(low, threshold), np.minimum(high, rows))


def _pins(spec: Spec, source: Source, rows: int) -> Bounds:
    catalog, pins = source.rows.catalog, spec.constraints.itemsets
    itemsets = itemsets_named([pin.items for pin in pins], source)
    low, high = np.array([_pin_range(pin, rows) for pin in pins], np.int64).reshape(-1, 2).T
    for number in np.flatnonzero(low > np.minimum(high, rows)).tolist():
        label = catalog.label(itemsets[number])
        raise SpecError(f"constraints.itemsets: no support from 0 to {rows:,} rows fits the pin on {label}.")
    if len(source.rows):
        for number in np.flatnonzero((itemsets.sum_over_items(catalog.hidden) > 0) & (low > 0)).tolist():
            raise SpecError(
                f"constraints.itemsets: pin {number + 1} asks for an item that privacy.rare_items hides. "
                "Drop the pin, or lower privacy.rare_items."
            )
    return Bounds(itemsets, low.copy(), np.minimum(high, rows))


def _pin_range(pin: Pin, rows: int) -> tuple[int, int]:
    if pin.support is not None:
        exact = pin.support.of(rows)
        return math.floor(exact), math.ceil(exact)
    return pin.min.at_least(rows) if pin.min else 0, pin.max.at_most(rows) if pin.max else rows


def _contradicted(supports: Bounds, pins: Bounds, forbidden: Itemsets, items: int) -> Mask:
    """Supports too high for a subset's pin or ban, or too low for a superset's pin."""
    contradicted = np.zeros(len(supports.itemsets), bool)
    if not len(contradicted):
        return contradicted
    limits = [*zip(pins.itemsets.tolist(), pins.low, pins.high, strict=True), *((s, 0, 0) for s in forbidden.tolist())]
    for itemset, low, high in limits:
        shared = supports.itemsets.sum_over_items(np.isin(np.arange(items), itemset))
        supersets = shared == len(itemset)
        # If one superset goes they all do: those left would crowd the few rows, and hint at what the pin hides.
        contradicted |= supersets & (supports.low[supersets] > high).any()
        contradicted |= (shared == supports.itemsets.lengths) & (supports.high < low)
    return contradicted


def _border_cap(spec: Spec, rows: int, threshold: int | None) -> int | None:
    written = spec.constraints.infrequent_support
    if written == "auto":
        return None if threshold is None else threshold - 1
    return None if written is None else written.at_most(rows)


def _family(spec: Spec, source: Source, mined: mining.Mined | None, pins: Itemsets) -> tuple[Itemsets, Itemsets]:
    """The itemsets inside a mined or pinned one, and their border."""
    if mined and (mined.frequent.find(pins) >= 0).all():
        return mined.frequent, mined.border
    members = Itemsets.concat([mined.frequent, pins]) if mined else pins
    rules = spec.constraints
    unbounded = rules.infrequent_support is None or (rules.infrequent_support == "auto" and spec.support == "auto")
    if not mined and unbounded and rules.infrequent_duplicates is None and not rules.only_frequent:
        return members, Itemsets.of()  # Nothing would read them, and a long pin has very many subsets.
    max_size = mined.max_size if mined else itemset_size_limit(spec, source)
    closure, border = mining.closure_and_border(members, len(source.rows.catalog), max_size)
    return Itemsets.concat([closure, pins.take(closure.find(pins) < 0)]), border


def _preferred(
    spec: Spec, source: Source, mined: mining.Mined | None, rows: int, pins: Itemsets
) -> tuple[Itemsets, Counts]:
    if mined is None:
        return Itemsets.of(), np.zeros(0, np.int64)
    least = max(COMMON_SUPPORT, spec.privacy.rare_items)
    if source.is_table:
        itemsets, supports = _common_cells(source, least, min(mined.max_size or 3, 3))
        common = supports < mined.threshold
    else:
        itemsets, supports = mined.border, mined.border_supports
        common = (supports >= least) & (itemsets.lengths == 2)
    itemsets, supports = itemsets.take(common), supports[common]
    few = mining.held_by_few(source.rows, source.people, itemsets, supports, spec.privacy.rare_items)
    free = (pins.find(itemsets) < 0) & ~few
    return itemsets.take(free), np.rint(supports[free] * (rows / len(source.rows))).astype(np.int64)


def _common_cells(source: Source, least: int, size: int) -> tuple[Itemsets, Counts]:
    """The cells of a table's marginals of up to `size` columns, as far down towards `least` rows as is cheap."""
    while True:
        with suppress(mining.Explosion):
            cells = mining.mine(source.rows, least, size)
            if len(cells.frequent) <= MOST_PREFERRED:
                return cells.frequent, cells.supports
        least *= 3
