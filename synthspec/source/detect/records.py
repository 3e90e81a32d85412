"""Reading each layout into records: one for each transaction, with its id and its number of duplicates."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Hashes, Items, Itemsets, Mask
from synthspec.core.messages import note
from synthspec.source.arrays import (
    Column,
    as_text,
    factorize,
    is_list,
    list_cells,
    spread,
    text_lists,
    to_arrow,
    to_numpy,
    whole,
)
from synthspec.source.detect import hints
from synthspec.source.detect.evidence import cell_separator
from synthspec.source.detect.keys import baskets_by_key
from synthspec.source.detect.plan import Plan
from synthspec.source.formats.delimited import unquoted
from synthspec.source.formats.frame import Block, Frame, listing


class Named(NamedTuple):
    """Itemsets over names that are not numbered for good yet."""

    rows: Itemsets
    names: list[str]
    values: Hashes | None = None
    """For each row of a table, a hash of its numbers and dates, of which the items tell only the bins."""

    def take(self, chosen: Counts) -> "Named":
        if np.array_equal(chosen, np.arange(len(self.rows))):
            return self
        return Named(self.rows.take(chosen), self.names, None if self.values is None else self.values[chosen])


@dataclass(frozen=True, eq=False)
class Records:
    content: Named | pa.Table
    """Itemsets, or in a table the columns as they were read."""
    size: int
    ids: pa.Table | None
    """The key columns."""
    counts: Counts | None
    beside: pa.Table
    """The further columns that were asked for, with a row for each row of the file."""
    row_index: Counts | Items
    """The record that each row of `beside` belongs to, or -1."""
    repeated: int = 0
    """How many records name an item more than once."""


def read_records(frame: Frame, plan: Plan, beside: Sequence[str] = ()) -> Records:
    """The columns `beside` are read in the same pass, and change no record."""
    if plan.layout == "onehot":
        return _onehot(frame, plan, beside)
    wanted = {*plan.columns, *beside}
    block = frame.read([name for name in frame.names if name in wanted])
    if plan.layout == "long":
        return _long(block, plan, beside)
    further, kept = block.table.select(beside), np.ones(len(block.table), bool)
    if not frame.typed and not frame.listed:
        kept = np.any([_filled(block.table[name]) for name in plan.columns], axis=0)
        block = block.keep(kept)
    ids, counts, size = _ids(block.table, plan), _counts(block, plan), len(block.table)
    if plan.layout == "table":
        used = {*plan.keys, *plan.items}
        table = block.table.select([name for name in frame.names if name in used])
        return Records(table, size, ids, counts, further, _numbered(kept))
    columns = [block.table[name] for name in plan.items]
    if len(columns) == 1 and not is_list(columns[0].type):
        columns = [split_cells(columns[0], _item_separator(frame.sample[plan.items[0]], plan.items[0]))]
    row_index, cells = zip(*map(cells_of, columns), strict=True)
    words = cells[0] if len(cells) == 1 else pa.chunked_array([whole(as_text(part)) for part in cells])
    named, repeated = _itemsets(np.concatenate(row_index), *factorize(words), size)
    return Records(named, size, ids, counts, further, _numbered(kept), repeated)


def _numbered(kept: Mask) -> Counts:
    return np.where(kept, np.cumsum(kept) - 1, -1)


def cells_of(column: Column) -> tuple[Counts, Column]:
    """Every value of a column of lists or of single values, with its row."""
    if not is_list(column.type):
        return np.arange(len(column)), column
    lengths, cells = list_cells(column)
    if pa.types.is_struct(cells.type):
        fields = [field.name for field in cells.type]
        named = list(filter(hints.is_item, fields)) or list(filter(hints.may_be_item, fields))
        if len(named) != 1:
            raise SpecError(f"its lists hold records, with {listing(fields)}. Call the one that names the item `item`.")
        cells = pc.struct_field(cells, fields.index(named[0]))
    return np.repeat(np.arange(len(column)), lengths), cells


def split_cells(column: Column, separator: str | None) -> Column:
    """Lists written as text, `a|b` or `['a', 'b']`, as a list column."""
    if separator is None:
        return column
    codes, words = factorize(column)
    if pc.match_substring_regex(words, r"(?s)^[\[{].*[\]}]$").false_count == 0:
        return spread(text_lists([_bracketed(word[1:-1]) for word in words.to_pylist()]), codes)
    return spread(pc.split_pattern(words, separator), codes)


def _bracketed(text: str) -> list[str]:
    """The entries of a list as JSON, Python or R prints it."""
    found = re.findall(r"""\s*(?:'((?:[^'\\]|\\.)*+)'|("(?:[^"\\]|\\.)*+")|([^,]+))""", text)
    return [unquoted(double) or re.sub(r"\\(.)", r"\1", single) or bare for single, double, bare in found]


