"""The hard rules, supports and gates of a spec, checked by other code than that which enforces them.

The words go on the shareable page, so they give counts and never name an item.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from synthspec.core.bounds import Bounds
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Catalog, Counts, Items, Itemsets, Mask
from synthspec.core.messages import counted
from synthspec.models.draws import rank_among_equals
from synthspec.problem.instance import Instance
from synthspec.problem.rules import Rules
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.validation.copying import CopyTest
from synthspec.validation.counts import CountRequest, Recount, histogram
from synthspec.validation.fidelity import BOUND
from synthspec.validation.figures import DEFINITIONS
from synthspec.validation.report import Figure, Promise, Report, Violation

MAX_VIOLATIONS_LISTED = 20
PINS, RULES, BORDER = "constraints.itemsets", "constraints.rules", "constraints.infrequent_support"
_EMPTY = Itemsets.of([()])
_NOTHING = "There was nothing to measure it on, so the gate shows nothing. Remove it, or lower support."
_HISTORIES = "Customers' histories are copied or nearly copied no more than unseen customers would explain."
_WITH_PINS = ("frequency_accuracy", "supports_missed")


def count_request(
    instance: Instance, protected: Itemsets, included: Itemsets, sample: int, learned: Itemsets
) -> CountRequest:
    rules = instance.rules
    copies = [rules.suppressed, protected, included, rules.banded, _EMPTY]
    if rules.only_frequent or rules.infrequent_duplicates is not None:
        copies.append(rules.frequent)
    supports = [instance.itemsets, rules.forbidden, *([] if instance.border_cap is None else [instance.border])]
    supports += [learned] if len(learned) else []
    supports += instance.associations.sides if instance.associations.rules else ()
    return CountRequest(rules.rows, sample, supports, copies)


def rule_promise(key: str, claim: str, broken: int, noun: str = "row") -> Promise:
    finding = f"Broken by {counted(broken, noun)}." if broken else f"No {noun} breaks it."
    return Promise(key, "rule", claim, not broken, finding)


def hard_rules(spec: Spec, rules: Rules, recount: Recount, generated: bool, unit: str = "row") -> Iterator[Promise]:
    """A file that was not `generated` here is held only to the rules that the spec spells out."""
    written = spec.constraints
    rows = spec.rows or rules.rows
    if generated or spec.rows:
        found = f"It has {counted(recount.rows, unit)}."
        yield Promise("rows", "rule", f"The data has exactly {counted(rows, unit)}.", recount.rows == rows, found)
    if written.suppress:
        broken = int(recount.copies[rules.suppressed].sum())
        yield rule_promise("constraints.suppress", "No row is one of the suppressed transactions.", broken)
    if written.forbid:
        broken = int(recount.supports[rules.forbidden].sum())
        yield rule_promise("constraints.forbid", "No row contains a forbidden itemset.", broken, "occurrence")
    if (shortest := written.length.min) is not None:
        claim = f"Every row has at least {counted(shortest, 'item')}."
        yield rule_promise("constraints.length.min", claim, int(recount.lengths[:shortest].sum()))
    if (longest := written.length.max) is not None:
        claim = f"Every row has at most {counted(longest, 'item')}."
        yield rule_promise("constraints.length.max", claim, int(recount.lengths[longest + 1 :].sum()))
    if rules.catalog.columns:
        claim = "Every row has exactly one value in each single-valued column."
        yield rule_promise("source.columns", claim, recount.malformed)
    yield from _duplicate_rules(spec, rules, recount)
    if generated:
        yield from _implied_rules(spec, rules, recount)


def _capped(key: str, which: str, repeats: Counter[int], cap: int) -> Promise:
    broken = sum(times for copies, times in repeats.items() if copies > cap)
    return rule_promise(key, f"No {which} occurs more than {counted(cap, 'time')}.", broken, "transaction")


def _duplicate_rules(spec: Spec, rules: Rules, recount: Recount) -> Iterator[Promise]:
    if (cap := rules.max_duplicates) is not None:
        yield _capped("constraints.max_duplicates", "transaction", recount.repeats, cap)
    if rules.frequent in recount.copies:
        infrequent = recount.repeats - histogram(np.append(recount.copies[rules.frequent], recount.copies[_EMPTY]))
        if (cap := rules.infrequent_duplicates) is not None:
            yield _capped("constraints.infrequent_duplicates", "infrequent transaction", infrequent, cap)
        if rules.only_frequent:
            broken = sum(copies * times for copies, times in infrequent.items())
            yield rule_promise("constraints.only_frequent", "Every row is a frequent itemset.", broken)
    if (band := spec.constraints.duplicates_within) is not None:
        claim = f"Each source transaction keeps its number of duplicates, within {band.written()}."
        yield rule_promise("constraints.duplicates_within", claim, _outside_bands(rules, recount), "transaction")


def _outside_bands(rules: Rules, recount: Recount) -> int:
    copies = recount.copies[rules.banded]
    return int(((copies < rules.band_low) | (copies > rules.band_high)).sum())


def _implied_rules(spec: Spec, rules: Rules, recount: Recount) -> Iterator[Promise]:
    empty = int(recount.lengths[0])
    if spec.constraints.duplicates_within is None and len(rules.banded):
        claim = "Rows are empty only in the share that the source's are."
        found = f"It has {counted(empty, 'empty row')}."
        yield Promise("source", "rule", claim, not _outside_bands(rules, recount), found)
    elif rules.min_length and spec.constraints.length.min is None and not rules.catalog.columns:
        yield rule_promise("source", "No row is empty.", empty)


def included_rows(included: Itemsets, recount: Recount) -> Promise:
    missing = int((recount.copies[included] <= rank_among_equals(included.hashes)).sum())
    finding = f"It lacks {missing:,} of them." if missing else "It has them all."
    claim = f"The data has the {counted(len(included), 'row')} that the spec includes."
    return Promise("constraints.include", "rule", claim, not missing, finding)


def whole_orders(mixed: int) -> Promise:
    return rule_promise("source.layout", "No order has more than one time or more than one customer.", mixed, "order")


def alike_columns(unlike: Figure) -> Promise:
    claim = "Each column has the source's distribution, but for chance and for what is hidden."
    advice = "Under source.columns, give such a column another level or drop it; or set validate.max_unlike_columns."
    finding = f"Broken by {counted(int(unlike.value), 'column')}. {unlike.note} {advice}"
    return Promise("source.columns", "rule", claim, not unlike.value, finding if unlike.value else "Each one has.")


def no_distinctive_row(copies: Counts) -> Promise:
    claim, broken = "No row reproduces a rare source row that chance cannot explain.", int(copies.sum())
    found = f"Broken by {counted(broken, 'row')}." if broken else "No row does."
    return Promise("privacy", "privacy", claim, not broken, found)


def rare_items_hidden(spec: Spec, named: int) -> Promise:
    """For a file from elsewhere, which names this many of them. Generated rows can hold only their stand-ins."""
    claim = f"No item that fewer than {spec.privacy.rare_items:,} people hold is named."
    found = f"The file names {counted(named, 'such item')}. Rename or drop them, or lower privacy.rare_items."
    return Promise("privacy.rare_items", "privacy", claim, not named, found if named else "None is.")


@dataclass(frozen=True, eq=False)
class RecountedSupports:
    """Itemsets with bounds on their supports, recounted."""

    key: str
    claim: str
    promised: bool
    bounds: Bounds
    supports: Counts

    @property
    def violations(self) -> Counts:
        return self.bounds.violations(self.supports)

    def take(self, chosen: Mask) -> "RecountedSupports":
        return replace(self, bounds=self.bounds.take(chosen), supports=self.supports[chosen])


def bounded_supports(
    spec: Spec, instance: Instance, recount: Recount, new_items: Items
) -> tuple[list[RecountedSupports], Itemsets]:
    """The mined supports, the pins, the association rules and σ′; and what gave way to the spec's constraints.

    A sampling backend promises only the supports that the spec itself sets.
    """
    solved, written = spec.is_exact, spec.constraints.model_fields_set
    tolerance = spec.constraints.tolerance
    within = f", within {tolerance.written()}" if tolerance.value else ""
    if len(instance.ranged):
        within += f", but for {len(instance.ranged):,} that keep a range, since exact ones would give a rare row away"
    supports, mined = recount.supports[instance.itemsets], np.flatnonzero(~instance.pinned)
    pins = np.flatnonzero(instance.pinned[: len(instance.pinned) - instance.rule_pins])
    families = [
        RecountedSupports(
            "constraints.tolerance" if "tolerance" in written else "support",
            f"Every frequent itemset keeps its support{within}.",
            solved or "tolerance" in written,
            instance.bounds.take(mined),
            supports[mined],
        ),
        RecountedSupports(
            PINS, "Every pinned itemset has its support.", True, instance.bounds.take(pins), supports[pins]
        ),
        *([_association_rules(instance, recount)] if instance.associations.rules else []),
    ]
    if (cap := instance.border_cap) is not None and (solved or "infrequent_support" in written):
        claim = f"No infrequent itemset is in more than {counted(cap, 'row')}."
        # An item that the source lacks is infrequent in it, and so on its border.
        unknown = np.setdiff1d(np.arange(len(instance.rules.catalog), len(recount.items)), new_items)
        border = Itemsets.concat([instance.border, Itemsets.of(zip(unknown.tolist()))])
        supports = np.concatenate([recount.supports[instance.border], recount.items[unknown]])
        bounds = Bounds(border, np.zeros(len(border), np.int64), np.full(len(border), cap))
        families.append(RecountedSupports(BORDER, claim, True, bounds, supports))
    gave_way = [_gave_way(family, instance) for family in families]
    released = [family.bounds.itemsets.take(chosen) for family, chosen in zip(families, gave_way, strict=True)]
    families = [family.take(~chosen) for family, chosen in zip(families, gave_way, strict=True)]
    return [family for family in families if len(family.bounds)], Itemsets.concat([instance.released, *released])


def _association_rules(instance: Instance, recount: Recount) -> RecountedSupports:
    """The bounds follow from the recounted sides. With no row to apply to, a rule has only a `max` met."""
    associations = instance.associations
    antecedents, consequents, both = (recount.supports[side] for side in associations.sides)
    wanted = [
        rule.supports(antecedent, consequent, recount.rows) if antecedent else (bool(rule.limits[0]), 1)
        for rule, antecedent, consequent in zip(
            associations.rules, antecedents.tolist(), consequents.tolist(), strict=True
        )
    ]
    claim = "Every association rule of the spec has its confidence or lift."
    return RecountedSupports(RULES, claim, True, Bounds(associations.both, *np.array(wanted, np.int64).T), both)


def _gave_way(family: RecountedSupports, instance: Instance) -> Mask:
    """The supports that are off their bounds, by no more than the widest relaxation allows."""
    violations, itemsets = family.violations, family.bounds.itemsets
    widest, catalog = instance.relaxations[-1] if instance.relaxations else None, instance.rules.catalog
    if not widest or family.key in (PINS, RULES) or (family.key == BORDER and not widest.lifts_cap):
        return np.zeros(len(itemsets), bool)
    allowed = widest.frees(itemsets, catalog) | (violations <= widest.slack)
    return (violations > 0) & allowed & ~itemsets.holds_past(len(catalog))


def support_promises(spec: Spec, families: list[RecountedSupports], advice: str) -> Iterator[Promise]:
    """`advice` follows a violation, unless a gate decides or the backend only samples."""
    gated = spec.is_exact and spec.gates.has_accuracy_gate
    if gated:
        advice = "The accuracy gates under validate decide instead."
    elif not spec.is_exact:
        advice = f"A sample does not meet supports; backend=ifm ifm.start={spec.backend} makes this one exact."
    for family in families:
        if family.promised:
            violations, total = (
                family.violations,
                counted(len(family.bounds), "rule" if family.key == RULES else "itemset"),
            )
            violated, rows = np.count_nonzero(violations), counted(int(violations.sum()), "row")
            finding = f"Missed for {violated:,} of {total}, by {rows} in total. {advice}"
            finding = finding.strip() if violated else f"Met for {total}."
            yield Promise(family.key, "support", family.claim, not violated, finding, binding=not gated)


def worst_violations(families: list[RecountedSupports], catalog: Catalog) -> tuple[Violation, ...]:
    """An itemset with an item that the source lacks is left out, since that name may be a rare one."""
    worst = []
    for family in families:
        violations = family.violations * family.promised
        violated = np.flatnonzero(violations)
        for number in violated[np.argsort(-violations[violated], kind="stable")[:MAX_VIOLATIONS_LISTED]]:
            itemset = family.bounds.itemsets[number]
            if itemset.max(initial=0) < len(catalog):
                counts = (int(side[number]) for side in (family.bounds.low, family.bounds.high, family.supports))
                worst.append((int(violations[number]), Violation(catalog.label(itemset), *counts)))
    return tuple(one for _, one in sorted(worst, key=lambda entry: -entry[0])[:MAX_VIOLATIONS_LISTED])


# The gates of the spec's `validate` section.


def refuse_unmeasurable(spec: Spec, source: Source) -> None:
    """A gate that could not be measured would look as if it had passed. This can be called before any row is made."""
    for key in spec.gates.limits():
        name = key[4:]
        if not len(source.rows) and not (name in _WITH_PINS and (spec.constraints.itemsets or spec.source.itemsets)):
            need = "a source to compare with"
        elif DEFINITIONS[name].needs_holdout and not source.holdout:
            need = "source.holdout, such as 20%"
        elif DEFINITIONS[name].needs_orders and source.lines is None:
            need = "source.layout: orders"
        elif name == "detection_auc" and not spec.gates.detection:
            need = "validate.detection to be true"
        elif name.startswith("column_accuracy") and source.rows.catalog.columns < int(name[-1]):
            need = f"a table with at least {counted(int(name[-1]), 'single-valued column')}"
        else:
            continue
        raise SpecError(f"validate.{key} needs {need}. Provide that, or remove the gate.")


def figure_gates(spec: Spec, report: Report) -> Iterator[Promise]:
    for key, limit in spec.gates.limits().items():
        if (figure := report.figures.get(key[4:])) is None:
            yield Promise(f"validate.{key}", "gate", f"The limit is {limit}.", False, _NOTHING)
            continue
        is_floor = figure.better == "higher"
        within = figure.value >= limit - 1e-12 if is_floor else figure.value <= limit + 1e-12
        # A value just past the limit must not round to it.
        show = figure.show if within or figure.show(limit) != figure.show(figure.value) else str
        claim = f"{figure.label}: at {'least' if is_floor else 'most'} {show(limit)}."
        finding = f"It is {show(figure.value)}. {figure.note}".strip()
        kind: Literal["privacy", "gate"] = "privacy" if figure in report.on_disclosure else "gate"
        # The bound is on the hopeful side, so it cannot show that the gate holds.
        yield Promise(f"validate.{key}", kind, claim, within and figure.note != BOUND, finding)


def privacy_gate(spec: Spec, key: str, test: CopyTest) -> Promise:
    """`key` is `copies` or `near_copies`. A gate that is off is still reported, but cannot fail the run."""
    exact = key == "copies"
    claim = f"Unique source rows are {'' if exact else 'nearly '}copied no more than unseen real rows would explain."
    long = f" of {test.shortest} or more items" if test.shortest else ""
    close = "exactly" if exact else f"in {test.closeness:.0%} of their items"
    said = (
        f"The {counted(test.rows, 'output row')} compared reproduce {counted(test.hits, 'isolated source row')}"
        f"{long} {close}; "
        f"unseen real rows would match about {test.expected:,.0f}, and the limit is {int(test.limit):,}."
    )
    if not test.hits:
        said = "No isolated source row is matched."
    return _copy_gate(spec, key, claim, test, said)


def history_gate(spec: Spec, test: CopyTest) -> Promise:
    long = f" with {test.shortest} or more purchases" if test.shortest else ""
    close = "exactly" if test.closeness == 1 else f"in {test.closeness:.0%} of their purchases"
    said = (
        f"The {counted(test.rows, 'customer')} compared reproduce {counted(test.hits, 'isolated real customer')}"
        f"{long} {close}; unseen customers would match about {test.expected:,.0f}, "
        f"and the limit is {int(test.limit):,}."
    )
    return _copy_gate(
        spec, "histories", _HISTORIES, test, said if test.hits else "No isolated real customer is matched."
    )


def histories_unread(spec: Spec) -> Promise:
    finding = (
        "The file lacks the source's person column, so no history was compared. Give that column the source's name, "
        "or if the file names no customers, set validate.histories to false."
    )
    return Promise("validate.histories", "privacy", _HISTORIES, False, finding, binding=spec.gates.histories)


def _copy_gate(spec: Spec, key: str, claim: str, test: CopyTest, said: str) -> Promise:
    if spec.constraints.duplicates_within is not None:
        off = " The gate is off, because constraints.duplicates_within asks for source rows."
    else:
        off = "" if getattr(spec.gates, key) else " The spec turns the gate off."
    advice = "" if test.passed or off else " Do not share the data; a higher support or a smoother model copies less."
    return Promise(f"validate.{key}", "privacy", claim, test.passed, said + off + advice, binding=not off)
