"""The data of the report's plots, under disclosure control and thinned to a size that a page can hold."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets
from synthspec.mining.index import by_rank
from synthspec.models.model import Curve, Latent, Trace
from synthspec.problem.instance import Instance
from synthspec.source.codecs.table.columns import Schema
from synthspec.validation.counts import Baseline, Recount, padded
from synthspec.validation.disclosure_control import DisclosureControl
from synthspec.validation.report import Comparison, Plots

MAX_BARS = 40
MAX_COLUMNS = 60
MAX_COLUMN_BARS = 20
COPIES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 10_000)
MAX_FREQUENT = 1000
MAX_BORDER = 500
MAX_LIFT_PAIRS = 800
MIN_LIFT_SUPPORT = 10
MAX_CURVE_POINTS = 300
MAX_LATENT_POINTS = 1500


def against_source(
    source: Baseline, output: Recount, holdout: Recount | None, control: DisclosureControl, table: Schema | None
) -> Plots:
    # The holdout's people are not known, so its bars and points could be one person's.
    sides = (source, output, holdout if source.people is None else None, control)
    bars = _Histograms(*sides)
    columns = bars.columns(table) if table else ()
    return Plots(_supports(*sides), bars.items(), bars.lengths(), bars.duplicates(), _pair_lift(*sides), columns)


def against_spec(instance: Instance, output: Recount) -> Plots:
    control = DisclosureControl(instance.rules, min_people=0)
    bars = _Histograms(None, output, None, control)
    return Plots(_pinned_supports(instance, output, control), bars.items(), bars.lengths(), bars.duplicates())


@dataclass(frozen=True, eq=False)
class _Histograms:
    source: Baseline | None
    output: Recount
    holdout: Recount | None
    control: DisclosureControl

    def items(self) -> Comparison | None:
        chosen = by_rank(self._nameable(), self.source.items if self.source else self.output.items)[:MAX_BARS]
        reading = "The share of rows that hold each of the commonest items."
        names = [self.control.rules.catalog.names[item] for item in chosen]
        return self._item_bars("Item frequencies", reading, chosen, names, "item_discrepancy") if names else None

    def columns(self, table: Schema) -> tuple[Comparison, ...]:
        values = defaultdict(list)
        for item in self._nameable().tolist():
            name = self.control.rules.catalog.names[item]
            values[table.prefix(name).removesuffix("=")].append((item, table.value(name)))
        counts, charts = self.source.items if self.source else self.output.items, []
        for column, entries in islice(values.items(), MAX_COLUMNS):
            if len(entries) > MAX_COLUMN_BARS:
                entries = sorted(entries, key=lambda entry: -counts[entry[0]])[:MAX_COLUMN_BARS]
            items, labels = zip(*entries, strict=True)
            charts.append(self._item_bars(column, "The share of rows with each value.", np.array(items), labels, None))
        return tuple(charts)

    def lengths(self) -> Comparison | None:
        real = self.source.lengths if self.source else self.output.lengths
        filled = np.flatnonzero(np.concatenate([real, self.output.lengths]))
        lengths = np.where(filled < len(real), filled, filled - len(real))
        if lengths.min() == lengths.max():
            return None
        usual = int(np.searchsorted(np.cumsum(real), 0.995 * real.sum()))
        last = min(lengths.max(), max(usual, lengths.min() + MAX_BARS - 1))
        edges = np.arange(lengths.min(), last + 1, math.ceil((last + 1 - lengths.min()) / MAX_BARS))
        of_rows = self.source.rows.lengths if self.source else edges[:0]
        edges, source, counts = self._binned(edges, of_rows, _by_length)
        labels = ranges(edges, open_below=self.control.too_few(of_rows <= edges[0]))
        if edges[-1] == lengths.max():
            labels[-1] = f"{edges[-1]}"
        reading = "The share of rows with each number of items."
        # The mean length, less the items that are shown, would give away one that is not.
        shown = replace(self, source=None, holdout=None) if len(self.control.overridden) else self
        return shown._comparison("Row lengths", reading, labels, source, counts, "length_distance")

    def duplicates(self) -> Comparison:
        of_rows = self.source.duplicates[self.source.kind] if self.source else np.zeros(0, np.int64)
        edges = np.array([edge for edge in COPIES if edge <= max(of_rows.max(initial=0), *self.output.repeats)])
        edges, source, counts = self._binned(edges, of_rows, lambda recount: _by_copies(recount.repeats))
        reading = "The share of rows by how often their transaction occurs, which rises with the size of a dataset."
        return self._comparison("Duplicates", reading, ranges(edges), source, counts, "distinct_share")

    def _nameable(self) -> Counts:
        counts = self.source.items if self.source else self.output.items[: len(self.control.rules.catalog)]
        singles = Itemsets(np.arange(len(counts) + 1), np.arange(len(counts), dtype=np.int32))
        return np.flatnonzero(self.control.may_name(singles, counts))

    def _item_bars(
        self, title: str, reading: str, items: np.ndarray, labels: Sequence[str], figure: str | None
    ) -> Comparison:
        source = self.source.items[items] if self.source else items[:0]
        size = len(self.control.rules.catalog)
        return self._comparison(title, reading, labels, source, lambda rows: padded(rows.items, size)[items], figure)

    def _binned(
        self, edges: Counts, of_rows: Counts, weighted: Callable[[Recount], tuple[Counts, Counts]]
    ) -> tuple[Counts, Counts, Callable[[Recount], Counts]]:
        """Edges that are safe to show, the source's rows between them, and how to count other rows."""
        safe = edges[self.control.bars(_bars_of(edges, of_rows), len(edges))] if self.source else edges
        return safe, _between(safe, of_rows), lambda recount: _between(safe, *weighted(recount))

    def _comparison(
        self,
        title: str,
        reading: str,
        labels: Sequence[str],
        source: Counts,
        counts: Callable[[Recount], Counts],
        figure: str | None,
    ) -> Comparison:
        real = self.control.shares(source, len(self.source.rows)) if self.source else ()
        unseen = self.control.shares(counts(self.holdout), self.holdout.rows) if self.holdout else None
        synthetic = tuple((counts(self.output) / self.output.rows).tolist())
        reading += " Bars of equal size mean that the source's shares are kept." if self.source else ""
        return Comparison(title, reading, "share", tuple(labels), real, synthetic, unseen, figure)


