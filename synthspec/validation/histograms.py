"""The bar charts of the report: items, lengths, duplicates and a table's columns."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np

from synthspec.core.itemsets import Counts, Itemsets
from synthspec.mining.index import by_rank
from synthspec.source.codecs.table.columns import Schema
from synthspec.validation.baseline import Baseline
from synthspec.validation.discretion import Discretion
from synthspec.validation.report import Comparison, Plots
from synthspec.validation.tally import Tally, padded

MAX_BARS = 40
MAX_COLUMNS = 60
MAX_VALUES = 20
COPIES = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000, 10_000)


@dataclass(frozen=True, eq=False)
class Histograms:
    source: Baseline | None
    output: Tally
    holdout: Tally | None
    discretion: Discretion

    def plots(self, table: Schema | None) -> Plots:
        columns = self.columns(table) if table else ()
        return Plots(
            item_frequencies=self.items(), lengths=self.lengths(), duplicates=self.duplicates(), columns=columns
        )

    def items(self) -> Comparison | None:
        chosen = by_rank(self._nameable(), self.source.items if self.source else self.output.items)[:MAX_BARS]
        reading = "The share of rows that hold each of the commonest items."
        names = [self.discretion.rules.catalog.names[item] for item in chosen]
        return self._item_bars("Item frequencies", reading, chosen, names, "item_discrepancy") if names else None

    def columns(self, table: Schema) -> tuple[Comparison, ...]:
        values = defaultdict(list)
        for item in self._nameable().tolist():
            name = self.discretion.rules.catalog.names[item]
            values[table.prefix(name).removesuffix("=")].append((item, table.value(name)))
        return tuple(islice(self._column_views(values), MAX_COLUMNS))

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
        labels = _ranges(edges, open_below=self.discretion.too_few(of_rows <= edges[0]))
        if edges[-1] == lengths.max():
            labels[-1] = f"{edges[-1]}"
        reading = "The share of rows with each number of items."
        # The mean length, less the items that are shown, would give away one that is not.
        shown = replace(self, source=None, holdout=None) if len(self.discretion.overridden) else self
        return shown._comparison("Row lengths", reading, labels, source, counts, "length_distance")

    def duplicates(self) -> Comparison:
        of_rows = self.source.duplicates[self.source.kind] if self.source else np.zeros(0, np.int64)
        edges = np.array([edge for edge in COPIES if edge <= max(of_rows.max(initial=0), *self.output.repeats)])
        edges, source, counts = self._binned(edges, of_rows, lambda tally: _by_copies(tally.repeats))
        reading = "The share of rows by how often their transaction occurs, which rises with the size of a dataset."
        return self._comparison("Duplicates", reading, _ranges(edges), source, counts, "distinct_share")

    def _nameable(self) -> Counts:
        counts = self.source.items if self.source else self.output.items[: len(self.discretion.rules.catalog)]
        singles = Itemsets(np.arange(len(counts) + 1), np.arange(len(counts), dtype=np.int32))
        return np.flatnonzero(self.discretion.may_name(singles, counts))

    def _column_views(self, values: dict[str, list[tuple[int, str]]]) -> Iterator[Comparison]:
        counts = self.source.items if self.source else self.output.items
        reading = "The share of rows with each value."
        for column, entries in values.items():
            if len(entries) > MAX_VALUES:
                entries = sorted(entries, key=lambda entry: -counts[entry[0]])[:MAX_VALUES]
            items, labels = zip(*entries, strict=True)
            yield self._item_bars(column, reading, np.array(items), labels, None)

    def _item_bars(
        self, title: str, reading: str, items: np.ndarray, labels: Sequence[str], figure: str | None
    ) -> Comparison:
        source = self.source.items[items] if self.source else items[:0]
        size = len(self.discretion.rules.catalog)
        return self._comparison(title, reading, labels, source, lambda tally: padded(tally.items, size)[items], figure)

    def _binned(
        self, edges: Counts, of_rows: Counts, weighted: Callable[[Tally], tuple[Counts, Counts]]
    ) -> tuple[Counts, Counts, Callable[[Tally], Counts]]:
        """Edges that are safe to show, the source's rows between them, and how to count a tally's."""
        safe = edges[self.discretion.bars(_bars_of(edges, of_rows), len(edges))] if self.source else edges
        return (
            safe,
            np.bincount(_bars_of(safe, of_rows), minlength=len(safe)),
            lambda tally: _between(safe, *weighted(tally)),
        )

    def _comparison(
        self,
        title: str,
        reading: str,
        labels: Sequence[str],
        source: Counts,
        counts: Callable[[Tally], Counts],
        figure: str | None,
    ) -> Comparison:
        real = self.discretion.shares(source, len(self.source.rows)) if self.source else ()
        unseen = self.discretion.shares(counts(self.holdout), self.holdout.rows) if self.holdout else None
        synthetic = tuple((counts(self.output) / self.output.rows).tolist())
        reading += " Bars of equal size mean that the source's shares are kept." if self.source else ""
        return Comparison(title, reading, "share", tuple(labels), real, synthetic, unseen, figure)


def _by_length(tally: Tally) -> tuple[Counts, Counts]:
    return np.arange(len(tally.lengths)), tally.lengths


def _by_copies(repeats: Counter[int]) -> tuple[Counts, Counts]:
    copies = np.array(list(repeats))
    return copies, copies * np.array(list(repeats.values()))


def _bars_of(edges: Counts, values: Counts) -> Counts:
    """The first and the last bar take in all that lies beyond them."""
    return np.maximum(np.searchsorted(edges, values, "right") - 1, 0)


def _between(edges: Counts, values: Counts, rows: Counts) -> Counts:
    return np.bincount(_bars_of(edges, values), rows, len(edges)).astype(np.int64)


def _ranges(edges: Counts, open_below: bool = False) -> list[str]:
    labels = [f"{low}" if high == low + 1 else f"{low}–{high - 1}" for low, high in pairwise(edges)]
    if open_below:
        return [f"≤{edges[1] - 1}", *labels[1:], f"{edges[-1]}+"] if labels else ["any"]
    return [*labels, f"{edges[-1]}+"]
