"""report.html. It can travel with the data, so its template is never given the owner's notes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from synthspec.core.messages import counted
from synthspec.models.model import Curve, Latent
from synthspec.output import verdict
from synthspec.output.html import charts, render
from synthspec.output.html.charts import Scale, Series, written
from synthspec.output.html.private import private_page
from synthspec.source.plan import Use
from synthspec.validation.figures import DEFINITIONS
from synthspec.validation.report import Comparison, Figure, OwnerNotes, Report

_LONG_LIST = 12
_USES: dict[Use, str] = {
    "items": "Its values are the items. Rare ones have stand-in names.",
    "kept": "Its values are kept, in new rows. Rare ones have stand-ins.",
    "binned": "Grouped into ranges, within which new values are drawn.",
    "stand-ins": "Every value is invented.",
    "computed": "Worked out from other columns of the data.",
    "renumbered": "Replaced by running numbers.",
    "key": "Used only to group the records. None of its values is copied.",
    "count": "Used only to count the records.",
    "left out": "Not in the data.",
}


class Plot(NamedTuple):
    title: str
    reading: str
    chart: Markup
    figure: Figure | None = None
    wide: bool = False


def report_page(report: Report) -> str:
    if report.private:
        return private_page(report.private, report.rows, report.date, report.checksums)
    whole, report = replace(report, owner=OwnerNotes()), _for_sharing(report)
    latent = [_latent(report.plots.latent)] if report.plots.latent else []
    return render(
        Path(__file__).with_name("report.html"),
        report=report,
        verdict=verdict,
        title=_title(report),
        good_enough=verdict.fidelity(whole),
        protections=list(_protections(report)),
        uses=_USES,
        promises=sorted(report.promises, key=lambda promise: (promise.met, not promise.binding)),
        comparisons=_comparisons(report),
        columns=[_plot(report, column, _bars(column)) for column in report.plots.columns],
        orders=[_plot(report, one, _upright(one)) for one in report.plots.orders],
        progress=_progress(report.plots.curves) + latent,
        facts=list(_facts(report)),
    )


def _for_sharing(report: Report) -> Report:
    """Without the owner's notes, nor any total from which a support that the spec hides could be worked out."""
    report = replace(report, owner=OwnerNotes())
    if not report.overrides_source:
        return report
    sums = {name for name, definition in DEFINITIONS.items() if definition.sums_supports}
    gates = {f"validate.{side}_{name}" for side in ("min", "max") for name in sums}
    promises = tuple(
        replace(promise, finding="The figures are in report.json.")
        if promise.key in gates or (promise.kind == "support" and not promise.met)
        else promise
        for promise in report.promises
    )
    fidelity = tuple(figure for figure in report.fidelity if figure.name not in sums)
    return replace(report, promises=promises, fidelity=fidelity, plots=replace(report.plots, curves=()))


def _title(report: Report) -> str:
    """From the data's shape alone: the name of a file or a spec may be a person's."""
    if report.source.is_table:
        return f"Synthetic table of {counted(report.rows, 'row')}"
    return f"Synthetic data of {counted(report.rows, 'order' if report.unit == 'order' else 'transaction')}"


def _protections(report: Report) -> Iterator[tuple[str, str]]:
    source = report.source
    if not source.rows:
        return
    if source.person:
        unit = f"The person, known by the column {source.person}. The source has {source.people:,} of them."
    else:
        unit = "The row. No column says who a row is about, so one person's rows count as different people."
    yield "Unit of privacy", unit
    if verdict.protection_is_off(report):
        yield "Rare items", f"The protection is off, since privacy.rare_items is {source.min_people}."
    else:
        rare = f"An item or value that fewer than {source.min_people:,} people hold is rare, and must not be named."
        yield "Rare items", f"{rare} The source has {source.hidden_items:,}."
    shares = (written(share, "share") for share in (report.stand_in_share, source.hidden_share))
    stand_ins = "Rare items make up {} of the data's items and values, and {} of the source's.".format(*shares)
    if invented := sum(column.use == "stand-ins" for column in source.columns):
        stand_ins += f" In {counted(invented, 'personal column')}, every value is a stand-in."
    yield "Share of stand-ins", stand_ins


