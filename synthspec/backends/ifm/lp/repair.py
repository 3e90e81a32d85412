"""Improve whole rows by column generation over edits.

A column here puts a transaction in the place of a present row. It touches only the supports that the edit changes, so
the model stays small however many rows there are, and a small cost on each flipped item keeps the change small.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.backends.ifm.lp.budget import Budget
from synthspec.backends.ifm.lp.climb import climb
from synthspec.backends.ifm.lp.columns import Columns
from synthspec.backends.ifm.lp.goals import TOLERANCE, Goals
from synthspec.backends.ifm.lp.highs import Highs, Solution
from synthspec.backends.ifm.lp.incidence import Matrix, holds
from synthspec.backends.ifm.lp.integer import better, dive
from synthspec.backends.ifm.lp.model import Program, Shared, ifm_model
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Floats, Itemsets, Mask

FLIP_COST = 1e-3
SEEDS = 4000
EDITS_A_ROUND = 600
ROUNDS = 12
FAILURES = 4
NEAR = 3
BRANCH = 500_000


class Repaired(NamedTuple):
    rows: Itemsets
    supports: Floats
    duals: Floats
    """From the last solve: the goals with a price are those that stand in the way."""
    history: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Edits:
    parents: Counts = field(default_factory=lambda: np.zeros(0, np.int64))
    """The present transaction that each edit changes."""
    results: Itemsets = field(default_factory=Itemsets.of)
    flips: Counts = field(default_factory=lambda: np.zeros(0, np.int64))

    def __len__(self) -> int:
        return len(self.parents)

    def __add__(self, other: "Edits") -> "Edits":
        results = Itemsets.concat([self.results, other.results])
        both = Edits(np.r_[self.parents, other.parents], results, np.r_[self.flips, other.flips])
        return both.take(np.sort(np.unique(results.hashes + both.parents.astype(np.uint64), return_index=True)[1]))

    def take(self, chosen: NDArray) -> "Edits":
        return Edits(self.parents[chosen], self.results.take(chosen), self.flips[chosen])


def repair(
    goals: Goals, rules: Rules, rows: Itemsets, supports: Floats, bound: float, rng: np.random.Generator, budget: Budget
) -> Repaired:
    """Rows that score no worse than `rows`, which meet the hard rules. It stops early at a total miss of `bound`."""
    weights = goals.weights()
    duals = np.zeros(len(goals))
    history = [float(goals.misses(supports).sum())]
    failures = 0
    while history[-1] > bound and failures < FAILURES and not budget.spent:
        budget.show(f"{history[-1]:,.0f} short of the supports")
        step = _Step(goals.less(supports), rules, rows, weights, rng)
        edits, uses = step.solve(budget)
        duals = step.duals
        reached = supports + step.change(edits, uses)
        if goals.score(reached) < goals.score(supports):
            rows, supports = step.applied(edits, uses), reached
            history.append(float(goals.misses(supports).sum()))
        else:
            failures += 1
    return Repaired(rows, supports, duals, tuple(history))


class _Step:
    """One solve of the model around the present rows. Its goals are the changes still wanted."""

    def __init__(self, goals: Goals, rules: Rules, rows: Itemsets, weights: Floats, rng: np.random.Generator) -> None:
        self.goals, self.rules, self.rows, self.weights, self.rng = goals, rules, rows, weights, rng
        distinct, self.copies = rows.distinct()
        self.present = Columns(distinct, *rules.duplicates.of(distinct))
        self.spare = self.copies - self.present.low
        self.active = goals.misses(0) > 0
        self.watched = (goals.low > -NEAR) | (goals.high < NEAR)
        self.duals = weights[goals.rank] * ((goals.low > 0) * 1.0 - (goals.high < 0))
        self.miss = float(np.sum(weights[goals.rank] * goals.misses(0)))

    def solve(self, budget: Budget) -> tuple[Edits, Floats]:
        """Edits, and a whole number of uses for each."""
        edits, uses = Edits(), np.zeros(0)
        solved = None
        pricing = budget.part(0.6)
        objectives = [self.miss]
        while len(objectives) <= ROUNDS and not pricing.spent:
            wider = self._worth_keeping(edits, uses) + self._price(edits, uses, pricing)
            solver = self._model(wider, pricing)
            solution = solver.relax(pricing, interior=True)
            if solution is None:
                break
            edits, uses, solved = wider, solution.values[: len(wider)], (solver, solution)
            self.duals = self.goals.prices(solution.duals, self.active, self.weights)
            missed = self.goals.misses(self.change(edits, uses))
            broken = ~self.active & (missed > TOLERANCE)
            self.active |= broken
            self.watched |= broken
            objectives.append(float(np.sum(self.weights[self.goals.rank] * missed)))
            stalled = len(objectives) > 4 and objectives[-1] > objectives[-4] - 0.5
            if objectives[-1] < TOLERANCE or (stalled and not broken.any()):
                break
        if solved is None or objectives[-1] > self.miss - 0.5:
            return edits, np.zeros(len(edits))
        return edits, self._whole(*solved, len(edits), budget)

    def change(self, edits: Edits, uses: Floats) -> Floats:
        """What the edits do to every support."""
        used = np.flatnonzero(uses > 1e-9)
        return self._effects(self.goals.itemsets, edits.take(used)).times(uses[used], len(self.goals))

    def applied(self, edits: Edits, uses: Floats) -> Itemsets:
        """The rows with the edits made in place."""
        made = np.repeat(np.arange(len(edits)), uses.astype(np.int64))
        made = made[np.argsort(edits.parents[made], kind="stable")]
        parents = edits.parents[made]
        by_transaction = np.argsort(self.rows.hashes, kind="stable")
        first = np.cumsum(self.copies) - self.copies
        chosen = np.arange(len(self.rows))
        edited = by_transaction[first[parents] + np.arange(len(made)) - np.searchsorted(parents, parents)]
        chosen[edited] = len(self.rows) + made
        return Itemsets.concat([self.rows, edits.results]).take(chosen)

    def _effects(self, itemsets: Itemsets, edits: Edits) -> Matrix:
        return holds(itemsets, edits.results, self.present.transactions.take(edits.parents))

    def _room(self, transactions: Itemsets) -> Counts:
        copies = np.append(self.copies, 0)[self.present.transactions.find(transactions)]
        return self.rules.duplicates.of(transactions)[1] - copies

    def _price(self, edits: Edits, uses: Floats, budget: Budget) -> Edits:
        """New edits that the duals favour; the fewer supports one disturbs, the better."""
        free = np.flatnonzero(self.spare - np.bincount(edits.parents, uses, len(self.spare)) > 0.5)
        if not len(free):
            return Edits()
        parents = self.rng.choice(free, min(SEEDS, 30 * len(free)), replace=len(free) < SEEDS)
        bounds = self.rules.duplicates
        full = edits.results.hashes[uses > self._room(edits.results) - 0.5]
        taboo = np.r_[
            full,
            self.present.transactions.hashes[self.copies >= self.present.high],
            bounds.listed.hashes[bounds.high == 0],
        ]
        seeds = self.present.transactions.take(parents)
        found = climb(self.goals.itemsets, self.duals, seeds, self.rules, taboo, FLIP_COST, self.rng, budget)
        gains = found.gains - FLIP_COST * found.flips
        paying = np.flatnonzero(gains > 1e-6)
        candidates = Edits(parents[found.seeds], found.transactions, found.flips).take(paying)
        effects = self._effects(self.goals.itemsets.take(self.watched), candidates)
        budget.spend(0.0004 * len(candidates) * self.watched.sum() + 0.1 * len(effects.rows) + 0.05 * len(self.goals))
        disturbed = np.bincount(effects.columns, minlength=len(candidates))
        order = np.argsort(-gains[paying] / (1 + disturbed), kind="stable")
        return (
            (Edits() + candidates.take(order)).take(np.arange(0))
            if not len(order)
            else _first(Edits() + candidates.take(order), EDITS_A_ROUND)
        )

    def _worth_keeping(self, edits: Edits, uses: Floats) -> Edits:
        priced = np.flatnonzero(self.duals)
        effects = self._effects(self.goals.itemsets.take(priced), edits)
        gains = np.bincount(effects.columns, effects.values * self.duals[priced][effects.rows], len(edits))
        order = np.argsort(np.where(uses > TOLERANCE, -np.inf, -gains), kind="stable")
        return edits.take(np.sort(order[: np.count_nonzero(uses > TOLERANCE) + 2 * EDITS_A_ROUND]))

    def _model(self, edits: Edits, budget: Budget) -> Highs:
        watched = np.flatnonzero(self.watched)
        effects = self._effects(self.goals.itemsets.take(watched), edits)
        touched = watched[effects.rows]
        self.active[touched[self.goals.misses(0)[touched] < self.goals.take(touched).misses(effects.values)]] = True
        matrix = self._effects(self.goals.itemsets.take(self.active), edits)
        room = self._room(edits.results)
        high = np.minimum(self.spare[edits.parents], room)
        shared = _shared([(edits.parents, self.spare[edits.parents]), (edits.results.hashes, room)], high)
        program = Program(
            self.goals.take(self.active), matrix, np.zeros(len(edits)), high, FLIP_COST * edits.flips, shared
        )
        return Highs(ifm_model(program, self.weights), budget)

    def _whole(self, solver: Highs, relaxed: Solution, count: int, budget: Budget) -> Floats:
        found = dive(solver, relaxed, budget.part(0.5))
        if found is None or found.objective > min(relaxed.objective + 0.9, 1e9) and found.objective > self.miss - 0.5:
            branched, _ = solver.branch(budget.part(0.3, BRANCH), found and found.values, gap=0.9)
            found = better(found, branched)
        return np.floor(relaxed.values[:count] + TOLERANCE) if found is None else np.rint(found.values[:count])


def _first(edits: Edits, count: int) -> Edits:
    return edits.take(np.arange(min(count, len(edits))))


def _shared(groupings: list[tuple[NDArray, Counts]], high: Counts) -> Shared:
    """A row for each transaction whose room is less than its edits could use together."""
    rows, columns, rooms = [], [], []
    count = 0
    for keys, room in groupings:
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        tight = np.bincount(group, high) > room[first]
        members = np.flatnonzero(tight[group])
        members = members[np.argsort(group[members], kind="stable")]
        rows.append(count + np.cumsum(tight)[group[members]] - 1)
        columns.append(members)
        rooms.append(room[first][tight])
        count += int(tight.sum())
    entries = np.concatenate(columns)
    return Shared(Matrix(np.concatenate(rows), entries, np.ones(len(entries), np.int64)), np.concatenate(rooms))
