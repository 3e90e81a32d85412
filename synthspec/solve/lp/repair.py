"""Improve whole rows by column generation over edits.

A column here puts a transaction in the place of a present row. It touches only the supports that the edit changes, so
the model stays small however many rows there are, and a small cost on each flipped item keeps the change small.
"""

from typing import NamedTuple

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.climb import climb
from synthspec.solve.lp.edits import Edits, Present
from synthspec.solve.lp.goals import TOLERANCE, Goals, Rank
from synthspec.solve.lp.highs import Highs, Solution
from synthspec.solve.lp.integer import branch_near, dive
from synthspec.solve.lp.model import Program, ifm_model
from synthspec.constraints.rules import Rules
from synthspec.transactions import Floats, Itemsets, Mask

_FLIP_COST = 1e-3
_FAILURES = 5
"""Steps in a row that may gain nothing."""
_ROUNDS_A_STEP = 12
_SEEDS_A_ROUND = 3000
_EDITS_A_ROUND = 400
"""Of each kind: plain and priced."""
_IDLE_EDITS = 3000
_ENTRIES = 20_000
"""The non-zeros that the priced edits of a round may bring, and that idle edits may keep."""
_NEAR = 3
"""A support within this many rows of a bound is watched."""
_WORK_ON_ROUNDING = 500_000


class Repaired(NamedTuple):
    best: Itemsets
    last: Itemsets
    """Where the steps ended. If these rows are not the best, they miss less in all but more at a high rank."""
    duals: Floats
    """From the last solve: the goals with a price are those that stand in the way."""
    history: tuple[float, ...]


def repair(
    goals: Goals, rules: Rules, rows: Itemsets, bound: float, rng: np.random.Generator, budget: Budget
) -> Repaired:
    """Rows that score no worse than `rows`, which meet the hard rules. It stops near a total miss of `bound`."""
    supports = goals.supports_in(rows)
    weights, best, best_score = goals.weights(), rows, goals.score(supports)
    duals = np.zeros(len(goals))
    history: list[float] = []
    failures = 0
    while not _near_enough(best_score, bound) and failures < _FAILURES and not budget.spent:
        budget.show(f"a total miss of {sum(best_score):,.0f}")
        step = _Step(goals.less(supports), Present(rows, rules), weights, rng, budget)
        uses = step.solve()
        duals = step.duals
        # Rounding may break σ′ by a row or two while it mends much else, and the next step takes care of that.
        reached = supports + step.change(uses)
        if goals.score(reached) < goals.score(supports) or sum(goals.score(reached)) < sum(best_score):
            rows, supports = step.present.edited(step.edits, uses), reached
        if goals.score(supports) < best_score:
            best, best_score, failures = rows, goals.score(supports), 0
            history.append(sum(best_score))
        else:
            failures += 1
    return Repaired(best, rows, duals, tuple(history[:-1]))


def _near_enough(score: tuple[float, ...], bound: float) -> bool:
    return not any(score[: Rank.MINED]) and score[Rank.MINED] <= 1.001 * bound


