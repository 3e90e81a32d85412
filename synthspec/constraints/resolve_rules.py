"""Turn the spec's hard rules into `Rules`, and refuse those that plainly cannot hold together."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from synthspec.constraints.distinctive import distinctive
from synthspec.constraints.rules import Rules
from synthspec.errors import SpecError
from synthspec.mining import Mined
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.spec.values import Quantity
from synthspec.transactions import Counts, Itemsets, Transactions

CHANCE_SUPPORT = 0.1
EXACTLY = Quantity.parse(0)


def itemsets_named(named: Iterable[Iterable[str]], source: Source) -> Itemsets:
    return Itemsets.of(map(source.item, names) for names in named)


def scaled_range(counts: Counts, scale: Fraction, slack: Quantity) -> tuple[Counts, Counts]:
    """The whole numbers within `slack` of each scaled count; always its floor and its ceiling."""
    values, places = np.unique(counts, return_inverse=True)
    ranges = []
    for value in values.tolist():
        exact = value * scale
        margin = slack.value * exact if slack.is_share else slack.value
        ranges.append((min(exact // 1, -((margin - exact) // 1)), max(-(-exact // 1), (exact + margin) // 1)))
    low, high = np.array(ranges, np.int64).reshape(-1, 2).T
    return np.maximum(low, 0)[places], high[places]


def resolve_rules(spec: Spec, source: Source, mined: Mined | None, rows: int, frequent: Itemsets) -> Rules:
    written = spec.constraints
    suppressed = [
        source.transactions([entry]) if isinstance(entry, str) else itemsets_named([entry], source)
        for entry in written.suppress
    ]
    rules = Rules(
        rows=rows,
        catalog=source.rows.catalog,
        min_length=_min_length(spec, source),
        max_length=written.length.max or Rules.max_length,
        forbidden=itemsets_named(written.forbid, source),
        suppressed=Itemsets.concat([Itemsets.of(), *suppressed]),
        max_duplicates=_cap(written.max_duplicates, rows),
        infrequent_duplicates=_cap(written.infrequent_duplicates, rows),
        only_frequent=written.only_frequent,
        frequent=frequent,
    )
    if mined:
        if written.duplicates_within is None:
            banned = distinctive(source.rows, source.people, spec.privacy.rare_items)
            rules = replace(rules, protected=source.rows.take(banned).distinct()[0])
        rules = _with_bands(rules, source.rows, written.duplicates_within)
    _refuse_contradictions(rules)
    return rules


def _cap(written: Quantity | None, rows: int) -> int | None:
    return None if written is None else written.at_most(rows)


def _min_length(spec: Spec, source: Source) -> int:
    written = spec.constraints.length.min
    if len(source.rows):
        return max(written or 0, 0 if (source.rows.lengths == 0).any() else 1)
    if written is not None:
        return written
    draws_empty_rows = spec.backend == "uniform" or bool(source.length_weights is not None and source.length_weights[0])
    return 0 if draws_empty_rows else 1


def _with_bands(rules: Rules, source: Transactions, within: Quantity | None) -> Rules:
    """Bands on every source transaction if the spec asks for them, and otherwise on the empty one alone."""
    banded, duplicates = (source if within else source.take(source.lengths == 0)).distinct()
    low, high = scaled_range(duplicates, Fraction(rules.rows, len(source)), within or EXACTLY)
    if not within:
        # The user did not ask for this band, so it gives way to the rules that they did ask for.
        low = np.minimum(low, rules.duplicates.of(banded)[1]) * (rules.min_length == 0)
    kept = (rules.suppressed.find(banded) < 0) & ~rules.holds_forbidden(banded)
    return replace(rules, banded=banded.take(kept), band_low=low[kept], band_high=high[kept])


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
