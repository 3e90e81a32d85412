"""The model with every column listed, solved as an integer program one rank after another."""

from typing import NamedTuple

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.columns import Columns
from synthspec.solve.lp.goals import Goals, Rank, total_miss
from synthspec.solve.lp.highs import Highs, Solution
from synthspec.solve.lp.integer import least
from synthspec.solve.lp.model import Program, ifm_model
from synthspec.transactions import Counts, Floats, Itemsets

_WORK_ON_A_TIE = 500_000


class Outright(NamedTuple):
    rows: Itemsets | None
    bounds: Floats
    """For each rank, a proved bound on its miss where the earlier ranks miss no more than they do in `rows`."""


def solve_outright(goals: Goals, columns: Columns, start: Itemsets | None, budget: Budget) -> Outright:
    goals = goals.take(goals.binding(columns.transactions))
    program = Program.of(goals, columns, None if start is None else columns.duplicates_in(start))
    model = ifm_model(program, total_miss(1))
    solver = Highs(model, budget)
    bounds = np.zeros(len(Rank))
    best = None if program.start is None else _evaluate(solver, program.start, budget)
    for rank in Rank:
        place = solver.places([model.miss[rank]])
        if best is None or best.values[place[0]] > 0.5:
            budget.show(f"every column is listed; minimising the miss on {rank.name.lower()}")
            solver.minimise(model.miss[rank])
            share = budget.part(0.8) if rank <= Rank.MINED else budget.part(0.5, _WORK_ON_A_TIE)
            best, bounds[rank] = least(solver, share, best and best._replace(objective=best.values[place[0]]))
        if best is None:
            return Outright(None, bounds)
        solver.restrict(place, 0, round(best.values[place[0]]))
    return Outright(best and columns.rows(best.values[: len(columns)]), bounds)


def _evaluate(solver: Highs, duplicates: Counts, budget: Budget) -> Solution | None:
    """The solution that has these duplicates."""
    places = solver.integer[: len(duplicates)]
    low, high = solver.low[places], solver.high[places]
    solver.restrict(places, duplicates, duplicates)
    solution = solver.relax(budget)
    solver.restrict(places, low, high)
    return solution
