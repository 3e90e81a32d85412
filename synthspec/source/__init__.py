"""The source stage: from the file that a user has to numbered transactions, with rare names hidden."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Itemsets, Mask, Transactions
from synthspec.core.messages import counted, note
from synthspec.source.alike import Reader
from synthspec.source.arrays import clean
from synthspec.source.codecs.table.columns import Schema
from synthspec.source.codecs.table.describe import Described, describe
from synthspec.source.detect.detect import make_plan
from synthspec.source.detect.plan import Plan
from synthspec.source.detect.records import Named, Records, read_records
from synthspec.source.people import People, find_people, held_out, person_columns
from synthspec.source.reading import blaming, kept_records, open_frame, repeated, without
from synthspec.source.screening import check_names, item_values, personal_items, screen, with_other_columns
from synthspec.source.value import Source
from synthspec.source.vocabulary import Vocabulary, note_lookalikes
from synthspec.spec.schema import Pin, Spec
from synthspec.spec.source import SourceOptions, Support
from synthspec.spec.values import Quantity

__all__ = ["Source", "from_names", "load", "read", "without_rows"]


def load(spec: Spec, data: Any = None) -> Source:
    """The spec's source, or `data` in its place; with neither, a source of no rows."""
    if data is None and spec.source.path is None:
        return without_rows(spec)
    if spec.source.table or spec.source.rows or spec.source.itemsets:
        raise SpecError(
            "source.rows, source.table and source.itemsets stand in for a source, and this spec has one. Remove them."
        )
    return read(spec.source.path if data is None else data, spec.source, spec.privacy.rare_items)


def without_rows(spec: Spec, names: Iterable[str] | None = None) -> Source:
    """Over the spec's catalog; failing that, over `names` or the items of its itemsets."""
    itemsets: list[Support | Pin] = [*(spec.source.itemsets or ()), *spec.constraints.itemsets]
    listed = spec.catalog or names or dict.fromkeys(name for itemset in itemsets for name in itemset.items)
    source = from_names(listed, Schema(spec.source.table))
    source.vocabulary.schema.check(source.rows.catalog.names)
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


def read(origin: Any, options: SourceOptions, rare: int) -> Source:
    """`origin` is a path or data in memory; items that fewer than `rare` people hold get stand-in names."""
    with blaming(origin):
        found = _read_items(origin, options, rare)
        records, reader, described = found.records, found.reader, found.described
        everything = without(described.named, options.ignore)
        named = everything.take(found.learned)
        if not len(named.rows.items):
            raise SpecError("it holds no items, once source.ignore and source.exclude are applied.")
    note_lookalikes(named.names)
    unseen = None if found.held is None else everything.take(found.held)
    if isinstance(options.holdout, Path):
        unseen = reader.holdout(options.holdout, described.schema)

    people = found.people
    holders = people.holders(named.rows, len(named.names)) if people else None
    others = unseen.names if unseen else ()
    vocabulary = Vocabulary.learn(named, rare, described.schema, others, holders, found.personal_items)
    source = Source(
        vocabulary.number(named),
        vocabulary,
        reader,
        person=people.column if people else None,
        people=people.numbers if people else None,
        columns=described.uses,
        personal=described.personal,
        findings=described.findings,
        repeated_items=records.repeated,
    )
    if unseen:
        vocabulary = vocabulary.extended(unseen)
        source = replace(source, vocabulary=vocabulary, holdout=vocabulary.number(unseen))
    if records.ids is not None:
        numbered = source.rows if named is everything else vocabulary.extended(everything).number(everything)
        source = replace(source, ids=records.ids, records=numbered)
    return source


class _Found(NamedTuple):
    records: Records
    reader: Reader
    described: Described
    personal_items: Mask | None
    learned: Counts
    """The record behind each row to learn from."""
    held: Counts | None
    """The record behind each row of a holdout share."""
    people: People | None
    """Who is behind each of `learned`."""


def _read_items(origin: Any, options: SourceOptions, rare: int) -> _Found:
    """Every record as named items, and which to learn from and to hold out. The file's own bytes end here."""
    frame = open_frame(origin, options)
    treatments = {name: how for wanted, how in options.columns.items() for name in frame.columns_under(wanted)}
    options = options.model_copy(update={"columns": treatments})
    plan = make_plan(frame, options)
    check_names(frame, plan)
    candidates = person_columns(frame, plan, options)
    records = read_records(frame, plan, candidates)
    if not records.size:
        raise SpecError("it holds no rows of data.")
    if options.layout == "auto" or plan.unused or (plan.keys, plan.count) != (options.keys, options.count):
        note(f"Read {counted(records.size, 'record')} as {plan.describe()}.")
    people = find_people(records, candidates, plan, options)
    learned, held = _split(repeated(records, kept_records(records, options.exclude)), people, options.holdout)
    people = people.take(learned) if people else None
    person, numbers = (people.column, people.numbers) if people else (None, None)

    hidden = None
    if isinstance(named := records.content, Named):
        findings = screen(frame, plan, options, person)
        hidden = personal_items(named.names, plan, options, findings)
        described = Described(Schema(), named, (), item_values(named.names, hidden, plan), findings)
    else:
        described = describe(records.content, learned, frame, plan.keys, options, rare, person, numbers)
    described = with_other_columns(described, frame, plan, records, options, person)
    records = replace(records, content=described.named, beside=pa.table({}))
    return _Found(records, Reader(options, plan, frame.headed), described, hidden, learned, held, people)


def _split(rows: Counts, people: People | None, holdout: Quantity | Path | None) -> tuple[Counts, Counts | None]:
    """The records behind the rows to learn from, and behind those to hold out."""
    if not isinstance(holdout, Quantity) or not holdout.value:
        return rows, None
    held = held_out(people.take(rows).numbers if people else np.arange(len(rows)), holdout)
    return rows[~held], rows[held]
