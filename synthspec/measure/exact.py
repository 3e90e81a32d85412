"""Statistics that are counted in the source's rows, with no noise."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fractions import Fraction

import numpy as np

from synthspec import mining, models
from synthspec.core.bounds import Bounds
from synthspec.core.cache import Cache, cached
from synthspec.core.errors import SpecError
from synthspec.core.hashes import ascending_set
from synthspec.core.itemsets import Counts, Floats, Hashes, Itemsets
from synthspec.core.messages import counted, note
from synthspec.measure.differencing import NearlyDerivable, nearly_derivable, with_ranges
from synthspec.measure.distinctive import distinctive, training_rows
from synthspec.measure.pairs import common_pairs
from synthspec.measure.statistics import RuleItemsets, Statistics
from synthspec.measure.table_rules import table_rules
from synthspec.measure.threshold import choose_threshold, may_condense
from synthspec.models.model import Model
from synthspec.models.pairs import CommonPairs
from synthspec.source import Source
from synthspec.spec.schema import Spec

MIN_SOFT_SUPPORT = 10
MAX_SOFT_TARGETS = 200_000


def statistics(spec: Spec, source: Source, cache: Cache, with_model: bool) -> Statistics:
    rows, rare = source.rows, spec.privacy.rare_items
    if source.people is not None and (people := len(np.unique(source.people))) < rare:
        raise SpecError(
            f"source.person finds only {people} in {source.person!r}, and privacy.rare_items asks for {rare} people "
            "behind whatever is shown. Lower it, or if that column names no person, set source.person: false."
        )
    named = RuleItemsets.of(spec.constraints, source)
    with ThreadPoolExecutor(1) as pool:
        # On a large source the two take about as long.
        split = pool.submit(_kept_and_protected, spec, source, cache)
        threshold, max_size = choose_threshold(spec, source, spec.rows or len(rows))
        mined = mine(spec, source, threshold, max_size, cache)
        kept, protected = split.result()
    derivable = _nearly_derivable(spec, source, mined)
    supports = with_ranges(Bounds.exactly(mined.frequent, mined.supports), rows, derivable, mined.threshold)
    soft = with_ranges(_soft_targets(source, mined, rare, _denominators(spec, named)), rows, derivable, 1)
    if len(ranged := supports.take(supports.low < supports.high)):
        note(
            f"{len(ranged):,} of the {len(supports):,} supports are kept within "
            f"{counted(int((ranged.high - ranged.low).max()), 'row')}, since exact ones would give a rare row away."
        )
    distinct, duplicates = kept.distinct()
    allowed = named.forbidden.take(named.forbidden.lengths == 1).item_counts(len(rows.catalog)) == 0
    return Statistics(
        codec=source.codec,
        rows=len(rows),
        threshold=threshold,
        max_size=max_size,
        named=named,
        supports=supports,
        ranged=ranged,
        border=mined.border,
        condensed=mined.condensed,
        by_disjunctions=mined.by_disjunctions,
        soft_targets=soft,
        common_pairs=_common_pairs(spec, source, cache) if with_model and spec.is_exact else CommonPairs(),
        item_counts=rows.item_counts(len(rows.catalog)).astype(float),
        lengths=pooled_lengths(rows.lengths if allowed.all() else rows.sum_over_items(allowed), source.people, rare),
        has_empty_rows=bool((rows.lengths == 0).any()),
        duplicates=Bounds.exactly(Itemsets(distinct.starts, distinct.items), duplicates),
        protected=protected,
        table_rules=table_rules(spec, source),
        model=_model(spec, source, cache) if with_model else None,
    )


def _kept_and_protected(spec: Spec, source: Source, cache: Cache) -> tuple[Itemsets, Hashes]:
    """The rows that cross the wall whole, and the hashes of those that the output must not hold."""
    rows = source.rows
    if spec.constraints.duplicates_within is not None:
        return rows, rows.hashes[:0]
    banned = cached(cache, "distinctive", source, lambda: distinctive(rows, source.people, spec.privacy.rare_items))
    return rows.take(rows.lengths == 0), ascending_set(rows.hashes[banned])


def mine(spec: Spec, source: Source, threshold: Fraction, max_size: int | None, cache: Cache) -> mining.Mined:
    """The itemsets that this share of the rows holds, and enough people."""
    rows, count = source.rows, math.ceil(threshold * len(source.rows))
    is_rounded = bool((spec.rows or 0) % len(rows) or spec.constraints.tolerance.value)
    rare, settings = spec.privacy.rare_items, (count, max_size, may_condense(spec), is_rounded)

    def found() -> mining.Mined:
        return mining.among_enough_people(mining.mine(rows, *settings), rows, source.people, rare)

    return cached(cache, "mined", (source, *settings), found)


def _nearly_derivable(spec: Spec, source: Source, mined: mining.Mined) -> list[NearlyDerivable]:
    """A threshold that the spec sets asks for exact supports. So does a condensed list, which rests on equalities."""
    wants_rows = spec.constraints.duplicates_within is not None
    if spec.support != "auto" or not source.is_table or mined.condensed or wants_rows:
        return []
    return nearly_derivable(source.rows, source.people, spec.privacy.rare_items, mined.frequent, mined.supports)


def pooled_lengths(lengths: Counts, people: Counts | None, rare: int) -> Floats:
    """The histogram, with each length that fewer than `rare` people have pooled with its neighbours at their mean."""
    # From the longest down, since those rows stand out the most.
    order = np.argsort(-lengths, kind="stable")
    lengths, ends = lengths[order], [0]
    for end in [*np.flatnonzero(np.diff(lengths)) + 1, len(lengths)]:
        group = order[ends[-1] : end]
        if len(group if people is None else np.unique(people[group])) >= rare:
            ends.append(end)
    groups = np.split(lengths, ends[1:-1])
    return np.bincount([round(group.mean()) for group in groups], list(map(len, groups))).astype(float)


def _denominators(spec: Spec, named: RuleItemsets) -> Itemsets:
    """The itemsets that the spec's confidences and lifts divide by."""
    has_lift = np.array([rule.lift is not None for rule in spec.constraints.rules], bool)
    return Itemsets.concat([named.antecedents, named.consequents.take(has_lift)]).distinct()[0]


