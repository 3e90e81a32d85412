"""From the fractional optimum to whole duplicates: a dive first, and branch and bound if that leaves a gap."""

import numpy as np

from synthspec.backends.ifm.lp.budget import Budget
from synthspec.backends.ifm.lp.goals import TOLERANCE, Rank, whole
from synthspec.backends.ifm.lp.highs import Highs, Solution


def least(solver: Highs, budget: Budget, known: Solution | None = None) -> tuple[Solution | None, float]:
    """The best whole solution found, no worse than `known`, and a proved bound. The objective must be whole."""
    relaxed = solver.relax(budget)
    if relaxed is None:
        return known, 0.0
    bound = whole(relaxed.objective)
    if not _reaches(known, bound):
        known = better(known, dive(solver, relaxed, budget.part(0.5)))
    if not _reaches(known, bound) and not budget.spent:
        found, proved = solver.branch(budget, None if known is None else known.values)
        known, bound = better(known, found), max(bound, whole(proved))
    return known, bound


def dive(solver: Highs, solution: Solution, budget: Budget) -> Solution | None:
    """Fix the duplicates that are nearly whole, solve again, and so on. None if that leads nowhere in time."""
    integer = solver.integer[: -len(Rank)]
    low, high = solver.low[integer], solver.high[integer]
    current: Solution | None = solution
    while current is not None:
        values = current.values[integer]
        distance = np.abs(values - np.rint(values))
        fractional = np.flatnonzero(distance > TOLERANCE)
        if not len(fractional):
            break
        nearest = fractional[np.argsort(distance[fractional], kind="stable")[: len(fractional) // 5 + 1]]
        current = _fix(solver, integer[nearest], values[nearest], budget)
    solver.restrict(integer, low, high)
    return current


def better(first: Solution | None, second: Solution | None) -> Solution | None:
    if first is None or second is None:
        return first or second
    return second if second.objective < first.objective - TOLERANCE else first


def _fix(solver: Highs, places: np.ndarray, values: np.ndarray, budget: Budget) -> Solution | None:
    for rounded in np.rint(values), np.floor(values):
        solver.restrict(places, rounded, rounded)
        if (solution := solver.relax(budget)) is not None:
            return solution
    return None


def _reaches(solution: Solution | None, bound: float) -> bool:
    return solution is not None and solution.objective < bound + 0.5
