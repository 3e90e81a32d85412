"""Proofs that support constraints cannot all be met, and the conflict behind a proof, in the words of the spec.

Each proof looks at a few constraints: if a part of the instance is infeasible, so is all of it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import NamedTuple

import numpy as np
from pyomo.core import Binary, ConcreteModel, Constraint, Objective, Var, quicksum

from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Floats, Itemsets, Mask
from synthspec.problem.rules import MAX_NAMED, Rules
from synthspec.solve.budget import Budget
from synthspec.solve.lp.columns import FEW_COLUMNS, MAX_LISTED, count, listable, projected
from synthspec.solve.lp.deduction import crowded, patterns
from synthspec.solve.lp.generation import generate
from synthspec.solve.lp.highs import Highs, solve_integer
from synthspec.solve.lp.model import Program, ifm_model, integral_bound, total_violation
from synthspec.solve.lp.pricing import enumerable, price_exactly
from synthspec.solve.support_constraints import Priority, SupportConstraints

_WEIGHTS = total_violation(1000)
_PROJECTED_COLUMNS = 512
_FEW_CONSTRAINTS = 300
_WORK_A_CONSTRAINT = 2000
"""Column generation is not begun with less work than this to spend."""
_NEIGHBOURHOODS = ((32, 40), (256, 10))
"""For each pass, the columns of a sub-instance, and how many may prove nothing before the pass ends."""
_MAX_FEASIBLE_PATTERNS = 10
"""In a row, before the others are passed over."""
_MAX_TABLE_ITEMS = 10
_EXAMPLES = 3
_MAX_IIS_START = 60
_KEYS = {
    Priority.PIN: "constraints.itemsets",
    Priority.MINED: "mined support",
    Priority.BORDER: "constraints.infrequent_support",
}


@dataclass(frozen=True, eq=False)
class Proof:
    """The constraints numbered in `core` cannot all be met: under σ′ the violation is `bound` or more. False if 0."""

    bound: float
    core: Counts
    by_rounding: bool = False
    """Whether only whole numbers of rows rule the core out, whatever the hard rules."""

    def __bool__(self) -> bool:
        return self.bound > 0

    def __or__(self, other: "Proof") -> "Proof":
        """The higher bound, with the smaller core."""
        if not (self and other):
            return self or other
        return replace(min(self, other, key=lambda proof: len(proof.core)), bound=max(self.bound, other.bound))


NO_PROOF = Proof(0.0, np.zeros(0, np.int64))


class Packing(NamedTuple):
    """Proofs that share no mined support and no pin, so that their bounds add up."""

    proof: Proof
    left: Mask
    """The constraints that a further proof may use."""

    @staticmethod
    def none(constraints: SupportConstraints) -> "Packing":
        return Packing(NO_PROOF, np.ones(len(constraints), bool))

    def plus(self, proof: Proof, constraints: SupportConstraints) -> "Packing":
        if not proof:
            return self
        left = self.left.copy()
        left[proof.core[constraints.priority[proof.core] > Priority.BORDER]] = False
        return Packing(Proof(self.proof.bound + proof.bound, (self.proof | proof).core), left)


def refute(
    constraints: SupportConstraints, chosen: Counts, rules: Rules, budget: Budget, max_listed: int = _PROJECTED_COLUMNS
) -> Proof:
    """A proof, if one is found, that the chosen constraints cannot all be met in `rules.rows` rows."""
    if budget.spent:
        return NO_PROOF
    chosen = np.union1d([0], chosen).astype(np.int64)
    part = constraints.take(chosen)
    proof = _by_counting(part, rules) or _by_solving(part, rules, budget, max_listed)
    return Proof(proof.bound, chosen[proof.core])


def pack_patterns(constraints: SupportConstraints, rules: Rules, budget: Budget) -> Packing:
    """Proofs on the patterns that deduction points to. They need no rows, so a poor answer does not weaken them."""
    packing, failures = Packing.none(constraints), 0
    for within in patterns(crowded(constraints, len(rules.catalog)).itemsets, constraints):
        if budget.spent or failures == _MAX_FEASIBLE_PATTERNS:
            break
        proof = refute(constraints, within[packing.left[within]], rules, budget, MAX_LISTED)
        packing, failures = packing.plus(proof, constraints), 0 if proof else failures + 1
    return packing


def find_proof(
    constraints: SupportConstraints, rules: Rules, supports: Floats, duals: Floats, packing: Packing, budget: Budget
) -> Proof:
    """Add to a packing by looking around the violated constraints, and then try the proofs that take all at once."""
    if count(rules) <= FEW_COLUMNS:
        return refute(constraints, np.arange(len(constraints)), rules, budget)
    violations = constraints.violations(supports)
    in_the_way = (violations > 0) | (np.abs(duals) > 0.05)
    interest = in_the_way + 0.025 * ((supports <= constraints.low) | (supports >= constraints.high))
    left = packing.left.copy()
    budget.show(f"a total violation of {violations.sum():,.0f}; looking for a proof that it cannot be 0")
    for columns, patience in _NEIGHBOURHOODS:
        share = budget.part(0.5)
        for items in _neighbourhoods(constraints, rules, violations, interest, left, columns, share):
            if not patience or share.spent or packing.proof.bound >= violations.sum():
                break
            proof = refute(constraints, np.flatnonzero(constraints.within(items) & left), rules, share)
            packing = packing.plus(proof, constraints)
            left &= packing.left
            patience -= not proof
    found = packing.proof | _by_counting(constraints, rules)
    if enumerable(rules) and duals.any():
        found |= _by_pricing(constraints, rules, duals, budget)
    suspects = np.flatnonzero(in_the_way | (len(constraints) <= _FEW_CONSTRAINTS))
    if found.bound < violations.sum() and budget.left > _WORK_A_CONSTRAINT * len(suspects):
        found |= refute(constraints, suspects, rules, budget)
    return found


def refute_rounding(constraints: SupportConstraints, rules: Rules, budget: Budget) -> Proof:
    """Scaled supports fit fractions of rows, but on dense data no whole rows may put each at its floor or ceiling.

    The proof is an integer program over the contingency table of the items that the most mined itemsets name.
    """
    is_rounded = (constraints.priority == Priority.MINED) & (constraints.high == constraints.low + 1)
    counts = constraints.itemsets.take(is_rounded).item_counts(len(rules.catalog))
    commonest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MAX_TABLE_ITEMS)]
    for size in range(2, len(commonest) + 1):
        if budget.spent:
            break
        budget.show(f"whether whole rows can meet the supports of the {size} commonest items")
        items = np.isin(np.arange(len(counts)), commonest[:size])
        core = np.flatnonzero(constraints.within(items) & (constraints.priority != Priority.PIN))
        cells = Itemsets.of(compress(commonest, held) for held in product((False, True), repeat=size))
        columns = Bounds(cells, np.zeros(len(cells), np.int64), np.full(len(cells), rules.rows))
        model = ifm_model(Program.of(constraints.take(core), columns), _WEIGHTS)
        model.violation.setub(0)
        if Highs(model, budget).branch(budget)[1] == np.inf:
            return Proof(1.0, core, by_rounding=True)
    return NO_PROOF


def _by_pricing(constraints: SupportConstraints, rules: Rules, duals: Floats, budget: Budget) -> Proof:
    """The Lagrangian bound of duals that are at hand, scaled so that no support is priced above one a row."""
    duals = duals / np.abs(duals[constraints.priority > Priority.BORDER]).max(initial=1)
    _, bound = price_exactly(constraints, duals, Itemsets.of(), rules, budget)
    return Proof(integral_bound(bound), np.flatnonzero(duals))


def _by_solving(constraints: SupportConstraints, rules: Rules, budget: Budget, max_listed: int) -> Proof:
    """Solve the model on the constraints' own items: with every column if they are few, and else by generating them."""
    items = constraints.itemsets.item_counts(len(rules.catalog)) > 0
    if not listable(rules) and count(rules, items) > max_listed:
        relaxation = generate(constraints, rules, _WEIGHTS, np.random.default_rng(0), budget, enough=0.01)
        return Proof(integral_bound(relaxation.bound), np.flatnonzero(relaxation.duals))
    columns = projected(rules, items)
    solver = Highs(ifm_model(Program.of(constraints, columns), _WEIGHTS), budget)
    relaxed = solver.relax(budget, interior=len(columns) > _PROJECTED_COLUMNS)
    if relaxed is not None and (bound := integral_bound(relaxed.objective)):
        return Proof(bound, np.flatnonzero(np.abs(relaxed.duals[: len(constraints)]) > 1e-9))
    if len(columns) > FEW_COLUMNS:
        return NO_PROOF
    return Proof(solve_integer(solver, budget.part(0.2))[1], np.arange(len(constraints)))


