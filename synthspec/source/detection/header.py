"""Headers of several rows, as survey tools and pivot tables write them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from synthspec.source import hints
from synthspec.source.detection.shapes import Cells, filled, hold_baskets, trimmed
from synthspec.source.formats.frame import carried

MAX_HEADER_ROWS = 3
_MIN_BODY_ROWS = 8
_NUMBER_OR_TIME = re.compile(r"[-+$€£]?\d[\d.,:/ TZ+%-]*([AP]M)?")


def header_rows(rows: Cells) -> int:
    """How many of the top rows are the header, given that the first one is."""
    body = rows[MAX_HEADER_ROWS:]
    if len(body) < _MIN_BODY_ROWS or hold_baskets(body):
        return 1
    columns = [Counter(column) for column in zip_longest(*body, fillvalue="")]
    spanning = _spans(rows[0], rows[1])
    count = 1
    while count < MAX_HEADER_ROWS and _is_no_record(rows[count], columns, spanning and count == 1):
        count += 1
    return count


def _spans(top: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a name goes on over the next column, by a gap or by being repeated."""
    return any(own and name in ("", left) for left, name, own in zip(top, top[1:], below[1:], strict=False))


def _is_no_record(row: Sequence[str], columns: Sequence[Counter[str]], expected: bool) -> bool:
    """Whether its cells are out of place in most of the columns that can tell: those of numbers, or of a few values.

    A rare record could be so too, so more is asked where the row above does not make it `expected`.
    """
    among_numbers, among_words, labelled = [], [], False
    for cell, column in zip(row, columns, strict=False):
        values = [value for value in column if value.lower() not in hints.MISSING]
        if values and all(map(_NUMBER_OR_TIME.fullmatch, values)):
            worded = any(map(str.isalpha, cell)) and cell.lower() not in hints.MISSING
            worded = worded and not _NUMBER_OR_TIME.fullmatch(cell)
            labelled |= worded
            among_numbers.append(worded or (not cell and cell not in column))
        # A tick box holds its own name.
        elif len(values) > 1 and min(column.values()) > 1:
            among_words.append(cell not in column)
    misfits = among_numbers + among_words
    if 2 * sum(misfits) <= len(misfits):
        return False
    if expected:
        return any(among_numbers) or (len(misfits) > 1 and all(misfits))
    return labelled and sum(among_numbers) > 1


def joined_names(header: Cells) -> list[str]:
    """The top row's names. Columns that share one are told apart by the row below: `Which films? - Red Moon`."""
    top, below = header[:2]
    groups = carried(top)
    sizes = Counter(group for group, name, own in zip(groups, top, below, strict=False) if name or own)
    return [
        " - ".join(filled([group, own])) if own and (sizes[group] > 1 or not group) else name
        for group, name, own in zip_longest(groups, top, below[: len(top)], fillvalue="")
    ]


def continues_in(top: Sequence[str], below: Sequence[str]) -> bool:
    """Whether the lower row cannot name the columns alone, so that the row above it is no title."""
    if len(top) != len(below) or len(filled(top)) < 2:
        return False
    unnamed = [name for name, own in zip(top, below, strict=True) if name and not own]
    has_gaps = len(filled(top)) < len(trimmed(top))
    repeats = len(set(filled(below))) < len(filled(below))
    return repeats or any(has_gaps or hints.is_identifier(name) for name in unnamed)
