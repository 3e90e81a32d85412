"""From the source's lines to their shareable description. `draw` takes the same steps in the same order."""

from dataclasses import replace

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.source.codecs.orders import lines as line_model
from synthspec.source.codecs.orders import people as people_model
from synthspec.source.codecs.orders.affinities import learn_affinities, note_classes
from synthspec.source.codecs.orders.columns import Column, Describer
from synthspec.source.codecs.orders.distributions import CALENDAR, Learner
from synthspec.source.codecs.orders.draw import (
    LINE_TRAITS,
    habit_of,
    is_drawn,
    listed_prices,
    note_values,
    priced_lines,
    variable_of,
)
from synthspec.source.codecs.orders.groups import commonest, groups_of
from synthspec.source.codecs.orders.levels import numbers_of
from synthspec.source.codecs.orders.lists import learn_lists
from synthspec.source.codecs.orders.people import FORMATS, FREE, GUEST, RETURNED, History
from synthspec.source.codecs.orders.prices import (
    learn_price_lists,
    learn_prices,
    note_basket,
    note_prices,
    usual_prices,
)
from synthspec.source.codecs.orders.quantities import (
    bulk_of,
    learn_quantities,
    monthly_worth,
    sizes_of,
    sold_whole,
    steps_a_piece,
    usual_quantities,
)
from synthspec.source.codecs.orders.repeats import bought_again, habitual_share, learn_repeats, repeat_share, repeated
from synthspec.source.codecs.orders.tastes import dearness_of, find_tastes, learn_tastes
from synthspec.source.codecs.orders.times import learn_times, period_of
from synthspec.source.codecs.orders.values import order_values
from synthspec.spec.orders import Level, Margin, Orders, Product


def learn(describer: Describer) -> Orders:
    return _OrderLearning(describer).orders_description()


