"""Heaping: most prices are whole thousands, though a few odd ones make the column's step 1."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from synthspec.core.itemsets import Counts, Mask
from synthspec.source.codecs.table.binning import Held
from synthspec.source.codecs.table.ordered import Ordered

# How many standard deviations beyond chance the round values must be.
MIN_SCORE = 4.0


class Heap(NamedTuple):
    """Of the multiples of `finer` steps, this share is rounded to a multiple of `unit` steps."""

    finer: int
    unit: int
    share: float


def learn_heaps(own: Ordered, held: Held, rare: int) -> tuple[Heap, ...]:
    """From the values that are drawn from ranges. Each heap rests on `rare` people more than chance would put there."""
    if own.is_time or own.column.day or own.column.follows:
        return ()
    ranged = [number for number, pieces in enumerate(own.pieces) if any(low < high for low, high, _ in pieces)]
    in_ranges = np.isin(own.bins_of(held.values, np.ones(len(held), bool)), ranged) & ~np.isin(held.values, own.exact)
    held, heaps, finer = held.part(in_ranges), [], 1
    # A person counts once, however many rows they have.
    weights = np.ones(len(held)) if held.people is None else 1 / np.bincount(held.people)[held.people]
    for unit in _round_units(own):
        people, rounder = (float(weights[held.values % one == 0].sum()) for one in (finer, unit))
        chance = finer / unit
        excess = rounder - chance * people
        if excess >= max(rare, 1, MIN_SCORE * math.sqrt(people * chance * (1 - chance))):
            heaps.append(Heap(finer, unit, round(excess / (people * (1 - chance)), 2)))
        finer = unit
    return tuple(heaps)


def _round_units(own: Ordered) -> Iterator[int]:
    """In steps, those of 0.05, 0.1, 0.5, 1, 5, 10 and so on that the column can hold. Each divides the next."""
    power, spread = math.floor(math.log10(own.size)), int(own.ends.max()) - int(own.ends.min())
    units = (Fraction(10) ** exponent * times / own.size for exponent in range(power, power + 15) for times in (1, 5))
    return (int(unit) for unit in units if unit.denominator == 1 and 1 < unit <= spread)


def heaped(ticks: Counts, ranged: Mask, ends: Counts, heaps: tuple[Heap, ...], rng: np.random.Generator) -> Counts:
    """Some of the `ranged` values rounded, but none past its `ends`: (2, rows), the least and the greatest."""
    for finer, unit, share in heaps:
        # A value goes to the nearer multiple more often, so that the mean stays.
        rounded = (ticks + rng.integers(unit, size=len(ticks))) // unit * unit
        rounded += unit * ((rounded < ends[0]).astype(np.int64) - (rounded > ends[1]))
        chosen = ranged & (ticks % finer == 0) & (rng.random(len(ticks)) < share)
        ticks = np.where(chosen & (ends[0] <= rounded) & (rounded <= ends[1]), rounded, ticks)
    return ticks
