"""Tables: each value, or each bin of values, is an item named column=value."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from synthspec.core.itemsets import Catalog, Itemsets
from synthspec.source.codecs.table.columns import Schema
from synthspec.source.records import Named


@dataclass(frozen=True, eq=False)
class TableCodec:
    catalog: Catalog
    schema: Schema

    def decode(self, rows: Itemsets, rng: np.random.Generator, first_id: int = 1) -> pa.Table:
        return self.schema.decode(Named(rows, list(self.catalog.names)), first_id + np.arange(len(rows)), rng)

    def declared(self, without: Collection[str]) -> dict[str, Any]:
        columns = self.schema.without(without).columns
        return {"table": [column.model_dump(mode="json", exclude_defaults=True) for column in columns]}
