"""The columns of a table: from cells to item names, and back to cells of the user's own types."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError, nearest
from synthspec.core.itemsets import Counts, Items, Itemsets, starts_of
from synthspec.source import arrays
from synthspec.source.arrays import Column, clean, factorize, is_list, is_text, lists, plain, spread, texts, to_arrow
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.source.codecs.table.parse import parse_column
from synthspec.source.personal.stand_ins import Taken, stand_ins
from synthspec.source.records import Named, cells_of, split_cells
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions

MISSING = "(missing)"
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Schema:
    """What item names mean. With no columns, as for baskets, a name is only a name."""

    columns: tuple[ColumnDescription, ...] = ()
    taken: Taken = field(default_factory=Taken)
    """The source's personal values, which no stand-in may equal."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {f"{column.name}=": place for place, column in enumerate(self.columns) if column.kind != "id"}

    @cached_property
    def _ordered(self) -> dict[str, Ordered]:
        return {f"{column.name}=": Ordered(column) for column in self.columns if column.kind == "ordered"}

    def prefix(self, name: str) -> str:
        """`column=`, or nothing if the name is of no column."""
        end = 0
        while self.columns and (end := name.find("=", end) + 1):
            if name[:end] in self._places:
                return name[:end]
        return ""

    def value(self, name: str) -> str:
        return name.removeprefix(self.prefix(name))

    def is_safe(self, name: str) -> bool:
        """Whether the name gives nothing away, however few rows hold it. Bins are built so."""
        prefix = self.prefix(name)
        return bool(prefix) and (prefix in self._ordered or name == prefix + MISSING)

    def order(self, name: str) -> tuple[int, int, str]:
        prefix = self.prefix(name)
        bins = self._ordered[prefix].numbers if prefix in self._ordered else {}
        return self._places.get(prefix, 0), bins.get(self.value(name), len(bins)), name

    def single_columns(self, names: Sequence[str]) -> Items:
        """For each name, the number of its column among the single-valued ones, or -1."""
        single = [prefix for prefix, place in self._places.items() if self.columns[place].kind != "list"]
        numbers = {prefix: number for number, prefix in enumerate(single)}
        return np.array([numbers.get(self.prefix(name), -1) for name in names], np.int32)

    def check(self, names: Sequence[str]) -> None:
        """That a catalog written in a spec fits these columns."""
        for name in names if self.columns else ():
            prefix = self.prefix(name)
            values = [*self._ordered[prefix].labels, MISSING] if prefix in self._ordered else [self.value(name)]
            if not prefix or self.value(name) not in values:
                hint = nearest(name, [prefix + value for value in values] if prefix else self._places)
                raise SpecError(f"the catalog's item {name!r} is no column=value of source.table.{hint}")
        if unused := set(self._places) - set(map(self.prefix, names)):
            lacking = sorted(prefix for prefix in unused if self.columns[self._places[prefix]].kind != "list")
            if lacking:
                raise SpecError(f"the catalog has no value for the column {lacking[0][:-1]!r} of source.table.")
        for column in self.columns:
            arrays.named_type(column.type)

    def without(self, names: Collection[str]) -> "Schema":
        """Less the bins of these items. The other bins keep their names."""
        columns = list(self.columns)
        for prefix, ordered in self._ordered.items():
            bins = zip(ordered.labels, ordered.column.bins, strict=True)
            kept = tuple(one for label, one in bins if prefix + label not in names)
            columns[self._places[prefix]] = ordered.column.model_copy(update={"bins": kept})
        return replace(self, columns=tuple(columns))

    def resolve(self, name: str) -> str:
        """The item that a rule means: `age = 39` is the bin that holds 39, and `age=` is a missing age."""
        column, _, value = name.partition("=")
        prefix, value = f"{clean(column)}=", clean(value)
        if prefix not in self._places:
            return name
        if value.lower() in ("", "null"):
            return prefix + MISSING
        if prefix in self._ordered:
            parsed = parse_column(texts([value]), column, ColumnOptions())
            ordered = self._ordered[prefix]
            found = ordered.bins_of(*ordered.ticks_of(parsed))[0] if parsed is not None else -1
            value = ordered.labels[found] if found >= 0 else value
        return prefix + value

    def encode(self, table: pa.Table, options: SourceOptions, mark: str | None = ".") -> Named:
        row_index, items, names = [], [], list[str]()
        exact = np.zeros(len(table), np.uint64)
        for column in self.columns:
            if column.kind == "id":
                continue
            if ordered := self._ordered.get(f"{column.name}="):
                ticks, present = ordered.ticks_of(_typed(column, table[column.name], options, mark))
                values = [*ordered.labels, MISSING]
                rows, codes = np.arange(len(table)), ordered.bins_of(ticks, present) % len(values)
                exact = (exact + (ticks * present).view(np.uint64)) * _ODD
                exact ^= exact >> np.uint64(32)
            else:
                rows, codes, values = _words(column, table[column.name], options)
            row_index.append(rows)
            items.append(codes + len(names))
            names += [f"{column.name}={value}" for value in values]
        return Named(Itemsets.from_cells(np.concatenate(row_index), np.concatenate(items), len(table)), names, exact)

    def decode(self, named: Named, ids: Counts, rng: np.random.Generator) -> pa.Table:
        places = np.array([self._places.get(self.prefix(name), -1) for name in named.names])
        values = [self.value(name) for name in named.names]
        words, missing = texts(values), np.array([value == MISSING for value in values])
        row_index, items = named.rows.row_index, named.rows.items
        by_column = np.argsort(places[items].astype(np.int16 if len(self.columns) < 2**15 else np.int32), kind="stable")
        bounds = np.searchsorted(places[items][by_column], np.arange(len(self.columns) + 1))
        decoded = []
        for place, column in enumerate(self.columns):
            cells = by_column[bounds[place] : bounds[place + 1]]
            if column.kind == "id" and column.format:
                array = _made_up(column, column.format, ids, self.taken, rng)
            elif column.kind == "id":
                array = _renumbered(column, ids + ((column.start or 1) - 1))
            elif column.kind == "list":
                starts = np.searchsorted(row_index[cells], np.arange(len(ids) + 1))
                array = _listed(column, starts, words.take(to_arrow(items[cells])))
            else:
                chosen = np.full(len(ids), -1)
                chosen[row_index[cells]] = np.where(missing[items[cells]], -1, items[cells])
                if column.kind == "ordered":
                    ordered = self._ordered[f"{column.name}="]
                    bins = np.array([*(ordered.numbers.get(value, -1) for value in values), -1])
                    array = ordered.draw(bins[chosen], rng)
                else:
                    array = spread(words, chosen)
            decoded.append(arrays.cast(array, arrays.named_type(column.type)))
        return pa.table(decoded, [column.name for column in self.columns])


