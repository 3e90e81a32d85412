"""Proofs that goals cannot all be met. Each looks at a few goals: what holds for a part holds for the whole."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.columns import FEW, count, listable, projected
from synthspec.solve.lp.generation import generate
from synthspec.solve.lp.goals import Goals, Rank, total_miss, whole
from synthspec.solve.lp.highs import Highs
from synthspec.solve.lp.integer import least
from synthspec.solve.lp.model import Program, ifm_model
from synthspec.solve.lp.pricing import enumerable, price_exactly
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Floats, Itemsets, Mask

_WEIGHTS = total_miss(1000)
_PROJECTED_COLUMNS = 512
_FEW_GOALS = 300
_WORK_A_GOAL = 2000
"""Column generation is not begun with less work than this to spend."""
_NEIGHBOURHOODS = ((32, 40), (256, 10))
"""For each pass, the columns of a sub-instance, and how many may prove nothing before the pass ends."""


@dataclass(frozen=True, eq=False)
class Proof:
    """The goals numbered in `core` cannot all be met, and rows that keep σ′ miss by `bound` or more. False if 0."""

    bound: float
    core: Counts

    def __bool__(self) -> bool:
        return self.bound > 0

    def __or__(self, other: "Proof") -> "Proof":
        """The higher bound, with the smaller core."""
        if not (self and other):
            return self or other
        return Proof(max(self.bound, other.bound), min(self.core, other.core, key=len))


NO_PROOF = Proof(0.0, np.zeros(0, np.int64))


def refute(goals: Goals, chosen: Counts, rules: Rules, budget: Budget) -> Proof:
    """A proof, if one is found, that the chosen goals cannot all be met in `rules.rows` rows."""
    if budget.spent:
        return NO_PROOF
    chosen = np.union1d([0], chosen).astype(np.int64)
    part = goals.take(chosen)
    proof = _by_counting(part, rules) or _by_solving(part, rules, budget)
    return Proof(proof.bound, chosen[proof.core])


def find_proof(goals: Goals, rules: Rules, supports: Floats, duals: Floats, budget: Budget) -> Proof:
    """Look for proofs around the missed goals. Those that share no support add up their bounds."""
    if count(rules) <= FEW:
        return refute(goals, np.arange(len(goals)), rules, budget)
    misses = goals.misses(supports)
    in_the_way = (misses > 0) | (np.abs(duals) > 0.05)
    interest = in_the_way + 0.025 * ((supports <= goals.low) | (supports >= goals.high))
    left = np.ones(len(goals), bool)
    found = NO_PROOF
    budget.show(f"a total miss of {misses.sum():,.0f}; looking for a proof that it cannot be 0")
    for columns, patience in _NEIGHBOURHOODS:
        share = budget.part(0.5)
        for items in _neighbourhoods(goals, rules, misses, interest, left, columns, share):
            if not patience or share.spent or found.bound >= misses.sum():
                break
            proof = refute(goals, np.flatnonzero(goals.within(items) & left), rules, share)
            left[proof.core[goals.rank[proof.core] > Rank.BORDER] if proof else []] = False
            found = Proof(found.bound + proof.bound, (found | proof).core)
            patience -= not proof
    found |= _by_counting(goals, rules)
    if enumerable(rules) and duals.any():
        found |= _by_pricing(goals, rules, duals, budget)
    suspects = np.flatnonzero(in_the_way | (len(goals) <= _FEW_GOALS))
    if found.bound < misses.sum() and budget.left > _WORK_A_GOAL * len(suspects):
        found |= refute(goals, suspects, rules, budget)
    return found


def _by_pricing(goals: Goals, rules: Rules, duals: Floats, budget: Budget) -> Proof:
    """The Lagrangian bound of duals that are at hand, scaled so that no support is priced above one a row."""
    duals = duals / np.abs(duals[goals.rank > Rank.BORDER]).max(initial=1)
    return Proof(whole(price_exactly(goals, duals, Itemsets.of(), rules, budget)[1]), np.flatnonzero(duals))


def _by_solving(goals: Goals, rules: Rules, budget: Budget) -> Proof:
    """Solve the model on the goals' own items: with every column if they are few, and else by generating them."""
    items = goals.itemsets.item_counts(len(rules.catalog)) > 0
    if not listable(rules) and count(rules, items) > _PROJECTED_COLUMNS:
        relaxation = generate(goals, rules, _WEIGHTS, np.random.default_rng(0), budget, enough=0.01)
        return Proof(whole(relaxation.bound), np.flatnonzero(relaxation.duals))
    columns = projected(rules, items)
    solver = Highs(ifm_model(Program.of(goals, columns), _WEIGHTS), budget)
    relaxed = solver.relax(budget)
    if relaxed is not None and whole(relaxed.objective):
        return Proof(whole(relaxed.objective), np.flatnonzero(np.abs(relaxed.duals[: len(goals)]) > 1e-9))
    if len(columns) > FEW:
        return NO_PROOF
    return Proof(least(solver, budget.part(0.2))[1], np.arange(len(goals)))


