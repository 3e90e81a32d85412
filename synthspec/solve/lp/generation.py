"""Column generation from nothing: the method of Manco et al., section 3.2.1."""

from typing import NamedTuple

import numpy as np

from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.columns import Columns, every_column, listable
from synthspec.solve.lp.goals import TOLERANCE, Goals, Rank
from synthspec.solve.lp.highs import Highs, Solution
from synthspec.solve.lp.incidence import supports_of, values_of
from synthspec.solve.lp.model import Program, ifm_model
from synthspec.solve.lp.pricing import SLACK, enumerable, price_exactly
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Floats, Itemsets, Mask

_COLUMNS_A_ROUND = 1500
_ENTRIES_A_ROUND = 150_000
_NEARLY = 0.7
"""When an answer breaks a border itemset's cap, all those past this share of theirs are stated too."""


class Relaxation(NamedTuple):
    columns: Columns
    duplicates: Floats
    duals: Floats
    active: Mask
    """The goals that had to be stated; the other border itemsets kept their cap unasked."""
    objective: float
    bound: float = 0.0
    """A proved bound on the weighted miss of any dataset."""
    optimal: bool = False
    history: tuple[float, ...] = ()


def generate(
    goals: Goals, rules: Rules, weights: Floats, rng: np.random.Generator, budget: Budget, enough: float = np.inf
) -> Relaxation:
    """The fractional optimum, or the point reached when the budget runs out or the proved bound is `enough`."""
    complete = listable(rules)
    active = goals.rank != Rank.BORDER
    owed = rules.duplicates.listed.take(rules.duplicates.low > 0)
    columns = (
        every_column(rules) if complete else Columns.of(Itemsets.concat([owed, goals.itemsets.take(active)]), rules)
    )
    best = Relaxation(columns, columns.low.astype(float), np.zeros(len(goals)), active, np.inf)
    history: list[float] = []
    bound, optimal = 0.0, False
    while not (optimal or budget.spent):
        solution = _master(goals.take(active), columns, weights, budget).relax(budget, interior=True, vertex=False)
        if solution is None:
            break
        best = _read(solution, goals, columns, active, weights)
        supports = supports_of(goals.itemsets, columns.transactions, best.duplicates)
        broken = ~active & (goals.misses(supports) > TOLERANCE)
        active = active | (supports > _NEARLY * goals.high) if broken.any() else active
        history.append(float(goals.misses(supports).sum()))
        budget.show(f"round {len(history)}, {len(columns):,} columns, fractional miss {history[-1]:,.0f}")
        slack = 1e-3 + 2 * SLACK * rules.rows
        if complete or best.objective < bound + slack:
            bound = max(bound, best.objective) if complete else bound
            optimal = not broken.any()
            continue
        # Under a tight cap on duplicates it takes many columns just to fill the rows.
        wanted = min(_COLUMNS_A_ROUND, 50 + int(active.sum()) + rules.rows // max(rules.duplicates.other, 1) // 3)
        entering = _price_quickly(goals, best, rules, wanted, rng, budget)
        if enumerable(rules) or not (len(entering) or broken.any()):
            exact, proved = price_exactly(goals, best.duals, columns.transactions, rules, budget.part(0.3), wanted)
            # The very best transactions tend to be long, which makes the master dense, so they are a last resort.
            entering = Itemsets.concat([entering, exact]) if len(entering) < wanted // 10 else entering
            bound = max(bound, proved)
            optimal = best.objective < bound + slack and not broken.any()
            if bound >= enough or not (len(entering) or broken.any()):
                break
        columns = Columns.of(Itemsets.concat([_worth_keeping(goals, best), entering]), rules)
    return best._replace(active=active, bound=bound, optimal=optimal, history=tuple(history))


def at_a_vertex(goals: Goals, relaxation: Relaxation, weights: Floats, budget: Budget) -> Floats:
    """Duplicates as good as the relaxation's that use few columns; its own if the budget runs out."""
    columns, active = relaxation.columns, relaxation.active
    while solution := _master(goals.take(active), columns, weights, budget).relax(budget, interior=True):
        duplicates = solution.values[: len(columns)]
        broken = ~active & (goals.misses(supports_of(goals.itemsets, columns.transactions, duplicates)) > TOLERANCE)
        if not broken.any():
            return duplicates
        active = active | broken
    return relaxation.duplicates


def rounded(duplicates: Floats) -> Counts:
    """Whole numbers with the same total, each the floor or the ceiling of its own."""
    floors = np.floor(duplicates + TOLERANCE).astype(np.int64)
    floors[np.argsort(floors - duplicates, kind="stable")[: max(round(duplicates.sum()) - floors.sum(), 0)]] += 1
    return floors


def _master(goals: Goals, columns: Columns, weights: Floats, budget: Budget) -> Highs:
    return Highs(ifm_model(Program.of(goals, columns), weights), budget)


def _read(solution: Solution, goals: Goals, columns: Columns, active: Mask, weights: Floats) -> Relaxation:
    duplicates = solution.values[: len(columns)]
    duplicates = np.where(duplicates > 1e-7, duplicates, 0)
    return Relaxation(columns, duplicates, goals.prices(solution.duals, active, weights), active, solution.objective)


def _price_quickly(
    goals: Goals, master: Relaxation, rules: Rules, wanted: int, rng: np.random.Generator, budget: Budget
) -> Itemsets:
    # Imported here because a listed model has no use for numba.
    from synthspec.solve.lp.climb import climb

    pool = master.columns.transactions
    origins = Itemsets.concat([pool.take(master.duplicates > TOLERANCE), goals.itemsets.take(master.duals >= 1e-3)])
    origins = Itemsets.concat([origins, Itemsets.of([()])])
    seeds = origins.take(rng.integers(len(origins), size=4 * wanted))
    taboo = np.r_[pool.hashes, rules.duplicates.listed.hashes[rules.duplicates.high == 0]]
    found, _ = climb(goals.itemsets, master.duals, seeds, rules, taboo, 0.0, rng, budget).transactions.distinct()
    values = values_of(found, goals.itemsets, master.duals)
    # Short transactions touch few goals, so the master can use more of them before it meets a bound.
    order = np.argsort(-values / (1 + found.lengths) ** 2, kind="stable")[:wanted]
    entries = values_of(found.take(order), goals.itemsets, master.active.astype(float))
    order = order[(np.cumsum(entries) <= _ENTRIES_A_ROUND) | (np.arange(len(order)) < 50)]
    return found.take(order[values[order] > 1e-4])


def _worth_keeping(goals: Goals, master: Relaxation) -> Itemsets:
    """The columns in use, and of the others those nearest to paying their way."""
    pool = master.columns.transactions
    idle = np.flatnonzero(master.duplicates <= TOLERANCE)
    order = np.argsort(-values_of(pool.take(idle), goals.itemsets, master.duals), kind="stable")
    kept = np.ones(len(pool), bool)
    kept[idle[order[_COLUMNS_A_ROUND:]]] = False
    return pool.take(kept)
