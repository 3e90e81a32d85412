"""The lists that `synthspec mine` makes, as lines for the terminal or as a Parquet file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from synthspec.core.files import BLANK_SEAL, is_sealed, sealed
from synthspec.core.itemsets import Catalog, Itemsets, Mask, Transactions
from synthspec.mining import association, closed, frequent, rare
from synthspec.mining.lattice import Listing
from synthspec.source.arrays import lists, texts, to_arrow

Columns = dict[str, Itemsets | NDArray]

_FORMAT = {b"synthspec.mine.format": b"1", b"synthspec.audience": b"the data's owner only"}


def _border(rows: Transactions, threshold: int, max_size: int | None) -> Listing:
    mined = frequent.mine(rows, threshold, max_size)
    return mined.border, mined.border_supports


_MINERS: dict[str, Callable[[Transactions, int, int | None], Listing]] = {
    "frequent": frequent.without_border,
    "closed": closed.closed,
    "maximal": closed.maximal,
    "border": _border,
    "occurrent": rare.occurrent,
    "minimal-occurrent": rare.minimal_occurrent,
    "maximal-occurrent": closed.maximal_occurrent,
    "minimal-infrequent": rare.minimal_infrequent,
}


@dataclass(frozen=True, eq=False)
class RankedList:
    columns: Columns
    ranked_by: str

    def __len__(self) -> int:
        return len(self.columns[self.ranked_by])

    def where(self, kept: Mask) -> "RankedList":
        chosen = np.flatnonzero(kept)
        return self if kept.all() else RankedList({n: c.take(chosen) for n, c in self.columns.items()}, self.ranked_by)

    def top(self, count: int, catalog: Catalog) -> list[tuple[object, ...]]:
        best = np.argsort(-np.asarray(self.columns[self.ranked_by]), kind="stable")[:count]

        def cells(name: str, column: Itemsets | NDArray) -> list:
            values: list = column.take(best).tolist()
            if isinstance(column, Itemsets):
                return list(map(catalog.label, values))
            return [f"{100 * value:.3g}%" for value in values] if name in ("share", "confidence") else values

        return list(zip(*(cells(name, column) for name, column in self.columns.items()), strict=True))

    def parquet(self, catalog: Catalog) -> bytes:
        names = texts(catalog.names)
        arrays = [
            lists(column.starts, names.take(to_arrow(column.items)))
            if isinstance(column, Itemsets)
            else to_arrow(column)
            for column in self.columns.values()
        ]
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(arrays, list(self.columns), metadata=_FORMAT | {b"synthspec.seal": BLANK_SEAL}), sink)
        return sealed(sink.getvalue().to_pybytes())


def of_itemsets(rows: Transactions, kind: str, count: int, max_size: int | None, min_size: int) -> RankedList:
    itemsets, supports = _MINERS[kind](rows, count, max_size)
    columns: Columns = {"items": itemsets, "size": itemsets.lengths, "support": supports, "share": supports / len(rows)}
    return RankedList(columns, "support").where(itemsets.lengths >= min_size)


def of_rules(rows: Transactions, threshold: int, max_size: int | None, min_size: int, confidence: float) -> RankedList:
    rules = association.rules(*frequent.without_border(rows, threshold, max_size), len(rows), confidence)
    columns: Columns = {
        "antecedent": rules.antecedents,
        "consequent": Itemsets(np.arange(len(rules) + 1), rules.consequents),
        "support": rules.supports,
        "share": rules.supports / len(rows),
        "confidence": rules.confidence,
        "lift": rules.lift,
    }
    return RankedList(columns, "lift").where(rules.antecedents.lengths + 1 >= min_size)


def is_listing(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _FORMAT.keys() <= (pq.ParquetFile(file).schema_arrow.metadata or {}).keys() and is_sealed(path)
    except (OSError, pa.ArrowException):
        return False
