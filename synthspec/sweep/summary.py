"""A sweep's results, a row a job: summary.parquet, summary.html and the table in the terminal."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthspec.errors import SpecError
from synthspec.sweep.records import WORK_FOLDER, Record
from synthspec.validation.report import Figure

if TYPE_CHECKING:
    import pyarrow as pa

TABLE, PAGE = "summary.parquet", "summary.html"
LEADING = ("frequency_accuracy", "overall_accuracy", "discrepancy", "unique_rows_copied", "detection_auc")
"""The figures that stand beside each job; the files hold all of them."""
_FACTS = {
    "status": "string",
    "exit_status": "int64",
    "rows": "int64",
    "violation": "int64",
    "score": "float64",
    "seconds": "float64",
    "digest": "string",
    "message": "string",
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
    import pyarrow.parquet

    from synthspec.sweep.page import summary_page

    staged = folder / WORK_FOLDER
    pyarrow.parquet.write_table(_table(records), staged / TABLE)
    (staged / PAGE).write_text(summary_page(records), "utf-8")
    for name in (TABLE, PAGE):
        (staged / name).replace(folder / name)


def _table(records: Sequence[Record]) -> "pa.Table":
    import pyarrow as pa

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
    from synthspec.output import terminal

    names = [name for name in LEADING if name in figures_of(records)]
    headers = ["job", *records[0].swept, "result", *(name.replace("_", " ") for name in names), "score", "time"]
    rows = [
        [one.job, *one.swept.values(), result(one), *(shown(one, name) for name in names), one.score, _time(one)]
        for one in records
    ]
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


def _time(record: Record) -> str:
    return f"{record.seconds:.2f} s"
