"""Reading a source for a differentially private release.

Nothing is detected, and each cell is read by itself, by what the spec declares. So one person's records cannot change
how another's are read. Whatever the spec leaves open is refused.
"""

import hashlib
import math
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Itemsets, Mask
from synthspec.core.messages import counted, note
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, clean
from synthspec.source.codecs.table.columns import MISSING
from synthspec.source.formats import open_container
from synthspec.source.formats.delimited import Grid
from synthspec.source.formats.frame import Frame, position
from synthspec.source.readback import blaming
from synthspec.source.records import Named
from synthspec.spec.dump import inline
from synthspec.spec.private import undeclared
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions

MAX_TICKS = 10**15
MAX_KEYLESS = 0.1
_EPOCH = date(1970, 1, 1)
Cells = tuple[Counts, Counts, list[str]]
"""For each cell that holds a word, its row and the number of that word; and the words."""


@dataclass(frozen=True)
class DeclaredColumn:
    """A table's column as the spec has it. All of it is public."""

    description: ColumnDescription
    options: ColumnOptions
    ticks: tuple[int, int] = (0, 0)
    """The range of a number or date, in steps."""

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def items(self) -> list[str]:
        return [f"{self.name}={clean(value)}" for value in self.options.values]

    @property
    def is_open(self) -> bool:
        """Whether its values have to be found."""
        return self.description.kind in ("text", "list") and not self.options.values


@dataclass(frozen=True, eq=False)
class PrivateRecords:
    named: Named
    """Baskets, or a table's words as column=value. The names are in an order that does not depend on who holds them."""
    people: Counts
    """The number of the person behind each record."""
    columns: tuple[DeclaredColumn, ...]
    ticks: dict[str, tuple[Counts, Mask]]
    """For each number or date column, its values in steps and within its range, and which are present."""

    @cached_property
    def digest(self) -> str:
        """For the owner alone. The order of the records does not count."""
        marks = self.named.rows.hashes
        for ticks, present in self.ticks.values():
            marks = _mixed(marks) + np.where(present, ticks, -(2**62)).view(np.uint64)
        by_person = np.zeros(int(self.people.max(initial=0)) + 1, np.uint64)
        np.add.at(by_person, self.people, _mixed(marks))
        return hashlib.sha256(repr(self.named.names).encode() + np.sort(by_person).tobytes()).hexdigest()


