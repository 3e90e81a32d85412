"""Edit rows, within the hard rules, until their supports are the wanted ones.

`goals` says what to count and `targets` lays that out; `state` holds the rows; `walk` edits them, a `draft` at a time.
"""

import time

import numpy as np

from synthspec.backends.ifm.search.draft import WORK, new_draft
from synthspec.backends.ifm.search.goals import Tally
from synthspec.backends.ifm.search.state import MOST_TOGGLES, editable, frozen, limits_of, violated_of
from synthspec.backends.ifm.search.targets import lay_out
from synthspec.backends.ifm.search.walk import walk
from synthspec.backends.implied_columns import implied_columns
from synthspec.backends.model import Curve
from synthspec.constraints.instance import Instance
from synthspec.jit import random_state
from synthspec.progress import Progress
from synthspec.transactions import Itemsets


def search(
    instance: Instance, rows: Itemsets, effort: float, deadline: float | None, rng: np.random.Generator
) -> tuple[Itemsets, bool, Curve]:
    """The best rows found, whether they are exact, and how the miss fell."""
    lengths, column = np.bincount(rows.lengths), implied_columns(rows, instance.rules.catalog)
    best = tally = Tally.of(instance, rows)
    history, progress = [tally.miss], Progress("Searching")
    work = int(effort * min(2e8, 1e5 * (len(instance.itemsets) + 100)))
    for _ in range(5):
        if not tally.miss or (deadline and time.monotonic() > deadline):
            break
        targets = lay_out(tally.goals(), tally.rows.item_counts(len(column)), True)
        state, draft = editable(tally.rows, targets, lengths), new_draft(targets)
        limits = limits_of(instance.rules, tally.rows, column, rng)
        patterns = np.zeros((2, int(np.diff(targets.block_starts).max())), np.uint8)
        knobs = np.array([4, 0.5, 0.1, 0.15, 0.5, 0.01, 0, 1e9, 0, 0, 0, 0, 0])
        toggles = np.zeros(MOST_TOGGLES, np.int32)
        walk(
            draft, targets, state, limits, violated_of(targets), patterns, toggles, random_state(rng), work, True, knobs
        )
        work *= 2 if draft.status[WORK] >= work else 1
        tally = Tally.of(instance, frozen(state), tally.watched)
        best = min(tally, best, key=lambda one: one.miss)
        history.append(tally.miss)
        progress.update(f"{tally.miss:,} rows off")
    rounds = tuple(map(float, range(len(history))))
    return best.rows, not best.miss, Curve("Search", "round", "total miss, in rows", rounds, tuple(map(float, history)))
