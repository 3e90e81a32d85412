"""From a proof to the few constraints that are in conflict, in the words of the spec."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from synthspec.solve.lp.algebra import Binary, ConcreteModel, Constraint, Objective, Var, quicksum
from synthspec.solve.lp.budget import Budget
from synthspec.solve.lp.goals import Goals, Rank
from synthspec.solve.lp.highs import Highs
from synthspec.solve.lp.proof import refute
from synthspec.constraints.rules import Rules
from synthspec.transactions import Counts, Itemsets

_NAMED_OF_A_KIND = 12
_EXAMPLES = 3
_SHRINKABLE = 60
_KEYS = {
    Rank.PIN: "constraints.itemsets",
    Rank.MINED: "mined support",
    Rank.BORDER: "constraints.infrequent_support",
}


def explain(goals: Goals, core: Counts, rules: Rules, budget: Budget) -> tuple[str, ...]:
    """Goals and hard rules that cannot hold together. Within the budget, none of them can be left out."""
    core = core[core > 0]
    if len(core) <= _SHRINKABLE:
        core = _irreducible(goals, core, rules, budget.part(0.7))
    needed = []
    for words, loosened in _hard_rules(rules):
        if not refute(goals, core, without := replace(rules, **loosened(rules)), budget):
            needed.append(words)
        else:
            rules = without
    if not needed and _whatever_the_size(goals, core, rules, budget):
        return _goal_words(goals, core, rules)
    return (*_goal_words(goals, core, rules), *needed, f"rows: {rules.rows:,}")


def fewest(goals: Goals, candidates: Counts, core: Counts, rules: Rules, budget: Budget) -> Counts:
    """A smallest set of the candidates that is a contradiction, given that `core` is one.

    A contradiction needs a member from outside every set that can be met. So try the smallest set that has one for
    each such set known: either it is a contradiction, or it grows into another set that can be met.
    """
    best = _irreducible(goals, core[core > 0], rules, budget)
    outsides: list[Counts] = []
    trial = candidates[:0]
    while len(trial) < len(best) and not budget.spent:
        if len(trial) and refute(goals, trial, rules, budget):
            best = trial
            break
        outsides.append(_left_out(goals, trial, np.setdiff1d(candidates, trial), rules, budget))
        hitting = _hitting_set(outsides, budget)
        trial = best if hitting is None else hitting
    return best


def _irreducible(goals: Goals, core: Counts, rules: Rules, budget: Budget) -> Counts:
    for goal in core[np.argsort(-goals.rank[core], kind="stable")]:
        if goal in core and (proof := refute(goals, core[core != goal], rules, budget)):
            core = proof.core[proof.core > 0]
    return core


def _left_out(goals: Goals, kept: Counts, others: Counts, rules: Rules, budget: Budget) -> Counts:
    """Those of `others` that must stay out when as many as can are added to `kept`."""
    if not len(others) or not refute(goals, np.r_[kept, others], rules, budget):
        return others[:0]
    if len(others) == 1:
        return others
    front, back = np.array_split(others, 2)
    out = _left_out(goals, kept, front, rules, budget)
    return np.r_[out, _left_out(goals, np.r_[kept, np.setdiff1d(front, out)], back, rules, budget)]


def _hitting_set(sets: list[Counts], budget: Budget) -> Counts | None:
    if not all(map(len, sets)):
        return None
    members = np.unique(np.concatenate(sets))
    model = ConcreteModel(name="hitting set")
    model.chosen = Var(members.tolist(), domain=Binary)
    model.hit = Constraint(range(len(sets)), rule=lambda _, k: quicksum(model.chosen[m] for m in sets[k].tolist()) >= 1)
    model.size = Objective(expr=quicksum(model.chosen.values()))
    solution, _ = Highs(model, budget).branch(budget)
    return None if solution is None else members[solution.values > 0.5]


def _whatever_the_size(goals: Goals, core: Counts, rules: Rules, budget: Budget) -> bool:
    """Whether the conflict stays when there are rows to spare."""
    plenty = int(rules.rows + np.maximum(goals.low[core], 0).sum())
    sized = replace(goals, low=np.r_[plenty, goals.low[1:]], high=np.r_[plenty, goals.high[1:]])
    return bool(refute(sized, core, replace(rules, rows=plenty), budget))


def _goal_words(goals: Goals, core: Counts, rules: Rules) -> tuple[str, ...]:
    words = []
    for rank, key in _KEYS.items():
        named = core[goals.rank[core] == rank]
        shown = named if len(named) <= _NAMED_OF_A_KIND else named[:_EXAMPLES]
        for goal in shown:
            label = rules.catalog.label(goals.itemsets[goal].tolist())
            words.append(f"{key}: {label} in {_span(goals.low[goal], goals.high[goal], rules.rows)} rows")
        if len(shown) < len(named):
            words.append(f"{key}: {len(named) - len(shown):,} more itemsets")
    return tuple(words)


def _span(low: float, high: float, rows: int) -> str:
    if low == high:
        return f"exactly {low:,.0f}"
    if low <= 0:
        return f"at most {high:,.0f}"
    return f"at least {low:,.0f}" if high >= rows else f"{low:,.0f} to {high:,.0f}"


def _hard_rules(rules: Rules) -> list[tuple[str, Callable[[Rules], dict[str, Any]]]]:
    """Each hard rule in force, in words, with the fields that lift it."""
    nothing, catalog = Itemsets.of(), rules.catalog

    def labels(itemsets: Itemsets) -> str:
        named = [catalog.label(itemset) for itemset in itemsets.tolist()[:_NAMED_OF_A_KIND]]
        return ", ".join(named + ["..."] * (len(itemsets) > _NAMED_OF_A_KIND))

    def bands(empty: bool) -> Callable[[Rules], dict[str, Any]]:
        def lifted(now: Rules) -> dict[str, Any]:
            kept = (now.banded.lengths == 0) != empty
            fields = {"banded": now.banded.take(kept), "band_low": now.band_low[kept], "band_high": now.band_high[kept]}
            return fields | ({"min_length": 0} if empty and now.min_length == 1 else {})

        return lifted

    def fixed(**fields: Any) -> Callable[[Rules], dict[str, Any]]:
        return lambda _: fields

    free = replace(catalog, column=np.full_like(catalog.column, -1))
    listed = [
        (len(rules.protected), "privacy: no copies of unique source rows", fixed(protected=nothing)),
        (len(rules.forbidden), f"constraints.forbid: {labels(rules.forbidden)}", fixed(forbidden=nothing)),
        (rules.min_length > 1, f"constraints.length.min: {rules.min_length}", fixed(min_length=1)),
        (
            rules.max_length < len(catalog),
            f"constraints.length.max: {rules.max_length}",
            fixed(max_length=len(catalog)),
        ),
        (rules.banded.lengths.any(), "constraints.duplicates_within", bands(empty=False)),
        (len(rules.suppressed), f"constraints.suppress: {labels(rules.suppressed)}", fixed(suppressed=nothing)),
        (rules.only_frequent, "constraints.only_frequent", fixed(only_frequent=False)),
        (
            rules.infrequent_duplicates is not None,
            f"constraints.infrequent_duplicates: {rules.infrequent_duplicates}",
            fixed(infrequent_duplicates=None),
        ),
        (
            rules.max_duplicates is not None,
            f"constraints.max_duplicates: {rules.max_duplicates}",
            fixed(max_duplicates=None),
        ),
        (catalog.columns, "one value in each single-valued column", fixed(catalog=free)),
        (
            rules.min_length > 0 or not rules.banded.lengths.all(),
            "no empty rows" if rules.min_length else "empty rows in the source's share",
            bands(empty=True),
        ),
    ]
    return [(words, lifted) for applies, words, lifted in listed if applies]
