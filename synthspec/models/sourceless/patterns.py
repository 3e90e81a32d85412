"""Algorithm 3 of Manco et al.: each row is one of a few patterns, with some noise items that are in no pattern."""

from dataclasses import dataclass

import numpy as np

from synthspec.core.errors import SpecError, nearest
from synthspec.core.itemsets import Counts, Floats, Items, Itemsets, Transactions, starts_of
from synthspec.core.jit import RandomState, below, kernel, random_state
from synthspec.models.kernels import insert_in_order
from synthspec.models.model import FitSettings, Model
from synthspec.models.sourceless import Pattern, PatternsOptions, item_count, numbered


@dataclass(frozen=True, eq=False)
class Patterns(Model):
    patterns: Itemsets
    shares: Floats
    noise_items: Items
    max_noise: int
    noise_scale: float

    def sample(self, rows: int, rng: np.random.Generator) -> Itemsets:
        chosen = rng.choice(len(self.patterns), rows, p=self.shares)
        # The inverse of the truncated exponential's distribution function.
        drawn = -self.noise_scale * np.log1p(rng.random(rows) * np.expm1(-self.max_noise / self.noise_scale))
        noise = np.minimum(drawn.astype(np.int64), len(self.noise_items))
        starts = starts_of(self.patterns.lengths[chosen] + noise)
        items = np.empty(starts[-1], np.int32)
        _fill(
            self.patterns.starts, self.patterns.items, chosen, self.noise_items.copy(), random_state(rng), starts, items
        )
        return Itemsets(starts, items)


@kernel
def _fill(
    pattern_starts: Counts,
    pattern_items: Items,
    chosen: Counts,
    pool: Items,
    state: RandomState,
    starts: Counts,
    items: Items,
) -> None:
    """Write each row's pattern, then insert noise, in order, from a partial shuffle of the pool until it is full."""
    for row in range(len(chosen)):
        end = starts[row]
        for cell in range(pattern_starts[chosen[row]], pattern_starts[chosen[row] + 1]):
            items[end] = pattern_items[cell]
            end += 1
        for drawn in range(starts[row + 1] - end):
            other = drawn + below(state, len(pool) - drawn)
            pool[drawn], pool[other] = pool[other], pool[drawn]
            insert_in_order(items, starts[row], end + drawn, pool[drawn])


def items_and_rows(options: PatternsOptions, catalog: list[str]) -> tuple[list[str], int]:
    named = dict.fromkeys(name for pattern in options.itemsets or () for name in pattern.items)
    numbers = numbered(options.items or 1000)
    # Other names take the places of the highest numbers that no pattern uses.
    spare = [name for name in numbers if name not in named]
    kept = set(spare[: max(len(spare) - len(named.keys() - numbers), 0)]) | named.keys()
    return catalog or [name for name in dict.fromkeys([*numbers, *named]) if name in kept], 4000


def fit(source: Transactions, options: PatternsOptions, settings: FitSettings) -> Patterns:
    size = item_count(source, "patterns", options.items)
    if options.itemsets:
        numbers = {name: number for number, name in enumerate(source.catalog.names)}
        patterns = Itemsets.of(_items_of(pattern, numbers) for pattern in options.itemsets)
        weights = np.array([pattern.weight for pattern in options.itemsets])
    else:
        tenth = max(size // 10, 1)
        patterns, weights = Itemsets.of([range(tenth), range(size - tenth, size)]), np.array([0.6, 0.4])
    noise_items = np.flatnonzero(patterns.item_counts(size) == 0).astype(np.int32)
    weights = weights / weights.max()
    return Patterns(patterns, weights / weights.sum(), noise_items, options.max_noise, options.noise_scale)


def _items_of(pattern: Pattern, numbers: dict[str, int]) -> list[int]:
    def number_of(name: str) -> int:
        if name not in numbers:
            raise SpecError(f"patterns.itemsets names {name!r}, which is not in the catalog.{nearest(name, numbers)}")
        return numbers[name]

    items = list(map(number_of, pattern.items))
    if pattern.first is None or pattern.last is None:
        return items
    if number_of(pattern.first) > number_of(pattern.last):
        raise SpecError(f"patterns.itemsets: {pattern.first!r} comes after {pattern.last!r} in the catalog. Swap them.")
    return [*items, *range(number_of(pattern.first), number_of(pattern.last) + 1)]
