"""From delimited text to named columns: what stands above the data, whether there is a header, and whether the rows
are baskets, whose cells have no columns."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.errors import SpecError
from synthspec.progress import note
from synthspec.source.arrays import factorize, list_cells, lists, spread, texts, to_arrow, to_numpy
from synthspec.source.containers.delimited import FORMULA, SPACE, Delimited, Row
from synthspec.source.containers.frame import Block, Frame, column_names
from synthspec.source.layouts import hints
from synthspec.spec.source import SourceOptions
from synthspec.transactions import starts_of

Cells = Sequence[Sequence[str]]
_TITLE_ROWS = 10


def framed(text: Delimited, options: SourceOptions, baskets_in_doubt: bool = False) -> Frame:
    told = options.header if text.headed is None else text.headed
    if text.headed is None and text.aliases is None:
        text = _below_title(text, told)
    rows = [row.cells for row in text.head if any(row.cells)]
    if not rows:
        return _baskets(text, ())
    first, body = rows[0], rows[1:]
    in_columns = options.layout in ("long", "onehot", "table") or bool(options.columns)
    if told is None:
        named = any(not key.isdecimal() for key in (*options.keys, options.item or "1", options.count or "1"))
        by_position = any(key.isdecimal() and key not in first for key in options.keys)
        told = named or (not by_position and text.aliases is None and _is_header(first, body, options.layout))
    if told:
        text = text.after(next(row.line for row in text.head if any(row.cells)))
        header = [re.sub(f"^'(?={FORMULA})", "", name) for name in _trimmed(first)]
        lead = 1 if first[0] in options.keys or hints.is_basket_key(first[0]) or hints.is_identifier(first[0]) else 0
        overflowing = any(len(_trimmed(row)) > len(header) for row in body)
        if overflowing and not in_columns and _names_baskets(header) and options.item is None:
            return _baskets(text, column_names(header[:lead]))
        width = max(len(header), *(len(_trimmed(row)) for row in body if len(row) <= len(first)), 0)
        return _columns(text, column_names(header + [""] * (width - len(header))), len(first), body)
    if in_columns or options.item is not None:
        width = max(len(_trimmed(row)) for row in rows)
        return _columns(text, _positions(width), max(width, len(first)), rows)
    lead = max(
        (int(key) for key in (*options.keys, options.count) if key and key.isdecimal() and len(key) < 4), default=0
    )
    if not lead and text.aliases is None and _starts_with_id(rows):
        note("The first cell of each line is taken for its id, since no value of it repeats; source.id: [] keeps it.")
        lead = options.id is None
    elif options.layout == "auto" and text.aliases is None and not baskets_in_doubt:
        _refuse_columns(rows, text.separator)
    return _baskets(text, _positions(lead))


def _positions(width: int) -> tuple[str, ...]:
    return column_names([""] * width)


def _trimmed(row: Sequence[str]) -> list[str]:
    end = len(row)
    while end and not row[end - 1]:
        end -= 1
    return list(row[:end])


def _filled(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell]


def _below_title(text: Delimited, has_header: bool | None) -> Delimited:
    """Skip a title, export details or group names: top rows that share no value with the data, and that end at a
    blank row or at a header which is wider than they are."""
    head = text.head
    counts = Counter(cell for row in head for cell in set(row.cells) if cell)
    top: list[Row] = []
    for row in head[:_TITLE_ROWS]:
        if any(counts[cell] > 1 and not hints.is_number(cell) for cell in row.cells) and text.separator != SPACE:
            break
        top.append(row)
    skipped = 0
    for place in range(1, len(top) + 1):
        above = [_filled(row.cells) for row in top[:place] if any(row.cells)]
        below = [row.cells for row in head[place:] if any(row.cells)]
        if not above or len(below) < 2 or all(map(hints.is_number, above[0])) or skipped:
            continue
        widest = max(map(len, above))
        headed = has_header is not False and widest < len(_filled(below[0])) and _is_header(below[0], below[1:], "auto")
        regular = sum(len(row) == len(below[0]) for row in below) > 0.9 * len(below)
        ends_blank = not any(top[place - 1].cells) and len(below) > 2 * len(above)
        wordy = text.separator == SPACE and all(hints.is_number(row[0]) for row in below)
        prose = widest <= 2 and any(re.search(r"[ :]", cell) for row in above for cell in row)
        if (headed and regular and not hold_baskets(below[1:]) and (ends_blank or 2 * widest <= len(below[0]) + 1)) or (
            ends_blank and (prose or wordy)
        ):
            skipped = place
    if not skipped:
        return text
    note(f"Skipping the title or notes above the data, down to line {top[skipped - 1].line}.")
    return text.after(top[skipped - 1].line)


def _names_baskets(header: Sequence[str]) -> bool:
    """Whether these are names such as `id, items` or `Item 1, Item 2`."""
    names = _filled(header)
    if all(map(str.isdecimal, names)):
        return False
    return all(
        hints.is_slot(name) or hints.item_rank(name) == 2 or hints.is_basket_key(name) or hints.is_identifier(name)
        for name in names
    )


def _is_header(first: Sequence[str], body: Cells, layout: str) -> bool:
    names = _filled(first)
    below = {cell for row in body for cell in row}
    recurring = sum(name in below for name in names)
    flags = bool(body) and all(hints.amount(cell) is not None for cell in {cell for row in body for cell in row[1:]})
    if sum(map(hints.is_number, names)) > len(names) / 2:
        # Numbers name columns in a one-hot file of item codes, and in a frame that pandas saved.
        even = all(len(row) == len(first) for row in body) and len(set(names)) == len(names) > 1
        binary = flags and {cell for row in body for cell in row[1:]} <= {"0", "1", ""} and not set(names) <= {"0", "1"}
        counted = names == [str(place) for place in range(len(names))] and not any(map(hints.is_number, below))
        worded = not hints.is_number(first[0]) and all(hints.is_number(row[0]) for row in body)
        return even and bool(body) and (binary or counted or worded or (layout == "onehot" and binary))
    if layout in ("long", "onehot", "table"):
        return recurring <= len(names) / 2 or (flags and not set(names) <= below)
    if not recurring and _names_baskets(first) and (len(names) > 1 or not hints.is_slot(names[0])):
        return True
    if not body or (2 * recurring >= len(names) and not (flags and len(first) > 1)):
        return False
    if sum(len(_trimmed(row)) > len(first) for row in body) > max(1, 0.05 * len(body)):
        return False
    if len(first) == 1:
        return all(hints.is_number(row[0]) for row in body)
    if layout == "baskets":
        return not recurring and any(map(hints.is_identifier, names))
    short = sum(len(row) != len(first) for row in body)
    gaps = any(len(_filled(row)) < len(_trimmed(row)) for row in body)
    if short > 0.1 * len(body) and not gaps and not _has_kinds(body):
        return False
    return not hold_baskets(body) and not (recurring and _shared_share(body) > 0.5 and not _repeats(body))


def _repeats(rows: Cells) -> bool:
    """Whether rows often hold a value twice, as those of tables do and baskets seldom."""
    return sum(len(set(cells)) < len(cells) for cells in map(_filled, rows)) > max(2, 0.25 * len(rows))


def _shared_share(rows: Cells) -> float:
    """The share of cells whose value also stands in another column."""
    columns = Counter(cell for cell, _ in {(cell, place) for row in rows for place, cell in enumerate(row) if cell})
    cells = [cell for row in rows for cell in row if cell]
    return sum(columns[cell] > 1 for cell in cells) / max(len(cells), 1)


def _has_kinds(rows: Cells) -> bool:
    """Whether one column holds only numbers and another only words."""
    kinds: dict[int, set[bool]] = {}
    for row in rows:
        for place, cell in enumerate(row):
            if cell.lower() not in hints.MISSING:
                kinds.setdefault(place, set()).add(hints.is_number(cell))
    return len(rows) > 2 and {True} in kinds.values() and {False} in kinds.values()


def hold_baskets(rows: Cells) -> bool:
    """Rows of different lengths, filled from the left, whose values turn up in any place."""
    if len({len(_trimmed(row)) for row in rows}) < 2 or any(len(_filled(row)) < len(_trimmed(row)) for row in rows[:5]):
        return False
    lengths = Counter(len(_trimmed(row)) for row in rows)
    uneven = max(lengths.values()) < 0.9 * len(rows)
    flags = all(hints.amount(cell) is not None and len(cell) < 2 for row in rows[:50] for cell in row[1:])
    return uneven and not flags and not _repeats(rows) and _shared_share(rows) > 0.5


def _starts_with_id(rows: Cells) -> bool:
    """Whether each line starts with a value that is found nowhere else, or with the next number of a count."""
    firsts = [row[0] for row in rows]
    rest = [cell for row in rows for cell in row[1:] if cell]
    if len(rows) < 4 or len(set(firsts)) < len(rows) or len(set(rest)) > 0.8 * len(rest) or not rest:
        return False
    if len({len(_trimmed(row)) for row in rows}) < 2:
        return False
    stems = {re.sub(r"\d+", "0", cell) for cell in firsts}
    counted = all(cell.isdecimal() and len(cell) < 19 for cell in firsts) and all(
        int(a) + 1 == int(b) for a, b in pairwise(firsts)
    )
    apart = not set(firsts) & set(rest) and (
        len(rows) >= 30 or (len(stems) == 1 and not stems & {re.sub(r"\d+", "0", cell) for cell in rest})
    )
    return apart or (counted and len(rows) >= 30)


def _refuse_columns(rows: Cells, separator: str) -> None:
    """Without a header, rows of one length may be baskets, but also a long file or a table."""
    rows = [_trimmed(row) for row in rows]
    width = len(rows[0])
    if width < 2 or sum(len(row) == width for row in rows) < 0.95 * len(rows) or len(set(map(tuple, rows))) < 3:
        return
    keys = [row[0] for row in rows]
    apart = not set(keys) & {cell for row in rows for cell in row[1:]}
    grouped = sum(a != b for a, b in pairwise(keys)) + 1 == len(set(keys))
    numbers = all(hints.is_number(cell) for row in rows for cell in row)
    unsorted = numbers and len(rows) >= 30 and any((len(a), a) > (len(b), b) for row in rows for a, b in pairwise(row))
    keyed = width <= 6 and 2 < len(set(keys)) < len(rows) and (apart or (grouped and numbers) or unsorted)
    if keyed or _has_kinds(rows) or (_repeats(rows) and not (separator == SPACE and len(rows) < 30)):
        raise SpecError(
            f"it has no header and {width} cells in each row, so it could be baskets, a long file or a table. Set "
            "source.layout to baskets, long, onehot or table; its columns are then known by their numbers, from 1."
        )


def _columns(text: Delimited, names: tuple[str, ...], width: int, rows: Cells) -> Frame:
    """`width` also counts the empty, nameless columns at the end, which are read but not shown."""
    every = names + tuple(f"\0{place}" for place in range(len(names), width))
    sample = {name: [row[place] if place < len(row) else "" for row in rows] for place, name in enumerate(names)}
    shown = tuple(name for name in names if any(sample[name]) or not re.fullmatch(r"column \d+", name)) or names
    if rows and _is_totals(rows[-1]):
        sample = {name: cells[:-1] for name, cells in sample.items()}
    bottom = _without_totals(text)
    return Frame(
        shown,
        lambda chosen: bottom.columns(every, chosen),
        {name: sample[name] for name in shown},
        separator=text.separator,
    )


def _is_totals(row: Sequence[str]) -> bool:
    cells = _filled(row)
    return bool(cells) and hints.is_total(cells[0]) and not any(map(str.isalpha, cells[1:]))


def _without_totals(text: Delimited) -> Delimited:
    above, last = text.split_last()
    if not _is_totals(last) or sum(_is_totals(row.cells) for row in text.head) > 1:
        return text
    note("Skipping the last row, which holds totals.")
    return above


def _baskets(text: Delimited, lead: Sequence[str]) -> Frame:
    """The `lead` cells of each row as columns, and the rest as the list column `items`."""

    def blocks(chosen: Sequence[str]) -> Iterator[Block]:
        for rows, lines in text.ragged():
            lengths, cells = list_cells(rows)
            starts = starts_of(lengths)
            columns = {
                name: spread(cells, np.where(lengths > place, starts[:-1] + place, -1))
                for place, name in enumerate(lead)
            }
            columns["items"] = pc.list_slice(rows, len(lead)) if lead else rows
            if text.aliases:
                codes, words = factorize(cells)
                named = texts(text.aliases.get(word, word) for word in words.to_pylist())
                columns["items"] = lists(starts, spread(named, codes))
            # Bare separators are an empty row of a spreadsheet, not a basket.
            written = np.diff(starts_of(to_numpy(pc.binary_length(pc.ascii_trim_whitespace(cells))))[starts])
            kept = (written > 0) | (lengths == 1)
            table = pa.table([columns[name] for name in chosen], chosen)
            yield Block(table, lines) if kept.all() else Block(table.filter(to_arrow(kept)), lines[kept])

    rows = [row.cells for row in text.head if any(row.cells)]
    sample = {name: [row[place] for row in rows if place < len(row)] for place, name in enumerate(lead)}
    return Frame((*lead, "items"), blocks, sample, listed=("items",), separator=text.separator)
