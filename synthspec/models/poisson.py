"""The simplest model: a Poisson length, and items drawn by their frequency alone."""

from dataclasses import dataclass, replace

import numpy as np

from synthspec.backends.model import Trace
from synthspec.backends.sampling.kernels import PROPORTIONAL
from synthspec.backends.sampling.rows import Strata, sample_rows
from synthspec.backends.sampling.vocabulary import Vocabulary
from synthspec.spec.schema import Spec
from synthspec.transactions import Counts, Itemsets, Transactions


@dataclass(frozen=True, eq=False)
class Poisson:
    vocabulary: Vocabulary
    observed: Strata
    """The source's sizes."""
    strata: Strata
    """The sizes to draw."""

    @property
    def trace(self) -> Trace:
        return Trace()

    def steered(self, spec: Spec) -> "Poisson":
        if spec.poisson.lengths == "data":
            return replace(self, strata=self.observed)
        return replace(self, strata=_poisson_sizes(self.observed, self.vocabulary.free_items))

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        return sample_rows(self.strata, self.vocabulary.columns, self._fill, rows, rng)

    def _fill(self, sizes: Counts, _: Counts, rng: np.random.Generator) -> Itemsets:
        weights = np.tile(self.vocabulary.frequencies, (len(sizes), 1))
        return self.vocabulary.draw_rows(weights, sizes, PROPORTIONAL, rng)


def fit(source: Transactions, spec: Spec) -> Poisson:
    vocabulary = Vocabulary.of(source, spec.poisson.modelled_items)
    observed = Strata.of(vocabulary.sizes(source))
    return Poisson(vocabulary, observed, observed).steered(spec)


def _poisson_sizes(observed: Strata, largest: int) -> Strata:
    """The likeliest Poisson law over 1..largest, which is the one with the source's mean. Size 0 keeps its share."""
    weights = observed.weights[:, 0]
    filled = weights[observed.sizes > 0].sum()
    if not filled:
        return observed
    mean, sizes = (observed.sizes * weights).sum() / filled, np.arange(1, largest + 1)
    log_factorials = np.cumsum(np.log(sizes))
    low, high = -40.0, 40.0
    for _ in range(60):
        log_rate = (low + high) / 2
        logs = sizes * log_rate - log_factorials
        law = np.exp(logs - logs.max())
        law /= law.sum()
        low, high = (log_rate, high) if (law * sizes).sum() < mean else (low, log_rate)
    return Strata(np.append(0, sizes), np.append(weights.sum() - filled, law * filled)[:, None])
