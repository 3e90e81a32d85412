"""Generate the output part by part: in one part as a rule, and in shards when `rows` is far above the source."""

from collections.abc import Callable

import numpy as np

from synthspec.solve import solve
from synthspec.backends.model import Model, Trace
from synthspec.solve.shards.plan import shard_edges
from synthspec.constraints.instance import Instance
from synthspec.source import Source
from synthspec.spec.schema import Spec
from synthspec.transactions import Itemsets


def generate(
    spec: Spec, source: Source, instance: Instance, model: Model | None, take: Callable[[Itemsets], None]
) -> Trace:
    """Call `take` with each part, in order."""
    edges = shard_edges(instance.rules.rows, len(source.rows), spec.shards.rows)
    if len(edges) > 2:
        from synthspec.solve.shards.stream import stream

        return stream(spec, instance, edges, model, take)
    rows, trace = solve(spec, instance, model, np.random.default_rng([spec.seed, 0]))
    take(rows)
    return trace
