"""Improve rows by column generation over edits.

A column here puts a transaction in the place of a present row. It touches only the supports that the edit changes, so
the model stays small however many rows there are, and a small cost on each flipped item keeps the change small.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Hashes, Itemsets, Mask
from synthspec.models.draws import rank_among_equals
from synthspec.problem.rules import Rules
from synthspec.solve.budget import Budget
from synthspec.solve.lp.columns import Matrix, first_containing, holds
from synthspec.solve.lp.highs import Highs, Solution, branch_near, dive
from synthspec.solve.lp.model import TOLERANCE, Program, SharedBounds, ifm_model
from synthspec.solve.lp.pricing import price_heuristically
from synthspec.solve.support_constraints import Priority, SupportConstraints

_FLIP_COST = 1e-3
_MAX_FAILURES = 5
"""Steps in a row that may gain nothing."""
_ROUNDS_A_STEP = 12
_SEEDS_A_ROUND = 3000
_EDITS_A_ROUND = 400
"""Of each kind: simple and priced."""
_IDLE_EDITS = 3000
_ENTRIES = 20_000
"""The non-zeros that the priced edits of a round may bring, and that idle edits may keep."""
_NEAR = 3
"""A support within this many rows of a bound is near-binding."""
_WORK_ON_ROUNDING = 500_000


@dataclass(frozen=True, eq=False)
class Edits:
    parents: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    """The number of the present transaction that each edit changes."""
    results: Itemsets = field(default_factory=Itemsets.of)
    flips: Counts = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.parents)

    def __add__(self, other: "Edits") -> "Edits":
        """These edits, and then those of the others that are new."""
        results = Itemsets.concat([self.results, other.results])
        both = Edits(np.r_[self.parents, other.parents], results, np.r_[self.flips, other.flips])
        return both.take(rank_among_equals(results.hashes + both.parents.astype(np.uint64)) == 0)

    def take(self, chosen: NDArray) -> "Edits":
        return Edits(self.parents[chosen], self.results.take(chosen), self.flips[chosen])


class CurrentRows:
    """The rows as they are now: each different transaction, its copies, and what the hard rules let an edit do."""

    def __init__(self, rows: Itemsets, rules: Rules) -> None:
        self.rows, self.rules = rows, rules
        self.transactions, self.copies = rows.distinct()
        self.spare = self.copies - rules.duplicates.of(self.transactions)[0]

    def room(self, transactions: Itemsets) -> Counts:
        """How many more copies of each transaction the hard rules take."""
        copies = np.append(self.copies, 0)[self.transactions.find(transactions)]
        return (self.rules.duplicates.of(transactions)[1] - copies) * self.rules.allows(transactions)

    def full(self) -> Hashes:
        """The present transactions that have no room."""
        return self.transactions.hashes[self.copies >= self.rules.duplicates.of(self.transactions)[1]]

    def effects(self, itemsets: Itemsets, edits: Edits) -> Matrix:
        return holds(itemsets, edits.results, self.transactions.take(edits.parents))

    def limits(self, edits: Edits) -> tuple[Counts, SharedBounds]:
        """The most uses of each edit, and a constraint for each transaction that its edits could overdraw together."""
        spare, room = self.spare[edits.parents], self.room(edits.results)
        high = np.minimum(spare, room)
        # A transaction is limited twice, as a parent and as a result, so it has two keys.
        keys = np.r_[self.transactions.hashes[edits.parents], ~edits.results.hashes]
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        room = np.r_[spare, room][first]
        tight = np.bincount(group, np.r_[high, high], len(room)) > room
        entries = np.flatnonzero(tight[group])
        entries = entries[np.argsort(group[entries], kind="stable")]
        matrix = Matrix(np.cumsum(tight)[group[entries]] - 1, entries % max(len(edits), 1), np.ones_like(entries))
        return high, SharedBounds(matrix, room[tight])

    def rounded(self, edits: Edits, uses: Floats) -> Floats:
        """The nearest whole uses, or the next lower where those would overdraw a transaction."""
        nearest, (matrix, room) = np.rint(uses), self.limits(edits)[1]
        overdrawing = matrix.columns[(matrix.times(nearest, len(room)) > room)[matrix.rows]]
        nearest[overdrawing] = np.floor(uses[overdrawing] + TOLERANCE)
        return nearest

    def edited(self, edits: Edits, uses: Floats) -> Itemsets:
        """The rows with the edits made in place."""
        made = np.repeat(np.arange(len(edits)), uses.astype(np.int64))
        parents = edits.parents[made]
        first_copy = np.cumsum(self.copies) - self.copies
        places = np.argsort(self.rows.hashes, kind="stable")[first_copy[parents] + rank_among_equals(parents)]
        chosen = np.arange(len(self.rows))
        chosen[places] = len(self.rows) + made
        return Itemsets.concat([self.rows, edits.results]).take(chosen)

    def simplest(self, itemsets: Itemsets, parents: Counts, rng: np.random.Generator) -> Edits:
        """For each item of each itemset, the flips that make and break the itemset in the first parent that can.

        With simple parents first, such an edit moves little besides the itemset and its subsets. Together they form a
        nearly triangular matrix, so the fractional optimum over them is nearly integral.
        """
        repeated, items = itemsets.take(itemsets.row_index), itemsets.items
        others = repeated.items != items[repeated.row_index]
        faces = Itemsets.from_cells(repeated.row_index[others], repeated.items[others], len(repeated))
        firsts = np.concatenate(first_containing(repeated, faces, self.transactions.take(parents)))
        found = firsts >= 0
        chosen, items, adding = parents[firsts[found]], np.tile(items, 2)[found], np.flatnonzero(found) >= len(items)
        results, flips = _flip(self.transactions.take(chosen), items, adding, self.rules.catalog.column, rng)
        return Edits(chosen, results, flips).take(self.room(results) > 0)


def _flip(
    rows: Itemsets, items: NDArray, adding: Mask, column: NDArray, rng: np.random.Generator
) -> tuple[Itemsets, Counts]:
    """Each row with its item added or removed. In a single-valued column, another value leaves or takes its place."""
    single = column[items] >= 0
    by_column = np.argsort(column, kind="stable")
    first, end = (np.searchsorted(column[by_column], column[items], side) for side in ("left", "right"))
    entering = np.where(adding, items, by_column[rng.integers(first, end)])
    row_index = rows.row_index
    stays = np.where(single[row_index], column[rows.items] != column[items][row_index], rows.items != items[row_index])
    gains = np.flatnonzero(adding | single)
    row_index, held = np.r_[row_index[stays], gains], np.r_[rows.items[stays], entering[gains]]
    return Itemsets.from_cells(row_index, held, len(rows)), 1 + single


class Repaired(NamedTuple):
    best: Itemsets
    last: Itemsets
    """Where the steps ended. If not the best rows, their violation is less in all but more at a high priority."""
    duals: Floats
    """From the last solve: the constraints with a price are those that stand in the way."""
    history: tuple[float, ...]


def repair(
    constraints: SupportConstraints,
    rules: Rules,
    rows: Itemsets,
    bound: float,
    rng: np.random.Generator,
    budget: Budget,
) -> Repaired:
    """Rows that score no worse than `rows`, which meet the hard rules. It stops near a total violation of `bound`."""
    supports = constraints.supports_in(rows)
    score = constraints.score(supports)
    best, best_score, duals = rows, score, np.zeros(len(constraints))
    history: list[float] = []
    failures = 0
    while not _near_enough(best_score, bound) and failures < _MAX_FAILURES and not budget.spent:
        budget.show(f"a total violation of {sum(best_score):,.0f}")
        step = _Step(constraints.less(supports), CurrentRows(rows, rules), rng, budget)
        uses = step.solve()
        duals = step.duals
        # Rounding may break σ′ by a row or two while it repairs much else, and the next step takes care of that.
        reached = supports + step.change(uses)
        if (reached_score := constraints.score(reached)) < score or sum(reached_score) < sum(best_score):
            rows, supports, score = step.present.edited(step.edits, uses), reached, reached_score
        if score < best_score:
            best, best_score, failures = rows, score, 0
            history.append(sum(best_score))
        else:
            failures += 1
    return Repaired(best, rows, duals, tuple(history[:-1]))


def _near_enough(score: tuple[float, ...], bound: float) -> bool:
    return not any(score[: Priority.MINED]) and score[Priority.MINED] <= 1.001 * bound


class _Step:
    """One solve of the model around the present rows. Its constraints are the changes still wanted."""

    def __init__(
        self, constraints: SupportConstraints, present: CurrentRows, rng: np.random.Generator, budget: Budget
    ) -> None:
        self.constraints, self.present, self.rng, self.budget = constraints, present, rng, budget
        self.edits, self.uses, self.weights = Edits(), np.zeros(0), constraints.weights()
        self.duals = self.weights[constraints.priority] * ((constraints.low > 0) * 1.0 - (constraints.high < 0))
        # A near-binding constraint becomes active once an edit could harm it; any other once an answer nears its bound.
        self.near_binding = (constraints.low > -_NEAR) | (constraints.high < _NEAR)
        self.active = constraints.violations(0) > 0
        self.unserved = np.ones(len(constraints), bool)
        busy = constraints.itemsets.take(self.near_binding).item_counts(len(present.rules.catalog))
        complexity = present.transactions.sum_over_items(np.sqrt(busy)) * rng.uniform(1, 1.3, len(present.copies))
        self.simple_first = np.argsort(complexity, kind="stable")
        budget.spend(2000 + 0.1 * len(present.rows.items) + 0.1 * len(constraints))

    def solve(self) -> Floats:
        """Generate edits, and return a whole number of uses for each."""
        solved = None
        pricing = self.budget.part(0.5)
        costs = [self._cost(self.constraints.violations(0))]
        while len(costs) <= _ROUNDS_A_STEP and not pricing.spent:
            edits = self._worth_keeping() + self._simple(pricing) + self._priced(pricing)
            solver = self._model(edits, pricing)
            solution = solver.relax(self.budget.part(1, minimum=2 * _WORK_ON_ROUNDING), interior=True)
            if solution is None:
                break
            self.edits, self.uses, solved = edits, solution.values[: len(edits)], (solver, solution)
            self.duals = self.constraints.prices(solution.duals, self.active, self.weights)
            change = self.change(self.uses)
            violations = self.constraints.violations(change)
            broken = ~self.active & (violations > TOLERANCE)
            self.active |= self.constraints.violations(2 * change) > TOLERANCE
            self.near_binding |= self.active
            costs.append(self._cost(violations))
            stalled = len(costs) > 4 and costs[-1] > costs[-4] - 0.5
            if costs[-1] < 0.01 * costs[0] or (stalled and not broken.any()):
                break
        if solved is None or solved[1].objective > costs[0] - 0.5:
            return np.zeros(len(self.edits))
        return self._integral_uses(*solved, costs[0])

    def change(self, uses: Floats) -> Floats:
        """What the edits do to every support."""
        used = np.flatnonzero(uses > 1e-9)
        self.budget.spend(len(self.constraints.itemsets.items) * (0.03 + 0.0002 * len(used)))
        effects = self.present.effects(self.constraints.itemsets, self.edits.take(used))
        return effects.times(uses[used], len(self.constraints))

    def _cost(self, violations: Floats) -> float:
        return float(np.sum(self.weights[self.constraints.priority] * violations))

    def _free(self) -> Mask:
        """Which present transactions have a copy that the last answer leaves alone."""
        return self.present.spare - np.bincount(self.edits.parents, self.uses, len(self.present.spare)) > 0.5

    def _simple(self, budget: Budget) -> Edits:
        """The simplest edits for the constraints that are violated, or that the edits in use disturb."""
        near = np.flatnonzero(self.near_binding)
        in_use = self.present.effects(self.constraints.itemsets.take(near), self.edits.take(self.uses > TOLERANCE))
        disturbed = np.bincount(near[in_use.rows], minlength=len(self.constraints)) > 0
        strong = np.abs(self.duals) > 0.5
        wanted = np.flatnonzero((disturbed & self.unserved) | strong)
        wanted = wanted[np.argsort(-np.abs(self.duals[wanted]) * self.rng.random(len(wanted)), kind="stable")]
        wanted = wanted[np.cumsum(self.constraints.itemsets.lengths[wanted]) <= _EDITS_A_ROUND]
        self.unserved[wanted] = False
        parents = self.simple_first[self._free()[self.simple_first]]
        budget.spend(1000 + 0.05 * len(self.present.transactions.items) + 0.0003 * _EDITS_A_ROUND * len(parents))
        return self.present.simplest(self.constraints.itemsets.take(wanted), parents, self.rng)

    def _priced(self, budget: Budget) -> Edits:
        """Edits that the duals favour; the fewer supports one disturbs, the better."""
        present, free = self.present, np.flatnonzero(self._free())
        parents = self.rng.choice(free, min(_SEEDS_A_ROUND, 30 * len(free)), replace=len(free) < _SEEDS_A_ROUND)
        filled = self.edits.results.hashes[self.uses > present.room(self.edits.results) - 0.5]
        seeds, tabu = present.transactions.take(parents), np.r_[filled, present.full()]
        found = price_heuristically(
            self.constraints.itemsets, self.duals, seeds, present.rules, tabu, _FLIP_COST, self.rng, budget
        )
        gains = found.gains - _FLIP_COST * found.flips
        paying = np.flatnonzero(gains > 1e-6)
        candidates = Edits(parents[found.seeds], found.transactions, found.flips).take(paying)
        near_binding = self.constraints.itemsets.take(self.near_binding)
        effects = present.effects(near_binding, candidates)
        budget.spend(0.0002 * len(candidates) * len(near_binding.items) + 0.1 * len(effects.rows))
        disturbed = np.bincount(effects.columns, minlength=len(candidates))
        order = np.argsort(-gains[paying] / (1 + disturbed), kind="stable")[:_EDITS_A_ROUND]
        return candidates.take(order[(np.cumsum(disturbed[order]) <= _ENTRIES) | (np.arange(len(order)) < 50)])

    def _worth_keeping(self) -> Edits:
        """The edits in use, and of the others those that lose least for what they cost the solver."""
        active = np.flatnonzero(self.active)
        effects = self.present.effects(self.constraints.itemsets.take(active), self.edits)
        disturbed = np.bincount(effects.columns, minlength=len(self.edits))
        gains = np.bincount(effects.columns, effects.values * self.duals[active][effects.rows], len(self.edits))
        idle = np.flatnonzero(self.uses <= TOLERANCE)
        idle = idle[np.argsort(((_FLIP_COST * (1 + self.edits.flips) - gains) * disturbed**2)[idle], kind="stable")]
        kept = np.ones(len(self.edits), bool)
        kept[idle[(np.cumsum(disturbed[idle]) > _ENTRIES) | (np.arange(len(idle)) >= _IDLE_EDITS)]] = False
        return self.edits.take(kept)

    def _model(self, edits: Edits, budget: Budget) -> Highs:
        near_binding = self.constraints.take(self.near_binding)
        effects = self.present.effects(near_binding.itemsets, edits)
        harmed = np.where(effects.values > 0, near_binding.high[effects.rows], -near_binding.low[effects.rows]) < _NEAR
        self.active[np.flatnonzero(self.near_binding)[effects.rows[harmed]]] = True
        constraints = self.constraints.take(self.active)
        high, shared = self.present.limits(edits)
        matrix = self.present.effects(constraints.itemsets, edits)
        budget.spend(0.0002 * len(edits) * len(near_binding.itemsets.items))
        program = Program(constraints, matrix, np.zeros(len(edits)), high, _FLIP_COST * edits.flips, shared)
        return Highs(ifm_model(program, self.weights), budget)

    def _integral_uses(self, solver: Highs, relaxed: Solution, cost: float) -> Floats:
        found = dive(solver, relaxed, self.budget.part(0.5, minimum=_WORK_ON_ROUNDING))
        if found.objective > cost - 0.5 and not self.budget.spent:
            found = branch_near(solver, relaxed, self.budget.part(0.3, _WORK_ON_ROUNDING)) or found
        return self.present.rounded(self.edits, found.values[: len(self.edits)])
