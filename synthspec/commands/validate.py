"""`synthspec validate`: the report for any synthetic file, another tool's too."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthspec.commands import MISSED, PASSED, load_spec, new_folder, spec_arguments
from synthspec.errors import SpecError
from synthspec.progress import note

if TYPE_CHECKING:
    from synthspec.spec.schema import Spec
    from synthspec.validation import Report


def configure(parser: argparse.ArgumentParser) -> None:
    spec_arguments(parser, file="the synthetic rows: a run's data.parquet, or a file laid out like the source")


def main(args: argparse.Namespace) -> int:
    from synthspec.output import terminal

    spec = load_spec(args)
    if spec.output.dir is None:
        spec = spec.writing_to(new_folder(args.spec))
    report, folder = validate_file(spec, args.file)
    terminal.summary(report, folder)
    return PASSED if report.passed else MISSED


def validate_file(spec: Spec, path: Path, data: Any = None) -> tuple[Report, Path | None]:
    """The report on the rows in `path`, and the folder that it was written to, if `output.dir` is set."""
    from synthspec.output import earlier
    from synthspec.output.folder import Staging
    from synthspec.output.write import write_report

    folder = spec.output.dir
    if folder is None:
        return _report_on(spec, path, data), None
    if earlier.DATA in earlier.outputs_in(folder):
        # The report beside a run's data must stay that run's own.
        folder /= "validate"
    with Staging(folder, spec, names=[earlier.REPORT, earlier.PAGE], inputs=[path]) as staging:
        report = _report_on(spec, path, data)
        write_report(staging.path, report)
    return report, staging.folder


def _report_on(spec: Spec, path: Path, data: Any) -> Report:
    from synthspec import pipeline, validation

    cache: dict[Any, Any] = {}
    problem = pipeline.prepare(spec, data, cache)
    rows = problem.source.read_like(path)
    if not len(rows):
        raise SpecError(f"{path} holds no rows to validate.")
    if problem.mined and len(rows) != problem.instance.rules.rows:
        note(f"The file has {len(rows):,} rows, so the source's supports are scaled to that size.")
        problem = pipeline.prepare(spec.model_copy(update={"rows": len(rows)}), data, cache)
    return validation.validate(spec, problem.source, problem.mined, problem.instance, [rows], None, generated=False)
