"""Reading a second file, a holdout or synthetic data, so that its items are those of the source."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from synthspec.core.errors import SpecError, nearest
from synthspec.source.codecs.table.columns import Schema
from synthspec.source.detection import with_item_separator
from synthspec.source.detection.grid import detect_grid
from synthspec.source.detection.layout import detect_layout
from synthspec.source.detection.long import with_filled_keys
from synthspec.source.detection.shapes import hold_flags
from synthspec.source.formats import open_container
from synthspec.source.formats.frame import Frame
from synthspec.source.plan import DoubtError, Plan, note_grid
from synthspec.source.records import Named, read_records
from synthspec.source.vocabulary import Vocabulary
from synthspec.spec.source import ColumnOptions, SourceOptions

_OWN_BASKETS = Plan("baskets", items=("items",))
_OWN_LONG = Plan("long", keys=("transaction_id",), items=("item",))


@contextmanager
def blaming(origin: Any) -> Iterator[None]:
    """Start each message with the file that it is about."""
    name = os.fspath(origin) if isinstance(origin, str | os.PathLike) else "the data"
    try:
        yield
    except SpecError as failure:
        failure.args = (f"{name}: {failure}",)
        raise
    except (pa.ArrowException, OSError, UnicodeError) as failure:
        raise SpecError(f"{name}: it cannot be read: {str(failure)[:200]}") from None


def open_frame(path: Path, options: SourceOptions, baskets_in_doubt: bool = False) -> Frame:
    file = open_container(path, options)
    if isinstance(file, Frame):
        return file
    grid = detect_grid(file, options, baskets_in_doubt)
    note_grid(grid)
    return file.framed(grid)


@dataclass(frozen=True)
class Reader:
    """How the source was read."""

    options: SourceOptions = field(default_factory=SourceOptions)
    plan: Plan = _OWN_BASKETS

    def holdout(self, path: Path, schema: Schema) -> Named:
        """Real rows, so `ignore` and `exclude` apply to them too."""
        with blaming(path):
            if self.options.path is None or self.options.path.suffix == path.suffix:
                saved_alike = {"sheet": None, "header": self.plan.headed, "layout": self.plan.layout}
                frame = open_frame(path, self.options.model_copy(update=saved_alike))
            else:
                frame = self._open_foreign(path, schema)
            named = _rows(frame, self._plan_for(frame, schema), schema, self.options)
            if not len(named.rows):
                raise SpecError("it holds no rows of data.")
            return named

    def synthetic(self, path: Path, vocabulary: Vocabulary) -> Named:
        """In any of our own formats, or in the source's layout."""
        with blaming(path):
            frame = self._open_foreign(path, vocabulary.schema)
            if frame.headed and self._starts_with_basket(frame, vocabulary):
                frame = open_frame(path, SourceOptions(layout="baskets", header=False, id=()))
            plan = self._plan_for(frame, vocabulary.schema)
            # Programs write a decimal point, whatever the source has.
            dates = {
                name: ColumnOptions(date_format=how.date_format)
                for name, how in self.options.columns.items()
                if isinstance(how, ColumnOptions)
            }
            columns = self.options.columns if frame.separator == ";" else dates
            options = self.options.model_copy(update={"exclude": (), "columns": columns})
            return _rows(frame, plan, vocabulary.schema, options)

    def decoded(self, table: pa.Table, schema: Schema) -> Named:
        with blaming(table):
            frame = Frame.of(table)
            return _rows(frame, self._plan_for(frame, schema), schema, SourceOptions())

    def _starts_with_basket(self, frame: Frame, vocabulary: Vocabulary) -> bool:
        """Whether what was taken for a header is a row of items, with no flags under it."""
        if _own_plan(frame) or set(frame.names) >= set(self.plan.items):
            return False
        rows = list(zip(*frame.sample.values(), strict=True))
        return any(name in vocabulary.numbers for name in frame.names) and not hold_flags(rows)

    def _open_foreign(self, path: Path, schema: Schema) -> Frame:
        headed = True if schema.columns and path.suffix.lower() in (".csv", ".tsv") else None
        return open_frame(path, SourceOptions(id=(), header=headed), baskets_in_doubt=True)

    def _plan_for(self, frame: Frame, schema: Schema) -> Plan | None:
        present = set(frame.names)
        keys = tuple(key for key in self.plan.keys if key in present)
        count = self.plan.count if self.plan.count in present else None
        wanted = tuple(column.name for column in schema.columns if column.kind != "id")
        if wanted and present >= set(wanted):
            return Plan("table", keys, count, tuple(column.name for column in schema.columns if column.name in present))
        if self.plan.layout in ("long", "orders", "baskets") and self.plan.keys and present >= set(self.plan.columns):
            alike = replace(self.plan, people=())
            return alike if alike.layout == "baskets" else with_filled_keys(frame, alike)
        if plan := _own_plan(frame):
            return plan
        if present & set(wanted):
            missing = next(name for name in wanted if name not in present)
            raise SpecError(f"it lacks the source's column {missing!r}.{nearest(missing, present - set(wanted))}")
        if self.plan.layout == "onehot" and present & set(self.plan.items):
            unused = present & {*self.plan.unused, *self.options.columns}
            told = SourceOptions(layout="onehot", id=keys, count=count, columns=dict.fromkeys(unused, "drop"))
            return detect_layout(frame, told)
        with suppress(DoubtError):
            if (plan := detect_layout(frame, SourceOptions())).layout != "table":
                return plan
        return _OWN_BASKETS if "items" in frame.listed else None


def _own_plan(frame: Frame) -> Plan | None:
    """For a file in one of `output.formats`."""
    key, *others = frame.names
    if key.rstrip("_") != "transaction_id" or not others:
        return None
    if set(frame.sample.get(others[-1], "?")) <= {"0", "1"} and others not in (["item"], ["items"]):
        return Plan("onehot", (key,), items=tuple(others))
    return _OWN_BASKETS if others == ["items"] else _OWN_LONG if others == ["item"] else None


def _rows(frame: Frame, plan: Plan | None, schema: Schema, options: SourceOptions) -> Named:
    if plan is None:
        raise SpecError(
            "its layout is not the source's. Save it like the source, or as one basket a line, or as Parquet with "
            "an `items` list."
        )
    records = read_records(frame, with_item_separator(frame, plan, options))
    content = records.content
    named = content if isinstance(content, Named) else schema.encode(content, options, frame.decimal_mark)
    return named.without(options.ignore).take(records.numbers(options.exclude, strict=False))