def _neighbourhoods(
    goals: Goals, rules: Rules, misses: Floats, interest: Floats, left: Mask, columns: int, budget: Budget
) -> Iterator[Mask]:
    """For each missed goal that is still `left`, the worst first: its items, and those that tie it most to others."""
    telling = np.flatnonzero(interest)
    itemsets, size = goals.itemsets.take(telling), len(rules.catalog)
    seen = set()
    for goal in np.argsort(-misses, kind="stable")[: np.count_nonzero(misses)]:
        items = np.zeros(size, bool)
        items[goals.itemsets[goal]] = True
        if not left[goal] or count(rules, items) > _PROJECTED_COLUMNS:
            continue
        while not items.all():
            inside = itemsets.sum_over_items(items)
            near = np.flatnonzero((inside > 0) & (inside < itemsets.lengths) & left[telling])
            pull = interest[telling[near]] * 0.25 ** (itemsets.lengths - inside)[near]
            touching = itemsets.take(near)
            scores = np.bincount(touching.items, pull[touching.owners], size) * ~items
            budget.spend(100 + 0.02 * len(itemsets.items))
            wider = items.copy()
            wider[np.argmax(scores)] = True
            if not scores.any() or count(rules, wider) > columns:
                break
            items = wider
        if items.tobytes() not in seen:
            seen.add(items.tobytes())
            budget.spend(0.02 * len(goals.itemsets.items))
            yield items


def _by_counting(goals: Goals, rules: Rules) -> Proof:
    """The supports of single items add up to the rows in a single-valued column, and to the total length in all."""
    size, column = len(rules.catalog), rules.catalog.column
    singles = np.flatnonzero(goals.itemsets.lengths == 1)
    items, first = np.unique(goals.itemsets.take(singles).items, return_index=True)
    singles = singles[first]
    groups = [(column == number, rules.rows, rules.rows) for number in range(rules.catalog.columns)]
    longest = min(rules.max_length, size) * rules.rows
    for members, fewest, most in [*groups, (np.ones(size, bool), _least_total_length(rules), longest)]:
        inside = singles[members[items]]
        wanted = inside[goals.low[inside] > 0]
        if (bound := goals.low[wanted].sum() - most) > 0:
            return Proof(float(bound), np.r_[0, wanted])
        if (bound := fewest - goals.high[inside].sum() - rules.rows * (members.sum() - len(inside))) > 0:
            return Proof(float(bound), np.r_[0, inside])
    return NO_PROOF


def _least_total_length(rules: Rules) -> int:
    """Of rows that are as short as the bounds on duplicates allow."""
    bounds, size = rules.duplicates, len(rules.catalog)
    total, rows = 0, rules.rows
    for length in range(rules.min_length, size + 1):
        listed = bounds.high[bounds.listed.lengths == length]
        taken = min(rows, int(listed.sum()) + (math.comb(size, length) - len(listed)) * bounds.other)
        total, rows = total + taken * length, rows - taken
        if not rows or (not bounds.other and length >= bounds.listed.lengths.max(initial=0)):
            break
    return total
