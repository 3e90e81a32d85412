"""The columns of a table: from cells to item names, and back to cells of the user's own types."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError, nearest
from synthspec.core.itemsets import Counts, Items, Itemsets, Mask, starts_of
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, clean, factorize, is_list, is_text, lists, plain, spread, texts, to_arrow
from synthspec.source.codecs.table.dates import are_integer_dates, spelled
from synthspec.source.codecs.table.draw import draw_values
from synthspec.source.codecs.table.heaping import Heap
from synthspec.source.codecs.table.ordered import Ordered, Ticks
from synthspec.source.codecs.table.parse import parse, parse_column
from synthspec.source.codecs.table.relations import check_rules
from synthspec.source.codecs.table.within import Unmet
from synthspec.source.personal.numbering import Taken
from synthspec.source.personal.stand_ins import stand_ins
from synthspec.source.records import Named, cells_of, split_cells
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions

MISSING = "(missing)"
_NO_ITEMS = ("id", "computed")
# "None" is an answer.
_NO_LIST = hints.MISSING - {"none"}
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Schema:
    """What item names mean. With no columns, as for baskets, a name is only a name."""

    columns: tuple[ColumnDescription, ...] = ()
    taken: Taken = field(default_factory=Taken)
    unmet: dict[str, Unmet] = field(default_factory=dict)
    """By column, the items that a value is kept from. An extracted spec lacks them, for they say what is absent."""
    heaps: dict[str, tuple[Heap, ...]] = field(default_factory=dict)
    """By column, how often its numbers are round. An extracted spec lacks them too."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {f"{column.name}=": place for place, column in enumerate(self.columns) if column.kind not in _NO_ITEMS}

    @cached_property
    def ordered(self) -> dict[str, Ordered]:
        """The numbers and dates, binned or computed, by name."""
        return {column.name: Ordered(column) for column in self.columns if column.kind in ("ordered", "computed")}

    @cached_property
    def _ordered(self) -> dict[str, Ordered]:
        return {f"{name}=": own for name, own in self.ordered.items() if own.column.kind == "ordered"}

    @cached_property
    def _longest_prefix(self) -> int:
        return max(map(len, self._places), default=0)

    def prefix(self, name: str) -> str:
        """`column=`, or nothing if the name is of no column."""
        end = 0
        while self.columns and (end := name.find("=", end, self._longest_prefix) + 1):
            if name[:end] in self._places:
                return name[:end]
        return ""

    def value(self, name: str) -> str:
        return name.removeprefix(self.prefix(name))

    def is_safe(self, name: str) -> bool:
        """Whether the name gives nothing away, however few rows hold it. Bins are built so."""
        prefix = self.prefix(name)
        return bool(prefix) and (prefix in self._ordered or name == prefix + MISSING)

    def is_bin(self, name: str) -> bool:
        return self.prefix(name) in self._ordered and self.value(name) != MISSING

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
        check_rules(self.ordered)

    def without(self, names: Collection[str]) -> "Schema":
        """Less the bins of these items. The other bins keep their names."""
        columns = list(self.columns)
        for prefix, ordered in self._ordered.items():
            bins = zip(ordered.labels, ordered.column.bins, strict=True)
            kept = tuple(one for label, one in bins if prefix + label not in names)
            column = ordered.column.model_copy(update={"bins": kept})
            values = tuple(compress(column.values, Ordered(column).listed_bins >= 0))
            columns[self._places[prefix]] = column.model_copy(update={"values": values})
        for place, column in enumerate(columns):
            levels = column.levels and tuple(level for level in column.levels if f"{column.name}={level}" not in names)
            columns[place] = column.model_copy(update={"levels": levels})
        return replace(self, columns=tuple(columns)).without_leaves(names)

    def without_leaves(self, names: Collection[str]) -> "Schema":
        """Less the trees whose weights would say how many rows hold one of these items."""
        columns = []
        for column in self.columns:
            bins = {leaf.items[0] for leaf in column.leaves if any(item in names for item in leaf.items)}
            leaves = tuple(leaf for leaf in column.leaves if leaf.items[0] not in bins)
            columns.append(column.model_copy(update={"leaves": leaves}))
        return replace(self, columns=tuple(columns))

    def resolve(self, name: str) -> str:
        """The item that a rule means: `age = 39` is the bin that holds 39, and `age=` is a missing age."""
        prefix, value = _column_and_value(name)
        if prefix not in self._places:
            return name
        if value.lower() in ("", "null"):
            return prefix + MISSING
        if (ticks := self.ticks_in(name)) and (found := self._ordered[prefix].bins_of(*ticks)[0]) >= 0:
            return prefix + self._ordered[prefix].labels[found]
        return prefix + value

    def suggestion(self, name: str, known: Sequence[str]) -> str:
        """The end of a message about an unknown item. Within a column only the values count, as all share its name."""
        prefix, value = _column_and_value(name)
        if prefix in self._places:
            return nearest(value, (other.removeprefix(prefix) for other in known if other.startswith(prefix)), prefix)
        if any(name.startswith(column[:-1]) for column in self._ordered) and {"<", ">"} & set(name):
            return " A range is no item: name a value, which stands for its whole bin."
        return nearest(name, known)

    def ticks_in(self, name: str) -> Ticks | None:
        """The number or date that a name such as `age=39` spells, if it spells one."""
        prefix, value = _column_and_value(name)
        if not (ordered := self._ordered.get(prefix)) or value.lower() in ("", "null"):
            return None
        dated = ordered.is_time and are_integer_dates(texts([value]))[0]
        parsed = parse_column(texts([value]), prefix[:-1], ColumnOptions(type="date" if dated else None))
        return None if parsed is None else ordered.ticks_of(parsed)

    def fault_in(self, row: Sequence[str]) -> str | None:
        """What keeps these items from being a whole row of the table."""
        for name in row if self.columns else ():
            if not (prefix := self.prefix(name)):
                hint = nearest(name, self._places)
                return f"{name!r} is no column=value of the table. Leave out ids and computed columns.{hint}"
            if self.is_bin(name) and self.value(name) not in self._ordered[prefix].numbers:
                return f"no bin of the column holds {name!r}."
        cells = Counter(map(self.prefix, row))
        single = [prefix for prefix, place in self._places.items() if self.columns[place].kind != "list"]
        if wrong := [prefix[:-1] for prefix in single if cells[prefix] != 1]:
            return f"it needs one value in {', '.join(wrong)}. For part of a row, use a pin with `min: 1`."
        return None

    def values_in(self, table: pa.Table, options: SourceOptions) -> dict[str, Ticks]:
        return {
            name: own.ticks_of(_typed(own, table[name], options, "."))
            for name, own in self.ordered.items()
            if name in table.column_names
        }

    def encode(self, table: pa.Table, options: SourceOptions, mark: str | None = ".") -> Named:
        row_index, items, names = [], [], list[str]()
        exact = np.zeros(len(table), np.uint64)
        for column in self.columns:
            if column.kind in _NO_ITEMS:
                continue
            if ordered := self._ordered.get(f"{column.name}="):
                ticks, present = ordered.ticks_of(_typed(ordered, table[column.name], options, mark))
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

    def decode(
        self, named: Named, ids: Counts, rng: np.random.Generator, written: Mapping[int, Sequence[str]] | None = None
    ) -> pa.Table:
        """`written` has some rows as a spec wrote them. Their numbers and dates are kept, and not drawn."""
        places = np.array([self._places.get(self.prefix(name), -1) for name in named.names])
        values = [self.value(name) for name in named.names]
        words, missing = texts(values), np.array([value == MISSING for value in values])
        row_index, items = named.rows.row_index, named.rows.items
        by_column = np.argsort(places[items].astype(np.int16 if len(self.columns) < 2**15 else np.int32), kind="stable")
        bounds = np.searchsorted(places[items][by_column], np.arange(len(self.columns) + 1))
        decoded, bins = {}, {}
        chosen_in = dict[int, Counts]()
        for place, column in enumerate(self.columns):
            cells = by_column[bounds[place] : bounds[place + 1]]
            if column.kind == "id" and column.format:
                array = _made_up(column, column.format, ids, self.taken, rng)
            elif column.kind == "id":
                array = _renumbered(column, ids, self.taken)
                array = arrays.null_unless(array, rng.random(len(ids)) >= column.blanks) if column.blanks else array
            elif column.kind == "computed":
                continue
            elif column.kind == "list":
                starts = np.searchsorted(row_index[cells], np.arange(len(ids) + 1))
                array = _listed(column, starts, words.take(to_arrow(items[cells])))
            else:
                chosen = chosen_in[place] = np.full(len(ids), -1, np.int32)
                chosen[row_index[cells]] = items[cells]
                if column.kind == "ordered":
                    numbers = self.ordered[column.name].numbers
                    bins[column.name] = np.array([*(numbers.get(value, -1) for value in values), -1])[chosen]
                    continue
                array = spread(words, np.where(missing[chosen], -1, chosen))
            decoded[column.name] = _in_own_type(array, column)
        numbered = {name: item for item, name in enumerate(named.names)}

        def holding(name: str, rows: Counts) -> Mask:
            if (item := numbered.get(name)) is None:
                return np.zeros(len(rows), bool)
            if (place := int(places[item])) in chosen_in:
                return chosen_in[place][rows] == item
            return named.rows.take(rows).sum_over_items(np.arange(len(places)) == item) > 0

        given = [
            (_column_and_value(name)[0][:-1], row, int(ticks.ticks[0]))
            for row, names in (written or {}).items()
            for name in names
            if (ticks := self.ticks_in(name))
        ]
        for name, drawn in draw_values(self.ordered, bins, holding, self.unmet, self.heaps, rng, given).items():
            decoded[name] = _in_own_type(self.ordered[name].values(*drawn), self.ordered[name].column)
        return pa.table({column.name: decoded[column.name] for column in self.columns})


