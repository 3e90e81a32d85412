"""The report on a synthetic file that exists already, another tool's too."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from synthspec import pipeline, validation
from synthspec.errors import SpecError
from synthspec.output import earlier
from synthspec.output.folder import Staging
from synthspec.output.write import write_report
from synthspec.progress import note
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.validation import Report, personal
from synthspec.validation.promises import rare_items_hidden


def validate_file(spec: Spec, path: Path, data: Any = None) -> tuple[Report, Path | None]:
    """The report on the rows in `path`, and the folder that it was written to, if `output.dir` is set."""
    folder = spec.output.dir
    if folder is None:
        return _report_on(spec, path, data)[0], None
    if earlier.DATA in earlier.outputs_in(folder):
        # The report beside a run's data must stay that run's own.
        folder /= "validate"
    with Staging(folder, spec, names=[earlier.REPORT, earlier.PAGE], inputs=[path]) as staging:
        report = write_report(staging.path, *_report_on(spec, path, data), data=path)
    return report, staging.folder


def _report_on(spec: Spec, path: Path, data: Any) -> tuple[Report, Source]:
    cache: dict[Any, Any] = {}
    problem = pipeline.prepare(spec, data, cache)
    rows = problem.source.read_like(path)
    if not len(rows):
        raise SpecError(f"{path} holds no rows to validate.")
    if problem.mined and len(rows) != problem.instance.rules.rows:
        note(f"The file has {len(rows):,} rows, so the source's supports are scaled to that size.")
        problem = pipeline.prepare(spec.model_copy(update={"rows": len(rows)}), data, cache)
    source, cells = problem.source, personal.cells_in(path)
    report = validation.validate(
        spec, source, problem.mined, problem.instance, [rows], None, generated=False, tables=cells
    )
    if source.vocabulary.secret:
        report = replace(report, promises=(*report.promises, rare_items_hidden(spec, rows.rare_names)))
    return report, source
