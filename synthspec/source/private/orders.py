"""Orders in a differentially private run: each is a table's row with a list of items, and is written as lines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from synthspec.core.itemsets import Catalog, Itemsets, Mask, Transactions, starts_of
from synthspec.source import arrays
from synthspec.source.codecs.table import TableCodec
from synthspec.source.codecs.table.columns import Schema
from synthspec.source.dataset import Source
from synthspec.source.private.stand_ins import stand_in_names


def _item_column(schema: Schema) -> str:
    """The one list that is not written as text."""
    return next(one.name for one in schema.columns if one.kind == "list" and one.split is None)


def products_of(catalog: Catalog, schema: Schema) -> Mask:
    """Which items are products, and not values of the order's other columns."""
    prefix = f"{_item_column(schema)}="
    return np.array([schema.prefix(name) == prefix for name in catalog.names], bool)


@dataclass(frozen=True, eq=False)
class LinesCodec(TableCodec):
    def stand_ins(self, share: float) -> pa.Array:
        """For this share of the orders."""
        return arrays.texts(stand_in_names(share, set(map(self.schema.value, self.catalog.names))))

    def decode(self, rows: Itemsets, rng: np.random.Generator, first_id: int = 1) -> pa.Table:
        """An order with no item of the release is one line with a stand-in."""
        orders, item = super().decode(rows, rng, first_id), _item_column(self.schema)
        lengths, items = arrays.list_cells(orders[item])
        order = np.repeat(np.arange(len(orders)), np.maximum(lengths, 1))
        is_empty = lengths == 0
        stand_ins = self.stand_ins(is_empty.sum() / max(len(orders), 1)).cast(items.type)
        places = np.empty(len(order), np.int64)
        places[~is_empty[order]] = np.arange(len(items))
        places[is_empty[order]] = len(items) + rng.integers(len(stand_ins), size=is_empty.sum())
        items = pa.concat_arrays([items, stand_ins])
        lines = {name: orders[name].take(arrays.to_arrow(order)) for name in orders.column_names if name != item}
        return pa.table(lines | {item: arrays.spread(items, places)}).select(orders.column_names)


@dataclass(frozen=True, eq=False)
class OrdersAsRows(Source):
    @property
    def unit(self) -> Literal["order"]:
        return "order"

    @cached_property
    def codec(self) -> LinesCodec:
        table = super().codec
        assert isinstance(table, TableCodec)
        return LinesCodec(table.catalog, table.schema, table.included)

    def _in_table(self, name: str) -> str:
        """In a spec a product goes by its own name, as in any orders, and other values are column=value."""
        product = f"{_item_column(self.vocabulary.schema)}={arrays.clean(name)}"
        return product if product in self.vocabulary.numbers or not self.vocabulary.schema.prefix(name) else name

    def item(self, name: str) -> int:
        return super().item(self._in_table(name))

    def including(self, rows: tuple[tuple[str, ...], ...]) -> Self:
        return super().including(tuple(tuple(map(self._in_table, row)) for row in rows))

    def encode(self, table: pa.Table) -> Transactions:
        schema = self.vocabulary.schema
        item, number = _item_column(schema), next(one.name for one in schema.columns if one.kind == "id")
        _, firsts, lengths = np.unique(arrays.to_numpy(table[number]), return_index=True, return_counts=True)
        cells = arrays.whole(table[item])
        is_stand_in = arrays.to_numpy(pc.is_in(cells, self.codec.stand_ins(1)), bool)
        items = arrays.lists(starts_of(lengths), arrays.null_unless(cells, ~is_stand_in))
        orders = table.take(arrays.to_arrow(firsts))
        return super().encode(orders.set_column(table.column_names.index(item), item, items))
