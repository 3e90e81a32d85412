"""Select before editing: of a pool of the model's rows, take those that come nearest to what an instance wants."""

import time
from collections.abc import Callable

import numpy as np

from synthspec import mining
from synthspec.core.itemsets import Floats, Itemsets
from synthspec.models.draws import rank_among_equals
from synthspec.models.implied import lone_items
from synthspec.models.model import Model
from synthspec.models.pairs import with_bands
from synthspec.models.trees import Trees
from synthspec.problem.instance import Instance
from synthspec.solve.calibrate import Targets, calibrate

# Of a large start only a share is open to choice, which makes up for the errors of the rest too.
MIN_OPEN_ROWS, MAX_OPEN_ROWS, OPEN_SHARE = 50_000, 100_000, 0.25
# For every two open rows the pool has a spare one. It has up to this many more, with up to this many items in all.
MAX_SPARES_A_ROW, CHEAP_ROWS, CHEAP_CELLS = 12, 20_000, 250_000
# How many targets a row may count towards, on average.
MAX_TARGETS_A_ROW = 600
# The variance of a soft target, for each row of its support. That of a constrained support is 1 in all.
SOFT_VARIANCE = 0.05
# The power of a row's weight. At 1, too few different rows are left.
WEIGHT_POWER = 0.5
# Steering serves items and pairs better than selection does, so selection is for when this share of itemsets is longer.
MIN_LONG_SHARE = 1 / 3


def select(
    start: Itemsets, instance: Instance, model: Model, deadline: float | None, rng: np.random.Generator
) -> Itemsets:
    """As many rows as `start`, which meets the hard rules. They may break a bound on duplicates, but no other rule."""
    if deadline is not None and time.monotonic() >= deadline:
        return start
    is_open = rng.permutation(len(start)) < np.clip(OPEN_SHARE * len(start), MIN_OPEN_ROWS, MAX_OPEN_ROWS)
    staying, open_rows = start.take(~is_open), start.take(is_open)
    pool, log_weights = _pool(open_rows, instance, model, rng)
    chosen = calibrate(pool, len(open_rows), _targets(pool, staying, instance), rng, log_weights, deadline)
    return _with_lone_rows(Itemsets.concat([staying, pool.take(chosen)]), instance, rng)


def sample_for(instance: Instance, model: Model, rows: int, rng: np.random.Generator) -> Itemsets:
    """The model's rows, steered towards the common pairs if it can do that.

    A forbidden free item is taken out. To draw its rows again would skew the supports of all that go with it.
    """
    drawn = model.sample(rows, rng, instance.common_pairs) if isinstance(model, Trees) else model.sample(rows, rng)
    forbidden, column = instance.rules.forbidden, instance.rules.catalog.column
    is_gone = (forbidden.take(forbidden.lengths == 1).item_counts(len(column)) > 0) & (column < 0)
    return drawn.keep_items(~is_gone) if is_gone.any() else drawn


def gains_by_selection(instance: Instance, model: Model) -> bool:
    """Not where the start was steered and that covers most of what the instance wants."""
    if not len(instance.itemsets):
        return False
    is_steered = isinstance(model, Trees) and model.is_steerable and len(instance.common_pairs) > 0
    has_long_itemsets = bool((instance.itemsets.lengths > 2).mean() >= MIN_LONG_SHARE)
    return has_long_itemsets or not (is_steered and instance.keeps_every_support)


def surprise_under(model: Model) -> Callable[[Itemsets], Floats] | None:
    """Minus the log likelihood of each row, if the model has one. The search prices its edits by it."""
    if isinstance(model, Trees) and model.has_likelihood:
        return lambda rows: -model.log_likelihoods(rows).mean(axis=0)
    return None


