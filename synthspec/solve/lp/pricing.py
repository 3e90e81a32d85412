"""Exact pricing, and the lower bound that it gives for any duals."""

from typing import Any

import numpy as np

from synthspec.solve.lp.algebra import Binary, ConcreteModel, ConstraintList, Objective, Var, quicksum
from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.columns import Columns
from synthspec.solve.lp.goals import Goals
from synthspec.solve.lp.highs import Highs
from synthspec.solve.lp.incidence import values_of
from synthspec.constraints.rules import Rules
from synthspec.transactions import Floats, Itemsets

ENUMERABLE_ITEMS = 21
SLACK = 1e-6
"""By how much HiGHS may misjudge the best column. A bound gives this much away for each row."""


def price_exactly(
    goals: Goals, duals: Floats, pool: Itemsets, rules: Rules, budget: Budget, wanted: int = 1
) -> tuple[Itemsets, float]:
    """Transactions outside the pool that would help, if any would, and a bound on the weighted miss of any dataset.

    The bound is Lagrangian, so it holds for any duals no larger than the weights, optimal or not: it is what the goals
    are worth at these prices, less the most that `rows` rows within their bounds on duplicates can be worth.
    """
    if enumerable(rules):
        known, others = _best_of_all(goals.itemsets, duals, len(pool) + wanted, rules, budget), -np.inf
    else:
        known, others = _best_by_branching(goals.itemsets, duals, pool, rules, budget)
    known, _ = Itemsets.concat([known, rules.duplicates.listed]).distinct()
    known = known.take(rules.allows(known))
    columns = Columns(known, *rules.duplicates.of(known))
    values = values_of(known, goals.itemsets, duals)
    entering = np.flatnonzero((values > SLACK) & (columns.high > 0) & (pool.find(known) < 0))
    entering = entering[np.argsort(-values[entering], kind="stable")[:wanted]]
    priced = duals != 0
    worth = np.sum(duals[priced] * np.where(duals > 0, goals.low, goals.high)[priced])
    return known.take(entering), float(worth) - _most_worth(columns, values, others, rules.rows)


def enumerable(rules: Rules) -> bool:
    """Whether every transaction can be priced, though there may be too many to list in a model."""
    return len(rules.catalog) <= ENUMERABLE_ITEMS and rules.duplicates.other > 0


def _best_of_all(itemsets: Itemsets, duals: Floats, more: int, rules: Rules, budget: Budget) -> Itemsets:
    """The best transactions: enough to fill the rows, and `more`. Here a transaction is the number with its bits."""
    size, column = len(rules.catalog), rules.catalog.column
    bits, every = 1 << np.arange(size), np.arange(1 << size, dtype=np.uint32)
    values = np.bincount(itemsets.sum_over_items(bits), duals, len(every))
    values[rules.forbidden.sum_over_items(bits)] = -np.inf
    for bit in bits:
        halves = values.reshape(-1, 2, bit)
        halves[:, 1] += halves[:, 0]
    lengths = np.bitwise_count(every)
    allowed = (
        np.isfinite(values) & (lengths >= min(rules.min_length, size + 1)) & (lengths <= min(rules.max_length, size))
    )
    for number in range(rules.catalog.columns):
        allowed &= np.bitwise_count(every & int(bits[column == number].sum())) == 1
    allowed[rules.duplicates.listed.sum_over_items(bits)] = False
    best, enough = np.flatnonzero(allowed), rules.rows // rules.duplicates.other + 1 + more
    if enough < len(best):
        # Short transactions win ties, of which there are many.
        cut = np.partition(values[best], -enough)[-enough]
        best = best[values[best] >= cut]
        best = best[np.lexsort((lengths[best], -values[best]))[:enough]]
    budget.spend(0.004 * size * len(every) + 2 * len(best))
    owners, items = np.nonzero(best[:, None] & bits)
    return Itemsets.from_cells(owners, items, len(best))


def _best_by_branching(
    itemsets: Itemsets, duals: Floats, pool: Itemsets, rules: Rules, budget: Budget
) -> tuple[Itemsets, float]:
    """The pool with the best other transaction, and a bound on the value of any that is not among them or listed."""
    if rules.duplicates.other == 0:
        return pool, -np.inf
    known, _ = Itemsets.concat([pool, rules.duplicates.listed]).distinct()
    # Columns at their upper bound would win again and again, so the pricing problem is told to pass them by.
    passed = known.take(values_of(known, itemsets, duals) > SLACK)
    solution, bound = Highs(_pricing_model(itemsets, duals, passed, rules), budget).branch(budget)
    found = [] if solution is None else [np.flatnonzero(solution.values[: len(rules.catalog)] > 0.5).tolist()]
    return Itemsets.concat([pool, Itemsets.of(found)]), SLACK - bound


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
