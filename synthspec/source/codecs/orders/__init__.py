"""Orders: each row is the basket of an order, and comes back as its lines, with all the columns of the export.

`levels` reads the lines and `columns` says how each column is made. `learn` counts `distributions` for `people`,
`times`, `tastes`, `repeats`, `lines`, `prices` and `quantities`, and `draw` samples them in the same order; on the
way `baskets` gives each order its basket. Here the cells are spelled.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.bounds import Leeway
from synthspec.core.itemsets import Catalog, Counts, Itemsets
from synthspec.source import arrays
from synthspec.source.arrays import is_text, named_type, null_unless, spread, texts, to_arrow
from synthspec.source.codecs.orders import ids
from synthspec.source.codecs.orders.dates import first_times
from synthspec.source.codecs.orders.groups import NULL, hashed, places_within
from synthspec.source.codecs.orders.lines import ranks_of
from synthspec.source.codecs.orders.lists import variable_of_entries
from synthspec.source.codecs.orders.people import FORMATS, GUEST
from synthspec.source.codecs.orders.timeline import CLOCK, Timeline
from synthspec.source.codecs.orders.times import cells_at
from synthspec.source.codecs.table.dates import spelled
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.source.personal.numbering import Taken
from synthspec.source.personal.stand_ins import DEFAULT_FORMAT, stand_ins
from synthspec.spec.orders import Layer, OrderColumn, Orders
from synthspec.spec.source import ColumnDescription

if TYPE_CHECKING:
    from synthspec.source.codecs.orders.draw import Drawn

RARE_LABEL = "rare_1"
MAX_POOLS = 10_000


class Written(NamedTuple):
    """How many orders and lines the earlier parts of the output have. Ids count on from there."""

    orders: int = 0
    lines: int = 0


@dataclass(frozen=True, eq=False)
class OrdersCodec:
    catalog: Catalog
    model: Orders
    taken: Taken = field(default_factory=Taken)

    def decode(self, rows: Itemsets, rng: np.random.Generator, first_id: int = 1) -> pa.Table:
        return self.lines(rows, rng, Written(first_id - 1))[0]

    def lines(
        self, rows: Itemsets, rng: np.random.Generator, before: Written, leeway: Leeway | None = None
    ) -> tuple[pa.Table, Itemsets]:
        """The lines of these orders in time order, and the orders' baskets as they then are."""
        # It loads numba, which reading a source does not need.
        from synthspec.source.codecs.orders.draw import draw

        drawn = draw(self.model, rows, self._products, leeway, rng)
        firsts = np.flatnonzero(places_within(drawn.orders) == 0)
        sequence = np.argsort(drawn.seconds[firsts], kind="stable")
        ranks = np.argsort(sequence)[drawn.orders]
        within = [ranks_of(texts(self._item_cells))[drawn.items]] if self.model.sorted_by == "item" else []
        drawn = drawn._replace(orders=ranks, baskets=drawn.baskets.take(sequence)).take(np.lexsort([*within, ranks]))
        is_first, cells = places_within(drawn.orders) == 0, []
        for column in self.model.columns:
            filled = self._cells(column, drawn, before)
            if column.parsed_as and pa.types.is_temporal(filled.type):
                filled = _as_stored(filled, column)
            cells.append(arrays.cast(null_unless(filled, is_first | (not column.heading)), named_type(column.type)))
        table = pa.table(cells, [column.name for column in self.model.columns])
        return table.take(to_arrow(self._sequence(drawn))), drawn.baskets

    def _sequence(self, drawn: "Drawn") -> Counts:
        """The lines as they are written."""
        by_time = self.model.sorted_by == "time"
        return np.argsort(drawn.seconds, kind="stable") if by_time else np.arange(len(drawn.orders))

    def declared(self, without: Collection[str]) -> dict[str, Any]:
        return {"orders": _without(self.model, set(without)).model_dump(mode="json", exclude_defaults=True)}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The items that are written otherwise than the catalog has them, as the stand-ins in a column of numbers."""
        return {cell: name for cell, name in zip(self._item_cells, self.catalog.names, strict=True) if cell != name}

    @cached_property
    def _products(self) -> Counts:
        places = {product.name: place for place, product in enumerate(self.model.products)}
        return np.array([places.get(name, -1) for name in self.catalog.names], np.int64)

    @cached_property
    def _item_cells(self) -> list[str]:
        column = next(column for column in self.model.columns if column.name == self.model.roles.item)
        numbers = self._rare_numbers(column, len(self.catalog))
        return [name if not numbers or name.isdecimal() else numbers[k] for k, name in enumerate(self.catalog.names)]

    def _rare_numbers(self, column: OrderColumn, count: int) -> list[str]:
        """What stands for rare values in a column of numbers. None for any other."""
        return (
            stand_ins("#", column.start, column.name, np.arange(count), self.taken).to_pylist() if column.start else []
        )

    def _cells(self, column: OrderColumn, drawn: "Drawn", before: Written) -> pa.Array:
        kind, values = named_type(column.parsed_as or column.type), drawn.values.get(column.name)
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        if column.kind == "item":
            return spread(texts(self._item_cells), drawn.items)
        if column.kind == "name":
            return spread(texts(self._names_in(column)), drawn.items)
        if column.kind == "time" or column.part == CLOCK:
            return cells_at(drawn.seconds, kind, int(float(column.step)))
        if column.kind == "part":
            return _computed(column, _timeline(drawn))
        if values is None or column.kind in ("key", "stand-in"):
            return self._ids(column, drawn, before)
        filled = values != NULL
        if column.kind == "label":
            rare = self._rare_numbers(column, 1) or [RARE_LABEL] * is_text(kind)
            labels = [*column.labels, *rare, *drawn.lists.get(column.name, ())]
            return spread(texts(labels), np.where(filled & (values < len(labels)), values, -1))
        if pa.types.is_temporal(kind) and not pa.types.is_duration(kind):
            return cells_at(self._seconds(column, drawn, self.model.columns), kind)
        ordered = Ordered(ColumnDescription(name=column.name, type=arrays.type_name(kind), step=column.step))
        return ordered.values(np.where(filled, values + column.origin, 0), filled)

    def _seconds(self, column: OrderColumn, drawn: "Drawn", others: Sequence[OrderColumn]) -> Counts:
        """Those of a date, which may follow one of the `others`."""
        since = first_times(drawn.people, drawn.seconds) if column.level == "person" else drawn.seconds
        others = [other for other in others if other is not column]
        for other in others:
            if other.name == column.follows and other.name in drawn.values:
                earlier = self._seconds(other, drawn, others)
                since = np.where(earlier == NULL, since, earlier)
        values, step = drawn.values[column.name], int(float(column.step)) or 1
        steps = np.where(values == NULL, 0, values + column.origin)
        return np.where(values == NULL, NULL, (steps + column.after_time * since // step) * step)

    def _names_in(self, column: OrderColumn) -> list[str]:
        """A product whose own may not be shown gets one that is made from its item."""
        known = [*(product.cells.get(column.name) for product in self.model.products), None]
        numbers = self._rare_numbers(column, len(self.catalog))
        return [
            known[place] or (numbers[item] if numbers else f"{column.name} {self._item_cells[item]}")
            for item, place in enumerate(self._products.tolist())
        ]

    def _ids(self, column: OrderColumn, drawn: "Drawn", before: Written) -> pa.Array:
        roles, numbers = self.model.roles, self._numbers(column, drawn, before)
        if column.name == roles.person:
            formats = np.where(drawn.kinds & GUEST > 0, NULL, 0)
        else:
            formats = drawn.values.get(column.name, drawn.kinds // FORMATS)
        if column.kind == "key":
            forms, years = column.labels or (ids.PLAIN,), _timeline(drawn).part("year") + 1970
            numbers = self.taken.numbers(column.name, column.start or 1, numbers, *ids.spellings(forms, years))
            cells = ids.serials(forms, formats, numbers, years)
        else:
            cells = stand_ins(column.format or DEFAULT_FORMAT, column.start, column.name, numbers, self.taken)
        return null_unless(cells, formats != NULL)

    def _numbers(self, column: OrderColumn, drawn: "Drawn", before: Written) -> Counts:
        """Which id or stand-in each line has."""
        within = next((other for other in self.model.columns if other.name == column.within and other.pool), None)
        column, size = within or column, len(drawn.orders)
        numbers = {
            "person": drawn.people + before.orders,
            "order": drawn.orders + before.orders,
            "line": np.argsort(self._sequence(drawn), kind="stable") + before.lines,
            "item": drawn.items + 1,
        }[column.level]
        if not column.pool:
            return numbers
        numbers = (hashed([numbers, np.full(size, len(column.name))], size) % column.pool).astype(np.int64)
        return numbers + column.pool * (drawn.values.get(column.within or "", 0) % MAX_POOLS)


def _timeline(drawn: "Drawn") -> Timeline:
    return Timeline(drawn.people, drawn.orders, drawn.items, drawn.seconds, drawn.orders)


def _computed(column: OrderColumn, timeline: Timeline) -> pa.Array:
    values = timeline.part(column.part or "")
    numbers = (values + column.origin) * int(float(column.step))
    cells = to_arrow(numbers if column.cap is None else np.minimum(numbers, column.cap), values != NULL)
    return pc.utf8_lpad(cells.cast(pa.string()), len(column.format), "0") if column.format else cells


def _as_stored(dates: pa.Array, column: OrderColumn) -> pa.Array:
    """For a column that holds its dates as text, as digits, or as a count of its units."""
    if column.spelling:
        return spelled(dates, column.spelling, column.zone)
    return dates.view(pa.int32() if dates.type.bit_width == 32 else pa.int64()) if "int" in column.type else dates


def _without(model: Orders, names: set[str]) -> Orders:
    """With nothing of these products, not even their places or a label that only they have."""
    if not names:
        return model
    kept = [place for place, product in enumerate(model.products) if product.name not in names]
    places = {old: new for new, old in enumerate(kept)} | {-1: -1}

    def renumbered(rows: tuple[tuple[int, ...], ...], at: int) -> tuple[tuple[int, ...], ...]:
        return tuple((*row[:at], places[row[at]], *row[at + 1 :]) for row in rows if row[at] in places)

    def thinned(layer: Layer) -> Layer:
        if "item" not in layer.given:
            return layer
        at = layer.given.index("item")
        return layer.model_copy(update={"cells": renumbered(layer.cells, at), "rests": renumbered(layer.rests, at)})

    variables = [one.model_copy(update={"layers": tuple(map(thinned, one.layers))}) for one in model.variables]
    used = {one.name: {cell[-2] for layer in one.layers for cell in layer.cells} for one in variables}
    columns = list(model.columns)
    for place, column in enumerate(columns):
        if column.kind == "label":
            own, rare = used[f"column {column.name}"], str(column.start or RARE_LABEL)
            labels = tuple(label if number in own else rare for number, label in enumerate(column.labels))
            own = used.get(variable_of_entries(column.name), set())
            entries = tuple(entry if number in own else rare for number, entry in enumerate(column.entries))
            columns[place] = column.model_copy(update={"labels": labels, "entries": entries})
    affinities = [
        one.model_copy(update={"lifts": renumbered(one.lifts, 0)}) if one.of == "item" else one
        for one in model.affinities
    ]
    update = {
        "columns": tuple(columns),
        "products": tuple(model.products[place] for place in kept),
        "variables": tuple(variables),
        "affinities": tuple(affinities),
    }
    return model.model_copy(update=update)
