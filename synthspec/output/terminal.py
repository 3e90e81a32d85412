"""What commands print. Users' text stays text: no markup is read in it, and no control code reaches the terminal."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from synthspec.validation.report import Report

# C0 and C1 codes, line separators, and the marks that reverse the direction of text.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_NUMBER = re.compile(r"[-+<>≤≥~≈ ]*[\d.,]+(e[-+]?\d+)? ?(%|×|[a-zA-Z]{1,3})?|[-–—]?")
_STYLES = {"good": "bold green", "bad": "bold red"}
_UNWRAPPED = 10_000


def plain(text: object) -> str:
    """One line of text, with control codes spelt out, as in `\\x1b`."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def say(text: str = "", style: str = "", file: TextIO | None = None) -> None:
    """Print lines of text, to standard output by default. `style` is a rich style, such as `bold red`."""
    console = _console(file)
    for line in text.split("\n"):
        console.print(_text(console, line, style), soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    """Print a table. Columns of numbers go to the right; integers get thousands separators; None is blank."""
    from rich import box
    from rich.table import Table

    console = _console()
    cells = [[_cell(value) for value in row] for row in rows]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for number, header in enumerate(headers):
        numeric = all(_NUMBER.fullmatch(row[number]) for row in cells)
        grid.add_column(_text(console, header), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        grid.add_row(*(_text(console, cell) for cell in row))
    if title:
        say(title, "bold")
    console.print(grid)


def summary(report: "Report", folder: Path | None) -> None:
    """Print the verdict, the main figures, each missed promise, and which files may be shared."""
    from synthspec.output.summary import lines

    console = _console()
    for line in lines(report, folder):
        pieces = (_text(console, text, _STYLES.get(style, style)) for text, style in line)
        console.print(Text.assemble(*pieces), soft_wrap=True)


def _console(file: TextIO | None = None) -> Console:
    stream = file or sys.stdout
    # A pipe or a log has no width to fit.
    return Console(file=stream, width=None if stream.isatty() else _UNWRAPPED, force_jupyter=False)


def _text(console: Console, text: str, style: str = "") -> Text:
    printable = plain(text).encode(console.encoding, "backslashreplace").decode(console.encoding)
    return Text(printable, style)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)
