"""Which order gets which basket: one whose items suit its season, kind and taste, and repeat its person's others.

First orders of a length swap whole baskets (`swaps`), which changes no support. But baskets that were solved
independently seldom overlap as much as one customer's do, so orders then exchange single items (`exchanges`).
"""

import numpy as np
from numpy.typing import NDArray

from synthspec.core.bounds import Leeway
from synthspec.core.itemsets import Counts, Floats, Itemsets
from synthspec.core.jit import random_state
from synthspec.core.messages import Progress
from synthspec.source.codecs.orders.affinities import Lifts, Weights
from synthspec.source.codecs.orders.distributions import Sampler
from synthspec.source.codecs.orders.exchanges import Exchanges, Wanted
from synthspec.source.codecs.orders.groups import rounded
from synthspec.source.codecs.orders.people import RETURNED
from synthspec.source.codecs.orders.repeats import SHARES, habitual_share, repeated
from synthspec.source.codecs.orders.swaps import Swaps
from synthspec.spec.orders import Orders

_SWAPPING_ROUNDS, _SORTING_ROUNDS = 12, 4
# How much of a shortfall a round adds to a weight, and the most that a weight may be.
_STEP, _MAX_WEIGHT = 0.3, 4
# What a new item of an order counts for, beside a repeat that it lacks, when its person's are shared out.
_SPREAD = 0.1
# While habits are too few; see `Wanted`.
_RIVALS = 8
# Round by round: how many times its share of the repeats an item may have, and what a repeat gains.
# So the last rounds serve the people's shares, at some cost to the items' and to the affinities.
_REPEATING_ROUNDS = ((1, 0.0), (1, 1.0), (1.2, 1.5), (1.5, 2.0), (2, 3.0))


def assign(
    baskets: Itemsets,
    orders: Sampler,
    owners: Counts,
    repeats: Floats,
    items: Sampler,
    model: Orders,
    leeway: Leeway | None,
) -> Itemsets:
    """The basket of each order. `repeats` is how many each order should have."""
    assignment = _Assignment(baskets, orders, owners, repeats, items, model)
    baskets, weights = assignment.swapped(baskets)
    return baskets if leeway is None else assignment.exchanged(baskets, weights, leeway)


class _Assignment:
    def __init__(
        self,
        baskets: Itemsets,
        orders: Sampler,
        owners: Counts,
        repeats: Floats,
        items: Sampler,
        model: Orders,
    ) -> None:
        self.lifts, self.rng, self.state = Lifts(model.affinities, orders, items), orders.rng, random_state(orders.rng)
        self.owners, self.lengths = owners, orders["length"]
        self.gives_back = (orders["kind"] & RETURNED > 0) & (2 * repeats > self.lengths)
        """The returns of what was bought before."""
        self.progress = Progress("Giving orders their baskets")
        # The repeats that are wanted.
        self.habitual = model.habitual or 0
        self.by_order, self.by_person = repeats, _whole(np.bincount(owners, repeats))
        self.by_item = items["bought again"].clip(0, SHARES) / SHARES * baskets.item_counts(items.size)
        self.by_item *= repeats.sum() / max(self.by_item.sum(), 1)

    def swapped(self, baskets: Itemsets) -> tuple[Itemsets, Weights]:
        """Also the weights that the items have in each context. They are fitted, since lifts overlap."""
        swaps = Swaps(
            baskets, self.lengths, self.owners, self.lifts.contexts, self.by_person, self.gives_back, len(self.by_item)
        )
        weights, again = np.zeros_like(self.lifts.logs), np.zeros(len(self.by_item))
        for done in range(_SWAPPING_ROUNDS):
            self.progress.update(f"{done} of {_SWAPPING_ROUNDS} rounds of swaps")
            dealt = swaps.baskets
            weights = (weights + _STEP * self.lifts.shortfalls(dealt)).clip(-_MAX_WEIGHT, _MAX_WEIGHT)
            found = self._repeats(dealt)[1]
            again += _STEP * np.log((self.by_item * (found.sum() + 1) / (self.by_item.sum() + 1) + 2) / (found + 2))
            swaps.swap(self.lifts.by_item(weights), again, self.rng)
        return swaps.baskets, self.lifts.by_item(weights)

    def exchanged(self, baskets: Itemsets, weights: Weights, leeway: Leeway) -> Itemsets:
        exchanges = Exchanges(baskets, self.owners, self.lifts.contexts, leeway, self.state)
        for _ in range(_SORTING_ROUNDS):
            self.progress.update("exchanging items")
            exchanges.sort_out(self.lifts.by_item(self.lifts.shortfalls(exchanges.baskets)))
        for slack, bonus in _REPEATING_ROUNDS:
            self.progress.update("repeating purchases")
            baskets = exchanges.baskets
            weights += self.lifts.by_item(self.lifts.shortfalls(baskets)) / 2
            by_order, by_item = self._repeats(baskets)
            quotas = rounded(slack * (self.by_item + slack - 1)) - by_item
            habitual = habitual_share(self.owners[baskets.row_index], baskets.items) or 0
            rivals = _RIVALS if habitual < 0.9 * self.habitual else 1
            exchanges.repeat(Wanted(self._lacking(by_order), quotas, bonus, rivals), weights)
        by_person = np.bincount(self.owners, self._repeats(exchanges.baskets)[0])
        exchanges.vary(rounded(by_person - self.by_person), ~self.gives_back, weights, self.rng)
        return exchanges.baskets

    def _repeats(self, baskets: Itemsets) -> tuple[Counts, Counts]:
        """Those that each order has, and each item."""
        is_repeat = repeated(self.owners, baskets.row_index, baskets.items)
        by_order = np.bincount(baskets.row_index[is_repeat], minlength=len(baskets))
        return by_order, np.bincount(baskets.items[is_repeat], minlength=len(self.by_item))

    def _lacking(self, found: Counts) -> Counts:
        """What one order has too many, the person's others make up for; but a return is of what was bought."""
        own = np.maximum(self.by_order - found, 0)
        # An order may be unable to take its own, so the person's others with a past get a part of them.
        spare = _SPREAD * np.maximum(self.lengths - found, 0) * (self.by_order > 0)
        lacking = np.maximum(self.by_person - np.bincount(self.owners, found), 0)
        shares = lacking / np.maximum(np.bincount(self.owners, own + spare), 1e-9)
        return np.maximum(_whole((own + spare) * shares[self.owners]), rounded(own) * self.gives_back)


def _whole(numbers: NDArray) -> Counts:
    """Rounded so that their running sum stays right."""
    return np.diff(rounded(np.cumsum(numbers)), prepend=0)
