"""What to expect of itemsets in random data, after Singer, Haglin and Manning.

Their dataset has k rows and L items, and a fair coin decides each cell: that is `Coins`, at any density.
`Independent` gives each item its own frequency, as real baskets need. Expected numbers of itemsets overflow a float
at a few thousand items, so functions named `log_...` return natural logarithms. As in the paper, the empty itemset
counts, and arrays by size start at size 0.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, bdtrc, gammaln, logsumexp, xlog1py

from synthspec.core.itemsets import Floats, Items, Transactions

Kind = Literal["all", "minimal", "maximal"]
"""Which δ-occurrent itemsets: all, those whose subsets are in more rows, or those whose supersets are in fewer."""

_BINS = 4096
_LARGEST_MINIMAL = 16


class Moments(NamedTuple):
    mean: float
    deviation: float


def count_datasets(rows: int, items: int, delta: int, size: int) -> tuple[int, int, int]:
    """Lemma 1, exactly: the 0/1 matrices in which a given itemset is δ-occurrent, minimally so and maximally so."""
    if not (0 <= delta <= rows and 0 <= size <= items):
        raise ValueError("delta must be from 0 to rows, and size from 0 to items")
    free = items - size
    avoiding = [(2**items - (spared + 1) * 2**free) ** (rows - delta) for spared in range(size + 1)]
    minimal = sum((-1) ** spared * math.comb(size, spared) * ways for spared, ways in enumerate(avoiding))
    chosen = math.comb(rows, delta)
    holding = chosen * 2 ** (free * delta)
    return holding * avoiding[0], holding * minimal, chosen * (2**delta - 1) ** free * avoiding[0]


@dataclass(frozen=True)
class Coins:
    """A matrix whose cells are set independently, each with chance `density`."""

    rows: int
    items: int
    density: float = 0.5

    def __post_init__(self) -> None:
        if self.rows < 1 or self.items < 1 or not 0 < self.density < 1:
            raise ValueError("rows and items must be at least 1, and density between 0 and 1")

    def log_probabilities(self, delta: int, kind: Kind = "all") -> Floats:
        """Lemma 1 as chances: by size, that a given itemset is δ-occurrent and of this kind."""
        self._check(delta, kind)
        sizes = np.arange(self.items + 1)
        occurrent = _log_binomial(self.rows, delta, sizes * math.log(self.density))
        if kind == "maximal":
            return occurrent + xlog1py(self.items - sizes, -(self.density**delta))
        if kind == "minimal":
            return occurrent + np.append(0, _log_minimal(self.rows - delta, self.items, self.density))
        return occurrent

    def log_expected_by_size(self, delta: int, kind: Kind = "all") -> Floats:
        return _log_choose(self.items, np.arange(self.items + 1)) + self.log_probabilities(delta, kind)

    def log_expected(self, delta: int, kind: Kind = "all") -> float:
        """Theorem 1's E[X]: the expected number of δ-occurrent itemsets."""
        return float(logsumexp(self.log_expected_by_size(delta, kind)))

    def log_expected_bound(self, delta: int, kind: Kind = "all") -> float:
        """Theorem 1's upper bound on E[X], which is nearly reached when δ is small and the items are many."""
        self._check(delta, kind)
        growth = 0 if kind == "maximal" else self.items * math.log1p(self.density**delta)
        return float(_log_choose(self.rows, delta)) + growth

    def log_ratio_bound(self, delta: int) -> float:
        """Part 3 of Theorems 1 and 2: maximal itemsets are rarer than all, and larger, by at most this factor."""
        self._check(delta, "all")
        return self.items * self.density**delta / (1 - self.density**delta)

    def size_distribution(self, delta: int, kind: Kind = "all") -> Floats:
        """Theorem 2's Y: by size, the share of all the δ-occurrent itemsets of all datasets."""
        expected = self.log_expected_by_size(delta, kind)
        shares = np.exp(expected - expected.max())
        return shares / shares.sum()

    def size(self, delta: int, kind: Kind = "all") -> Moments:
        shares, sizes = self.size_distribution(delta, kind), np.arange(self.items + 1)
        mean = float(shares @ sizes)
        return Moments(mean, math.sqrt(shares @ (sizes - mean) ** 2))

    def approximate_size(self, delta: int, kind: Literal["all", "maximal"] = "all") -> Moments:
        """Theorem 2's binomial approximation to `size`, for small δ."""
        self._check(delta, kind)
        if kind not in ("all", "maximal"):
            raise ValueError("Theorem 2 approximates the sizes of all itemsets and of the maximal ones only")
        chance = self.density**delta
        return _binomial_moments(self.items, chance if kind == "maximal" else chance / (1 + chance))

    def support(self, size: int) -> Moments:
        """Theorem 3: an itemset's support is binomial."""
        return _binomial_moments(self.rows, self.density**size)

    def support_distribution(self, size: int) -> Floats:
        """The chance of each support, from 0 to `rows`."""
        return np.exp(_log_binomial(self.rows, np.arange(self.rows + 1), size * math.log(self.density)))

    def frequent_probability(self, size: int, delta: int) -> float:
        """The chance that a given itemset is in `delta` rows or more."""
        return float(_between(self.rows, delta, self.rows, self.density**size))

    def _check(self, delta: int, kind: str) -> None:
        if not 1 <= delta <= self.rows or kind not in ("all", "minimal", "maximal"):
            raise ValueError("delta must be from 1 to rows, and kind one of all, minimal and maximal")


