"""What commands print. Users' text stays text: no markup is read in it, and no control code reaches the terminal."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from synthspec.core.messages import counted, one_line
from synthspec.output import verdict
from synthspec.output.folder import PAGE, data_names, outputs_in
from synthspec.validation.report import Figure, Report, Violation

if TYPE_CHECKING:
    from rich.console import Console

_NUMBER = re.compile(r"[-+<>≤≥~≈ ]*[\d.,]+(e[-+]?\d+)? ?(%|×|[a-zA-Z]{1,3})?|[-–—]?")
_STYLES = {"good": "bold green", "bad": "bold red", "warn": "bold yellow"}
_UNWRAPPED = 10_000
Line = list[tuple[str, str]]
"""Pieces of text, each with a tone or a rich style."""

_MAX_LISTED = 5


def say(text: str = "", style: str = "") -> None:
    """Print lines of text. `style` is a rich style, such as `bold red`."""
    for line in text.split("\n"):
        _print([(line, style)])


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table. Columns of numbers go to the right; integers get thousands separators; None is blank."""
    from rich import box
    from rich.table import Table
    from rich.text import Text

    cells = [[_cell(value) for value in row] for row in rows]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, header in enumerate(headers):
        numeric = all(_NUMBER.fullmatch(row[number]) for row in cells)
        grid.add_column(Text(_printable(header)), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        grid.add_row(*(Text(_printable(cell)) for cell in row))
    if title:
        say(title, "bold")
    _console().print(grid)


def summary(report: Report, folder: Path | None) -> None:
    """Print the verdict, the main figures, each missed promise, and which files may be shared."""
    for line in summary_lines(report, folder):
        _print(line)


def _print(line: Iterable[tuple[str, str]]) -> None:
    pieces = [(_printable(text), _STYLES.get(style, style)) for text, style in line]
    if sys.stdout.isatty() or os.environ.get("FORCE_COLOR"):
        from rich.text import Text

        _console().print(Text.assemble(*pieces), soft_wrap=True)
    else:
        # A pipe or a log gets no styles, and so is spared the import.
        print("".join(text for text, _ in pieces))


def _console() -> "Console":
    from rich.console import Console

    # A pipe or a log has no width to fit.
    return Console(width=None if sys.stdout.isatty() else _UNWRAPPED, force_jupyter=False)


def _printable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return one_line(text).encode(encoding, "backslashreplace").decode(encoding)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)


# The few lines that end a run.


def summary_lines(report: Report, folder: Path | None) -> Iterator[Line]:
    answer = verdict.overall(report)
    yield [
        ("PASSED " if report.passed else "FAILED ", answer.tone),
        (f"{answer.headline}. ", "bold"),
        (answer.detail, ""),
    ]
    rows = counted(report.rows, report.unit)
    yield _entry("Data", f"{rows}, {report.status}; backend {report.backend}, seed {report.seed}")
    if report.mining:
        mining = report.mining
        found = f"{counted(mining.frequent, 'frequent itemset')} and {mining.border:,} on the border"
        yield _entry("Mined", f"{found}, at a threshold of {counted(mining.threshold, report.unit)}")
    for label, figures, answer in (
        ("Fidelity", report.on_realism, verdict.fidelity(report)),
        ("Risk", report.on_disclosure, verdict.privacy(report)),
    ):
        if figures:
            yield _entry(label, ", ".join(map(_figure, verdict.leading(figures, 2))))
        if answer.tone == "warn" or (answer.tone == "bad" and label == "Risk"):
            yield [*_entry("", ""), (f"{answer.headline}. ", answer.tone), (answer.detail, "")]
    for promise in report.promises:
        if not promise.met:
            label, tone = ("Missed", "bad") if promise.binding else ("Note", "warn")
            yield [(f"  {label:<10}", tone), (f"{promise.key}: ", "bold"), (promise.claim, "")]
            yield _entry("", promise.finding)
    yield from _for_the_owner(report)
    if folder:
        yield from _files(report, folder)


def _entry(label: str, text: str) -> Line:
    return [(f"  {label:<10}", "dim"), (text, "")]


def _listed(label: str, entries: list[str]) -> Iterator[Line]:
    for number, entry in enumerate(entries[:_MAX_LISTED]):
        yield _entry("" if number else label, entry)
    if len(entries) > _MAX_LISTED:
        yield _entry("", "more in report.json")


def _figure(figure: Figure) -> str:
    real = "" if figure.reference is None else f" (real data {figure.show(figure.reference)})"
    return f"{figure.phrase} {figure.show(figure.value)}{real}"


def _for_the_owner(report: Report) -> Iterator[Line]:
    owner = report.owner
    yield from _listed("Conflict", list(owner.conflict))
    if not report.passed:
        worst = [f"{one.itemset} is in {one.support:,}, not {_span(one, report.unit)}" for one in owner.misses]
        yield from _listed("Worst", worst)
    yield from _listed("Released", list(owner.released))


def _span(one: Violation, unit: str) -> str:
    return counted(one.low, unit) if one.low == one.high else f"{one.low:,} to {one.high:,} {unit}s"


def _files(report: Report, folder: Path) -> Iterator[Line]:
    names = sorted(outputs_in(folder))
    safe = verdict.privacy(report).tone == "good"
    data = data_names(report.checksums)
    shareable = [
        name for name in names if (name == PAGE and verdict.page_is_shareable(report)) or (safe and name in data)
    ]
    here = Path.cwd()
    yield _entry("Folder", str(folder.relative_to(here) if folder.is_relative_to(here) else folder))
    if shareable:
        yield _entry("Shareable", ", ".join(shareable))
    if private := [name for name in names if name not in shareable]:
        yield _entry("Private", f"{', '.join(private)} (for the data's owner)")
