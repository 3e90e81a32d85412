"""The files that describe a run: report.json, report.html and spec.yaml."""

import json
import math
from pathlib import Path
from typing import Any

from synthspec.files import checksum
from synthspec.output import earlier
from synthspec.output.pages.report import report_page
from synthspec.spec.dump import to_yaml
from synthspec.spec.schema import Spec
from synthspec.validation.report import Report


def write_reports(folder: Path, spec: Spec, report: Report) -> None:
    """Write all three into a staging folder. Call it last: report.json lists the files beside it."""
    (folder / earlier.SPEC).write_text(earlier.signed(to_yaml(spec)), "utf-8")
    write_report(folder, report)


def write_report(folder: Path, report: Report) -> None:
    """Write report.html and report.json into a staging folder."""
    (folder / earlier.PAGE).write_text(report_page(report), "utf-8")
    content = _finite(report.to_dict() | {"files": checksums(folder)})
    (folder / earlier.REPORT).write_text(json.dumps(content, indent=2) + "\n", "utf-8")


def checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of every file under `folder`, by relative name."""
    files = sorted(filter(Path.is_file, folder.rglob("*")))
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
