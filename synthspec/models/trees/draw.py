"""Draw rows from a forest. Each leaf gets its quota of hits, so a sample has little noise of its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.backends.trees.forest import (
    FEATURE,
    FIRM_SHARE,
    LENGTH_CUTS,
    MOST_LEAVES,
    PARENT,
    POWER,
    SHARE,
    Forest,
    fill_chances,
)
from synthspec.jit import RandomState, kernel, random_state, uniform
from synthspec.transactions import Counts, Floats, Items, Itemsets

ATTEMPTS = 4


class Sheet(NamedTuple):
    starts: Counts
    holders: Items
    """For each feature so far, the rows that have it."""
    slots: Items
    leaves: NDArray[np.uint8]
    waiting: Items
    """(leaf, open slots): rows not yet passed."""
    quotas: Items
    chances: Floats


def draw_items(forest: Forest, marks: Itemsets, lengths: Counts, rng: np.random.Generator) -> tuple[Itemsets, Counts]:
    """For each step the rows that drew its item, and for each row the free slots that are still open.

    `marks` are the length features of `lengths`.
    """
    cuts, width = len(LENGTH_CUTS), int(lengths.max(initial=0)) + 2
    sheet = Sheet(
        np.concatenate([marks.starts, np.zeros(len(forest.column), np.int64)]),
        marks.items,
        np.zeros(len(lengths), np.int32),
        np.zeros(len(lengths), np.uint8),
        np.zeros((MOST_LEAVES, width), np.int32),
        np.zeros((MOST_LEAVES, width), np.int32),
        np.zeros(width),
    )
    state = random_state(rng)
    for step, column in enumerate(forest.column):
        if step == 0 or forest.column[step - 1] != column:
            sheet.slots[:] = lengths if column < 0 else 1
        last_value = column >= 0 and (step + 1 == len(forest.column) or forest.column[step + 1] != column)
        if sheet.starts[cuts + step] + len(lengths) > len(sheet.holders):
            sheet = sheet._replace(holders=np.resize(sheet.holders, 2 * (len(sheet.holders) + len(lengths))))
        sheet.leaves.fill(0)
        _draw_item(forest, sheet, step, bool(last_value), state)
    starts = sheet.starts[cuts:]
    open_slots = sheet.slots.astype(np.int64) if (forest.column < 0).any() else lengths
    return Itemsets(starts - starts[0], sheet.holders[starts[0] : starts[-1]]), open_slots


@kernel
def _draw_item(forest: Forest, sheet: Sheet, step: int, certain: bool, state: RandomState) -> None:
    first, count = forest.leaf_starts[step], forest.leaf_starts[step + 1] - forest.leaf_starts[step]
    starts, holders, slots, leaves, waiting, quotas, chances = sheet
    for leaf in range(1, count):
        parent, feature = forest.splits[first + leaf, PARENT], forest.splits[first + leaf, FEATURE]
        for place in range(starts[feature], starts[feature + 1]):
            row = holders[place]
            leaves[row] = leaf if leaves[row] == parent else leaves[row]
    for row in range(len(slots)):
        waiting[leaves[row], slots[row]] += 1

    # The odds of the leaves that are not firm are scaled alike until the item has its support, so that errors do not
    # build up from step to step.
    scale, trim, owed, wanted = 1.0, 1.0, uniform(state), forest.support[step] * len(slots)
    for attempt in range(ATTEMPTS + 1):
        expected, spread = 0.0, 1e-9
        for leaf in range(count):
            rows = 0
            for open_slots in range(1, len(chances)):
                rows += waiting[leaf, open_slots]
            law = forest.laws[first + leaf]
            share = 1.0 if certain else scale * law[SHARE] / (1 - law[SHARE] + scale * law[SHARE])
            hits = law[FIRM_SHARE] * (rows + waiting[leaf, 0]) if law[FIRM_SHARE] else share * rows
            expected += hits
            spread += 0.0 if law[FIRM_SHARE] else hits * (1 - share)
            if attempt == ATTEMPTS:
                hits *= trim
                fill_chances(waiting[leaf], hits, law[POWER], chances)
                chances[0] = max(hits - rows, 0) / max(waiting[leaf, 0], 1)
                for open_slots in range(len(chances)):
                    owed += chances[open_slots] * waiting[leaf, open_slots]
                    quotas[leaf, open_slots] = int(owed)
                    owed -= int(owed)
        scale *= min(max(1 + (wanted - expected) / spread, 0.5), 2.0)
        # No odds hold back the last free items, which would take every slot left over.
        trim = wanted / expected if forest.column[step] < 0 and expected > 1.1 * wanted + 1 else 1.0

    end = starts[len(LENGTH_CUTS) + step]
    for row in range(len(slots)):
        leaf, open_slots = leaves[row], slots[row]
        if quotas[leaf, open_slots] and uniform(state) * waiting[leaf, open_slots] < quotas[leaf, open_slots]:
            quotas[leaf, open_slots] -= 1
            slots[row] -= open_slots > 0
            holders[end] = row
            end += 1
        waiting[leaf, open_slots] -= 1
    starts[len(LENGTH_CUTS) + step + 1] = end