def as_written(values: Column, spelling: str | None, zone: str | None) -> Column:
    """Dates and booleans as text, in the source's spelling."""
    if spelling and pa.types.is_boolean(values.type):
        return (pc.ascii_upper if spelling.isupper() else pc.ascii_title)(values.cast(pa.string()))
    return spelled(values, spelling, zone) if spelling and pa.types.is_temporal(values.type) else values


def _column_and_value(name: str) -> tuple[str, str]:
    column, _, value = name.partition("=")
    return f"{clean(column)}=", clean(value)


def _in_own_type(values: pa.Array, column: ColumnDescription) -> pa.Array:
    kind = arrays.named_type(column.type)
    if column.spelling and column.parsed_as and pa.types.is_temporal(values.type):
        values = spelled(values, column.spelling, column.zone)
    elif column.zone and pa.types.is_timestamp(kind):
        kind = pa.timestamp(kind.unit, column.zone)
    if column.levels is None or not pa.types.is_dictionary(kind):
        return arrays.cast(values, kind)
    values = arrays.cast(values, kind.value_type)
    # Stand-ins for rare levels come last.
    levels = pc.unique(pa.concat_arrays([arrays.cast(texts(column.levels), values.type), values.drop_null()]))
    return pa.DictionaryArray.from_arrays(pc.index_in(values, levels), levels, ordered=True)


