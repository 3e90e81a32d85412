"""Column generation from nothing: the method of Manco et al., section 3.2.1."""

from typing import NamedTuple

import numpy as np

from synthspec.core.bounds import Bounds
from synthspec.core.itemsets import Counts, Floats, Itemsets, Mask
from synthspec.problem.rules import Rules
from synthspec.solve.budget import Budget
from synthspec.solve.lp.columns import columns_of, every_column, listable, supports_of, values_of
from synthspec.solve.lp.highs import Highs
from synthspec.solve.lp.model import TOLERANCE, Program, ifm_model
from synthspec.solve.lp.pricing import SLACK, enumerable, price_exactly, price_heuristically
from synthspec.solve.support_constraints import Priority, SupportConstraints

_COLUMNS_A_ROUND = 1500
_ENTRIES_A_ROUND = 150_000
_NEARLY = 0.7
"""When an answer breaks a border itemset's cap, all those past this share of theirs become active too."""


class Relaxation(NamedTuple):
    columns: Bounds
    duplicates: Floats
    duals: Floats
    active: Mask
    """The constraints in the master; the other border itemsets kept their cap unasked."""
    objective: float
    bound: float = 0.0
    """A proved bound on the weighted violation of any dataset."""
    optimal: bool = False
    history: tuple[float, ...] = ()


def generate(
    constraints: SupportConstraints,
    rules: Rules,
    weights: Floats,
    rng: np.random.Generator,
    budget: Budget,
    enough: float = np.inf,
) -> Relaxation:
    """The fractional optimum, or the point reached when the budget runs out or the proved bound is `enough`."""
    complete = listable(rules)
    active = constraints.priority != Priority.BORDER
    first = Itemsets.concat([rules.duplicates.listed.take(rules.duplicates.low > 0), constraints.itemsets.take(active)])
    columns = every_column(rules) if complete else columns_of(first, rules)
    best = Relaxation(columns, columns.low.astype(float), np.zeros(len(constraints)), active, np.inf)
    history: list[float] = []
    bound, optimal = 0.0, False
    while not (optimal or budget.spent):
        master = _solve_master(constraints, columns, active, weights, budget, vertex=False)
        if master is None:
            break
        best, supports = master, supports_of(constraints.itemsets, columns.itemsets, master.duplicates)
        broken = ~active & (constraints.violations(supports) > TOLERANCE)
        active = active | (supports > _NEARLY * constraints.high) if broken.any() else active
        history.append(float(constraints.violations(supports).sum()))
        budget.show(f"round {len(history)}, {len(columns):,} columns, fractional violation {history[-1]:,.0f}")
        slack = 1e-3 + 2 * SLACK * rules.rows
        if complete or best.objective < bound + slack:
            bound = max(bound, best.objective) if complete else bound
            optimal = not broken.any()
            continue
        # Under a tight cap on duplicates it takes many columns just to fill the rows.
        wanted = min(_COLUMNS_A_ROUND, 50 + int(active.sum()) + rules.rows // max(rules.duplicates.other, 1) // 3)
        entering = _price_quickly(constraints, best, rules, wanted, rng, budget)
        if enumerable(rules) or not (len(entering) or broken.any()):
            exact, proved = price_exactly(constraints, best.duals, columns.itemsets, rules, budget.part(0.3), wanted)
            # The very best transactions tend to be long, which makes the master dense, so they are a last resort.
            entering = Itemsets.concat([entering, exact]) if len(entering) < wanted // 10 else entering
            bound = max(bound, proved)
            optimal = best.objective < bound + slack and not broken.any()
            if bound >= enough or not (len(entering) or broken.any()):
                break
        columns = columns_of(Itemsets.concat([_worth_keeping(constraints, best), entering]), rules)
    return best._replace(active=active, bound=bound, optimal=optimal, history=tuple(history))


def at_a_vertex(constraints: SupportConstraints, relaxation: Relaxation, weights: Floats, budget: Budget) -> Floats:
    """Duplicates as good as the relaxation's that use few columns; its own if the budget runs out."""
    columns, active = relaxation.columns, relaxation.active
    while master := _solve_master(constraints, columns, active, weights, budget, vertex=True):
        supports = supports_of(constraints.itemsets, columns.itemsets, master.duplicates)
        broken = ~active & (constraints.violations(supports) > TOLERANCE)
        if not broken.any():
            return master.duplicates
        active = active | broken
    return relaxation.duplicates


def rounded(duplicates: Floats) -> Counts:
    """Whole numbers with the same total, each the floor or the ceiling of its own."""
    floors = np.floor(duplicates + TOLERANCE).astype(np.int64)
    floors[np.argsort(floors - duplicates, kind="stable")[: max(round(duplicates.sum()) - floors.sum(), 0)]] += 1
    return floors


def _solve_master(
    constraints: SupportConstraints, columns: Bounds, active: Mask, weights: Floats, budget: Budget, vertex: bool
) -> Relaxation | None:
    solver = Highs(ifm_model(Program.of(constraints.take(active), columns), weights), budget)
    if (solution := solver.relax(budget, interior=True, vertex=vertex)) is None:
        return None
    duplicates, duals = solution.values[: len(columns)], constraints.prices(solution.duals, active, weights)
    return Relaxation(columns, np.where(duplicates > 1e-7, duplicates, 0), duals, active, solution.objective)


def _price_quickly(
    constraints: SupportConstraints,
    master: Relaxation,
    rules: Rules,
    wanted: int,
    rng: np.random.Generator,
    budget: Budget,
) -> Itemsets:
    pool = master.columns.itemsets
    origins = Itemsets.concat(
        [pool.take(master.duplicates > TOLERANCE), constraints.itemsets.take(master.duals >= 1e-3)]
    )
    origins = Itemsets.concat([origins, Itemsets.of([()])])
    seeds = origins.take(rng.integers(len(origins), size=4 * wanted))
    priced = price_heuristically(constraints.itemsets, master.duals, seeds, rules, pool.hashes, 0.0, rng, budget)
    found, _ = priced.transactions.distinct()
    values = values_of(found, constraints.itemsets, master.duals)
    # Short transactions touch few constraints, so the master can use more of them before it meets a bound.
    order = np.argsort(-values / (1 + found.lengths) ** 2, kind="stable")[:wanted]
    entries = values_of(found.take(order), constraints.itemsets, master.active.astype(float))
    order = order[(np.cumsum(entries) <= _ENTRIES_A_ROUND) | (np.arange(len(order)) < 50)]
    return found.take(order[values[order] > 1e-4])


def _worth_keeping(constraints: SupportConstraints, master: Relaxation) -> Itemsets:
    """The columns in use, and of the others those nearest to paying their way."""
    pool = master.columns.itemsets
    idle = np.flatnonzero(master.duplicates <= TOLERANCE)
    order = np.argsort(-values_of(pool.take(idle), constraints.itemsets, master.duals), kind="stable")
    kept = np.ones(len(pool), bool)
    kept[idle[order[_COLUMNS_A_ROUND:]]] = False
    return pool.take(kept)