def _with_lone_rows(rows: Itemsets, instance: Instance, rng: np.random.Generator) -> Itemsets:
    """An item that stands alone gets the rows that it is short of whole, since an edit would add it to other items."""
    rules, is_item = instance.rules, instance.itemsets.lengths == 1
    alone, items = lone_items(rows, rules.catalog.column), instance.itemsets.take(is_item).items
    missing = np.maximum(instance.low[is_item] - rows.item_counts(len(alone))[items], 0) * alone[items]
    added = Itemsets(np.arange(missing.sum() + 1), np.repeat(items, missing))
    added = added.take(rules.allows(added))
    if rules.catalog.columns or not len(added):
        return rows
    # The shortest of the other rows make room, as they count towards the fewest supports.
    must_stay = (rows.sum_over_items(alone) > 0) | (rows.lengths == 0)
    cost = np.where(must_stay, np.inf, rows.lengths + rng.random(len(rows)))
    kept = Itemsets.concat([rows.take(np.argsort(cost)[len(added) :]), added])
    return kept.take(np.arange(len(rows)))


def _pool(start: Itemsets, instance: Instance, model: Model, rng: np.random.Generator) -> tuple[Itemsets, Floats]:
    """`start` and further rows of the model, with the log of a weight for each."""
    cheap = min(CHEAP_ROWS, CHEAP_CELLS * len(start) // max(len(start.items), 1))
    wanted = min(len(start) // 2 + cheap, MAX_SPARES_A_ROW * len(start))
    rules = instance.rules
    others = model.others if isinstance(model, Trees) else ()
    spare = Itemsets.concat([sample_for(instance, one, wanted // (1 + len(others)), rng) for one in (model, *others)])
    pool = Itemsets.concat([start, spare.take(rules.allows(spare))])
    # A cap on duplicates grows with the pool, or a capped row would be chosen less often than it may be.
    caps = rules.duplicates.of(pool)[1] * max(len(pool) / rules.rows, 1)
    pool = pool.take(rank_among_equals(pool.hashes) < caps)
    if not (isinstance(model, Trees) and others):
        return pool, np.zeros(len(pool))
    # The pool follows the mean of the orders' likelihoods. Their geometric mean is low if any one of them objects.
    logs = model.log_likelihoods(pool)
    return pool, WEIGHT_POWER * (logs.mean(axis=0) - np.logaddexp.reduce(logs) + np.log(len(logs)))


def _targets(pool: Itemsets, staying: Itemsets, instance: Instance) -> list[Targets]:
    """The supports, the soft targets, and the model's own lengths; less what stays."""
    drawn, items = Itemsets.concat([staying, pool]), len(instance.rules.catalog)
    share = instance.rules.rows / len(drawn)
    supports = np.clip(share * mining.supports(drawn, instance.itemsets), instance.low, instance.high)
    soft_itemsets, soft = _soft_targets(instance, share * drawn.item_counts(items).astype(float))
    itemsets = Itemsets.concat([instance.itemsets, soft_itemsets])
    counts, variances = np.append(supports, soft), np.append(np.ones(len(supports)), 1 + SOFT_VARIANCE * soft)
    shortest = np.argsort(itemsets.lengths, kind="stable")
    kept = shortest[np.cumsum(counts[shortest]) <= MAX_TARGETS_A_ROW * instance.rules.rows]
    itemsets, lengths = itemsets.take(kept), share * np.bincount(drawn.lengths).astype(float)
    counts = counts[kept] - mining.supports(with_bands(staying, items), itemsets)
    lengths -= np.bincount(staying.lengths, minlength=len(lengths))
    return [
        Targets.of_supports(with_bands(pool, items), itemsets, counts, variances[kept]),
        Targets.of_lengths(pool, lengths, np.ones(len(lengths))),
    ]


def _soft_targets(instance: Instance, rates: Floats) -> tuple[Itemsets, Floats]:
    """The instance's own, its other common pairs, and the model's `rates` of the items that have no target."""
    known, common = Itemsets.concat([instance.itemsets, instance.soft_targets]), instance.common_pairs
    pairs = Itemsets.concat([known, instance.released]).find(common.itemsets) < 0
    others = np.setdiff1d(np.flatnonzero(rates), known.take(known.lengths == 1).items)
    itemsets = [instance.soft_targets, common.itemsets.take(pairs), Itemsets(np.arange(len(others) + 1), others)]
    supports = [instance.soft_supports, common.supports[pairs] * instance.rules.rows / common.rows, rates[others]]
    return Itemsets.concat(itemsets), np.concatenate(supports)
