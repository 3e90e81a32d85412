"""Deciding what each column of a table is, from the rows that may be learned from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.errors import SpecError
from synthspec.progress import note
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
from synthspec.source.containers.frame import Frame, listing
from synthspec.source.layouts import hints
from synthspec.source.layouts.evidence import cell_separator
from synthspec.source.layouts.records import Named, cells_of
from synthspec.source.personal import Finding, personal_columns
from synthspec.source.table.binning import FEW_VALUES, make_bins
from synthspec.source.table.columns import Schema, column_options
from synthspec.source.table.ordered import step_of, to_ticks
from synthspec.source.table.parse import parse_column
from synthspec.source.table.types import type_name
from synthspec.source.uses import ColumnUse, Use
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions
from synthspec.transactions import Counts

_CONTACT = r"^[^@\s]+@[^@\s]+\.\w+$|^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$"


class Described(NamedTuple):
    schema: Schema
    named: Named
    """Every row of the table, as items."""
    uses: tuple[ColumnUse, ...]
    personal: dict[str, pa.Array]
    """The distinct values of each personal column, as text."""
    findings: dict[str, Finding]


def describe_table(
    table: pa.Table, learned: Counts, frame: Frame, keys: Sequence[str], options: SourceOptions, rare: int
) -> tuple[Schema, Named]:
    return describe(table, learned, frame, keys, options, rare)[:2]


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
    columns, typed = [], []
    for name in table.column_names:
        cells = table[name]
        inner = cells.type.value_type if is_list(cells.type) else cells.type
        if pa.types.is_nested(inner) or isinstance(inner, pa.BaseExtensionType) or "binary" in str(inner):
            note(f"{name!r} is left out: it holds neither text, numbers, dates nor lists of them.")
            continue
        treatment = "id" if name in keys or name in findings else options.columns.get(name)
        values = _typed(cells, name, frame, options) if treatment != "text" else plain(cells)
        kept = values if len(learned) == len(values) else values.take(to_arrow(learned))
        output = cells.type if frame.typed else values.type
        columns.append(_describe(name, kept, output, treatment, column_options(options, name), rare))
        typed.append(values)
    _check(columns)
    _note(columns)
    schema = Schema(tuple(columns))
    named = schema.encode(pa.table(typed, [column.name for column in columns]), options)
    done: dict[str, Use] = {"text": "kept", "list": "kept", "ordered": "binned", "id": "renumbered"}
    uses = tuple(ColumnUse(column.name, done[column.kind]) for column in columns)
    personal = {name: factorize(cells_of(table[name])[1])[1] for name in findings}
    return Described(schema, named, uses, personal, findings)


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
    name: str, values: Column, output: pa.DataType, treatment: object, options: ColumnOptions, rare: int
) -> ColumnDescription:
    kind = type_name(output)
    if is_list(values.type):
        # Stand-ins for rare entries are text, so a list of numbers keeps its type only if it needs none.
        codes, _ = factorize(cells_of(values)[1])
        whole_type = is_text(output.value_type) or np.bincount(codes[codes >= 0]).min(initial=rare) >= rare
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
    if treatment == "id" or (treatment is None and _identifies(name, values)):
        fits = stored_as_text or (
            output.bit_width >= 32 and not pa.types.is_temporal(output) and not pa.types.is_decimal(output)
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
    step = step_of(values, rare)
    ticks, present = to_ticks(values, step)
    nominal = options.bins is None and hints.is_code(name) and not pa.types.is_temporal(values.type)
    return ColumnDescription(
        name=name,
        type=kind,
        kind="ordered",
        parsed_as=type_name(values.type) if stored_as_text else None,
        step=step,
        bins=make_bins(ticks[present], rare, options.bins, nominal),
    )


def _spreadsheet_days(values: Column) -> bool:
    numbers = to_numpy(values.drop_null(), np.float64)
    return bool(len(numbers) and ((numbers > 10_000) & (numbers < 80_000)).all())


def _identifies(name: str, values: Column) -> bool:
    """Whether the column names rows or people, or is free text."""
    if pa.types.is_temporal(values.type) or pa.types.is_boolean(values.type):
        return False
    codes, words = factorize(values)
    filled, distinct = int((codes >= 0).sum()), len(words)
    scattered = distinct > filled / 2 and (distinct > FEW_VALUES or distinct == filled > 3)
    if hints.is_personal(name) and distinct > 2:
        return True
    if is_text(values.type):
        contacts = pc.match_substring_regex(words, _CONTACT).true_count > distinct / 2
        return (
            scattered or contacts or ((hints.is_person_key(name) or name.lower() == "name") and distinct > FEW_VALUES)
        )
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
            "all its columns are identifiers or free text, which are never copied. To keep a column's values, "
            "write source.columns: {NAME: text}; if its rows are baskets, set source.layout: baskets."
        )


def _note(columns: Sequence[ColumnDescription]) -> None:
    if renumbered := [column.name for column in columns if column.kind == "id"]:
        note(f"Identifiers and free text are renumbered, not copied: {listing(renumbered)}.")
    for column in columns:
        if column.split:
            note(f"{column.name!r} holds several values a row, split at {column.split!r}.")
