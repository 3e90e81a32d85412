"""From a file or an object to records: container, then header, then layout."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.errors import SpecError, nearest
from synthspec.source.arrays import clean, factorize, spread, texts, to_numpy
from synthspec.source.containers import open_container
from synthspec.source.containers.frame import Frame
from synthspec.source.layouts.detect import make_plan
from synthspec.source.layouts.header import framed
from synthspec.source.layouts.plan import DoubtError, Plan
from synthspec.source.layouts.records import Named, Records, read_records
from synthspec.source.limits import COUNTED_CELLS, COUNTED_ROWS
from synthspec.source.table.columns import Schema
from synthspec.source.vocabulary import Vocabulary
from synthspec.spec.source import SourceOptions
from synthspec.transactions import Counts, Mask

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
    except pa.ArrowException as failure:
        raise SpecError(f"{name}: it cannot be read: {str(failure)[:200]}") from None


def open_frame(origin: Any, options: SourceOptions, baskets_in_doubt: bool = False) -> Frame:
    container = open_container(origin, options)
    return container if isinstance(container, Frame) else framed(container, options, baskets_in_doubt)


@dataclass(frozen=True)
class Reader:
    """How the source was read, kept in order to read a holdout or a synthetic file in the same way."""

    options: SourceOptions = field(default_factory=SourceOptions)
    plan: Plan = _OWN_BASKETS
    headed: bool | None = None

    def read_like(self, origin: Any, vocabulary: Vocabulary, as_written: bool = False, is_real: bool = False) -> Named:
        """`as_written` says that this is a table from `decode`; `is_real` that `exclude` applies to it."""
        schema = vocabulary.schema
        with blaming(origin):
            frame = Frame.of(origin) if as_written else self._open(origin, is_real)
            plan = self._plan_for(frame, schema)
            if plan is None and frame.headed and any(name in vocabulary.numbers for name in frame.names):
                frame, plan = open_frame(origin, SourceOptions(layout="baskets", header=False, id=())), _OWN_BASKETS
            if plan is None:
                raise SpecError(
                    "its layout is not the source's. Save it like the source, or as one basket a line, or as Parquet "
                    "with an `items` list."
                )
            records = read_records(frame, plan)
            chosen = repeated(records, kept_records(records, self.options.exclude if is_real else (), strict=False))
            content = records.content
            named = content if isinstance(content, Named) else schema.encode(content, self.options, frame.decimal_mark)
            named = without(named, () if as_written else self.options.ignore)
            return Named(named.rows.take(chosen), named.names)

    def _open(self, origin: Any, is_real: bool) -> Frame:
        """A holdout is saved as the source is; a synthetic file comes from another program."""
        if is_real and self.options.path and self.options.path.suffix == origin.suffix:
            options = self.options.model_copy(update={"sheet": None, "header": self.headed, "layout": self.plan.layout})
            return open_frame(origin, options)
        return open_frame(origin, SourceOptions(id=()), baskets_in_doubt=True)

    def _plan_for(self, frame: Frame, schema: Schema) -> Plan | None:
        present = set(frame.names)
        wanted = [column.name for column in schema.columns if column.kind != "id"]
        if wanted and present & set(wanted):
            keys = tuple(key for key in self.plan.keys if key in present)
            count = self.plan.count if self.plan.count in present else None
            if missing := [name for name in wanted if name not in present]:
                raise SpecError(
                    f"it lacks the source's column {missing[0]!r}.{nearest(missing[0], present - set(wanted))}"
                )
            return Plan("table", keys, count, tuple(wanted))
        if self.plan.layout in ("long", "baskets") and self.plan.keys and present >= set(self.plan.columns):
            return self.plan
        if present == {"transaction_id", "items"}:
            return _OWN_BASKETS
        if present == set(_OWN_LONG.columns):
            return _OWN_LONG
        if frame.names[0].rstrip("_") == "transaction_id" and set(frame.sample.get(frame.names[-1], "?")) <= {"0", "1"}:
            return Plan("onehot", frame.names[:1], items=frame.names[1:])
        if self.plan.layout == "onehot" and present & set(self.plan.items):
            keys = [key for key in self.plan.keys if key in present]
            count = self.plan.count if self.plan.count in present else None
            dropped = {name: "drop" for name in (*self.plan.unused, *self.options.columns) if name in present}
            return make_plan(frame, SourceOptions(layout="onehot", id=keys or None, count=count, columns=dropped))
        with suppress(DoubtError):
            if (plan := make_plan(frame, SourceOptions())).layout != "table":
                return plan
        return _OWN_BASKETS if "items" in frame.listed else None


def without(named: Named, ignored: Sequence[str]) -> Named:
    if not ignored:
        return named
    unwanted = set(map(clean, ignored))
    return Named(named.rows.keep_items(np.array([name not in unwanted for name in named.names], bool)), named.names)


def find_ids(ids: pa.Table | None, wanted: Sequence[str], strict: bool = True) -> Mask:
    """The records with these ids. The parts of a key of several columns are joined by |."""
    if ids is None:
        raise SpecError("transactions are named by id, but the source has no ids. Name their column in source.id.")
    parts = (spread(words, codes) for codes, words in map(factorize, ids.columns))
    joined = pc.binary_join_element_wise(*parts, texts(["|"])[0], null_handling="replace")
    cleaned = texts(map(clean, wanted))
    unknown = cleaned.filter(pc.invert(pc.is_in(cleaned, joined))).to_pylist()
    if unknown and strict:
        form = f" An id here is written {'|'.join(ids.column_names)}." if ids.num_columns > 1 else ""
        raise SpecError(
            f"no record has the id {unknown[0]!r}.{nearest(unknown[0], joined[:100_000].to_pylist())}{form}"
        )
    return to_numpy(pc.is_in(joined, cleaned), bool)


def kept_records(records: Records, excluded: Sequence[str], strict: bool = True) -> Mask:
    if not excluded or (records.ids is None and not strict):
        return np.ones(records.size, bool)
    try:
        return ~find_ids(records.ids, excluded, strict)
    except SpecError as failure:
        raise SpecError(f"source.exclude: {failure}") from None


def repeated(records: Records, kept: Mask) -> Counts:
    """The number of each kept record, once for each of its duplicates."""
    if records.counts is None:
        return np.flatnonzero(kept)
    content = records.content
    lengths = content.rows.lengths if isinstance(content, Named) else content.num_columns
    if records.counts.sum() > COUNTED_ROWS or (records.counts * lengths).sum() > COUNTED_CELLS:
        raise SpecError(
            f"with its counts it is past the limit of {COUNTED_ROWS:,} rows or {COUNTED_CELLS:,} items in all. "
            "Divide the counts by one number, and set `rows` to the size that you want."
        )
    return np.repeat(np.arange(records.size), records.counts * kept)
