"""Targets for an infeasible instance: its bounds, moved as little as the model finds, one pattern at a time."""

from dataclasses import replace

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.problem.rules import Rules
from synthspec.solve.budget import Budget
from synthspec.solve.lp.columns import FEW_COLUMNS, projected
from synthspec.solve.lp.deduction import patterns
from synthspec.solve.lp.highs import Highs, dive
from synthspec.solve.lp.model import Program, ifm_model
from synthspec.solve.support_constraints import Priority, SupportConstraints


def targets(constraints: SupportConstraints, crowded: Itemsets, rules: Rules, budget: Budget) -> SupportConstraints:
    """Bounds that rows cut down to each pattern among the `crowded` itemsets can meet. `rows` and σ′ stay."""
    constraints = replace(constraints, low=constraints.low.copy(), high=constraints.high.copy())
    weights = constraints.weights()
    for within in patterns(crowded, constraints):
        if budget.spent:
            break
        part = constraints.take(within)
        program = Program.of(part, projected(rules, part.itemsets.item_counts(len(rules.catalog)) > 0))
        solver = Highs(ifm_model(program, weights), budget)
        if (relaxed := solver.relax(budget, interior=len(program.low) > FEW_COLUMNS)) is None:
            continue
        supports = np.rint(program.matrix.times(dive(solver, relaxed, budget.part(0.3)).values, len(part)))
        moved = (part.violations(supports) > 0) & (part.priority > Priority.BORDER)
        constraints.low[within[moved]] = constraints.high[within[moved]] = supports[moved]
    return constraints