@dataclass(frozen=True, eq=False)
class Independent:
    """Rows in which each item appears independently, with its own frequency.

    Items with the same `column`, from 0, are the values of one table column, and exclude each other.
    """

    rows: int
    frequencies: Floats
    column: Items = field(default_factory=lambda: np.zeros(0, np.int32))

    def __post_init__(self) -> None:
        frequencies = np.asarray(self.frequencies, float)
        if self.rows < 1 or not ((frequencies >= 0) & (frequencies <= 1)).all():
            raise ValueError("rows must be at least 1, and frequencies from 0 to 1")
        object.__setattr__(self, "frequencies", frequencies)
        column = np.asarray(self.column) if len(self.column) else np.full(len(frequencies), -1)
        object.__setattr__(self, "column", column)

    @staticmethod
    def like(data: Transactions) -> "Independent":
        return Independent(len(data), data.item_counts(len(data.catalog)) / max(len(data), 1), data.catalog.column)

    def support(self, itemset: Sequence[int]) -> Moments:
        return _binomial_moments(self.rows, self._chance(itemset))

    def probability(self, itemset: Sequence[int], delta: int, kind: Kind = "all") -> float:
        """Lemma 1: the chance that this itemset is δ-occurrent and of this kind."""
        chance = self._chance(itemset)
        if not 1 <= delta <= self.rows or not chance:
            return 0.0
        occurrent = math.exp(_log_binomial(self.rows, delta, math.log(chance)))
        if kind == "all" or not occurrent:
            return occurrent
        if kind == "minimal":
            return occurrent * _minimal(self.rows - delta, self.frequencies[list(itemset)].tolist())
        taken = self.column[list(itemset)]
        others = ~np.isin(np.arange(len(self.column)), itemset) & ~np.isin(self.column, taken[taken >= 0])
        in_all, column = self.frequencies[others] ** delta, self.column[others]
        by_column = np.bincount(column[column >= 0], in_all[column >= 0])
        return occurrent * float(np.prod(1 - in_all[column < 0]) * np.prod(np.maximum(1 - by_column, 0)))

    def expected_by_size(self, max_size: int, low: int, high: int | None = None) -> Floats:
        """The expected number of itemsets of each size that are in `low` to `high` rows.

        Itemsets of nearly equal chance are pooled, so the time does not depend on how many there are.
        """
        log_most = float(_log_choose(len(self.frequencies), min(max_size, len(self.frequencies) // 2)))
        if low < 1 or log_most > 690:
            raise ValueError("low must be at least 1, and max_size small enough for a float to count the itemsets")
        # An itemset's cost is minus the log of its chance. Past this cost, all of them together add under 1e-12.
        reach = math.log(self.rows) + (log_most + 28 - math.lgamma(low + 1)) / low
        step = max(reach, 1e-9) / _BINS
        # By size and pooled cost: the number of itemsets, and their total cost.
        table = np.zeros((2, max_size + 1, _BINS))
        table[0, 0, 0] = 1
        for choices in self._choices(step, max_size):
            before = table.copy()
            for size, ways, cost, shift in choices:
                part = ways * before[:, :-size, : max(_BINS - shift, 0)]
                part[1] += cost * part[0]
                table[:, size:, shift:] += part
        counts, costs = table
        pooled = counts > 0
        counts[pooled] *= _between(self.rows, low, high, np.exp(-costs[pooled] / counts[pooled]))
        return counts.sum(axis=1)

    def _chance(self, itemset: Sequence[int]) -> float:
        columns = [column for column in self.column[list(itemset)].tolist() if column >= 0]
        return float(self.frequencies[list(itemset)].prod()) if len(set(columns)) == len(columns) else 0.0

    def _choices(self, step: float, max_size: int) -> Iterator[list[tuple[int, float, float, int]]]:
        """For each group of items, what an itemset can take: how many, in how many ways, their cost and its bins."""
        usable = self.frequencies > math.exp(-step * _BINS)
        for column in np.unique(self.column[usable]).tolist():
            costs = -np.log(self.frequencies[usable & (self.column == column)])
            bins, pool, counts = np.unique(np.rint(costs / step).astype(int), return_inverse=True, return_counts=True)
            pools = list(zip(counts.tolist(), np.bincount(pool, costs) / counts, bins.tolist(), strict=True))
            if column >= 0:
                yield [(1, count, cost, shift) for count, cost, shift in pools]
                continue
            for count, cost, shift in pools:
                sizes = range(1, min(count, max_size) + 1)
                yield [(size, float(math.comb(count, size)), size * cost, size * shift) for size in sizes]


def _log_choose(total: ArrayLike, chosen: ArrayLike) -> Floats:
    return gammaln(np.add(total, 1)) - gammaln(np.add(chosen, 1)) - gammaln(np.subtract(total, chosen) + 1)


def _log_binomial(trials: int, hits: ArrayLike, log_chance: ArrayLike) -> Floats:
    """The chance comes as a logarithm because that of a long itemset is too small for a float."""
    misses = xlog1py(np.subtract(trials, hits), -np.exp(log_chance))
    return _log_choose(trials, hits) + np.multiply(hits, log_chance) + misses


def _binomial_moments(trials: int, chance: float) -> Moments:
    return Moments(trials * chance, math.sqrt(trials * chance * (1 - chance)))


def _between(trials: int, low: int, high: int | None, chance: ArrayLike) -> Floats:
    """The chance of `low` to `high` hits, from whichever tail does not cancel."""
    high = trials if high is None else min(high, trials)
    if low > high:
        return np.zeros_like(chance, float)
    upper = bdtrc(low - 1, trials, chance) - bdtrc(high, trials, chance)
    lower = bdtr(high, trials, chance) - (bdtr(low - 1, trials, chance) if low > 0 else 0)
    return np.where(np.multiply(trials, chance) < low, upper, lower)


def _log_minimal(others: int, items: int, density: float) -> Floats:
    """For sizes from 1, the chance that each of an itemset's items is the only one missing from one of `others` rows.

    Lemma 1 gives it as an alternating sum, whose terms cancel to nothing unless the chance is near 1.
    """
    sizes = np.arange(1, min(items, others) + 1)
    log_only = (sizes - 1) * math.log(density) + math.log1p(-density) - np.log(-np.expm1(sizes * math.log(density)))
    only = np.minimum(np.exp(log_only), 1)
    likely = np.log(sizes) + xlog1py(others, -only) < math.log(0.5)
    found = np.full(items, -np.inf)
    spared = np.arange(25)[:, None]
    terms = _log_choose(sizes[likely], spared) + xlog1py(others, -np.minimum(spared * only[likely], 1))
    found[sizes[likely] - 1] = np.log(((-1.0) ** spared * np.exp(terms)).sum(axis=0))
    if not likely.all():
        found[sizes[~likely] - 1] = _log_covered(others, sizes[~likely], log_only[~likely])
    return found


def _log_covered(others: int, sizes: Items, log_only: Floats) -> Floats:
    """The same chance as a sum of positive terms: so many rows lack just one item, and between them they lack each."""
    expected_rows = sizes * others * np.exp(log_only)
    most = min(others, int((sizes + expected_rows + 10 * np.sqrt(expected_rows)).max()) + 40)
    cells = np.arange(1, sizes[-1] + 1)
    # By number of cells from 0: the chance that so many throws hit every cell.
    covered = np.append(0, np.full(len(cells), -np.inf))
    found = np.full(len(sizes), -np.inf)
    log_any, log_elsewhere = np.log(sizes) + log_only, np.append(0, np.log1p(-1 / cells[1:]))
    for throws in range(1, most + 1):
        reached = min(throws, len(cells))
        last_is_new = covered[:reached] + (throws - 1) * log_elsewhere[:reached]
        covered[1 : reached + 1] = np.logaddexp(covered[1 : reached + 1], last_is_new)
        covered[0] = -np.inf
        live = slice(np.searchsorted(sizes, throws, side="right"))
        found[live] = np.logaddexp(found[live], _log_binomial(others, throws, log_any[live]) + covered[sizes[live]])
    return found


def _minimal(others: int, frequencies: list[float]) -> float:
    """`_log_minimal` for unequal frequencies: the alternating sum itself, with enough digits to outlast cancelling."""
    if len(frequencies) > _LARGEST_MINIMAL:
        raise ValueError(f"the chance of being minimal is computed for up to {_LARGEST_MINIMAL} items")
    if others < len(frequencies) or 1 in frequencies:
        return 0.0
    with localcontext(prec=360):
        chance = math.prod(map(Decimal, frequencies))
        terms = [(1, Decimal(1))]
        for frequency in map(Decimal, frequencies):
            only = chance * (1 - frequency) / frequency / (1 - chance)
            terms += [(-sign, rest - only) for sign, rest in terms]
        return max(float(sum(sign * rest**others for sign, rest in terms)), 0.0) if frequencies else 1.0
