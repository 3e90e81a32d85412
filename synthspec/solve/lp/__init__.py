"""The IFM_G model, active in Pyomo and solved by HiGHS. Neither is imported until a solve needs it."""

import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.models.model import Trace
from synthspec.problem.instance import Instance
from synthspec.solve.budget import Budget
from synthspec.solve.lp.columns import FEW_COLUMNS, count
from synthspec.solve.lp.deduction import crowded
from synthspec.solve.support_constraints import SupportConstraints
from synthspec.spec.schema import IfmOptions

if TYPE_CHECKING:
    from synthspec.solve.lp.solver import Solver

_WORK_FROM_A_START = 10_000_000
_WORK_FROM_NOTHING = 60_000_000


def few_items(instance: Instance) -> bool:
    """Whether listing every transaction and solving the enumerated integer program is quick."""
    return count(instance.rules) <= FEW_COLUMNS


def _is_as_mined(instance: Instance) -> bool:
    """Whether the source has such supports, in proportion."""
    cap, threshold = instance.border_cap, instance.threshold
    return not instance.pinned.any() and (cap is None or bool(threshold and cap >= threshold - 1))


def within_reach(instance: Instance, options: IfmOptions, deadline: float | None) -> Instance:
    """The instance itself or, if deduction shows it to be infeasible, one with supports nearby that rows can have.

    A search for supports that no rows have never comes to rest, and leaves many wrong that could be right.
    """
    if _is_as_mined(instance):
        return instance
    constraints = SupportConstraints.of(instance)
    found = crowded(constraints, len(instance.rules.catalog))
    if not found.infeasible:
        return instance
    _import_pyomo()
    from synthspec.solve.lp.targets import targets

    budget = Budget(options.effort * _WORK_FROM_A_START / 2, deadline)
    moved = targets(constraints, found.itemsets, instance.rules, budget).take(1 + np.arange(len(instance.itemsets)))
    return replace(instance, low=moved.low.astype(np.int64), high=moved.high.astype(np.int64), moved=True)


@dataclass(eq=False)
class Finish:
    """The model's part in a run. What it proves while the search is stuck, it need not prove again."""

    instance: Instance
    options: IfmOptions
    deadline: float | None
    """A reading of `time.monotonic`."""
    rng: np.random.Generator
    is_proved_infeasible: bool | None = None

    def is_infeasible(self, rows: Itemsets) -> bool:
        """Whether a quick look finds a proof. It looks once, around what these rows violate."""
        instance = self.instance
        is_like_source = instance.keeps_every_support and _is_as_mined(instance) and not len(instance.rules.forbidden)
        if instance.provisional and is_like_source and (instance.low == instance.high).all():
            return False  # The source has these very supports, so a look would hardly find one.
        if self.is_proved_infeasible is None:
            self.is_proved_infeasible = self._solver.prove_quickly(rows)
        return self.is_proved_infeasible

    def solve(self, start: Itemsets | None) -> tuple[Itemsets, Trace]:
        """Rows that meet the hard rules and come as near to the rest of the instance as the budget allows.

        `start` must meet the hard rules, and the result is no worse. Without it, columns are generated from nothing.
        """
        self._solver.budget.left = self.options.effort * (_WORK_FROM_NOTHING if start is None else _WORK_FROM_A_START)
        return self._solver.solve(start)

    @cached_property
    def _solver(self) -> "Solver":
        _import_pyomo()
        from synthspec.solve.lp.solver import Solver

        return Solver(self.instance, self.rng, Budget(self.options.effort * _WORK_FROM_A_START, self.deadline))


def prove(instance: Instance, sample: Itemsets, options: IfmOptions) -> Trace:
    """A proof of infeasibility, if one is found, for an output too large to hold. `sample` only says where to look."""
    _import_pyomo()
    from synthspec.solve.lp.solver import Solver

    budget = Budget(options.effort * _WORK_FROM_A_START / 3)
    return Solver(instance, np.random.default_rng(0), budget).prove(sample)


def extra_files(instance: Instance, rows: Itemsets, options: IfmOptions) -> dict[str, bytes]:
    """`model.lp` and `relaxed.parquet`, as far as the options ask for them."""
    if not (options.export_lp or options.relaxed):
        return {}
    _import_pyomo()
    from synthspec.solve.lp.export import model_file, relaxed_file

    files = {"model.lp": model_file(instance, rows)} if options.export_lp else {}
    if options.relaxed:
        files["relaxed.parquet"] = relaxed_file(instance, rows, Budget(options.effort * _WORK_FROM_NOTHING))
    return files


@cache
def _import_pyomo() -> None:
    """If Pyomo finds SciPy loaded, as numba leaves it, it imports `scipy.stats`, which outlasts a small run."""
    scipy = sys.modules.pop("scipy", None)
    try:
        import_module("pyomo.core")  # `pyomo.environ` would double the time with plugins.
        import_module("pyomo.repn.standard_repn")
    finally:
        if scipy is not None:
            sys.modules["scipy"] = scipy
