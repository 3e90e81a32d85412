"""Deciding what each column of a table is, from the rows that may be learned from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts
from synthspec.core.messages import note
from synthspec.source import hints
from synthspec.source.arrays import (
    Column,
    as_text,
    clean,
    factorize,
    is_list,
    is_text,
    plain,
    spread,
    texts,
    to_arrow,
    to_numpy,
    whole,
)
from synthspec.source.codecs.table.binning import FEW_VALUES, Held, make_bins
from synthspec.source.codecs.table.columns import Schema, column_options
from synthspec.source.codecs.table.ordered import step_of, to_ticks
from synthspec.source.codecs.table.parse import parse_column
from synthspec.source.codecs.table.personal import describe_personal
from synthspec.source.codecs.table.types import type_name
from synthspec.source.formats.frame import Frame, listing
from synthspec.source.hints import cell_separator
from synthspec.source.personal import Finding, personal_columns
from synthspec.source.personal.detect import is_flat
from synthspec.source.personal.forms import UUID
from synthspec.source.personal.words import topic_of
from synthspec.source.records import Named, cells_of
from synthspec.source.uses import ColumnUse
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions

_NOT_FLAT = "it holds neither text, numbers, dates nor lists of them"


class Described(NamedTuple):
    schema: Schema
    named: Named
    """Every row of the table, as items."""
    uses: tuple[ColumnUse, ...]
    personal: dict[str, pa.Array]
    """The distinct values of each personal column, as text."""
    findings: dict[str, Finding]


def describe(
    table: pa.Table,
    learned: Counts,
    frame: Frame,
    keys: Sequence[str],
    options: SourceOptions,
    rare: int,
    person: str | None = None,
    people: Counts | None = None,
) -> Described:
    """The columns, as the rows numbered in `learned` show them. `people` numbers the person of each of those."""
    findings = personal_columns(table, options, person)
    personal = describe_personal(table, findings, learned, people, frame, keys, options, rare, person)
    columns, typed, uses = [], [], []
    for name in table.column_names:
        cells = table[name]
        if not is_flat(cells.type):
            note(f"{name!r} is left out: {_NOT_FLAT}.")
            uses.append(ColumnUse(name, "left out", _NOT_FLAT))
            continue
        if name in findings:
            columns.append(personal.columns[name])
            typed.append(cells)
            uses.append(ColumnUse(name, "stand-ins" if columns[-1].format else "renumbered", findings[name].reason))
            continue
        treatment = "id" if name in keys else options.columns.get(name)
        values = _typed(cells, name, frame, options) if treatment != "text" else plain(cells)
        kept = values if len(learned) == len(values) else values.take(to_arrow(learned))
        output = cells.type if frame.typed else values.type
        column = _describe(name, kept, output, treatment, column_options(options, name), rare, people)
        columns.append(personal.kept_apart(column, values) if findings and column.kind == "id" else column)
        typed.append(values)
        uses.append(_use(column))
    _check(columns)
    _note(columns)
    schema = Schema(tuple(columns), personal.taken)
    named = schema.encode(pa.table(typed, [column.name for column in columns]), options)
    return Described(schema, named, tuple(uses), personal.values, findings)


def _use(column: ColumnDescription) -> ColumnUse:
    if column.kind == "id":
        return ColumnUse(column.name, "renumbered", "holds identifiers or free text")
    ranged = any(one.first is None or one.first != one.last for one in column.bins)
    return ColumnUse(column.name, "binned" if ranged else "kept")


def _typed(cells: Column, name: str, frame: Frame, options: SourceOptions) -> Column:
    cells, chosen = plain(cells), column_options(options, name)
    if is_list(cells.type) or chosen.split:
        return cells
    if not is_text(cells.type):
        unwanted = texts(clean(word).removeprefix(f"{name}=") for word in options.ignore)
        if not len(unwanted):
            return cells
        return spread(
            whole(cells), np.where(to_numpy(pc.is_in(as_text(cells), unwanted), bool), -1, np.arange(len(cells)))
        )
    parsed = parse_column(cells, name, chosen, options.ignore, frame.decimal_mark)
    if parsed is None or pa.types.is_null(parsed.type):
        return cells
    if pa.types.is_temporal(parsed.type) or chosen.bins or not frame.typed:
        return parsed
    # A typed container that stores digits as text means them as labels, unless there are too many for that.
    return parsed if len(pc.unique(parsed)) > FEW_VALUES and not hints.is_code(name) else cells


def _describe(
    name: str,
    values: Column,
    output: pa.DataType,
    treatment: object,
    options: ColumnOptions,
    rare: int,
    people: Counts | None,
) -> ColumnDescription:
    kind = type_name(output)
    if is_list(values.type):
        # Stand-ins for rare entries are text, so a list of numbers keeps its type only if it needs none.
        whole_type = is_text(output.value_type) or _all_common(values, rare, people)
        return ColumnDescription(name=name, type=kind if whole_type else "list<string>", kind="list")
    text = is_text(values.type)
    stored_as_text = is_text(output.value_type if pa.types.is_dictionary(output) else output)
    if (
        text
        and treatment is None
        and (separator := cell_separator([clean(word or "") for word in values[:2000].to_pylist()]))
    ):
        options = ColumnOptions(split=separator)
    if options.split:
        return ColumnDescription(name=name, type=kind if text else "string", kind="list", split=options.split)
    if treatment == "id" or (treatment is None and _identifies(name, values, rare)):
        fits = stored_as_text or (
            (pa.types.is_integer(output) or pa.types.is_floating(output)) and output.bit_width >= 32
        )
        return ColumnDescription(name=name, type=kind if fits else "int64", kind="id")
    if text or treatment == "text":
        if options.bins:
            raise SpecError(f"source.columns asks for bins in {name!r}, which holds neither numbers nor dates.")
        return ColumnDescription(name=name, type=kind if text else "string")
    if hints.is_day(name) and not pa.types.is_temporal(values.type) and _spreadsheet_days(values):
        note(
            f"{name!r} seems to hold a spreadsheet's day numbers. They stay numbers; format them as dates to get dates."
        )
    step = step_of(values, rare, people)
    ticks, present = to_ticks(values, step)
    nominal = options.bins is None and hints.is_code(name) and not pa.types.is_temporal(values.type)
    return ColumnDescription(
        name=name,
        type=kind,
        kind="ordered",
        parsed_as=type_name(values.type) if stored_as_text else None,
        step=step,
        bins=make_bins(ticks[present], rare, options.bins, nominal, None if people is None else people[present]),
    )


def _all_common(values: Column, rare: int, people: Counts | None) -> bool:
    rows, cells = cells_of(values)
    codes, _ = factorize(cells)
    holders = (rows if people is None else people[rows])[codes >= 0]
    return bool((Held.of(codes[codes >= 0], holders).distinct()[2] >= rare).all())


def _spreadsheet_days(values: Column) -> bool:
    numbers = to_numpy(values.drop_null(), np.float64)
    return bool(len(numbers) and ((numbers > 10_000) & (numbers < 80_000)).all())


def _identifies(name: str, values: Column, rare: int) -> bool:
    """Whether the column names rows, or is free text."""
    if pa.types.is_temporal(values.type) or pa.types.is_boolean(values.type):
        return False
    codes, words = factorize(values)
    filled, distinct = int((codes >= 0).sum()), len(words)
    scattered = distinct > filled / 2 and (distinct > FEW_VALUES or distinct == filled > 3)
    if is_text(values.type):
        # Most cities of a short customer list are rare, and they are cities still.
        counts = np.bincount(codes[codes >= 0])
        if scattered and topic_of(name) == "ordinary" and counts[counts >= max(rare, 2)].sum() >= 0.1 * filled:
            return False
        return scattered or pc.match_substring_regex(words, UUID).true_count > distinct / 2
    if hints.is_identifier(name) or hints.is_basket_key(name):
        return scattered or distinct == filled > 1
    if not pa.types.is_integer(values.type) or distinct < max(filled, FEW_VALUES):
        return False
    numbers = to_numpy(values.drop_null())
    return int(numbers.max()) - int(numbers.min()) == filled - 1


def _check(columns: Sequence[ColumnDescription]) -> None:
    names = {column.name for column in columns}
    for name in sorted(names):
        if "=" in name and name.partition("=")[0] in names:
            raise SpecError(f"the column {name!r} reads like a value of another column. Rename it.")
    if all(column.kind == "id" for column in columns):
        raise SpecError(
            "all its columns are personal, identifiers or free text, which are never copied. To keep a column's "
            "values, write source.columns: {NAME: text}; if its rows are baskets, set source.layout: baskets."
        )


def _note(columns: Sequence[ColumnDescription]) -> None:
    if replaced := [column.name for column in columns if column.format]:
        note(f"Personal columns get made-up stand-ins: {listing(replaced)}.")
    if renumbered := [column.name for column in columns if column.kind == "id" and not column.format]:
        note(f"Identifiers and free text are renumbered, not copied: {listing(renumbered)}.")
    for column in columns:
        if column.split and column.kind == "list":
            note(f"{column.name!r} holds several values a row, split at {column.split!r}.")
