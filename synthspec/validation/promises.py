"""The hard rules and the supports of a spec, checked against the tally by other code than that which enforces them.

The words go on the shareable page, so they give counts and never name an item.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from synthspec.core.itemsets import Catalog, Counts, Itemsets
from synthspec.core.messages import counted
from synthspec.problem.instance import Instance
from synthspec.problem.rules import Rules
from synthspec.spec.schema import Spec
from synthspec.validation.report import Miss, Promise
from synthspec.validation.tally import Questions, Tally, histogram

MISSES_LISTED = 20
_EMPTY = Itemsets.of([()])


def questions(instance: Instance, protected: Itemsets, sample: int) -> Questions:
    rules = instance.rules
    copies = [rules.suppressed, protected, rules.banded, _EMPTY]
    if rules.only_frequent or rules.infrequent_duplicates is not None:
        copies.append(rules.frequent)
    supports = [instance.itemsets, rules.forbidden, *([] if instance.border_cap is None else [instance.border])]
    return Questions(rules.rows, sample, supports, copies)


def _rule(key: str, claim: str, broken: int, noun: str = "row") -> Promise:
    finding = f"Broken by {counted(broken, noun)}." if broken else f"No {noun} breaks it."
    return Promise(key, "rule", claim, not broken, finding)


def hard_rules(spec: Spec, rules: Rules, tally: Tally, generated: bool) -> Iterator[Promise]:
    """A file that was not `generated` here is held only to the rules that the spec spells out."""
    written = spec.constraints
    rows = spec.rows or rules.rows
    if generated or spec.rows:
        found = f"It has {counted(tally.rows, 'row')}."
        yield Promise("rows", "rule", f"The data has exactly {counted(rows, 'row')}.", tally.rows == rows, found)
    if written.suppress:
        broken = int(tally.copies[rules.suppressed].sum())
        yield _rule("constraints.suppress", "No row is one of the suppressed transactions.", broken)
    if written.forbid:
        broken = int(tally.supports[rules.forbidden].sum())
        yield _rule("constraints.forbid", "No row contains a forbidden itemset.", broken, "occurrence")
    if (least := written.length.min) is not None:
        claim = f"Every row has at least {counted(least, 'item')}."
        yield _rule("constraints.length.min", claim, int(tally.lengths[:least].sum()))
    if (most := written.length.max) is not None:
        claim = f"Every row has at most {counted(most, 'item')}."
        yield _rule("constraints.length.max", claim, int(tally.lengths[most + 1 :].sum()))
    if rules.catalog.columns:
        yield _rule("source.columns", "Every row has exactly one value in each single-valued column.", tally.malformed)
    yield from _duplicate_rules(spec, rules, tally)
    if generated:
        yield from _implied_rules(spec, rules, tally)


def _duplicate_rules(spec: Spec, rules: Rules, tally: Tally) -> Iterator[Promise]:
    if (cap := rules.max_duplicates) is not None:
        broken = sum(times for copies, times in tally.repeats.items() if copies > cap)
        claim = f"No transaction occurs more than {counted(cap, 'time')}."
        yield _rule("constraints.max_duplicates", claim, broken, "transaction")
    if rules.frequent in tally.copies:
        infrequent = tally.repeats - histogram(np.concatenate([tally.copies[rules.frequent], tally.copies[_EMPTY]]))
        if (cap := rules.infrequent_duplicates) is not None:
            broken = sum(times for copies, times in infrequent.items() if copies > cap)
            claim = f"No infrequent transaction occurs more than {counted(cap, 'time')}."
            yield _rule("constraints.infrequent_duplicates", claim, broken, "transaction")
        if rules.only_frequent:
            broken = sum(copies * times for copies, times in infrequent.items())
            yield _rule("constraints.only_frequent", "Every row is a frequent itemset.", broken)
    if (band := spec.constraints.duplicates_within) is not None:
        claim = f"Each source transaction keeps its number of duplicates, within {band.written()}."
        yield _rule("constraints.duplicates_within", claim, _outside_bands(rules, tally), "transaction")


def _outside_bands(rules: Rules, tally: Tally) -> int:
    copies = tally.copies[rules.banded]
    return int(((copies < rules.band_low) | (copies > rules.band_high)).sum())


def _implied_rules(spec: Spec, rules: Rules, tally: Tally) -> Iterator[Promise]:
    empty = int(tally.lengths[0])
    if spec.constraints.duplicates_within is None and len(rules.banded):
        claim, found = (
            "Rows are empty only in the share that the source's are.",
            f"It has {counted(empty, 'empty row')}.",
        )
        yield Promise("source", "rule", claim, not _outside_bands(rules, tally), found)
    elif rules.min_length and spec.constraints.length.min is None and not rules.catalog.columns:
        yield _rule("source", "No row is empty.", empty)


def no_distinctive_row(copies: Counts) -> Promise:
    claim, broken = "No row reproduces a rare source row that chance cannot explain.", int(copies.sum())
    return Promise(
        "privacy", "privacy", claim, not broken, f"Broken by {counted(broken, 'row')}." if broken else "No row does."
    )


def rare_items_hidden(spec: Spec, named: int) -> Promise:
    """For a file from elsewhere, which names this many of them. Generated rows can hold only their stand-ins."""
    claim = f"No item that fewer than {spec.privacy.rare_items:,} people hold is named."
    found = f"The file names {counted(named, 'such item')}. Rename or drop them, or lower privacy.rare_items."
    return Promise("privacy.rare_items", "privacy", claim, not named, found if named else "None is.")


@dataclass(frozen=True, eq=False)
class Bounded:
    """Itemsets with bounds on their supports, recounted."""

    key: str
    claim: str
    promised: bool
    itemsets: Itemsets
    chosen: Counts
    """Which of `itemsets` these are."""
    low: Counts
    high: Counts
    supports: Counts

    @property
    def misses(self) -> Counts:
        return np.abs(self.supports - np.clip(self.supports, self.low, self.high))


def bounded_supports(spec: Spec, instance: Instance, tally: Tally) -> list[Bounded]:
    """The mined supports, the pins and σ′. A sampling backend promises only those that the spec itself sets."""
    solved, written = spec.is_exact, spec.constraints.model_fields_set
    tolerance = spec.constraints.tolerance
    within = f", within {tolerance.written()}" if tolerance.value else ""
    families = []
    for key, chosen, claim, promised in (
        (
            "constraints.tolerance" if "tolerance" in written else "support",
            np.flatnonzero(~instance.pinned),
            f"Every frequent itemset keeps its support{within}.",
            solved or "tolerance" in written,
        ),
        ("constraints.itemsets", np.flatnonzero(instance.pinned), "Every pinned itemset has its support.", True),
    ):
        counts = (instance.low[chosen], instance.high[chosen], tally.supports[instance.itemsets][chosen])
        families.append(Bounded(key, claim, promised, instance.itemsets, chosen, *counts))
    if (cap := instance.border_cap) is not None and (solved or "infrequent_support" in written):
        key, claim = (
            "constraints.infrequent_support",
            f"No infrequent itemset is in more than {counted(cap, 'row')}.",
        )
        # An item that the source lacks is infrequent in it, and so on its border.
        unknown = np.arange(len(instance.rules.catalog), len(tally.items))
        border = (
            Itemsets.concat([instance.border, Itemsets.of(zip(unknown.tolist()))]) if len(unknown) else instance.border
        )
        supports = np.concatenate([tally.supports[instance.border], tally.items[unknown]])
        low, high = np.zeros(len(border), np.int64), np.full(len(border), cap)
        families.append(Bounded(key, claim, True, border, np.arange(len(border)), low, high, supports))
    return [family for family in families if len(family.chosen)]


def support_promises(spec: Spec, families: list[Bounded], advice: str) -> Iterator[Promise]:
    """`advice` follows a miss, unless a gate decides or the backend only samples."""
    gated = spec.is_exact and spec.gates.has_accuracy_gate
    if gated:
        advice = "The accuracy gates under validate decide instead."
    elif not spec.is_exact:
        advice = f"A sample does not meet supports; backend=ifm ifm.start={spec.backend} makes this one exact."
    for family in families:
        if family.promised:
            misses, total = family.misses, counted(len(family.chosen), "itemset")
            missed = np.count_nonzero(misses)
            finding = f"Missed for {missed:,} of {total}, by {counted(int(misses.sum()), 'row')} in total. {advice}"
            finding = finding.strip() if missed else f"Met for {total}."
            yield Promise(family.key, "support", family.claim, not missed, finding, binding=not gated)


def worst_misses(families: list[Bounded], catalog: Catalog) -> tuple[Miss, ...]:
    """An itemset with an item that the source lacks is left out, since that name may be a rare one."""
    worst = []
    for family in families:
        misses = family.misses * family.promised
        missed = np.flatnonzero(misses)
        for number in missed[np.argsort(-misses[missed], kind="stable")[:MISSES_LISTED]]:
            itemset = family.itemsets[family.chosen[number]]
            if itemset.max(initial=0) < len(catalog):
                counts = (int(side[number]) for side in (family.low, family.high, family.supports))
                worst.append((int(misses[number]), Miss(catalog.label(itemset), *counts)))
    return tuple(miss for _, miss in sorted(worst, key=lambda entry: -entry[0])[:MISSES_LISTED])