def _mixed(marks: np.ndarray) -> np.ndarray:
    marks = (marks + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return marks ^ marks >> np.uint64(29)


def read_declared(origin: Any, options: SourceOptions) -> PrivateRecords:
    with blaming(origin):
        frame = open_declared(origin, options)
        keys = [frame.column(key, "id") for key in options.keys]
        person = frame.column(options.person, "person") if options.person else None
        told = {frame.column(name, "columns"): how for name, how in options.columns.items()}
        others = [name for name in frame.names if name not in (*keys, person) and told.get(name) != "drop"]
        columns = _table_columns(told, others, person) if options.layout == "table" else ()
        content = [column.name for column in columns if column.description.kind != "id"]
        content = content or _item_columns(frame, options, others)
        if listed := set(frame.listed) & {*keys, person}:
            raise SpecError(f"{min(map(str, listed))!r} holds lists, so it cannot name a record or a person.")
        table = frame.read(list(dict.fromkeys([*content, *keys, *filter(None, [person])]))).table

        who = _codes(table[person], str.lower) if person else np.full(len(table), -1)
        record = np.arange(len(table))
        if options.layout == "long":
            record, who = _baskets(table, keys, who)
        if not (size := int(record.max(initial=-1)) + 1):
            raise SpecError("it holds no rows of data.")
        # A record that names nobody is a person of its own.
        people = len(table) + np.arange(size)
        people[record[(record >= 0) & (who >= 0)]] = who[(record >= 0) & (who >= 0)]
        if person and (nobodys := int((people >= len(table)).sum())):
            note(f"{person!r} is blank in {counted(nobodys, 'record')}. Each is protected by itself, as a person.")

        if columns:
            parts = [_table_cells(table[one.name], one) for one in columns if one.description.kind in ("text", "list")]
        elif options.layout == "onehot":
            parts = [_flags(table[name], name) for name in content]
        else:
            parts = [_cells(table[name], getattr(told.get(name), "split", None)) for name in content]
        ticks = {one.name: _ticks(table[one.name], one) for one in columns if one.description.kind == "ordered"}
    named = _named(parts, record, size, options.ignore, bool(columns))
    return PrivateRecords(named, np.unique(people, return_inverse=True)[1], columns, ticks)


def open_declared(origin: Any, options: SourceOptions) -> Frame:
    """With no search for a title, units or totals. One person's odd letter must not choose the encoding for all."""
    file = open_container(origin, options.model_copy(update={"encoding": options.encoding or "utf-8"}))
    if isinstance(file, Frame):
        return file
    headed = options.header if file.headed is None else file.headed
    lacking = ["header: true  # or false"] * (headed is None)
    lacking += ['separator: ","  # or tab, space, ";"'] * (options.separator is None and file.encoding is not None)
    if lacking:
        raise SpecError(undeclared("source", lacking))
    if not file.rows:
        raise SpecError("it holds no rows of data.")
    named = [name for name in (*options.keys, options.person, options.item, *options.columns) if name]
    if headed:
        names = tuple(file.rows[0])
        lead = max((names.index(name) + 1 for name in named if name in names), default=0)
    else:
        lead = max((position(name) or 0 for name in named), default=0)
        names = ("",) * max(lead, len(file.rows[0]))
    ragged = options.layout == "baskets" and not options.item
    return file.framed(Grid(names[:lead] if ragged else names, ragged, header=file.first_line * bool(headed)))


def _item_columns(frame: Frame, options: SourceOptions, others: list[str]) -> list[str]:
    if options.layout == "table":
        raise SpecError("source.columns leaves no column to generate.")
    if options.layout == "onehot" and others:
        return others
    if options.item:
        return [frame.column(options.item, "item")]
    if len(listed := [name for name in others if name in frame.listed]) != 1:
        raise SpecError(undeclared("source", ["item: NAME  # the column that holds the items"]))
    return listed


def _table_columns(told: dict[str, Any], others: list[str], person: str | None) -> tuple[DeclaredColumn, ...]:
    """In the spec's order."""
    forms = "{values: [A, B]}  # or {range: [LOW, HIGH]}, text (its common values are found, at a cost), id or drop"
    if lacking := [name for name in others if name not in told]:
        raise SpecError(undeclared("source.columns", [f"{inline(name)}: {forms}" for name in lacking]))
    if told.get(person or "", "drop") not in ("drop", "id"):
        raise SpecError(f"{person!r} is source.person, so under source.columns it can only be id or drop.")
    return tuple(_declared(name, how) for name, how in told.items() if how != "drop")


def _declared(name: str, how: ColumnOptions | str) -> DeclaredColumn:
    if how == "id":
        return DeclaredColumn(ColumnDescription(name=name, type="int64", kind="id"), ColumnOptions())
    options = how if isinstance(how, ColumnOptions) else ColumnOptions()
    if options.range:
        return _ranged(name, options, *options.range)
    if options.bins or options.decimal or options.date_format or getattr(options, "type", None) in ("number", "date"):
        raise SpecError(undeclared(f"source.columns.{name}", ["range: [LOW, HIGH]"]))
    if options.split:
        return DeclaredColumn(ColumnDescription(name=name, kind="list", split=options.split), options)
    whole = all(value.isascii() and value.isdecimal() and str(int(value[:18])) == value for value in options.values)
    return DeclaredColumn(ColumnDescription(name=name, type="int64" if options.values and whole else "string"), options)


def _ranged(name: str, options: ColumnOptions, low: str, high: str) -> DeclaredColumn:
    """The ends say the type: whole numbers, as many decimals as they have, or dates."""
    with suppress(ValueError, ArithmeticError):
        if low[4:5] == low[7:8] == "-":
            kind, step = "date32", "1"
            first, last = ((date.fromisoformat(end) - _EPOCH).days for end in (low, high))
        else:
            places = max(0, *(-int(Decimal(end).as_tuple().exponent) for end in (low, high)))
            kind, step = ("double", f"1e-{places}") if places else ("int64", "1")
            first, last = (int(Decimal(end).scaleb(places)) for end in (low, high))
        if -MAX_TICKS <= first <= last <= MAX_TICKS:
            description = ColumnDescription(name=name, type=kind, kind="ordered", step=step)
            return DeclaredColumn(description, options, (first, last))
    raise SpecError(
        f"source.columns.{name}.range needs the least value and then the greatest, of up to 15 digits: "
        "[0, 120], [0.00, 99.99] or [2020-01-01, 2024-12-31]."
    )


def _words(column: Column) -> tuple[Counts, list[str]]:
    """Each cell's number among the cleaned words, or -1 if it is empty. The float 7.0 is 7, whatever the rest are."""
    column = arrays.plain(column)
    if pa.types.is_floating(column.type):
        encoded = arrays.whole(pc.dictionary_encode(column.cast(pa.float64()).fill_null(math.nan)))
        numbers = encoded.dictionary.to_pylist()
        written = ["" if math.isnan(one) else str(int(one)) if one.is_integer() else repr(one) for one in numbers]
        column = arrays.texts(written).take(encoded.indices)
    codes, words = arrays.factorize(column)
    return codes.astype(np.int64), words.to_pylist()


def _codes(column: Column, fold: Callable[[str], str] = str) -> Counts:
    codes, words = _words(column)
    numbers: dict[str, int] = {}
    return np.array([*(numbers.setdefault(fold(word), len(numbers)) for word in words), -1])[codes]


def _baskets(table: pa.Table, keys: list[str], who: Counts) -> tuple[Counts, Counts]:
    """Each line's basket, or -1 if it has no key, and its person. Lines of different people are never in one basket.

    Exports often name the person on one line of an order. So a line that names nobody is of the last person above it
    under the same key, or else of the first one below.
    """
    key, keyed = np.zeros(len(table), np.int64), np.ones(len(table), bool)
    for name in keys:
        codes = _codes(table[name])
        keyed &= codes >= 0
        key = np.unique(key * (len(table) + 1) + codes + 1, return_inverse=True)[1]
    if (keyless := int((~keyed).sum())) > MAX_KEYLESS * len(table):
        raise SpecError(
            f"{keyless:,} of its {len(table):,} rows have no basket key, as merged cells leave them. "
            "Fill the key in on every row, or name another column in source.id."
        )
    if keyless:
        note(f"Skipping {counted(keyless, 'row')} with no basket key.")
    who, by_key = who.copy(), np.argsort(key, kind="stable")
    for order in (by_key, by_key[::-1]):
        named = order[np.maximum.accumulate(np.where(who[order] >= 0, np.arange(len(order)), 0))]
        who[order] = np.where(key[named] == key[order], who[named], -1)
    baskets = np.full(len(table), -1)
    baskets[keyed] = np.unique((key * (len(table) + 1) + who + 1)[keyed], return_inverse=True)[1]
    return baskets, who


def _cells(column: Column, split: str | None) -> Cells:
    rows = np.arange(len(column))
    if split and not arrays.is_list(column.type):
        codes, words = _words(column)
        column = arrays.spread(pc.split_pattern(arrays.texts(words), split), codes)
    if arrays.is_list(column.type):
        lengths, column = arrays.list_cells(column)
        rows = np.repeat(rows, lengths)
    codes, words = _words(column)
    return rows[codes >= 0], codes[codes >= 0], words


def _table_cells(cells: Column, column: DeclaredColumn) -> Cells:
    if arrays.is_list(cells.type) and column.description.kind != "list":
        raise SpecError(undeclared(f"source.columns.{column.name}", ['split: "|"  # it holds lists']))
    rows, codes, words = _cells(cells, column.options.split)
    return rows, codes, [f"{column.name}={word}" for word in words]


def _flags(column: Column, name: str) -> Cells:
    codes, words = _words(column)
    amounts = [hints.amount(word) for word in words]
    if None in amounts:
        raise SpecError(f"the column {name!r} is not one-hot. Name it in source.id, or drop it in source.columns.")
    rows = np.flatnonzero(np.array([*((amount or 0) > 0 for amount in amounts), False])[codes])
    return rows, np.zeros(len(rows), np.int64), [name]


def _ticks(cells: Column, column: DeclaredColumn) -> tuple[Counts, Mask]:
    """A value outside the range counts as its nearest end, and one that cannot be read as missing."""
    (low, high), options, step = column.ticks, column.options, Decimal(column.description.step)
    is_text = arrays.is_text(arrays.plain(cells).type)

    def tick(word: str) -> int | None:
        with suppress(ValueError, ArithmeticError):
            if column.description.type == "date32":
                form = options.date_format if is_text else None
                day = datetime.strptime(word, form).date() if form else date.fromisoformat(word[:10])
                return min(max((day - _EPOCH).days, low), high)
            digits = word.replace(".", "").replace(",", ".") if options.decimal == "," and is_text else word
            return round(min(max(Decimal(digits) / step, Decimal(low)), Decimal(high)))
        return None

    codes, words = _words(cells)
    ticks = [*map(tick, words), None]
    present = np.array([one is not None for one in ticks])
    return np.array([low if one is None else one for one in ticks], np.int64)[codes], present[codes]


def _named(parts: list[Cells], record: Counts, size: int, ignore: tuple[str, ...], is_table: bool) -> Named:
    ignored = {*map(clean, ignore), *[MISSING] * is_table}
    names = {word for _, _, words in parts for word in words}
    names = {name for name in names if name not in ignored and not (is_table and name.partition("=")[2] in ignored)}
    # Of a person with very many items, the first in this order count. A checksum favours no part of the alphabet.
    ordered = sorted(names, key=lambda name: (zlib.crc32(name.encode()), name))
    numbers = {name: number for number, name in enumerate(ordered)}
    nothing = np.zeros(0, np.int64)
    rows = np.concatenate([nothing, *(record[rows] for rows, _, _ in parts)])
    numbered = (np.array([numbers.get(word, -1) for word in words], np.int64)[codes] for _, codes, words in parts)
    items = np.concatenate([nothing, *numbered])
    kept = (rows >= 0) & (items >= 0)
    return Named(Itemsets.from_cells(rows[kept], items[kept], size), ordered)
