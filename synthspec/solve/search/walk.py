"""The walk: pick a violated counter, draft a few edits that would help it, and keep the best if it costs nothing.

If none is that cheap, the counter's price moves: it gets dearer on the side where it is wrong and, mostly, as much
cheaper on the other. So prices act as Lagrange multipliers, and steer all edits towards where the rows can be exact.
Now and then only the one side moves, which slowly makes every miss dearer and brings the walk to rest.
"""

from typing import NamedTuple

import numpy as np

from synthspec.solve.search.bases import HIGH, LOW, OVER, UNDER
from synthspec.solve.search.draft import (
    COST,
    ENTRIES,
    LENGTH,
    ROW,
    TOGGLES,
    WORK,
    Draft,
    begin,
    is_allowed,
    keep,
    miss,
    toggle,
    undo,
)
from synthspec.solve.search.edits import draft_for_counter, draft_for_lengths
from synthspec.solve.search.state import Limits, Rows, Violated
from synthspec.solve.search.targets import Targets
from synthspec.jit import RandomState, Wide, below, helper, kernel, uniform

DRAFTS = 4
MOST_PRICE = 2**20
# While lengths are mended, the walk does what it would otherwise not this often, so as never to be stuck.
RELENT = 0.02


class Gait(NamedTuple):
    work: int
    """Stop when the draft has done this much; a unit takes about 4 ns."""
    move_prices: bool
    one_sided: float
    """The share of price moves that leave the other side alone."""
    may_pay: bool
    """Whether a price may fall below zero. That reaches further, but is slower to come to rest."""
    mend_lengths: bool
    long_row: float


@helper
def _blemish(draft: Draft, rows: Rows) -> float:
    """Less than 1 either way, to break ties: for what the draft does to the lengths, and for changing much."""
    old, new = rows.lengths[draft.status[ROW]], draft.status[LENGTH]
    harm = 0.0
    for passed in range(min(old, new), max(old, new)):
        excess = rows.too_short[passed] * (1 if new < old else -1) + 0.5
        harm += excess / (abs(excess) + 0.002 * len(rows.lengths))
    return min(max(0.4 * harm + 0.01 * draft.status[TOGGLES], -0.9), 0.9)


@helper
def _move_price(targets: Targets, counter: Wide, gait: Gait, state: RandomState) -> None:
    fields, excess = targets.counters[counter], miss(targets.counters, counter)
    wrong, other = (OVER, UNDER) if excess > 0 else (UNDER, OVER)
    step = 1 + abs(excess) // 10 * gait.may_pay
    if fields[wrong] + step < MOST_PRICE:
        fields[wrong] += step
        # A price below zero pays for a miss. That evens out only where the count must end at one value.
        if uniform(state) > gait.one_sided and (fields[other] > step or (gait.may_pay and fields[LOW] == fields[HIGH])):
            fields[other] -= step


@kernel
def walk(
    draft: Draft, targets: Targets, rows: Rows, limits: Limits, violated: Violated, gait: Gait, state: RandomState
) -> None:
    """Edit rows until nothing is left to mend, the work is done, or the table of copies is filling up."""
    status = draft.status
    while (
        (violated.size[0] or gait.mend_lengths) and status[WORK] < gait.work and 2 * status[ENTRIES] < len(limits.keys)
    ):
        status[WORK] += 100
        for_lengths = gait.mend_lengths and (violated.size[0] == 0 or uniform(state) < RELENT / violated.size[0])
        counter = np.int64(violated.counters[below(state, violated.size[0])])
        best_row, best_size, best_score = -1, 0, np.inf
        for _ in range(DRAFTS):
            if for_lengths:
                drafted = draft_for_lengths(draft, targets, rows, limits, state)
            else:
                drafted = draft_for_counter(draft, targets, rows, limits, counter, gait.long_row, state)
            if not drafted:
                continue
            score = status[COST] + _blemish(draft, rows)
            affordable = status[COST] <= for_lengths
            if gait.mend_lengths and score > status[COST] + 0.1:
                affordable &= uniform(state) < RELENT
            if affordable and score < best_score and is_allowed(draft, targets, rows, limits):
                best_row, best_size, best_score = status[ROW], status[TOGGLES], score
                for place in range(best_size):
                    draft.best_toggles[place] = draft.toggles[place]
            undo(draft, targets)
            if best_score < -1:
                break
        if best_row >= 0:
            begin(draft, targets, rows, best_row)
            for place in range(best_size):
                toggle(draft, targets, np.int64(draft.best_toggles[place]))
            keep(draft, targets, rows, limits, violated)
        elif gait.move_prices and not for_lengths:
            _move_price(targets, counter, gait, state)
