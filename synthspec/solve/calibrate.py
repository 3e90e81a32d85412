"""Calibration: choose rows from a larger pool, so that their counts come near targets. No row is edited.

Each pool row gets a chance of being chosen: the chances nearest uniform, in KL divergence, whose expected counts meet
the targets as far as their variances ask. Rows are drawn by those chances, and chosen rows then give way to similar
ones while the squared error falls. A pool row is chosen at most once, so rows repeat no more than the pool's do.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from synthspec.core.itemsets import Counts, Floats, Itemsets, Mask, starts_of
from synthspec.core.jit import Wide, helper, in_threads, kernel
from synthspec.core.messages import Progress
from synthspec.problem.containment import contained
from synthspec.solve.budget import Budget

MAX_DUAL_STEPS = 30
# The dual is solved once its slopes are this small beside the noise of a draw.
TOLERANCE = 0.01
# The commonest targets overlap the most. Their covariance, in a sample of the pool, preconditions the dual.
MAX_WHITENED, MIN_WHITENED_SHARE, COVARIANCE_ROWS = 800, 0.01, 3_000
# Work is counted in entries of the matrix that are read.
SWAP_WORK, SWAP_ROUNDS = 2.5e7, (2, 12)
CANDIDATES = 4
BLOCK_ENTRIES, MAX_BLOCKS = 1_000_000, 8
# A step of the dual moves the log odds by at most this, as a root mean square.
MAX_STEP = 0.3
# A row's sorting key has a bit for each of this many items, and the rest at random.
SORTED_ITEMS = 50


@dataclass(frozen=True, eq=False)
class Targets:
    """Counts wanted of the chosen rows. An error of `e` costs `e² / variance`, so a variance must be positive."""

    counted: Itemsets
    """For each pool row, the numbers of the targets that it counts towards, in any order."""
    counts: Floats
    variances: Floats
    contributions: Floats | float = 1.0
    """What each pool row adds to each of its counts: less than 1 where the targets were measured on clipped rows."""

    @staticmethod
    def of_supports(
        pool: Itemsets, itemsets: Itemsets, counts: Floats, variances: Floats, contributions: Floats | float = 1.0
    ) -> "Targets":
        return Targets(contained(pool, itemsets), counts, variances, contributions)

    @staticmethod
    def of_lengths(pool: Itemsets, counts: Floats, variances: Floats, contributions: Floats | float = 1.0) -> "Targets":
        """`counts[k]` rows of length k; the last count is of all the longer rows too."""
        lengths = Itemsets(np.arange(len(pool) + 1), np.minimum(pool.lengths, len(counts) - 1).astype(np.int32))
        return Targets(lengths, counts, variances, contributions)


class _TargetMatrix(NamedTuple):
    """All targets, numbered through. Line `part * pool + row` lists those of one `Targets` that a pool row has."""

    pool: int
    starts: Counts
    targets: NDArray[np.uint32]
    contributions: Floats
    """By line."""
    counts: Floats
    precisions: Floats

    @staticmethod
    def of(parts: Sequence[Targets]) -> "_TargetMatrix":
        pool, firsts = len(parts[0].counted), starts_of([len(part.counts) for part in parts]).tolist()
        numbers = np.concatenate([part.counted.items for part in parts])
        for own, first in zip(np.split(numbers, np.cumsum([len(p.counted.items) for p in parts])), firsts, strict=True):
            own += first
        return _TargetMatrix(
            pool,
            starts_of(np.concatenate([part.counted.lengths for part in parts])),
            numbers.view(np.uint32),
            np.concatenate([np.broadcast_to(part.contributions, pool) for part in parts], dtype=float),
            np.concatenate([part.counts for part in parts], dtype=float),
            1 / np.concatenate([part.variances for part in parts], dtype=float),
        )

    def by_target(self, row_weights: NDArray) -> Floats:
        firsts, ends = self._blocks()
        sums = np.zeros((len(firsts), len(self.counts)))
        in_threads(partial(_add_by_target, self, row_weights.astype(float)), firsts, ends, list(sums))
        return sums.sum(axis=0)

    def by_row(self, target_weights: Floats) -> Floats:
        sums = np.zeros(self.pool)
        in_threads(partial(_add_by_row, self, target_weights, sums), *self._blocks())
        return sums

    def dense(self, rows: Counts, targets: Counts) -> NDArray[np.float32]:
        """(row, target), for just these."""
        dense = np.zeros((len(rows), len(targets)), np.float32)
        _fill(self, rows, targets, np.zeros(len(self.counts)), dense)
        return dense

    def _blocks(self) -> tuple[list[int], list[int]]:
        """The first rows and the ends of the blocks that threads take."""
        blocks = min(len(self.targets) // BLOCK_ENTRIES + 1, MAX_BLOCKS)
        edges = np.linspace(0, self.pool, blocks + 1, dtype=int).tolist()
        return edges[:-1], edges[1:]


def calibrate(
    pool: Itemsets,
    rows: int,
    targets: Sequence[Targets],
    rng: np.random.Generator,
    log_weights: Floats | float = 0.0,
    deadline: float | None = None,
) -> Mask:
    """Which `rows` rows of the pool to take. `log_weights`, at most 0, are their log odds before any target counts.

    Past `deadline`, a reading of `time.monotonic`, the choice is refined no further.
    """
    if rows >= len(pool):
        return np.ones(len(pool), bool)
    matrix, log_weights = _TargetMatrix.of(targets), np.zeros(len(pool)) + log_weights
    # Systematic sampling along an order that keeps similar rows together adds little noise.
    order = _by_similarity(pool, rng)
    with threadpool_limits(1, "blas"):  # One thread gives the same sums on every run.
        chances = _chances(matrix, rows, log_weights, deadline, rng)[order]
    drawn = np.diff(np.floor(np.cumsum(chances) + rng.random()), prepend=0)
    chosen = np.zeros(len(pool), bool)
    chosen[order[np.argsort(-(drawn + chances), kind="stable")[:rows]]] = True
    return _swapped(pool, chosen, matrix, log_weights, deadline, rng)


def _steps(count: int, deadline: float | None) -> Iterator[None]:
    budget = Budget(count, deadline, progress=Progress("Selecting rows"))
    while not budget.spent:
        budget.show(f"{budget.left:.0f} steps to go")
        budget.spend(1)
        yield


def _chances(
    matrix: _TargetMatrix, rows: int, log_weights: Floats, deadline: float | None, rng: np.random.Generator
) -> Floats:
    """Conjugate gradients on the dual, in which a row's log odds is the sum of a multiplier for each of its targets.

    A variance is a ridge on its multiplier. Counts are centred, since the number of rows is fixed.
    """
    log_odds, variances = log_weights + np.log(rows / (matrix.pool - rows)), 1 / matrix.precisions
    precondition = _preconditioner(matrix, rows, rng)
    multipliers, direction, last_scaled = np.zeros((3, len(variances)))
    last_norm = np.inf
    for _ in _steps(MAX_DUAL_STEPS, deadline):
        chances = _with_total(log_odds, rows)
        slopes = matrix.counts - matrix.by_target(chances) - variances * multipliers
        scaled = precondition(slopes)
        if (norm := float(slopes @ scaled)) <= TOLERANCE * len(slopes):
            break
        direction = scaled + max((norm - float(slopes @ last_scaled)) / last_norm, 0.0) * direction
        last_scaled, last_norm = scaled, norm
        change, spread = matrix.by_row(direction), chances * (1 - chances) + 1e-12
        change -= spread @ change / spread.sum()
        step = slopes @ direction / (spread @ change**2 + variances @ direction**2)
        step /= max(abs(step) * np.sqrt(np.mean(change**2)) / MAX_STEP, 1)
        multipliers += step * direction
        log_odds += step * change
    return _with_total(log_odds, rows)


def _preconditioner(matrix: _TargetMatrix, rows: int, rng: np.random.Generator) -> Callable[[Floats], Floats]:
    """Division by the dual's curvature where all chances are equal: in full among the commonest targets."""
    means, spread = matrix.by_target(np.full(matrix.pool, 1 / matrix.pool)), rows * (1 - rows / matrix.pool)
    own = spread * means * np.abs(1 - means) + 1 / matrix.precisions
    common = np.argsort(-means, kind="stable")[: min(MAX_WHITENED, np.count_nonzero(means >= MIN_WHITENED_SHARE))]
    sample = matrix.dense(rng.permutation(matrix.pool)[:COVARIANCE_ROWS], common)
    sample = sample - sample.mean(axis=0)
    # What few rows do may be missing from the sample, so each target gets the curvature of two more rows.
    ridge = 1 / matrix.precisions[common] + 2 * spread / len(sample)
    inverse = np.linalg.inv((sample.T @ sample).astype(float) * (spread / len(sample)) + np.diag(ridge))

    def divided(slopes: Floats) -> Floats:
        scaled = slopes / own
        scaled[common] = inverse @ slopes[common]
        return scaled

    return divided


