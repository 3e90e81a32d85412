"""From an instance and a model to rows: by sampling and enforcing the hard rules, or by making the supports exact."""

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.models.model import Model, Trace
from synthspec.problem.instance import Instance
from synthspec.solve import ifm
from synthspec.solve.enforce import enforce
from synthspec.spec.schema import Spec


def solve(
    spec: Spec, instance: Instance, model: Model | None, rng: np.random.Generator, start: Itemsets | None = None
) -> tuple[Itemsets, Trace]:
    """The rows of an instance, in no particular order. They meet the hard rules whatever the backend.

    `start` is rows from an earlier solve, to begin with in place of a sample.
    """
    if spec.is_exact:
        return ifm.solve(instance, model, spec.ifm, rng, start)
    assert model is not None
    rows = model.sample(instance.rules.rows, rng) if start is None else start
    return enforce(rows, instance.rules, model, rng), model.trace
