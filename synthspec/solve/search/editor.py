"""What the steps of a sweep share: the rows, the bounds that they must meet, and tries of growing effort."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from synthspec.core.bitsets import Bitsets, packed
from synthspec.core.hashes import locate
from synthspec.core.itemsets import Counts, Floats, Hashes, Itemsets, Mask, item_hashes
from synthspec.models.draws import rank_among_equals
from synthspec.problem.rules import Rules
from synthspec.solve.budget import Budget
from synthspec.solve.search.bitsets import IndexedRows, sizes
from synthspec.solve.search.constraints import Evaluation, SoftConstraints
from synthspec.solve.search.flips import Flips, within_duplicates
from synthspec.solve.search.tabu import Change, tabu_search, violation
from synthspec.solve.support_constraints import stacked

Surprise = Callable[[Itemsets], Floats]
"""For each row, minus the logarithm of its chance under the start's model."""

# A try that fails doubles the effort of the next: its patterns, its rows and its steps.
MAX_TRIES, MIN_PATTERNS = 30, 100
MIN_STEPS, STEPS_A_PATTERN = 2_000, 2
# Up to this effort, no flip brings together items that should stay apart, and the problem is not taken as tight.
MAX_EASY_EFFORT = 2
MIN_GAIN_A_FLIP = 0.2
MIN_COPIES_SPARED = 3
# Tolls keep the flips few and harmless. They are in shares of what a flip costs when there is no error.
FLIP_TOLL = 0.1


class Editor:
    def __init__(
        self,
        start: Evaluation,
        rules: Rules,
        soft: SoftConstraints,
        surprise: Surprise | None,
        budget: Budget,
        rng: np.random.Generator,
    ) -> None:
        self.rules, self.soft, self.surprise, self.budget, self.rng = rules, soft, surprise, budget, rng
        rows, size = start.rows, len(self.rules.catalog)
        self.itemsets, self.low, self.high, supports = _bounds(start, soft)
        self.naming = Itemsets.from_cells(self.itemsets.items, self.itemsets.row_index, size)
        self.known_met = (supports >= self.low) & (supports <= self.high)
        tracked = (self.naming.lengths > 0) | (self.soft.column >= 0)
        # Shuffled, since the first rows that are found with a pattern stand for it.
        self.shuffled = self.rng.permutation(len(rows))
        self.rows = IndexedRows.of(rows.take(self.shuffled), np.where(tracked, np.cumsum(tracked) - 1, -1))
        distinct, copies = np.unique(rows.hashes, return_counts=True)
        self.repeated = distinct[copies >= MIN_COPIES_SPARED]
        self.flips, self.item_hashes = Flips.of(rows, self.rules, self.soft), item_hashes(size)

    def result(self) -> Itemsets:
        """Each row in the place of the one that it began as."""
        return self.rows.take(np.argsort(self.shuffled))

    def at_home(self, item: int) -> Bitsets:
        """The rows of the item's community, if it keeps to one, and otherwise all rows."""
        communities = self.soft.communities
        if communities is None or not communities.is_loyal[item]:
            return self.rows.bits[-1]
        return packed(communities.of_row[self.shuffled] == communities.of_item[item])

    def supports(self, itemsets: Itemsets) -> Counts:
        self.budget.spend(len(itemsets.items) * self.rows.bits.shape[1] / 4)
        return sizes(self.rows.holding(itemsets))

    def fixed(self, items: Counts) -> Mask:
        """These items, and each column's last other value, which has the rows that they leave."""
        column, fixed = self.soft.column, np.zeros(len(self.soft.column), bool)
        fixed[items] = True
        left = self.flips.values[~fixed[self.flips.values]]
        fixed[left[np.bincount(column[left])[column[left]] == 1]] = True
        return fixed

    def until_met(
        self,
        low: Counts,
        high: Counts,
        count: Callable[[], Counts],
        change: Callable[[Mask, Counts, int], bool],
        max_failures: int,
    ) -> bool:
        """Call `change(watched, counts, effort)`, which says if it met the watched bounds, until all bounds are met."""
        watched, failures, lowest, fitted = np.zeros(len(low), bool), 0, np.inf, True
        for _ in range(MAX_TRIES):
            counts = count()
            left = violation(counts, low, high)
            failures += not fitted and left > lowest / 2
            lowest = min(lowest, left)
            if not left or failures == max_failures or self.budget.spent:
                break
            # A wide bound is left out until the count comes near it.
            watched |= (counts >= high - 1) | (low > 0) & (counts <= low + 1)
            fitted = change(watched, counts, 2**failures)
        return not left

    def replace(self, chosen: Counts, new: Itemsets) -> None:
        self.known_met[self.naming.take(self.rows.replace(chosen, new)).items] = False

    def allowed(self, chosen: Counts, new: Itemsets) -> Mask:
        hashes = self.rows.hashes
        return self.rules.allows(new) & within_duplicates(self.rules, hashes, hashes[chosen], new.hashes)

    def is_spared(self, hashes: Hashes) -> Mask:
        """One copy of each row that the start repeats. What a large output lacks must not tell of the source."""
        return (locate(self.repeated, hashes) >= 0) & (rank_among_equals(hashes) == 0)

    def search(self, patterns: Mask, room: Counts, tolls: NDArray, low: Counts, high: Counts, effort: int) -> Change:
        # A tight problem takes long to set up, and has few solutions: so more steps, and tolls that rule out fewer.
        tightness = max(effort // MAX_EASY_EFFORT, 1)
        steps = effort * tightness * max(MIN_STEPS, STEPS_A_PATTERN * len(patterns)) + 3 * largest_error(low, high)
        change = tabu_search(patterns, room, tolls / tightness, low, high, steps, tightness > 1, self.rng)
        self.budget.spend(change.work)
        if change.fits:
            return change
        # Where there is no solution, the least violation may lie very many flips away, and be hardly any less.
        moved = np.flatnonzero(change.net)
        before, after = violation(0, low, high), violation(change.net[moved] @ patterns[moved], low, high)
        is_worth_it = before - after > min(MIN_GAIN_A_FLIP * np.abs(change.net).sum(), before / 2)
        return change._replace(net=change.net * is_worth_it)


def _bounds(start: Evaluation, soft: SoftConstraints) -> tuple[Itemsets, Counts, Counts, Counts]:
    """The active constraints, with their supports. An infrequent value that gives way to another gets its rows back."""
    active, rows = start.constraints.take(start.active), start.rows
    items = np.flatnonzero((soft.column < 0) & (soft.any_column >= 0) & (soft.caps <= len(rows)))
    singles = Itemsets(np.arange(len(items) + 1), items.astype(np.int32))
    high = np.append(active.high, len(rows))[active.itemsets.find(singles)]
    itemsets, (low, high, supports) = stacked(
        [
            (active.itemsets, np.maximum(active.low, 0), active.high, start.supports[start.active]),
            (singles, np.minimum(soft.caps[items], high), high, rows.item_counts(len(soft.caps))[items]),
        ]
    )
    return itemsets, low.astype(int), high.astype(int), supports.astype(int)


def largest_error(low: Counts, high: Counts) -> int:
    return int(np.maximum(low, -high).max(initial=0))
