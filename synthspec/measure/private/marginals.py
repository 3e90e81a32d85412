"""Fitting a table's marginals by reweighting the model's rows, since swaps alone mix slowly where columns are tied.

A change of the parameters gives each row a weight (Geyer and Thompson 1992), and so the counts that it would lead to.
The change is the most probable one, given the noisy counts and a normal prior on each parameter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats

MAX_ITERATIONS = 12
# With weights more uneven than this, too few rows would be left to stand for the model.
MIN_EFFECTIVE_SHARE = 0.3
# It keeps a parameter near where the rows were drawn, since they say little about what lies far from there.
DAMPING = 3.0
CHAIN_NOISE = 0.3


class Marginal(NamedTuple):
    places: Counts
    """The cell of each row."""
    counts: Floats
    variances: Floats
    parameters: Floats
    """What the model adds to the log chance of each cell so far."""
    prior: float
    """The variance of a parameter."""


def tilted(marginals: Sequence[Marginal], rows: int) -> tuple[Floats, list[Floats], list[Floats]]:
    """Each row's chance; and by marginal, the changes of its parameters, and how far the counts determine them."""
    from scipy.optimize import minimize
    from scipy.sparse import csr_array
    from scipy.special import softmax

    sizes, size = [len(one.counts) for one in marginals], len(marginals[0].places)
    ends, one_row = np.cumsum(sizes), rows / size
    cells = np.column_stack([one.places for one in marginals]) + (ends - sizes)
    matrix = csr_array((np.ones(cells.size), cells.ravel(), np.arange(size + 1) * len(marginals)), (size, ends[-1]))
    by_cell = matrix.T
    counts = np.concatenate([one.counts for one in marginals])
    parameters = np.concatenate([one.parameters for one in marginals])
    precisions = 1 / np.repeat([one.prior for one in marginals], sizes)
    expected = np.bincount(cells.ravel(), minlength=ends[-1]) * one_row
    # The rows are a sample, which adds noise of its own.
    variances = np.concatenate([one.variances for one in marginals]) + CHAIN_NOISE * (expected + 4 * one_row) * one_row
    curvatures = expected**2 / variances
    scale = 1 / np.sqrt(curvatures + precisions + DAMPING)

    def cost(scaled: Floats) -> tuple[float, Floats]:
        change = scaled * scale
        weights, now = rows * softmax(matrix @ change), parameters + change
        errors = by_cell @ weights - counts
        by_row = matrix @ (errors / variances)
        slopes = by_cell @ (weights * (by_row - weights @ by_row / rows)) + precisions * now + DAMPING * change
        return (errors**2 / variances + precisions * now**2 + DAMPING * change**2).sum() / 2, slopes * scale

    options = {"maxiter": MAX_ITERATIONS, "ftol": 0}
    change = minimize(cost, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options).x * scale
    while (chances := softmax(matrix @ change)) @ chances * size * MIN_EFFECTIVE_SHARE > 1:
        change *= 0.7
    return chances, np.split(change, ends[:-1]), np.split(curvatures / (curvatures + precisions), ends[:-1])