def _neighbourhoods(
    constraints: SupportConstraints,
    rules: Rules,
    violations: Floats,
    interest: Floats,
    left: Mask,
    columns: int,
    budget: Budget,
) -> Iterator[Mask]:
    """For each violated constraint still `left`, the worst first: its items, and those that tie it most to others.

    A forbidden itemset ties its items as a violated constraint does.
    """
    relevant, size, forbidden = np.flatnonzero(interest), len(rules.catalog), np.ones(len(rules.forbidden), bool)
    itemsets = Itemsets.concat([constraints.itemsets.take(relevant), rules.forbidden])
    interest = np.append(interest[relevant], forbidden)
    seen = set()
    for constraint in np.argsort(-violations, kind="stable")[: np.count_nonzero(violations)]:
        items = np.zeros(size, bool)
        items[constraints.itemsets[constraint]] = True
        if not left[constraint] or count(rules, items) > _PROJECTED_COLUMNS:
            continue
        while not items.all():
            inside = itemsets.sum_over_items(items)
            near = np.flatnonzero((inside > 0) & (inside < itemsets.lengths) & np.append(left[relevant], forbidden))
            pull = interest[near] * 0.25 ** (itemsets.lengths - inside)[near]
            touching = itemsets.take(near)
            scores = np.bincount(touching.items, pull[touching.row_index], size) * ~items
            budget.spend(100 + 0.02 * len(itemsets.items))
            wider = items.copy()
            wider[np.argmax(scores)] = True
            if not scores.any() or count(rules, wider) > columns:
                break
            items = wider
        if items.tobytes() not in seen:
            seen.add(items.tobytes())
            budget.spend(0.02 * len(constraints.itemsets.items))
            yield items


