"""Generate the output part by part."""

from collections.abc import Callable

import numpy as np

from synthspec.backends import solve
from synthspec.backends.model import Model, Trace
from synthspec.constraints.instance import Instance
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.transactions import Itemsets


def generate(
    spec: Spec, source: Source, instance: Instance, model: Model | None, take: Callable[[Itemsets], None]
) -> Trace:
    """Call `take` with each part, in order."""
    rows, trace = solve(spec, instance, model, np.random.default_rng([spec.seed, 0]))
    take(rows)
    return trace
