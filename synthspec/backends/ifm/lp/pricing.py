"""Exact pricing, and the lower bound that it gives for any duals."""

from typing import Any

import numpy as np

from synthspec.backends.ifm.lp.algebra import Binary, ConcreteModel, ConstraintList, Objective, Var, quicksum
from synthspec.backends.ifm.lp.budget import Budget
from synthspec.backends.ifm.lp.columns import Columns
from synthspec.backends.ifm.lp.goals import Goals
from synthspec.backends.ifm.lp.highs import Highs
from synthspec.backends.ifm.lp.incidence import values_of
from synthspec.constraints.rules import Rules
from synthspec.transactions import Floats, Itemsets

SLACK = 1e-6
"""By how much HiGHS may misjudge the best column. A bound gives this much away for each row."""


def price_exactly(goals: Goals, duals: Floats, pool: Itemsets, rules: Rules, budget: Budget) -> tuple[Itemsets, float]:
    """The best transaction outside the pool if it would help, and a bound on the weighted miss of any dataset.

    The bound is Lagrangian, so it holds for any duals no larger than the weights, optimal or not: it is what the goals
    are worth at these prices, less the most that `rows` rows within their bounds on duplicates can be worth.
    """
    known, _ = Itemsets.concat([pool, rules.duplicates.listed]).distinct()
    known = known.take(rules.allows(known))
    columns = Columns(known, *rules.duplicates.of(known))
    values = values_of(known, goals.itemsets, duals)
    # Columns at their upper bound would win the pricing problem again and again, so it is told to pass them by.
    passed = (values > SLACK) | (rules.duplicates.other == 0)
    found, best = Itemsets.of(), -np.inf
    if rules.duplicates.other > 0:
        solver = Highs(_pricing_model(goals.itemsets, duals, known.take(passed), rules), budget)
        solution, bound = solver.branch(budget)
        best = SLACK - bound
        if solution is not None and solution.objective < -SLACK:
            found = Itemsets.of([np.flatnonzero(solution.values[: len(rules.catalog)] > 0.5).tolist()])
    waiting = known.take((values > SLACK) & (columns.high > 0) & (pool.find(known) < 0))
    priced = duals != 0
    worth = np.sum(duals[priced] * np.where(duals > 0, goals.low, goals.high)[priced])
    return Itemsets.concat([found, waiting]), float(worth) - _most_worth(columns, values, best, rules.rows)


def _most_worth(columns: Columns, values: Floats, best_other: float, rows: int) -> float:
    """Fill the rows greedily, from the known columns and from any number of others worth `best_other`."""
    room = np.r_[np.maximum(columns.high - columns.low, 0), rows]
    worth = np.r_[values, best_other]
    order = np.argsort(-worth, kind="stable")
    taken = np.diff(np.minimum(np.r_[0, np.cumsum(room[order])], max(rows - columns.low.sum(), 0)))
    return float(np.sum(columns.low * values) + np.sum(taken[taken > 0] * worth[order][taken > 0]))


def _pricing_model(itemsets: Itemsets, duals: Floats, passed: Itemsets, rules: Rules) -> ConcreteModel:
    """Choose the items of an allowed transaction, other than those `passed`, that holds the most in duals."""
    size, column = len(rules.catalog), rules.catalog.column
    priced = np.flatnonzero(duals)
    model = ConcreteModel(name="pricing")
    model.has = Var(range(size), domain=Binary)
    model.holds = Var(range(len(priced)), bounds=(0, 1))
    model.length = Var(bounds=(rules.min_length, max(min(rules.max_length, size), rules.min_length)))
    model.rules = ConstraintList()

    def held(items: Any) -> Any:
        return quicksum(model.has[item] for item in items)

    model.rules.add(held(range(size)) == model.length)
    for number in range(rules.catalog.columns):
        model.rules.add(held(np.flatnonzero(column == number).tolist()) == 1)
    for itemset in rules.forbidden.tolist():
        model.rules.add(held(itemset) <= len(itemset) - 1)
    for transaction in passed.tolist():
        model.rules.add(2 * held(transaction) - model.length <= len(transaction) - 1)
    terms = list(zip(duals[priced].tolist(), model.holds.values(), strict=True))
    for (dual, holds), itemset in zip(terms, itemsets.take(priced).tolist(), strict=True):
        if dual < 0:
            model.rules.add(holds >= held(itemset) - len(itemset) + 1)
        else:
            for item in itemset:
                model.rules.add(holds <= model.has[item])
    model.reduced_cost = Objective(expr=quicksum(-dual * holds for dual, holds in terms))
    return model
