"""Solve an instance as it is or, failing that, with more and more of its mined supports released."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.models.model import Trace
from synthspec.problem.included import the_rest
from synthspec.problem.instance import Instance, ThresholdTooLow
from synthspec.solve.lp.deduction import columns_add_up, crowded
from synthspec.solve.support_constraints import SupportConstraints

Solved = tuple[Itemsets, Trace]
Solve = Callable[[Instance, Itemsets | None], Solved]
"""Makes the rows of an instance that are not included, from a start if there is one."""


def least_relaxed(instance: Instance, solve: Solve) -> tuple[Instance, Solved | None]:
    """The first relaxation that is solved exactly, with its solution; or else the widest, which has not been tried."""
    steps = [instance, *map(instance.relaxed, instance.relaxations)]
    for trial, wider in pairwise(steps):
        if _is_alike(trial, wider) or _is_plainly_infeasible(trial):
            continue
        with suppress(ThresholdTooLow):
            patient = trial.patient or (trial is instance and instance.keeps_every_support)
            return trial, solve(replace(trial, provisional=True, patient=patient), None)
    return steps[-1], None


def solve_releasing(instance: Instance, solve: Solve) -> Solved:
    """If the other rows cannot make up for the included ones, those replace the rows that are most like them."""
    widest, solved = least_relaxed(instance, solve)
    if solved or not (instance.relaxations and instance.relaxations[-1].slack):
        return solved or solve(widest, None)
    rows, _ = solve_releasing(replace(instance, included=Itemsets.of(), relaxations=instance.relaxations[:-1]), solve)
    # Fitting the soft targets again would move supports that are right.
    widest = replace(widest, soft_targets=Itemsets.of(), soft_supports=widest.soft_supports[:0])
    return solve(widest, _without_nearest(rows, instance.included, len(instance.rules.catalog)))


def _without_nearest(rows: Itemsets, included: Itemsets, size: int) -> Itemsets:
    """Each included row takes the place of one, by Hamming distance."""
    kept = np.ones(len(rows), bool)
    for row in included.tolist():
        distances = rows.lengths - 2 * rows.sum_over_items(np.isin(np.arange(size), row))
        kept[np.where(kept, distances, np.inf).argmin()] = False
    return rows.take(kept)


def _is_plainly_infeasible(instance: Instance) -> bool:
    constraints, catalog = SupportConstraints.of(the_rest(instance), forbidden=True), instance.rules.catalog
    return not columns_add_up(constraints, catalog.column) or crowded(constraints, len(catalog)).infeasible


def _is_alike(one: Instance, other: Instance) -> bool:
    return len(one.border) == len(other.border) and one.low.tolist() == other.low.tolist()
