"""The IFM_G model of Manco et al., section 3.2, over given constraints and columns. Every solve is stated here."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pyomo.core import ConcreteModel, Constraint, Integers, Objective, Var
from pyomo.core.expr import LinearExpression, MonomialTermExpression

from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Floats
from synthspec.solve.lp.columns import Matrix, holds
from synthspec.solve.support_constraints import Priority, SupportConstraints

TOLERANCE = 1e-5


def total_violation(hard: float) -> Floats:
    """Weights that count the violation on supports in rows, at a penalty of `hard` for breaking `rows` or σ′."""
    return np.array([hard, hard, 1, 1, 0, 0], float)


def integral_bound(bound: float) -> float:
    """The least whole number that a computed lower bound allows."""
    return max(0.0, float(np.ceil(bound - 1e-3)))


class SharedBounds(NamedTuple):
    """Bounds on duplicates that several columns draw on: row k of `matrix` adds up to at most `room[k]`."""

    matrix: Matrix
    room: NDArray


@dataclass(frozen=True, eq=False)
class Program:
    """A column is a transaction, or an edit of a present row; `matrix` is what one use of it adds to each support."""

    constraints: SupportConstraints
    matrix: Matrix
    low: NDArray
    high: NDArray
    cost: NDArray | None = None
    shared: SharedBounds | None = None
    start: NDArray | None = None
    """Duplicates to stay near: each copy fewer is a violation at the last priority."""

    @staticmethod
    def of(constraints: SupportConstraints, columns: Bounds, start: NDArray | None = None) -> "Program":
        matrix = holds(constraints.itemsets, columns.itemsets)
        return Program(constraints, matrix, columns.low, columns.high, start=start)


def ifm_model(program: Program, weights: Floats) -> ConcreteModel:
    """Minimise the weighted violation. The duplicates are the first variables, and supports the first constraints."""
    constraints = program.constraints
    model = ConcreteModel(name="IFM_G")

    # δ′, like every other rule on the copies of a transaction, is a bound on its column: (9) in the paper.
    bounds = list(zip(program.low.tolist(), program.high.tolist(), strict=True))
    model.duplicates = Var(range(len(bounds)), domain=Integers, bounds=lambda _, column: bounds[column])
    duplicates = list(model.duplicates.values())

    # The artificial variables take up what a support lacks or has too much: (6) to (8), (10) and (11).
    model.short = Var(np.flatnonzero(np.isfinite(constraints.low)).tolist(), bounds=(0, None))
    model.excess = Var(np.flatnonzero(np.isfinite(constraints.high)).tolist(), bounds=(0, None))
    supports = list(_sums(program.matrix, duplicates, len(constraints)))
    violations: list[list[Any]] = [[] for _ in Priority]
    for constraint, short in model.short.items():
        supports[constraint].append(short)
        violations[constraints.priority[constraint]].append(short)
    for constraint, excess in model.excess.items():
        supports[constraint].append(-excess)
        violations[constraints.priority[constraint]].append(excess)
    model.support = _between(constraints.low, supports, constraints.high)

    if program.shared is not None:
        matrix, room = program.shared
        model.shared = _between(np.full(len(room), -np.inf), list(_sums(matrix, duplicates, len(room))), room)
    if program.start is not None:
        present = np.flatnonzero(program.start).tolist()
        model.dropped = Var(present, bounds=(0, None))
        kept = [[duplicates[column], model.dropped[column]] for column in present]
        model.near = _between(program.start[present], kept, np.full(len(present), np.inf))
        violations[Priority.START] += model.dropped.values()

    model.violation = Var(range(len(Priority)), domain=Integers, bounds=(0, None))
    model.total = Constraint(
        range(len(Priority)),
        rule=lambda _, priority: LinearExpression(violations[priority]) == model.violation[priority],
    )
    costs = [] if program.cost is None else zip(program.cost.tolist(), duplicates, strict=True)
    terms = [*zip(weights.tolist(), model.violation.values(), strict=True), *costs]
    model.cost = Objective(expr=LinearExpression(list(map(MonomialTermExpression, terms))))
    return model


def _sums(matrix: Matrix, variables: list[Any], rows: int) -> Iterator[list[Any]]:
    """The terms of each row of a matrix of ones and minus ones."""
    signed = variables + ([-variable for variable in variables] if (matrix.values < 0).any() else [])
    terms = [signed[place] for place in (matrix.columns + len(variables) * (matrix.values < 0)).tolist()]
    for start, end in pairwise(np.searchsorted(matrix.rows, np.arange(rows + 1)).tolist()):
        yield terms[start:end]


def _between(low: NDArray, terms: list[list[Any]], high: NDArray) -> Constraint:
    rows = list(zip(low.tolist(), map(LinearExpression, terms), high.tolist(), strict=True))
    return Constraint(range(len(rows)), rule=lambda _, row: rows[row])
