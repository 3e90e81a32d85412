"""What commands print. Users' text stays text: no markup is read in it, and no control code reaches the terminal."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from synthspec.core.messages import one_line

if TYPE_CHECKING:
    from rich.console import Console

    from synthspec.validation.report import Report

_NUMBER = re.compile(r"[-+<>≤≥~≈ ]*[\d.,]+(e[-+]?\d+)? ?(%|×|[a-zA-Z]{1,3})?|[-–—]?")
_STYLES = {"good": "bold green", "bad": "bold red", "warn": "bold yellow"}
_UNWRAPPED = 10_000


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


def summary(report: "Report", folder: Path | None) -> None:
    """Print the verdict, the main figures, each missed promise, and which files may be shared."""
    from synthspec.output.summary import lines

    for line in lines(report, folder):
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
