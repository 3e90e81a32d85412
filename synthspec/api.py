"""What Python programs call. Every import of the package loads this, so the pipeline is imported on first use."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthspec.core.messages import notes_in_notebook

if TYPE_CHECKING:
    import pyarrow as pa

    from synthspec.spec import Overrides, SpecLike
    from synthspec.validation.report import Report


def generate(spec: SpecLike, overrides: Overrides = (), source: Any = None) -> tuple[pa.Table, Report]:
    """Generate the rows that a spec describes, and report on them.

    `spec` is a path or a mapping. `overrides` is a list such as `["rows=100"]` or a mapping such as `{"rows": 100}`.
    `source` takes the place of `source.path`: an Arrow table, a pandas or polars frame, or a list of lists.
    Files are written only if `output.dir` is set. A bad spec or input raises `SpecError`; a missed promise does
    not, so look at `report.passed`.
    """
    from synthspec import pipeline
    from synthspec.output.notebook import ShownReport
    from synthspec.spec.load import load

    with notes_in_notebook():
        result = pipeline.run(load(spec, overrides, has_data=source is not None), source)
    return result.table, ShownReport.of(result.report)


def generate_tables(
    spec: SpecLike, overrides: Overrides = (), source: Any = None
) -> tuple[dict[str, pa.Table], Report]:
    """Like `generate`, for a spec with `source.join`: its table as "data", and each joined file by its stem."""
    from synthspec import pipeline
    from synthspec.spec.load import load

    result = pipeline.run(load(spec, overrides, has_data=source is not None), source)
    return result.tables, result.report


def validate(spec: SpecLike, path: str | PathLike[str], overrides: Overrides = (), source: Any = None) -> Report:
    """The report on any synthetic file, another tool's too, held against a spec and its source."""
    from synthspec import pipeline
    from synthspec.output.notebook import ShownReport
    from synthspec.spec.load import load

    with notes_in_notebook():
        result = pipeline.validate(load(spec, overrides, has_data=source is not None), Path(path), source)
    return ShownReport.of(result.report)


def extract(spec: SpecLike, overrides: Overrides = (), source: Any = None) -> dict[str, Any]:
    """A shareable spec that holds only aggregates of the source. `generate` takes it as it is."""
    from synthspec import pipeline
    from synthspec.spec.load import load

    with notes_in_notebook():
        return pipeline.extract(load(spec, overrides, has_data=source is not None), source)