class _Step:
    """One solve of the model around the present rows. Its goals are the changes still wanted."""

    def __init__(
        self, goals: Goals, present: Present, weights: Floats, rng: np.random.Generator, budget: Budget
    ) -> None:
        self.goals, self.present, self.weights, self.rng, self.budget = goals, present, weights, rng, budget
        self.edits, self.uses = Edits(), np.zeros(0)
        self.misses = goals.misses(0)
        self.duals = weights[goals.rank] * ((goals.low > 0) * 1.0 - (goals.high < 0))
        # A watched goal is stated once an edit could harm it; any other once an answer comes near to breaking it.
        self.watched = (goals.low > -_NEAR) | (goals.high < _NEAR)
        self.stated = self.misses > 0
        self.unserved = np.ones(len(goals), bool)
        busy = goals.itemsets.take(self.watched).item_counts(len(present.rules.catalog))
        plainness = present.transactions.sum_over_items(np.sqrt(busy)) * rng.uniform(1, 1.3, len(present.copies))
        self.plain_first = np.argsort(plainness, kind="stable")
        budget.spend(2000 + 0.1 * len(present.rows.items) + 0.1 * len(goals))

    def solve(self) -> Floats:
        """Generate edits, and return a whole number of uses for each."""
        solved = None
        pricing = self.budget.part(0.5)
        costs = [self._cost(self.misses)]
        while len(costs) <= _ROUNDS_A_STEP and not pricing.spent:
            edits = self._worth_keeping() + self._plain(pricing) + self._priced(pricing)
            solver = self._model(edits, pricing)
            solution = solver.relax(self.budget.part(1, least=2 * _WORK_ON_ROUNDING), interior=True)
            if solution is None:
                break
            self.edits, self.uses, solved = edits, solution.values[: len(edits)], (solver, solution)
            self.duals = self.goals.prices(solution.duals, self.stated, self.weights)
            change = self.change(self.uses)
            misses = self.goals.misses(change)
            broken = ~self.stated & (misses > TOLERANCE)
            self.stated |= self.goals.misses(2 * change) > TOLERANCE
            self.watched |= self.stated
            costs.append(self._cost(misses))
            stalled = len(costs) > 4 and costs[-1] > costs[-4] - 0.5
            if costs[-1] < 0.01 * costs[0] or (stalled and not broken.any()):
                break
        if solved is None or solved[1].objective > costs[0] - 0.5:
            return np.zeros(len(self.edits))
        return self._whole(*solved, costs[0])

    def change(self, uses: Floats) -> Floats:
        """What the edits do to every support."""
        used = np.flatnonzero(uses > 1e-9)
        self.budget.spend(len(self.goals.itemsets.items) * (0.03 + 0.0002 * len(used)))
        return self.present.effects(self.goals.itemsets, self.edits.take(used)).times(uses[used], len(self.goals))

    def _cost(self, misses: Floats) -> float:
        return float(np.sum(self.weights[self.goals.rank] * misses))

    def _free(self) -> Mask:
        """Which present transactions have a copy that the last answer leaves alone."""
        return self.present.spare - np.bincount(self.edits.parents, self.uses, len(self.present.spare)) > 0.5

    def _plain(self, budget: Budget) -> Edits:
        """The plainest edits for the goals that are missed, or that the edits in use disturb."""
        in_use = self.present.effects(self.goals.itemsets.take(self.watched), self.edits.take(self.uses > TOLERANCE))
        disturbed = np.zeros(len(self.goals), bool)
        disturbed[np.flatnonzero(self.watched)[in_use.rows]] = True
        strong = np.abs(self.duals) > 0.5
        wanted = np.flatnonzero((disturbed & self.unserved) | strong)
        wanted = wanted[np.argsort(-np.abs(self.duals[wanted]) * self.rng.random(len(wanted)), kind="stable")]
        wanted = wanted[np.cumsum(self.goals.itemsets.lengths[wanted]) <= _EDITS_A_ROUND]
        self.unserved[wanted] = False
        parents = self.plain_first[self._free()[self.plain_first]]
        budget.spend(1000 + 0.05 * len(self.present.transactions.items) + 0.0003 * _EDITS_A_ROUND * len(parents))
        return self.present.plainest(self.goals.itemsets.take(wanted), parents, self.rng)

    def _priced(self, budget: Budget) -> Edits:
        """Edits that the duals favour; the fewer supports one disturbs, the better."""
        present, free = self.present, np.flatnonzero(self._free())
        parents = self.rng.choice(free, min(_SEEDS_A_ROUND, 30 * len(free)), replace=len(free) < _SEEDS_A_ROUND)
        filled = self.edits.results.hashes[self.uses > present.room(self.edits.results) - 0.5]
        seeds, taboo = present.transactions.take(parents), np.r_[filled, present.full()]
        found = climb(self.goals.itemsets, self.duals, seeds, present.rules, taboo, _FLIP_COST, self.rng, budget)
        gains = found.gains - _FLIP_COST * found.flips
        paying = np.flatnonzero(gains > 1e-6)
        candidates = Edits(parents[found.seeds], found.transactions, found.flips).take(paying)
        watched = self.goals.itemsets.take(self.watched)
        effects = present.effects(watched, candidates)
        budget.spend(0.0002 * len(candidates) * len(watched.items) + 0.1 * len(effects.rows))
        disturbed = np.bincount(effects.columns, minlength=len(candidates))
        order = np.argsort(-gains[paying] / (1 + disturbed), kind="stable")[:_EDITS_A_ROUND]
        return candidates.take(order[(np.cumsum(disturbed[order]) <= _ENTRIES) | (np.arange(len(order)) < 50)])

    def _worth_keeping(self) -> Edits:
        """The edits in use, and of the others those that lose least for what they cost the solver."""
        stated = np.flatnonzero(self.stated)
        effects = self.present.effects(self.goals.itemsets.take(stated), self.edits)
        disturbed = np.bincount(effects.columns, minlength=len(self.edits))
        gains = np.bincount(effects.columns, effects.values * self.duals[stated][effects.rows], len(self.edits))
        idle = np.flatnonzero(self.uses <= TOLERANCE)
        idle = idle[np.argsort(((_FLIP_COST * (1 + self.edits.flips) - gains) * disturbed**2)[idle], kind="stable")]
        kept = np.ones(len(self.edits), bool)
        kept[idle[(np.cumsum(disturbed[idle]) > _ENTRIES) | (np.arange(len(idle)) >= _IDLE_EDITS)]] = False
        return self.edits.take(kept)

    def _model(self, edits: Edits, budget: Budget) -> Highs:
        watched = self.goals.take(self.watched)
        effects = self.present.effects(watched.itemsets, edits)
        harmed = np.where(effects.values > 0, watched.high[effects.rows], -watched.low[effects.rows]) < _NEAR
        self.stated[np.flatnonzero(self.watched)[effects.rows[harmed]]] = True
        goals = self.goals.take(self.stated)
        high, shared = self.present.limits(edits)
        matrix = self.present.effects(goals.itemsets, edits)
        budget.spend(0.0002 * len(edits) * len(watched.itemsets.items))
        program = Program(goals, matrix, np.zeros(len(edits)), high, _FLIP_COST * edits.flips, shared)
        return Highs(ifm_model(program, self.weights), budget)

    def _whole(self, solver: Highs, relaxed: Solution, cost: float) -> Floats:
        found = dive(solver, relaxed, self.budget.part(0.5, least=_WORK_ON_ROUNDING))
        if found.objective > cost - 0.5 and not self.budget.spent:
            found = branch_near(solver, relaxed, self.budget.part(0.3, _WORK_ON_ROUNDING)) or found
        return self.present.rounded(self.edits, found.values[: len(self.edits)])
