"""The rows that exports put around the data: a title above, units under the header, totals below."""

import re
from collections import Counter
from collections.abc import Sequence

from synthspec.core.errors import SpecError
from synthspec.core.messages import note
from synthspec.source.detect import hints
from synthspec.source.detect.shapes import Cells, filled, hold_baskets, is_header, numeric_columns
from synthspec.source.formats.delimited import SPACE, Delimited, Row

_TITLE_ROWS = 12
_TITLE_WORDS = re.compile(
    r"\b(report|export(ed)?|extract(ed)?|generated|transactions|baskets|purchases|orders|sales|data ?set|data)\b",
    re.IGNORECASE,
)


def below_title(text: Delimited, may_have_header: bool) -> Delimited:
    """Skip top rows that share no word with the data, and that end at a blank row or at a wider header."""
    head = text.head
    counts = Counter(cell for row in head for cell in set(row.cells))
    for place, row in enumerate(head[:_TITLE_ROWS], 1):
        below = {cell for later in head[place : place + _TITLE_ROWS] for cell in later.cells}
        words = [cell for cell in row.cells if cell and not hints.is_number(cell)]
        if any(row.cells) and (not words or counts[words[0]] > 1 + (words[0] in below)):
            break
        if _is_title(head[:place], head[place:], may_have_header, text.separator == SPACE):
            note(f"Skipping the title or notes above the data, down to line {row.line}.")
            return (
                below_title(text.after(row.line), may_have_header) if row.line < _TITLE_ROWS else text.after(row.line)
            )
    return text


def _is_title(top: Sequence[Row], rest: Sequence[Row], may_have_header: bool, spaced: bool) -> bool:
    above = [filled(row.cells) for row in top if any(row.cells)]
    below = [row.cells for row in rest if any(row.cells)]
    if not above or len(below) < 2 or {cell for row in above for cell in row[:1]} & {c for row in below for c in row}:
        return False
    widest, width = max(map(len, above)), len(below[0])
    even = sum(len(row) == width for row in below) > 0.9 * len(below)
    ends_blank = not any(top[-1].cells) and any(rest[0].cells)
    # Group names stand over a header with gaps between them, where a header itself has none.
    narrow = 2 * widest <= width + 1 or (widest < width and (ends_blank or len(top[-1].cells) == width))
    if may_have_header and even and narrow and widest < len(filled(below[0])) and any(rest[0].cells):
        header, body = below[0], below[1:]
        if is_header(header, body) and not hold_baskets(body) and not _units(header, body):
            return True
    if not ends_blank or len(rest) > 1.5 * len(below):
        return False
    if spaced:
        return all(hints.is_number(row[0]) for row in below) and not (even and widest == width)
    labelled = any(re.search(r"[:\d]", cell) for row in above for cell in row)
    spoken = any(" " in row[0] for row in above) and not (even and widest == width and len(above) == 1)
    return widest <= 2 and (spoken or (labelled and not any(re.search(r"\d", cell) for cell in below[0])))


def below_bare_title(text: Delimited, ask: bool) -> Delimited:
    """For rows with no header, where a title that no blank row sets off would pass for one more basket.

    It must be found nowhere else in the file. If only its looks hint at a title, and `ask`, the user decides.
    """
    rows = [row for row in text.head if any(row.cells)]
    if len(rows) < 3:
        return text
    top, below = filled(rows[0].cells), {cell for row in rows[1:] for cell in filled(row.cells)}
    words = [cell for cell in top if not hints.is_number(cell)]
    spaced, many = text.separator == SPACE, len(rows) > 20
    if not words or below.intersection(words) or (not spaced and len(top) > (3 if many else 1)):
        return text
    certain = _reads_as_title(top, below, spaced)
    odd = ask and many and _stands_out(top[0], below)
    if not (certain or odd) or _recurs(words[0], text.after(rows[0].line)):
        return text
    if not certain:
        raise SpecError(
            f"line {rows[0].line} could be a title or a basket. If it is a title, delete it or start it with '# '; "
            "if it is a basket, set source.header: false."
        )
    note(f"Skipping line {rows[0].line}, which is taken for a title.")
    return text.after(rows[0].line)


def _reads_as_title(top: Sequence[str], items: set[str], spaced: bool) -> bool:
    """It has a word that titles have and these items lack, or it is a phrase above items that are all numbers."""
    title = " ".join(top)
    if _TITLE_WORDS.search(title) and not any(map(_TITLE_WORDS.search, items)):
        return True
    is_phrase = sum(map(str.isalpha, title.split())) > 1 and (spaced or len(top) == 1)
    return is_phrase and all(map(hints.is_number, items))


def _stands_out(cell: str, items: set[str]) -> bool:
    """By having more words than any item, or a capital or a year where next to none has."""
    if len(cell.split()) > max(2, *(len(item.split()) for item in items)):
        return True
    marks = (re.compile(r"^[A-Z][a-z]").search, re.compile(r" (19|20)\d\d\b").search)
    return any(mark(cell) and 20 * len(list(filter(mark, items))) < len(items) for mark in marks)


def _recurs(cell: str, text: Delimited) -> bool:
    ends = re.escape(f'\n"{text.separator}')
    return re.compile(f"{re.escape(cell)}(?![^{ends}])".encode()).search(text.data, text.start) is not None


def _units(row: Sequence[str], body: Cells) -> bool:
    """Whether the row has short labels over columns of numbers, and nothing over any other."""
    numeric = {place for place, only in numeric_columns(body).items() if only}
    places = {place for place, cell in enumerate(row[:200]) if cell}
    labels = all(len(cell) <= 10 and not hints.is_number(cell) for cell in row)
    unit = any(re.fullmatch(r"[-$€£%]|[(\[].*[)\]]|[kmc]?[gmls]|°?[CF]|USD|EUR|GBP|years|min|h", cell) for cell in row)
    return len(body) > 2 and places <= numeric and labels and unit and len(places) > 1 - (len(row) > len(places))


def below_units(text: Delimited) -> Delimited:
    """`text` starts under the header."""
    rows = [row for row in text.head if any(row.cells)]
    if not rows or not _units(rows[0].cells, [row.cells for row in rows[1:]]):
        return text
    if any(set(row.cells) & set(filled(rows[0].cells)) for row in rows[1:]):
        return text
    note(f"Skipping line {rows[0].line}, which holds units.")
    return text.after(rows[0].line)


def _totals(row: Sequence[str]) -> bool:
    cells = filled(row)
    return bool(cells) and hints.is_total(cells[0]) and not any(map(str.isalpha, cells[1:]))


def above_totals(text: Delimited) -> Delimited:
    above, last = text.split_last()
    if not _totals(last) or any(_totals(row.cells) for row in above.head):
        return text
    note("Skipping the last row, which holds totals.")
    return above