def _by_counting(constraints: SupportConstraints, rules: Rules) -> Proof:
    """The supports of single items add up to the rows in a single-valued column, and to the total length in all."""
    size, column = len(rules.catalog), rules.catalog.column
    singles = np.flatnonzero(constraints.itemsets.lengths == 1)
    items, first = np.unique(constraints.itemsets.take(singles).items, return_index=True)
    singles = singles[first]
    groups = [(column == number, rules.rows, rules.rows) for number in range(rules.catalog.columns)]
    longest = min(rules.max_length, size) * rules.rows
    for members, low, high in [*groups, (np.ones(size, bool), _min_total_length(rules), longest)]:
        inside = singles[members[items]]
        wanted = inside[constraints.low[inside] > 0]
        if (bound := constraints.low[wanted].sum() - high) > 0:
            return Proof(float(bound), np.r_[0, wanted])
        if (bound := low - constraints.high[inside].sum() - rules.rows * (members.sum() - len(inside))) > 0:
            return Proof(float(bound), np.r_[0, inside])
    return NO_PROOF


def _min_total_length(rules: Rules) -> int:
    """Of rows as short as the bounds on duplicates allow. Protected rows count as allowed, which can only lower it."""
    bounds, size = rules.duplicates, len(rules.catalog)
    total, rows = 0, rules.rows
    for length in range(rules.min_length, size + 1):
        listed = bounds.high[bounds.listed.lengths == length]
        taken = min(rows, int(listed.sum()) + (math.comb(size, length) - len(listed)) * bounds.other)
        total, rows = total + taken * length, rows - taken
        if not rows or (not bounds.other and length >= bounds.listed.lengths.max(initial=0)):
            break
    return total


def explain(constraints: SupportConstraints, core: Counts, rules: Rules, budget: Budget) -> tuple[str, ...]:
    """Constraints and hard rules that cannot hold together. Within the budget, none of them can be left out."""
    core = core[core > 0]
    if len(core) <= _MAX_IIS_START:
        core = _iis(constraints, core, rules, budget.part(0.7))
    needed = []
    for words in rules.in_force():
        if refute(constraints, core, without := rules.in_force()[words], budget):
            rules = without
        else:
            needed.append(words)
    if not needed and _whatever_the_size(constraints, core, rules, budget):
        return _constraint_words(constraints, core, rules)
    return (*_constraint_words(constraints, core, rules), *needed, f"rows: {rules.rows:,}")