def _with_total(log_odds: Floats, rows: int) -> Floats:
    """The chances, once Newton's method has shifted all log odds alike, in place, to make them add up to `rows`."""
    for _ in range(50):
        chances = 0.5 + 0.5 * np.tanh(log_odds / 2)
        if abs(missing := rows - chances.sum()) < 0.5:
            break
        log_odds += np.clip(missing / (chances @ (1 - chances) + 1e-9), -1, 1)
    return chances


def _swapped(
    pool: Itemsets,
    chosen: Mask,
    matrix: _TargetMatrix,
    log_weights: Floats,
    deadline: float | None,
    rng: np.random.Generator,
) -> Mask:
    errors = matrix.by_target(chosen) - matrix.counts
    # Only rows that rejection sampling would refuse pay for their weight, or swaps would collect copies of the best.
    log_weights = np.where(log_weights + rng.exponential(size=len(pool)) < 0, log_weights, 0)
    rounds = np.clip(SWAP_WORK / (len(matrix.targets) + 20 * len(matrix.starts)), *SWAP_ROUNDS)
    for _ in _steps(int(rounds), deadline):
        order = _by_similarity(pool, rng)
        is_chosen = chosen[order]
        taken, spare, spare_before = (
            order[is_chosen],
            order[~is_chosen],
            np.cumsum(~is_chosen, dtype=np.int64)[is_chosen],
        )
        _swap(matrix, errors, taken, spare, spare_before, log_weights)
        chosen[taken], chosen[spare] = True, False
    return chosen


