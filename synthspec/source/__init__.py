"""The source stage: from the file that a user has to numbered transactions, with rare names hidden."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from synthspec.errors import SpecError
from synthspec.progress import note
from synthspec.source.arrays import clean
from synthspec.source.layouts.detect import make_plan
from synthspec.source.layouts.records import Named, read_records
from synthspec.source.reading import Reader, blaming, kept_records, open_frame, repeated, without
from synthspec.source.table.columns import Schema
from synthspec.source.value import Source
from synthspec.source.vocabulary import Vocabulary, note_lookalikes
from synthspec.spec.schema import Spec
from synthspec.spec.source import SourceOptions
from synthspec.spec.values import Quantity
from synthspec.transactions import Counts, Itemsets, Transactions, item_hashes

__all__ = ["Source", "from_names", "load", "read"]
_LONGEST_ROW = 1_000_000


def load(spec: Spec, data: Any = None) -> Source:
    """The spec's source, or `data` in its place; with neither, a source of no rows over the spec's catalog."""
    if data is None and spec.source.path is None:
        return _from_catalog(spec)
    return read(spec.source.path if data is None else data, spec.source, spec.privacy.rare_items)


def from_names(names: Iterable[str], schema: Schema | None = None) -> Source:
    cleaned = [clean(name) for name in names]
    if "" in cleaned:
        raise SpecError("the catalog has an item without a name.")
    if twice := [name for name, count in Counter(cleaned).items() if count > 1]:
        raise SpecError(f"the catalog lists {twice[0]!r} twice.")
    vocabulary = Vocabulary.of(cleaned, schema or Schema())
    rows = Transactions.over(vocabulary.catalog, Itemsets.of())
    return Source(rows, vocabulary, "table" if vocabulary.schema.columns else "baskets")


def _from_catalog(spec: Spec) -> Source:
    pinned = dict.fromkeys(name for pin in spec.constraints.itemsets for name in pin.items)
    source = from_names(pinned if spec.catalog is None else spec.catalog, Schema(spec.source.table))
    source.vocabulary.schema.check(source.rows.catalog.names)
    if isinstance(spec.catalog, dict):
        source = replace(source, item_weights=np.array(list(spec.catalog.values()), float))
    if spec.lengths:
        if not 0 <= min(spec.lengths) <= max(spec.lengths) <= _LONGEST_ROW or not any(spec.lengths.values()):
            raise SpecError(f"`lengths` needs lengths from 0 to {_LONGEST_ROW:,}, and a frequency above 0 for one.")
        source = replace(
            source, length_weights=np.bincount(list(spec.lengths), np.array(list(spec.lengths.values()), float))
        )
    return source


def read(origin: Any, options: SourceOptions, rare: int) -> Source:
    """`origin` is a path or data in memory; items in fewer than `rare` rows get stand-in names."""
    with blaming(origin):
        frame = open_frame(origin, options)
        plan = make_plan(frame, options)
        records = read_records(frame, plan)
        if not records.size:
            raise SpecError("it holds no rows of data.")
        if options.layout == "auto" or plan.unused or (plan.keys, plan.count) != (options.keys, options.count):
            note(f"Read {records.size:,} records as {plan.describe()}.")
        learned, held = _split(repeated(records, kept_records(records, options.exclude)), options.holdout)
        if isinstance(records.content, Named):
            schema, everything = Schema(), without(records.content, options.ignore)
        else:
            from synthspec.source.table.describe import describe_table

            schema, everything = describe_table(records.content, learned, frame, plan.keys, options, rare)
        reader = Reader(options, plan, frame.headed)
        del frame
        is_all = len(learned) == records.size and records.counts is None
        named = everything if is_all else Named(everything.rows.take(learned), everything.names)
        if not len(named.rows.items):
            raise SpecError("it holds no items, once source.ignore and source.exclude are applied.")
    note_lookalikes(named.names)
    unseen = None if held is None else Named(everything.rows.take(held), everything.names)
    if isinstance(options.holdout, Path):
        unseen = reader.read_like(options.holdout, Vocabulary.of((), schema), is_real=True)
        if not len(unseen.rows):
            raise SpecError(f"{options.holdout}: the holdout has no rows.")
    vocabulary = Vocabulary.learn(named, rare, schema, unseen.names if unseen else ())
    rows = vocabulary.number(named)
    vocabulary = vocabulary.extended(unseen) if unseen else vocabulary
    source = Source(
        rows, vocabulary, plan.layout, unseen and vocabulary.number(unseen), records.repeated, reader=reader
    )
    if records.ids is None:
        return source
    return replace(
        source, ids=records.ids, records=rows if is_all else vocabulary.extended(everything).number(everything)
    )


def _split(rows: Counts, holdout: Quantity | Path | None) -> tuple[Counts, Counts | None]:
    """The rows to learn from and those to hold out. The split ignores the seed, so runs share one yardstick."""
    if not isinstance(holdout, Quantity) or not holdout.value:
        return rows, None
    size = holdout.at_least(len(rows))
    if size >= len(rows):
        raise SpecError(f"source.holdout takes {size:,} of its {len(rows):,} rows, and leaves none to learn from.")
    held = np.zeros(len(rows), bool)
    held[np.argsort(item_hashes(len(rows)))[:size]] = True
    return rows[~held], rows[held]