def _item_separator(cells: Sequence[str], name: str) -> str | None:
    """A lone item column is known to hold baskets, so less evidence will do than in a table."""
    marks = [mark for mark in "|;," if sum(mark in cell for cell in cells) > 0.05 * len(cells)]
    separator = cell_separator(cells) or next(iter(marks), None)
    words = {word for cell in cells for word in cell.split()}
    if (
        separator is None
        and any(" " in cell for cell in cells)
        and (all(map(str.isdecimal, words)) or len(words) < len(set(cells)) / 2)
    ):
        separator = " "
    if separator:
        note(f"The cells of {name!r} are split into items at {separator!r}.")
    return separator


def _filled(column: Column) -> Mask:
    return to_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) * to_numpy(column.is_valid(), bool) > 0


def _itemsets(row_index: Counts | Items, codes: Items, words: pa.Array, size: int) -> tuple[Named, int]:
    if pc.ends_with(words, ".0").true_count and not pc.match_substring_regex(words, r"^\d+(\.0)?$").false_count:
        merged = pc.dictionary_encode(pc.replace_substring(words, ".0", ""))
        # A data frame saves item numbers as 7.0 in the columns that have gaps, and as 7 in the others.
        if len(words) - len(merged.dictionary) > 2:
            note("Item numbers are written both as 7 and as 7.0; the two are read as one item.")
            codes, words = np.append(to_numpy(merged.indices, np.int32), -1)[codes], merged.dictionary
    if codes.min(initial=0) < 0:
        row_index, codes = row_index[codes >= 0], codes[codes >= 0]
    rows = Itemsets.from_cells(row_index, codes, size)
    repeated = int((np.bincount(row_index, minlength=size) > rows.lengths).sum()) if len(rows.items) < len(codes) else 0
    return Named(rows, words.to_pylist()), repeated


def _ids(table: pa.Table, plan: Plan) -> pa.Table | None:
    return table.select(plan.keys) if plan.keys else None


def _counts(block: Block, plan: Plan) -> Counts | None:
    if plan.count is None:
        return None
    codes, words = factorize(block.table[plan.count])
    cells = [*words.to_pylist(), ""]
    counts = np.array([_count(cell) for cell in cells])[codes]
    if (counts < 0).any():
        row = int(np.argmax(counts < 0))
        raise SpecError(
            f"row {block.lines[row]:,}, column {plan.count!r} holds {cells[codes[row]][:40]!r}, "
            "but a count must be a whole number, 0 or more."
        )
    return counts


def _count(cell: str) -> int:
    if re.fullmatch(r"[1-9]\d{0,2}([,. ]\d{3})+", cell):
        cell = re.sub(r"\D", "", cell)
    number = hints.amount(cell) if hints.is_number(cell) else None
    return int(min(number, 2**31)) if number is not None and min(number, 2**31) % 1 == 0 else -1


