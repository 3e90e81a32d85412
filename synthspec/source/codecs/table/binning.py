"""Cutting a column into bins, and describing the values inside each without giving a rare one away.

A value held by fewer than `rare` people is never a cut, an end of a range or a value drawn on its own: where one
would be, the roundest number among its neighbours stands instead.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Mask
from synthspec.spec.source import Bin, Piece

FEW_VALUES = 20
SPIKE_SHARE = 0.05
_PIECES = 16
# A value that is this common keeps its own weight inside a bin; more of them would only lengthen an extracted spec.
_EXACT_SHARE = 0.0005


@dataclass(frozen=True, eq=False)
class Held:
    """Values in ascending order, and who holds each."""

    values: NDArray
    people: Counts | None = None
    """None when each row is a person."""

    @staticmethod
    def of(values: NDArray, people: Counts | None) -> "Held":
        if people is None:
            return Held(np.sort(values))
        order = np.lexsort((people, values))
        return Held(values[order], people[order])

    def __len__(self) -> int:
        return len(self.values)

    def part(self, chosen: slice | Mask) -> "Held":
        return Held(self.values[chosen], None if self.people is None else self.people[chosen])

    def mirrored(self) -> "Held":
        return Held(-self.values[::-1], None if self.people is None else self.people[::-1])

    def count_people(self) -> int:
        return len(self if self.people is None else np.unique(self.people))

    def reach(self, wanted: int, start: int = 0, direction: int = 1) -> int:
        """How many rows from `start` on it takes to meet this many people; more than there are if they are fewer."""
        if self.people is None or not wanted:
            return wanted
        ahead, size = self.people[start::direction], 4 * wanted
        while len(firsts := np.unique(ahead[:size], return_index=True)[1]) < wanted:
            if size >= len(ahead):
                return len(ahead) + 1
            size *= 4
        return int(np.sort(firsts)[wanted - 1]) + 1

    def has(self, wanted: int, start: int = 0, end: int | None = None) -> bool:
        """Whether these rows are of this many people."""
        return (rows := self.part(slice(start, end))).reach(wanted) <= len(rows)

    def distinct(self) -> tuple[Counts, Counts, Counts]:
        """The distinct values, and how many rows and people hold each."""
        values, firsts, counts = np.unique(self.values, return_index=True, return_counts=True)
        if self.people is None or not len(self):
            return values, counts, counts
        is_new = np.append(True, np.diff(self.people) != 0)
        is_new[firsts] = True
        return values, counts, np.add.reduceat(is_new, firsts, dtype=np.int64)


def make_bins(
    ticks: Counts, rare: int, wanted: int | None = None, nominal: bool = False, people: Counts | None = None
) -> tuple[Bin, ...]:
    """Right-closed bins at quantiles, with spikes apart; or a bin for each value if there are few, or no order."""
    column, rare = Held.of(ticks, people), max(rare, 1)
    values, counts, holders = column.distinct()
    common = holders >= rare
    few = len(values) <= (wanted or FEW_VALUES) and holders[~common].sum() <= max(0.1 * holders.sum(), rare - 1)
    if nominal or few or not column.has(rare):
        pairs = zip(values[common].tolist(), counts[common].tolist(), strict=True)
        return tuple(Bin(first=value, last=value, draws=((value, value, count),)) for value, count in pairs)
    spikes = values[
        common & (counts >= (max(SPIKE_SHARE, 1 / wanted) if wanted else SPIKE_SHARE) * len(ticks)) & (counts >= 10)
    ]
    cuts = _cuts(column, rare, wanted, spikes.tolist())
    ends = [0, *np.searchsorted(column.values, cuts, side="right").tolist(), len(ticks)]
    bounds = _bound(column, rare), -_bound(column.mirrored(), rare)
    bins = []
    for (low, last), (start, end) in zip(pairwise([None, *cuts, None]), pairwise(ends), strict=True):
        inside = column.part(slice(start, end))
        if inside.has(rare) and (draws := _draws(inside, rare, len(ticks), bounds, low, last)):
            bins.append(Bin(first=None if low is None else low + 1, last=last, draws=draws))
    return tuple(bins)


def pieces_of(held: Held, rare: int) -> tuple[Piece, ...]:
    """The distribution of some values, as safe to share as bins are."""
    return tuple(piece for one in make_bins(held.values, rare, people=held.people) for piece in one.draws)


def ranges_of(held: Held, rare: int, low: int, high: int) -> tuple[Piece, ...]:
    """Ranges between `low` and `high` that each hold many of these people."""
    return _ranges(Held.of(held.values.clip(low, high), held.people), rare, (low, high), low - 1, high)


def _bound(column: Held, rare: int) -> int:
    """The least that may ever be drawn: above the least value, unless that is common."""
    return int(column.values[0]) + int(column.values[0] != column.values[column.reach(rare) - 1])


def _cuts(column: Held, rare: int, wanted: int | None, spikes: list[int]) -> list[int]:
    people = column.count_people()
    # Ten, five, two or one: each nests in the deciles.
    parts = wanted or next((parts for parts in (10, 5, 2) if people >= 2 * rare * parts), 1)
    parts = min(parts, max(people // rare, 1))
    fixed = {cut for spike in spikes for cut in (spike - 1, spike)}
    cuts = sorted(fixed | {_near(column, (len(column) - 1) * part // parts, rare) for part in range(1, parts)})
    sizes = np.searchsorted(column.values, cuts, side="right").tolist()
    walls = [*(size for cut, size in zip(cuts, sizes, strict=True) if cut in fixed), len(column)]
    kept, below = [], 0
    for cut, size in zip(cuts, sizes, strict=True):
        wall = next(wall for wall in walls if wall >= size)
        if cut in fixed or (column.has(rare, below, size) and column.has(rare, size, wall)):
            kept.append(cut)
            below = size
    return kept


def _near(held: Held, rank: int, rare: int) -> int:
    """The value at this rank if it is common, and otherwise a round number within a few people of it."""
    ticks, value = held.values, int(held.values[rank])
    if held.has(rare, int(np.searchsorted(ticks, value)), int(np.searchsorted(ticks, value, side="right"))):
        return value
    before, after = held.reach(rare // 2 + 1, rank, -1), held.reach((rare + 1) // 2 + 1, rank)
    window = ticks[max(rank + 1 - before, 0) : rank + after]
    return _unheld(ticks, int(window[0]), int(window[-1]))


def _unheld(ticks: Counts, low: int, high: int) -> int:
    """The roundest number strictly between two values, or if there is none, the one that more rows hold."""
    if high - low < 2:
        held = np.searchsorted(ticks, [low, high], side="right") - np.searchsorted(ticks, [low, high])
        return high if held[1] > held[0] else low
    middle = (low + high) // 2
    units = (multiple * 10**power for power in range(len(str(high - low)), -1, -1) for multiple in (5, 1))
    return next(near for unit in units if low < (near := (middle + unit // 2) // unit * unit) < high)


def _draws(
    inside: Held, rare: int, rows: int, bounds: tuple[int, int], above: int | None, upto: int | None
) -> tuple[Piece, ...]:
    """Common values with their own weights, and the others spread evenly over ranges that each hold many people."""
    values, counts, holders = inside.distinct()
    exact = (holders >= rare) & (counts >= min(_EXACT_SHARE * rows, len(inside) / _PIECES))
    pieces = [(value, value, count) for value, count in np.column_stack([values, counts])[exact].tolist()]
    return tuple(sorted([*pieces, *_ranges(inside.part(np.repeat(~exact, counts)), rare, bounds, above, upto)]))


def _ranges(rest: Held, rare: int, bounds: tuple[int, int], above: int | None, upto: int | None) -> tuple[Piece, ...]:
    if not rest.has(rare):
        return ()
    # The high end is the low end of the mirror image.
    low, least = _low_end(rest, rare, bounds[0], above)
    high, most = (-end for end in _low_end(rest.mirrored(), rare, -bounds[1], None if upto is None else -upto - 1))
    if low >= high:
        low, high = max(high - 1, least), min(low + 1, most)
    if low >= high:
        return ()
    parts = max(min(_PIECES, rest.count_people() // (2 * rare)), 1)
    knots, below = {}, 0
    for rank in (len(rest) * part // parts for part in range(1, parts)):
        if rest.has(rare, below, rank) and rest.has(rare, rank) and low < (knot := _near(rest, rank, rare)) < high:
            knots[knot] = below = rank
    ends = zip([low, *sorted(knots), high], [0, *sorted(knots.values()), len(rest)], strict=True)
    return tuple((first, last, end - start) for (first, start), (last, end) in pairwise(ends))


def _low_end(held: Held, rare: int, least: int, above: int | None) -> tuple[int, int]:
    """Where draws of these values begin, and the least that they may ever be."""
    first, last = int(held.values[0]), int(held.values[-1])
    least = least if above is None else max(least, above + 1)
    # Outlying people are the easiest to recognise, so an end with no neighbours is drawn in towards the crowd.
    alone = above is None or first - above > last - first
    return max(least, _end(held, rare) if alone else _floor(held)), least


def _end(held: Held, rare: int) -> int:
    """A low end that is above the least value, unless that is common."""
    ticks = held.values
    if ticks[0] == ticks[held.reach(rare) - 1]:
        return int(ticks[0])
    second = np.searchsorted(ticks, ticks[0], side="right")
    inner = ticks[max(held.reach(min(rare, (held.count_people() + 1) // 2)) - 1, int(second))]
    return max(_unheld(ticks, int(ticks[np.searchsorted(ticks, inner) - 1]), int(inner)), int(ticks[0]) + 1)


def _floor(held: Held) -> int:
    """A round number a little under the least value."""
    ticks, least = held.values, int(held.values[0])
    second = int(np.searchsorted(ticks, least, side="right"))
    gap = (int(ticks[min(second + held.reach(4, second) - 1, len(ticks) - 1)]) - least) // 2
    return _unheld(ticks, least - gap - 1, least) if gap else least
