"""The supports of all pairs of some items at once, as a matrix."""

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Items, Itemsets
from synthspec.core.jit import kernel


def people_by_pair(rows: Itemsets, people: Counts | None, items: NDArray) -> NDArray[np.int32]:
    """How many people hold each two of these items in one row; on the diagonal, each item.

    Without `people`, each row is one.
    """
    slot = np.full(max(rows.items.max(initial=0), items.max(initial=0)) + 1, -1, np.int32)
    slot[items] = np.arange(len(items))
    people = np.arange(len(rows)) if people is None else people.astype(np.int64)
    kept = rows.keep_items(slot >= 0)
    together, last = np.zeros((len(items), len(items)), np.int32), np.full((len(items), len(items)), -1, np.int32)
    _count_people(np.argsort(people, kind="stable"), people, kept.starts, slot[kept.items], together, last)
    return np.maximum(together, together.T)


@kernel
def _count_people(order: Counts, people: Counts, starts: Counts, slots: Items, together: Items, last: Items) -> None:
    """In `order` a person's rows follow one another, so `last` need only hold the latest person seen with a pair."""
    for row in order:
        for first in range(starts[row], starts[row + 1]):
            for second in range(first, starts[row + 1]):
                together[slots[first], slots[second]] += last[slots[first], slots[second]] != people[row]
                last[slots[first], slots[second]] = people[row]
