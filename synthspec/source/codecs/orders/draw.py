"""From baskets to lines: people, their orders and times, the basket of each order, and then every column."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from synthspec.core.bounds import Leeway
from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.source.arrays import factorize
from synthspec.source.codecs.orders import formulas
from synthspec.source.codecs.orders import lines as line_model
from synthspec.source.codecs.orders import people as people_model
from synthspec.source.codecs.orders.affinities import note_classes
from synthspec.source.codecs.orders.baskets import assign
from synthspec.source.codecs.orders.columns import base_of
from synthspec.source.codecs.orders.distributions import Learner, Sampler
from synthspec.source.codecs.orders.groups import NULL, groups_of, rough, rounded
from synthspec.source.codecs.orders.lists import draw_lists
from synthspec.source.codecs.orders.prices import draw_prices, note_basket, note_prices
from synthspec.source.codecs.orders.quantities import PricedLines, draw_quantities, sizes_of, steps_a_piece
from synthspec.source.codecs.orders.repeats import draw_repeats
from synthspec.source.codecs.orders.tastes import draw_tastes
from synthspec.source.codecs.orders.timeline import CLOCKS, DAYS
from synthspec.source.codecs.orders.times import DAY, draw_times, rising
from synthspec.source.codecs.orders.upgrade import upgraded
from synthspec.source.codecs.orders.values import order_values
from synthspec.spec.orders import Level, OrderColumn, Orders, Roles

USUAL = ("usual price", "sold whole", "usual quantity", "bought again")
"""The traits of a product that are no column. The first three are there if the price or the quantity varies."""
LINE_TRAITS = (
    "item",
    "guest",
    "kind",
    "bulk",
    "markup",
    "price list",
    "length",
    "era",
    "month",
    "weekday",
    "hour",
    "first line",
    "earlier copies",
    "usual price",
    "price ratio",
)
"""What a line's cells may depend on, besides the other columns."""


def variable_of(column: str) -> str:
    return f"column {column}"


def habit_of(column: str) -> str:
    """A person's commonest value of a column of their orders, such as their usual shop."""
    return f"usual column {column}"


def is_drawn(column: OrderColumn, roles: Roles, level: Level, late: bool | None = None) -> bool:
    """Whether the column has a variable of this level.

    An order's amounts come `late`, once its value is known, and a person's dates once their orders have times.
    """
    if column.kind in ("key", "stand-in"):
        # The variable says whether a cell is filled. An order's id always is, and a person's unless they are a guest.
        has_variable = column.name not in (*roles.order, roles.person)
    else:
        has_variable = column.kind in ("label", "number")
    is_late = column.after_time if level == "person" else column.kind == "number"
    return has_variable and column.level == level and late in (None, is_late)


def note_values(orders: Learner | Sampler, values: Floats, columns: Iterable[OrderColumn]) -> None:
    orders["value"] = rough(rounded(values))
    for column in columns:
        if column.cut is not None:
            orders[f"over the cut of {column.name}"] = values >= column.cut


def listed_prices(roles: Roles, usual: dict[str, Counts], values: Mapping[str, Counts | None], size: int) -> Floats:
    """The usual prices in steps, or ones. A price that never varies is among `values`."""
    prices = usual.get("usual price", values.get(roles.price or ""))
    return np.ones(size) if prices is None else sizes_of(prices)


def priced_lines(lines: Learner | Sampler, of_line: Counts, paid: Floats, quantity: OrderColumn) -> PricedLines:
    is_whole = lines["sold whole"] > 0 if "sold whole" in lines.names else np.zeros(lines.size, bool)
    return PricedLines(of_line, paid, np.where(is_whole, steps_a_piece(quantity), 1))


class Drawn(NamedTuple):
    """For each line, order by order and person by person."""

    people: Counts
    orders: Counts
    items: Counts
    kinds: Counts
    seconds: Counts
    values: dict[str, Counts]
    """Of each column that has a variable or a formula; a number is in its steps."""
    baskets: Itemsets
    """For each order."""
    lists: dict[str, list[str]]
    """Those that were made for a column. Their numbers come after its labels' and the rare one's."""

    def take(self, lines: Counts) -> "Drawn":
        by_line = self.people, self.orders, self.items, self.kinds, self.seconds
        people, orders, items, kinds, seconds = (cells[lines] for cells in by_line)
        return Drawn(people, orders, items, kinds, seconds, _taken(self.values, lines), self.baskets, self.lists)