def column_options(options: SourceOptions, name: str) -> ColumnOptions:
    chosen = options.columns.get(name)
    return chosen if isinstance(chosen, ColumnOptions) else ColumnOptions()


def _typed(column: ColumnDescription, cells: Column, options: SourceOptions, mark: str | None) -> Column:
    """The cells of a column that is known to hold numbers, dates or times."""
    cells = plain(cells)
    if not is_text(cells.type):
        return cells
    # Asking for bins tells the parser so.
    how = column_options(options, column.name).model_copy(update={"bins": 1})
    if (typed := parse_column(cells, column.name, how, options.ignore, mark)) is None:
        raise SpecError(f"its column {column.name!r} holds text, where the source's has {column.type}.")
    return typed


def _words(column: ColumnDescription, cells: Column, options: SourceOptions) -> tuple[Counts, Counts, list[str]]:
    """Rows, the number of the value that each holds, and the values."""
    rows = np.arange(len(cells))
    if column.kind == "list":
        rows, cells = cells_of(cells if is_list(cells.type) else split_cells(cells, column.split or "|"))
    codes, words = factorize(cells)
    values = words.to_pylist()
    ignored = {MISSING, *map(clean, options.ignore)}
    gone = np.array([*(value in ignored or f"{column.name}={value}" in ignored for value in values), True])
    if column.kind == "list":
        return rows[~gone[codes]], codes[~gone[codes]].astype(np.int64), values
    values = ["" if value == MISSING else value for value in values]
    return rows, np.where(gone[codes], len(values), codes).astype(np.int64), [*values, MISSING]


def _renumbered(column: ColumnDescription, ids: Counts) -> pa.Array:
    kind = arrays.named_type(column.type)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return to_arrow(ids)
    stem, nothing = texts([f"{column.name}_", ""])
    return pc.binary_join_element_wise(stem, to_arrow(ids).cast(pa.string()), nothing)


def _made_up(column: ColumnDescription, written: str, ids: Counts, taken: Taken, rng: np.random.Generator) -> pa.Array:
    people = (ids - 1) // column.repeats
    filled = rng.random(len(ids)) >= column.blanks
    if not column.split and not is_list(arrays.named_type(column.type)):
        return arrays.null_unless(stand_ins(written, column.start, column.name, people, taken), filled)
    starts = starts_of((1 + rng.poisson(column.entries - 1, len(ids))) * filled)
    # A list names its row's person, and those who come next.
    people = np.repeat(people - starts[:-1], np.diff(starts)) + np.arange(starts[-1])
    return _listed(column, starts, stand_ins(written, column.start, column.name, people, taken))


def _listed(column: ColumnDescription, starts: Counts, entries: pa.Array) -> pa.Array:
    rows = lists(starts, entries)
    if column.split is None:
        return rows
    return arrays.null_unless(pc.binary_join(rows, texts([column.split])[0]), np.diff(starts) > 0)
