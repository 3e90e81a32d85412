"""Select before editing: of a pool of the model's rows, take those that come nearest to what an instance wants."""

import time
from collections.abc import Callable

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Floats, Itemsets
from synthspec.models.draws import rank_among_equals
from synthspec.models.model import Model
from synthspec.models.trees import Trees
from synthspec.problem.instance import Instance
from synthspec.solve.calibrate import Targets, calibrate

# For every two rows wanted the pool has a spare one, and up to this many more where that is cheap.
MAX_SPARES_A_ROW, CHEAP_ROWS = 12, 20_000
# How many targets a row may count towards, on average.
MAX_TARGETS_A_ROW = 600
# The variance of a soft target, for each row of its support. That of a constrained support is 1 in all.
SOFT_VARIANCE = 0.05
# The power of a row's weight. At 1, too few different rows are left.
WEIGHT_POWER = 0.5


def select(
    start: Itemsets, instance: Instance, model: Model, deadline: float | None, rng: np.random.Generator
) -> Itemsets:
    """As many rows as `start`, which meets the hard rules. They may break a bound on duplicates, but no other rule."""
    if deadline is not None and time.monotonic() >= deadline:
        return start
    pool, log_weights = _pool(start, instance, model, rng)
    return pool.take(calibrate(pool, len(start), _targets(pool, instance), rng, log_weights, deadline))


def surprise_under(model: Model) -> Callable[[Itemsets], Floats] | None:
    """Minus the log likelihood of each row, if the model has one. The search prices its edits by it."""
    if isinstance(model, Trees) and model.has_likelihood:
        return lambda rows: -model.log_likelihoods(rows).mean(axis=0)
    return None


def _pool(start: Itemsets, instance: Instance, model: Model, rng: np.random.Generator) -> tuple[Itemsets, Floats]:
    """`start` and further rows of the model, with the log of a weight for each."""
    rules, wanted = instance.rules, min(len(start) // 2 + CHEAP_ROWS, MAX_SPARES_A_ROW * len(start))
    others = model.others if isinstance(model, Trees) else ()
    spare = Itemsets.concat([one.sample(wanted // (1 + len(others)), rng) for one in (model, *others)])
    pool = Itemsets.concat([start, spare.take(rules.allows(spare))])
    pool = pool.take(rank_among_equals(pool.hashes) < rules.duplicates.of(pool)[1] * len(pool) / len(start))
    if not (isinstance(model, Trees) and others):
        return pool, np.zeros(len(pool))
    # The pool follows the mean of the orders' likelihoods. Their geometric mean is low if any one of them objects.
    logs = model.log_likelihoods(pool)
    return pool, WEIGHT_POWER * (logs.mean(axis=0) - np.logaddexp.reduce(logs) + np.log(len(logs)))


def _targets(pool: Itemsets, instance: Instance) -> list[Targets]:
    """The supports, the soft targets, and the pool's own lengths and rates of the other items."""
    share = instance.rules.rows / len(pool)
    rates = share * pool.item_counts(len(instance.rules.catalog))
    known = Itemsets.concat([instance.itemsets, instance.soft_targets])
    others = np.setdiff1d(np.flatnonzero(rates), known.take(known.lengths == 1).items)
    itemsets = Itemsets.concat([known, Itemsets(np.arange(len(others) + 1), others)])
    supports = np.clip(share * mining.supports(pool, instance.itemsets), instance.low, instance.high)
    soft = np.concatenate([instance.soft_supports, rates[others]])
    counts, variances = np.append(supports, soft), np.append(np.ones(len(supports)), 1 + SOFT_VARIANCE * soft)
    shortest = np.argsort(itemsets.lengths, kind="stable")
    kept = shortest[np.cumsum(counts[shortest]) <= MAX_TARGETS_A_ROW * instance.rules.rows]
    lengths = share * np.bincount(pool.lengths).astype(float)
    return [
        Targets.of_supports(pool, itemsets.take(kept), counts[kept], variances[kept]),
        Targets.of_lengths(pool, lengths, np.ones(len(lengths))),
    ]