def draw(model: Orders, baskets: Itemsets, products: Counts, leeway: Leeway | None, rng: np.random.Generator) -> Drawn:
    """`products` has the place of each item among the model's products, or -1."""
    return _OrderDrawing(upgraded(model), len(baskets), rng).lines_for(baskets, products, leeway)


class _OrderDrawing:
    def __init__(self, model: Orders, size: int, rng: np.random.Generator) -> None:
        self.model, self.roles = model, model.roles
        self.columns = {column.name: column for column in model.columns}
        variables = {variable.name: variable for variable in model.variables}
        self.people, self.owners = people_model.draw_people(Sampler(size, variables, rng))
        self.orders = self.people.at(self.owners)
        self.values: dict[str, Counts] = {}
        self.pending: set[str] = set()

    def lines_for(self, baskets: Itemsets, products: Counts, leeway: Leeway | None) -> Drawn:
        model, people, orders, owners = self.model, self.people, self.orders, self.owners
        of_people = self._draw_columns(people, "person", late=False)

        people_model.draw_kinds(orders, owners)
        seconds = self._draw_times()
        of_people |= self._draw_columns(people, "person", late=True)
        lengths = people_model.draw_lengths(orders, baskets.lengths)
        of_orders = self._draw_columns(orders, "order", late=False)
        draw_tastes(people, orders)
        if "price list" in orders.variables:
            orders.draw("price list")
        orders.draw("repeating")
        repeats = draw_repeats(people, orders, owners, lengths, model.repeats)

        # The last of these stands for no item.
        products = np.append(products, -1)
        catalog, every = Sampler(len(products), orders.variables, orders.rng), np.arange(len(products))
        catalog["item"] = products
        of_items = self._draw_columns(catalog, "item", keys=every)
        usual = {name: catalog.draw(name, NULL, every) for name in USUAL if name in catalog.variables}
        listed = listed_prices(self.roles, usual, of_items, len(products))
        note_classes(catalog, baskets.item_counts(len(products)) / len(baskets), listed)
        baskets = assign(baskets, orders, owners, repeats, catalog, model, leeway)

        places = np.array([product.place for product in model.products])
        self.of_line, items = line_model.draw_lines(orders, baskets, products, places)
        lines = orders.at(self.of_line)
        lines.known |= _taken(catalog.known, items)
        line_model.note_places(lines, self.of_line, items)
        self.values = (
            _taken(of_people, owners[self.of_line]) | _taken(of_orders, self.of_line) | _taken(of_items, items)
        )
        self._draw_amounts(lines, _taken(usual, items), listed[items], seconds)
        seconds = seconds[self.of_line] + self._draw_lines(lines, seconds[self.of_line])

        note_values(orders, order_values(self.roles, self._known, self.of_line), model.columns)
        self.values |= _taken(self._draw_columns(orders, "order", late=True), self.of_line)
        lists = {column.name: self._draw_lists(lines, column) for column in model.columns if column.entries}
        computed = [column for column in model.columns if column.kind == "formula" or column.per]
        values = self.values | {column.name: self._steps(column) for column in computed}
        return Drawn(owners[self.of_line], self.of_line, items, lines["kind"], seconds, values, baskets, lists)

    def _draw_times(self) -> Counts:
        """In seconds. With no period they say only which order comes after which."""
        if period := self.model.period:
            return self._told_apart(draw_times(self.people, self.orders, self.owners, period), period.step)
        return np.argsort(np.argsort(_sorted_within(self.owners, self.orders.rng.random(self.orders.size))))

    def _draw_amounts(self, lines: Sampler, usual: dict[str, Counts], listed: Floats, seconds: Counts) -> None:
        """The price and then the quantity of each line, where they vary."""
        orders, of_line, paid = self.orders, self.of_line, listed
        note_basket(orders, of_line, listed, sizes_of(usual.get("usual quantity", np.ones(lines.size, int))))
        if (name := self.roles.price) and "usual price" in usual:
            self.values[name] = draw_prices(orders, lines, variable_of(name), np.maximum(usual["usual price"], 0))
            paid = sizes_of(self.values[name])
        if (name := self.roles.quantity) and "usual quantity" in usual:
            note_prices(lines, paid, listed)
            priced = priced_lines(lines, of_line, paid, self.columns[name])
            self.values[name] = draw_quantities(orders, lines, priced, variable_of(name), seconds, self.model)

    def _draw_columns(
        self, units: Sampler, level: Level, late: bool | None = None, keys: Counts | None = None
    ) -> dict[str, Counts]:
        drawn = [column for column in self.model.columns if is_drawn(column, self.roles, level, late)]
        values = {}
        for column in drawn:
            if habit_of(column.name) in units.variables:
                self.people.draw(habit_of(column.name), self._default(column))
            values[column.name] = units.draw(variable_of(column.name), self._default(column), keys)
        return values

    def _default(self, column: OrderColumn) -> int:
        """For a column of which too few people hold any one value."""
        return len(column.labels) if column.kind == "label" else NULL if column.kind == "number" else 0

    def _told_apart(self, seconds: Counts, step: int) -> Counts:
        """Where an order is known by its time, or by its person and its time, no two may have the same."""
        keys = [self.columns[name] for name in self.roles.order]
        if any(key.kind in ("key", "stand-in") and key.name != self.roles.person for key in keys):
            return seconds
        if self.roles.time not in self.roles.order:
            return seconds
        time = self.columns[str(self.roles.time)]
        is_day = (time.parsed_as or time.type).startswith("date") or time.part == DAYS
        if is_day and not any(key.part in CLOCKS for key in keys):
            step = DAY
        groups = self.owners * (self.roles.person in self.roles.order)
        order, seconds = np.lexsort((seconds, groups)), seconds.copy()
        seconds[order] = rising(seconds[order] // step, groups[order]) * step + seconds[order] % step
        return seconds

    def _draw_lines(self, lines: Sampler, seconds: Counts) -> Counts:
        """Fill in the columns of the line level, and give how long after its order's time each line comes."""
        roles, values = self.roles, self.values
        for column in self.model.columns:
            if is_drawn(column, roles, "line") and column.name not in values:
                values[column.name] = lines.draw(variable_of(column.name), self._default(column))
        waits, period = np.zeros(lines.size, np.int64), self.model.period
        if period is None or "wait" not in lines.variables:
            return waits
        later = np.flatnonzero(lines["first line"] == 0)
        waits[later] = period.step * lines.at(later).draw("wait").clip(0, period.days * DAY // period.step)
        waits = np.cumsum(waits)
        waits -= waits[lines["first line"] > 0][self.of_line]
        # An order that would outlast the period is compressed.
        room = np.maximum((period.first + period.days) * DAY - period.step - seconds, 0)
        longest = np.maximum.reduceat(waits, np.flatnonzero(lines["first line"]))[self.of_line]
        return (waits * np.minimum(1, room / np.maximum(longest, 1))).astype(np.int64) // period.step * period.step

    def _draw_lists(self, lines: Sampler, column: OrderColumn) -> list[str]:
        """In place of the rare values."""
        rare = len(column.labels)
        chosen = np.flatnonzero(self.values.get(column.name, NULL) == rare)
        if not len(chosen):
            return []
        orders = self.of_line[chosen]
        units, firsts = groups_of({"person": self.owners[orders], "order": orders}.get(column.level, chosen))
        codes, words = factorize(draw_lists(lines.at(chosen[firsts]), column))
        self.values[column.name][chosen] = rare + 1 + codes[units]
        return words.to_pylist()

    def _known(self, name: str) -> Floats:
        """Like `_numbers`, for a column whose formula may need what is not drawn yet."""
        try:
            return self._numbers(name)
        except SpecError:
            self.pending.clear()
            return np.ones(len(self.of_line))

    def _numbers(self, name: str) -> Floats:
        column = self.columns[name]
        steps = self._steps(column)
        return np.where(steps == NULL, np.nan, (steps + column.origin) * float(column.step))

    def _steps(self, column: OrderColumn) -> Counts:
        if column.name in self.pending or (column.kind != "formula" and column.name not in self.values):
            raise SpecError(
                f"source.orders needs the column {column.name!r} before it is made. Extract the spec again."
            )
        if column.kind != "formula" and not column.per:
            return self.values[column.name]
        self.pending.add(column.name)
        if column.kind == "formula":
            numbers = formulas.evaluate(column.terms, self._numbers, self.of_line)
        else:
            multiples = np.where(self.values[column.name] == NULL, np.nan, self.values[column.name])
            numbers = multiples * formulas.evaluate([base_of(column, self.roles.price)], self._numbers, self.of_line)
        self.pending.remove(column.name)
        steps = (numbers / float(column.step)).clip(-1e18, 1e18)
        return np.where(np.isnan(steps), NULL, rounded(np.nan_to_num(steps)))


def _taken(columns: Mapping[str, Counts], places: Counts) -> dict[str, Counts]:
    return {name: values[places] for name, values in columns.items()}


def _sorted_within(groups: Counts, values: Floats) -> Floats:
    return values[np.lexsort((values, groups))]