def column_options(options: SourceOptions, name: str) -> ColumnOptions:
    chosen = options.columns.get(name)
    return chosen if isinstance(chosen, ColumnOptions) else ColumnOptions()


def _typed(own: Ordered, cells: Column, options: SourceOptions, mark: str | None) -> Column:
    """The cells of a column that is known to hold numbers, dates or times."""
    cells, column = plain(cells), own.column
    how = column_options(options, column.name)
    is_dated = own.is_time and column.spelling
    if (is_dated or how.type == "date") and not pa.types.is_temporal(cells.type):
        cells = arrays.as_text(cells)
    if not is_text(cells.type):
        return cells
    # Asking for bins tells the parser so.
    how = how.model_copy(update={"bins": 1, "type": "date" if is_dated else how.type})
    if (typed := parse(cells, column.name, how, options.ignore, mark, column.spelling)) is None:
        raise SpecError(f"its column {column.name!r} holds text, where the source's has {column.type}.")
    return typed.values


def _words(column: ColumnDescription, cells: Column, options: SourceOptions) -> tuple[Counts, Counts, list[str]]:
    """Rows, the number of the value that each holds, and the values."""
    rows = np.arange(len(cells))
    if column.kind == "list":
        rows, cells = cells_of(cells if is_list(cells.type) else split_cells(cells, column.split or "|"))
    codes, words = factorize(as_written(cells, column.spelling, None))
    values = words.to_pylist()
    ignored = {MISSING, *map(clean, options.ignore)}
    gone = np.array([*(value in ignored or f"{column.name}={value}" in ignored for value in values), True])
    if column.kind == "list":
        # NA is no entry if it is always the whole cell. Beside others it may be North America.
        in_company = np.bincount(codes[(np.bincount(rows)[rows] > 1) & (codes >= 0)], minlength=len(values)) > 0
        gone[:-1] |= np.array([value.lower() in _NO_LIST for value in values], bool) & ~in_company
        return rows[~gone[codes]], codes[~gone[codes]].astype(np.int64), values
    values = ["" if value == MISSING else value for value in values]
    return rows, np.where(gone[codes], len(values), codes).astype(np.int64), [*values, MISSING]


def _renumbered(column: ColumnDescription, ids: Counts, taken: Taken) -> pa.Array:
    """Running numbers from 1 say nothing, although real ids may run likewise. Others are kept from the real ones."""
    kind = arrays.named_type(column.type)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    stem, nothing = texts(["" if is_number else f"{column.name}_", ""])

    def spell(numbers: Counts) -> pa.Array:
        return pc.binary_join_element_wise(stem, to_arrow(numbers).cast(pa.string()), nothing)

    if column.start and column.start > 1:
        ids = taken.numbers(column.name, column.start, ids - 1, spell)
    return to_arrow(ids) if is_number else spell(ids)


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
