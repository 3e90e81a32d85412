"""Orders of about the same length swap whole baskets, for ones that suit them and their people better."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synthspec.core.itemsets import Counts, Floats, Itemsets, Mask, starts_of
from synthspec.core.jit import RandomState, Wide, below, helper, kernel, random_state, uniform
from synthspec.source.codecs.orders.affinities import Weights, incidence
from synthspec.source.codecs.orders.groups import rough

_FEW_ITEMS = 8
# An order's tries in a round: so many, and more for a short one, whose basket is quick to weigh.
_TRIES, _LINES_TRIED = 2, 60
_REPEAT_WEIGHT, _RETURN_WEIGHT = 3.0, 3.0
_SLOTS_A_LINE = 16
# In a round an order swaps within a group of so many, whose baskets and people then stay in the cache.
_GROUP_SIZE = 512


class _Matching(NamedTuple):
    chosen: Counts
    """The basket of each order."""
    contexts: Counts
    """(orders, variables): the columns of the baskets' fits that apply to each."""
    pulls: Floats
    """What each gains, besides, by an item that its person has in another order."""
    people: Counts
    lacking: Counts
    """For each person, how many more repeats they should have."""
    held: NDArray[np.int16]
    """A hash table for each person, `held[tables[k]:tables[k + 1]]`, of how often they have each item."""
    tables: Counts
    again: Floats
    """What a repeat of each item gains, besides."""


class _Groups(NamedTuple):
    """Group k has `orders[starts[k]:starts[k + 1]]`."""

    orders: Counts
    starts: Counts


class Swaps:
    def __init__(
        self,
        baskets: Itemsets,
        lengths: Counts,
        people: Counts,
        contexts: Counts,
        repeats: Counts,
        pulled: Mask,
        items: int,
    ) -> None:
        """`lengths` are the orders' rough ones, and `repeats` each person's. `pulled` orders should be all repeats."""
        chosen = np.empty(len(baskets), np.int64)
        chosen[np.argsort(lengths, kind="stable")] = np.argsort(rough(baskets.lengths), kind="stable")
        slots = np.minimum(_SLOTS_A_LINE * np.bincount(people, baskets.lengths[chosen] + 1), items)
        tables = starts_of(2 ** np.ceil(np.log2(slots)).astype(np.int64))
        self._matching = _Matching(
            chosen=chosen,
            contexts=contexts,
            pulls=np.where(pulled, _RETURN_WEIGHT, 0.0),
            people=people,
            lacking=repeats.copy(),
            held=np.zeros(tables[-1], np.int16),
            tables=tables,
            again=np.zeros(items),
        )
        _count_all(self._matching, baskets.starts, baskets.items)
        self._solved, self._lengths = baskets, lengths
        # Items that go together tell much the same, so a basket's evidence grows more slowly than its length.
        self._evidence = incidence(baskets, np.sqrt(_FEW_ITEMS / np.maximum(baskets.lengths, _FEW_ITEMS)), items)

    @property
    def baskets(self) -> Itemsets:
        """Of each order."""
        return self._solved.take(self._matching.chosen)

    def swap(self, weights: Weights, again: Floats, rng: np.random.Generator) -> None:
        """One round. `weights` are (items, contexts), and `again` is what a repeat of each item gains."""
        matching = self._matching._replace(again=again)
        groups, fits = _groups(self._lengths, rng), self._evidence @ weights
        _swap(matching, groups, self._solved.starts, self._solved.items, fits, random_state(rng))


def _groups(lengths: Counts, rng: np.random.Generator) -> _Groups:
    """The orders of each rough length, dealt at random into groups.

    The longest come first, so that the short ones, which change a person's repeats by less, can set them right.
    """
    orders = rng.permutation(len(lengths))
    orders = orders[np.argsort(-lengths[orders], kind="stable")]
    _, firsts, counts = np.unique(-lengths[orders], return_index=True, return_counts=True)
    starts = [
        np.linspace(first, first + count, -(-count // _GROUP_SIZE), endpoint=False, dtype=np.int64)
        for first, count in zip(firsts, counts, strict=True)
    ]
    return _Groups(orders, np.concatenate([*starts, [len(orders)]]))


@helper
def _slot(matching: _Matching, person: int, item: Wide) -> int:
    first = matching.tables[person]
    return first + (item & (matching.tables[person + 1] - first - 1))


@helper
def _count(matching: _Matching, person: int, items: NDArray[np.int32], change: int, pull: float) -> float:
    """Give the person a basket, or with a `change` of -1 take it away; and say what its repeats gain."""
    overlap, gain = 0, 0.0
    for item in items:
        slot = _slot(matching, person, np.int64(item))
        is_repeat = matching.held[slot] + min(change, 0) > 0
        overlap += is_repeat
        gain += is_repeat * matching.again[item]
        matching.held[slot] += change
    matching.lacking[person] -= change * overlap
    return gain + pull * overlap


@kernel
def _count_all(matching: _Matching, starts: Counts, items: NDArray[np.int32]) -> None:
    for order, basket in enumerate(matching.chosen):
        _count(matching, matching.people[order], items[starts[basket] : starts[basket + 1]], 1, 0.0)


@helper
def _replace(matching: _Matching, order: int, old: NDArray[np.int32], new: NDArray[np.int32]) -> float:
    """Count the new basket for the old, and give what the order's person gains by that."""
    person, pull = matching.people[order], matching.pulls[order]
    before = abs(matching.lacking[person])
    gain = -_count(matching, person, old, -1, pull) + _count(matching, person, new, 1, pull)
    return gain + _REPEAT_WEIGHT * (before - abs(matching.lacking[person]))


@kernel
def _swap(
    matching: _Matching, groups: _Groups, starts: Counts, items: NDArray[np.int32], fits: Weights, state: RandomState
) -> None:
    for group in range(len(groups.starts) - 1):
        _swap_among(
            matching, groups.orders[groups.starts[group] : groups.starts[group + 1]], starts, items, fits, state
        )


@helper
def _swap_among(
    matching: _Matching, peers: Counts, starts: Counts, items: NDArray[np.int32], fits: Weights, state: RandomState
) -> None:
    """Metropolis steps, in each of which two orders may swap their baskets."""
    chosen = matching.chosen
    for order in peers:
        for _ in range(_TRIES + _LINES_TRIED // (starts[chosen[order] + 1] - starts[chosen[order]] + 1)):
            other = peers[below(state, len(peers))]
            ours, theirs, gain = chosen[order], chosen[other], -np.log(1 - uniform(state))
            for variable in range(matching.contexts.shape[1]):
                here, there = matching.contexts[order, variable], matching.contexts[other, variable]
                gain += fits[theirs, here] - fits[theirs, there] + fits[ours, there] - fits[ours, here]
            if gain < -2 * _REPEAT_WEIGHT:
                continue
            given, taken = items[starts[ours] : starts[ours + 1]], items[starts[theirs] : starts[theirs + 1]]
            if gain + _replace(matching, order, given, taken) + _replace(matching, other, taken, given) > 0:
                chosen[order], chosen[other] = theirs, ours
            else:
                _replace(matching, other, given, taken)
                _replace(matching, order, taken, given)
