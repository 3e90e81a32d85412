"""Local search: edit rows, within the hard rules, until their supports are the wanted ones.

`constraints` says what to count and `counters` how. `moves` edits one row and keeps the counters up to date, and `walk`
chooses among moves. This module runs the walk in rounds, and decides which strategy comes next.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.core.messages import Progress
from synthspec.models.model import Curve
from synthspec.problem.instance import Instance
from synthspec.solve.budget import Budget
from synthspec.solve.search.constraints import Evaluation, SoftConstraints
from synthspec.solve.search.counters import FORBIDDEN, OVER, index_counters
from synthspec.solve.search.moves import editable, frozen, move_rules, new_move, violated_of
from synthspec.solve.search.walk import SearchParameters, walk
from synthspec.solve.support_constraints import Priority, SupportConstraints, violation_curve

MAX_WORK, MAX_PROVISIONAL_WORK = 15e9, 1e9
PATIENCE_AN_ITEMSET, MAX_PATIENCE = 4e5, 4e8
MAX_STALLED_ROUNDS = 4
LENGTH_WORK_A_CELL = 1000
DEEP_SIZE = 7
DENSE_SHARE = 0.1
MAX_LENGTH_DISTANCE = 0.04
MAX_WORK_A_SLICE = 20_000_000
# A round goes on while the number of violated counters keeps falling by this factor.
MIN_PROGRESS = 0.9


@dataclass(frozen=True)
class Strategy:
    by_size: tuple[int, ...] = (1,)
    """The first weight of items, of pairs, and so on."""
    by_priority: tuple[int, int, int] = (1, 1, 1)
    """The first weight of σ′, of pins and of mined supports."""
    complement_share: float | None = 0.5
    """Items in a greater share of the rows are counted by their absence. With None, nothing is reformulated."""
    parameters: SearchParameters = field(default_factory=SearchParameters)


# Quick to come to rest and easy on the lengths: enough for most instances.
GENTLE = Strategy(parameters=SearchParameters(one_sided=0.5, negative_prices=False))
# Long itemsets are the hardest to repair without harm to others, so they come first, and then the weights level out.
LONGEST_FIRST = Strategy(by_size=(1, 10, 100, 1000))
LEVELLING = Strategy(by_size=(1, 10, 30))
LEVEL = Strategy(complement_share=0.75)
DESCENT = Strategy((1,), (2**19, 2**10, 1), complement_share=None, parameters=SearchParameters(adapt_prices=False))
LENGTHS = Strategy(parameters=SearchParameters(adapt_prices=False, repair_lengths=True))


def search(
    instance: Instance, rows: Itemsets, effort: float, deadline: float | None, rng: np.random.Generator
) -> tuple[Itemsets, bool, Curve]:
    """The best rows found, whether they are exact, and how the violation fell."""
    work = effort * (MAX_PROVISIONAL_WORK if instance.provisional else MAX_WORK)
    patience = effort * min(PATIENCE_AN_ITEMSET * (len(instance.itemsets) + 20), MAX_PATIENCE)
    local = LocalSearch(instance, rows, Budget(work, deadline, progress=Progress("Searching")), rng)
    best = Evaluation.of(SupportConstraints.of(instance), rows)
    history = [best.violation]

    best = local.converge(best, patience, _strategies(instance), history)
    if best.violation and not instance.provisional:
        best = local.descend(best, patience)
        history.append(best.violation)
    elif not best.violation and local.length_distance(best.rows) > MAX_LENGTH_DISTANCE:
        work = local.budget.left = effort * max(LENGTH_WORK_A_CELL * len(rows.items), patience)
        repaired = local.round(best, LENGTHS, work / 16, work / 2)
        repaired = local.converge(repaired, patience, (GENTLE, LEVELLING), history)
        best = best if repaired.violation else repaired
    return best.rows, not best.violation, violation_curve("Search", history)


def _strategies(instance: Instance) -> Iterable[Strategy]:
    """The rounds to try, beginning with the kind that suits the instance's shape."""
    is_deep = instance.itemsets.lengths.max(initial=0) >= DEEP_SIZE
    is_dense = len(instance.itemsets) and np.median(instance.low) > DENSE_SHARE * instance.rules.rows
    if is_dense:
        strategies = [LEVEL, LEVELLING] if is_deep else [GENTLE, GENTLE, LEVELLING]
    else:
        strategies = [LONGEST_FIRST if is_deep else GENTLE, LEVELLING, GENTLE, LEVELLING, LEVEL]
    return cycle(strategies)


