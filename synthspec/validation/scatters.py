"""The scatter plots of the report, and the backend's own curves, thinned to a size that a page can hold."""

from dataclasses import replace

import numpy as np

from synthspec.core.itemsets import Counts
from synthspec.models.model import Curve, Latent
from synthspec.problem.instance import Instance
from synthspec.validation.baseline import Baseline
from synthspec.validation.discretion import Discretion
from synthspec.validation.report import Comparison
from synthspec.validation.tally import Tally

MAX_FREQUENT = 1000
MAX_BORDER = 500
MAX_PAIRS = 800
MIN_LIFT_SUPPORT = 10
MAX_CURVE_POINTS = 300
MAX_LATENT_POINTS = 1500


def supports(source: Baseline, output: Tally, holdout: Tally | None, discretion: Discretion) -> Comparison | None:
    mined, size = source.mined, len(source.rows)
    labels: list[str] = []
    real: list[float] = []
    synthetic: list[float] = []
    unseen: list[float] = []
    for family, counts, most in (
        (mined.frequent, mined.supports, MAX_FREQUENT),
        (mined.border, mined.border_supports, MAX_BORDER),
    ):
        # Far under the threshold, a border itemset is of interest only if the output has made it common.
        scaled = output.supports[family] * (size / output.rows)
        near = np.flatnonzero(2 * np.maximum(counts, scaled) >= mined.threshold)
        chosen = near[_telling(np.abs(np.log((scaled[near] + 1) / (counts[near] + 1))), most)]
        chosen = chosen[discretion.may_name(family.take(chosen), counts[chosen])]
        labels += map(source.rows.catalog.label, family.take(chosen).tolist())
        real += (counts[chosen] / size).tolist()
        synthetic += (output.supports[family][chosen] / output.rows).tolist()
        unseen += discretion.shares(holdout.supports[family][chosen], holdout.rows) if holdout else ()
    reading = (
        "Each point is a frequent itemset, or one just under the threshold. On the diagonal its support is kept; "
        "those under the threshold are free to stray."
    )
    plot = Comparison("Supports", reading, "share", tuple(labels), tuple(real), tuple(synthetic), tuple(unseen) or None)
    return replace(plot, figure="frequency_accuracy") if labels else None


def pinned_supports(instance: Instance, output: Tally, discretion: Discretion) -> Comparison | None:
    """Without a source, the nearest support that the spec allows stands in for the source's."""
    got = output.supports[instance.itemsets]
    wanted = np.clip(got, instance.low, instance.high)
    chosen = _telling(np.abs(got - wanted), MAX_FREQUENT)
    chosen = chosen[discretion.may_name(instance.itemsets.take(chosen), wanted[chosen])]
    labels = tuple(map(instance.rules.catalog.label, instance.itemsets.take(chosen).tolist()))
    reading = "Each point is an itemset that the spec pins. On the diagonal it has the support asked for."
    sides = (tuple((side[chosen] / output.rows).tolist()) for side in (wanted, got))
    return Comparison("Supports", reading, "share", labels, next(sides), next(sides)) if labels else None


def pair_lift(source: Baseline, output: Tally, holdout: Tally | None, discretion: Discretion) -> Comparison | None:
    pairs = source.pairs
    common = np.flatnonzero(pairs.supports >= MIN_LIFT_SUPPORT)
    chosen = common[np.argsort(-pairs.supports[common].astype(np.int64), kind="stable")[:MAX_PAIRS]]
    chosen = chosen[discretion.may_name(pairs.itemsets(chosen), pairs.supports[chosen].astype(np.int64))]
    itemsets = pairs.itemsets(chosen)
    left, right = pairs.items(chosen)

    def lift(together: tuple[float, ...], items: Counts, rows: int) -> tuple[float, ...]:
        apart = items[left] / rows * (items[right] / rows)
        return tuple(np.divide(together, apart, out=np.zeros(len(apart)), where=apart > 0).tolist())

    size = len(source.rows)
    real = lift(tuple(pairs.supports[chosen] / size), source.items, size)
    synthetic = lift(tuple(output.pairs[chosen] / output.rows), output.items, output.rows)
    unseen = None
    if holdout:
        unseen = lift(discretion.shares(holdout.pairs[chosen], holdout.rows), holdout.items, holdout.rows)
    reading = (
        "How many times more often than by chance the commonest pairs occur together. "
        "On the diagonal the association is kept; a flat cloud at 1 would mean independent items."
    )
    labels = tuple(map(source.rows.catalog.label, itemsets.tolist()))
    plot = Comparison("Pair lift", reading, "lift", labels, real, synthetic, unseen, "pair_discrepancy")
    return plot if labels else None


def thinned_curve(curve: Curve) -> Curve:
    kept = _evenly(len(curve.x), MAX_CURVE_POINTS)
    return replace(curve, x=tuple(curve.x[point] for point in kept), y=tuple(curve.y[point] for point in kept))


def thinned_latent(latent: Latent) -> Latent:
    kept = _evenly(len(latent.clusters), MAX_LATENT_POINTS)
    return Latent(latent.points[kept], latent.clusters[kept])


def _evenly(count: int, most: int) -> Counts:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _telling(errors: np.ndarray, most: int) -> Counts:
    """An even sample, and the worst few, so that thinning hides no outlier."""
    if len(errors) <= most:
        return np.arange(len(errors))
    worst = np.argsort(-errors, kind="stable")[: most // 20]
    return np.union1d(worst, _evenly(len(errors), most - len(worst)))
