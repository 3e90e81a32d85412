"""The way from generated rows back to the user's own shape. A codec holds nothing that may not be shared."""

from collections.abc import Collection
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from synthspec.core.itemsets import Catalog, Itemsets


class Codec(Protocol):
    @property
    def catalog(self) -> Catalog: ...

    def decode(self, rows: Itemsets, rng: np.random.Generator, first_id: int = 1) -> pa.Table:
        """What data.parquet holds for these rows."""

    def declared(self, without: Collection[str]) -> dict[str, Any]:
        """The keys under `source` that give a spec with no file this codec, less what it knows of some items."""
