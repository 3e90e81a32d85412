"""Order lines, summed up by order: whose each is, when it was placed, what it holds and what it is worth.

The source's lines and the written ones are read by the same code, which shares nothing with that which draws them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from synthspec.core.itemsets import Counts, Floats, Itemsets, Mask
from synthspec.source import Source, arrays
from synthspec.source.codecs.orders import OrdersCodec
from synthspec.source.codecs.orders.groups import NULL
from synthspec.source.codecs.orders.levels import is_moment, is_number, numbers_of
from synthspec.source.codecs.orders.timeline import moments_of
from synthspec.source.codecs.orders.times import DAY
from synthspec.source.codecs.table.columns import column_options
from synthspec.source.codecs.table.parse import parse
from synthspec.source.formats.frame import Frame
from synthspec.source.keys import baskets_by_key
from synthspec.source.people import _identities
from synthspec.spec.orders import Roles


@dataclass(frozen=True, eq=False)
class OrderTotals:
    """Every field has one entry for each order. What the lines do not say is NaN."""

    baskets: Itemsets
    people: Counts
    """From 0. An order that names nobody has a number of its own."""
    named: Mask
    """The orders that name their customer."""
    days: Floats
    """Since 1970."""
    values: Floats
    lines: Counts
    returned: Counts
    """The lines with a negative quantity or price."""

    def __len__(self) -> int:
        return len(self.people)

    def take(self, chosen: Mask) -> "OrderTotals":
        people = np.unique(self.people[chosen], return_inverse=True)[1]
        return OrderTotals(self.baskets.take(chosen), people, *(cells[chosen] for cells in self._plain))

    @staticmethod
    def concat(parts: "Sequence[OrderTotals]") -> "OrderTotals":
        """The parts have no person in common."""
        people = _counted_on([part.people for part in parts])
        plain = map(np.concatenate, zip(*(part._plain for part in parts), strict=True))
        return OrderTotals(Itemsets.concat([part.baskets for part in parts]), people, *plain)

    @property
    def _plain(self) -> tuple[np.ndarray, ...]:
        return self.named, self.days, self.values, self.lines, self.returned

    @cached_property
    def purchases(self) -> "Purchases":
        named = np.repeat(self.named, self.baskets.lengths)
        cells = np.sort((np.repeat(self.people, self.baskets.lengths) << 32 | self.baskets.items)[named])
        places = np.arange(len(cells))
        firsts = np.maximum.accumulate(np.where(np.diff(cells, prepend=-1) > 0, places, 0))
        return Purchases(cells >> 32, cells & 0xFFFFFFFF, places - firsts)


class Purchases(NamedTuple):
    """Each item of each order that names its customer."""

    people: Counts
    items: Counts
    earlier: Counts
    """How many of the person's earlier orders hold the item."""


@dataclass(frozen=True, eq=False)
class LineSample:
    """Lines with all their cells, and the number of each one's order, person and item."""

    table: pa.Table
    orders: Counts
    people: Counts
    items: Counts

    @staticmethod
    def concat(parts: "Sequence[LineSample]") -> "LineSample":
        """The parts have no person in common."""
        orders, people = _counted_on([part.orders for part in parts]), _counted_on([part.people for part in parts])
        items = np.concatenate([part.items for part in parts])
        return LineSample(pa.concat_tables([part.table for part in parts]), orders, people, items)

    @cached_property
    def first_of_orders(self) -> Counts:
        return np.unique(self.orders, return_index=True)[1]

    @cached_property
    def first_of_people(self) -> Counts:
        return np.unique(self.people, return_index=True)[1]


def _counted_on(parts: Sequence[Counts]) -> Counts:
    """The numbers of all the parts, each past those of the earlier ones."""
    before = np.cumsum([0, *(part.max(initial=-1) + 1 for part in parts)])
    return np.concatenate([part + start for part, start in zip(parts, before, strict=False)])


class OrderRecount(NamedTuple):
    sample: OrderTotals
    """All the orders of some people drawn at random, or of all."""
    lines: LineSample
    """Those of the same orders."""
    mixed: int
    """The orders whose lines differ in their time or their customer."""
    may_hide_people: bool
    """Whether the person column is missing, and another is there that may be it under a new name."""


def in_source(source: Source) -> OrderTotals | None:
    if (lines := source.lines) is None:
        return None
    return _totals(source, lines.roles, lines.table, lines.orders, lines.items, lines.people, ~lines.guests)


def lines_in_source(source: Source) -> LineSample:
    lines = source.lines
    assert lines is not None
    return LineSample(lines.table, lines.orders, lines.people[lines.orders], lines.items)


