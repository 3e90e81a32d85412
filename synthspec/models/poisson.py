"""The simplest model: a Poisson length, and items drawn by their frequency alone."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets, Transactions
from synthspec.models.draws import PROPORTIONAL
from synthspec.models.model import FitSettings
from synthspec.models.sampling import Strata, TokenModel, TokenOptions, Tokens


class PoissonOptions(TokenOptions):
    lengths: Literal["poisson", "data"] = "poisson"
    """Row lengths follow a fitted Poisson law, or the source's histogram."""


@dataclass(frozen=True, eq=False)
class Poisson(TokenModel):
    vocabulary: Tokens
    observed: Strata
    """The source's sizes."""
    strata: Strata
    """The sizes to draw."""

    def with_options(self, options: PoissonOptions) -> "Poisson":
        if options.lengths == "data":
            return replace(self, strata=self.observed)
        return replace(self, strata=_poisson_sizes(self.observed, self.vocabulary.free_items))

    def fill(self, sizes: Counts, clusters: Counts, rng: np.random.Generator) -> Itemsets:
        weights = np.tile(self.vocabulary.frequencies, (len(sizes), 1))
        return self.vocabulary.draw_rows(weights, sizes, PROPORTIONAL, rng)


def fit(source: Transactions, options: PoissonOptions, settings: FitSettings) -> Poisson:
    vocabulary = Tokens.of(source, options.modelled_items)
    observed = Strata.of(vocabulary.sizes(source))
    return Poisson(vocabulary, observed, observed)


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
