"""The boundary to HiGHS: a linear Pyomo model goes in, is solved within a budget, and arrays come out.

An integer solve dives from the fractional optimum first, and uses branch and bound if that leaves a gap.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import highspy
import numpy as np
from numpy.typing import ArrayLike
from pyomo.core import ConcreteModel, Constraint, Objective, Var
from pyomo.repn.standard_repn import generate_standard_repn

from synthspec.core.itemsets import Floats, Items
from synthspec.solve.budget import Budget
from synthspec.solve.lp.model import TOLERANCE, integral_bound
from synthspec.solve.support_constraints import Priority

_Status = highspy.HighsModelStatus

_MAX_BRANCHING = 2_000_000
_MAX_BRANCHED = 500
_MAX_BRANCHED_NEARBY = 6000
_RADIUS = 2


class Solution(NamedTuple):
    values: Floats
    objective: float
    duals: Floats
    """Of the constraints; meaningless after an integer solve."""


class Highs:
    """Variables and constraints keep the order in which the model declares them. Every model is a minimisation."""

    def __init__(self, model: ConcreteModel, budget: Budget) -> None:
        variables = list(model.component_data_objects(Var))
        self._places = {id(variable): place for place, variable in enumerate(variables)}
        self.integer = self.places(variable for variable in variables if variable.is_integer())
        self.low, self.high = _limits([variable.bounds for variable in variables])
        self._highs = highspy.Highs()
        # One thread, because parallel HiGHS takes a different path on each machine.
        self._set(output_flag=False, threads=1, mip_rel_gap=0.0)
        _check(self._highs.addVars(len(variables), self.low, self.high))
        self._rows, self._entries = self._add_constraints(model)
        self.minimise(next(model.component_data_objects(Objective)).expr)
        budget.spend(1000 + 10 * len(variables) + 25 * self._rows + 1.0 * self._entries)

    def places(self, variables: Iterable[Any]) -> Items:
        return np.array([self._places[id(variable)] for variable in variables], np.int32)

    def minimise(self, expression: Any) -> None:
        linear = generate_standard_repn(expression, quadratic=False)
        self.costs = np.zeros(len(self.low))
        self.costs[self.places(linear.linear_vars)] = linear.linear_coefs
        _check(self._highs.changeColsCost(len(self.low), np.arange(len(self.low), dtype=np.int32), self.costs))

    def restrict(self, places: Items, low: ArrayLike, high: ArrayLike) -> None:
        self.low[places], self.high[places] = low, high
        places = np.sort(places)
        _check(self._highs.changeColsBounds(len(places), places, self.low[places], self.high[places]))

    def relax(self, budget: Budget, interior: bool = False, vertex: bool = True) -> Solution | None:
        """The fractional optimum; None if there is none or the budget ran out. Simplex resumes where it stopped."""
        work = self._interior_work if interior else self._simplex_work
        limit = int(np.clip(budget.left / work, 0, 2**30))
        self._set(solver="ipx" if interior else "simplex", run_crossover="on" if vertex else "off")
        self._set(simplex_iteration_limit=2**30 if interior else limit, ipm_iteration_limit=limit)
        self._run(budget)
        info = self._highs.getInfo()
        pivots = max(info.simplex_iteration_count, 0) + max(info.crossover_iteration_count, 0) / 4
        budget.spend(300 + 0.1 * self._entries + self._simplex_work * pivots)
        budget.spend(self._interior_work * max(info.ipm_iteration_count, 0))
        return self._solution() if self._highs.getModelStatus() == _Status.kOptimal else None

    def branch(self, budget: Budget, known: Floats | None = None, gap: float = 1e-7) -> tuple[Solution | None, float]:
        """The best integer solution that branch and bound finds, starting from `known`, and its proved lower bound."""
        self._make(highspy.HighsVarType.kInteger)
        self._set(solver="choose", run_crossover="on", simplex_iteration_limit=2**30, ipm_iteration_limit=2**30)
        # These heuristics solve integer programs of their own, whose work can be neither counted nor interrupted.
        self._set(mip_heuristic_run_rins=False, mip_heuristic_run_rens=False, mip_heuristic_run_root_reduced_cost=False)
        self._set(mip_abs_gap=gap)
        if known is not None:
            self._highs.setSolution(len(known), np.arange(len(known), dtype=np.int32), known)

        def charge(_: Any) -> None:
            budget.spend(30 * self._simplex_work)  # Between two looks that branch and bound takes at its limits.

        self._highs.cbMipInterrupt.subscribe(charge)
        self._run(budget)
        self._highs.cbMipInterrupt.unsubscribe(charge)
        budget.spend(5000 + 5 * self._entries)
        info, status = self._highs.getInfo(), self._highs.getModelStatus()
        found = self._solution() if info.primal_solution_status == highspy.kSolutionStatusFeasible else None
        bound = info.mip_dual_bound if status in (_Status.kOptimal, _Status.kInterrupt) else -np.inf
        self._make(highspy.HighsVarType.kContinuous)
        return found, np.inf if status == _Status.kInfeasible else bound

    @property
    def _simplex_work(self) -> float:
        return 5 + 0.015 * self._rows + 0.003 * self._entries

    @property
    def _interior_work(self) -> float:
        return 50 + self._entries * (0.1 + 0.003 * self._rows**0.5)

    def _add_constraints(self, model: ConcreteModel) -> tuple[int, int]:
        bounds: list[list[float | None]] = []
        starts: list[int] = []
        variables: list[Any] = []
        coefficients: list[float] = []
        for constraint in model.component_data_objects(Constraint):
            low, body, high = constraint.to_bounded_expression(evaluate_bounds=True)
            linear = generate_standard_repn(body, quadratic=False)
            bounds.append([None if limit is None else limit - linear.constant for limit in (low, high)])
            starts.append(len(variables))
            variables += linear.linear_vars
            coefficients += linear.linear_coefs
        lows, highs = _limits(bounds)
        firsts, places, values = np.array(starts, np.int32), self.places(variables), np.array(coefficients, float)
        _check(self._highs.addRows(len(bounds), lows, highs, len(variables), firsts, places, values))
        return len(bounds), len(variables)

    def _make(self, kind: Any) -> None:
        kinds = np.full(len(self.integer), int(kind), np.uint8)
        _check(self._highs.changeColsIntegrality(len(self.integer), self.integer, kinds))

    def _set(self, **options: bool | float | str) -> None:
        for name, value in options.items():
            _check(self._highs.setOptionValue(name, value), f"the option {name}={value}")

    def _solution(self) -> Solution:
        solution = self._highs.getSolution()
        values = np.array(solution.col_value)
        return Solution(values, float(np.sum(values * self.costs)), np.array(solution.row_dual))

    def _run(self, budget: Budget) -> None:
        """Solve in a second thread, which leaves this one free to show progress and to hear Ctrl-C."""
        cancelled, finished = threading.Event(), threading.Event()

        def poll(event: Any) -> None:
            event.interrupt(cancelled.is_set() or budget.spent)

        def run() -> None:
            try:
                self._highs.run()
            finally:
                finished.set()

        hooks = self._highs.cbSimplexInterrupt, self._highs.cbIpmInterrupt, self._highs.cbMipInterrupt
        for hook in hooks:
            hook.subscribe(poll)
        worker = threading.Thread(target=run)
        worker.start()
        try:
            while not finished.wait(0.2):
                budget.show()
        finally:
            cancelled.set()
            worker.join()
            for hook in hooks:
                hook.unsubscribe(poll)


def _limits(bounds: Sequence[Sequence[float | None]]) -> tuple[Floats, Floats]:
    """Pyomo has None where HiGHS has an infinity."""
    low, high = np.array(bounds, float).reshape(-1, 2).T
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def _check(status: Any, what: str = "a change to its model") -> None:
    """HiGHS reports a refusal only by its return code."""
    if status == highspy.HighsStatus.kError:
        raise RuntimeError(f"HiGHS refused {what}")


def solve_integer(solver: Highs, budget: Budget, known: Solution | None = None) -> tuple[Solution | None, float]:
    """The best integer solution found, no worse than `known`, and a proved bound. The objective must be integral."""
    relaxed = solver.relax(budget)
    if relaxed is None:
        return known, 0.0
    bound = integral_bound(relaxed.objective)
    dived = relaxed if _reaches(known, bound) else dive(solver, relaxed, budget.part(0.5))
    if is_integral(solver, dived):
        known = better(known, dived)
    if _reaches(known, bound) or budget.spent:
        return known, bound
    budget = budget.part(1, _MAX_BRANCHING)
    if len(solver.low) > _MAX_BRANCHED:
        return better(known, branch_near(solver, known or dived, budget)), bound
    found, proved = solver.branch(budget, None if known is None else known.values)
    return better(known, found), max(bound, integral_bound(proved))


def branch_near(solver: Highs, solution: Solution, budget: Budget) -> Solution | None:
    """Branch and bound within a few rows of a solution, which proves nothing.

    On thousands of variables with wide ranges, HiGHS spends minutes in steps that cannot be interrupted.
    """
    if len(solver.low) > _MAX_BRANCHED_NEARBY:
        return None
    places = np.setdiff1d(np.arange(len(solver.low), dtype=np.int32), solver.integer[-len(Priority) :])
    low, high, centre = solver.low[places], solver.high[places], np.rint(solution.values[places])
    solver.restrict(places, np.maximum(low, centre - _RADIUS), np.minimum(high, centre + _RADIUS))
    found, _ = solver.branch(budget, solution.values if is_integral(solver, solution) else None, gap=0.9)
    solver.restrict(places, low, high)
    return found


def dive(solver: Highs, solution: Solution, budget: Budget) -> Solution:
    """Fix the duplicates that are nearly integral, solve again, and so on. At a dead end, the last fractional point."""
    integer = solver.integer[: -len(Priority)]
    low, high = solver.low[integer], solver.high[integer]
    while not is_integral(solver, solution):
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


def is_integral(solver: Highs, solution: Solution) -> bool:
    values = solution.values[solver.integer[: -len(Priority)]]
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
