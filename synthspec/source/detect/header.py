"""From delimited text to named columns. The cells of baskets have no columns, so they become one column of lists."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import starts_of
from synthspec.core.messages import note
from synthspec.source.arrays import factorize, list_cells, lists, spread, texts, to_numpy
from synthspec.source.detect import hints, shapes
from synthspec.source.detect.evidence import cell_separator
from synthspec.source.detect.margins import above_totals, below_bare_title, below_title, below_units
from synthspec.source.detect.shapes import Cells, trimmed
from synthspec.source.formats.delimited import FORMULA, Delimited, cell_at
from synthspec.source.formats.frame import Block, Frame, column_names, position
from synthspec.source.personal import personal_values
from synthspec.spec.source import SourceOptions


def framed(text: Delimited, options: SourceOptions, baskets_in_doubt: bool = False) -> Frame:
    """Where the rows could be baskets or have columns, it asks, unless `baskets_in_doubt`."""
    headed = options.header if text.headed is None else text.headed
    if text.headed is None:
        text = text if headed is False else _from_marked_header(text, options)
        text = below_title(text, may_have_header=headed is not False)
        if headed is False or (headed is None and not _may_name_columns(_rows(text), options)):
            text = below_bare_title(text, ask=headed is None and not baskets_in_doubt)
    rows = _rows(text)
    if not rows:
        return _baskets(text, (), headed=False)
    header = _header(rows)
    if headed is None:
        headed = _has_header(header, rows[1:], options)
    if headed is None and not baskets_in_doubt:
        raise SpecError("its first row could be column names or data. Say which: set source.header to true or false.")
    if headed:
        first_line = next(row.line for row in text.head if any(row.cells))
        return _under_header(text.after(first_line), header, options)
    return _without_header(text, options, ask=options.layout == "auto" and not (baskets_in_doubt or text.aliases))


def _rows(text: Delimited) -> list[list[str]]:
    return [row.cells for row in text.head if any(row.cells)]


def _header(rows: Cells) -> list[str]:
    first, body = rows[0], rows[1:]
    # R leaves the column of row names out of the header.
    row_names = len(body) > 3 and {len(row) for row in body} == {len(first) + 1} and all(row[-1] for row in body)
    row_names = row_names and len({row[0] for row in body}) == len(body) and not any(map(hints.is_number, first))
    return [""] * row_names + [re.sub(f"^'(?={FORMULA})", "", name) for name in first]


def _named_columns(options: SourceOptions) -> list[str]:
    return [name for name in (*options.keys, options.item, options.count, options.person, *options.columns) if name]


def _has_header(header: Sequence[str], body: Cells, options: SourceOptions) -> bool | None:
    if any(position(name) is None for name in _named_columns(options)):
        return True
    return _reads_as_header(header, body, options.layout)


def _reads_as_header(first: Sequence[str], body: Cells, layout: str) -> bool | None:
    """Column names are published, so a row with any sign of being a record is never taken for them unasked."""
    headed = shapes.is_header(first, body, layout)
    if not headed or shapes.hold_flags(body):
        return headed
    return None if personal_values(texts(first)).any() or shapes.recur_in_columns(first, body) else True


def _from_marked_header(text: Delimited, options: SourceOptions) -> Delimited:
    """A header such as `# of rooms,city` looks like a comment, but it fits the columns, and no other row names them."""
    above = text.with_comment()
    if above is None or options.layout == "baskets" or any(map(position, _named_columns(options))):
        return text
    first, *body = _rows(above)
    if len(first) < 2 or not body or sum(len(row) == len(first) for row in body) < 0.9 * len(body):
        return text
    if _reads_as_header(_header(body), body[1:], "auto") or shapes.hold_baskets(body):
        return text
    return above if _reads_as_header(first, body, "auto") else text


def _may_name_columns(rows: Cells, options: SourceOptions) -> bool:
    """Whether the first row may be a header. Over ragged baskets it must have names such as `id, items`."""
    if (
        not rows
        or _in_columns(options)
        or options.keys
        or options.count
        or options.person
        or shapes.name_baskets(rows[0])
    ):
        return True
    if all(len(row) > len(rows[0]) + 1 for row in rows[1:]):
        return False
    return not shapes.hold_baskets(rows[1:]) and _has_header(_header(rows), rows[1:], options) is not False


def _in_columns(options: SourceOptions) -> bool:
    treated = any(how != "personal" for how in options.columns.values())
    return options.layout in ("long", "onehot", "table") or bool(options.item) or treated


def _under_header(text: Delimited, header: list[str], options: SourceOptions) -> Frame:
    names = trimmed(header)
    overflowing = [len(trimmed(row)) > len(header) for row in _rows(text)]
    # Where the spec asks for columns, a few long rows are slips, but many are a table's last column of lists.
    lists_last = (
        options.layout in ("baskets", "table") and not options.item and 10 * sum(overflowing) > len(overflowing)
    )
    ragged = lists_last or (any(overflowing) and not _in_columns(options))
    if ragged and (options.layout == "baskets" or shapes.name_baskets(names)):
        lead = [name for name in names if not (hints.is_slot(name) or hints.is_item(name))]
        return _baskets(text, column_names(names[: len(lead)]), headed=True)
    return _columns(above_totals(below_units(text)), header, headed=True)


def _without_header(text: Delimited, options: SourceOptions, ask: bool) -> Frame:
    rows = _rows(text)
    if _in_columns(options):
        return _columns(above_totals(text), [""] * max(map(len, rows)), headed=False)
    widths = {len(trimmed(row)) for row in rows}
    if widths in ({1}, {2}) and cell_separator([trimmed(row)[-1] for row in rows]):
        # Each basket is in one cell: after its id, or in quotes that a spreadsheet put around the whole line.
        return _columns(text, ["", "items"][-min(widths) :], headed=False)
    lead = max((position(name) or 0 for name in (*options.keys, options.count or "", options.person or "")), default=0)
    if ask and not lead and shapes.may_have_columns(rows):
        raise SpecError(
            "it has no header and its rows are of one length, so it could be baskets, a long file or a table. Set "
            "source.layout to baskets, long, onehot or table; columns are then known by their numbers, from 1."
        )
    if not lead and options.id is None and not text.aliases and shapes.start_with_ids(rows):
        note("The first cell of each line never recurs, so it is taken for an id; `source.id: []` makes it an item.")
        lead = 1
    elif ask and lead and len(set(map(len, rows))) == 1 and not shapes.hold_baskets([row[lead:] for row in rows]):
        return _columns(text, [""] * len(rows[0]), headed=False)
    return _baskets(text, column_names([""] * min(lead, max(map(len, rows)))), headed=False)


def _sample(text: Delimited, names: Sequence[str]) -> dict[str, list[str]]:
    rows = _rows(text)
    return {name: [row[place] if place < len(row) else "" for row in rows] for place, name in enumerate(names)}


def _columns(text: Delimited, header: Sequence[str], headed: bool) -> Frame:
    """A column with neither a name nor values is read past, but not shown."""
    names = column_names(header)
    sample = _sample(text, names)
    shown = {name: sample[name] for name, written in zip(names, header, strict=True) if written or any(sample[name])}
    return Frame(tuple(shown), partial(text.columns, names), shown, separator=text.separator, headed=headed)


def _baskets(text: Delimited, lead: Sequence[str], headed: bool) -> Frame:
    """The `lead` cells of each row as columns, and the rest as the list column `items`."""

    def blocks(chosen: Sequence[str], size: int | None = None) -> Iterator[Block]:
        for rows, lines in text.ragged(size):
            lengths, cells = list_cells(rows)
            starts = starts_of(lengths)
            if text.aliases:
                codes, words = factorize(cells)
                rows = lists(starts, spread(texts(text.aliases.get(word, word) for word in words.to_pylist()), codes))
            columns = {name: cell_at(cells, starts, place) for place, name in enumerate(lead)}
            columns["items"] = pc.list_slice(rows, len(lead)) if lead else rows
            block = Block(pa.table([columns[name] for name in chosen], chosen), lines)
            if text.separator == " ":
                yield block
                continue
            # Bare separators are an empty row of a spreadsheet, not a basket.
            letters = np.diff(starts_of(to_numpy(pc.binary_length(pc.ascii_trim_whitespace(cells))))[starts])
            yield block.keep((letters > 0) | (lengths == 1))

    return Frame((*lead, "items"), blocks, _sample(text, lead), ("items",), separator=text.separator, headed=headed)
