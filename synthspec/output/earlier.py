"""Tells the outputs of an earlier run, which a new run may replace, from the user's own files, which it may not."""

import hashlib
import json
from pathlib import Path

from synthspec.output import parquet

DATA, REPORT, PAGE, SPEC = "data.parquet", "report.json", "report.html", "spec.yaml"
_PAGE_MARK = b'<meta name="generator" content="synthspec">'


def signed(spec_text: str) -> str:
    """A resolved spec under a comment with its checksum, which shows later whether someone has edited it."""
    checksum = hashlib.sha256(spec_text.encode()).hexdigest()[:12]
    return f"# Resolved by synthspec ({checksum}). For the data's owner: it may name the source.\n{spec_text}"


def outputs_in(folder: Path) -> set[str]:
    """The names in `folder` that an earlier run wrote.

    report.json lists them. The data and the page also carry a mark, as people delete the report before sharing.
    """
    names = _listed(folder / REPORT)
    if parquet.is_ours(folder / DATA):
        names.add(DATA)
    if _PAGE_MARK in _head(folder / PAGE):
        names |= {PAGE, REPORT}
    names.discard(SPEC)
    if _is_unedited(folder / SPEC):
        names.add(SPEC)
    return names & {entry.name for entry in folder.iterdir()} if names else names


def _listed(report: Path) -> set[str]:
    try:
        content = json.loads(report.read_bytes())
        return {REPORT, *(name.split("/")[0] for name in content["files"])} if "digest" in content else set()
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(512)


def _is_unedited(spec: Path) -> bool:
    if not spec.is_file():
        return False
    text = spec.read_text("utf-8", errors="replace")
    return text == signed(text.partition("\n")[2])
