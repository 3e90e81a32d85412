"""Singer, Haglin and Manning's D_L: L rows with 2^((L-1)/2) minimal unique itemsets, a worst case for miners.

Rows 2i and 2i + 1 hold every item but 2i and 2i + 1, and the last row holds them all.
"""

from dataclasses import dataclass, field

import numpy as np

from synthspec.backends.draws import in_proportion
from synthspec.backends.model import Trace
from synthspec.backends.sourceless import item_count
from synthspec.errors import SpecError
from synthspec.spec.schema import Spec
from synthspec.transactions import Itemsets, Transactions

MOST_ITEMS = 2001


@dataclass(frozen=True)
class Paired:
    matrix: Itemsets
    trace: Trace = field(default_factory=Trace)

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        """D_L itself at L rows; at any other number, each of its rows as nearly equally often as can be."""
        return self.matrix.take(in_proportion(np.ones(len(self.matrix)), rows, rng))


def item_names(spec: Spec) -> list[str]:
    return list(spec.catalog or (f"x{number}" for number in range(spec.paired.items or 11)))


def default_rows(spec: Spec) -> int:
    return len(item_names(spec))


def fit(source: Transactions, spec: Spec) -> Paired:
    size = item_count(source, "paired", spec.paired.items)
    if size % 2 == 0 or not 3 <= size <= MOST_ITEMS:
        raise SpecError(f"backend: paired needs an odd number of items from 3 to {MOST_ITEMS:,}, and has {size:,}.")
    pair = np.arange(size) // 2
    held = pair[:, None] != pair
    held[-1] = True
    rows, items = np.nonzero(held)
    return Paired(Itemsets.from_cells(rows, items, size))
