"""All that a report says, recounted from the written rows.

`counts` counts, and `promises` judges. `fidelity` measures how close the rows are to the source; `copying`, `risk`
and `personal` what they disclose. `orders` sums up order lines for `order_figures`, `order_columns` and `histories`.
`figures` defines each number, `plots` holds what is drawn, and
`disclosure_control` decides what of it may be shown. `validate`, here, puts the `report` together.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from synthspec.core.hashes import locate
from synthspec.core.itemsets import Catalog, Counts, Itemsets, Transactions
from synthspec.measure.table_rules import TableRules
from synthspec.mining import Mined
from synthspec.models.model import Trace
from synthspec.problem.instance import Instance
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.validation import (
    copying,
    fidelity,
    histories,
    order_columns,
    order_figures,
    orders,
    personal,
    plots,
    promises,
    risk,
    table_rules,
)
from synthspec.validation.counts import MIN_SAMPLE, Baseline, CountRequest, Recount, count_rows, padded
from synthspec.validation.disclosure_control import DisclosureControl
from synthspec.validation.figures import FIDELITY, RISK, in_order, ratio
from synthspec.validation.promises import RecountedSupports, worst_violations
from synthspec.validation.report import (
    Boundedness,
    Figure,
    MiningFacts,
    OwnerNotes,
    Plots,
    Promise,
    Report,
    SourceFacts,
    Status,
    Suppressed,
)

__all__ = ["Report", "validate"]


def validate(
    spec: Spec,
    source: Source,
    mined: Mined | None,
    instance: Instance,
    parts: Sequence[Transactions],
    trace: Trace | None,
    *,
    generated: bool = True,
    tables: Iterable[pa.Table] | None = None,
    learned: TableRules | None = None,
) -> Report:
    """The report on these rows. `parts` may load lazily: one is held at a time, and a sample of them all.

    `generated` is false for rows that come from a file, which may be another tool's. `tables` are the same rows as
    written, in which the values of personal columns are looked for and the `learned` rules are checked.
    """
    promises.refuse_unmeasurable(spec, source)
    trace, learned = trace or Trace(), learned or TableRules()
    # A fixed seed, so that the same rows always get the same verdict.
    rng = np.random.default_rng(0)
    baseline = Baseline.of(source.rows, mined, source.people) if mined else None
    protected, _ = source.rows.take(locate(instance.rules.protected, source.rows.hashes) >= 0).distinct()
    included, sample = (
        source.included.numbered(source.written_vocabulary.catalog.names),
        max(MIN_SAMPLE, len(source.rows)),
    )
    request = promises.count_request(instance, protected, included, sample, learned.exclusions)
    recount = count_rows(parts, baseline.with_comparisons(request) if baseline else request, rng)
    if baseline:
        figures, privacy, charts, overrides_source = _against_source(spec, source, baseline, instance, recount, rng)
    else:
        figures, charts = fidelity.figures_on_pins(instance, recount), plots.against_spec(instance, recount)
        privacy, overrides_source = [], False

    lines, on_columns = None, []
    if source.orders and tables is not None:
        # A part that was generated holds whole people. The blocks of a file do not.
        tables = tables if generated else [pa.concat_tables(tables)]
        lines = orders.recount(source, tables, request.sample / recount.rows, rng)
    if mined and lines and (real := orders.in_source(source)):
        if found := histories.copies(real, lines.sample, mined):
            privacy.append(promises.history_gate(spec, found[0]))
            figures.append(found[1])
        elif lines.may_hide_people:
            privacy.append(promises.histories_unread(spec))
        held = None if source.holdout_lines is None else orders.recount(source, [source.holdout_lines], 1, rng)
        unseen, min_people = held.sample if held else None, spec.privacy.rare_items
        measured, drawn = order_figures.compare(real, lines.sample, unseen, min_people, overrides_source)
        unlike = order_columns.compare(source, lines.lines, min_people)
        figures, charts = [*figures, *measured, unlike], replace(charts, orders=drawn)
        # A sampler or a constraint may change the baskets, and with them any column.
        if generated and spec.is_exact and not spec.has_constraints and spec.gates.max_unlike_columns is None:
            on_columns.append(promises.alike_columns(unlike))

    bounded, released = promises.bounded_supports(spec, instance, recount, included.items)
    violation = sum(int(family.violations.sum()) for family in bounded)
    rules = list(promises.hard_rules(spec, instance.rules, recount, generated, source.unit))
    if len(included):
        rules.append(promises.included_rows(included, recount))
    if generated:
        rules += table_rules.on_pairs(learned, instance.rules, source, recount)
    if tables is not None:
        rules += table_rules.on_values(learned, instance.rules, source, tables, generated)
    if generated and len(protected):
        rules.append(promises.no_distinctive_row(recount.copies[protected]))
    if generated and lines:
        rules.append(promises.whole_orders(lines.mixed))
    status = _status(spec, trace, violation == 0 and all(rule.met for rule in rules if rule.binding))
    supports = promises.support_promises(spec, bounded, _ADVICE.get(status, "") if generated else "")
    if source.personal and tables is not None:
        rules.append(personal.promise(personal.disclosed(source, tables)))
    report = Report(
        status=status,
        violation=violation,
        digest=recount.digest,
        backend=spec.backend if generated else "file",
        seed=spec.seed,
        rows=recount.rows,
        promises=(*supports, *rules, *on_columns, *privacy),
        source=_source_facts(source, spec.privacy.rare_items),
        mining=_mining_facts(mined, instance, len(released)),
        fidelity=in_order(FIDELITY, figures),
        risk=in_order(RISK, figures),
        plots=plots.with_trace(charts, trace),
        stand_in_share=_hidden_share(recount.items, recount.sample.catalog),
        overrides_source=overrides_source,
        unit=source.unit,
        lower_bound=trace.lower_bound,
        owner=_owner_notes(spec, source, released, bounded, trace.conflict if status == "infeasible" else ()),
    )
    return replace(report, promises=(*report.promises, *promises.figure_gates(spec, report)))


_ADVICE: dict[Status, str] = {
    "approximate": "Raise ifm.effort or support, allow constraints.tolerance, or set an accuracy gate under validate.",
    "infeasible": "No dataset can meet the whole spec: loosen a constraint, or set an accuracy gate under validate.",
}


def _status(spec: Spec, trace: Trace, all_met: bool) -> Status:
    if not spec.is_exact:
        return "sampled"
    if all_met:
        return "exact"
    return "infeasible" if trace.infeasible else "approximate"


def _against_source(
    spec: Spec, source: Source, baseline: Baseline, instance: Instance, recount: Recount, rng: np.random.Generator
) -> tuple[list[Figure], list[Promise], Plots, bool]:
    # The gates draw first, so that what else is measured cannot change their verdict.
    real = risk.source_as_seen(baseline)
    made = risk.recount_as_seen(baseline, real, recount, rng)
    exact = copying.copies(real, made, rng)
    near, near_copies = copying.near_copies(real, made, rng)
    privacy = [promises.privacy_gate(spec, "copies", exact), promises.privacy_gate(spec, "near_copies", near)]

    output = fidelity.frequent_in(recount, baseline, instance.threshold or 1)
    holdout = _mined_holdout(spec, source.holdout, baseline, rng) if source.holdout else None
    unseen = holdout.recount if holdout else None
    held = unseen and risk.recount_as_seen(baseline, real, unseen, rng)
    control = DisclosureControl.of(instance, baseline, spec.privacy.rare_items)
    rule_accuracy, rules = fidelity.associations(baseline, output, holdout, control, rng)
    figures = [
        rule_accuracy,
        *fidelity.itemset_figures(baseline, output, holdout, instance.ranged, rng),
        *fidelity.column_accuracies(baseline, recount, unseen, rng),
        near_copies,
        risk.unique_rows_copied(real, made, held),
        *risk.long_rows_matched(real, made, held, rng),
        risk.uniques_reappearing(baseline, recount, unseen, spec.gates.unique_size, control.min_people, rng),
        *(risk.attacks(real.rows, held.sample, made, spec.gates.detection, rng) if held else ()),
    ]
    table = source.vocabulary.schema if source.is_table else None
    charts = replace(plots.against_source(baseline, recount, unseen, control, table), rules=rules)
    return figures, privacy, charts, bool(len(control.overridden))


def _mined_holdout(spec: Spec, rows: Transactions, source: Baseline, rng: np.random.Generator) -> fidelity.MinedRecount:
    recount = count_rows([rows], source.with_comparisons(CountRequest(len(rows), sample=len(rows))), rng)
    threshold, size = source.mined.threshold, len(source.rows)
    # The share as written, unless the threshold had to be raised above it.
    written = threshold if spec.support == "auto" else spec.support.of(size)
    scaled = (written if math.ceil(written) == threshold else threshold) * len(rows) / size
    return fidelity.frequent_in(recount, source, math.ceil(scaled))


# What a report states about the source, the mining and the spec, as opposed to the rows.


def _source_facts(source: Source, min_people: int) -> SourceFacts:
    rows, hidden = source.rows, source.rows.catalog.hidden
    return SourceFacts(
        rows=len(rows),
        items=len(rows.catalog),
        holdout_rows=len(source.holdout or ()),
        is_table=source.is_table,
        hidden_items=int(hidden.sum()),
        hidden_share=_hidden_share(rows.item_counts(len(hidden)), rows.catalog),
        repeated_items=int(source.repeated_items),
        person=source.person,
        people=len(rows) if source.people is None else len(np.unique(source.people)),
        min_people=min_people,
        columns=source.columns,
    )


def _hidden_share(items: Counts, catalog: Catalog) -> float:
    return ratio(int(padded(items, len(catalog))[catalog.hidden].sum()), int(items.sum()), empty=0)


def _mining_facts(mined: Mined | None, instance: Instance, released: int) -> MiningFacts | None:
    """Without a source, the pins stand in for mined itemsets if the spec sets a threshold, as an extracted one does."""
    if instance.threshold is None:
        return None
    frequent, border = (mined.frequent, mined.border) if mined else (instance.rules.frequent, instance.border)
    return MiningFacts(
        threshold=int(mined.threshold if mined else instance.threshold),
        output_threshold=int(instance.threshold),
        frequent=len(frequent),
        border=len(border),
        max_itemset_size=mined.max_size if mined else None,
        released=released,
        boundedness=Boundedness.of(len(instance.rules.catalog), len(np.unique(frequent.items)), len(border)),
    )


def _owner_notes(
    spec: Spec, source: Source, released: Itemsets, bounded: list[RecountedSupports], conflict: tuple[str, ...]
) -> OwnerNotes:
    catalog = source.rows.catalog
    return OwnerNotes(
        misses=worst_violations(bounded, catalog),
        released=tuple(map(catalog.label, released.tolist())),
        suppressed=tuple(_suppressed(entry, source) for entry in spec.constraints.suppress),
        conflict=conflict,
        source_digest=source.digest if len(source.rows) else None,
    )


def _suppressed(entry: str | tuple[str, ...], source: Source) -> Suppressed:
    """Items go under their catalog names, so that a rare one is not named even here."""
    rows = source.transactions([entry]) if isinstance(entry, str) else Itemsets.of([map(source.item, entry)])
    label = entry if isinstance(entry, str) else source.rows.catalog.label(rows[0])
    return Suppressed(label, int(np.isin(source.rows.hashes, rows.hashes).sum()))