def _soft_targets(source: Source, mined: mining.Mined, rare: int, further: Itemsets) -> Bounds:
    least = max(MIN_SOFT_SUPPORT, rare)
    if source.is_table:
        found = _common_cells(source, least, min(mined.max_size or 3, 3))
        found = found.take(found.low < mined.threshold)
    else:
        found = Bounds.exactly(mined.border, mined.border_supports)
        found = found.take((found.low >= least) & (found.itemsets.lengths == 2))
    if len(further):
        further = further.take(Itemsets.concat([mined.frequent, found.itemsets]).find(further) < 0)
        found = Bounds.concat([found, Bounds.exactly(further, mining.supports(source.rows, further))])
        found = found.take(found.low >= least)
    return found.take(~mining.held_by_few(source.rows, source.people, found.itemsets, found.low, rare))


def _common_pairs(spec: Spec, source: Source, cache: Cache) -> CommonPairs:
    return cached(cache, "pairs", source, lambda: common_pairs(source.rows, source.people, spec.privacy.rare_items))


def _common_cells(source: Source, least: int, size: int) -> Bounds:
    """The cells of a table's marginals of up to `size` columns, as far down towards `least` rows as is cheap."""
    while True:
        with suppress(mining.Explosion):
            cells = mining.mine(source.rows, least, size)
            if len(cells.frequent) <= MAX_SOFT_TARGETS:
                return Bounds.exactly(cells.frequent, cells.supports)
        least *= 3


def _model(spec: Spec, source: Source, cache: Cache) -> Model | None:
    if spec.sampler is None:
        return None
    options = getattr(spec, spec.sampler.name, None)
    settings = (options.model_dump_json(), spec.seed, spec.device) if options else ()
    key = (source, spec.sampler, settings, spec.model.model_dump_json())
    rows, people, rare = source.rows, source.people, spec.privacy.rare_items
    return cached(cache, "model", key, lambda: models.fit(rows, spec, people, training_rows(rows, people, rare)))
