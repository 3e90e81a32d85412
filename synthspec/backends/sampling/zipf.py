"""Row sizes by a Zipf law, as in Algorithms 1 and 2 of Manco et al."""

import numpy as np

from synthspec.backends.sampling.rows import Strata

EXPONENTS = np.append(0, np.geomspace(0.05, 30, 400))


def zipf_sizes(observed: Strata, from_shortest: bool) -> Strata:
    """The likeliest Zipf law, cut off at the source's largest size. Size 0, and each cluster, keeps its share.

    Rank 1 is size 1 or, with `from_shortest`, the smallest size in each cluster.
    """
    sizes = np.arange(observed.sizes[-1] + 1)
    weights = np.zeros((len(sizes), observed.weights.shape[1]))
    weights[observed.sizes] = observed.weights
    filled = weights[1:]
    if not filled.size:
        return observed
    shortest = np.argmax(filled > 0, axis=0) if from_shortest else np.zeros(filled.shape[1], np.int64)
    ranks, rows = sizes[1:, None] - shortest, filled.sum(axis=0)
    log_ranks = np.log(np.maximum(ranks, 1))
    # totals[e, n - 1] normalises exponent e over n ranks.
    totals = np.cumsum(sizes[1:] ** -EXPONENTS[:, None], axis=1)[:, ranks[-1] - 1]
    best = np.argmin(EXPONENTS * (filled * log_ranks).sum() + (rows * np.log(totals)).sum(axis=1))
    weights[1:] = (ranks > 0) * np.exp(-EXPONENTS[best] * log_ranks) / totals[best] * rows
    return Strata(sizes, weights)