def _long(block: Block, plan: Plan, beside: Sequence[str]) -> Records:
    listed = is_list(block.table[plan.items[0]].type)
    rows, cells = cells_of(block.table[plan.items[0]]) if listed else (slice(None), block.table[plan.items[0]])
    with ThreadPoolExecutor(1) as pool:
        items = pool.submit(factorize, cells)
        baskets = baskets_by_key([block.table[key] for key in plan.keys])
        codes, words = items.result()
    size = int(baskets.max(initial=-1)) + 1
    members = np.zeros(size + 1, np.int32)
    members[baskets] = np.arange(len(baskets), dtype=np.int32)
    ids = block.table.select(plan.keys).take(to_arrow(members[:size]))
    counts = _counts(block.keep(baskets >= 0), plan) if plan.count else None
    row_index = baskets[rows]
    _check_keyless(int(((row_index < 0) & (codes >= 0)).sum()), len(row_index))
    codes[row_index < 0] = -1
    named, repeated = _itemsets(row_index, codes, words, size)
    counts = None if counts is None else _by_basket(counts, baskets[baskets >= 0], size)
    return Records(named, size, ids, counts, block.table.select(beside), baskets, repeated)


def _check_keyless(keyless: int, rows: int) -> None:
    if keyless > rows / 3:
        raise SpecError(
            f"{keyless:,} of its {rows:,} rows have an item but no basket key, as merged cells leave them. "
            "Fill the key in on every row, or name another column in source.id."
        )
    if keyless:
        note(f"Skipping {keyless:,} rows that have an item but no basket key.")


def _by_basket(counts: Counts, baskets: Items, size: int) -> Counts:
    by_basket = np.zeros(size, np.int64)
    by_basket[baskets] = counts
    if (by_basket[baskets] != counts).any():
        raise SpecError(
            "source.count differs between the rows of one basket, so it is not the basket's number of duplicates. "
            "If it is a quantity, remove source.count: an item counts once in a basket."
        )
    return by_basket


def _onehot(frame: Frame, plan: Plan, beside: Sequence[str]) -> Records:
    """A block at a time, so that memory follows the cells that are set."""
    parts, labels, further, filled = [], [], [], []
    others = [name for name in plan.columns if name not in plan.items]
    if not plan.items:
        raise SpecError("it has no one-hot columns. Check source.separator and source.layout.")
    for block in frame.blocks(list(dict.fromkeys([*plan.columns, *beside]))):
        present, written = _flags(block, plan.items)
        kept = written | frame.typed | np.any([_filled(as_text(block.table[name])) for name in others], axis=0)
        items, row_index = np.nonzero(present[:, kept])
        parts.append(Itemsets.from_cells(row_index, items, int(kept.sum())))
        labels.append(Block(block.table.select(others), block.lines).keep(kept))
        further.append(block.table.select(beside))
        filled.append(kept)
    rows = Itemsets.concat(parts)
    block = Block(pa.concat_tables([part.table for part in labels]), np.concatenate([part.lines for part in labels]))
    ids, counts, row_index = _ids(block.table, plan), _counts(block, plan), _numbered(np.concatenate(filled))
    return Records(Named(rows, list(plan.items)), len(rows), ids, counts, pa.concat_tables(further), row_index)


def _flags(block: Block, names: Sequence[str]) -> tuple[Mask, Mask]:
    """(columns, rows): which cells are set; and which rows have anything written in them."""
    present = np.zeros((len(names), len(block.table)), bool)
    written = np.zeros(len(block.table), bool)
    columns = block.table.select(names).columns
    by_type: dict[pa.DataType, list[int]] = {}
    for place, column in enumerate(columns):
        by_type.setdefault(column.type, []).append(place)
    for kind, places in by_type.items():
        codes, words = factorize(pa.chunked_array([chunk for place in places for chunk in columns[place].chunks], kind))
        codes = codes.reshape(len(places), len(block.table))
        cells = [*words.to_pylist(), ""]
        amounts = np.array([hints.amount(cell) for cell in cells], float)
        if np.isnan(amounts).any():
            row, place = np.argwhere(np.isnan(amounts)[codes].T)[0]
            raise SpecError(
                f"row {block.lines[row]:,}, column {names[places[place]]!r} holds {cells[codes[place, row]][:40]!r}. "
                "A one-hot cell is empty, 0, 1, a quantity, true, false, yes or no. If this column is no item, name "
                "it in source.id, drop it in source.columns, or set source.layout: table."
            )
        present[places] = (amounts > 0)[codes]
        written |= (codes >= 0).any(axis=0)
    return present, written