def recount(source: Source, tables: Iterable[pa.Table], share: float, rng: np.random.Generator) -> OrderRecount | None:
    """One pass over the parts, which keeps this share of the people. None unless they are order lines."""
    codec = source.codec
    if not isinstance(codec, OrdersCodec):
        return None
    roles, samples, lines, mixed = codec.model.roles, [], [], 0
    # The clicks of one visit each have a time of their own.
    is_timed = any(one.name == roles.time and one.level in ("order", "person") for one in codec.model.columns)
    expected, found = {one.name for one in codec.model.columns}, set[str]()
    for table in tables:
        found.update(table.column_names)
        if not {*roles.order, roles.item} <= set(table.column_names):
            return None
        if source.reader.plan.fills_keys or any(one.heading for one in codec.model.columns if one.name in roles.order):
            table = Frame.of(table).filled_down(roles.order).read(table.column_names).table
        orders = baskets_by_key([arrays.plain(table[key]) for key in roles.order]).astype(np.int64)
        if (orders < 0).any():
            table, orders = table.filter(arrays.to_arrow(orders >= 0)), orders[orders >= 0]
        size, names = int(orders.max(initial=-1)) + 1, np.full(len(orders), np.nan)
        if roles.person in table.column_names:
            codes = _identities(*arrays.factorize(table[roles.person]))[0]
            names = np.where(codes >= 0, codes, np.nan)
        owners, differs = _by_order(orders, names, size)
        if is_timed:
            differs |= _by_order(orders, _seconds(source, table, roles.time), size)[1]
        named = ~np.isnan(owners)
        people = np.unique(np.where(named, owners, -1 - np.arange(size)), return_inverse=True)[1]
        items = _items(source, codec, table[roles.item])
        totals = _totals(source, roles, table, orders, items, people, named)
        if share < 1:
            chosen = (rng.random(size) < share)[people]
            totals, kept = totals.take(chosen), chosen[orders]
            table, orders, items = table.filter(arrays.to_arrow(kept)), orders[kept], items[kept]
        samples.append(totals)
        lines.append(LineSample(table, orders, people[orders], items))
        mixed += int(differs.sum())
    may_hide_people = roles.person in expected - found and bool(found - expected)
    if not samples:
        return None
    return OrderRecount(OrderTotals.concat(samples), LineSample.concat(lines), mixed, may_hide_people)


def _totals(
    source: Source, roles: Roles, table: pa.Table, orders: Counts, items: Counts, people: Counts, named: Mask
) -> OrderTotals:
    """`orders` and `items` are by line, `people` and `named` by order."""
    size, sold = len(people), items >= 0
    days = _by_order(orders, _seconds(source, table, roles.time), size)[0] // DAY
    quantities, prices = (_numbers(source, table, name)[sold] for name in (roles.quantity, roles.price))
    paid = prices if roles.price_is_total else prices * np.where(np.isnan(quantities), 1, quantities)
    orders, priced = orders[sold], np.isfinite(paid)
    values = np.bincount(orders[priced], paid[priced], size).round(6)
    return OrderTotals(
        Itemsets.from_cells(orders, items[sold], size),
        people,
        named,
        days,
        np.where(np.bincount(orders[priced], minlength=size) > 0, values, np.nan),
        np.bincount(orders, minlength=size),
        np.bincount(orders[(quantities < 0) | (prices < 0)], minlength=size),
    )


def _by_order(orders: Counts, cells: Floats, size: int) -> tuple[Floats, Mask]:
    """The least of each order's filled cells, and whether it has another."""
    least = np.full(size, np.nan)
    np.fmin.at(least, orders, cells)
    return least, np.bincount(orders[cells > least[orders]], minlength=size) > 0


def _items(source: Source, codec: OrdersCodec, cells: arrays.Column) -> Counts:
    """In the source's numbers, with later ones for the items that it lacks, and -1 for none."""
    codes, words = arrays.factorize(cells)
    known, ignored = source.vocabulary.numbers, set(map(arrays.clean, source.reader.options.ignore))
    names = [codec.aliases.get(word, word) for word in words.to_pylist()]
    unknown = len(source.vocabulary.catalog)
    numbers = [-1 if name in ignored else known.get(name, unknown + place) for place, name in enumerate(names)]
    return np.array([*numbers, -1])[codes]


def _numbers(source: Source, table: pa.Table, name: str | None) -> Floats:
    cells = parsed_like_source(source, table, name)
    return numbers_of(cells) if is_number(cells.type) else np.full(len(table), np.nan)


def _seconds(source: Source, table: pa.Table, name: str | None) -> Floats:
    cells = parsed_like_source(source, table, name)
    if not (is_moment(cells.type) or pa.types.is_integer(cells.type)):
        return np.full(len(table), np.nan)
    seconds = moments_of(cells)
    return np.where(seconds == NULL, np.nan, seconds)


def parsed_like_source(source: Source, table: pa.Table, name: str | None) -> arrays.Column:
    """As numbers or dates, unless the source has the column as text."""
    if name is None or name not in table.column_names:
        return pa.nulls(len(table))
    cells, lines = arrays.plain(table[name]), source.lines
    wanted = lines.table[name].type if lines else pa.null()
    if pa.types.is_temporal(wanted) and is_number(cells.type):
        cells = arrays.as_text(cells)
    if not arrays.is_text(cells.type) or arrays.is_text(wanted):
        return cells
    # Other programs write a decimal point, whatever the source has, so its mark only settles a doubt.
    style = lines.styles.get(name) if lines else None
    spelling = lines.spellings.get(name, (None,))[0] if lines else None
    options = column_options(source.reader.options, name).model_copy(update={"decimal": None})
    parsed = parse(cells, name, options, file_mark=style.mark if style else ".", usual=spelling)
    return cells if parsed is None else parsed.values
