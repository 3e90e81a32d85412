"""Synthetic transactional data with exact itemset supports, from a YAML spec."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from synthspec.errors import SpecError

if TYPE_CHECKING:
    from os import PathLike

    import pyarrow as pa

    from synthspec.spec import Overrides, SpecLike
    from synthspec.validation.report import Report

__all__ = ["SpecError", "extract", "generate", "validate"]


def generate(spec: SpecLike, overrides: Overrides = (), source: Any = None) -> tuple[pa.Table, Report]:
    """Generate the rows that a spec describes, and report on them.

    `spec` is a path or a mapping. `overrides` is a list such as `["rows=100"]` or a mapping such as `{"rows": 100}`.
    `source` takes the place of `source.path`: an Arrow table, a pandas or polars frame, or a list of lists.
    Files are written only if `output.dir` is set. A bad spec or input raises `SpecError`; a missed promise does
    not, so look at `report.passed`.
    """
    from synthspec import pipeline
    from synthspec.spec.load import load

    result = pipeline.run(load(spec, overrides, has_data=source is not None), source)
    return result.table, result.report


def validate(spec: SpecLike, path: str | PathLike[str], overrides: Overrides = (), source: Any = None) -> Report:
    """The report on any synthetic file, another tool's too, held against a spec and its source."""
    from pathlib import Path

    from synthspec.audit import validate_file
    from synthspec.spec.load import load

    return validate_file(load(spec, overrides, has_data=source is not None), Path(path), source)[0]


def extract(spec: SpecLike, overrides: Overrides = (), source: Any = None) -> dict[str, Any]:
    """A shareable spec that holds only aggregates of the source. `generate` takes it as it is."""
    from synthspec.extraction import extracted
    from synthspec.spec.load import load

    return extracted(load(spec, overrides, has_data=source is not None), source)


if TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name: str) -> str:
        """Reading the package's metadata is slow, so the version is looked up when it is asked for."""
        if name != "__version__":
            raise AttributeError(f"module 'synthspec' has no attribute {name!r}")
        from importlib.metadata import version

        return version("synthspec")
