"""The extra copies of the data, under `output.formats`. Each is written a part at a time, and reads back to the
same rows; no cell of a CSV file runs as a formula in a spreadsheet."""

import codecs
import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Itemsets, starts_of
from synthspec.source.arrays import (
    Column,
    as_text,
    is_list,
    is_text,
    list_cells,
    lists,
    plain,
    texts,
    to_arrow,
    to_numpy,
    whole,
)
from synthspec.source.codecs import Codec
from synthspec.source.codecs.baskets import BasketCodec
from synthspec.source.codecs.orders import OrdersCodec
from synthspec.source.codecs.orders.levels import is_number
from synthspec.source.codecs.orders.spelling import in_style
from synthspec.source.codecs.table import TableCodec
from synthspec.source.codecs.table.columns import MISSING, Schema, as_written
from synthspec.source.formats.delimited import FORMULA
from synthspec.spec.orders import NumberStyle

_BATCH_CELLS = 2_000_000
# Well under the 2 GB of text that one Arrow array can hold.
_BATCH_BYTES = 2**27
# Quoted: whatever could be taken for a separator, a comment or JSON.
_NEEDS_QUOTES = re.compile(r'[,;|"\t\r\n]|^[#%`{\[]|^[\d ]+ \d+$')
_BREAKS_LINE = re.compile(r'^"|[\r\n]')


