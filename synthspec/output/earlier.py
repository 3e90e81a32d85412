"""Tells the outputs of an earlier run, which a new run may replace, from the user's own files, which it may not.

A file is a run's own only while it has the checksum that the run wrote down for it. report.json lists them all. The
data, the page, the spec and the report also carry their own, as people delete the report before sharing.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from synthspec.core.files import BLANK_SEAL, checksum, is_sealed, sealed, sealed_page

DATA, REPORT, PAGE, SPEC = "data.parquet", "report.json", "report.html", "spec.yaml"
_REPORT_KEYS = {"format", "digest", "promises", "files"}


def signed(spec_text: str) -> str:
    """A resolved spec under a comment with its checksum, which shows later whether someone has edited it."""
    digest = hashlib.sha256(spec_text.encode()).hexdigest()[:12]
    return f"# Resolved by synthspec ({digest}). For the data's owner: it may name the source.\n{spec_text}"


def is_signed(spec: Path) -> bool:
    """Line ends do not count, since Git may have changed those of a committed fixture."""
    text = spec.read_text("utf-8", errors="replace")
    return text == signed(text.partition("\n")[2])


def seal_reports(folder: Path) -> None:
    """Give the page and the report that were just written in `folder` their own checksums."""
    if report := _report_in(folder):
        (folder / PAGE).write_bytes(sealed_page((folder / PAGE).read_bytes()))
        report["files"][PAGE] = checksum(folder / PAGE)
        (folder / REPORT).write_bytes(sealed(f"{json.dumps(report | {'seal': BLANK_SEAL}, indent=2)}\n".encode()))


def outputs_in(folder: Path) -> set[str]:
    """The names in `folder` that an earlier run wrote, though someone may have changed them since."""
    if not folder.is_dir():
        return set()
    report = _report_in(folder)
    listed = {REPORT, *(name.split("/")[0] for name in report["files"])} if report else set()
    unlisted = {DATA, PAGE, SPEC} - listed
    present = {entry.name for entry in folder.iterdir()}
    return (listed & present) | {name for name in unlisted & present if not changed_in(folder, name)}


def changed_in(folder: Path, name: str) -> Path | None:
    """The first file at or under `folder / name` that is not as a run wrote it there."""
    report, top = _report_in(folder), folder / name

    def is_as_written(path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        if path == folder / SPEC:
            return is_signed(path)
        if path == folder / REPORT and "seal" not in report:
            # Release 0.1.0 did not seal its reports.
            return bool(report)
        recorded = report.get("files", {}).get(path.relative_to(folder).as_posix())
        return checksum(path) == recorded if recorded else (not report or name == REPORT) and is_sealed(path)

    paths = sorted(top.iterdir()) if top.is_dir() and not top.is_symlink() else [top]
    return next((path for path in paths if not is_as_written(path)), None)


def _report_in(folder: Path) -> dict[str, Any]:
    """The content of a run's report.json; empty if there is none, or it is another tool's."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
        is_ours = report.keys() >= _REPORT_KEYS and isinstance(report["files"], dict) and PAGE in report["files"]
    except (OSError, ValueError, AttributeError, RecursionError):
        return {}
    return report if is_ours else {}
