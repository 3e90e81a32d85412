"""Bins for a number or date column: a fine grid over its declared range, merged by the grid's noisy counts."""

import math

import numpy as np

from synthspec.core.itemsets import Counts, Floats, Mask
from synthspec.spec.source import Bin

BINS = 10
MAX_EXACT_VALUES = 128
MAX_UNMERGED = 20
GRID_CELLS, MIN_GRID_CELLS = 40, 6
# A grid has this many cells for each square root of its signal: with more, noise would hide the shape.
CELLS_A_SIGNAL = 3.5
# In standard deviations of the noise: the mean count under which a tail is empty, and that of a heap which stays in it.
TAIL_SCORE, HEAP_SCORE = 0.4, 3.5
# Of a column's rows, the share that must lie between its empty tails.
MIN_BETWEEN_TAILS = 0.75


def grid(low: int, high: int, signal: float = math.inf, even: bool = False) -> Counts:
    """The first value of each cell, and one past the range. Values heap up at the ends, at 0 and just above it.

    `signal` is the rows, in standard deviations of a cell's noise. The cells are `even` for dates, which have no 0.
    """
    cells = round(min(max(CELLS_A_SIGNAL * math.sqrt(signal), MIN_GRID_CELLS), GRID_CELLS))
    if high - low < max(MAX_EXACT_VALUES * (cells / GRID_CELLS) ** 2, MAX_UNMERGED):
        return np.arange(low, high + 2)
    origin = low if even else min(max(0, low), high)
    # Cells widen away from the origin, as the squares do.
    spaced = np.linspace(0, 1, cells + 1) ** (1 if even else 2)
    edges = [*(origin + (high - origin) * spaced), *(origin + (low - origin) * spaced), low + 1, origin + 1, high + 1]
    return np.unique(np.rint(edges).astype(np.int64))


def in_empty_tails(noisy: Floats, noise: float, rows: float = 0) -> Mask:
    """The cells at either end of the range that seem to hold nothing but noise.

    A declared range is wider than the data. The little that noise puts in each cell out there would add up to a
    far tail that the source does not have. But if the other cells lack many of the `rows`, those are in the tails.
    """

    def tail(counts: Floats) -> Mask:
        return np.arange(len(counts)) < np.argmin(np.append(0, np.cumsum(counts - TAIL_SCORE * noise)))

    empty = (tail(noisy) | tail(noisy[::-1])[::-1]) & (noisy < HEAP_SCORE * noise)
    return empty & (noisy[~empty].sum() > MIN_BETWEEN_TAILS * max(rows, 0))


def merged(edges: Counts, counts: Floats, wanted: int | None) -> tuple[tuple[Bin, ...], Counts]:
    """Bins of about equal counts, which keep the grid to draw values from; and the first cell of each."""
    if wanted is None and len(counts) <= MAX_UNMERGED:
        firsts = list(range(len(counts)))
    else:
        share, firsts, held = counts.sum() / (wanted or BINS), [0], 0.0
        for cell, count in enumerate(counts):
            # A cell that fills a bin by itself takes no others with it.
            if held and (held + count / 2 > share or count > share) and (held > share / 8 or counts[cell - 1] > share):
                firsts.append(cell)
                held = 0
            held += count
        if len(firsts) > 1 and held < share / 8:
            firsts.pop()
    weights = np.ceil(counts * 16).astype(np.int64)
    pieces = list(zip(edges[:-1].tolist(), (edges[1:] - 1).tolist(), weights.tolist(), strict=True))
    parts = [pieces[first:end] for first, end in zip(firsts, [*firsts[1:], len(counts)], strict=True)]
    drawn = [tuple(piece for piece in part if piece[2]) or tuple((*piece[:2], 1) for piece in part) for part in parts]
    made = (Bin(first=part[0][0], last=part[-1][1], draws=draws) for part, draws in zip(parts, drawn, strict=True))
    return tuple(made), np.array(firsts)
