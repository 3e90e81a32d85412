"""Adding to a table's columns what ties them together: the rules between them, and the trees inside their bins."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts
from synthspec.core.messages import note
from synthspec.source.arrays import to_arrow
from synthspec.source.codecs.table import relations
from synthspec.source.codecs.table.binning import Held
from synthspec.source.codecs.table.columns import Schema, column_options
from synthspec.source.codecs.table.heaping import learn_heaps
from synthspec.source.codecs.table.within import MAX_TREE_ROWS, Context, learn_leaves, learn_unmet
from synthspec.source.records import Named
from synthspec.spec.source import ColumnDescription, SourceOptions

# What a computed column needs, so that its values come out in their type and spelling.
_KEPT_IF_COMPUTED = ("name", "type", "parsed_as", "step", "spelling", "decimals", "zone")


def with_rules(
    schema: Schema, table: pa.Table, options: SourceOptions, records: Counts, people: Counts | None, rare: int
) -> Schema:
    """The rules that the spec writes, and those that the `records` keep."""
    how = partial(column_options, options)
    written = {column.name: formula for column in schema.columns if (formula := how(column.name).formula)}
    for column in schema.columns:
        if (column.name in written or how(column.name).at_least) and column.kind != "ordered":
            raise SpecError(f"source.columns has a rule on {column.name!r}, which holds neither numbers nor dates.")
    lows = {name: how(name).at_least for name in schema.ordered}
    told = _updated(schema, {name: {"at_least": lows[name], "formula": written.get(name)} for name in lows})
    relations.check_rules(told.ordered)

    values = {name: own.take(records) for name, own in schema.values_in(table, options).items()}
    sample = relations.ValueSample(schema.ordered, values, records if people is None else people, rare, how)
    formulas = relations.learn_formulas(sample, written) if options.learn_rules else written
    for name in formulas.keys() - written.keys():
        note(f"{relations.described(name, formulas[name])} in every row, so it is computed.")
    sample = sample._replace(columns={name: own for name, own in sample.columns.items() if name not in formulas})
    orders = relations.learn_orders(sample) if options.learn_rules else []
    fields: dict[str, dict[str, Any]] = {name: {"formula": formulas.get(name)} for name in lows}
    for name, own in fields.items():
        own["at_least"] = (*lows[name], *(low for low, high, strict in orders if high == name and not strict))
        own["above"] = tuple(low for low, high, strict in orders if high == name and strict)
    for name, gaps in relations.learn_gaps(sample, [*orders, *relations.orders_of(told.columns)]):
        fields[name] |= gaps
    return _updated(schema, fields)


def with_leaves(
    schema: Schema, table: pa.Table, named: Named, records: Counts, people: Counts | None, rare: int
) -> Schema:
    ranged = {name: own for name, own in schema.ordered.items() if own.is_ranged}
    if not ranged:
        return schema
    some = np.sort(np.random.default_rng(0).permutation(len(records))[:MAX_TREE_ROWS])
    records, people = records[some], None if people is None else people[some]
    rows = named.rows.take(records)
    holders = rows.item_counts(len(named.names))
    if people is not None:
        items, _, held = Held.of(rows.items, people[rows.row_index]).distinct()
        holders[items] = held
    # In the order of their names, so that a tie between two items is settled alike for any layout of the file.
    names = sorted(named.names[item] for item in np.flatnonzero(holders >= max(rare, 5)))
    numbers = {name: number for number, name in enumerate(names)}
    number = np.array([numbers.get(name, -1) for name in named.names])
    rows = rows.keep_items(number >= 0)
    context = Context(rows.from_cells(rows.row_index, number[rows.items], len(rows)), names, people, rare)
    fields, unmet, heaps = {}, {}, {}
    for name, own in ranged.items():
        ticks, present = own.ticks_of(table[name].take(to_arrow(records)))
        bins = own.bins_of(ticks, present)
        fields[name] = {"leaves": learn_leaves(own, ticks, bins, context)}
        unmet[name] = learn_unmet(own, ticks, bins, context)
        heaps[name] = learn_heaps(own, Held.of(ticks[present], None if people is None else people[present]), rare)
    return replace(_updated(schema, fields), unmet=unmet, heaps=heaps)


def _updated(schema: Schema, fields: dict[str, dict[str, Any]]) -> Schema:
    def updated(column: ColumnDescription) -> ColumnDescription:
        own = fields.get(column.name, {})
        if not own.get("formula"):
            return column.model_copy(update=own)
        return ColumnDescription(kind="computed", **{key: getattr(column, key) for key in _KEPT_IF_COMPUTED}, **own)

    return replace(schema, columns=tuple(map(updated, schema.columns)))
