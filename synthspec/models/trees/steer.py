"""Steering a draw towards the common pairs, which are more than the trees have splits for.

Once the earlier items are drawn, the pairs that end in an item are linear in which rows get it. So the item moves from
row to row while their squared error falls. A move is passed over as often as its tree finds the new row less likely.
The open slots of its rows must stay as they were, or the later items would find none. So the drift in the sum of their
roots counts as one more error.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Items, starts_of
from synthspec.core.jit import RandomState, below, helper, uniform
from synthspec.models.pairs import BANDS, CommonPairs, band_of

Rows = NDArray[np.uint32]

# Moves are tried this often in a whole sample, and in each of its blocks at least the second number of times.
TRIES, MIN_TRIES = 900_000, 150_000
TRIES_AN_ERROR = 6
CANDIDATES, MAX_ODDS = 6, 100
# Room for the items that complete a pattern past a row's length.
OVERDRAFT = 4

COUNT, LOW, HIGH, COST = range(4)


class Steering(NamedTuple):
    """An item's partners are the bands, and then the items of the earlier steps."""

    starts: Counts
    """Each step has the pairs `starts[step]:starts[step + 1]`."""
    partners: Items
    targets: Floats
    ceiling: float
    """For the count with any other partner."""
    max_tries: Counts
    """By step."""
    row_starts: Counts
    row_ends: Counts
    row_partners: NDArray[np.uint16]
    """What each row holds so far, with room for more."""
    pairs: NDArray[np.float32]
    """(COUNT | LOW | HIGH | COST, partner), for the item in hand. The cost is that of one more row."""
    has_item: NDArray[np.uint8]


class PairsByStep(NamedTuple):
    """The common pairs of the items that have a tree, in the order of the later item of each."""

    starts: Counts
    partners: Items
    shares: Floats
    common: CommonPairs
    max_tries: Counts

    @staticmethod
    def of(common: CommonPairs, order: Items, support: Floats, items: int, blocks: int) -> "PairsByStep":
        """Of this many items, the steps draw those in `order`, which have this `support`. It may name more."""
        partner = np.concatenate([np.full(items, -1), np.arange(BANDS)]).astype(np.int32)
        steps = np.flatnonzero(order < items)
        partner[order[steps]] = BANDS + steps
        one, other = partner[common.itemsets.items].reshape(-1, 2).T
        earlier, later = np.minimum(one, other), np.maximum(one, other)
        kept = np.flatnonzero(earlier >= 0)
        kept = kept[np.argsort(later[kept], kind="stable")]
        starts = starts_of(np.bincount(later[kept] - BANDS, minlength=len(order)))
        # An item's errors grow with the root of its support.
        tries = max(TRIES / blocks, MIN_TRIES) * np.sqrt(support) / np.sqrt(support).sum()
        return PairsByStep(starts, earlier[kept], common.supports[kept] / common.rows, common, tries.astype(np.int64))

    def steering(self, lengths: Counts, rng: np.random.Generator) -> Steering:
        """For a block of rows of these lengths."""
        rows = len(lengths)
        # Rounding at random leaves no bias where a block is small beside the source.
        targets = np.floor(self.shares * rows + rng.random(len(self.shares)))
        ceiling = (self.common.least - 1) * max(rows / self.common.rows, 1.0)
        pairs = np.zeros((4, BANDS + len(self.max_tries)), np.float32)
        pairs[HIGH] = ceiling
        row_starts = starts_of(1 + lengths + OVERDRAFT)
        row_partners = np.zeros(row_starts[-1], np.uint16)
        row_partners[row_starts[:-1]] = band_of(lengths)
        so_far = row_starts, row_starts[:-1] + 1, row_partners
        has_item = np.zeros(rows, np.uint8)
        return Steering(self.starts, self.partners, targets, ceiling, self.max_tries, *so_far, pairs, has_item)


class Chances(NamedTuple):
    """What its tree gives each row for the item in hand: `table[leaves[row], open_slots[row]]`."""

    table: Floats
    leaves: NDArray[np.uint8]
    open_slots: Rows


