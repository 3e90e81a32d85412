"""A round lays the goals out afresh and walks until it is done or has stalled."""

import time
from dataclasses import dataclass, field

import numpy as np

from synthspec.solve.search.bases import FORBIDDEN, OVER
from synthspec.solve.search.draft import WORK, new_draft
from synthspec.solve.search.goals import Tally
from synthspec.solve.search.habits import Habits
from synthspec.solve.search.state import editable, frozen, limits_of, violated_of
from synthspec.solve.search.targets import lay_out
from synthspec.solve.search.walk import Gait, walk
from synthspec.jit import random_state
from synthspec.progress import Progress
from synthspec.transactions import Counts

MOST_WORK_A_SLICE = 20_000_000
LONG_ROW = 12
# A round goes on while the number of violated counters keeps falling by this factor.
HEADWAY = 0.9


@dataclass(frozen=True)
class Plan:
    """How a round goes about it. The fields without a note go to `lay_out` and to the walk's `Gait`."""

    by_size: tuple[int, ...] = (1,)
    """The first weight of items, of pairs, and so on."""
    ranks: tuple[int, int, int] = (1, 1, 1)
    """The first weight of σ′, of pins and of mined supports."""
    restate: bool = True
    twin_share: float = 0.5
    move_prices: bool = True
    one_sided: float = 0.05
    may_pay: bool = True
    mend_lengths: bool = False


@dataclass
class Walker:
    habits: Habits
    lengths: Counts
    """The histogram to keep."""
    work_left: float
    deadline: float | None
    rng: np.random.Generator
    progress: Progress = field(default_factory=lambda: Progress("Searching"))

    @property
    def is_spent(self) -> bool:
        return self.work_left <= 0 or (self.deadline is not None and time.monotonic() > self.deadline)

    def round(self, tally: Tally, plan: Plan, patience: float, most_work: float = np.inf) -> Tally:
        """It stalls after `patience` work without headway, or a quarter of its work so far if that is more."""
        goals = tally.goals(plan.ranks, self.habits.exclusions)
        targets = lay_out(
            goals, tally.rows.item_counts(len(self.habits.column)), len(tally.rows), plan.restate, plan.twin_share
        )
        sizes = np.diff(targets.block_starts)[targets.block_of]
        weights = np.array(plan.by_size, np.int32)[np.minimum(sizes, len(plan.by_size)) - 1]
        targets.counters[:, OVER:] *= np.where(targets.counters[:, OVER] == FORBIDDEN, 1, weights)[:, None]
        rows, draft, violated = editable(tally.rows, targets, self.lengths), new_draft(targets), violated_of(targets)
        limits = limits_of(tally.instance.rules, tally.rows, self.habits, self.rng)
        state = random_state(self.rng)
        long_row = max(LONG_ROW, 1.5 * float(tally.rows.lengths.mean()))
        gait = Gait(0, plan.move_prices, plan.one_sided, plan.may_pay, plan.mend_lengths, long_row)

        fewest, headway_at, work = np.inf, 0, 0
        while work < most_work and work - headway_at < max(patience, headway_at / 4):
            target = work + int(min(patience / 16, MOST_WORK_A_SLICE)) + 1
            walk(draft, targets, rows, limits, violated, gait._replace(work=target), state)
            self.work_left -= draft.status[WORK] - work
            work = int(draft.status[WORK])
            left = np.abs(rows.too_short).sum() if plan.mend_lengths else violated.size[0]
            if work < target or not left or self.is_spent:
                break
            if left < HEADWAY * fewest:
                fewest, headway_at = left, work
            self.progress.update(f"{left:,} {'lengths' if plan.mend_lengths else 'counts'} to mend")
        return Tally.of(tally.instance, frozen(rows), tally.watched)
