"""Local search: edit rows, within the hard rules, until their supports are the wanted ones.

`sweep` fixes one item at a time and changes few rows; most instances end there. What it leaves goes to `walk`, which
repairs one support at a time and copes with supports that cannot all be met. `constraints` says what both must count.
"""

from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from synthspec.core.itemsets import Itemsets
from synthspec.core.messages import Progress
from synthspec.models.model import Curve
from synthspec.problem.instance import Instance
from synthspec.solve.budget import Budget
from synthspec.solve.search.constraints import Evaluation, SoftConstraints, without_columns
from synthspec.solve.search.counters import FORBIDDEN, OVER, index_counters
from synthspec.solve.search.editor import Editor, Surprise
from synthspec.solve.search.moves import editable, frozen, move_rules, new_move, violated_of
from synthspec.solve.search.sweep import IsInfeasible, Sweep
from synthspec.solve.search.walk import SearchParameters, walk
from synthspec.solve.support_constraints import Priority, SupportConstraints, violation_curve

MAX_WORK, MAX_PROVISIONAL_WORK = 15e9, 1e9
# Those are for up to this many rows. A flip takes a pass over the rows, so more rows get more in proportion.
USUAL_ROWS = 100_000
PATIENCE_AN_ITEMSET, MAX_PATIENCE = 4e5, 4e8
MAX_STALLED_ROUNDS = 4
LENGTH_WORK_A_CELL = 1000
MAX_LENGTH_DISTANCE = 0.03
MAX_WORK_A_SLICE = 20_000_000
# A round goes on while the number of violated counters keeps falling by this factor.
MIN_PROGRESS = 0.9


@dataclass(frozen=True)
class Strategy:
    by_size: tuple[int, ...] = (1,)
    """The first weight of items, of pairs, and so on."""
    by_priority: tuple[int, int, int] = (1, 1, 1)
    """The first weight of σ′, of pins and of mined supports."""
    with_tables: bool = True
    parameters: SearchParameters = field(default_factory=SearchParameters)


# Long itemsets are the hardest to repair without harm to others, so they come first, and then the weights level out.
LONGEST_FIRST = Strategy(by_size=(1, 10, 100, 1000))
LEVELLING = Strategy(by_size=(1, 10, 30))
# Quick to come to rest and easy on the lengths.
GENTLE = Strategy(parameters=SearchParameters(one_sided=0.5, negative_prices=False))
DESCENT = Strategy((1,), (2**19, 2**10, 1), with_tables=False, parameters=SearchParameters(adapt_prices=False))
LENGTHS = Strategy(parameters=SearchParameters(adapt_prices=False, repair_lengths=True))


def search(
    instance: Instance,
    rows: Itemsets,
    effort: float,
    deadline: float | None,
    rng: np.random.Generator,
    surprise: Surprise | None = None,
    is_infeasible: IsInfeasible = lambda _: False,
) -> tuple[Itemsets, bool, Curve]:
    """The best rows found, each in the place of the row that it began as; whether they are exact; and the progress."""
    work = effort * (MAX_PROVISIONAL_WORK if instance.is_hurried else MAX_WORK) * max(len(rows) / USUAL_ROWS, 1)
    patience = min(PATIENCE_AN_ITEMSET * min(len(instance.itemsets) + 20, len(rows) / 8 + 20), MAX_PATIENCE)
    budget = Budget(work, deadline, progress=Progress("Searching"))
    best = Evaluation.of(SupportConstraints.of(instance), rows)
    local = LocalSearch(instance, best, budget, rng, surprise, is_infeasible)
    history = [best.violation]

    best = local.converge(best, effort * patience, history)
    if best.violation and not instance.provisional:
        best = local.descend(best, effort * patience)
        # To mend σ′ may have cost more than the rows of least total violation had gained by breaking it.
        if local.best_by_priority.score < best.score:
            best = local.descend(local.best_by_priority, effort * patience)
        history.append(best.violation)
    elif not best.violation and local.length_distance(best.rows) > MAX_LENGTH_DISTANCE:
        # The rows are exact already, so more effort must not make the run longer.
        work = local.budget.left = min(effort, 1) * max(LENGTH_WORK_A_CELL * len(rows.items), patience)
        repaired = local.round(best, LENGTHS, work / 16, work / 2)
        repaired = local.converge(repaired, min(effort, 1) * patience, history)
        best = best if repaired.violation else repaired
    return best.rows, not best.violation, violation_curve("Search", history)


@dataclass(eq=False)
class LocalSearch:
    instance: Instance
    best_by_priority: Evaluation
    """Of all rows so far; at first, the start."""
    budget: Budget
    rng: np.random.Generator
    surprise: Surprise | None
    is_infeasible: IsInfeasible

    def __post_init__(self) -> None:
        start = self.start = self.best_by_priority.rows
        self.soft, self.wanted_lengths = SoftConstraints.of(start, self.instance), np.bincount(start.lengths)

    def evaluate(self, rows: Itemsets, before: Evaluation) -> Evaluation:
        found = Evaluation.of(before.constraints, rows, before.active)
        self.best_by_priority = min(self.best_by_priority, found, key=lambda one: one.score)
        return found

    def sweep(self, current: Evaluation, patience: float, history: list[float]) -> Evaluation:
        """Again and again, as long as each sweep succeeds but breaks border itemsets that it did not count."""
        best, is_met = current, True
        while is_met and current.violation:
            editor = Editor(current, self.instance.rules, self.soft, self.surprise, self.budget, self.rng)
            sweep = Sweep(editor, self.is_infeasible, self.instance.provisional)
            rows, is_met = sweep.run(patience)
            if columns := sweep.columns_in_the_way:
                kept = without_columns(self.soft.column, columns)
                self.soft, is_met = SoftConstraints.of(self.start, self.instance, kept), True
                continue
            counted, current = current.active, self.evaluate(rows, current)
            is_met &= bool((current.active != counted).any())
            history.append(current.violation)
            best = min(best, current, key=lambda one: one.violation)
        return best

    def converge(self, current: Evaluation, patience: float, history: list[float]) -> Evaluation:
        """The rows with the least violation, from a sweep and then rounds of the walk, for as long as they gain."""
        # Moved bounds leave no room, and may not all fit together. The sweep would stop at the first such item.
        moved = self.instance.moved
        best = current = current if moved else self.sweep(current, patience, history)
        stalled = 0
        for strategy in cycle((LONGEST_FIRST, LEVELLING, GENTLE)):
            if not current.violation or stalled == MAX_STALLED_ROUNDS or self.budget.spent:
                break
            if (stalled or self.instance.provisional) and not moved and self.is_infeasible(best.rows):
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
        counted = current.counted(strategy.by_priority, rules.ruled_out, self.soft.exclusions)
        frequencies = current.rows.item_counts(len(rules.catalog))
        index = index_counters(counted, frequencies, strategy.with_tables)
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
        return self.evaluate(frozen(rows), current)

    def length_distance(self, rows: Itemsets) -> float:
        """Kolmogorov's, which takes little notice of the noise in a wide histogram."""
        found = np.bincount(rows.lengths, minlength=len(self.wanted_lengths))[: len(self.wanted_lengths)]
        return np.abs(np.cumsum(self.wanted_lengths - found)).max() / len(rows)