class LocalSearch:
    def __init__(self, instance: Instance, start: Itemsets, budget: Budget, rng: np.random.Generator) -> None:
        self.instance, self.budget, self.rng = instance, budget, rng
        self.soft, self.wanted_lengths = SoftConstraints.of(start, instance), np.bincount(start.lengths)

    def converge(
        self, current: Evaluation, patience: float, strategies: Iterable[Strategy], history: list[float]
    ) -> Evaluation:
        """The rows with the least violation, from rounds that go on while they gain."""
        best, stalled = current, 0
        for strategy in strategies:
            if not current.violation or stalled == MAX_STALLED_ROUNDS or self.budget.spent:
                break
            current = self.round(current, strategy, patience)
            history.append(current.violation)
            stalled = 0 if current.violation < 0.8 * best.violation else stalled + 1
            best = min(best, current, key=lambda one: one.violation)
            if stalled == MAX_STALLED_ROUNDS // 2 and not self.instance.provisional:
                self.soft = SoftConstraints.none(self.instance)
        return best

    def descend(self, current: Evaluation, patience: float) -> Evaluation:
        """Not everything will be met: descend on the true violations, by priority."""
        self.soft, self.budget.left = SoftConstraints.none(self.instance), 4 * patience
        while not self.budget.spent:
            lower = self.round(current, DESCENT, patience / 2)
            if lower.score >= current.score and (lower.active == current.active).all():
                break
            current = lower
            if not current.score[Priority.BORDER]:
                break
        return current

    def round(self, current: Evaluation, strategy: Strategy, patience: float, max_work: float = np.inf) -> Evaluation:
        """It stalls after `patience` work without progress, or a quarter of its work so far if that is more."""
        rules, parameters = self.instance.rules, strategy.parameters
        counted = current.counted(strategy.by_priority, rules.forbidden, self.soft.exclusions)
        frequencies = current.rows.item_counts(len(rules.catalog))
        index = index_counters(counted, frequencies, len(current.rows), strategy.complement_share)
        sizes = np.diff(index.block_starts)[index.block_of]
        weights = np.array(strategy.by_size, np.int32)[np.minimum(sizes, len(strategy.by_size)) - 1]
        index.counters[:, OVER:] *= np.where(index.counters[:, OVER] == FORBIDDEN, 1, weights)[:, None]
        rows, violated = editable(current.rows, index, self.wanted_lengths), violated_of(index)
        limits, move = move_rules(rules, current.rows, self.soft, self.rng), new_move(index, self.rng)

        lowest, progress_at, work = np.inf, 0, 0
        while work < max_work and work - progress_at < max(patience, progress_at / 4):
            target = work + int(min(patience / 16, MAX_WORK_A_SLICE)) + 1
            walk(move, index, rows, limits, violated, parameters._replace(work=target))
            self.budget.spend(move.status.work - work)
            work = int(move.status.work)
            left = np.abs(rows.too_short).sum() if parameters.repair_lengths else violated.size[0]
            if work < target or not left or self.budget.spent:
                break
            if left < MIN_PROGRESS * lowest:
                lowest, progress_at = left, work
            self.budget.show(f"{left:,} {'lengths' if parameters.repair_lengths else 'counts'} to repair")
        return Evaluation.of(current.constraints, frozen(rows), current.active)

    def length_distance(self, rows: Itemsets) -> float:
        found = np.bincount(rows.lengths, minlength=len(self.wanted_lengths))
        return np.maximum(self.wanted_lengths - found[: len(self.wanted_lengths)], 0).sum() / len(rows)
