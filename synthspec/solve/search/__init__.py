"""Edit rows, within the hard rules, until their supports are the wanted ones.

`goals` says what to count, `bases` restates it and `targets` lays it out. `state` holds the rows, and
`habits` what they should keep to. `walk` chooses among `edits`, each weighed as a `draft`. `rounds` runs the walk,
and this module decides which round comes next.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import cycle

import numpy as np

from synthspec.solve.search.goals import Tally
from synthspec.solve.search.habits import Habits
from synthspec.solve.search.rounds import Plan, Walker
from synthspec.backends.model import Curve
from synthspec.constraints.instance import Instance
from synthspec.transactions import Itemsets

MOST_WORK, MOST_PROVISIONAL_WORK = 15e9, 1e9
PATIENCE_AN_ITEMSET, MOST_PATIENCE = 4e5, 4e8
FRUITLESS_ROUNDS = 4

# Quick to come to rest and easy on the lengths: enough for most instances.
GENTLE = Plan(one_sided=0.5, may_pay=False)
# Long itemsets are the hardest to mend without harm to others, so they come first, and then the weights level out.
LONGEST_FIRST = Plan(by_size=(1, 10, 100, 1000))
LEVELLING = Plan(by_size=(1, 10, 30))
LEVEL = Plan(twin_share=0.75)
DESCENT = Plan(ranks=(2**19, 2**10, 1), restate=False, move_prices=False)
LENGTH_WORK_A_CELL = 1000
DEEP_SIZE = 7
DENSE_SHARE = 0.1
MOST_LENGTH_DISTANCE = 0.04


def search(
    instance: Instance, rows: Itemsets, effort: float, deadline: float | None, rng: np.random.Generator
) -> tuple[Itemsets, bool, Curve]:
    """The best rows found, whether they are exact, and how the miss fell."""
    work = effort * (MOST_PROVISIONAL_WORK if instance.provisional else MOST_WORK)
    walker = Walker(Habits.of(rows, instance), np.bincount(rows.lengths), work, deadline, rng)
    patience = effort * min(PATIENCE_AN_ITEMSET * (len(instance.itemsets) + 20), MOST_PATIENCE)
    tally = Tally.of(instance, rows)
    history = [tally.miss]

    tally = _converge(walker, tally, patience, _plans(instance), history)
    if tally.miss and not instance.provisional:
        tally = _settle(walker, tally, patience)
        history.append(tally.miss)
    elif not tally.miss and _length_distance(tally.rows, walker) > MOST_LENGTH_DISTANCE:
        work = walker.work_left = effort * max(LENGTH_WORK_A_CELL * len(rows.items), patience)
        mended = walker.round(tally, Plan(move_prices=False, mend_lengths=True), work / 16, work / 2)
        mended = _converge(walker, mended, patience, (GENTLE, LEVELLING), history)
        tally = tally if mended.miss else mended
    rounds, misses = tuple(map(float, range(len(history)))), tuple(map(float, history))
    return tally.rows, not tally.miss, Curve("Search", "round", "total miss, in rows", rounds, misses)


def _plans(instance: Instance) -> Iterable[Plan]:
    """The rounds to try, beginning with the kind that suits the instance's shape."""
    is_deep = instance.itemsets.lengths.max(initial=0) >= DEEP_SIZE
    is_dense = len(instance.itemsets) and np.median(instance.low) > DENSE_SHARE * instance.rules.rows
    if is_dense:
        plans = [LEVEL, LEVELLING] if is_deep else [GENTLE, GENTLE, LEVELLING]
    else:
        plans = [LONGEST_FIRST if is_deep else GENTLE, LEVELLING, GENTLE, LEVELLING, LEVEL]
    return cycle(plans)


def _converge(walker: Walker, tally: Tally, patience: float, plans: Iterable[Plan], history: list[int]) -> Tally:
    """The rows with the least miss, from rounds that go on while they bear fruit."""
    best, fruitless = tally, 0
    for plan in plans:
        if not tally.miss or fruitless == FRUITLESS_ROUNDS or walker.is_spent:
            break
        tally = walker.round(tally, plan, patience)
        history.append(tally.miss)
        fruitless = 0 if tally.miss < 0.8 * best.miss else fruitless + 1
        best = min(best, tally, key=lambda one: one.miss)
        if fruitless == FRUITLESS_ROUNDS // 2 and not tally.instance.provisional:
            walker.habits = Habits.none(tally.instance)
    return best


def _settle(walker: Walker, tally: Tally, patience: float) -> Tally:
    """Not everything will be met: descend on the true misses, with σ′ before the pins and those before the rest."""
    walker = replace(walker, habits=Habits.none(tally.instance), work_left=4 * patience)
    while not walker.is_spent:
        settled = walker.round(tally, DESCENT, patience / 2)
        if settled.misses >= tally.misses and (settled.watched == tally.watched).all():
            break
        tally = settled
        if not tally.misses[0]:
            break
    return tally


def _length_distance(rows: Itemsets, walker: Walker) -> float:
    found = np.bincount(rows.lengths, minlength=len(walker.lengths))
    return np.maximum(walker.lengths - found[: len(walker.lengths)], 0).sum() / len(rows)