def _by_length(recount: Recount) -> tuple[Counts, Counts]:
    return np.arange(len(recount.lengths)), recount.lengths


def _by_copies(repeats: Counter[int]) -> tuple[Counts, Counts]:
    copies = np.array(list(repeats))
    return copies, copies * np.array(list(repeats.values()))


def _bars_of(edges: Counts, values: Counts) -> Counts:
    """The first and the last bar take in all that lies beyond them."""
    return np.maximum(np.searchsorted(edges, values, "right") - 1, 0)


def _between(edges: Counts, values: Counts, rows: Counts | None = None) -> Counts:
    return np.bincount(_bars_of(edges, values), rows, len(edges)).astype(np.int64)


def ranges(edges: Counts, open_below: bool = False) -> list[str]:
    labels = [f"{low}" if high == low + 1 else f"{low}–{high - 1}" for low, high in pairwise(edges)]
    if open_below:
        return [f"≤{edges[1] - 1}", *labels[1:], f"{edges[-1]}+"] if labels else ["any"]
    return [*labels, f"{edges[-1]}+"]


# Scatter plots, and the backend's own curves.


def _supports(
    source: Baseline, output: Recount, holdout: Recount | None, control: DisclosureControl
) -> Comparison | None:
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
        chosen = chosen[control.may_name(family.take(chosen), counts[chosen])]
        labels += map(source.rows.catalog.label, family.take(chosen).tolist())
        real += (counts[chosen] / size).tolist()
        synthetic += (output.supports[family][chosen] / output.rows).tolist()
        unseen += control.shares(holdout.supports[family][chosen], holdout.rows) if holdout else ()
    reading = (
        "Each point is a frequent itemset, or one just under the threshold. On the diagonal its support is kept; "
        "those under the threshold are free to stray."
    )
    plot = Comparison("Supports", reading, "share", tuple(labels), tuple(real), tuple(synthetic), tuple(unseen) or None)
    return replace(plot, figure="frequency_accuracy") if labels else None


def _pinned_supports(instance: Instance, output: Recount, control: DisclosureControl) -> Comparison | None:
    """Without a source, the nearest support that the spec allows stands in for the source's."""
    got = output.supports[instance.itemsets]
    wanted = np.clip(got, instance.low, instance.high)
    chosen = _telling(np.abs(got - wanted), MAX_FREQUENT)
    chosen = chosen[control.may_name(instance.itemsets.take(chosen), wanted[chosen])]
    labels = tuple(map(instance.rules.catalog.label, instance.itemsets.take(chosen).tolist()))
    reading = "Each point is an itemset that the spec pins. On the diagonal it has the support asked for."
    sides = (tuple((side[chosen] / output.rows).tolist()) for side in (wanted, got))
    return Comparison("Supports", reading, "share", labels, next(sides), next(sides)) if labels else None


def _pair_lift(
    source: Baseline, output: Recount, holdout: Recount | None, control: DisclosureControl
) -> Comparison | None:
    pairs = source.pairs
    common = np.flatnonzero(pairs.supports >= MIN_LIFT_SUPPORT)
    chosen = common[np.argsort(-pairs.supports[common].astype(np.int64), kind="stable")[:MAX_LIFT_PAIRS]]
    chosen = chosen[control.may_name(pairs.itemsets(chosen), pairs.supports[chosen].astype(np.int64))]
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
        unseen = lift(control.shares(holdout.pairs[chosen], holdout.rows), holdout.items, holdout.rows)
    reading = (
        "How many times more often than by chance the commonest pairs occur together. "
        "On the diagonal the association is kept; a flat cloud at 1 would mean independent items."
    )
    labels = tuple(map(source.rows.catalog.label, itemsets.tolist()))
    plot = Comparison("Pair lift", reading, "lift", labels, real, synthetic, unseen, "pair_discrepancy")
    return plot if labels else None


def with_trace(plots: Plots, trace: Trace) -> Plots:
    """With the backend's own curves and latent space."""
    latent = trace.latent
    if latent:
        kept = _evenly(len(latent.clusters), MAX_LATENT_POINTS)
        latent = Latent(latent.points[kept], latent.clusters[kept])
    return replace(plots, curves=tuple(map(_thinned, trace.curves)), latent=latent)


def _thinned(curve: Curve) -> Curve:
    kept = _evenly(len(curve.x), MAX_CURVE_POINTS)
    return replace(curve, x=tuple(curve.x[point] for point in kept), y=tuple(curve.y[point] for point in kept))


def _evenly(count: int, most: int) -> Counts:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def _telling(errors: np.ndarray, most: int) -> Counts:
    """An even sample, and the worst few, so that thinning hides no outlier."""
    if len(errors) <= most:
        return np.arange(len(errors))
    worst = np.argsort(-errors, kind="stable")[: most // 20]
    return np.union1d(worst, _evenly(len(errors), most - len(worst)))
