"""Cutting a column into bins, and describing the values inside each without giving a rare one away.

A value held by fewer than `rare` rows is never a cut, an end of a range or a value drawn on its own: where one
would be, the roundest number among its neighbours stands instead.
"""

from itertools import pairwise

import numpy as np

from synthspec.spec.source import Bin, Piece
from synthspec.transactions import Counts

FEW_VALUES = 20
SPIKE_SHARE = 0.05
_PIECES = 16
# A value that is this common keeps its own weight inside a bin; more of them would only lengthen an extracted spec.
_EXACT_SHARE = 0.0005


def make_bins(ticks: Counts, rare: int, wanted: int | None = None, nominal: bool = False) -> tuple[Bin, ...]:
    """Right-closed bins at quantiles, with spikes apart; or a bin for each value if there are few, or no order."""
    ticks, rare = np.sort(ticks), max(rare, 1)
    values, counts = np.unique(ticks, return_counts=True)
    common = counts >= rare
    few = len(values) <= (wanted or FEW_VALUES) and counts[~common].sum() <= max(0.1 * len(ticks), rare - 1)
    if nominal or few or len(ticks) < rare:
        pairs = zip(values[common].tolist(), counts[common].tolist(), strict=True)
        return tuple(Bin(first=value, last=value, draws=((value, value, count),)) for value, count in pairs)
    spikes = values[
        common & (counts >= (max(SPIKE_SHARE, 1 / wanted) if wanted else SPIKE_SHARE) * len(ticks)) & (counts >= 10)
    ]
    cuts = _cuts(ticks, rare, wanted, spikes.tolist())
    ends = [0, *np.searchsorted(ticks, cuts, side="right").tolist(), len(ticks)]
    bins = []
    for (low, last), (start, end) in zip(pairwise([None, *cuts, None]), pairwise(ends), strict=True):
        if end - start >= rare and (draws := _draws(ticks[start:end], rare, ticks, low, last)):
            bins.append(Bin(first=None if low is None else low + 1, last=last, draws=draws))
    return tuple(bins)


def _cuts(ticks: Counts, rare: int, wanted: int | None, spikes: list[int]) -> list[int]:
    # Ten, five, two or one: each nests in the deciles.
    parts = wanted or next((parts for parts in (10, 5, 2) if len(ticks) >= 2 * rare * parts), 1)
    parts = min(parts, max(len(ticks) // rare, 1))
    fixed = {cut for spike in spikes for cut in (spike - 1, spike)}
    cuts = sorted(fixed | {_near(ticks, (len(ticks) - 1) * part // parts, rare) for part in range(1, parts)})
    sizes = np.searchsorted(ticks, cuts, side="right").tolist()
    walls = [*(size for cut, size in zip(cuts, sizes, strict=True) if cut in fixed), len(ticks)]
    kept, below = [], 0
    for cut, size in zip(cuts, sizes, strict=True):
        wall = next(wall for wall in walls if wall >= size)
        if cut in fixed or min(size - below, wall - size) >= rare:
            kept.append(cut)
            below = size
    return kept


def _near(ticks: Counts, rank: int, rare: int) -> int:
    """The value at this rank if it is common, and otherwise a round number within a few ranks of it."""
    value = int(ticks[rank])
    if np.searchsorted(ticks, value, side="right") - np.searchsorted(ticks, value) >= rare:
        return value
    window = ticks[max(rank - rare // 2, 0) : rank + (rare + 1) // 2 + 1]
    return _unheld(ticks, int(window[0]), int(window[-1]))


def _unheld(ticks: Counts, low: int, high: int) -> int:
    """The roundest number strictly between two values, or if there is none, the one that more rows hold."""
    if high - low < 2:
        held = np.searchsorted(ticks, [low, high], side="right") - np.searchsorted(ticks, [low, high])
        return high if held[1] > held[0] else low
    middle = (low + high) // 2
    units = (multiple * 10**power for power in range(len(str(high - low)), -1, -1) for multiple in (5, 1))
    return next(near for unit in units if low < (near := (middle + unit // 2) // unit * unit) < high)


def _draws(ticks: Counts, rare: int, column: Counts, above: int | None, upto: int | None) -> tuple[Piece, ...]:
    """Common values with their own weights, and the others spread evenly over ranges that each hold many rows."""
    values, counts = np.unique(ticks, return_counts=True)
    exact = counts >= max(rare, min(_EXACT_SHARE * len(column), len(ticks) / _PIECES))
    pieces = [(value, value, count) for value, count in np.column_stack([values, counts])[exact].tolist()]
    rest = ticks[np.repeat(~exact, counts)]
    if len(rest) < rare:
        return tuple(pieces)
    # The high end is the low end of the mirror image.
    low, least = _low_end(rest, rare, column, above)
    high, most = (
        -end for end in _low_end(-rest[::-1], rare, -column[: -rare - 1 : -1], None if upto is None else -upto - 1)
    )
    if low >= high:
        low, high = max(high - 1, least), min(low + 1, most)
    if low >= high:
        return tuple(pieces)
    parts = max(min(_PIECES, len(rest) // (2 * rare)), 1)
    ranks = (len(rest) * part // parts for part in range(1, parts))
    knots = {knot: rank for rank in ranks if low < (knot := _near(rest, rank, rare)) < high}
    ends = zip([low, *sorted(knots), high], [0, *sorted(knots.values()), len(rest)], strict=True)
    pieces += [(first, last, end - start) for (first, start), (last, end) in pairwise(ends)]
    return tuple(sorted(pieces))


def _low_end(ticks: Counts, rare: int, column: Counts, above: int | None) -> tuple[int, int]:
    """Where draws of these values begin, and the least that they may ever be."""
    least = int(column[0]) + int(column[0] != column[rare - 1])
    least = least if above is None else max(least, above + 1)
    # Outlying rows are the easiest to recognise, so an end with no neighbours is drawn in towards the crowd.
    alone = above is None or int(ticks[0]) - above > int(ticks[-1]) - int(ticks[0])
    return max(least, _end(ticks, rare) if alone else _floor(ticks)), least


def _end(ticks: Counts, rare: int) -> int:
    """A low end that is above the least value, unless that is common."""
    if ticks[0] == ticks[rare - 1]:
        return int(ticks[0])
    second = np.searchsorted(ticks, ticks[0], side="right")
    inner = ticks[max(min(rare - 1, (len(ticks) - 1) // 2), int(second))]
    return max(_unheld(ticks, int(ticks[np.searchsorted(ticks, inner) - 1]), int(inner)), int(ticks[0]) + 1)


def _floor(ticks: Counts) -> int:
    """A round number a little under the least value."""
    least = int(ticks[0])
    gap = (int(ticks[min(int(np.searchsorted(ticks, least, side="right")) + 3, len(ticks) - 1)]) - least) // 2
    return _unheld(ticks, least - gap - 1, least) if gap else least
