"""The part that each column plays, from the spec and the header."""

from dataclasses import dataclass
from typing import Any

from synthspec.core.errors import SpecError
from synthspec.core.messages import note
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.source.codecs.table.relations import check_rules
from synthspec.source.formats.frame import listing
from synthspec.source.private.cells import DeclaredColumn, declared
from synthspec.source.private.files import ITEMS, RecordFile
from synthspec.spec.dump import inline
from synthspec.spec.private import undeclared
from synthspec.spec.source import ColumnDescription, ColumnOptions, SourceOptions


@dataclass(frozen=True)
class ColumnRoles:
    keys: list[str]
    person: str | None
    told: dict[str, Any]
    """`source.columns`, by the file's names."""
    others: list[str]
    """The header's columns that are no key, no person and not dropped."""
    item: str | None
    columns: tuple[DeclaredColumn, ...]
    """Those of a table, or of orders."""

    @staticmethod
    def of(file: RecordFile, options: SourceOptions, catalog: tuple[str, ...]) -> "ColumnRoles":
        keys = [file.column(key, "id") for key in options.keys]
        person = file.column(options.person, "person") if options.person else None
        if listed := set(file.listed) & {*keys, person}:
            raise SpecError(f"{min(map(str, listed))!r} holds lists, so it cannot name a record or a person.")
        told = {file.column(name, "columns"): how for name, how in options.columns.items()}
        shown = [name for name in file.header or () if name in told or name not in file.unnamed]
        others = [name for name in shown if name not in (*keys, person) and told.get(name) != "drop"]
        item = None if options.layout in ("table", "onehot") else _item_column(file, options, others)
        columns: tuple[DeclaredColumn, ...] = ()
        if options.layout == "table":
            columns = _table_columns(file, told, others, person)
        elif options.layout == "orders" and item:
            columns = _order_columns(file, told, keys, item, person, catalog)
        return ColumnRoles(keys, person, told, others, item, columns)

    @property
    def needed(self) -> list[str]:
        """The columns that the spec names, and that are read."""
        content = [one.name for one in self.columns if one.description.kind != "id"]
        return list(dict.fromkeys(filter(None, [self.person, *self.keys, self.item, *content])))


def _item_column(file: RecordFile, options: SourceOptions, others: list[str]) -> str:
    if options.item:
        return file.column(options.item, "item")
    listed = [ITEMS] if file.header is None else [name for name in others if name in file.listed]
    if len(listed) != 1:
        raise SpecError(undeclared("source", ["item: NAME  # the column that holds the items"]))
    return listed[0]


def _table_columns(
    file: RecordFile, told: dict[str, Any], others: list[str], person: str | None
) -> tuple[DeclaredColumn, ...]:
    """In the spec's order."""
    forms = "{values: [A, B]}  # or {range: [LOW, HIGH]}, text (its common values are found, at a cost), id or drop"
    if lacking := [name for name in others if name not in told]:
        raise SpecError(undeclared("source.columns", [f"{inline(name)}: {forms}" for name in lacking]))
    columns = _declared_columns(file, told, person)
    if all(one.description.kind == "id" for one in columns):
        raise SpecError("source.columns leaves no column to generate.")
    return columns


def _declared_columns(file: RecordFile, told: dict[str, Any], person: str | None) -> tuple[DeclaredColumn, ...]:
    if told.get(person or "", "drop") not in ("drop", "id"):
        raise SpecError(f"{person!r} is source.person, so under source.columns it can only be id or drop.")
    columns = tuple(declared(name, how) for name, how in told.items() if how != "drop")
    for column in columns:
        if column.name in file.listed and column.description.kind not in ("list", "id"):
            raise SpecError(undeclared(f"source.columns.{column.name}", ['split: "|"  # it holds lists']))
    check_rules({one.name: Ordered(one.description) for one in columns if one.description.kind == "ordered"})
    return columns


def _order_columns(
    file: RecordFile, told: dict[str, Any], keys: list[str], item: str, person: str | None, catalog: tuple[str, ...]
) -> tuple[DeclaredColumn, ...]:
    """An order as a table's row: its number, the list of its items, and what the spec declares of it."""
    if item in told:
        raise SpecError(f"{item!r} is source.item. Remove it from source.columns; `catalog` lists the public items.")
    numbered = {key: "id" for key in keys if key not in told}
    columns = list(_declared_columns(file, numbered | told, person))
    if not any(one.description.kind == "id" for one in columns):
        raise SpecError("source.columns leaves the orders no number. Set a column of source.id to id there.")
    items = ColumnDescription(name=item, kind="list", type="list<string>")
    columns.insert(len(numbered), DeclaredColumn(items, ColumnOptions(values=catalog)))
    if file.header is None:
        return tuple(columns)
    if left_out := [name for name in file.header if name not in (*told, *keys, item, *file.unnamed)]:
        note(f"Left out, since privacy.epsilon keeps only what is declared of a whole order: {listing(left_out, 50)}.")
    places = {name: place for place, name in enumerate(file.header)}
    return tuple(sorted(columns, key=lambda one: places[one.name]))