class FormatWriter:
    """One format's file. A subclass gives its header and its lines."""

    from_table = False
    """Whether its lines are the table's rows. With orders, those are more than the itemsets."""

    def __init__(self, path: Path, codec: Codec) -> None:
        self.path = path
        self.names = codec.catalog.names
        self._file = path.open("wb")
        self._written = 0

    def write(self, table: pa.Table, rows: Itemsets) -> None:
        """Add one part: `table` is `rows`, decoded."""
        if not self._file.tell():
            self.put("".join(f"{line}\n" for line in self.header(table)).encode())
        count = len(table) if self.from_table else len(rows)
        size = min(_BATCH_CELLS // self.row_cells(rows), _BATCH_BYTES * count // max(table.nbytes, 1)) + 1
        for start in range(0, count, size):
            batch = rows.take(np.arange(start, min(start + size, len(rows))))
            ids = to_arrow(self._written + 1 + np.arange(len(batch))).cast(pa.string())
            lines = _glued(self.lines(table.slice(start, size), batch, ids), "\n")
            self.put(pc.binary_join(lists(np.array([0, len(lines)]), lines), _word(""))[0].as_buffer())
            self._written += len(batch)

    def put(self, text: bytes | pa.Buffer) -> None:
        """`text` is UTF-8."""
        self._file.write(text)

    def close(self) -> None:
        self._file.close()

    def row_cells(self, rows: Itemsets) -> int:
        return len(rows.items) // max(len(rows), 1) + 1

    def header(self, table: pa.Table) -> Sequence[str]:
        return ()

    def lines(self, table: pa.Table, rows: Itemsets, ids: pa.Array) -> pa.Array:
        raise NotImplementedError

    def joined(self, rows: Itemsets, spell: Callable[[str], str], separator: str) -> pa.Array:
        return _join(lists(rows.starts, texts(map(spell, self.names)).take(to_arrow(rows.items))), separator)


class BasketCsv(FormatWriter):
    """One basket a line. A blank line is no transaction, so an empty one is written ""."""

    def lines(self, table: pa.Table, rows: Itemsets, ids: pa.Array) -> pa.Array:
        # With no comma in the file, a space could be taken for the separator.
        lone = rows.lengths.max() < 2
        return _or_else(self.joined(rows, lambda name: _csv_cell(name, lone and " " in name), ","), '""')


class TableCsv(FormatWriter):
    from_table = True
    separator = ","

    def __init__(self, path: Path, codec: Codec) -> None:
        super().__init__(path, codec)
        schema = codec.schema if isinstance(codec, TableCodec) else Schema()
        self._described = {column.name: column for column in schema.columns}

    def cells(self, name: str, column: Column) -> pa.Array:
        described = self._described[name]
        cells = _csv_column(as_written(column, described.spelling, described.zone))
        return _with_decimals(cells, described.decimals) if described.decimals else cells

    def header(self, table: pa.Table) -> Sequence[str]:
        return [self.separator.join(map(_csv_cell, table.column_names))]

    def lines(self, table: pa.Table, rows: Itemsets, ids: pa.Array) -> pa.Array:
        columns = map(self.cells, table.column_names, table.columns)
        lines = pc.binary_join_element_wise(*columns, _word(self.separator), null_handling="replace")
        # Bare separators are an empty row of a spreadsheet, not a row of missing values.
        return pc.replace_substring_regex(lines, f"^([{self.separator}]*)$", MISSING + r"\1")


class OrdersCsv(TableCsv):
    """Written as the source is, so that what reads the one reads the other, and finds the same types."""

    def __init__(self, path: Path, codec: Codec) -> None:
        super().__init__(path, codec)
        assert isinstance(codec, OrdersCodec)
        self.columns = {column.name: column for column in codec.model.columns}
        self.separator, encoding = codec.model.dialect.separator, codec.model.dialect.encoding
        self._encoder = codecs.getincrementalencoder(encoding)("backslashreplace") if encoding else None

    def put(self, text: bytes | pa.Buffer) -> None:
        super().put(self._encoder.encode(str(text, "utf-8")) if self._encoder else text)

    def cells(self, name: str, column: Column) -> pa.Array:
        described = self.columns[name]
        if described.style and is_number(column.type):
            cells = _spelled(column, partial(self._number, described.style))
        elif pa.types.is_floating(column.type):
            cells = _spelled(column, lambda number: number + ".0" * number.lstrip("-").isdecimal())
        else:
            cells = _csv_column(as_written(column, described.spelling, described.zone))
        return pc.coalesce(cells, _word(_csv_cell(described.missing))) if described.missing else cells

    def _number(self, style: NumberStyle, number: str) -> str:
        text = in_style(number, style)
        return f'"{text}"' if self.separator in text else text


class Jsonl(FormatWriter):
    from_table = True

    def lines(self, table: pa.Table, rows: Itemsets, ids: pa.Array) -> pa.Array:
        parts: list[str | pa.Array] = []
        for name, column in zip(table.column_names, table.columns, strict=True):
            parts += [f"{',' if parts else '{'}{_json_text(name)}:", _json_column(column)]
        return _glued(*parts, "}")


class Fimi(FormatWriter):
    """Whole numbers, as FIMI tools need. An item with any other name gets a number, and an SPMF @ITEM line."""

    def __init__(self, path: Path, codec: Codec) -> None:
        super().__init__(path, codec)
        own = {name for name in self.names if re.fullmatch(r"0|[1-9][0-9]{0,8}", name)}
        first = max(map(int, own), default=0) + 1
        others = (name for name in self.names if name not in own)
        self.aliases = {name: number for number, name in enumerate(others, first)}
        self.numbers = np.array([self.aliases.get(name) or int(name) for name in self.names], np.int32)

    def header(self, table: pa.Table) -> Sequence[str]:
        lines = [
            f"@ITEM={number}={_json_text(name) if _BREAKS_LINE.search(name) else name}"
            for name, number in self.aliases.items()
        ]
        return ["@CONVERTED_FROM_TEXT", *lines] if lines else []

    def lines(self, table: pa.Table, rows: Itemsets, ids: pa.Array) -> pa.Array:
        ascending = Itemsets.from_cells(rows.row_index, self.numbers[rows.items], len(rows))
        return _or_else(_join(lists(ascending.starts, to_arrow(ascending.items).cast(pa.string())), " "), '""')


class Long(FormatWriter):
    """One item a line; an empty transaction has one line with no item."""

    def header(self, table: pa.Table) -> Sequence[str]:
        return ["transaction_id,item"]

    def lines(self, table: pa.Table, rows: Itemsets, ids: pa.Array) -> pa.Array:
        row_index = np.repeat(np.arange(len(rows)), np.maximum(rows.lengths, 1))
        items = np.full(len(row_index), len(self.names))
        items[rows.lengths[row_index] > 0] = rows.items
        return _glued(
            ids.take(to_arrow(row_index)), ",", texts([*map(_csv_cell, self.names), ""]).take(to_arrow(items))
        )


class Onehot(FormatWriter):
    def row_cells(self, rows: Itemsets) -> int:
        return len(self.names) // 8 + 1

    def header(self, table: pa.Table) -> Sequence[str]:
        key = "transaction_id"
        while key in self.names:
            key += "_"
        return [",".join([key, *map(_csv_cell, self.names)])]

    def lines(self, table: pa.Table, rows: Itemsets, ids: pa.Array) -> pa.Array:
        letters = np.tile(np.frombuffer(b",0", np.uint8), (len(rows), len(self.names)))
        letters[rows.row_index, 2 * rows.items + 1] = ord("1")
        starts = np.arange(len(rows) + 1, dtype=np.int32) * letters.shape[1]
        return _glued(ids, pa.Array.from_buffers(pa.string(), len(rows), [None, *map(pa.py_buffer, (starts, letters))]))


_FORMATS: dict[str, tuple[str, type[FormatWriter]]] = {
    "csv": ("data.csv", BasketCsv),
    "fimi": ("data.dat", Fimi),
    "jsonl": ("data.jsonl", Jsonl),
    "long": ("data.long.csv", Long),
    "onehot": ("data.onehot.csv", Onehot),
}
FILE_NAMES = {format: name for format, (name, _) in _FORMATS.items()}
TABLE_FORMATS = ("csv", "jsonl")
"""Those that hold a table's columns. The others hold only its itemsets."""


def open_writer(format: str, folder: Path, codec: Codec, stem: str | None = None) -> FormatWriter:
    """`stem` is that of a joined file."""
    name, writer = _FORMATS[format]
    name = f"{stem}.{format}" if stem else name
    if format == "csv" and not isinstance(codec, BasketCodec):
        writer = OrdersCsv if isinstance(codec, OrdersCodec) else TableCsv
    return writer(folder / name, codec)


def _word(text: str) -> pa.Scalar:
    return texts([text])[0]


def _glued(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*(_word(part) if isinstance(part, str) else part for part in parts), _word(""))


def _join(rows: pa.Array, separator: str) -> pa.Array:
    return pc.binary_join(rows, _word(separator))


def _or_else(lines: pa.Array, instead: str) -> pa.Array:
    return pc.if_else(to_arrow(to_numpy(pc.binary_length(lines)) > 0), lines, _word(instead))


def _spelled(column: Column, spell: Callable[[str], str]) -> pa.Array:
    """`spell` of each value as text, called once for each distinct one."""
    encoded = whole(as_text(column)).dictionary_encode()
    return texts(map(spell, encoded.dictionary.to_pylist())).take(encoded.indices)


def _csv_cell(text: str, quoted: bool = False) -> str:
    if re.match(FORMULA, text) and not re.fullmatch(r"-\d+(\.\d+)?", text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if quoted or _NEEDS_QUOTES.search(text) else text


def _csv_column(column: Column) -> pa.Array:
    column = plain(column)
    if is_list(column.type):
        return _spelled(_json_column(column), _csv_cell)
    return _spelled(column, _csv_cell) if is_text(column.type) else whole(column).cast(pa.string())


def _with_decimals(numbers: pa.Array, decimals: int) -> pa.Array:
    """At least so many. A number with an exponent stays as it is."""
    numbers = pc.replace_substring_regex(numbers, r"^(-?\d+)(?:\.(\d+))?$", r"\1.\2" + "0" * decimals)
    return pc.replace_substring_regex(numbers, rf"(\.\d{{{decimals}}}\d*?)0+$", r"\1")


def _json_text(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _json_column(column: Column) -> pa.Array:
    column = plain(column)
    if is_list(column.type):
        lengths, cells = list_cells(column)
        return _glued("[", _join(lists(starts_of(lengths), _json_column(cells)), ","), "]")
    quoted = is_text(column.type) or (pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type))
    return pc.coalesce(_spelled(column, _json_text) if quoted else whole(column).cast(pa.string()), _word("null"))
