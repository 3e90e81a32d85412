"""Singer, Haglin and Manning's random k × L matrix: every cell is set independently, with one chance."""

from dataclasses import dataclass, field

import numpy as np

from synthspec.backends.model import Trace
from synthspec.backends.sourceless import item_count, numbered_unless_named
from synthspec.spec.schema import Spec
from synthspec.transactions import Itemsets, Transactions

_BATCH = 1 << 20


@dataclass(frozen=True)
class Uniform:
    items: int
    density: float
    trace: Trace = field(default_factory=Trace)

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


def item_names(spec: Spec) -> list[str]:
    return numbered_unless_named(spec, spec.uniform.items or 100)


def default_rows(spec: Spec) -> int:
    return 1000


def fit(source: Transactions, spec: Spec) -> Uniform:
    return Uniform(item_count(source, "uniform", spec.uniform.items), spec.uniform.density)
