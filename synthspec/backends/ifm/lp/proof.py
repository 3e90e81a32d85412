"""Proofs that goals cannot all be met. Each looks at a few goals: what holds for a part holds for the whole."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from synthspec.backends.ifm.lp.budget import Budget
from synthspec.backends.ifm.lp.columns import count, listable, projected
from synthspec.backends.ifm.lp.generation import generate
from synthspec.backends.ifm.lp.goals import Goals, Rank, total_miss, whole
from synthspec.backends.ifm.lp.highs import Highs
from synthspec.backends.ifm.lp.integer import least
from synthspec.backends.ifm.lp.model import Program, ifm_model
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Floats, Mask

_WEIGHTS = total_miss(1000)
_PROJECTED_COLUMNS = 512
_BRANCHING_COLUMNS = 64
_FRUITLESS_TRIES = 12


class Proof(NamedTuple):
    """No dataset that keeps the hard rules and σ′ misses the goals numbered in `core` by less than `bound` in all."""

    bound: float
    core: Counts


def refute(goals: Goals, chosen: Counts, rules: Rules, budget: Budget) -> Proof | None:
    """A proof that the chosen goals cannot all be met with `rules.rows` rows, if one is found."""
    chosen = np.union1d([0], chosen).astype(np.int64)
    part = goals.take(chosen)
    items = part.itemsets.item_counts(len(rules.catalog)) > 0
    if budget.spent:
        return None
    if counted := _by_counting(part, rules):
        return Proof(counted.bound, chosen[counted.core])
    if not listable(rules) and count(rules, items) > _PROJECTED_COLUMNS:
        relaxation = generate(part, rules, _WEIGHTS, np.random.default_rng(0), budget)
        return _proof(whole(relaxation.bound), chosen[np.abs(relaxation.duals) > 1e-6])
    columns = projected(rules, items)
    solver = Highs(ifm_model(Program.of(part, columns), _WEIGHTS), budget)
    relaxed = solver.relax(budget)
    if relaxed is not None and whole(relaxed.objective):
        return Proof(whole(relaxed.objective), chosen[np.abs(relaxed.duals[: len(part)]) > 1e-9])
    if len(columns) > _BRANCHING_COLUMNS and not listable(rules):
        return None
    return _proof(least(solver, budget.part(0.2))[1], chosen)


def find_proofs(goals: Goals, rules: Rules, supports: Floats, duals: Floats, budget: Budget) -> list[Proof]:
    """Proofs around the missed goals. No two share a support, so their bounds add up."""
    misses = goals.misses(supports)
    tight = (supports <= goals.low) | (supports >= goals.high)
    priced = np.abs(duals) > 0.05
    interest = 4.0 * (misses > 0) + 4.0 * priced + 0.1 * tight
    left = np.ones(len(goals), bool)
    proofs: list[Proof] = []

    def record(proof: Proof | None) -> bool:
        if proof is not None:
            proofs.append(proof)
            left[proof.core[goals.rank[proof.core] > Rank.BORDER]] = False
        return proof is not None

    def settled() -> bool:
        return sum(proof.bound for proof in proofs) >= misses.sum() or budget.spent

    record(_by_counting(goals, rules))
    failures = 0
    nearby = budget.part(0.7)
    for items in _neighbourhoods(goals, rules, misses, interest, left, nearby):
        if settled() or nearby.spent or failures == _FRUITLESS_TRIES:
            break
        budget.show(f"{misses.sum():,.0f} short of the supports; looking for a proof that they cannot be met")
        failures += not record(refute(goals, np.flatnonzero(goals.within(items) & left), rules, nearby))
    if not settled():
        whole_proof = refute(goals, np.flatnonzero(priced | (misses > 0)), rules, budget)
        if whole_proof is not None and whole_proof.bound > sum(proof.bound for proof in proofs):
            return [whole_proof]
    return proofs


def _proof(bound: float, core: Counts) -> Proof | None:
    return Proof(bound, core) if bound > 0 else None


def _neighbourhoods(
    goals: Goals, rules: Rules, misses: Floats, interest: Floats, left: Mask, budget: Budget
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
            if not scores.any() or count(rules, wider) > _PROJECTED_COLUMNS // 2:
                break
            items = wider
        if items.tobytes() not in seen:
            seen.add(items.tobytes())
            budget.spend(0.02 * len(goals.itemsets.items))
            yield items


def _by_counting(goals: Goals, rules: Rules) -> Proof | None:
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
    return None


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
