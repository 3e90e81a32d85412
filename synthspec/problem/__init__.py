"""From the statistics and the spec's constraints to the IFM_G instance that the output must meet."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from synthspec import mining
from synthspec.core.bounds import Bounds
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Itemsets
from synthspec.core.messages import counted, note
from synthspec.measure.statistics import Statistics
from synthspec.problem import scaling
from synthspec.problem.associations import Associations, as_pins
from synthspec.problem.included import refuse_broken
from synthspec.problem.instance import Instance
from synthspec.problem.release import Relaxation, contradicted, relaxations
from synthspec.problem.rules import Rules
from synthspec.spec.schema import Spec


def build(spec: Spec, statistics: Statistics) -> Instance:
    rows, written, named = spec.rows or statistics.rows, spec.constraints, statistics.named
    scale = Fraction(rows, statistics.rows)
    threshold = None if statistics.threshold is None else math.ceil(statistics.threshold * rows)
    pins, cap = scaling.pins(spec, statistics, rows), scaling.border_cap(spec, rows, threshold)

    supports = scaling.scaled(statistics.supports or Bounds.none(), scale, written.tolerance)
    supports = replace(supports, low=np.maximum(supports.low, threshold or 0), high=np.minimum(supports.high, rows))
    if statistics.supports is not None and _is_condensed(statistics):
        # The supports that are not listed follow only if both sides of each implication come out the same.
        supports = scaling.rounded(supports, statistics.supports.low, scale, _implications(statistics).sides)
    associations = Associations.of(written.rules, named.antecedents, named.consequents)
    # A pin takes the place of a mined support. A rule leaves it be, if it can.
    is_replaced, own_pins = pins.itemsets.find(supports.itemsets) >= 0, len(pins)
    pins = Bounds.concat([pins, as_pins(associations, pins, statistics, rows)])
    released = contradicted(supports, pins, named.forbidden, named.included, rows)
    if released.any():
        note(f"Released {counted(int(released.sum()), 'mined support')} that the spec's constraints contradict.")
    kept = supports.take(~released & ~is_replaced)
    soft = statistics.soft_targets.take(pins.itemsets.find(statistics.soft_targets.itemsets) < 0)

    frequent, border = _closure_and_border(spec, statistics, pins.itemsets.take(pins.low > 0), cap)
    if statistics.supports is not None and cap is not None and (pins.low <= cap).any():
        # A pin that fits under σ′ gives no reason to lift the cap from its subsets.
        _, border = _closure_and_border(spec, statistics, pins.itemsets.take(pins.low > cap), cap)
    rules, steps = _hard_rules(spec, statistics, rows, frequent), tuple[Relaxation, ...]()
    if len(named.included):
        refuse_broken(named.included, replace(rules, catalog=statistics.codec.catalog))
    if statistics.supports is not None and spec.is_exact:
        is_auto = written.infrequent_support == "auto"
        steps = relaxations(supports, released, pins, named.forbidden_in_source, len(named.included), is_auto)
    return Instance(
        rules=rules,
        itemsets=Itemsets.concat([kept.itemsets, pins.itemsets]),
        low=np.concatenate([kept.low, pins.low]),
        high=np.concatenate([kept.high, pins.high]),
        pinned=np.repeat([False, True], [len(kept), len(pins)]),
        border=border,
        border_cap=cap,
        threshold=threshold,
        released=supports.itemsets.take(released),
        ranged=scaling.scaled(statistics.ranged, scale),
        soft_targets=soft.itemsets,
        soft_supports=np.rint((soft.low + soft.high) / 2 * float(scale)).astype(np.int64),
        associations=associations,
        rule_pins=len(pins) - own_pins,
        included=named.included,
        relaxations=steps,
        common_pairs=statistics.common_pairs,
    )


def _implications(statistics: Statistics) -> mining.Implications:
    supports = statistics.supports or Bounds.none()
    # A range equals no other support, wherever it begins.
    is_range = statistics.ranged.itemsets.find(supports.itemsets) >= 0
    counts = np.where(is_range, -1 - np.arange(len(supports)), supports.low)
    return mining.Implications.of(supports.itemsets, counts, statistics.rows)


def _is_condensed(statistics: Statistics) -> bool:
    """Supports that a spec declares do not say so, but they show it: they imply a frequent itemset that they lack."""
    if statistics.border is not None or not len((implications := _implications(statistics)).longer):
        return statistics.condensed
    _, border = mining.closure_and_border(implications.itemsets, len(statistics.catalog), statistics.max_size)
    return bool(implications.make_frequent(border).any())


def _closure_and_border(
    spec: Spec, statistics: Statistics, pins: Itemsets, cap: int | None
) -> tuple[Itemsets, Itemsets]:
    """The itemsets inside a frequent or pinned one, and their border."""
    frequent = (statistics.supports or Bounds.none()).itemsets
    if statistics.border is not None and (frequent.find(pins) >= 0).all():
        return frequent, statistics.border
    members, written = Itemsets.concat([frequent, pins]), spec.constraints
    if (
        statistics.border is None
        and cap is None
        and written.infrequent_duplicates is None
        and not written.only_frequent
    ):
        return members, Itemsets.of()  # Nothing would read them, and a long pin has very many subsets.
    closure, border = mining.closure_and_border(members, len(statistics.catalog), statistics.max_size)
    border = border.take(~_implications(statistics).make_frequent(border)) if statistics.border is None else border
    return Itemsets.concat([closure, pins.take(closure.find(pins) < 0)]), border


def _hard_rules(spec: Spec, statistics: Statistics, rows: int, frequent: Itemsets) -> Rules:
    written = spec.constraints
    rules = Rules(
        rows=rows,
        catalog=statistics.catalog,
        min_length=_min_length(spec, statistics.has_empty_rows),
        max_length=written.length.max or Rules.max_length,
        forbidden=statistics.named.forbidden,
        suppressed=statistics.named.suppressed,
        protected=statistics.protected,
        max_duplicates=written.max_duplicates.at_most(rows) if written.max_duplicates else None,
        infrequent_duplicates=written.infrequent_duplicates.at_most(rows) if written.infrequent_duplicates else None,
        only_frequent=written.only_frequent,
        frequent=frequent,
    )
    bands = scaling.scaled(statistics.duplicates, Fraction(rows, statistics.rows), written.duplicates_within)
    if written.duplicates_within is None:
        # The user did not ask for the band on empty rows, so it gives way to the rules that they did ask for.
        allowed = rules.duplicates.of(bands.itemsets)[1] * (rules.min_length == 0)
        bands = replace(bands, low=np.minimum(bands.low, allowed))
    bands = bands.take((rules.suppressed.find(bands.itemsets) < 0) & ~rules.holds_forbidden(bands.itemsets))
    rules = replace(rules, banded=bands.itemsets, band_low=bands.low, band_high=bands.high)
    _refuse_contradictions(rules)
    return rules


def _min_length(spec: Spec, has_empty_rows: bool | None) -> int:
    written = spec.constraints.length.min
    if has_empty_rows is None:
        has_empty_rows = written == 0 or bool(not spec.is_exact and spec.sampler and spec.sampler.draws_empty_rows)
    return max(written or 0, 0 if has_empty_rows else 1)


def _refuse_contradictions(rules: Rules) -> None:
    columns, free = rules.catalog.columns, int((rules.catalog.column < 0).sum())
    if max(rules.min_length, columns) > min(rules.max_length, columns + free):
        raise SpecError(f"constraints.length cannot hold: a row has from {columns} to {columns + free:,} items.")
    if not rules.band_low.any():
        return
    needed = rules.band_low > 0
    if (needed & rules.wrong_length(rules.banded)).any():
        raise SpecError("constraints.duplicates_within asks for source rows that constraints.length rules out.")
    if (rules.duplicates.low > rules.duplicates.high).any():
        caps = ("max_duplicates", "infrequent_duplicates", "only_frequent")
        named = " or ".join(cap for cap in caps if getattr(rules, cap) is not None and getattr(rules, cap) is not False)
        raise SpecError(f"constraints.duplicates_within asks for more copies of a source row than {named} allows.")
