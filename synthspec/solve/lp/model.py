"""The IFM_G model of Manco et al., section 3.2, over given goals and columns. Every solve states it through here."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.solve.lp.algebra import (
    ConcreteModel,
    Constraint,
    Integers,
    LinearExpression,
    MonomialTermExpression,
    Objective,
    Var,
)
from synthspec.solve.lp.columns import Columns
from synthspec.solve.lp.goals import Goals, Rank
from synthspec.solve.lp.incidence import Matrix, holds
from synthspec.transactions import Floats


class Shared(NamedTuple):
    """Bounds on duplicates that several columns draw on: row k of `matrix` adds up to at most `room[k]`."""

    matrix: Matrix
    room: NDArray


@dataclass(frozen=True, eq=False)
class Program:
    """A column is a transaction, or an edit of a present row; `matrix` is what one use of it adds to each support."""

    goals: Goals
    matrix: Matrix
    low: NDArray
    high: NDArray
    cost: NDArray | None = None
    shared: Shared | None = None
    start: NDArray | None = None
    """Duplicates to stay near: each copy fewer is a miss at the last rank."""

    @staticmethod
    def of(goals: Goals, columns: Columns, start: NDArray | None = None) -> "Program":
        return Program(goals, holds(goals.itemsets, columns.transactions), columns.low, columns.high, start=start)


def ifm_model(program: Program, weights: Floats) -> ConcreteModel:
    """Minimise the weighted miss. The duplicates are the first variables, and the supports the first constraints."""
    goals = program.goals
    model = ConcreteModel(name="IFM_G")

    # δ′, like every other rule on the copies of a transaction, is a bound on its column: (9) in the paper.
    bounds = list(zip(program.low.tolist(), program.high.tolist(), strict=True))
    model.duplicates = Var(range(len(bounds)), domain=Integers, bounds=lambda _, column: bounds[column])
    duplicates = list(model.duplicates.values())

    # The artificial variables take up what a support lacks or has too much: (6) to (8), (10) and (11).
    model.short = Var(np.flatnonzero(np.isfinite(goals.low)).tolist(), bounds=(0, None))
    model.excess = Var(np.flatnonzero(np.isfinite(goals.high)).tolist(), bounds=(0, None))
    supports = list(_sums(program.matrix, duplicates, len(goals)))
    misses: list[list[Any]] = [[] for _ in Rank]
    for goal, short in model.short.items():
        supports[goal].append(short)
        misses[goals.rank[goal]].append(short)
    for goal, excess in model.excess.items():
        supports[goal].append(-excess)
        misses[goals.rank[goal]].append(excess)
    model.support = _between(goals.low, supports, goals.high)

    if program.shared is not None:
        matrix, room = program.shared
        model.shared = _between(np.full(len(room), -np.inf), list(_sums(matrix, duplicates, len(room))), room)
    if program.start is not None:
        present = np.flatnonzero(program.start).tolist()
        model.dropped = Var(present, bounds=(0, None))
        kept = [[duplicates[column], model.dropped[column]] for column in present]
        model.near = _between(program.start[present], kept, np.full(len(present), np.inf))
        misses[Rank.START] += model.dropped.values()

    model.miss = Var(range(len(Rank)), domain=Integers, bounds=(0, None))
    model.total = Constraint(range(len(Rank)), rule=lambda _, rank: LinearExpression(misses[rank]) == model.miss[rank])
    costs = [] if program.cost is None else zip(program.cost.tolist(), duplicates, strict=True)
    terms = [*zip(weights.tolist(), model.miss.values(), strict=True), *costs]
    model.violation = Objective(expr=LinearExpression(list(map(MonomialTermExpression, terms))))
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
