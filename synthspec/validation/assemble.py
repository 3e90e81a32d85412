"""From the written rows to the report."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from synthspec.core.hashes import locate
from synthspec.core.itemsets import Transactions
from synthspec.mining import Mined
from synthspec.models.model import Trace
from synthspec.problem.instance import Instance
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.validation import attacks, copying, facts, gates, personal, promises, risk, scatters
from synthspec.validation.associations import associations
from synthspec.validation.baseline import Baseline
from synthspec.validation.columns import column_accuracies
from synthspec.validation.discretion import Discretion
from synthspec.validation.fidelity import Side, fidelity, fidelity_to_pins
from synthspec.validation.figures import FIDELITY, RISK, in_order
from synthspec.validation.histograms import Histograms
from synthspec.validation.report import Figure, Plots, Promise, Report, Status
from synthspec.validation.tally import Questions, Tally, at_most, take_tally

MIN_SAMPLE = 250_000


class _Measured(NamedTuple):
    figures: list[Figure]
    privacy: list[Promise]
    plots: Plots
    overrides_source: bool = False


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
) -> Report:
    """The report on these rows. `parts` may load lazily: one is held at a time, and a sample of them all.

    `generated` is false for rows that come from a file, which may be another tool's. `tables` are the same rows as
    written, in which the values of personal columns are looked for.
    """
    gates.refuse_unmeasurable(spec, source)
    trace = trace or Trace()
    # A fixed seed, so that the same rows always get the same verdict.
    rng = np.random.default_rng(0)
    baseline = Baseline.of(source.rows, mined, source.people) if mined else None
    protected, _ = source.rows.take(locate(instance.rules.protected, source.rows.hashes) >= 0).distinct()
    questions = promises.questions(instance, protected, max(MIN_SAMPLE, len(source.rows)))
    tally = take_tally(parts, baseline.ask(questions) if baseline else questions, rng)
    if baseline:
        measured = _against_source(spec, source, baseline, instance, tally, rng)
    else:
        measured = _against_spec(instance, tally)
    closeness, disclosure = in_order(FIDELITY, measured.figures), in_order(RISK, measured.figures)

    bounded = promises.bounded_supports(spec, instance, tally)
    violation = sum(int(family.misses.sum()) for family in bounded)
    rules = list(promises.hard_rules(spec, instance.rules, tally, generated))
    if generated and len(protected):
        rules.append(promises.no_distinctive_row(tally.copies[protected]))
    status = _status(spec, trace, violation == 0 and all(rule.met for rule in rules))
    supports = promises.support_promises(spec, bounded, _ADVICE.get(status, "") if generated else "")
    latent = trace.latent and scatters.thinned_latent(trace.latent)
    if source.personal and tables is not None:
        rules.append(personal.promise(personal.disclosed(source, tables)))
    return Report(
        status=status,
        violation=violation,
        digest=tally.digest,
        backend=spec.backend if generated else "file",
        seed=spec.seed,
        rows=tally.rows,
        promises=(*supports, *rules, *measured.privacy, *gates.figure_gates(spec, closeness, disclosure)),
        source=facts.of_source(source, spec.privacy.rare_items),
        mining=facts.of_mining(mined, instance),
        fidelity=closeness,
        risk=disclosure,
        plots=replace(measured.plots, curves=tuple(map(scatters.thinned_curve, trace.curves)), latent=latent),
        stand_in_share=facts.stand_in_share(tally),
        overrides_source=measured.overrides_source,
        lower_bound=trace.lower_bound,
        owner=facts.for_owner(spec, source, instance, bounded, trace.conflict if status == "infeasible" else ()),
    )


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


def _against_spec(instance: Instance, tally: Tally) -> _Measured:
    discretion = Discretion(instance.rules, least=0)
    plots = Histograms(None, tally, None, discretion).plots(None)
    supports = scatters.pinned_supports(instance, tally, discretion)
    return _Measured(fidelity_to_pins(instance, tally), [], replace(plots, supports=supports))


def _against_source(
    spec: Spec, source: Source, baseline: Baseline, instance: Instance, tally: Tally, rng: np.random.Generator
) -> _Measured:
    # The gates draw first, so that what else is measured cannot change their verdict.
    real = risk.source_as_seen(baseline)
    made = risk.tally_as_seen(baseline, real, tally, rng)
    exact = copying.copies(real, made, rng)
    near, near_copies = copying.near_copies(real, made, rng)
    privacy = [gates.privacy_gate(spec, "copies", exact), gates.privacy_gate(spec, "near_copies", near)]

    output = Side.of(tally, baseline, instance.threshold or 1)
    holdout = _holdout_side(spec, source.holdout, baseline, rng) if source.holdout else None
    unseen = holdout.tally if holdout else None
    held = unseen and risk.tally_as_seen(baseline, real, unseen, rng)
    discretion = Discretion.of(instance, baseline, spec.privacy.rare_items)
    rule_accuracy, rules = associations(baseline, output, holdout, discretion, rng)
    figures = [
        rule_accuracy,
        *fidelity(baseline, output, holdout, rng),
        *column_accuracies(baseline, tally, unseen, rng),
        near_copies,
        risk.unique_rows_copied(real, made, held),
        *risk.long_rows_matched(real, made, held, rng),
        risk.uniques_reappearing(baseline, tally, unseen, spec.gates.unique_size, discretion.least),
        *(_attacks(spec, real.rows, held.sample, made, rng) if held else ()),
    ]
    # The holdout's people are not known, so its bars and points could be one person's.
    drawn = unseen if source.people is None else None
    plots = replace(
        Histograms(baseline, tally, drawn, discretion).plots(source.vocabulary.schema if source.is_table else None),
        supports=scatters.supports(baseline, tally, drawn, discretion),
        rules=rules,
        pair_lift=scatters.pair_lift(baseline, tally, drawn, discretion),
    )
    return _Measured(figures, privacy, plots, bool(len(discretion.overridden)))


def _holdout_side(spec: Spec, rows: Transactions, baseline: Baseline, rng: np.random.Generator) -> Side:
    questions = baseline.ask(Questions(len(rows), sample=len(rows)))
    tally = take_tally([rows], questions, rng)
    threshold, size = baseline.mined.threshold, len(baseline.rows)
    # The share as written, unless the threshold had to be raised above it.
    written = threshold if spec.support == "auto" else spec.support.of(size)
    return Side.of(
        tally, baseline, math.ceil((written if math.ceil(written) == threshold else threshold) * len(rows) / size)
    )


def _attacks(
    spec: Spec, source: Transactions, holdout: Transactions, output: Tally, rng: np.random.Generator
) -> list[Figure]:
    seen, unseen = at_most(source, len(holdout), rng), at_most(holdout, len(source), rng)
    detection = attacks.detection_auc(holdout, output, rng) if spec.gates.detection else []
    return [
        attacks.nearer_source(seen, unseen, output, rng),
        attacks.singling_out(seen, unseen, output, rng),
        *detection,
    ]