class _OrderLearning:
    def __init__(self, describer: Describer) -> None:
        self.describer, self.columns, self.source = describer, describer.columns, describer.lines
        source, rare = self.source, describer.rare
        self.roles, size = source.roles, len(source.firsts)
        times = np.arange(size) if describer.seconds is None else np.minimum.reduceat(describer.seconds, source.firsts)
        # The orders are taken person by person, and in time order.
        self.sequence = np.lexsort((times, source.people))
        self.of_line, self.times = np.argsort(self.sequence)[source.orders], times[self.sequence]
        self.owners = np.unique(source.people, return_inverse=True)[1][self.sequence]
        count = int(self.owners[-1]) + 1
        self.people = Learner(count, {}, np.arange(count), rare)
        self.orders = self.people.at(self.owners)
        self.lines = replace(self.orders.at(self.of_line), with_margins=False)
        self.shown = np.flatnonzero(~describer.catalog.hidden)
        products = np.full(len(describer.catalog) + 1, -1)
        products[self.shown] = np.arange(len(self.shown))
        self.lines["item"] = products[source.items]
        self.period = period_of(self.times, self.owners, rare) if describer.seconds is not None else None

    def orders_description(self) -> Orders:
        people, orders, lines, items = self.people, self.orders, self.lines, self.source.items
        # A pair is an order and one of its different items.
        pair_of_line, examples = groups_of(self.of_line, items)
        pairs, of_pair, pair_items = lines.at(examples), self.of_line[examples], items[examples]
        copies, has_item, is_shown = np.bincount(pair_of_line), pair_items >= 0, pairs["item"] >= 0
        is_repeat = repeated(self.owners, of_pair, pair_items) & has_item

        usual = self._usual_values() | {"bought again": bought_again(pairs, pair_items, is_repeat)[pair_of_line]}
        self._learn_products(usual)
        listed = listed_prices(self.roles, usual, {name: one.values for name, one in self.columns.items()}, lines.size)
        paid = sizes_of(self._values(str(self.roles.price))) if "usual price" in usual else listed
        history = self._history(of_pair[has_item], is_repeat[has_item], usual, paid)

        people_model.learn_people(people, history)
        self._learn_columns(people, self.owners[self.of_line], "person", late=False)

        people_model.learn_kinds(orders, history)
        if self.period:
            learn_times(people, orders, self.owners, self.times, self.period)
        self._learn_columns(people, self.owners[self.of_line], "person", late=True)
        people_model.learn_lengths(orders, history)
        self._learn_columns(orders, self.of_line, "order", late=False)
        tastes = find_tastes(of_pair[is_shown], pairs["item"][is_shown], orders.size)
        learn_tastes(people, orders, self.owners, tastes, dearness_of(of_pair, listed[examples], orders.size))
        if "usual price" in usual:
            learn_price_lists(orders, lines, self.of_line, self._values(str(self.roles.price)))
        line_model.learn_repeating(orders, of_pair, copies)
        learn_repeats(people, orders, history)

        note_classes(pairs, np.bincount(pair_items + 1)[pair_items + 1] / orders.size, listed[examples])
        affinities = learn_affinities(pairs, self._drawn_columns(orders))

        line_model.learn_copies(pairs, pair_of_line, self.source.orders, self.describer.seconds)
        line_model.note_places(lines, self.of_line, items, self.describer.seconds)
        totals = self._learn_amounts(usual, listed, paid, history.bulk)
        self._learn_lines()

        descriptions = tuple(column.description for column in self.columns.values())
        note_values(orders, order_values(self.roles, self._numbers, self.of_line), descriptions)
        self._learn_columns(orders, self.of_line, "order", late=True)
        self._learn_lists()
        return Orders(
            roles=self.roles,
            columns=descriptions,
            period=self.period,
            monthly_worth=monthly_worth(orders, history.worth, self.times) if self.period and totals else {},
            totals=totals,
            repeats=repeat_share(history, orders.rare),
            habitual=habitual_share(pairs.people[has_item], pair_items[has_item], orders.rare),
            products=self._products(),
            variables=tuple(people.variables.values()),
            affinities=affinities,
            sorted_by=line_model.sorting_of(self.source, self.describer.seconds, orders.rare),
        )

    def _numbers(self, name: str) -> Floats:
        return numbers_of(self.source.table[name])

    def _values(self, name: str) -> Counts:
        values = self.columns[name].values
        assert values is not None
        return values

    def _varying(self, name: str | None) -> Counts | None:
        """The values of the price or the quantity, if it is drawn for each line."""
        varies = name and self.columns[name].description.kind == "number" and self.source.levels[name] == "line"
        return self._values(str(name)) if varies else None

    def _usual_values(self) -> dict[str, Counts]:
        lines, items, usual = self.lines, self.source.items, {}
        if (prices := self._varying(self.roles.price)) is not None:
            usual["usual price"] = usual_prices(lines, items, prices)
        if (quantities := self._varying(self.roles.quantity)) is not None:
            if (piece := steps_a_piece(self.columns[str(self.roles.quantity)].description)) > 1:
                usual["sold whole"] = sold_whole(lines, items, quantities, piece).astype(np.int64)
            usual["usual quantity"] = usual_quantities(lines, items, quantities)
        return usual

    def _history(self, orders: Counts, is_repeat: Mask, usual: dict[str, Counts], prices: Floats) -> History:
        """`orders` and `is_repeat` are for each different item of each order."""
        roles, size = self.roles, self.orders.size

        def throughout(chosen: Mask) -> Mask:
            return np.bincount(self.of_line, ~chosen, size) == 0

        kinds = GUEST * self.source.guests[self.sequence]
        if signed := roles.quantity or roles.price:
            kinds += RETURNED * throughout(self._numbers(signed) < 0)
        if roles.price:
            kinds += FREE * throughout(self._numbers(roles.price) == 0)
        if key := self.describer.key:
            kinds += FORMATS * np.maximum(self._values(key)[self.source.firsts][self.sequence], 0)
        bulk, quantities = np.zeros(size), np.ones(self.lines.size, np.int64)
        if roles.quantity and "usual quantity" in usual:
            quantities = self._values(roles.quantity)
            bulk = bulk_of(self.of_line, quantities, usual["usual quantity"])
        repeats = np.bincount(orders[is_repeat], minlength=size)
        worth = np.bincount(self.of_line, sizes_of(quantities) * prices).clip(0, 1e18)
        return History(self.owners, kinds, np.bincount(orders, minlength=size), repeats, bulk, worth)

    def _drawn(self, level: Level, late: bool | None = None) -> list[Column]:
        return [one for one in self.columns.values() if is_drawn(one.description, self.roles, level, late)]

    def _drawn_columns(self, units: Learner) -> list[str]:
        return [name for name in map(variable_of, self.columns) if name in units.names]

    def _learn_columns(self, units: Learner, of_line: Counts, level: Level, late: bool | None = None) -> None:
        for description, values, _ in self._drawn(level, late):
            assert values is not None
            own, given = commonest(of_line, values, units.size), ["guest"] * (level == "person")
            if level == "order" and description.kind == "label" and self.roles.person:
                habit = commonest(self.owners, own, self.people.size)
                self.people.learn(habit_of(description.name), habit, ["guest"], self.people.names)
            # A week's name or an exchange rate follows from the date.
            maybe = [*units.names, *(name for name in CALENDAR if name in units.known)]
            units.learn(variable_of(description.name), own, given, maybe, description.kind == "number")

    def _learn_products(self, usual: dict[str, Counts]) -> None:
        """All that is the same in every line of a product. Rare products are learned together, as one."""
        lines, items, known = self.lines, self.source.items + 1, list[str]()
        # A rare product counts once, so that no one of them fills a cell.
        is_counted = lines["item"] >= 0
        is_counted[groups_of(items)[1]] = True
        counted = np.flatnonzero(is_counted)
        for description, values, _ in self._drawn("item"):
            assert values is not None
            own, name = commonest(items, values, int(items.max()) + 1)[items], variable_of(description.name)
            agreeing = np.flatnonzero(is_counted & (own == values))
            lines.at(agreeing).learn(name, own[agreeing], ["item"], known, description.kind == "number")
            lines.note(name, own)
            known.append(name)
        for name, values in usual.items():
            lines.at(counted).learn(name, values[counted], ["item"], known, ranged=True)
            lines.note(name, values)
            known.append(name)

    def _line_traits(self) -> list[str]:
        return [*(name for name in LINE_TRAITS if name in self.lines.names), *self._drawn_columns(self.lines)]

    def _learn_amounts(
        self, usual: dict[str, Counts], listed: Floats, paid: Floats, bulk: Floats
    ) -> tuple[Margin, ...]:
        """The price and then the quantity of each line, where they vary. Gives the margins of the orders' totals."""
        orders, lines, of_line = self.orders, self.lines, self.of_line
        note_basket(orders, of_line, listed, sizes_of(usual.get("usual quantity", np.ones(lines.size, int))))
        if (name := self.roles.price) and "usual price" in usual:
            learn_prices(orders, lines, of_line, variable_of(name), self._values(name), listed, self._line_traits())
        if (name := self.roles.quantity) and "usual quantity" in usual:
            note_prices(lines, paid, listed)
            priced = priced_lines(lines, of_line, paid, self.columns[name].description)
            return learn_quantities(orders, lines, priced, variable_of(name), self._values(name), bulk)
        return ()

    def _learn_lines(self) -> None:
        lines, roles = self.lines, self.roles
        for description, values, _ in self._drawn("line"):
            assert values is not None
            if (name := variable_of(description.name)) not in lines.variables:
                lines.learn(name, values, (), self._line_traits(), description.kind == "number")
        if self.period and self.describer.seconds is not None and self.source.levels.get(str(roles.time)) == "line":
            seconds = self.describer.seconds[np.lexsort((self.describer.seconds, self.source.orders))]
            later = np.flatnonzero(lines["first line"] == 0)
            waits = np.diff(seconds, prepend=0)[later] // self.period.step
            lines.at(later).learn("wait", waits, maybe=["length", "kind"], ranged=True)

    def _learn_lists(self) -> None:
        for description, _, lists in self.columns.values():
            if lists:
                traits = self._line_traits() if description.level == "line" else []
                learn_lists(self.lines, description.name, lists, traits)

    def _products(self) -> tuple[Product, ...]:
        describer, source, products = self.describer, self.source, self.lines["item"]
        naming = [name for name, column in self.columns.items() if column.description.kind == "name"]
        cells = {name: describer.names_of_products(name) for name in naming}
        if describer.seconds is not None:
            products = products[np.lexsort((describer.seconds, source.orders))]
        places = line_model.usual_places(source.orders, products, len(self.shown))
        return tuple(
            Product(
                name=describer.catalog.names[item],
                place=place,
                cells={name: cell for name in naming if (cell := cells[name][item]) is not None},
            )
            for item, place in zip(self.shown.tolist(), places.tolist(), strict=True)
        )
