"""Singer, Haglin and Manning's random k × L matrix: every cell is set independently, with one chance."""

from dataclasses import dataclass

import numpy as np

from synthspec.core.itemsets import Itemsets, Transactions
from synthspec.models.model import FitSettings, Model
from synthspec.models.sourceless import UniformOptions, item_count, numbered

_BATCH = 1 << 20


@dataclass(frozen=True)
class Uniform(Model):
    items: int
    density: float

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        # Drawing the gaps between set cells keeps the cost in step with those, however sparse the matrix.
        end = rows * self.items
        batches = [np.full(1, -1)]
        while batches[-1][-1] < end:
            gaps = rng.geometric(self.density, min(int(end * self.density) + 64, _BATCH))
            batches.append(batches[-1][-1] + np.cumsum(np.minimum(gaps, end + 1)))
        cells = np.concatenate(batches[1:])
        starts = np.searchsorted(cells, np.arange(rows + 1) * self.items)
        return Itemsets(starts, (cells[: starts[-1]] % self.items).astype(np.int32))


def items_and_rows(options: UniformOptions, catalog: list[str]) -> tuple[list[str], int]:
    return catalog or numbered(options.items or 100), 1000


def fit(source: Transactions, options: UniformOptions, settings: FitSettings) -> Uniform:
    return Uniform(item_count(source, "uniform", options.items), options.density)
