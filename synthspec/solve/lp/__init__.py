"""The IFM_G model, stated in Pyomo and solved by HiGHS. Neither is imported until a solve needs it."""

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.columns import FEW, count
from synthspec.backends.model import Trace
from synthspec.constraints.instance import Instance
from synthspec.spec.schema import IfmOptions
from synthspec.transactions import Itemsets

_WORK_FROM_A_START = 10_000_000
_WORK_FROM_NOTHING = 60_000_000


def few_items(instance: Instance) -> bool:
    """Whether listing every transaction and solving the integer program outright is quick."""
    return count(instance.rules) <= FEW


def solve(
    instance: Instance, start: Itemsets | None, options: IfmOptions, deadline: float | None, rng: np.random.Generator
) -> tuple[Itemsets, Trace]:
    """Rows that meet the hard rules and come as near to the rest of the instance as the budget allows.

    `start` must meet the hard rules, and the result is no worse. Without it, columns are generated from nothing.
    `deadline` is a reading of `time.monotonic`.
    """
    from synthspec.solve.lp.solver import Solver

    work = _WORK_FROM_NOTHING if start is None else _WORK_FROM_A_START
    return Solver(instance, rng, Budget(options.effort * work, deadline)).solve(start)


def prove(instance: Instance, sample: Itemsets, options: IfmOptions) -> Trace:
    """A proof of infeasibility, if one is found, for an output too large to hold. `sample` only says where to look."""
    from synthspec.solve.lp.solver import Solver

    return Solver(instance, np.random.default_rng(0), Budget(options.effort * _WORK_FROM_A_START / 3)).prove(sample)


def extra_files(instance: Instance, rows: Itemsets, options: IfmOptions) -> dict[str, bytes]:
    """`model.lp` and `relaxed.parquet`, as far as the options ask for them."""
    if not (options.export_lp or options.relaxed):
        return {}
    from synthspec.solve.lp.export import model_file, relaxed_file

    files = {"model.lp": model_file(instance, rows)} if options.export_lp else {}
    if options.relaxed:
        files["relaxed.parquet"] = relaxed_file(instance, rows, Budget(options.effort * _WORK_FROM_NOTHING))
    return files
