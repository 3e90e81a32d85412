"""The source stage: from the file that a user has to numbered transactions, with rare names hidden.

It takes two steps: `detect` makes a `Plan` of how the file is to be read, and `read_records` follows it.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Itemsets, Transactions
from synthspec.source.arrays import clean
from synthspec.source.codecs.orders.columns import Describer, use_of
from synthspec.source.codecs.orders.levels import Export, has_orders, in_memory
from synthspec.source.codecs.table.columns import Schema
from synthspec.source.codecs.table.describe import Learning
from synthspec.source.dataset import Source
from synthspec.source.detection import detect
from synthspec.source.formats import open_container
from synthspec.source.joins import join
from synthspec.source.people import People, find_people, held_out
from synthspec.source.personal.screening import describe_records
from synthspec.source.plan import Plan, framed
from synthspec.source.readback import Reader, blaming
from synthspec.source.records import read_records
from synthspec.source.vocabulary import Vocabulary, note_lookalikes
from synthspec.spec.schema import Spec
from synthspec.spec.source import SourceOptions
from synthspec.spec.values import Quantity

__all__ = ["Source", "from_names", "load", "read", "without_rows"]


def load(spec: Spec, data: Any = None) -> Source:
    """The spec's source, or `data` in its place; with neither, a source of no rows."""
    if data is None and spec.source.path is None:
        return without_rows(spec)
    if spec.source.table or spec.source.orders or spec.source.rows or spec.source.itemsets:
        raise SpecError(
            "source.rows, source.table, source.orders and source.itemsets stand in for a source, and this spec has "
            "one. Remove them."
        )
    return read(spec.source.path if data is None else data, spec.source, spec.privacy.rare_items)


def without_rows(spec: Spec, names: Iterable[str] | None = None) -> Source:
    """Over the spec's catalog; failing that, over `names`, the items of its itemsets or those of its rows."""
    named = [name for one in spec.source.itemsets or () for name in one.items] + spec.constraints.wanted_items
    listed = spec.catalog or names or dict.fromkeys(named or chain.from_iterable(spec.constraints.include))
    source = from_names(listed, Schema(spec.source.table))
    source.vocabulary.schema.check(source.rows.catalog.names)
    if orders := spec.source.orders:
        plan = Plan("orders", orders.roles.order, items=(orders.roles.item,))
        return replace(source, reader=Reader(plan=plan), orders=orders, files=orders.files)
    return source


def from_names(names: Iterable[str], schema: Schema | None = None) -> Source:
    cleaned = [clean(name) for name in names]
    if "" in cleaned:
        raise SpecError("the catalog has an item without a name.")
    if twice := [name for name, count in Counter(cleaned).items() if count > 1]:
        raise SpecError(f"the catalog lists {twice[0]!r} twice.")
    vocabulary = Vocabulary.of(cleaned, schema or Schema())
    rows = Transactions.over(vocabulary.catalog, Itemsets.of())
    return Source(rows, vocabulary, Reader(plan=Plan("table")) if vocabulary.schema.columns else Reader())


def read(origin: Any, options: SourceOptions, rare: int, prefer_orders: bool = False) -> Source:
    """`origin` is a path or data in memory; items that fewer than `rare` people hold get stand-in names.

    With `prefer_orders`, a long file that has more to it than a key and an item is read as orders.
    """
    with blaming(origin):
        file = open_container(origin, options)
        joined = join(file, options) if options.join else None
        plan = joined.plan if joined else detect(file, options)
        frame = joined.frame if joined else framed(file, plan.grid)
        if prefer_orders and plan.layout == "long" and has_orders(frame, plan):
            plan = replace(plan, layout="orders")
        if options.time and plan.layout != "orders":
            raise SpecError("source.time is for source.layout: orders. Set that, or remove it.")
        if plan.layout == "orders":
            frame = in_memory(frame, plan, options)
        records = read_records(frame, plan)
        if not records.size:
            raise SpecError("it holds no rows of data.")
        plan.announce(records.size, options)

        options = options.model_copy(update={"columns": frame.treatments(options)})
        everybody = find_people(records, plan, options)
        learned, held = _split(records.numbers(options.exclude), everybody, options.holdout)
        people = everybody.take(learned) if everybody else None
        person, numbers = (people.column, people.numbers) if people else (None, None)
        learning = Learning(learned, numbers, person, rare, everybody.numbers if everybody else np.arange(records.size))
        described, hidden = describe_records(records, frame, plan, options, learning)
        ids, repeated = records.ids, records.repeated
        export = None
        if plan.layout == "orders":
            export = Export.read(frame, plan, options, described.findings, records.row_index)
        # The file's bytes and columns take far more memory than what follows.
        del file, frame, records
        everything = described.named.without(options.ignore)
        named = everything.take(learned)
        if not len(named.rows.items):
            raise SpecError("it holds no items, once source.ignore and source.exclude are applied.")
    note_lookalikes(named.names)
    reader, unseen = Reader(options, plan), None if held is None else everything.take(held)
    if isinstance(options.holdout, Path):
        unseen = reader.holdout(options.holdout, described.schema)

    holders = people.holders(named.rows, len(named.names)) if people else None
    own = Vocabulary.learn(named, rare, described.schema, unseen.names if unseen else (), holders, hidden)
    rows, vocabulary = own.number(named), own.extended(unseen) if unseen else own
    source = Source(
        rows,
        vocabulary,
        reader,
        holdout=vocabulary.number(unseen) if unseen else None,
        person=person,
        people=numbers,
        holdout_people=everybody.take(held).numbers if everybody and held is not None else None,
        columns=described.uses,
        personal=described.personal,
        findings=described.findings,
        repeated_items=repeated,
    )
    if export:
        with blaming(origin):
            lines = export.lines(learned, own.numbers, people)
        if joined:
            lines, personal = joined.with_levels(lines, options), joined.with_all_rows(source.personal, source.findings)
            source = replace(source, personal=personal, files=joined.files)
        describer = Describer(lines, rows.catalog, options, described.findings, max(rare, 1))
        uses = {name: use_of(column.description, described.findings) for name, column in describer.columns.items()}
        columns = tuple(uses.get(use.name, use) for use in source.columns)
        unseen_lines = None if held is None else export.table_of(held)
        source = replace(source, lines=lines, holdout_lines=unseen_lines, orders=describer, columns=columns)
    if ids is None:
        return source
    numbered = rows if named is everything else vocabulary.extended(everything).number(everything)
    return replace(source, ids=ids, records=numbered)


def _split(rows: Counts, people: People | None, holdout: Quantity | Path | None) -> tuple[Counts, Counts | None]:
    """The records behind the rows to learn from, and behind those to hold out."""
    if not isinstance(holdout, Quantity) or not holdout.value:
        return rows, None
    held = held_out(people.take(rows).numbers if people else np.arange(len(rows)), holdout)
    return rows[~held], rows[held]
