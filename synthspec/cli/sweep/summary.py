"""A sweep's results, a row a job: summary.parquet, the table in the terminal, and summary.html."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa
import pyarrow.parquet
from markupsafe import Markup

from synthspec.cli.sweep.job import WORK_FOLDER, Record
from synthspec.core.errors import SpecError
from synthspec.output import terminal
from synthspec.output.html import charts, render
from synthspec.output.html.charts import Scale, Series
from synthspec.spec.schema import Spec
from synthspec.validation.report import Figure

TABLE, PAGE = "summary.parquet", "summary.html"
_JOB_FIGURES = (*Spec.model_fields["score"].default, "unique_rows_copied", "detection_auc")
"""What stands beside each job: the figures of the default score, and two of risk. The files hold all figures."""
TABLE_5 = {"transaction_discrepancy": "Transactions", "discrepancy": "Items and item pairs"}
_JOBS_SIDE_BY_SIDE = 8
_MAX_BARS = 40
_FACTS = {
    "status": "string",
    "exit_status": "int64",
    "rows": "int64",
    "violation": "int64",
    "score": "float64",
    "seconds": "float64",
    "digest": "string",
    "message": "string",
    "folder": "string",
}


def refuse_clashes(folder: Path) -> None:
    for path in (folder / TABLE, folder / PAGE):
        if os.path.lexists(path) and not (folder / WORK_FOLDER).is_dir():
            raise SpecError(
                f"{path} is not from an earlier sweep, and would be lost. Set output.dir to another folder."
            )


def figures_of(records: Sequence[Record]) -> dict[str, Figure]:
    """One example of each figure that any job has, fidelity first."""
    return {one.name: one for kind in ("fidelity", "risk") for record in records for one in getattr(record, kind)}


def write(records: Sequence[Record], folder: Path) -> None:
    staged = folder / WORK_FOLDER
    pyarrow.parquet.write_table(_table(records), staged / TABLE)
    (staged / PAGE).write_text(summary_page(records), "utf-8")
    for name in (TABLE, PAGE):
        (staged / name).replace(folder / name)


def _table(records: Sequence[Record]) -> pa.Table:
    columns: dict[str, Any] = {"job": pa.array([record.job for record in records], "int64")}
    for key in records[0].swept:
        typed = [record.swept[key] for record in records]
        are_counts = all(text.isdecimal() and len(text) < 19 and str(int(text)) == text for text in typed)
        columns[key] = pa.array(list(map(int, typed)) if are_counts else typed)
    columns["passed"] = pa.array([record.exit_status == 0 for record in records])
    for name, kind in _FACTS.items():
        columns.setdefault(name, pa.array([getattr(record, name) for record in records], kind))
    for name in figures_of(records):
        columns[name] = pa.array([getattr(record.figures.get(name), "value", None) for record in records], "float64")
    return pa.table(columns)


def shown(record: Record, name: str) -> str:
    figure = record.figures.get(name)
    return figure.show(figure.value) if figure else "–"


def result(record: Record) -> str:
    return f"{record.status}, missed" if record.exit_status == 1 else record.status


def show(records: Sequence[Record], folder: Path) -> None:
    names = [name for name in _JOB_FIGURES if name in figures_of(records)]
    headers = ["job", *records[0].swept, "result", *(name.replace("_", " ") for name in names), "score", "time"]
    rows = []
    for one in records:
        figures = (shown(one, name) for name in names)
        rows.append([one.job, *one.swept.values(), result(one), *figures, one.score, f"{one.seconds:.2f} s"])
    terminal.table(headers, rows)
    passed = sum(record.exit_status == 0 for record in records)
    terminal.say(f"{passed} of {len(records)} jobs passed.", "bold green" if passed == len(records) else "bold red")
    if best := best_of(records):
        terminal.say(f"Lowest score: job {best.job}, {best.label}")
    terminal.say(f"Summary, for the data's owner: {folder / PAGE}")


def best_of(records: Sequence[Record]) -> Record | None:
    """The job with the lowest score, if scores differ."""
    scored = [record for record in records if record.score is not None]
    return min(scored, key=lambda record: record.score or 0) if len({one.score for one in scored}) > 1 else None


def summary_page(records: Sequence[Record]) -> str:
    figures = figures_of(records)
    written = [record for record in records if record.status != "failed"]
    keys = [key for key in records[0].swept if len({record.swept[key] for record in written}) > 1]
    return render(
        Path(__file__).with_name("summary.html"),
        records=records,
        figures=figures,
        leading=[figures[name] for name in _JOB_FIGURES if name in figures],
        table_5={name: label for name, label in TABLE_5.items() if name in figures},
        groups=[written[first : first + _JOBS_SIDE_BY_SIDE] for first in range(0, len(written), _JOBS_SIDE_BY_SIDE)],
        plots={key: list(_plots(key, written)) for key in keys},
        shown=shown,
        result=result,
        best=best_of(records),
    )


def _plots(key: str, records: Sequence[Record]) -> Iterator[tuple[str, str, Markup]]:
    """A title, how to read it, and a chart, for each leading figure that some job has, and for time."""
    for name in _JOB_FIGURES:
        if having := [record for record in records if name in record.figures]:
            figure, values = having[0].figures[name], [(one.swept[key], one.figures[name].value) for one in having]
            scale = Scale(unit="share" if figure.unit == "share" else "number")
            yield figure.label, figure.reading, _chart(key, figure.label, values, scale)
    reading = "Seconds a job took. The first to need a source, its itemsets or a model pays for them; the rest share."
    yield "Time", reading, _chart(key, "Time", [(one.swept[key], one.seconds) for one in records], Scale())


def _chart(key: str, title: str, values: list[tuple[str, float]], scale: Scale) -> Markup:
    """The mean for each label of a swept key."""
    by_label = defaultdict(list)
    for label, value in values:
        by_label[label].append(value)
    labels, means = list(by_label), list(map(fmean, by_label.values()))
    if len(labels) > _JOBS_SIDE_BY_SIDE and (numbers := _numbers(labels)):
        return charts.scatter([Series(title, means, numbers, labels)], Scale(key), scale)
    return charts.bars(labels[:_MAX_BARS], [Series(title, means[:_MAX_BARS])], scale)


def _numbers(labels: list[str]) -> list[float] | None:
    """The labels as places on an axis, unless some are words, or shares are mixed with counts."""
    if len({label.endswith("%") for label in labels}) > 1:
        return None
    try:
        return [float(label.removesuffix("%")) for label in labels]
    except ValueError:
        return None
