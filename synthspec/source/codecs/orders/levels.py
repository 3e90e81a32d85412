"""The source's lines: their columns as typed cells, the role that each plays, and the level at which it varies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.core.messages import note
from synthspec.source import arrays, hints
from synthspec.source.arrays import Column, factorize, is_list, is_text, to_arrow, to_numpy, valid
from synthspec.source.codecs.orders.groups import commonest, groups_of, holders, means, one_each, places_within
from synthspec.source.codecs.orders.spelling import style_of, without_null_words, word_for_empty
from synthspec.source.codecs.table.columns import column_options
from synthspec.source.codecs.table.describe import Parsed, parsed_cells
from synthspec.source.formats.frame import Block, Frame, listing
from synthspec.source.people import People
from synthspec.source.personal import Finding, personal_values
from synthspec.source.personal.detect import is_flat
from synthspec.source.plan import Plan
from synthspec.spec.orders import Level, NumberStyle, Roles
from synthspec.spec.source import SourceOptions

# How often a column may vary within its level, as a share of how often it would by chance. Words get retyped, while
# a number that varies now and then, as a price does, means something by it.
MAX_DIRT, MAX_DIRT_IN_NUMBERS = 0.06, 0.01
_QUANTITY = r"quantit|qty|\bunits\b|menge|anzahl|cantidad|aantal|\bpieces\b|\bcount\b"
_NOT_PAID = r"discount|disc\b|tax|vat|ship|freight|cost|fee|refund|coupon|margin|profit"
_PRICES = (
    r"unit.?price|price.?(per|each)",
    r"price|preis|prix|precio|prijs",
    r"amount|total|sales|revenue|value|spend",
)
_TIMES = (r"order|invoice|purchase|transaction|created|placed|sale", r"^(?!.*(ship|deliver|due|requir|updat|birth))")
_DAY_NUMBER = r"^(?!.*(since|week|month|birth)).*(day|date)( ?(no|nr|num|number|index|id|key))?$"
_UNIX_SECONDS = (10**8, 4 * 10**9)
_MAX_DAY_NUMBER = 10**5
_MAX_USUAL_QUANTITY = 5
_MAX_UNTIMED = 0.05


@dataclass(frozen=True, eq=False)
class Lines:
    """The lines that may be learned from, order by order, and within an order as the file has them."""

    table: pa.Table
    """The source's columns in its order, with numbers and dates parsed. The item is text, and not yet hidden."""
    roles: Roles
    levels: dict[str, Level]
    orders: Counts
    """For each line, the number of its order among the source's rows."""
    items: Counts
    """For each line, the number of its item in the catalog; -1 for the one line of an order with no item."""
    people: Counts
    """For each order, the number of its person. A guest has a number of their own."""
    guests: Mask
    """The orders that name nobody."""
    stored: dict[str, pa.DataType]
    """The type of each column in a typed container."""
    headings: set[str]
    """The columns that the file fills on an order's first line only. `table` has them on every line."""
    spellings: dict[str, tuple[str | None, str | None]]
    """How the dates of a column are written, and in which time zone."""
    missing: dict[str, str]
    """The word, such as NULL, that a column has in place of an empty cell."""
    styles: dict[str, NumberStyle]
    """How the numbers of a column are written, in a file of text."""
    places: Counts
    """Where each line stands in the file."""

    @cached_property
    def firsts(self) -> Counts:
        """The first line of each order."""
        return np.flatnonzero(np.diff(self.orders, prepend=-1))


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_moment(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


def is_day_number(cells: Column) -> bool:
    """Whether these times are days that are counted from some first one, and not Unix times."""
    if not pa.types.is_integer(cells.type) or cells.null_count == len(cells):
        return False
    least, most = pc.min_max(cells).as_py().values()
    return least >= 0 and most < _MAX_DAY_NUMBER


def numbers_of(cells: Column) -> Floats:
    """With NaN for an empty cell."""
    return np.where(valid(cells), to_numpy(cells, np.float64), np.nan)


def has_orders(frame: Frame, plan: Plan) -> bool:
    """Whether a long file has more to give back than baskets."""
    return bool(plan.unused or len(plan.keys) > 1) and not plan.count and plan.items[0] not in frame.listed


def in_memory(frame: Frame, plan: Plan, options: SourceOptions) -> Frame:
    """The same frame, with the columns that come back parsed once for the baskets and the lines."""
    told = frame.treatments(options)
    kept = frame.read(
        [name for name in frame.names if name in (*plan.columns, *plan.people) or told.get(name) != "drop"]
    )

    def blocks(chosen: Sequence[str], size: int | None = None) -> Iterator[Block]:
        if size or not set(chosen) <= set(kept.table.column_names):
            return frame.blocks(chosen, size)
        return iter([Block(kept.table.select(chosen), kept.lines)])

    return replace(frame, blocks=blocks)


@dataclass(frozen=True, eq=False)
class Export:
    """Every line of the file, in the columns that come back."""

    table: pa.Table
    records: Counts
    """The record of each line, or -1."""
    plan: Plan
    options: SourceOptions
    personal: set[str]
    stored: dict[str, pa.DataType]
    spellings: dict[str, tuple[str | None, str | None]]
    missing: dict[str, str]
    styles: dict[str, NumberStyle]

    @staticmethod
    def read(
        frame: Frame, plan: Plan, options: SourceOptions, findings: dict[str, Finding], records: NDArray
    ) -> "Export":
        if plan.count or plan.items[0] in frame.listed:
            raise SpecError("orders need one item a line, and no source.count. For baskets, set source.layout: long.")
        if options.time:
            options = options.model_copy(update={"time": frame.column(options.time, "time")})
        names = [name for name in frame.names if name in plan.columns or options.columns.get(name) != "drop"]
        if personal_values(arrays.texts(names)).any():
            raise SpecError("a column is named by somebody's contact detail or number. Rename it, or drop it.")
        table = plan.filled(frame).read(names).table
        if nested := [one.name for one in table.schema if is_list(one.type) or not is_flat(one.type)]:
            note(f"Left out, since a cell of a line holds one text, number or date: {listing(nested)}.")
            table = table.drop_columns(nested)
        spellings, missing, styles = {}, {}, {}
        stored = {one.name: one.type for one in table.schema if frame.typed}
        for place, name in enumerate(table.column_names):
            as_written = name in findings or name in plan.items or options.columns.get(name) in ("text", "id")
            # A few ids such as C536379 are returns, and no stray cells among numbers.
            as_written |= name in plan.keys and _has_letter_ids(table[name])
            parsed = (
                Parsed(arrays.plain(table[name])) if as_written else parsed_cells(table[name], name, frame, options)
            )
            values = arrays.whole(parsed.values)
            if name not in plan.columns and is_text(table[name].type) and not frame.typed:
                values = without_null_words(values) if is_text(values.type) else values
                if word := word_for_empty(table[name], values):
                    missing[name] = word
                if is_number(values.type):
                    styles[name] = style_of(table[name], values)
            table = table.set_column(place, name, values)
            if parsed.spelling or parsed.zone:
                spellings[name] = parsed.spelling, parsed.zone
        written = stored, spellings, missing, styles
        return Export(table, records.astype(np.int64), plan, options, set(findings), *written)

    def table_of(self, records: Counts) -> pa.Table:
        return self.table.filter(to_arrow(np.isin(self.records, records)))

    def lines(self, records: Counts, numbers: dict[str, int], people: People | None) -> Lines:
        """Those of these records, which become the orders. `numbers` has the number of each item's name."""
        plan, size = self.plan, len(records)
        places = np.full(int(self.records.max()) + 2, -1)
        places[records] = np.arange(size)
        codes, words = factorize(self.table[plan.items[0]])
        known = [numbers.get(word, numbers.get(word.removesuffix(".0"), -1)) for word in words.to_pylist()]
        orders, items = places[self.records], np.array([*known, -1])[codes]

        kept = (orders >= 0) & (items >= 0)
        itemless = np.append(np.bincount(orders[kept], minlength=size) == 0, False)[orders]
        kept[np.flatnonzero(itemless)[groups_of(orders[itemless])[1]]] = True
        chosen = np.flatnonzero(kept)[np.argsort(orders[kept], kind="stable")]
        table, orders, items = self.table.take(to_arrow(chosen)), orders[chosen], items[chosen]

        person, owners = (people.column, people.numbers) if people else (None, np.arange(size))
        # An order that is known by its person cannot be without one.
        guests = people.anonymous if people and person not in plan.keys else np.zeros(size, bool)
        table, headings = _filled_down(table, orders)
        levels = find_levels(table, orders, items, owners, self.options)
        levels |= {name: "order" for name in plan.keys if levels[name] != "person"}
        levels[plan.items[0]] = "item"
        if person in levels:
            levels[str(person)] = "person"
        roles = find_roles(table, plan, person, self.options.time, levels, items, owners[orders], self.personal)
        written = self.stored, headings, self.spellings, self.missing, self.styles
        return Lines(table, roles, levels, orders, items, owners, guests, *written, chosen)


def _has_letter_ids(cells: Column) -> bool:
    return is_text(cells.type) and bool(arrays.matching(factorize(cells)[1], r"^(\pL+[-_]?\d+|\d+[-_]?\pL+)$").any())


def _filled_down(table: pa.Table, orders: Counts) -> tuple[pa.Table, set[str]]:
    """With the cells that only an order's first line has, copied to its other lines; and the names of those columns."""
    later, names = places_within(orders) > 0, set()
    for place, name in enumerate(table.column_names):
        filled = factorize(table[name])[0] >= 0 if is_text(table[name].type) else valid(table[name])
        if later.any() and not filled[later].any() and filled[np.flatnonzero(later) - 1].any():
            table = table.set_column(place, name, table[name].take(to_arrow(np.flatnonzero(~later)[orders])))
            names.add(name)
    return table, names


def find_levels(
    table: pa.Table, orders: Counts, items: Counts, people: Counts, options: SourceOptions
) -> dict[str, Level]:
    """The widest level within which each column stays the same, but for a little dirt."""
    firsts = np.flatnonzero(np.diff(orders, prepend=-1))
    levels: dict[str, Level] = {}
    for name in table.column_names:
        if told := column_options(options, name).level:
            levels[name] = told
            continue
        codes = factorize(table[name])[0].astype(np.int64)
        dirt = MAX_DIRT_IN_NUMBERS if is_number(table[name].type) else MAX_DIRT
        if settles(orders, codes, MAX_DIRT_IN_NUMBERS * 2):
            levels[name] = "person" if settles(people, codes[firsts], dirt) else "order"
        else:
            levels[name] = "item" if settles(items, codes, dirt) else "line"
    return levels


def settles(groups: Counts, codes: Counts, dirt: float) -> bool:
    """Whether neighbours within a group differ far less often than any two do. Lone members show nothing."""
    groups = groups + 1
    sizes = np.bincount(groups)
    shared = sizes[groups] > 1
    if not shared.any():
        return False
    groups, codes = groups[shared], codes[shared]
    strays = (codes != commonest(groups, codes, len(sizes))[groups]).sum() / (len(groups) - (sizes > 1).sum())
    by_chance = 1 - np.bincount(codes + 1).max() / len(codes)
    return bool(strays <= dirt * by_chance)


def find_roles(
    table: pa.Table,
    plan: Plan,
    person: str | None,
    time: str | None,
    levels: dict[str, Level],
    items: Counts,
    people: Counts,
    personal: set[str],
) -> Roles:
    """By the columns' names, types and levels. `time` is the column that the spec names, if any."""
    free = [name for name in table.column_names if name not in personal and name not in plan.items]
    amounts = [name for name in free if is_number(table[name].type) and name not in plan.keys]
    amounts = [name for name in amounts if not hints.is_code(name) and table[name].null_count < len(table)]
    by_line = [name for name in amounts if levels[name] == "line"]
    paid = [name for name in amounts if levels[name] in ("line", "item") and not named([name], [_NOT_PAID, _QUANTITY])]
    # Beside a price, an amount that is as a rule a small whole number counts the units.
    counts = [name for name in by_line if _is_small(table[name]) and named([*{*paid} - {name}], _PRICES)]
    quantity = named(by_line, [_QUANTITY]) or named(counts, [r"^(amount|number|num|n)$"])
    price = named([name for name in paid if name != quantity], _PRICES)
    days = [name for name in free if levels[name] in ("order", "person") and is_day_number(table[name])]
    if time is None:
        moments = [name for name in free if _holds_times(name, table[name]) and levels[name] != "item"]
        # Every order was placed, whereas not every one was shipped.
        moments = [name for name in moments if table[name].null_count <= _MAX_UNTIMED * len(table)]
        moments.sort(key=lambda name: (name not in plan.keys, levels[name] != "order"))
        # Otherwise it may be the day of the week or of the month.
        least = 31 if named(free, ["month"]) else 7
        days = [name for name in days if levels[name] == "order" and pc.max(table[name]).as_py() > least]
        time = named(moments, (*_TIMES, "")) or named(days, [_DAY_NUMBER])
    elif time not in days and (time not in free or not _holds_times("time", table[time])):
        raise SpecError(
            f"source.time names {time!r}, which holds no dates, day numbers or Unix times, or is dropped or personal."
        )
    is_total = bool(
        quantity and price and _grows_with(numbers_of(table[price]), numbers_of(table[quantity]), items, people)
    )
    return Roles(
        order=plan.keys,
        item=plan.items[0],
        person=person,
        time=time,
        quantity=quantity,
        price=price,
        price_is_total=is_total,
    )


def named(names: list[str], patterns: tuple[str, ...] | list[str]) -> str | None:
    """The first name that fits the first pattern that any fits."""
    spaced = {name: name.lower().replace("_", " ") for name in names}
    return next((name for pattern in patterns for name in names if re.search(pattern, spaced[name])), None)


def _is_small(cells: Column) -> bool:
    return pa.types.is_integer(cells.type) and 1 <= float(np.nanmedian(numbers_of(cells))) <= _MAX_USUAL_QUANTITY


def _holds_times(name: str, cells: Column) -> bool:
    if cells.null_count == len(cells):
        return False
    if not pa.types.is_integer(cells.type) or not named([name], [r"time|date|\bts\b|\bat$"]):
        return is_moment(cells.type)
    least, most = pc.min_max(cells).as_py().values()
    return any(_UNIX_SECONDS[0] * unit <= least and most < _UNIX_SECONDS[1] * unit for unit in (1, 1000))


def _grows_with(prices: Floats, quantities: Floats, items: Counts, people: Counts) -> bool:
    """Whether an item's price varies less from person to person once it is divided by the quantity."""
    usable = (prices > 0) & (quantities > 0) & (items >= 0) & one_each(items, people)
    items, prices = items[usable], prices[usable]

    def scatter(values: Floats) -> float:
        logs = np.log(values)
        return float(np.abs(logs - means(items, logs, 0)[items]).clip(0, 1).sum())

    return scatter(prices / quantities[usable]) < 0.9 * scatter(prices) - 1e-6


def enough(chosen: Mask, people: Counts, rare: int) -> bool:
    return bool(holders(chosen.astype(np.int64), people, 2)[1] >= rare)
