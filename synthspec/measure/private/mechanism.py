"""Making a release: what is measured, in which order, and with what part of the budget.

The records reach the release only as a `Query` that is handed to the `Accountant`. Every choice is made from the
spec and from earlier noisy answers.
"""

import math
from itertools import combinations
from typing import Any

import numpy as np

from synthspec.core.errors import SpecError
from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.measure.private import bins, queries
from synthspec.measure.private.accountant import Accountant, RecordBudget
from synthspec.measure.private.fit import Fit, denoised
from synthspec.measure.private.lengths import crowded_lengths, length_shares
from synthspec.measure.private.marginals import values_by_column
from synthspec.measure.private.queries import UNIT, Query, Weighted
from synthspec.models.pairwise import Cells
from synthspec.source.arrays import clean
from synthspec.source.codecs.table.columns import MISSING
from synthspec.source.codecs.table.ordered import Ordered
from synthspec.source.private import DeclaredColumn, PrivateRecords
from synthspec.spec.release import Measurement, Release
from synthspec.spec.schema import Spec

PEOPLE, ROWS, FINDING = "rows per person", "number of rows", "finding the items"
COLUMNS, CHOOSING, MARGINALS = "single columns", "choosing pairs of columns", "pairs of columns"
LENGTHS, ITEMS, PAIRS, COMMON_PAIRS = "lengths", "items", "pairs of items", "common items and pairs again"
SHARES = {PEOPLE: 3, ROWS: 1, FINDING: 18, COLUMNS: 18, CHOOSING: 8, MARGINALS: 73}
SHARES |= {LENGTHS: 5, ITEMS: 30, PAIRS: 24, COMMON_PAIRS: 40}
"""Of the budget, among the parts that a source needs."""

FINDING_ROUNDS = (0.25, 0.75)
LENGTH_RANGES = (0, 1, 2, 3, 4, 5, 6, 7, 9, 11, 14, 18, 23, 30, 40, 55, 80, 120, 200)
UNCLIPPED_PEOPLE = 0.8
MARGINAL_ROUNDS, MAX_MARGINAL_CELLS, MAX_COLUMNS = 40, 10_000, 100
# At these signals a typical row is just clipped, and the clip grows as these powers of the signal.
ITEM_CLIPPING, PAIR_CLIPPING = (3_200, 0.37), (4_000, 0.3)
# At this signal, as many marginals are measured as there are columns.
MARGINAL_SIGNAL = 300
# An error in a count within this many standard deviations of its noise is not worth measuring.
ALLOWED_ERROR = 0.5
MAX_PAIRED_ITEMS, MAX_COMMON_PAIRS = 160, 400
# A column has missing values if their noisy count is this many standard deviations above 0.
MISSING_SCORE = 3.5
TO_FIND_MORE = (
    "List the items that are public knowledge under `catalog`, or raise privacy.epsilon. Any column that is declared "
    "beside the items takes a part of their budget."
)


def make_release(spec: Spec, records: PrivateRecords, record_budget: RecordBudget | None = None) -> Release:
    return _Mechanism(spec, records, record_budget).release()


