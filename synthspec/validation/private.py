"""The report on a differentially private run: what may be shared, and then the owner's comparison with the source."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synthspec import mining
from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Itemsets, Transactions
from synthspec.core.messages import explain, note
from synthspec.measure import Statistics
from synthspec.source import Source
from synthspec.source.codecs.table.columns import MISSING
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.source.private import PrivateRecords
from synthspec.source.records import Named
from synthspec.spec.release import Release
from synthspec.spec.schema import Spec
from synthspec.validation import fidelity, promises
from synthspec.validation.counts import MIN_SAMPLE, Baseline, CountRequest, count_rows
from synthspec.validation.figures import FIDELITY, in_order
from synthspec.validation.report import Figure, PrivateFacts, Report


def with_guarantee(report: Report, release: Release) -> Report:
    """`report` was made without the source, so its promises may be shown."""
    shown = tuple(promise for promise in report.promises if promise.kind != "gate")
    return replace(report, private=PrivateFacts(release, shown))


def with_comparison(
    report: Report,
    spec: Spec,
    public: Source,
    records: PrivateRecords,
    statistics: Statistics,
    parts: Sequence[Transactions],
) -> Report:
    """With the figures of fidelity, the gates on them and the source's size, none of which reaches the page."""
    rows, people = len(records.people), len(np.unique(records.people))
    items, figures = len(records.named.names), []
    try:
        real = real_source(spec, public, records)
        items, figures = len(real.rows.catalog), _figures(report, real, statistics, parts)
    except Exception as failure:
        # Whatever the cause: were the data withheld, its absence would tell of the records that made this fail.
        note(f"The data could not be compared with the source, so the report has no such figures: {explain(failure)}")
    report = replace(
        report,
        fidelity=in_order(FIDELITY, figures),
        source=replace(report.source, rows=rows, items=items, person=spec.source.person or None, people=people),
        owner=replace(report.owner, source_digest=records.digest),
    )
    return replace(report, promises=(*report.promises, *promises.figure_gates(spec, report)))


def _figures(report: Report, real: Source, statistics: Statistics, parts: Sequence[Transactions]) -> list[Figure]:
    assert statistics.threshold
    rng, rows = np.random.default_rng(0), real.rows
    mined = mining.mine(rows, math.ceil(statistics.threshold * len(rows)), statistics.max_size)
    baseline = Baseline.of(rows, mined, real.people)
    made = (Transactions.over(rows.catalog, part) for part in parts)
    recount = count_rows(made, baseline.with_comparisons(CountRequest(report.rows, MIN_SAMPLE)), rng)
    output = fidelity.frequent_in(recount, baseline, math.ceil(statistics.threshold * report.rows))
    return [
        *fidelity.itemset_figures(baseline, output, None, Bounds.none(), rng),
        *fidelity.column_accuracies(baseline, recount, None, rng),
    ]


def real_source(spec: Spec, public: Source, records: PrivateRecords) -> Source:
    """The records in the release's item numbers and bins. Items that it lacks come after its own."""
    words, size = records.named, len(records.people)
    row_index, items, names = [words.rows.row_index], [words.rows.items.astype(np.int64)], list(words.names)
    for column in public.vocabulary.schema.columns:
        if column.kind == "ordered":
            ordered = Ordered(column)
            values, codes = [*ordered.labels, MISSING], ordered.bins_of(*records.ticks[column.name])
            row_index.append(np.arange(size))
            items.append(len(names) + codes % len(values))
        elif column.kind == "text":
            own = np.array([name.startswith(f"{column.name}=") for name in words.names], bool)
            values, blank = [MISSING], np.flatnonzero(words.rows.sum_over_items(own) == 0)
            row_index.append(blank)
            items.append(np.full(len(blank), len(names)))
        else:
            continue
        names += [f"{column.name}={value}" for value in values]
    named = Named(Itemsets.from_cells(np.concatenate(row_index), np.concatenate(items), size), names)
    vocabulary, person = public.vocabulary.extended(named), spec.source.person or None
    people = records.people if person else None
    return replace(public, rows=vocabulary.number(named), vocabulary=vocabulary, person=person, people=people)
