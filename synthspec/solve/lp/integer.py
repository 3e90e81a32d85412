"""From the fractional optimum to whole duplicates: a dive first, and branch and bound if that leaves a gap."""

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.goals import TOLERANCE, Rank, whole
from synthspec.solve.lp.highs import Highs, Solution
from synthspec.transactions import Floats, Items

_MOST_BRANCHING = 2_000_000
_BRANCHABLE = 500
_BRANCHABLE_NEARBY = 6000
_RADIUS = 2


def least(solver: Highs, budget: Budget, known: Solution | None = None) -> tuple[Solution | None, float]:
    """The best whole solution found, no worse than `known`, and a proved bound. The objective must be whole."""
    relaxed = solver.relax(budget)
    if relaxed is None:
        return known, 0.0
    bound = whole(relaxed.objective)
    dived = relaxed if _reaches(known, bound) else dive(solver, relaxed, budget.part(0.5))
    if is_whole(solver, dived):
        known = better(known, dived)
    if _reaches(known, bound) or budget.spent:
        return known, bound
    budget = budget.part(1, _MOST_BRANCHING)
    if len(solver.low) > _BRANCHABLE:
        return better(known, branch_near(solver, known or dived, budget)), bound
    found, proved = solver.branch(budget, None if known is None else known.values)
    return better(known, found), max(bound, whole(proved))


def branch_near(solver: Highs, solution: Solution, budget: Budget) -> Solution | None:
    """Branch and bound within a few rows of a solution, which proves nothing.

    On thousands of variables with wide ranges, HiGHS spends minutes in steps that cannot be interrupted.
    """
    if len(solver.low) > _BRANCHABLE_NEARBY:
        return None
    places = np.setdiff1d(np.arange(len(solver.low), dtype=np.int32), solver.integer[-len(Rank) :])
    low, high, centre = solver.low[places], solver.high[places], np.rint(solution.values[places])
    solver.restrict(places, np.maximum(low, centre - _RADIUS), np.minimum(high, centre + _RADIUS))
    found, _ = solver.branch(budget, solution.values if is_whole(solver, solution) else None, gap=0.9)
    solver.restrict(places, low, high)
    return found


def dive(solver: Highs, solution: Solution, budget: Budget) -> Solution:
    """Fix the duplicates that are nearly whole, solve again, and so on. At a dead end, the last fractional point."""
    integer = solver.integer[: -len(Rank)]
    low, high = solver.low[integer], solver.high[integer]
    while not is_whole(solver, solution):
        values = solution.values[integer]
        distance = np.abs(values - np.rint(values))
        fractional = np.flatnonzero(distance > TOLERANCE)
        nearest = fractional[np.argsort(distance[fractional], kind="stable")[: len(fractional) // 4 + 1]]
        deeper = _fix(solver, integer[nearest], values[nearest], budget)
        if deeper is None:
            break
        solution = deeper
    solver.restrict(integer, low, high)
    return solution


def is_whole(solver: Highs, solution: Solution) -> bool:
    values = solution.values[solver.integer[: -len(Rank)]]
    return bool((np.abs(values - np.rint(values)) <= TOLERANCE).all())


def better(first: Solution | None, second: Solution | None) -> Solution | None:
    if first is None or second is None:
        return first or second
    return second if second.objective < first.objective - TOLERANCE else first


def _fix(solver: Highs, places: Items, values: Floats, budget: Budget) -> Solution | None:
    for rounded in np.rint(values), np.floor(values):
        solver.restrict(places, rounded, rounded)
        if (solution := solver.relax(budget)) is not None:
            return solution
    return None


def _reaches(solution: Solution | None, bound: float) -> bool:
    return solution is not None and solution.objective < bound + 0.5