def _comparisons(report: Report) -> list[Plot]:
    plots, drawn = report.plots, []
    if supports := plots.supports:
        threshold = report.mining.output_threshold / report.rows if report.mining else None
        across = "Support in the source" if report.source.rows else "Support that the spec asks for"
        drawn.append(_plot(report, supports, _scatter(supports, across, "Support", threshold)))
    if lifts := plots.pair_lift:
        drawn.append(_plot(report, lifts, _scatter(lifts, "Lift in the source", "Lift")))
    for comparison, measure in ((plots.lengths, "Items in a row"), (plots.duplicates, "Copies of a row")):
        if comparison:
            chart = charts.columns(
                comparison.labels, _sides(comparison), Scale(measure), Scale("Share of rows", "share")
            )
            drawn.append(_plot(report, comparison, chart))
    if items := plots.item_frequencies:
        drawn.append(_plot(report, items, _bars(items))._replace(wide=len(items.labels) > _LONG_LIST))
    return drawn


def _plot(report: Report, comparison: Comparison, chart: Markup) -> Plot:
    return Plot(comparison.title, comparison.reading, chart, report.figures.get(comparison.figure or ""))


def _sides(comparison: Comparison) -> list[Series]:
    sides = {"source": comparison.source, "synthetic": comparison.synthetic, "holdout": comparison.holdout}
    return [Series(name.title(), values, colour=name) for name, values in sides.items() if values]


def _upright(comparison: Comparison) -> Markup:
    return charts.columns(comparison.labels, _sides(comparison), Scale(), Scale("Share", "share"))


def _bars(comparison: Comparison) -> Markup:
    return charts.bars(comparison.labels, _sides(comparison), Scale(unit=comparison.unit))


def _scatter(comparison: Comparison, across: str, up: str, threshold: float | None = None) -> Markup:
    unit = comparison.unit
    hints = [
        f"{charts.clipped(label)}: {written(source, unit)} → {written(synthetic, unit)}"
        for label, source, synthetic in zip(comparison.labels, comparison.source, comparison.synthetic, strict=True)
    ]
    series = [Series("Synthetic", comparison.synthetic, comparison.source, hints, "synthetic")]
    if comparison.holdout:
        series.insert(0, Series("Holdout", comparison.holdout, comparison.source, colour="holdout"))
    else:
        up += " in the synthetic data"
    return charts.scatter(series, Scale(across, unit, log=True), Scale(up, unit, log=True), True, threshold)


def _progress(curves: tuple[Curve, ...]) -> list[Plot]:
    """One plot for the curves that share their axes, such as training and validation loss."""
    groups = defaultdict(list)
    for curve in curves:
        groups[curve.x_label, curve.y_label].append(Series(curve.name, curve.y, curve.x))
    plots = []
    for (across, up), series in groups.items():
        chart = charts.lines(series, Scale(_capital(across)), Scale(_capital(up)))
        reading = "How the work went, from left to right. A line that has flattened has little left to gain."
        plots.append(Plot(_capital(series[0].name if len(series) == 1 else up), reading, chart))
    return plots


def _latent(latent: Latent) -> Plot:
    series = []
    for cluster, size in zip(*np.unique(latent.clusters, return_counts=True), strict=True):
        x, y = latent.points[latent.clusters == cluster].T
        name = f"{cluster} ({size / len(latent.clusters):.0%})"
        series.append(Series(name, y, x, [f"Cluster {name}"] * size))
    reading = (
        "Each point is a draw from the model's latent space, flattened to two dimensions and coloured by cluster; "
        "none is a source row. Points close together decode to similar rows."
    )
    return Plot("Latent space", reading, charts.scatter(series, Scale("First dimension"), Scale("Second dimension")))


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    source, mining = report.source, report.mining
    yield "Generator", f"{report.backend}, seed {report.seed}"
    if source.holdout_rows:
        yield "Holdout", f"{counted(source.holdout_rows, f'real {report.unit}')} kept from the generator"
    if mining:
        in_output = counted(mining.output_threshold, f"synthetic {report.unit}")
        in_source = counted(mining.threshold, f"source {report.unit}")
        yield "Threshold", f"{in_source}, {in_output}" if source.rows else in_output
        limit = f", up to size {mining.max_itemset_size}" if mining.max_itemset_size else ""
        yield "Itemsets", f"{mining.frequent:,} frequent and {mining.border:,} on the border{limit}"
        yield "Frequent items", f"{mining.boundedness.n_bar:,} of {mining.boundedness.n:,}"
        if mining.released:
            yield "Released", f"{counted(mining.released, 'mined support')} that other rules of the spec contradict"
    if report.violation and report.status != "sampled" and not report.overrides_source:
        proved = "" if report.lower_bound is None else f"; no dataset has less than {report.lower_bound:,.6g}"
        yield "Total violation", counted(report.violation, report.unit) + proved
    if source.repeated_items:
        yield "Repeats", f"{counted(source.repeated_items, 'item')} named again within a source row, counted once"
    yield "Digest of the rows", report.digest


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
