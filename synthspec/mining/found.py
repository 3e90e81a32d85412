"""The results of a walk, put in order: by size, then lexicographically."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from synthspec.jit import kernel, lowest_bit
from synthspec.mining.eclat import PARENT, RANK, SIZE, SUPPORT, Goal
from synthspec.mining.lattice import Level, Matrix, lexicographic_order
from synthspec.transactions import Counts, Items

# The items that fit in a word beside an itemset's size.
_BITS = 57


@dataclass(frozen=True, eq=False)
class Found:
    goal: Goal
    ranked: Items
    nodes: NDArray[np.int32]
    pairs: Items
    """With `tabulate_pairs`, the supports of all pairs of frequent items, in lexicographic order."""

    def levels(self, low: int, high: int, smallest: int = 1) -> list[Level]:
        """The itemsets with `low..high` rows, by size and in lexicographic order, but for infrequent single items."""
        if len(self.ranked) <= _BITS:
            return self._levels_of_few_items(low, high)[smallest - 1 :]
        levels = []
        for matrix, supports, order in self._by_size[smallest - 1 :]:
            chosen = order[((supports >= low) & (supports <= high)).take(order)]
            levels.append(Level(matrix.take(chosen, axis=0), supports.take(chosen)))
        return levels

    def _levels_of_few_items(self, low: int, high: int) -> list[Level]:
        """Dense data has few items and long itemsets, which are ordered in half the time as one word each."""
        supports = self.nodes[:, SUPPORT]
        chosen = np.flatnonzero((supports >= low) & (supports <= high))
        chosen = chosen.take(np.argsort(self._words.take(chosen)))
        words, supports, items = self._words.take(chosen), supports[chosen], np.sort(self.ranked)[::-1].copy()
        ends = np.searchsorted(words, np.arange(1, self.nodes[:, SIZE].max(initial=0) + 2, dtype=np.int64) << _BITS)
        levels = []
        for size, (first, end) in enumerate(pairwise(ends), 1):
            levels.append(Level(np.empty((end - first, size), np.int32), supports[first:end]))
            _spell_out(words[first:end], items, levels[-1].itemsets)
        return levels

    @cached_property
    def _words(self) -> Counts:
        """For each node, its size and then a bit for each item, clear if it is held. The first item has the top bit."""
        words = np.empty(len(self.nodes), np.int64)
        _inherit(self.nodes, (1 << _BITS) - (1 << np.argsort(np.argsort(-self.ranked))), words)
        return words

    @cached_property
    def _by_size(self) -> list[tuple[Matrix, Items, Counts]]:
        sizes = self.nodes[:, SIZE].astype(np.uint8)
        line = np.zeros(len(self.nodes), np.int64)
        columns = np.empty((0, 1), np.int32)
        levels = []
        for numbers in np.split(np.argsort(sizes, kind="stable"), np.cumsum(np.bincount(sizes))[1:-1]):
            nodes = self.nodes.take(numbers, axis=0)
            parents = columns.take(line.take(nodes[:, PARENT]), axis=1)
            columns = _inserted(parents, self.ranked.take(nodes[:, RANK]))
            line[numbers] = np.arange(len(numbers))
            levels.append((columns.T.copy(), nodes[:, SUPPORT].copy(), lexicographic_order(columns.T)))
        return levels


def _inserted(columns: Matrix, items: Items) -> Matrix:
    """Each ascending column with one more item in its place; far faster than sorting the columns again."""
    longer = np.empty((len(columns) + 1, len(items)), np.int32)
    longer[0] = items
    np.maximum(columns, items, out=longer[1:])
    np.minimum(columns, longer[:-1], out=longer[:-1])
    return longer


@kernel
def _inherit(nodes: NDArray[np.int32], steps: Counts, words: Counts) -> None:
    for node in range(len(nodes)):
        words[node] = steps[nodes[node, RANK]] + (
            words[nodes[node, PARENT]] if node >= len(steps) else (1 << _BITS) - 1
        )


@kernel
def _spell_out(words: Counts, items: Items, matrix: Matrix) -> None:
    for line in range(len(words)):
        held = ~words[line]
        for column in range(matrix.shape[1] - 1, -1, -1):
            matrix[line, np.uint64(column)] = items[np.uint64(lowest_bit(held))]
            held &= held - 1
