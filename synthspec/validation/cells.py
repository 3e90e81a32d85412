"""Counts of the same things in the source and in other rows: real ones, or the unseen rows that the source implies."""

from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Floats
from synthspec.validation.tally import padded

MAX_DRAWS = 3000
DRAWS_A_CELL = 50
SPARSE_COUNTS = 3


class Cells(NamedTuple):
    wanted: Floats
    """The source's counts, scaled to the other rows."""
    got: Counts
    total: float
    """The sum of what is wanted."""
    outside: float
    """What the other rows count of things that the source does not list."""
    weight: float = 1.0
    """How many cells each of these stands for."""

    @property
    def gap(self) -> float:
        """The total error over the source's cells."""
        difference = self.wanted - self.got
        return self.weight * float(np.abs(difference, out=difference).sum())

    @property
    def error(self) -> float:
        return self.gap + self.outside


def counted(source: np.ndarray, source_rows: int, other: Counts, rows: int, everything: int | None = None) -> Cells:
    """`other` may run on past `source`; or else `everything` is its total, unlisted things included."""
    got = other if len(other) == len(source) else padded(other, len(source))
    outside = int(other.sum() if everything is None else everything) - int(got.sum())
    wanted = np.multiply(source, rows, dtype=np.float64)
    wanted /= source_rows
    return Cells(wanted, got, int(source.sum()) * rows / source_rows, outside)


def unseen_counts(source: np.ndarray, source_rows: int, rows: int, rng: np.random.Generator) -> Counts:
    """A beta-binomial draw: the true rate is as uncertain as the source's count, and a new count varies about it."""
    return rng.binomial(rows, rng.beta(source + 1e-9, source_rows - source + 1e-9))


def imagined(source: np.ndarray, source_rows: int, rows: int, rng: np.random.Generator) -> Cells:
    """What `rows` unseen real rows might count, for an even sample of the cells.

    What was seen once or twice is rarer than it looks, and the rest of its mass goes to things that the source lacks
    (Good-Turing).
    """
    if not len(source):
        return counted(source, source_rows, source, rows)
    times = np.bincount(np.minimum(source, SPARSE_COUNTS + 2), minlength=SPARSE_COUNTS + 2)[: SPARSE_COUNTS + 2]
    seen = np.arange(SPARSE_COUNTS + 1)
    true = np.minimum(seen, (seen + 1) * times[1:] / np.maximum(times[:-1], 1))
    draws = min(MAX_DRAWS, DRAWS_A_CELL * len(source))
    picked = source[np.arange(draws) * len(source) // draws].astype(np.int64)
    mean = np.where(picked > SPARSE_COUNTS, picked, true[np.minimum(picked, SPARSE_COUNTS)])
    got = unseen_counts(mean, source_rows, rows, rng)
    scale = rows / source_rows
    outside = float((seen - true) @ times[:-1]) * scale
    return Cells(picked.astype(np.float64) * scale, got, int(source.sum()) * scale, outside, len(source) / draws)
