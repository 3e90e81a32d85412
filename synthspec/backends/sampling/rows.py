"""The sampler that the learned models share: deal out sizes and clusters, then fill the rows chunk by chunk."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from synthspec.backends.draws import in_proportion
from synthspec.errors import SpecError
from synthspec.jit import in_threads
from synthspec.progress import Progress
from synthspec.transactions import Counts, Floats, Itemsets

CHUNK_ROWS = 512
POOL_ITEMS = 70_000
MOST_SURPLUS = 16

Fill = Callable[[Counts, Counts, np.random.Generator], Itemsets]
"""Makes a row for each of some sizes, which ascend, and their clusters."""


@dataclass(frozen=True, eq=False)
class Strata:
    """How the rows divide by size and cluster: `weights[k, cluster]` belongs to `sizes[k]`, and `sizes` ascends."""

    sizes: Counts
    weights: Floats

    @staticmethod
    def of(sizes: Counts, clusters: Counts | None = None) -> "Strata":
        distinct, place = np.unique(sizes, return_inverse=True)
        clusters = np.zeros_like(sizes) if clusters is None else clusters
        weights = np.zeros((len(distinct), clusters.max() + 1))
        np.add.at(weights, (place, clusters), 1)
        return Strata(distinct, weights)

    @property
    def shares(self) -> Floats:
        """The share of each cluster."""
        return self.weights.sum(axis=0) / self.weights.sum()

    def merged(self) -> "Strata":
        return replace(self, weights=self.weights.sum(axis=1, keepdims=True))

    def reweighted(self, factors: dict[int, float] | None, backend: str) -> "Strata":
        clusters = self.weights.shape[1]
        scale = np.ones(clusters)
        for cluster, factor in (factors or {}).items():
            if not 0 <= cluster < clusters:
                raise SpecError(
                    f"{backend}.cluster_weights names cluster {cluster}, but this model's clusters are numbered 0 to "
                    f"{clusters - 1}. A run without cluster_weights describes them in clusters.json."
                )
            scale[cluster] = factor
        if not (self.weights * (scale > 0)).any():
            raise SpecError(f"{backend}.cluster_weights leaves no cluster to draw from; give one a weight above 0.")
        return replace(self, weights=self.weights * (scale / scale.max()))

    def deal(self, rows: int, rng: np.random.Generator) -> tuple[Counts, Counts]:
        """A size and a cluster for each row. Every size, and every stratum, gets its share to within one row."""
        strata = np.sort(in_proportion(self.weights.ravel(), rows, rng))
        place, clusters = np.divmod(strata, self.weights.shape[1])
        return self.sizes[place], clusters


def sample_rows(strata: Strata, columns: int, fill: Fill, rows: int, rng: np.random.Generator) -> Itemsets:
    """A small sample is thinned out of a larger one, which takes most of the luck out of its frequencies."""
    if not rows:
        return Itemsets.of()
    length = max(columns + np.average(strata.sizes, weights=strata.weights.sum(axis=1)), 1)
    surplus = int(np.clip(POOL_ITEMS / (rows * length), 1, MOST_SURPLUS))
    pool = _fill_rows(strata, fill, rows * surplus, rng)
    chosen = _alike_together(pool)[rng.integers(surplus) :: surplus] if surplus > 1 else np.arange(rows)
    return pool.take(rng.permutation(chosen))


def _alike_together(rows: Itemsets) -> Counts:
    """An order by length, then by whether a row holds the commonest item, then the next commonest, and so on."""
    ranks = np.argsort(np.argsort(-rows.item_counts(1), kind="stable"))
    bits = np.where(ranks < 63, 1 << np.maximum(62 - ranks, 0), 0)
    return np.lexsort((rows.hashes, rows.sum_over_items(bits), rows.lengths))


def _fill_rows(strata: Strata, fill: Fill, rows: int, rng: np.random.Generator) -> Itemsets:
    """Each chunk has a seed of its own, so the number of threads does not change the result."""
    sizes, clusters = strata.deal(rows, rng)
    firsts = range(0, rows, CHUNK_ROWS)
    progress = Progress("Sampling")

    def fill_chunk(first: int, seed: int) -> Itemsets:
        chunk = slice(first, first + CHUNK_ROWS)
        progress.update(f"{first:,} of {rows:,} rows")
        return fill(sizes[chunk], clusters[chunk], np.random.default_rng(seed))

    return Itemsets.concat(in_threads(fill_chunk, firsts, rng.integers(2**63, size=len(firsts)).tolist()))