@helper
def steer(
    steering: Steering, step: int, hits: Rows, chances: Chances, starts: Counts, tidlists: Rows, state: RandomState
) -> None:
    """Change `hits`, the rows that drew the step's item. Those of step s are `tidlists[starts[s]:starts[s + 1]]`."""
    targeted = steering.partners[steering.starts[step] : steering.starts[step + 1]]
    if len(targeted) and len(hits):
        error, drift = _count_pairs(steering, step, hits), 0.0
        for _ in range(min(int(TRIES_AN_ERROR * error), steering.max_tries[step])):
            place = below(state, len(hits))
            row = hits[place]
            _add(steering, row, -1)
            lowest, odds = _cost(steering, row) + drift**2 / 2, _odds(chances, row)
            drift -= math.sqrt(chances.open_slots[row])
            for _ in range(CANDIDATES):
                other = _candidate(steering, targeted, starts, tidlists, state)
                if uniform(state) * odds < _odds(chances, other) and not steering.has_item[other]:
                    cost = _cost(steering, other) + (drift + math.sqrt(chances.open_slots[other])) ** 2 / 2
                    if cost < lowest:
                        row, lowest = other, cost
            _add(steering, row, 1)
            hits[place], drift = row, drift + math.sqrt(chances.open_slots[row])
        _clear_pairs(steering, targeted, hits)
    for row in hits:
        if steering.row_ends[row] < steering.row_starts[row + 1]:
            steering.row_partners[steering.row_ends[row]] = BANDS + step
            steering.row_ends[row] += 1


@helper
def _count_pairs(steering: Steering, step: int, hits: Rows) -> float:
    """Fill `pairs` for the step's item, and return by how many rows they are off their targets in all."""
    pairs, own = steering.pairs, range(steering.starts[step], steering.starts[step + 1])
    for pair in own:
        partner = steering.partners[pair]
        pairs[LOW, partner] = pairs[HIGH, partner] = steering.targets[pair]
        pairs[COST, partner] = 0.5 - steering.targets[pair]
    for row in hits:
        _add(steering, row, 1)
    error = 0.0
    for pair in own:
        error += abs(pairs[COUNT, steering.partners[pair]] - steering.targets[pair])
    return error


@helper
def _clear_pairs(steering: Steering, targeted: Items, hits: Rows) -> None:
    """Only what the item has touched, since it may have thousands of other partners."""
    for row in hits:
        _add(steering, row, -1)
    for partner in targeted:
        steering.pairs[LOW, partner], steering.pairs[HIGH, partner] = 0, steering.ceiling
        steering.pairs[COST, partner] = 0


@helper
def _add(steering: Steering, row: np.uint32, change: int) -> None:
    pairs = steering.pairs
    steering.has_item[row] = change > 0
    for partner in steering.row_partners[steering.row_starts[row] : steering.row_ends[row]]:
        pairs[COUNT, partner] += change
        midway = pairs[COUNT, partner] + 0.5
        pairs[COST, partner] = min(midway - pairs[LOW, partner], 0) + max(midway - pairs[HIGH, partner], 0)


@helper
def _cost(steering: Steering, row: np.uint32) -> float:
    cost = 0.0
    for partner in steering.row_partners[steering.row_starts[row] : steering.row_ends[row]]:
        cost += steering.pairs[COST, partner]
    return float(cost)


@helper
def _odds(chances: Chances, row: np.uint32) -> float:
    chance = chances.table[chances.leaves[row], chances.open_slots[row]]
    return chance / (1 - chance + 1 / MAX_ODDS)


@helper
def _candidate(steering: Steering, targeted: Items, starts: Counts, tidlists: Rows, state: RandomState) -> np.uint32:
    """A row of a random partner if their pair is short of rows, and otherwise any row."""
    partner = targeted[below(state, len(targeted))]
    step = partner - BANDS
    if step >= 0 and steering.pairs[COST, partner] < 0 and starts[step] < starts[step + 1]:
        return tidlists[starts[step] + below(state, starts[step + 1] - starts[step])]
    return np.uint32(below(state, len(steering.has_item)))