def _by_similarity(pool: Itemsets, rng: np.random.Generator) -> Counts:
    """The rows in dictionary order, by a random order of the items in which the common ones tend to come first."""
    counts = pool.item_counts(1)
    first = np.argsort(-counts * (len(pool) - counts) * rng.random(len(counts)))[:SORTED_ITEMS]
    places = np.zeros(len(counts), np.uint64)
    places[first] = np.uint64(1) << np.arange(63, 63 - len(first), -1, dtype=np.uint64)
    return np.argsort(pool.sum_over_items(places) + rng.integers(0, 2 ** (64 - SORTED_ITEMS), len(pool), np.uint64))


@helper
def _add_row(matrix: _TargetMatrix, row: Wide, weight: float, sums: Floats) -> None:
    for line in range(row, len(matrix.contributions), matrix.pool):
        added = weight * matrix.contributions[line]
        for entry in range(matrix.starts[line], matrix.starts[line + 1]):
            sums[matrix.targets[np.uint64(entry)]] += added


@kernel
def _add_by_target(matrix: _TargetMatrix, row_weights: Floats, first: int, end: int, sums: Floats) -> None:
    for row in range(first, end):
        _add_row(matrix, row, row_weights[row], sums)


@kernel
def _add_by_row(matrix: _TargetMatrix, target_weights: Floats, sums: Floats, first: int, end: int) -> None:
    for row in range(first, end):
        for line in range(row, len(matrix.contributions), matrix.pool):
            total = 0.0
            for entry in range(matrix.starts[line], matrix.starts[line + 1]):
                total += target_weights[matrix.targets[np.uint64(entry)]]
            sums[row] += total * matrix.contributions[line]


@kernel
def _fill(matrix: _TargetMatrix, rows: Counts, targets: Counts, sums: Floats, dense: NDArray[np.float32]) -> None:
    for place in range(len(rows)):
        _add_row(matrix, rows[place], 1.0, sums)
        for number in range(len(targets)):
            dense[place, number], sums[targets[number]] = sums[targets[number]], 0.0


@helper
def _cost_to_add(matrix: _TargetMatrix, row: Wide, errors: Floats) -> float:
    """Half of what the row would add to the squared error."""
    cost = 0.0
    for line in range(row, len(matrix.contributions), matrix.pool):
        added, total = matrix.contributions[line], 0.0
        for entry in range(matrix.starts[line], matrix.starts[line + 1]):
            target = matrix.targets[np.uint64(entry)]
            total += (errors[target] + added / 2) * matrix.precisions[target]
        cost += added * total
    return cost


@kernel
def _swap(
    matrix: _TargetMatrix, errors: Floats, taken: Counts, spare: Counts, spare_before: Counts, log_weights: Floats
) -> None:
    """Each taken row changes places with the best of the spare rows next to it in the order, if that one is better."""
    for place in range(len(taken)):
        row, first = taken[place], max(spare_before[place] - CANDIDATES // 2, 0)
        _add_row(matrix, row, -1.0, errors)
        best, lowest = -1, _cost_to_add(matrix, row, errors) - log_weights[row] - 1e-9
        for other in range(first, min(first + CANDIDATES, len(spare))):
            cost = _cost_to_add(matrix, spare[other], errors) - log_weights[spare[other]]
            if cost < lowest:
                best, lowest = other, cost
        if best >= 0:
            taken[place], spare[best] = spare[best], row
        _add_row(matrix, taken[place], 1.0, errors)