class _Mechanism:
    def __init__(self, spec: Spec, records: PrivateRecords, record_budget: RecordBudget | None) -> None:
        assert spec.privacy.epsilon
        self.spec, self.records, columns = spec, records, records.columns
        self.single = [one for one in columns if one.description.kind in ("text", "ordered")]
        self.listed = [one for one in columns if one.description.kind == "list"]
        if len(self.single) > MAX_COLUMNS:
            raise SpecError(f"privacy.epsilon takes a table of up to {MAX_COLUMNS} columns. Drop some of them.")
        finds = any(one.is_open for one in columns) if columns else spec.catalog is None
        needed = [ROWS] + [FINDING] * finds + [PEOPLE] * bool(spec.source.person and not spec.privacy.rows_per_person)
        needed += [COLUMNS] * bool(self.single) + [CHOOSING, MARGINALS] * (len(self.single) > 1)
        needed += [LENGTHS, ITEMS, PAIRS, COMMON_PAIRS] * bool(self.listed or not columns)
        self.accountant = Accountant(spec.privacy.epsilon, spec.privacy.delta, finds, record_budget)
        # A billionth is left over, for the rounding of the sum.
        total = sum(SHARES[part] for part in needed) * (1 + 1e-9)
        self.rho = {part: self.accountant.rho * SHARES[part] / total for part in needed}
        self.weighted = Weighted(records.people, self._rows_per_person())
        self.catalog: list[str] = []
        self.column: list[int] = []
        self.measurements: list[Measurement] = []

    def release(self) -> Release:
        size = len(self.records.people)
        counted, _ = self._noisy(ROWS, self.weighted.histogram(np.zeros(size, np.int64), 1))
        self.rows = max(round(counted[0]), 1)
        found = self._find_items() if FINDING in self.rho else []
        described, values = {}, []
        for column, share in zip(self.single, _column_shares(self.single, found), strict=True):
            described[column.name], items = self._measure_column(column, found, share)
            values.append(items)
        free = self._free_items(found)
        # Orders are of no use without their items, which are their first column of several values.
        if not self.catalog or (self.spec.source.layout == "orders" and not _values(self.listed[0], found)):
            raise SpecError(f"no item is held by enough people to be found at this privacy.epsilon. {TO_FIND_MORE}")
        row_index = np.concatenate([free.row_index, *(np.flatnonzero(items >= 0) for items in values)])
        cells = np.concatenate([free.items, *(items[items >= 0] for items in values)])
        table = tuple(described.get(one.name, one.description) for one in self.records.columns)
        rows, fit = Itemsets.from_cells(row_index, cells, size), Fit(np.array(self.column, np.int32), table, self.rows)
        if -1 in self.column:
            self._measure_items(free)
        if MARGINALS in self.rho:
            self._measure_marginals(values, fit)
        if -1 in self.column:
            self._measure_pairs(rows, fit)
        return Release(
            epsilon=self.spec.privacy.epsilon or 0,
            delta=self.spec.privacy.delta,
            rho=self.accountant.spent,
            threshold_delta=self.accountant.spent_delta,
            person=self.spec.source.person or None,
            rows_per_person=self.weighted.rows_per_person,
            rows=self.rows,
            catalog=tuple(self.catalog),
            table=table,
            measurements=tuple(self.measurements),
        )

    def _noisy(self, part: str, query: Query, share: float = 1) -> tuple[Floats, float]:
        """Noisy counts in rows, and their standard deviation, for a share of the part's budget."""
        counts, scale = self.accountant.noisy(part, self.rho[part] * share, *query)
        return counts / UNIT, scale / UNIT

    def _keep(self, of: Any, keys: Any, counts: Floats, noise: float, **further: Any) -> None:
        whole = np.rint(counts).astype(np.int64).tolist()
        self.measurements.append(Measurement(of=of, keys=tuple(map(int, keys)), counts=whole, noise=noise, **further))

    def _signal(self, rho: float) -> float:
        """The rows, in units of the noise that this budget buys."""
        return self.rows * math.sqrt(rho) / self.weighted.rows_per_person

    def _rows_per_person(self) -> int:
        if PEOPLE not in self.rho:
            return self.spec.privacy.rows_per_person or 1
        people, noise = self._noisy(PEOPLE, queries.people_by_rows(self.records.people))
        running = np.cumsum(people * (people > 2 * noise))
        return queries.ROWS_PER_PERSON[int(np.argmax(running >= UNCLIPPED_PEOPLE * running[-1]))]

    def _find_items(self) -> list[str]:
        """In each round, people's votes go to the items that are not found yet (Swanberg et al. 2023)."""
        rows, names = self.records.named.rows, self.records.named.names
        prefixes = tuple(f"{one.name}=" for one in self.records.columns if one.is_open) or ""
        waiting, found = np.array([name.startswith(prefixes) for name in names], bool), []
        for share in FINDING_ROUNDS:
            votes = queries.votes(rows.keep_items(waiting), self.records.people, len(names))
            rho, delta = self.rho[FINDING] * share, self.accountant.delta / len(FINDING_ROUNDS)
            common = self.accountant.common(FINDING, rho, delta, *votes, queries.SHAPES)
            waiting[common] = False
            found += [names[item] for item in common]
        return sorted(found)

    def _add(self, names: list[str], column: int) -> Counts:
        self.catalog += names
        self.column += [column] * len(names)
        return np.arange(len(self.catalog) - len(names), len(self.catalog))

    def _holding(self, names: list[str]) -> Itemsets:
        """Each record, as the places in `names` of those that it holds."""
        places, rows = {name: place for place, name in enumerate(names)}, self.records.named.rows
        items = np.array([places.get(name, -1) for name in self.records.named.names], np.int64)[rows.items]
        return Itemsets.from_cells(rows.row_index[items >= 0], items[items >= 0], len(rows))

    def _measure_column(self, column: DeclaredColumn, found: list[str], share: float) -> tuple[Any, Counts]:
        """The column's description, and each record's item in it or -1. A value that is not listed is missing."""
        description, size = column.description, len(self.records.people)
        if description.kind == "ordered":
            edges = bins.grid(*column.ticks, self._signal(2 * self.rho[COLUMNS] * share), Ordered(description).is_time)
            ticks, present = self.records.ticks[column.name]
            cells = len(edges) - 1
            places = np.where(present, np.searchsorted(edges, ticks, "right") - 1, cells)
        else:
            names = _values(column, found)
            held, cells = self._holding(names), len(names)
            places = np.full(size, cells)
            places[held.row_index] = held.items
        counts, noise = self._noisy(COLUMNS, self.weighted.histogram(places, cells + 1), share)
        firsts = np.arange(cells)
        if description.kind == "ordered":
            empty = bins.in_empty_tails(counts[:-1], noise, self.rows - max(counts[-1], 0))
            likely = denoised(counts[:-1], noise) * ~empty
            made, firsts = bins.merged(edges, likely, column.options.bins)
            description = description.model_copy(update={"bins": made})
            names = [f"{column.name}={label}" for label in Ordered(description).labels]
        if counts[-1] > MISSING_SCORE * noise or not names:
            names, firsts, cells = [*names, f"{column.name}={MISSING}"], np.append(firsts, cells), cells + 1
        items, sums = self._add(names, self.single.index(column)), np.diff(firsts, append=cells)
        self._keep("items", items, np.add.reduceat(counts[:cells], firsts), noise, sums=sums.tolist())
        return description, np.append(np.repeat(items, sums), -1)[places]

    def _free_items(self, found: list[str]) -> Itemsets:
        """Each record's items in a basket, or in columns of several values."""
        if self.records.columns:
            names = [name for column in self.listed for name in _values(column, found)]
        else:
            names = found if self.spec.catalog is None else list(dict.fromkeys(map(clean, self.spec.catalog)))
        held, first = self._holding(names), len(self.catalog)
        self._add(names, -1)
        return Itemsets(held.starts, held.items + first)

    def _measure_items(self, free: Itemsets) -> None:
        items = np.flatnonzero(np.array(self.column) < 0)
        firsts = [first for first in LENGTH_RANGES if first <= len(items)]
        self._measure_lengths(free, firsts)
        if finer := crowded_lengths(self.measurements[-1], len(items)):
            self.rho[ITEMS] -= self.rho[LENGTHS]
            self._measure_lengths(free, sorted({*firsts, *finer}))
        shares = length_shares(self.measurements[-1], len(items))
        self._measure(ITEMS, free, Cells(items), math.sqrt(max(float(shares @ np.arange(len(shares))), 1)))

    def _measure_lengths(self, free: Itemsets, firsts: list[int]) -> None:
        places = np.searchsorted(firsts, free.lengths, "right") - 1
        self._keep("lengths", firsts, *self._noisy(LENGTHS, self.weighted.histogram(places, len(firsts))))

    def _measure(self, part: str, rows: Itemsets, cells: Cells, clip: float, share: float = 1) -> None:
        # Where there is little noise to save, clipping less leaves the model less to make up for.
        signal, power = ITEM_CLIPPING if cells.partners is None else PAIR_CLIPPING
        clip *= float(np.clip((self._signal(self.accountant.rho) / signal) ** power, 0.5, 4))
        clip = max(clip, 1)
        counts, noise = self._noisy(part, self.weighted.counts(rows, cells, clip), share)
        if cells.partners is None:
            self._keep("items", cells.items, counts, noise, clip=clip)
        else:
            self._keep("pairs", cells.items, counts, noise, clip=clip, partners=cells.partners.tolist())

    def _measure_pairs(self, rows: Itemsets, fit: Fit) -> None:
        """All pairs of the most common items, roughly; then again those that may be common, with less to clip."""
        fit.to(self.measurements, rough=12)
        column, expected = fit.column, fit.expected(Cells(np.arange(len(self.catalog))))
        noise = self.weighted.rows_per_person / math.sqrt(2 * self.rho[PAIRS])
        top = np.argsort(-expected, kind="stable")[:MAX_PAIRED_ITEMS]
        top = np.sort(top[expected[top] > 10 * noise])
        first, second = (top[side] for side in np.triu_indices(len(top), 1))
        free = np.minimum(column[first], column[second]) < 0
        common = Cells(first[:0], second[:0])
        if free.any():
            pairs = Cells(first[free], second[free])
            self._measure(PAIRS, rows, pairs, fit.clip_for(pairs))
            fit.to(self.measurements, rough=12)
            measured = self.measurements[-1]
            likely = np.maximum(fit.expected(pairs), np.array(measured.counts) - 2 * measured.noise)
            best = np.argsort(-likely, kind="stable")[:MAX_COMMON_PAIRS]
            best = np.sort(best[likely[best] > 4 * noise])
            common = Cells(first[free][best], second[free][best])
        else:
            self.rho[COMMON_PAIRS] += self.rho[PAIRS]
        if len(common.items):
            self._measure(COMMON_PAIRS, rows, common, fit.clip_for(common), 0.75)
        items = Cells(np.flatnonzero(column < 0))
        self._measure(COMMON_PAIRS, rows, items, fit.clip_for(items), 0.25 if len(common.items) else 1)

    def _measure_marginals(self, values: list[Counts], fit: Fit) -> None:
        """As AIM does (McKenna et al. 2022): in rounds, those that the model has most wrong, beyond the noise."""
        items = [np.flatnonzero(fit.column == column) for column in range(len(values))]
        pairs = [
            (a, b) for a, b in combinations(range(len(items)), 2) if len(items[a]) * len(items[b]) <= MAX_MARGINAL_CELLS
        ]
        if not pairs:
            return

        def places(values: list[Counts], a: int, b: int) -> Counts:
            return np.where((values[a] >= 0) & (values[b] >= 0), values[a] * len(items[b]) + values[b], -1)

        sizes = [len(items[a]) * len(items[b]) for a, b in pairs]
        # A value that is not listed stays negative.
        values = [held - own[0] for held, own in zip(values, items, strict=True)]
        tables = [self.weighted.histogram(places(values, *pair), size) for pair, size in zip(pairs, sizes, strict=True)]
        # More marginals are worth their noise as the budget and the rows grow.
        signal = self._signal(self.rho[MARGINALS])
        total = len(items) * np.clip((signal / MARGINAL_SIGNAL) ** 0.5, 0.5, 6)
        rounds = min(math.ceil(total), MARGINAL_ROUNDS)
        wanted = min(round(total / rounds) or 1, len(pairs))
        share = 1 / (wanted * rounds)
        noise = self.weighted.rows_per_person / math.sqrt(2 * self.rho[MARGINALS] * share)
        for _ in range(rounds):
            fit.to(self.measurements, rough=2)
            modelled, one_row = values_by_column(fit.model), self.rows / len(fit.model.chains)
            errors = []
            for pair, table in zip(pairs, tables, strict=True):
                expected = np.bincount(places(modelled, *pair), minlength=len(table.values)) * one_row
                # The model's rows are a sample, with noise of its own.
                allowed = ALLOWED_ERROR * np.sqrt(noise**2 + 2 * expected * one_row)
                errors.append(queries.error(table, expected, allowed))
            scores, bound = np.concatenate([error.values for error in errors]), errors[0].bound
            for best in self.accountant.best(CHOOSING, self.rho[CHOOSING] / rounds, scores, bound, wanted):
                a, b = pairs[best]
                keys, partners = np.repeat(items[a], len(items[b])), np.tile(items[b], len(items[a]))
                self._keep("pairs", keys, *self._noisy(MARGINALS, tables[best], share), partners=partners.tolist())


def _column_shares(columns: list[DeclaredColumn], found: list[str]) -> Floats:
    """A column with more counts gets more of the budget. The power of 2/3 makes their total error least."""
    sizes = [
        len(bins.grid(*one.ticks)) if one.description.kind == "ordered" else len(_values(one, found)) + 1
        for one in columns
    ]
    weights = np.minimum(sizes, bins.GRID_CELLS) ** (2 / 3)
    return weights / weights.sum()


def _values(column: DeclaredColumn, found: list[str]) -> list[str]:
    names = [name for name in found if name.startswith(f"{column.name}=")] if column.is_open else column.items
    return [name for name in dict.fromkeys(names) if name != f"{column.name}={MISSING}"]
