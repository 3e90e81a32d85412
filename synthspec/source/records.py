"""Reading a file as its plan says: one record for each transaction, with its id and its number of duplicates."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Hashes, Items, Itemsets, Mask
from synthspec.core.messages import note
from synthspec.source import arrays, hints, printed
from synthspec.source.arrays import Column, as_text, factorize, is_list, refactorized, to_arrow, to_numpy
from synthspec.source.formats.frame import SAMPLE_ROWS, Block, Frame, listing
from synthspec.source.keys import baskets_by_key, find_ids
from synthspec.source.plan import LONG_LAYOUTS, Plan

MAX_COUNTED_ROWS = 20_000_000
MAX_COUNTED_CELLS = 100_000_000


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

    def without(self, ignored: Sequence[str]) -> "Named":
        unwanted = set(map(arrays.clean, ignored))
        wanted = np.array([name not in unwanted for name in self.names], bool)
        return self._replace(rows=self.rows.keep_items(wanted)) if ignored else self


class Records(NamedTuple):
    content: Named | pa.Table
    """Itemsets, or in a table the columns as they were read."""
    size: int
    ids: pa.Table | None
    """The key columns."""
    counts: Counts | None
    people: dict[str, tuple[Items, pa.Array]]
    """Each of the plan's person columns, factorized, with a code for each row of the file."""
    row_index: Counts | Items
    """The record that each row of the file belongs to, or -1."""
    repeated: int = 0
    """How many records name an item more than once."""

    def numbers(self, excluded: Sequence[str], strict: bool = True) -> Counts:
        """The number of each record that is not excluded, once for each of its duplicates."""
        kept = np.ones(self.size, bool)
        try:
            if excluded and (strict or self.ids is not None):
                kept = ~find_ids(self.ids, excluded, strict)
        except SpecError as failure:
            raise SpecError(f"source.exclude: {failure}") from None
        if self.counts is None:
            return np.flatnonzero(kept)
        lengths = self.content.rows.lengths if isinstance(self.content, Named) else self.content.num_columns
        if self.counts.sum() > MAX_COUNTED_ROWS or (self.counts * lengths).sum() > MAX_COUNTED_CELLS:
            raise SpecError(
                f"with its counts it is past the limit of {MAX_COUNTED_ROWS:,} rows or {MAX_COUNTED_CELLS:,} items in "
                "all. Divide the counts by one number, and set `rows` to the size that you want."
            )
        return np.repeat(np.arange(self.size), self.counts * kept)


def read_records(frame: Frame, plan: Plan) -> Records:
    if plan.layout == "onehot":
        return _onehot(frame, plan)
    wanted = {*plan.columns, *plan.people}
    block = plan.filled(frame).read([name for name in frame.names if name in wanted])
    if plan.layout in LONG_LAYOUTS:
        return _long(block, plan)
    people, kept = block.table.select(plan.people), np.ones(len(block.table), bool)
    if not frame.typed and not frame.listed:
        kept = np.any([_filled(block.table[name]) for name in plan.columns], axis=0)
        block = block.keep(kept)
    if plan.layout == "table":
        used = {*plan.keys, *plan.items}
        return _by_row(block.table.select([name for name in frame.names if name in used]), block, plan, people, kept)
    row_index, cells = zip(
        *(cells_of(split_cells(block.table[name], plan.item_separator)) for name in plan.items), strict=True
    )
    words = cells[0] if len(cells) == 1 else pa.chunked_array([arrays.whole(as_text(part)) for part in cells])
    codes, names = factorize(words)
    if plan.has_quantities:
        codes, names = refactorized(codes, arrays.texts(map(hints.without_quantity, names.to_pylist())))
    named, repeated = _itemsets(np.concatenate(row_index), codes, names, len(block.table))
    return _by_row(named, block, plan, people, kept)._replace(repeated=repeated)


def _by_row(content: Named | pa.Table, block: Block, plan: Plan, people: pa.Table, kept: Mask) -> Records:
    """Where each row is a record. `block` has the rows of the file that are `kept`."""
    ids, row_index = block.table.select(plan.keys) if plan.keys else None, np.where(kept, np.cumsum(kept) - 1, -1)
    return Records(content, len(block.lines), ids, _counts(block, plan), _people(people, plan), row_index)


def _people(table: pa.Table, plan: Plan) -> dict[str, tuple[Items, pa.Array]]:
    return {name: factorize(table[name]) for name in plan.people}


def cells_of(column: Column) -> tuple[Counts, Column]:
    """Every value of a column of lists or of single values, with its row."""
    if not is_list(column.type):
        return np.arange(len(column)), column
    lengths, cells = arrays.list_cells(column)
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
    if printed.are_lists(words[:SAMPLE_ROWS].to_pylist()):
        return arrays.spread(arrays.text_lists(list(map(printed.entries, words.to_pylist()))), codes)
    return arrays.spread(pc.split_pattern(words, separator), codes)


def _filled(column: Column) -> Mask:
    return to_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) * to_numpy(column.is_valid(), bool) > 0


def _itemsets(row_index: Counts | Items, codes: Items, words: pa.Array, size: int) -> tuple[Named, int]:
    if pc.ends_with(words, ".0").true_count and not pc.match_substring_regex(words, r"^\d+(\.0)?$").false_count:
        merged = refactorized(codes, pc.replace_substring(words, ".0", ""))
        # A data frame saves item numbers as 7.0 in the columns that have gaps, and as 7 in the others.
        if len(words) - len(merged[1]) > 2:
            note("Item numbers are written both as 7 and as 7.0; the two are read as one item.")
            codes, words = merged
    if codes.min(initial=0) < 0:
        row_index, codes = row_index[codes >= 0], codes[codes >= 0]
    rows = Itemsets.from_cells(row_index, codes, size)
    repeated = int((np.bincount(row_index, minlength=size) > rows.lengths).sum()) if len(rows.items) < len(codes) else 0
    return Named(rows, words.to_pylist()), repeated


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


def _long(block: Block, plan: Plan) -> Records:
    listed = is_list(block.table[plan.items[0]].type)
    rows, cells = cells_of(block.table[plan.items[0]]) if listed else (slice(None), block.table[plan.items[0]])
    with ThreadPoolExecutor(2) as pool:
        items, people = pool.submit(factorize, cells), pool.submit(_people, block.table, plan)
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
    return Records(named, size, ids, counts, people.result(), baskets, repeated)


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


def _onehot(frame: Frame, plan: Plan) -> Records:
    """A block at a time, so that memory follows the cells that are set."""
    parts, labels, further, filled = [], [], [], []
    others = [name for name in plan.columns if name not in plan.items]
    if not plan.items:
        raise SpecError("it has no one-hot columns. Check source.separator and source.layout.")
    for block in frame.blocks(list(dict.fromkeys([*plan.columns, *plan.people]))):
        present, written = _flags(block, plan.items)
        kept = written | frame.typed | np.any([_filled(as_text(block.table[name])) for name in others], axis=0)
        items, row_index = np.nonzero(present[:, kept])
        parts.append(Itemsets.from_cells(row_index, items, int(kept.sum())))
        labels.append(Block(block.table.select(others), block.lines).keep(kept))
        further.append(block.table.select(plan.people))
        filled.append(kept)
    named = Named(Itemsets.concat(parts), list(plan.items))
    block = Block(pa.concat_tables([part.table for part in labels]), np.concatenate([part.lines for part in labels]))
    return _by_row(named, block, plan, pa.concat_tables(further), np.concatenate(filled))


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
