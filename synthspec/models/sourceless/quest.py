"""The IBM Quest model of market baskets, as Agrawal and Srikant (1994) describe it.

A transaction is filled to a Poisson length with patterns, which are drawn by weight and lose some items each time.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Transactions
from synthspec.core.jit import RandomState, helper, kernel, random_state, uniform
from synthspec.models.kernels import insert_in_order
from synthspec.models.model import FitSettings, Model
from synthspec.models.sourceless import QuestOptions, item_count, numbered

# Corruption is a chance of dropping one more item, so at 1 a pattern would never be seen.
_MAX_CORRUPTION = 0.95
# A row ends after this many patterns in a row that add nothing: the patterns may not have enough items to fill it.
_PATIENCE = 32


class _WeightedPatterns(NamedTuple):
    starts: Counts
    items: Items
    corruption: Floats
    edges: Floats
    """The running sum of the weights, ending at 1."""
    guide: Counts
    """For each of as many equal parts of [0, 1) as there are patterns, the first pattern that reaches into it."""


@dataclass(frozen=True, eq=False)
class Quest(Model):
    items: int
    mean_length: float
    patterns: _WeightedPatterns

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        lengths = _sizes(self.mean_length, rows, rng)
        largest = int(np.diff(self.patterns.starts).max())
        # A row overshoots by less than one pattern, and memory that is never written to costs nothing.
        starts, items = np.zeros(rows + 1, np.int64), np.empty(int(lengths.sum()) + rows * largest, np.int32)
        last_row = np.full(self.items, -1)
        _fill(self.patterns, lengths, random_state(rng), last_row, np.empty(largest, np.int32), starts, items)
        return Itemsets(starts, items[: starts[-1]])


def items_and_rows(options: QuestOptions, catalog: list[str]) -> tuple[list[str], int]:
    return catalog or numbered(options.items or 1000), 100_000


def fit(source: Transactions, options: QuestOptions, settings: FitSettings) -> Quest:
    size = item_count(source, "quest", options.items)
    # The patterns depend on the seed alone, so that every shard of a run is made from the same ones.
    rng = np.random.default_rng([settings.seed, size])
    if any(settings.item_weights.values()):
        popularity = np.array([settings.item_weights.get(name, 0) for name in source.catalog.names], float)
    else:
        popularity = rng.exponential(size=size) if options.popularity == "exponential" else np.ones(size)
    patterns = _draw_patterns(options, popularity / popularity.sum(), rng)
    corruption = rng.normal(options.corruption, options.corruption_variance**0.5, len(patterns))
    edges = np.cumsum(rng.exponential(size=len(patterns)))
    edges /= edges[-1]
    guide = np.searchsorted(edges, np.arange(len(edges)) / len(edges))
    drawn = _WeightedPatterns(patterns.starts, patterns.items, corruption.clip(0, _MAX_CORRUPTION), edges, guide)
    return Quest(size, options.mean_length, drawn)


def _sizes(mean: float, count: int, rng: np.random.Generator) -> Counts:
    """Poisson, but from 1, with this mean."""
    return 1 + rng.poisson(mean - 1, count)


def _draw_patterns(options: QuestOptions, popularity: Floats, rng: np.random.Generator) -> Itemsets:
    sizes = _sizes(options.mean_pattern_size, options.patterns, rng)
    inherited = np.rint(sizes * np.minimum(rng.exponential(options.correlation, len(sizes)), 1)).astype(int)
    # Twice as many fresh items as needed leaves enough once repeats are dropped, unless the catalog is tiny.
    fresh = np.split(rng.choice(len(popularity), 2 * sizes.sum(), p=popularity), 2 * np.cumsum(sizes[:-1]))
    patterns: list[list[int]] = [[]]
    for size, kept, new in zip(sizes.tolist(), inherited.tolist(), fresh, strict=True):
        old = patterns[-1].copy()
        rng.shuffle(old)
        patterns.append(list(islice(dict.fromkeys(old[:kept] + new.tolist()), size)))
    return Itemsets.of(patterns[1:])


@kernel
def _fill(
    patterns: _WeightedPatterns,
    lengths: Counts,
    state: RandomState,
    last_row: Counts,
    held: Items,
    starts: Counts,
    items: Items,
) -> None:
    """`held` is the corrupted pattern in hand, and `last_row[item]` the last row that the item went into."""
    end = holding = 0
    for row in range(len(lengths)):
        start, idle = end, 0
        while end - start < lengths[row] and (idle < _PATIENCE or end == start):
            if not holding:
                holding = _corrupted_pattern(patterns, state, held)
            # A pattern that does not fit goes in anyway half the time, and otherwise opens the next row.
            if end > start and end - start + holding > lengths[row] and uniform(state) < 0.5:
                break
            idle += 1
            for place in range(holding):
                if last_row[held[place]] != row:
                    last_row[held[place]] = row
                    insert_in_order(items, start, end, held[place])
                    end, idle = end + 1, 0
            holding = 0
        starts[row + 1] = end


@helper
def _corrupted_pattern(patterns: _WeightedPatterns, state: RandomState, held: Items) -> int:
    """Draw a pattern, put the items that survive in `held`, and return how many they are."""
    point = uniform(state)
    pattern = patterns.guide[int(point * len(patterns.guide))]
    while patterns.edges[pattern] <= point:
        pattern += 1
    first, end = patterns.starts[pattern], patterns.starts[pattern + 1]
    wanted = end - first
    while wanted and uniform(state) < patterns.corruption[pattern]:
        wanted -= 1
    kept = 0
    for cell in range(first, end):
        held[kept] = patterns.items[cell]
        kept += uniform(state) * (end - cell) < wanted - kept
    return kept