def explain_rounding(constraints: SupportConstraints, core: Counts, rules: Rules) -> tuple[str, ...]:
    items = rules.catalog.label(np.unique(constraints.itemsets.take(core).items))
    return (
        *(f"{key}: the itemsets within {items}" for kind, key in _KEYS.items() if kind in constraints.priority[core]),
        f"rows: {rules.rows:,}",
        "constraints.tolerance: too little for the scaled supports to be rounded to whole rows together",
    )


def minimum_iis(constraints: SupportConstraints, core: Counts, rules: Rules, budget: Budget) -> Counts:
    """A smallest set of pins that is infeasible, given that `core` is.

    An infeasible set needs a member from outside every set that can be met. So try the smallest set that has one for
    each such set known: either it is infeasible, or it grows into another set that can be met.
    """
    best = _iis(constraints, core[core > 0], rules, budget)
    outsides: list[Counts] = []
    pins, trial = np.flatnonzero(constraints.priority == Priority.PIN), core[:0]
    while len(trial) < len(best) and not budget.spent:
        if len(trial) and refute(constraints, trial, rules, budget):
            return trial
        outsides.append(_left_out(constraints, trial, np.setdiff1d(pins, trial), rules, budget))
        hitting = _hitting_set(outsides, budget)
        trial = best if hitting is None else hitting
    return best


def _iis(constraints: SupportConstraints, core: Counts, rules: Rules, budget: Budget) -> Counts:
    """An irreducible infeasible subset of `core`, by a deletion filter."""
    for constraint in core[np.argsort(-constraints.priority[core], kind="stable")]:
        if constraint in core and (proof := refute(constraints, core[core != constraint], rules, budget)):
            core = proof.core[proof.core > 0]
    return core


def _left_out(constraints: SupportConstraints, kept: Counts, others: Counts, rules: Rules, budget: Budget) -> Counts:
    """Those of `others` that must stay out when as many as can are added to `kept`."""
    if not len(others) or not refute(constraints, np.r_[kept, others], rules, budget):
        return others[:0]
    if len(others) == 1:
        return others
    front, back = np.array_split(others, 2)
    out = _left_out(constraints, kept, front, rules, budget)
    return np.r_[out, _left_out(constraints, np.r_[kept, np.setdiff1d(front, out)], back, rules, budget)]


def _hitting_set(sets: list[Counts], budget: Budget) -> Counts | None:
    if not all(map(len, sets)):
        return None
    members = np.unique(np.concatenate(sets))
    model = ConcreteModel(name="hitting set")
    model.chosen = Var(members.tolist(), domain=Binary)
    model.hit = Constraint(range(len(sets)), rule=lambda _, k: quicksum(model.chosen[m] for m in sets[k].tolist()) >= 1)
    model.size = Objective(expr=quicksum(model.chosen.values()))
    solution, _ = Highs(model, budget).branch(budget)
    return None if solution is None else members[solution.values > 0.5]


def _whatever_the_size(constraints: SupportConstraints, core: Counts, rules: Rules, budget: Budget) -> bool:
    """Whether the conflict stays when there are rows to spare."""
    plenty = int(rules.rows + np.maximum(constraints.low[core], 0).sum())
    sized = replace(constraints, low=np.r_[plenty, constraints.low[1:]], high=np.r_[plenty, constraints.high[1:]])
    return bool(refute(sized, core, replace(rules, rows=plenty), budget))


def _constraint_words(constraints: SupportConstraints, core: Counts, rules: Rules) -> tuple[str, ...]:
    words = []
    for priority, key in _KEYS.items():
        named = core[constraints.priority[core] == priority]
        shown = constraints.take(named if len(named) <= MAX_NAMED else named[:_EXAMPLES])
        for itemset, low, high in zip(shown.itemsets.tolist(), shown.low, shown.high, strict=True):
            words.append(f"{key}: {rules.catalog.label(itemset)} in {_span(low, high, rules.rows)} rows")
        if len(shown) < len(named):
            words.append(f"{key}: {len(named) - len(shown):,} more itemsets")
    return tuple(words)


def _span(low: float, high: float, rows: int) -> str:
    if low == high:
        return f"exactly {low:,.0f}"
    if low <= 0:
        return f"at most {high:,.0f}"
    return f"at least {low:,.0f}" if high >= rows else f"{low:,.0f} to {high:,.0f}"
