"""A mixture of clusters, within each of which items are independent; fitted by expectation-maximisation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from synthspec.backends.model import Curve, Trace
from synthspec.backends.sampling.clusters import describe, draw_clusters, large_enough, largest_first
from synthspec.backends.sampling.kernels import ODDS, Singles
from synthspec.backends.sampling.rows import Strata, sample_rows
from synthspec.backends.sampling.vocabulary import Vocabulary
from synthspec.progress import Progress
from synthspec.spec.learned import MixtureOptions
from synthspec.spec.schema import Spec
from synthspec.transactions import Counts, Floats, Itemsets, Transactions

BLOCK_ROWS = 16_384
TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Mixture:
    vocabulary: Vocabulary
    odds: Singles
    """(clusters, tokens)."""
    observed: Strata
    """The source's sizes and clusters."""
    strata: Strata
    """The sizes and clusters to draw."""
    curve: Curve
    description: str

    @property
    def trace(self) -> Trace:
        return Trace((self.curve,), files={"clusters.json": self.description.encode()})

    def steered(self, spec: Spec) -> "Mixture":
        return replace(self, strata=self.observed.reweighted(spec.mixture.cluster_weights, "mixture"))

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        return sample_rows(self.strata, self.vocabulary.columns, self._fill, rows, rng)

    def _fill(self, sizes: Counts, clusters: Counts, rng: np.random.Generator) -> Itemsets:
        return self.vocabulary.draw_rows(self.odds[clusters], sizes, ODDS, rng)


def fit(source: Transactions, spec: Spec) -> Mixture:
    options, rng = spec.mixture, np.random.default_rng(spec.seed)
    vocabulary = Vocabulary.of(source, options.modelled_items)
    cells = (np.ones(len(source.items), np.float32), vocabulary.token_of[source.items], source.starts)
    matrix = sparse.csr_array(cells, shape=(len(source), len(vocabulary)))
    blocks = [matrix[first : first + BLOCK_ROWS] for first in range(0, len(source), BLOCK_ROWS)]

    # Each cluster starts as one source row blended with the average one.
    count = min(options.clusters, max(len(source) // options.min_cluster_rows, 1))
    seeds = matrix[rng.choice(len(source), count, replace=False)].toarray()
    log_odds, offsets = _maximise(seeds, np.ones(count), vocabulary, smoothing=1.0)
    log_odds, offsets, losses = _improve(blocks, log_odds, offsets, vocabulary, options)

    drawn = [draw_clusters(_expect(block, log_odds, offsets)[0], rng) for block in blocks]
    kept, clusters = largest_first(np.concatenate(drawn))
    odds = (np.exp(log_odds[kept]) * vocabulary.capacity).astype(np.float32)
    observed = Strata.of(vocabulary.sizes(source), clusters)
    curve = Curve("Training", "step", "negative log-likelihood", tuple(range(1, len(losses) + 1)), tuple(losses))
    return Mixture(vocabulary, odds, observed, observed, curve, describe(source, clusters)).steered(spec)


def _improve(
    blocks: list[sparse.csr_array], log_odds: Floats, offsets: Floats, vocabulary: Vocabulary, options: MixtureOptions
) -> tuple[Floats, Floats, list[float]]:
    """Alternate the two steps until the loss settles and no cluster is too small."""
    losses: list[float] = []
    progress = Progress("Fitting the mixture")
    while True:
        totals, rows, loss = np.zeros_like(log_odds), np.zeros_like(offsets), 0.0
        for block in blocks:
            chances, block_loss = _expect(block, log_odds, offsets)
            totals += (block.T @ chances).T
            rows += chances.sum(axis=0, dtype=np.float64)
            loss += block_loss / vocabulary.rows
        settled = bool(losses) and abs(losses[-1] - loss) <= TOLERANCE * loss
        losses.append(loss)
        progress.update(f"step {len(losses)}, {len(rows)} clusters, loss {loss:.3f}")
        kept = large_enough(rows, options.min_cluster_rows)
        log_odds, offsets = _maximise(totals[kept], rows[kept], vocabulary, options.smoothing)
        if kept.all() and (settled or len(losses) >= options.max_steps):
            return log_odds, offsets, losses


def _expect(block: sparse.csr_array, log_odds: Floats, offsets: Floats) -> tuple[Floats, float]:
    """Each row's chance of being in each cluster, and the rows' total negative log-likelihood."""
    logs = block @ log_odds.T.astype(np.float32) + offsets.astype(np.float32)
    highest = logs.max(axis=1, keepdims=True)
    chances = np.exp(np.maximum(logs - highest, -60))
    totals = chances.sum(axis=1, keepdims=True)
    return chances / totals, -float((np.log(totals) + highest).sum(dtype=np.float64))


def _maximise(totals: Floats, rows: Floats, vocabulary: Vocabulary, smoothing: float) -> tuple[Floats, Floats]:
    """Parameters such that a row's log-likelihood in a cluster is its offset plus the log-odds of the row's tokens."""
    rates = (totals + smoothing * vocabulary.frequencies) / (rows[:, None] + smoothing) / vocabulary.capacity
    rates = np.clip(rates, 1e-12, 1 - 1e-7)
    # Only a free item can be absent: a column has a value in any case.
    log_absent = np.log1p(-rates) * (np.arange(len(vocabulary)) >= vocabulary.first_free)
    return np.log(rates) - log_absent, np.log(rows / rows.sum()) + (log_absent * vocabulary.capacity).sum(axis=1)
