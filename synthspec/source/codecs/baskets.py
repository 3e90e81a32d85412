"""Baskets: a number and a list of items for each row."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.source.arrays import named_lists, texts, to_arrow


@dataclass(frozen=True, eq=False)
class BasketCodec:
    catalog: Catalog

    def decode(self, rows: Itemsets, rng: np.random.Generator, first_id: int = 1) -> pa.Table:
        items = named_lists(rows.starts, texts(self.catalog.names), rows.items)
        return pa.table([to_arrow(first_id + np.arange(len(rows))), items], ["transaction_id", "items"])

    def declared(self, without: Collection[str]) -> dict[str, Any]:
        return {}
