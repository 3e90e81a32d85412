"""A table's rules, recounted from the written rows. The words name columns, and never a value."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from synthspec.core.messages import counted
from synthspec.measure.table_rules import TableRules
from synthspec.problem.rules import Rules
from synthspec.source import Source
from synthspec.source.codecs.table import relations
from synthspec.source.codecs.table.columns import column_options
from synthspec.validation.counts import Recount
from synthspec.validation.promises import rule_promise
from synthspec.validation.report import Promise

LEARNED = "source.learn_rules"
MAX_NAMED = 12


def _promise(key: str, claim: str, broken: int, noun: str, in_force: bool) -> Promise:
    promise = rule_promise(key, claim, broken, noun)
    if in_force or promise.met:
        return promise
    return replace(promise, finding=f"{promise.finding} It gave way to the spec's constraints.", binding=False)


def on_pairs(learned: TableRules, rules: Rules, source: Source, recount: Recount) -> Iterator[Promise]:
    """The columns that fix others, and the other values that never meet."""
    if not len(learned.exclusions):
        return
    supports, in_force = recount.supports[learned.exclusions], rules.exclusions.find(learned.exclusions) >= 0
    names = [source.vocabulary.schema.prefix(name)[:-1] for name in rules.catalog.names]
    by_columns: dict[frozenset[str], list[int]] = {}
    for number, pair in enumerate(learned.exclusions.tolist()):
        by_columns.setdefault(frozenset(names[item] for item in pair), []).append(number)

    def promise(claim: str, numbers: list[int], noun: str) -> Promise:
        # Only a pair that is broken although it was in force fails the run.
        return _promise(LEARNED, claim, int(supports[numbers].sum()), noun, bool(supports[numbers] @ in_force[numbers]))

    for one, other in learned.fixes:
        if numbers := by_columns.get(frozenset((one, other))):
            yield promise(f"Each common value of {one} goes with one value of {other}.", numbers, "row")
    fixed = set(map(frozenset, learned.fixes))
    rest = sorted((columns for columns in by_columns if columns not in fixed), key=lambda own: -len(by_columns[own]))
    if numbers := [number for columns in rest for number in by_columns[columns]]:
        named = "; ".join(" with ".join(sorted(columns)) for columns in rest[:MAX_NAMED])
        more = f"; and {len(rest) - MAX_NAMED:,} more" * (len(rest) > MAX_NAMED)
        claim = f"Values that never meet in the source stay apart: {counted(len(numbers), 'pair')}, in {named}{more}."
        yield promise(claim, numbers, "occurrence")


def on_values(
    learned: TableRules, rules: Rules, source: Source, tables: Iterable[pa.Table], generated: bool
) -> Iterator[Promise]:
    """A file that was not `generated` here is held only to the rules that the spec spells out."""
    schema, options = source.vocabulary.schema, source.reader.options
    orders = [rule for rule in learned.orders if rule.written or generated]
    formulas = {
        name: (own.column.formula, f"source.columns.{name}.formula" if written else LEARNED)
        for name, own in schema.ordered.items()
        if own.column.formula and ((written := column_options(options, name).formula) or generated)
    }
    if not (orders or formulas):
        return
    broken = np.zeros(len(orders) + len(formulas), np.int64)
    for table in tables:
        values = schema.values_in(table, options)
        found = [relations.out_of_order(rule.order, schema.ordered, values) for rule in orders]
        found += [relations.miscomputed(name, own, schema.ordered, values) for name, (own, _) in formulas.items()]
        broken += [rows.sum() for rows in found]
    for rule, count in zip(orders, broken.tolist(), strict=False):
        key = f"source.columns.{rule.order.high}.at_least" if rule.written else LEARNED
        in_force = rule.written or bool((rules.exclusions.find(rule.pairs) >= 0).all())
        yield _promise(key, f"In every row, {rule.order}.", count, "row", in_force)
    for (name, (formula, key)), count in zip(formulas.items(), broken[len(orders) :].tolist(), strict=True):
        yield rule_promise(key, f"In every row, {relations.described(name, formula)}.", count)
