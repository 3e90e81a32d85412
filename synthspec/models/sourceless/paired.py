"""Singer, Haglin and Manning's D_L: L rows with 2^((L-1)/2) minimal unique itemsets, a worst case for miners.

Rows 2i and 2i + 1 hold every item but 2i and 2i + 1, and the last row holds them all.
"""

from dataclasses import dataclass

import numpy as np

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Itemsets, Transactions
from synthspec.models.draws import in_proportion
from synthspec.models.model import FitSettings, Model
from synthspec.models.sourceless import PairedOptions, item_count

MAX_ITEMS = 2001


@dataclass(frozen=True)
class Paired(Model):
    matrix: Itemsets

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        """D_L itself at L rows; at any other number, each of its rows as nearly equally often as can be."""
        return self.matrix.take(in_proportion(np.ones(len(self.matrix)), rows, rng))


def items_and_rows(options: PairedOptions, catalog: list[str]) -> tuple[list[str], int]:
    names = catalog or [f"x{number}" for number in range(options.items or 11)]
    return names, len(names)


def fit(source: Transactions, options: PairedOptions, settings: FitSettings) -> Paired:
    size = item_count(source, "paired", options.items)
    if size % 2 == 0 or not 3 <= size <= MAX_ITEMS:
        raise SpecError(f"backend: paired needs an odd number of items from 3 to {MAX_ITEMS:,}, and has {size:,}.")
    pair = np.arange(size) // 2
    held = pair[:, None] != pair
    held[-1] = True
    rows, items = np.nonzero(held)
    return Paired(Itemsets.from_cells(rows, items, size))
