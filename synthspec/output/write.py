"""The files that describe a run: report.json, report.html and spec.yaml."""

import hashlib
import json
import math
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from synthspec.core.files import checksum
from synthspec.output.folder import DATA, PAGE, REPORT, SPEC, signed
from synthspec.output.html import text_of
from synthspec.output.html.report import report_page
from synthspec.source import Source
from synthspec.spec.dump import to_yaml
from synthspec.spec.schema import Spec
from synthspec.validation import personal
from synthspec.validation.report import Report


def write_reports(folder: Path, spec: Spec, report: Report, source: Source | None = None) -> Report:
    """Write all three into a staging folder. Call it last: report.json lists the files beside it."""
    (folder / SPEC).write_text(signed(to_yaml(spec)), "utf-8")
    return write_report(folder, report, source)


def write_report(folder: Path, report: Report, source: Source | None = None, data: Path | None = None) -> Report:
    """Write report.html and report.json into a staging folder, and return the report as written.

    It gains the date and the data's checksums, and fails if the page holds a personal value of `source`.
    `data` is the file that it is about, when that is not in the folder.
    """
    files = checksums(folder)
    report = replace(report, date=date.today().isoformat(), checksums=_of_file(data) if data else _of_data(files))
    page = report_page(report)
    if source and (on_page := personal.disclosed(source, passages=[text_of(page)])):
        report = personal.with_page_finding(report, on_page)
        page = report_page(report)
    (folder / PAGE).write_text(page, "utf-8")
    content = _finite(report.to_dict() | {"files": files | {PAGE: checksum(folder / PAGE)}})
    (folder / REPORT).write_text(json.dumps(content, indent=2) + "\n", "utf-8")
    return report


def _of_data(files: dict[str, str]) -> dict[str, str]:
    """A checksum for each format of the data."""
    found = {name: value for name, value in files.items() if name.startswith("data") and "/" not in name}
    parts = {name.partition("/")[2]: value for name, value in files.items() if name.startswith(f"{DATA}/")}
    return ({f"{DATA}/": _of_parts(parts)} if parts else {}) | found


def _of_file(path: Path) -> dict[str, str]:
    """The user's own name for a file may be a person's, so it is not given."""
    return (
        {"the folder checked/": _of_parts(checksums(path))} if path.is_dir() else {"the file checked": checksum(path)}
    )


def _of_parts(parts: dict[str, str]) -> str:
    """What `sha256sum * | sha256sum` prints in their folder."""
    return hashlib.sha256("".join(f"{value}  {name}\n" for name, value in parts.items()).encode()).hexdigest()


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
